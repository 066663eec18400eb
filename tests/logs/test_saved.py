import gzip
import io
import re
import resource
import zipfile

import pytest

from ciwatch.cli.saved_log import open_saved
from ciwatch.logs import file
from ciwatch.model.errors import TooLargeError, UsageError
from tests.diagnose.runners.jobs import RECORDINGS, recorded
from tests.support.logs import excerpt_of, fixture, job_log, stamped, step

RAW = job_log(fixture("go-test").replace("FAIL:", "\x1b[31mFAIL\x1b[0m:") + "größe ✓\n")
UNSTAMPED = re.sub(r"(?m)^\S+Z ", "", RAW)
PASSING = step("lint", "error: only a warning here") + stamped("Cleaning up orphan processes")
JOBS = {"docs": PASSING, "go": RAW, "c": job_log(fixture("gcc")), "go again": RAW}


def as_gh(text, job="test (3.12)", step_name="Run tests"):
    lines = text.replace("\x1b", "^[").splitlines()
    return "".join(f"{job}\t{step_name}\t{line}\n" for line in lines)


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def causes_in(tmp_path, data):
    (tmp_path / "saved.txt").write_bytes(data)
    with open_saved(str(tmp_path / "saved.txt"), None) as saved:
        return saved.causes


FORMS = {
    "BOM": RAW.encode("utf-8-sig"),
    "CRLF": RAW.replace("\n", "\r\n").encode(),
    "CR": RAW.replace("\n", "\r").encode(),
    "PowerShell": RAW.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": f"\ufeff{RAW}".encode("utf-16-be"),
    "from a web page": RAW.replace(" ", "\xa0").encode(),
    "no timestamps": UNSTAMPED.encode(),
    "gh": as_gh("\ufeff" + RAW).encode(),
    "gh without timestamps": as_gh(UNSTAMPED).encode(),
    "gh through PowerShell": as_gh(RAW, step_name="UNKNOWN STEP").encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_log_gives_the_excerpt_of_the_raw_one(tmp_path, form):
    ((finding, _),) = causes_in(tmp_path, FORMS[form])
    assert finding.excerpt == excerpt_of(tmp_path, RAW)


def greeted(name, text):
    return stamped("Current runner version: '2.3'", *["set-up"] * 20, f"Complete job name: {name}") + re.sub(
        r"(?m)^.*(Current runner version|Complete job name).*\n", "", text
    )


@pytest.mark.parametrize(
    "data",
    [
        "".join(as_gh(text, name) for name, text in JOBS.items()).encode(),
        "".join(greeted(*job) for job in JOBS.items()).encode(),
        zipped(
            {
                **{f"{at}_{name}.txt": text for at, (name, text) in enumerate(JOBS.items())},
                "go/1_Test.txt": RAW,
            }
        ),
        zipped(
            {
                f"{name}/{at}_Step.txt": part
                for name, text in JOBS.items()
                for at, part in ((10, text), (2, "start\n"))
            }
        ),
        zipped({f"logs_12/{at}_{name}.txt": text for at, (name, text) in enumerate(JOBS.items())}),
        zipped({f"logs\\{at}_{job[0]}.txt": greeted(*job) for at, job in enumerate(JOBS.items(), 1)}),
        zipped(
            {
                **{f"logs/{at}_{name}.txt": JOBS[name] for at, name in enumerate(("go", "go again"))},
                "logs/go/1_Test.txt": RAW,
                "logs/c/1_Test.txt": JOBS["c"],
                "logs/c/2_Skipped.txt": "\ufeff\n",
                "logs/9_skipped.txt": "\ufeff",
                "__MACOSX/logs/._0_go.txt": "\0\5\x16\7",
            }
        ),
    ],
    ids=["gh", "joined", "zip of jobs", "zip of steps", "zipped again", "by PowerShell", "by Finder"],
)
def test_each_of_several_jobs_gets_its_cause(tmp_path, data):
    assert sorted([job.name for job in jobs] for _, jobs in causes_in(tmp_path, data)) == [
        ["c"],
        ["go", "go again"],
    ]


@pytest.mark.parametrize("pack", [str.encode, lambda text: zipped({"out/junit.xml": text})])
def test_a_test_report_gives_its_tests(tmp_path, pack):
    report = '<testsuite><testcase classname="a.B" name="c"><failure message="no"/></testcase></testsuite>'
    ((finding, _),) = causes_in(tmp_path, pack(report))
    assert list(finding.tests.failed) == ["a.B.c"]


def test_tabs_that_a_tool_printed_stay(tmp_path):
    (tmp_path / "out").write_text(output := "ok  \tshop/a\t0.1s\nok  \tshop/b\t0.1s\nFAIL\tshop/c\t0.2s\n")
    with open_saved(str(tmp_path / "out"), None) as saved:
        assert saved.jobs[0].log.path.read_text() == output


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf\r\n", "is empty"),
        (gzip.compress(b"log", mtime=0), "is not text"),
        (b"\x7fELF" + bytes(range(256)), "is not text"),
        (zipped({"app.bin": "x"}), "holds no log"),
    ],
)
def test_what_is_not_a_log_is_refused_with_the_cause(tmp_path, data, cause):
    with pytest.raises(UsageError, match=rf"saved\.txt {cause}"):
        causes_in(tmp_path, data)


def test_a_stream_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "MAX_BYTES", 100)
    with pytest.raises(TooLargeError):
        causes_in(tmp_path, RAW.encode())


def test_a_zip_may_hold_more_failed_logs_than_a_process_may_have_open(tmp_path):
    (tmp_path / "run.zip").write_bytes(zipped({f"{at}_job {at}.txt": RAW for at in range(300)}))
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, before[1]))
    try:
        with open_saved(str(tmp_path / "run.zip"), str(tmp_path / "run.zip")) as saved:
            assert len(saved.jobs) == 300
            assert "runner version" in saved.jobs[-1].log.line(0).text
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.parametrize("name", RECORDINGS)
def test_spaces_at_the_ends_of_lines_change_nothing(tmp_path, name):
    raw = job_log(recorded(name))
    ((finding, _),) = causes_in(tmp_path, raw.replace("\n", " \n").encode())
    expected = excerpt_of(tmp_path, raw)
    assert (finding.headline, finding.lines, finding.tests) == (
        expected.headline,
        expected.lines,
        expected.tests,
    )

import gzip
import io
import re

import pytest

from ciwatch.logs import file
from ciwatch.logs.saved import import_saved
from ciwatch.model.errors import TooLargeError, UsageError
from tests.support.logs import excerpt_of, fixture, job_log, stamped, step

RAW = job_log(fixture("go-test").replace("FAIL:", "\x1b[31mFAIL\x1b[0m:") + "größe ✓\n")
UNSTAMPED = re.sub(r"(?m)^\S+Z ", "", RAW)


class Pipe(io.BytesIO):
    def read(self, size=-1):
        return super().read(3)


def as_gh(text, job="test (3.12)", step_name="Run tests"):
    lines = text.replace("\x1b", "^[").splitlines()
    return "".join(f"{job}\t{step_name}\t{line}\n" for line in lines)


def imported(tmp_path, data, source=io.BytesIO):
    import_saved(source(data), tmp_path / "imported", "saved.txt")
    return (tmp_path / "imported").read_bytes()


FORMS = {
    "BOM": RAW.encode("utf-8-sig"),
    "CRLF": RAW.replace("\n", "\r\n").encode(),
    "CR": RAW.replace("\n", "\r").encode(),
    "PowerShell": RAW.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a BOM": RAW.encode("utf-16-be"),
    "no timestamps": UNSTAMPED.encode(),
    "gh": as_gh("\ufeff" + RAW).encode(),
    "gh without timestamps": as_gh(UNSTAMPED).encode(),
    "gh through PowerShell": as_gh(RAW, step_name="UNKNOWN STEP").encode("utf-16"),
}


@pytest.mark.parametrize("source", [io.BytesIO, Pipe])
@pytest.mark.parametrize("form", FORMS)
def test_a_saved_log_gives_the_excerpt_of_the_raw_one(tmp_path, form, source):
    assert excerpt_of(tmp_path, imported(tmp_path, FORMS[form], source)) == excerpt_of(tmp_path, RAW)


def test_the_failure_is_found_among_several_jobs(tmp_path):
    passing = step("lint", "error: only a warning here") + stamped("Cleaning up orphan processes")
    saved = as_gh(passing, job="lint") + as_gh(RAW) + as_gh(passing, job="docs")
    assert excerpt_of(tmp_path, imported(tmp_path, saved.encode())).lines == excerpt_of(tmp_path, RAW).lines


def test_tabs_that_a_tool_printed_stay(tmp_path):
    output = b"ok  \tshop/a\t0.1s\nok  \tshop/b\t0.1s\nFAIL\tshop/c\t0.2s\n"
    assert imported(tmp_path, output) == output


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\r\n", "empty"),
        (b"PK\x03\x04logs", "zip archive"),
        (gzip.compress(b"log", mtime=0), "compressed"),
        (b"\x89PNG\r\n", "image"),
        (b"\x7fELF" + bytes(range(256)), "not text"),
    ],
)
def test_what_is_not_a_log_is_refused_with_the_cause(tmp_path, data, cause):
    with pytest.raises(UsageError, match=rf"saved\.txt is .*{cause}"):
        imported(tmp_path, data)


def test_a_stream_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "MAX_BYTES", 100)
    with pytest.raises(TooLargeError):
        imported(tmp_path, RAW.encode())

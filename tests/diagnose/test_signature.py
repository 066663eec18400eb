import pytest

from ciwatch.diagnose.locations import locations_in
from ciwatch.diagnose.signature import is_gate_text, is_generic, signature_of
from ciwatch.model.excerpt import Location
from tests.support.logs import EXIT, excerpt_of, fixture, job_log, step


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("/home/runner/work/a/a/x.c:3:1: error: ‘n’ undeclared", r"D:\a\a\a\x.c:4:9: error: 'n' undeclared"),
        (
            "FileNotFoundError: [Errno 2] '/tmp/pytest-0/a.txt'",
            r"FileNotFoundError: [WinError 2] 'C:\\Users\\RUNNER~1\\a.txt'",
        ),
        ("no reply from localhost:4312 after 5.2s", "no reply from localhost:53122 after 310 ms"),
        ("<Cart at 0x7f3a12bc> is stale, commit 1a95462", "<Cart at 0x10de4f00> is stale, commit 9c1e07b"),
        ("thread 'main' (312) panicked at a.rs:1:1: oops", "thread 'main' panicked at a.rs:1:1: oops"),
        ("Python 3.11.4 has no module tomli", "Python 3.9.1 has no module tomli"),
        ("/tmp/a.sh: line 1:  211 Killed  make", "/tmp/b.sh: line 2: 4312 Killed  make"),
        ("/w/a.sh: line 1: just: command not found", "/x/b.sh: line 3: just: command not found"),
    ],
)
def test_the_same_failure_has_one_signature(one, other):
    assert signature_of(one) == signature_of(other) is not None


@pytest.mark.parametrize(
    ("one", "other"),
    [("assert 1 == 2", "assert 3 == 4"), ("cannot open /a/b.txt", "cannot open /a/c.txt")],
)
def test_different_failures_differ(one, other):
    assert signature_of(one) != signature_of(other)


@pytest.mark.parametrize(
    "text",
    [
        "Process completed with exit code 1.",
        "make[2]: *** [Makefile:12: all] Error 1",
        "Tests failed",
        "3 failed, 20 passed in 1.2s",
        "The process '/usr/bin/git' failed with exit code 128",
        "The operation was canceled.",
        "assert False",
        "",
    ],
)
def test_generic_text_has_no_signature(text):
    assert is_generic(text)
    assert signature_of(text) is None


def pytest_signature(tmp_path, name, path="tests/test_a.py"):
    output = (
        f"____ {name} ____\nE   assert False\n{path}:3: AssertionError\nFAILED {path}::{name} - assert False"
    )
    return excerpt_of(tmp_path, job_log(output)).signature


def test_tests_with_the_same_message_have_different_signatures(tmp_path):
    signature = pytest_signature(tmp_path, "test_one")
    assert signature == pytest_signature(tmp_path, "test_one", "tests\\test_a.py")
    assert signature != pytest_signature(tmp_path, "test_two")
    assert signature != pytest_signature(tmp_path, "test_one", "tests/test_b.py")


def test_a_wrapper_around_a_compiler_changes_nothing(tmp_path):
    direct, wrapped = (excerpt_of(tmp_path, job_log(fixture(tool))).signature for tool in ("gcc", "ninja"))
    assert direct == wrapped


def test_an_excerpt_of_generic_text_has_no_signature(tmp_path):
    assert excerpt_of(tmp_path, job_log("Tests failed\nmake: *** [all] Error 1")).signature is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Some of the required to succeed jobs failed 😢", True),
        ("One or more jobs failed\nProcess completed with exit code 1.", True),
        ("A needed job failed", True),
        ("lint → ✓ success [required to succeed]\ntest → ❌ failure [required to succeed]", True),
        ("exit ${{ contains(needs.*.result, 'failure') }}", True),
        ('if [ "failure" != "success" ]; then\nexit 1\nfi', True),
        ('"test": {\n"result": "failure",\n"outputs": {}', True),
        ("Process completed with exit code 1.", False),
        ("Tests failed", False),
        ("Required jobs failed\nKeyError: 'port'", False),
    ],
)
def test_gate_text(text, expected):
    assert is_gate_text(text) is expected


def test_project_files_come_before_library_frames():
    text = 'File "/usr/lib/python3.11/json/decoder.py", line 337\nat f (src/a.ts:3:1)\nsrc/a.ts(3,1): again'
    assert locations_in(text) == (
        Location("src/a.ts", 3),
        Location("/usr/lib/python3.11/json/decoder.py", 337),
    )


@pytest.mark.parametrize("text", ["https://example.com:443/a", "db.internal:5432", "x.toBe(3)", "1.2.3:80"])
def test_hosts_and_calls_are_not_places(text):
    assert locations_in(text) == ()


@pytest.mark.parametrize(
    "gate",
    [
        step('if [[ "failure" != "success" ]]; then\n  exit 1\nfi', EXIT),
        step("./gate", "Some required jobs failed or were cancelled", EXIT),
    ],
)
def test_a_gate_jobs_excerpt_reads_as_gate_text(tmp_path, gate):
    assert is_gate_text("\n".join(excerpt_of(tmp_path, gate).lines))

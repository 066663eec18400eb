"""XCTest and Swift Testing. Their summaries count failed assertions, not tests."""

import re
from collections.abc import Iterator, Sequence

from ciwatch.diagnose.runners.described import Description, Heading
from ciwatch.diagnose.runners.runner import Runner
from ciwatch.diagnose.runners.selecting import any_of, literal, part
from ciwatch.model.failed_tests import FailedTest

# Linux prints `Class.test`, and macOS `-[Module.Class test]`. Xcode's parallel runs add `()`.
_CASE = r"Test [Cc]ase '(?:-\[(?:\w+\.)?)?(?P<class>\w+)[ ./](?P<test>[^'\]]+?)(?:\]|\(\))?'"
_ASSERTION = re.compile(
    r"(?:<\w+>:0|(?P<file>.+?):(?P<line>\d{1,7})): error: (?:-\[[^\]]{1,300}\]|[\w.]{1,300}) : "
    r"(?:failed - )?(?P<message>.*?)(?: -)?$"
)
_FAILED = Heading(
    re.compile(rf"{_CASE} failed (?:\(|on ')"),
    name=("class", "test"),
    separator=".",
    selector=("class", "test"),
    since=re.compile(r"Test [Cc]ase '"),
    details=(_ASSERTION,),
)
# A trap ends the process, so its test is the one that started and did not finish.
_CRASHED = _FAILED._replace(
    pattern=re.compile(r"\S+\.swift:\d+: (?P<message>(?:Fatal error|Precondition failed)\b.*)"),
    since=re.compile(r"Test Suite '|Test Case '[^']*' (?:passed|failed|skipped)"),
    details=(re.compile(rf"{_CASE} started"),),
)
_XCTEST = Description((_FAILED, _CRASHED), re.compile(r"Test Suite '(?:All|Selected) tests' failed"))

# The mark before "Test" depends on the system and its fonts.
_TEST = r'\S{1,2} {1,2}Test (?:(?P<function>[^\s"(]+\([^\s)]*\))|"(?P<title>.+?)")'
_ISSUE = Heading(
    re.compile(
        rf"(?>{_TEST} recorded an issue )(?:with \d+ arguments? .*? )?"
        r"at (?P<file>[^\s:]+\.swift):(?P<line>\d{1,7}):\d+: (?P<message>.*)"
    ),
    name=("file", "function", "title"),
    selector=("file", "function"),
    key=rb"recorded an issue",
)
_VERDICT = re.compile(rf"{_TEST}(?: with \d+ test cases?)? failed after ")
_SWIFT_TESTING = Description(
    (_ISSUE,),
    summary=re.compile(r"\S{1,2} {1,2}Test run with \d+ tests? (?:in \d+ suites? )?failed after "),
    failures=lambda run: sum(1 for row in run.rows if _VERDICT.match(row.text)),
    repeats_headings=True,
)


def _xctest_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    cases = (literal(f"{part(test, 0)}/{part(test, 1)}") for test in tests)
    yield ["swift", "test", "--filter", rf"\.{any_of(cases)}$"]


def _swift_testing_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    """Yield the command for these tests. A filter sees no display name, so such a test is run by its file."""
    choices = (literal(part(test, 1) or f"{part(test, 0)}:") for test in tests)
    yield ["swift", "test", "--filter", f"[./]{any_of(choices)}"]


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    yield ["swift", "test"]


_XCTEST_TRIGGERS = ("' failed ", r"\d: Fatal error", r"\d: Precondition failed")
RUNNER = Runner("xctest", _XCTEST_TRIGGERS, _XCTEST.read, _xctest_command, _broad_command)
SWIFT_TESTING = Runner(
    "swift-testing",
    (" failed after ", "Expectation failed"),
    _SWIFT_TESTING.read,
    _swift_testing_command,
    _broad_command,
)

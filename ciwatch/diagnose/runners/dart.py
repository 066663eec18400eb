"""Dart's and Flutter's tests, with the expanded, compact and GitHub reporters."""

import re
from collections.abc import Iterator, Sequence

from ciwatch.diagnose.runners.described import Description, Heading, Report, summary_text
from ciwatch.diagnose.runners.output import Invocation
from ciwatch.diagnose.runners.runner import Runner, statement, with_values
from ciwatch.diagnose.runners.selecting import any_of, grouped, literal, part, paths
from ciwatch.diagnose.runners.triggers import SOME_FAILED
from ciwatch.model.failed_tests import FailedTest, Outcome

_PROGRESS = r"\d+:\d\d \+\d+(?: ~\d+)?(?: -\d+)?: "
_PLATFORM = r"(?:(?P<platform>\[(?:VM|Chrome|Firefox|Safari|Edge|Node\.js)(?:, \w+)?\]) )?"
# Only Flutter gives a test's file by its absolute path.
_FILE = r"(?P<file>(?P<flutter>/|[A-Za-z]:)?[^\s:]+\.dart)"
_TEST = rf"{_PLATFORM}(?:{_FILE}: )?(?P<title>.+?)"
_LOADING = rf"{_PLATFORM}(?:loading|compiling) {_FILE}"
_SUMMARY = re.compile(
    r"(?:\d+:\d\d \+\d+(?: ~\d+)? -|\d+ tests? passed, )(\d{1,9})"
    r"(?:: Some tests failed| failed(?:, \d+ skipped)?)\.$"
)
_BOUNDARY = re.compile(rf"{_PROGRESS}|[✅❌❎] |\d+ tests? passed")
_CAUGHT = "══╡ EXCEPTION CAUGHT BY "


def _message(report: Report) -> str:
    """Return the error. Flutter prints a widget test's own in a box, then fails it with a stock phrase."""
    rows = [*report.above, *report.below]
    box = next((index for index, row in enumerate(rows) if row.text.startswith(_CAUGHT)), None)
    if box is None:
        rows = report.below
    else:
        # The box opens with a sentence on what was going on, which may wrap.
        opening = next((index for index in range(box, len(rows)) if rows[index].text.endswith(":")), box)
        rows = rows[opening + 1 :]
    # The GitHub reporter puts what the test printed before its error.
    start = next((index for index, row in enumerate(rows) if row.text.lstrip().startswith("Expected: ")), 0)
    return with_values(statement(rows[start:], 2), rows[start + 1 : start + 6], ("Actual: ",))


_FAILED = Heading(
    re.compile(rf"{_PROGRESS}{_TEST}(?: - did not complete)? \[E\]$"),
    name=("platform", "file", "title"),
    selector=("file", "title", "flutter"),
    key=rb"\[E\]",
    since=_BOUNDARY,
    until=_BOUNDARY,
    details=(re.compile(r".*?(?P<flutter>package:flutter(?:_test)?/)"),),
    frame=re.compile(r"^(?:#\d+ .*\(| *+)(?!package:|dart:)([^\s(]+\.dart)[ :](\d{1,7})"),
    message=_message,
)
_FAILED_ON_GITHUB = _FAILED._replace(
    pattern=re.compile(rf"❌ {_TEST} \(failed(?: after test completion)?\)$"), key=b"", since=None
)
_NOT_LOADED = _FAILED._replace(
    pattern=re.compile(rf"(?:{_PROGRESS}|❌ ){_LOADING} (?:\[E\]|\(failed\))$"),
    since=None,
    frame=None,
    message=lambda report: re.sub(r'^Failed to load "[^"]*": ?', "", statement(report.below, 2)),
    outcome=Outcome.NOT_LOADED,
)


def _count(run: Invocation) -> int:
    found = _SUMMARY.match(summary_text(run))
    return int(found[1]) if found else 0


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    for is_whole_file, group in grouped(tests, lambda test: not part(test, 1)).items():
        titles = [] if is_whole_file else ["--name", f"^{any_of(_pattern(part(test, 1)) for test in group)}$"]
        yield [_program(tests), "test", *paths(part(test, 0) for test in group), *titles]


def _pattern(title: str) -> str:
    """Return the filter for a title. A hook that failed is run by selecting its group."""
    group, hooks = re.subn(r"\((?:setUp|tearDown)All\)$", "", title)
    return literal(group) + (".*" if hooks else "")


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    yield [_program(tests), "test", *paths(part(test, 0) for test in tests)]


def _program(tests: Sequence[FailedTest]) -> str:
    return "flutter" if any(part(test, 2) for test in tests) else "dart"


_OUTPUT = Description((_NOT_LOADED, _FAILED, _FAILED_ON_GITHUB), _SUMMARY, _count, repeats_headings=True)
_TRIGGERS = ("Some tests failed", r"\(failed[ )]", r"\[E\]", *SOME_FAILED)
RUNNER = Runner("dart", _TRIGGERS, _OUTPUT.read, _command, _broad_command)

"""Python's unittest, and Django's and other runners that are built on it."""

import re
from collections.abc import Iterator, Sequence

from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import (
    Batch,
    Runner,
    failure,
    indent,
    labelled_total,
    place_in,
    statement,
)
from ciwatch.diagnose.runners.selecting import grouped, words
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.values import replace

_HEADING = re.compile(
    r"(?:FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: (\w\S*)(?: \(([\w.<>]+)\))?( .*)?$"
)
_END = re.compile(r"FAILED \((?:[a-zA-Z ]+=\d+(?:, |\)))+")
_RULER = re.compile(r"={20,}$")
_REPORT_END = re.compile(r"={20,}$|Ran \d+ tests? in |Std(?:out|err):$")
_FRAME = re.compile(r'File "([^"]+)", line (\d{1,7})')
_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")
# Django prints this before its tests at every verbosity.
_SYSTEM_CHECK = re.compile(r"System check identified ")
# The selector of a test that needs Django's settings and its test database.
_IN_DJANGO = ("django",)
_UNITTEST: tuple[str, ...] = ("python", "-m", "unittest")


def _read(output: Output) -> Iterator[Batch]:
    for rows, end, start, _ in output.invocations(_END):
        headings = ((row, found) for row in rows if (found := _HEADING.match(row.text)))
        tests = [
            _test(output, row, found)
            for row, found in headings
            if any(_RULER.match(above.text) for above in output.before(row, 2))
        ]
        if tests and _is_django(output, start, tests[0].log_line):
            tests = [replace(test, selector=_IN_DJANGO) for test in tests]
        if end:
            counted = labelled_total(end.text, "failures|errors|unexpected successes")
            yield Batch(tests, counted, end.number)
        elif tests:
            yield Batch(tests)


def _is_django(output: Output, start: int, stop: int | None) -> bool:
    """Return whether Django began the run that is under way at line `stop`."""
    checks = list(output.search_matches(rb"System check identified ", _SYSTEM_CHECK, start, stop))
    return bool(checks) and not any(output.search(rb"Ran \d+ tests? in ", checks[-1][0].number, stop))


def _test(output: Output, row: OutputLine, heading: re.Match[str]) -> FailedTest:
    name, owner, outcome = heading[1], heading[2] or "", Outcome.FAILED
    if owner.startswith("unittest.loader."):
        name, outcome = owner.partition("_FailedTest.")[2] or name, Outcome.NOT_LOADED
    elif name in _FIXTURES or owner.endswith(f".{name}"):
        name = owner
    elif owner:
        name = f"{owner}.{name}"
    report = list(output.after(row, 1000, _REPORT_END))
    frames = [index for index, below in enumerate(report) if below.text.startswith('  File "')]
    message = statement(below for below in report[frames[-1] :] if not indent(below)) if frames else ""
    return failure(name, row, message, place_in(report, _FRAME), outcome=outcome)


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    for program, group in grouped(tests, _program).items():
        yield [*program, *words(test.name_in_package.removeprefix("__main__.") for test in group)]


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    for program, group in (grouped(tests, _program) or {_UNITTEST: []}).items():
        yield [*program, *words(re.split(r"\.(?=[A-Z])", test.name_in_package)[0] for test in group)]


def _program(test: FailedTest) -> tuple[str, ...]:
    return ("python", "manage.py", "test") if test.selector == _IN_DJANGO else _UNITTEST


_TRIGGERS = ("FAIL", r"ERROR(?:\x1b[^\n]{0,20}| \[[\d.]+s\])?: [\w.]+(?: \(|\n|\x1b)", "UNEXPECTED SUCCESS")
RUNNER = Runner("unittest", _TRIGGERS, _read, _command, _broad_command)

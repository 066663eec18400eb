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
from ciwatch.diagnose.runners.selecting import words
from ciwatch.model.failed_tests import FailedTest, Outcome

_HEADING = re.compile(
    r"(?:FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: (\w\S*)(?: \(([\w.<>]+)\))?( .*)?$"
)
_END = re.compile(r"FAILED \((?:[a-zA-Z ]+=\d+(?:, |\)))+")
_RULER = re.compile(r"={20,}$")
_REPORT_END = re.compile(r"={20,}$|Ran \d+ tests? in |Std(?:out|err):$")
_FRAME = re.compile(r'File "([^"]+)", line (\d{1,7})')
_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")


def _read(output: Output) -> Iterator[Batch]:
    for rows, end, _, _ in output.invocations(_END):
        headings = ((row, found) for row in rows if (found := _HEADING.match(row.text)))
        tests = [
            _test(output, row, found)
            for row, found in headings
            if any(_RULER.match(above.text) for above in output.before(row, 2))
        ]
        if end:
            counted = labelled_total(end.text, "failures|errors|unexpected successes")
            yield Batch(tests, counted, end.number)
        elif tests:
            yield Batch(tests)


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
    yield ["python", "-m", "unittest", *words(test.name.removeprefix("__main__.") for test in tests)]


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    yield ["python", "-m", "unittest", *words(re.split(r"\.(?=[A-Z])", test.name)[0] for test in tests)]


_TRIGGERS = ("FAIL", r"ERROR(?:\x1b[^\n]{0,20}| \[[\d.]+s\])?: [\w.]+(?: \(|\n|\x1b)", "UNEXPECTED SUCCESS")
RUNNER = Runner("unittest", _TRIGGERS, _read, _command, _broad_command)

"""Julia's Test. It counts each `@test`, and names only the test set that holds it."""

import re
from collections.abc import Iterator, Sequence
from heapq import merge

from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Runner, disambiguate, failure, relative, total
from ciwatch.model.failed_tests import FailedTest

_HEADING = re.compile(
    r"(?:(?: *From worker \d+: +)?(.*?): )?(?:Test Failed|Error During Test) at (.+):(\d{1,7})$"
)
_END = re.compile(r".{0,100}?Some tests did not pass: ")
_REPORT_END = re.compile(r" *Stacktrace:|\S")
_PREAMBLE = ("Test threw exception", "Got exception outside of a @test")


def _read(output: Output) -> Iterator[Batch]:
    """Yield a single batch, since the count and the reports are on two streams and come in either order."""
    ends = [row for row, _ in output.matches(_END)]
    if not ends and not any(output.matches(_HEADING)):
        return
    rows = merge(output.candidates, output.search(rb"Error During Test"))
    tests = [_test(output, row, found) for row in rows if (found := _HEADING.match(row.text))]
    counts = dict.fromkeys(row.text.partition("did not pass")[2] for row in ends)
    counted = sum(total(text, "failed|errored") for text in counts) if ends else None
    yield Batch(
        disambiguate(tests, lambda test: f"line {test.line}"), counted, ends[0].number if ends else None
    )


def _test(output: Output, row: OutputLine, heading: re.Match[str]) -> FailedTest:
    texts = [below.text.strip() for below in output.after(row, 8, _REPORT_END)]
    texts = [text for text in texts if text not in _PREAMBLE]
    if "Error During" in row.text:
        texts = [text for text in texts if not text.startswith("Expression: ")][:1]
    name = " › ".join(filter(None, (relative(heading[2]), heading[1])))
    return failure(name, row, ", ".join(texts[:3]), (heading[2], int(heading[3])))


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    """Yield the command for all tests, since Test has no way to select a test set."""
    yield ["julia", "--project", "-e", "using Pkg; Pkg.test()"]


RUNNER = Runner("julia", ("Test Failed", r"\d failed, \d+ errored"), _read, _command, _command)

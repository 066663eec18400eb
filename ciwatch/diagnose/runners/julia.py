"""Julia's Test. It counts each `@test`, and names only the test set that holds it."""

import re
from collections.abc import Iterator, Sequence

from ciwatch.diagnose.runners.described import Description, Heading, Report
from ciwatch.diagnose.runners.output import Invocation
from ciwatch.diagnose.runners.runner import Runner, disambiguate, total
from ciwatch.model.failed_tests import FailedTest

_END = re.compile(r".{0,100}?Some tests did not pass: ")
_PREAMBLE = ("Test threw exception", "Got exception outside of a @test")


def _message(report: Report) -> str:
    texts = [text for row in report.below if (text := row.text.strip()) not in _PREAMBLE]
    if "error" in report.fields:
        return next((text for text in texts if not text.startswith("Expression: ")), "")
    return ", ".join(texts[:3])


def _count(run: Invocation) -> int:
    counts = {row.text.partition("did not pass")[2] for row in run.rows if _END.match(row.text)}
    return sum(total(text, "failed|errored") for text in counts)


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    """Yield the command for all tests, since Test has no way to select a test set."""
    yield ["julia", "--project", "-e", "using Pkg; Pkg.test()"]


_FAILED = Heading(
    re.compile(
        r"(?>(?:(?: *From worker \d+: ++)?(?P<set>.*?): )?(?:Test Failed|(?P<error>Error) During Test) at )"
        r"(?P<file>.+):(?P<line>\d{1,7})$"
    ),
    name=("file", "set"),
    key=rb"Error During Test",
    until=re.compile(r" *Stacktrace:|\S"),
    message=_message,
)
# The count and the reports are on two streams, and come in either order.
_OUTPUT = Description(
    (_FAILED,),
    _END,
    _count,
    is_one_run=True,
    finish=lambda _output, _run, tests: disambiguate(tests, lambda test: f"line {test.line}"),
)
RUNNER = Runner("julia", ("Test Failed", r"\d failed, \d+ errored"), _OUTPUT.read, _command, _command)

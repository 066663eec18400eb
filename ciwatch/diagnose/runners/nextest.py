"""cargo-nextest. It shows each try of a test as it ends, and each verdict again under its summary."""

import re
from collections.abc import Iterator, Sequence

from ciwatch.diagnose.runners.cargo import said_in
from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Runner, failure, total
from ciwatch.diagnose.runners.selecting import grouped, part
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.values import replace

_STATUS = re.compile(
    r" *(?:TRY \d+ )?(?P<word>[A-Z][A-Z+-]{2,12})(?: \d+(?:/\d+)?)? \[[ >\d.]+s\] (?:\([^)]*\) +)?"
    r"(?P<binary>\S+) +(?P<name>\S.*)"
)
_HARMLESS = (
    "PASS",
    "SLOW",
    "SKIP",
    "LEAK",
    "START",
    "RETRY",
    "DELAY",
    "TERMINATING",
    "TRMNTG",
    "SETUP",
    "TMPASS",
)
_END = re.compile(r" *Summary \[[ \d.]+s\] [\d/]+ tests? run: ")
_GAVE_UP = "error: test run failed"
_REPORT_END = re.compile(rf"{_STATUS.pattern}|{_END.pattern}")


def _read(output: Output) -> Iterator[Batch]:
    if not any(
        _STATUS.match(row.text) or _END.match(row.text) or row.text == _GAVE_UP for row in output.marked
    ):
        return
    statuses = [(row, found) for row in output.marked if (found := _STATUS.match(row.text))]
    ends = [row for row, _ in output.found(rb"Summary", _END)]
    tests: dict[str, FailedTest] = {}
    unnamed = 0
    for row, found in statuses:
        if found["word"] not in _HARMLESS:
            test = _test(output, row, found)
            if test.name not in tests or not tests[test.name].message:
                tests[test.name] = test
    for end, stop in zip(ends, [*(end.number for end in ends[1:]), output.stop], strict=False):
        verdicts = {}
        for row, found in output.found(rb"s\] ", _STATUS, end.number, stop):
            if found["word"] not in _HARMLESS:
                name = f"{found['binary']} {found['name']}"
                verdicts[name] = outcome = Outcome.FLAKY if found["word"] == "FLAKY" else Outcome.FAILED
                test = tests.get(name) or _test(output, row, found)
                tests[name] = replace(test, outcome=outcome, message=test.message or found["word"])
        named = sum(outcome is Outcome.FAILED for outcome in verdicts.values()) if verdicts else len(tests)
        unnamed += max(total(end.text, "failed|timed out|exec failed") - named, 0)
    counted = sum(test.outcome is Outcome.FAILED for test in tests.values()) + unnamed
    quoted = [range(statuses[0][0].number, output.stop)] if statuses else []
    yield Batch(list(tests.values()), counted if ends else None, quoted=quoted)


def _test(output: Output, row: OutputLine, found: re.Match[str]) -> FailedTest:
    message, place = said_in(list(output.after(row, 1000, _REPORT_END)))
    return failure(
        f"{found['binary']} {found['name']}", row, message, place, [found["binary"], found["name"]]
    )


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    choices = [
        f"({_equal('binary_id', binary)} & ({' | '.join(_equal('test', part(t, 1, t.name)) for t in own)}))"
        if binary
        else " | ".join(_equal("test", test.name) for test in own)
        for binary, own in grouped(tests, lambda test: part(test, 0)).items()
    ]
    yield ["cargo", "nextest", "run", "--no-fail-fast", "-E", " | ".join(choices)]


def _equal(kind: str, name: str) -> str:
    escaped = re.sub(r"[\\/),]", r"\\\g<0>", name)
    return f"{kind}(={escaped})"


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    binaries = [
        _equal("binary_id", binary) for binary in grouped(tests, lambda test: part(test, 0)) if binary
    ]
    yield ["cargo", "nextest", "run", "--no-fail-fast", *(["-E", " | ".join(binaries)] if binaries else [])]


RUNNER = Runner("nextest", ("FAIL", "test run failed", r"\d flaky"), _read, _command, _broad_command)

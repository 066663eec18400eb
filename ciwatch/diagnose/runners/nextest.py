"""cargo-nextest. It shows each try of a test as it ends, and each verdict again under its summary."""

import re
from collections.abc import Iterator, Sequence

from ciwatch.diagnose.runners.cargo import panic_or_error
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
    statuses = list(output.matches(_STATUS))
    if not statuses and not any(_END.match(row.text) or row.text == _GAVE_UP for row in output.candidates):
        return
    tests: dict[str, FailedTest] = {}
    for row, found in statuses:
        if found["word"] not in _HARMLESS:
            test = _test(output, row, found)
            if test.name not in tests or not tests[test.name].message:
                tests[test.name] = test
    ends = [row for row, _ in output.search_matches(rb"Summary", _END)]
    stops = [*(end.number for end in ends[1:]), output.stop]
    unnamed = 0
    for end, stop in zip(ends, stops, strict=False):
        unnamed += _apply_summary(output, end, stop, tests)
    counted = sum(test.outcome is Outcome.FAILED for test in tests.values()) + unnamed
    quoted = [range(statuses[0][0].number, output.stop)] if statuses else []
    yield Batch(list(tests.values()), counted if ends else None, quoted=quoted)


def _apply_summary(output: Output, end: OutputLine, stop: int, tests: dict[str, FailedTest]) -> int:
    """Update `tests` with the verdicts under a summary, and return how many failures it leaves unnamed."""
    verdicts = {}
    for row, found in output.search_matches(rb"s\] ", _STATUS, end.number, stop):
        if found["word"] not in _HARMLESS:
            name = f"{found['binary']} {found['name']}"
            verdicts[name] = Outcome.FLAKY if found["word"] == "FLAKY" else Outcome.FAILED
            test = tests.get(name) or _test(output, row, found)
            tests[name] = replace(test, outcome=verdicts[name], message=test.message or found["word"])
    named = sum(outcome is Outcome.FAILED for outcome in verdicts.values()) if verdicts else len(tests)
    return max(total(end.text, "failed|timed out|exec failed") - named, 0)


def _test(output: Output, row: OutputLine, found: re.Match[str]) -> FailedTest:
    message, place = panic_or_error(list(output.after(row, 1000, _REPORT_END)))
    return failure(
        f"{found['binary']} {found['name']}", row, message, place, [found["binary"], found["name"]]
    )


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    filters = []
    for binary, group in grouped(tests, lambda test: part(test, 0)).items():
        names = [part(test, 1, test.name) if binary else test.name for test in group]
        any_name = " | ".join(_equal("test", name) for name in names)
        filters.append(f"({_equal('binary_id', binary)} & ({any_name}))" if binary else any_name)
    yield ["cargo", "nextest", "run", "--no-fail-fast", "-E", " | ".join(filters)]


def _equal(kind: str, name: str) -> str:
    escaped = re.sub(r"[\\/),]", r"\\\g<0>", name)
    return f"{kind}(={escaped})"


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    binaries = [
        _equal("binary_id", binary) for binary in grouped(tests, lambda test: part(test, 0)) if binary
    ]
    yield ["cargo", "nextest", "run", "--no-fail-fast", *(["-E", " | ".join(binaries)] if binaries else [])]


RUNNER = Runner("nextest", ("FAIL", "test run failed", r"\d flaky"), _read, _command, _broad_command)

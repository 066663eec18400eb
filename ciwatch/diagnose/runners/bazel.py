"""Bazel. A target that is a GoogleTest program is listed by its cases, where the log shows them."""

import re
from collections.abc import Iterator, Sequence
from heapq import merge

from ciwatch.diagnose.runners import googletest
from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Runner, failure, statement, total
from ciwatch.diagnose.runners.selecting import all_loaded, part, words
from ciwatch.model.failed_tests import FailedTest, Outcome

_END = re.compile(r"Executed \d+ out of \d+ tests?: ")
_VERDICT = re.compile(
    r"(@{0,2}[\w.~+-]*//[^\s:]*:\S+) +(?:\([\w /]+\) +)?"
    r"(FAILED TO BUILD|FAILED|TIMEOUT|FLAKY|INCOMPLETE)(?:,? .*)?$"
)
_OUTPUT = re.compile(r"=+ Test output for (\S+?)(?: \(.*\))?:$")
_OUTPUT_END = re.compile(r"={80}$")
_FAILURE_WORD = re.compile(r"(?i)\b(?:\w*error|fail(?:ed|ure)?|assert\w*|\w*exception)\b")
_OUTCOMES = {"FAILED TO BUILD": Outcome.NOT_LOADED, "FLAKY": Outcome.FLAKY}


def _read(output: Output) -> Iterator[Batch]:
    ends = list(output.matches(_END))
    if not ends and not any(output.matches(_VERDICT)):
        return
    batch = Batch()
    reports: dict[str, list[OutputLine]] = {}
    for heading, title in output.search_matches(rb"Test output for ", _OUTPUT):
        report = [heading, *output.after(heading, 20_000, _OUTPUT_END)]
        reports.setdefault(title[1], []).extend(report)
        batch.quoted.append(range(heading.number, report[-1].number + 1))
    failed = 0
    for row in merge(*(output.search(key) for key in (rb"TIMEOUT", rb"FLAKY")), output.candidates):
        if found := _VERDICT.match(row.text):
            target, outcome = found[1], _OUTCOMES.get(found[2], Outcome.FAILED)
            failed += outcome is not Outcome.FLAKY
            report = reports.get(target, [])
            cases = googletest.cases(output, report) if found[2] == "FAILED" else []
            message = statement(below for below in report[1:] if _FAILURE_WORD.search(below.text))
            whole = failure(
                target, report[0] if report else row, message or found[2], None, [target], outcome
            )
            batch.tests += googletest.within(target, cases) or [whole]
    if ends:
        unnamed = sum(total(row.text, "fails?") for row, _ in ends) - failed
        batch.counted = sum(test.outcome is not Outcome.FLAKY for test in batch.tests) + max(unnamed, 0)
    yield batch


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    cases = words(part(test, 1) for test in tests) if all(part(test, 1) for test in tests) else []
    for command in _broad_command(tests):
        yield [*command, *([f"--test_filter={':'.join(cases)}"] if cases else [])]


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    goes_on = len(tests) > 1 and not all_loaded(tests)
    yield [
        "bazel",
        "test",
        *(["--keep_going"] if goes_on else []),
        *(words(part(test, 0, test.name) for test in tests) or ["//..."]),
    ]


RUNNER = Runner(
    "bazel", ("FAIL", "FLAKY", r"\d fails? (?:locally|remotely|to build)"), _read, _command, _broad_command
)

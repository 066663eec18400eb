"""Ant's junit and junitlauncher tasks. Without a formatter they name only the class."""

import re
from collections.abc import Iterator
from heapq import merge

from ciwatch.diagnose.runners.jvm import trace
from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Runner, failure, labelled_total
from ciwatch.model.failed_tests import FailedTest

_COUNT = re.compile(
    r"Tests run: \d+, Failures: \d+, (?:Errors|Aborted): \d+, .*Time elapsed: [\d.,]+ sec(?:\(s\))?"
    r"(?:, Thread: \d+, Class: (\S+))?$"
)
_VERDICT = re.compile(r" *(?:FAILED|Caused an ERROR)$")
_BRIEF = re.compile(
    r"(?:Testcase|Test): (.+?)(?:\(([\w.$]+)\))?(?::| took .{1,40}?) +(?:FAILED|Caused an ERROR)"
)
_PLAIN = re.compile(r"Testcase: (.+?)(?:\(([\w.$]+)\))? took [\d.,]+ sec")
_SUITE = re.compile(r"(?:Running|Testsuite:) ([\w.$]+)(?: in thread \d+)?$")
_CLASS_FAILED = re.compile(r"(?:Test|TEST) ([\w.$]+) FAILED(?: \((\w+)\))?$")
_REPORT_END = re.compile(r"Test(?:case|suite)?:? |Running ")


def _read(output: Output) -> Iterator[Batch]:
    if not any(_COUNT.match(row.text) or _BRIEF.match(row.text) for row in output.candidates):
        return
    suites: dict[str, Batch] = {}
    suite = ""
    for row in merge(output.candidates, output.search(rb"Running "), output.search(rb"Testsuite: ")):
        if started := _SUITE.match(row.text):
            suite = started[1]
        elif count := _COUNT.match(row.text):
            batch = suites.setdefault(count[1] or suite, Batch())
            batch.counted, batch.line = labelled_total(row.text, "Failures|Errors"), row.number
        elif whole := _CLASS_FAILED.match(row.text):
            batch = suites.setdefault(whole[1], Batch())
            batch.tests = batch.tests or [failure(whole[1], row, whole[2] or "")]
        elif test := _test(output, row, suite):
            suites.setdefault(suite, Batch()).tests.append(test)
    for name, batch in suites.items():
        if name and batch.counted and not batch.tests:
            batch.tests = [failure(name, OutputLine(batch.line or 0, ""))]
        yield batch


def _test(output: Output, row: OutputLine, suite: str) -> FailedTest | None:
    heading, found = row, _BRIEF.match(row.text)
    if not found and _VERDICT.match(row.text):
        heading = next(output.before(row, 2), row)
        found = _PLAIN.match(heading.text)
    if not found:
        return None
    owner = found[2] or suite
    message, place = trace(output.after(row, 200, _REPORT_END), owner)
    return failure(found[1] if owner in (found[1], "") else f"{owner}.{found[1]}", heading, message, place)


# Ant has no way to select a test but what each build file invents.
RUNNER = Runner(
    "ant",
    ("FAIL", "an ERROR", r"Failures: [1-9]", r"Failures: 0, Errors: [1-9]"),
    _read,
    lambda _: (),
    lambda _: (),
)

"""Reads a runner's output from a description of the lines that name a failed test and that end a run.

The named groups of a heading's pattern, and of its `details`, are the test's fields. `file`, `line` and
`message` mean what they say, and the others only serve to build the name and the selector.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import merge
from typing import NamedTuple

from ciwatch.diagnose.runners.output import Invocation, Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Place, failure, place_in, relative, statement
from ciwatch.model.failed_tests import FailedTest, Outcome

_REPORT_LINES = 300


class Report(NamedTuple):
    """What a runner printed about one failure: its fields, and the lines on either side of its heading."""

    fields: dict[str, str]
    above: list[OutputLine]
    below: list[OutputLine]


def stated_message(report: Report) -> str:
    """Return the `message` field, or else the first statement below the heading."""
    return report.fields.get("message") or statement(report.below)


class Heading(NamedTuple):
    """One kind of line that names a failed test, and where the rest of its report is."""

    pattern: re.Pattern[str]
    # The fields that make the name, which `separator` joins. A match that has none of them is no test.
    name: tuple[str, ...]
    separator: str = " › "
    # The fields that the runner's command needs.
    selector: tuple[str, ...] = ()
    # What to search for, if the runner's triggers do not find this line: see `Output.search`.
    key: bytes = b""
    # The report reaches up to a line that matches `since`, and down to one that matches `until`.
    since: re.Pattern[str] | None = None
    until: re.Pattern[str] | None = None
    # The first line of the report that matches each of these gives the fields that are still missing.
    details: tuple[re.Pattern[str], ...] = ()
    # A stack frame's path and line, which make a better place than `file` and `line`.
    frame: re.Pattern[str] | None = None
    message: Callable[[Report], str] = stated_message
    outcome: Outcome = Outcome.FAILED


class Description(NamedTuple):
    """The form of a runner's output. Its `read` is what a `Runner` needs."""

    headings: tuple[Heading, ...]
    # The line that ends a run. A trigger must find it.
    summary: re.Pattern[str]
    # How many tests failed in a run that got to its summary. Without it, as many as are named.
    failures: Callable[[Invocation], int] | None = None
    # Whether the runner may print a heading again for the same failure.
    repeats_headings: bool = False
    # Whether a step has just one run, for a runner whose summary may come before its reports.
    is_one_run: bool = False
    # A last step for what patterns cannot say, such as telling namesakes apart.
    finish: Callable[[Output, Invocation, list[FailedTest]], list[FailedTest]] | None = None

    def read(self, output: Output) -> Iterator[Batch]:
        """Yield a batch for each run. A summary alone makes none, since other tools print the like."""
        for run in self._runs(output):
            # A search is a pass over the log, which only a sign of this runner is worth.
            if not run.end and not any(self._heading_of(row) for row in run.rows):
                continue
            keys = dict.fromkeys(heading.key for heading in self.headings if heading.key)
            searches = (output.search(key, run.start, run.stop) for key in keys)
            tests = self.tests_in(output, dict.fromkeys(merge(run.rows, *searches)))
            if self.finish:
                tests = self.finish(output, run, tests)
            if tests and run.end:
                yield Batch(tests, self.failures(run) if self.failures else len(tests), run.end.number)
            elif tests:
                yield Batch(tests)

    def tests_in(self, output: Output, rows: Iterable[OutputLine]) -> list[FailedTest]:
        """Return the tests whose headings are among these rows."""
        tests = []
        names = set()
        for row in rows:
            matched = self._heading_of(row)
            test = _test(output, row, *matched) if matched else None
            if test and not (self.repeats_headings and test.name in names):
                tests.append(test)
                names.add(test.name)
        return tests

    def _runs(self, output: Output) -> Iterable[Invocation]:
        if not self.is_one_run:
            return output.invocations(self.summary)
        end = next((row for row, _ in output.matches(self.summary)), None)
        return [Invocation(output.candidates, end, output.start, output.stop)]

    def _heading_of(self, row: OutputLine) -> tuple[Heading, re.Match[str]] | None:
        for heading in self.headings:
            if found := heading.pattern.match(row.text):
                return heading, found
        return None


def summary_text(run: Invocation) -> str:
    """Return the line that ended a run, or nothing if it was cut short."""
    return run.end.text if run.end else ""


def _test(output: Output, row: OutputLine, heading: Heading, found: re.Match[str]) -> FailedTest | None:
    above = list(output.before(row, _REPORT_LINES, heading.since))[::-1] if heading.since else []
    below = list(output.after(row, _REPORT_LINES, heading.until)) if heading.until else []
    fields = _fields(found)
    start = row
    for detail_row, detail in _first_matches(heading.details, [*above, *below]):
        fields = _fields(detail) | fields
        if "message" in detail.re.groupindex:
            start = min(start, detail_row)
    if "file" in fields:
        fields["file"] = relative(fields["file"])
    name = heading.separator.join(fields[field] for field in heading.name if field in fields)
    if not name:
        return None
    report = Report(fields, above, below)
    selector = [fields.get(field, "") for field in heading.selector]
    return failure(name, start, heading.message(report), _place(heading, report), selector, heading.outcome)


def _fields(found: re.Match[str]) -> dict[str, str]:
    return {field: text for field, text in found.groupdict().items() if text}


def _first_matches(
    patterns: Iterable[re.Pattern[str]], rows: Sequence[OutputLine]
) -> Iterator[tuple[OutputLine, re.Match[str]]]:
    for pattern in patterns:
        for row in rows:
            if found := pattern.match(row.text):
                yield row, found
                break


def _place(heading: Heading, report: Report) -> Place | None:
    file, line = report.fields.get("file", ""), report.fields.get("line")
    if heading.frame and (place := place_in([*report.above, *report.below], heading.frame, file)):
        return place
    return (file, int(line) if line else None) if file else None

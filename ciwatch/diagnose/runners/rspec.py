"""RSpec. Its last lines give each failed example's place and description, in the order of the reports."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ciwatch.diagnose.runners.output import NUMBERED, Output, OutputLine
from ciwatch.diagnose.runners.runner import (
    Batch,
    Place,
    Runner,
    disambiguate,
    failure,
    place_in,
    relative,
    statement,
    total,
)
from ciwatch.diagnose.runners.selecting import part, paths
from ciwatch.diagnose.runners.triggers import SOME_FAILED
from ciwatch.model.failed_tests import FailedTest, Outcome

_END = re.compile(r"\d+ examples?, \d+ failures?")
_LIST = re.compile(r"Failed examples:$")
_ENTRY = re.compile(r"""(?:\S*/)?rspec ['"]?(\S.*?(?::\d+|\[[\d:,]+\]))['"]? # ?(.*)""")
_HEADING = re.compile(r" {1,3}(\d{1,9})\) (.*)")
_NOT_LOADED = re.compile(r"An error occurred while loading (.+)\.$")
_REPORT_END = re.compile(r" {1,3}\d+\) |Finished in |An error occurred ")
_SEVERAL = re.compile(r" *Got \d+ failures?\b")
_FRAME = re.compile(r"^ *# (\S+?):(\d{1,7})")


def _read(output: Output) -> Iterator[Batch]:
    # parallel_tests adds up the counts in a line of the same form, which no time comes before.
    ends = [
        row for row, _ in output.matches(_END) if any("Finished in" in r.text for r in output.before(row, 3))
    ]
    for index, end in enumerate(ends):
        start = ends[index - 1].number if index else output.start
        stop = ends[index + 1].number if index + 1 < len(ends) else output.stop
        headings: dict[str, list[OutputLine]] = {}
        for row, found in output.search_matches(NUMBERED, _HEADING, start, end.number):
            headings.setdefault(found[2].strip(), []).append(row)
        tests = []
        for row, found in output.search_matches(rb"rspec ", _ENTRY, end.number, stop):
            reports = headings.get(found[2].strip())
            tests.append(_test(output, reports.pop(0) if reports else row, found[1], found[2]))
        tests = disambiguate(tests, lambda test: test.selector[1].removeprefix(test.selector[0]).lstrip(":"))
        if total(end.text, "errors?"):
            for row, found in output.search_matches(
                rb"An error occurred while", _NOT_LOADED, start, end.number
            ):
                file = relative(found[1])
                tests.append(
                    failure(file, row, *_report(output, row, file), [file, file], Outcome.NOT_LOADED)
                )
        yield Batch(tests, total(end.text, "failures?|errors?"), end.number)


def _test(output: Output, row: OutputLine, location: str, description: str) -> FailedTest:
    location = relative(location)
    file = re.sub(r":\d+$|\[[\d:,]+\]$", "", location)
    message, place = _report(output, row, file) if _HEADING.match(row.text) else ("", (file, None))
    if place[1] is None and (line := re.search(r":(\d{1,7})$", location)):
        place = file, int(line[1])
    return failure(f"{file} › {description}", row, message, place, [file, location])


def _report(output: Output, heading: OutputLine, file: str) -> tuple[str, Place]:
    """Return the message and the place under a heading, skipping the source that RSpec quotes first."""
    report = list(output.after(heading, 200, _REPORT_END))
    # Of the several failures of one example, the first.
    if len(report) > 1 and _SEVERAL.match(report[0].text):
        report = [report[1]._replace(text=report[1].text.partition(") ")[2]), *report[2:]]
    message_rows = list(takewhile(lambda row: not _FRAME.match(row.text), report))
    if message_rows and message_rows[0].text.lstrip().startswith("Failure/Error:"):
        gap = next(
            (
                i
                for i in range(1, len(message_rows))
                if message_rows[i].number > message_rows[i - 1].number + 1
            ),
            1,
        )
        message_rows = message_rows[gap if message_rows[0].text.endswith(":") else 1 :] or message_rows
    has_values = len(message_rows) > 1 and message_rows[1].text.lstrip().startswith("got:")
    message = f"{message_rows[0].text}, {message_rows[1].text}" if has_values else statement(message_rows)
    return message, place_in(report, _FRAME, file) or (file, None)


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    yield ["bundle", "exec", "rspec", *paths((test.selector or (test.path or "",))[-1] for test in tests)]


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    yield ["bundle", "exec", "rspec", *paths(part(test, 0, test.path or "") for test in tests)]


RUNNER = Runner("rspec", (*SOME_FAILED, r" 0 failures, .{0,30}error"), _read, _command, _broad_command)

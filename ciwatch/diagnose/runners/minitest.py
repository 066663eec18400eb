"""minitest, with Rails' reporter and minitest-reporters, and test-unit."""

import re
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import dropwhile

from ciwatch.diagnose.locations import is_library
from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import (
    Batch,
    Place,
    Runner,
    failure,
    place_in,
    relative,
    statement,
    total,
    with_values,
)
from ciwatch.diagnose.runners.selecting import exactly, grouped, part, paths
from ciwatch.diagnose.runners.triggers import SOME_FAILED
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.values import replace

_END = re.compile(r"\d+ (?:runs|tests), \d+ assertions, \d+ failures, \d+ errors")
_HEADING = re.compile(r" *(?:\d+\) )?(?:Failure|Error):$")
_TITLE = re.compile(r"([^#\s][^#]*)#(test_.{0,500}?)(?: \[([^\[]{1,500}):(\d{1,7})\])?:?$")
_TEST_UNIT = re.compile(
    r"(?:Failure: |Error: )?(test[_:].{0,300}?)\(([A-Z].{0,200}?)\)"
    r"(?: \[([^\[]{1,500}):(\d{1,7})\])?(?:: ?(.*))?$"
)
_PROGRESS = re.compile(r".{0,200}?(?:FAIL|ERROR)(?:\[\"test_| (\S[^#]*)#(test_.*) \([\d.]+s\)$)")
_REVERSED = re.compile(r" (test_.*)#([^#]+) \([\d.]+s\)$")
_SPEC = re.compile(r"  (test_.*?)(?<! ) ++(?:FAIL|ERROR) \([\d.]+s\)$")
_REPORT_END = re.compile(
    r" *(?:\d+\) )?(?:Failure|Error|Skipped):(?:$| test)|\d+ (?:runs|tests), |={20}|Finished "
    r"|  test_.* \([\d.]+s\)$|.{0,200}?(?:FAIL|ERROR|SKIP)(?:\[\"| \S+#)"
)
_FRAME = re.compile(r"^ *(\S*(?:_test|_spec|/test_(?!helper)\w+)\.rb):(\d{1,7})")
_RAILS = re.compile(r"(?:bin/)?rails test (\S+):(\d{1,7})$")
_STRAY_LINES = 5
_SOURCE = re.compile(r"\S+:\d+:in | ++(?:=> +)?\d+: ")
_WRAPPED = re.compile(r"^Minitest::(?:Assertion|UnexpectedError): +")


def _read(output: Output) -> Iterator[Batch]:
    for rows, end, start, stop in output.invocations(_END):
        if end or any(row.text.strip() == "Failure:" for row in rows):
            tests: dict[str, FailedTest] = {}
            for row in merge(rows, output.search(rb"Error(?::|\x1b)", start, stop)):
                if test := _test(output, row):
                    tests.setdefault(test.name, test)
            yield Batch(list(tests.values()), total(end.text, "failures|errors") if end else None, stop)


def _test(output: Output, row: OutputLine) -> FailedTest | None:
    below = next(output.after(row, 1), row)
    if _HEADING.match(row.text):
        # Rake complains on the other stream at this very moment, and its lines can come between.
        for near in output.after(row, _STRAY_LINES, _HEADING):
            if found := _TITLE.match(near.text):
                return _reported(output, near, found[1], found[2], _place(found))
        if found := _TEST_UNIT.match(below.text):
            return _from_test_unit(output, below, found)
    elif row.text.startswith(("Failure: ", "Error: ")) and (found := _TEST_UNIT.match(row.text)):
        return _from_test_unit(output, row, found)
    elif found := _SPEC.match(row.text):
        owners = (above.text for above in output.before(row, 2000) if re.match(r"[A-Z](?!.*: )", above.text))
        return _reported(output, row, next(owners, ""), found[1])
    elif found := _PROGRESS.match(row.text):
        if found[1]:
            return _reported(output, row, found[1], found[2])
        if found := _REVERSED.match(below.text):
            return _reported(output, below, found[2], found[1])
    return None


def _from_test_unit(output: Output, row: OutputLine, found: re.Match[str]) -> FailedTest:
    """Return a test-unit test, with its method added to the selector, since that alone selects it."""
    test = _reported(output, row, found[2], found[1], _place(found), found[5] or "")
    return replace(test, selector=(*test.selector, found[1]))


def _place(found: re.Match[str]) -> Place | None:
    return (found[3], int(found[4])) if found[3] else None


def _reported(
    output: Output,
    row: OutputLine,
    owner: str,
    method: str,
    place: Place | None = None,
    inline_message: str = "",
) -> FailedTest:
    report = list(output.after(row, 200, _REPORT_END))
    # test-unit shows the stack and the source above the message.
    lines = list(dropwhile(lambda below: _SOURCE.match(below.text), report))
    message = inline_message or with_values(statement(lines), lines[1:2], ("Actual:", "<"))
    if not place or is_library(place[0]):
        place = place_in(report, _FRAME) or place_in(report, _RAILS)
    file = relative(place[0]) if place and _FRAME.match(f"/{place[0]}:1") else ""
    rails = next((f"{found[1]}:{found[2]}" for below in report if (found := _RAILS.match(below.text))), "")
    # Some versions of minitest-reporters print this in place of the class.
    name = method if owner in ("Minitest::Result", "") else f"{owner}#{method}"
    return failure(name, row, _WRAPPED.sub("", message), place, [file, relative(rails)])


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    if places := paths(part(test, 1) for test in tests):
        yield ["bin/rails", "test", *places]
    outside_rails = [test for test in tests if not part(test, 1)]
    for file, group in grouped(outside_rails, lambda test: part(test, 0)).items():
        if not file:
            yield ["bundle", "exec", "rake", "test"]
            continue
        names = exactly(part(test, 2, test.name) for test in group)
        yield ["bundle", "exec", "ruby", "-Ilib", "-Itest", *paths([file]), "-n", f"/{names}/"]


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    for file in grouped(tests, lambda test: part(test, 0)) or [""]:
        yield ["bundle", "exec", *(["ruby", "-Ilib", "-Itest", *paths([file])] if file else ["rake", "test"])]


_TRIGGERS = (
    "FAIL",
    r"ERROR(?:\[\"|\x1b| \(| \S+#test_)",
    r"Failure:(?:\n|\x1b| test)",
    r" 0 failures, [1-9]",
    *SOME_FAILED,
)
RUNNER = Runner("minitest", _TRIGGERS, _read, _command, _broad_command)

"""Node's own test runner, with its spec and TAP reporters. Both name a test without its suites."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Runner, failure, relative, statement, told_apart
from ciwatch.diagnose.runners.selecting import exactly, grouped, part, paths
from ciwatch.model.failed_tests import FailedTest, Outcome

_END = re.compile(r"[#ℹ] fail (\d{1,9})$")
_PLACE = re.compile(r"test at (.+):(\d{1,7}):\d+$")
_TITLE = re.compile(r"✖ (.+?)(?: \([\d.]+ms\))?$")
_NOT_OK = re.compile(r" *not ok \d+ - (.+)")
_DIRECTIVE = re.compile(r" # (?:TODO|SKIP)")
_FIELD = re.compile(r" *(location|failureType|error|type): '?(.*?)'?$")
_FIELDS_END = re.compile(r" *\.\.\.$")
_LOCATION = re.compile(r"(.+):(\d{1,7}):\d+$")


def _read(output: Output) -> Iterator[Batch]:
    ends = [(row, int(found[1])) for row, found in output.matches(_END)]
    for index, (end, counted) in enumerate(ends):
        if end.text.startswith("#"):
            tests = _from_tap(output, ends[index - 1][0].number if index else output.start, end.number)
        else:
            tests = _from_list(
                output, end.number, ends[index + 1][0].number if index + 1 < len(ends) else output.stop
            )
        cancelled = sum(
            int(n) for row in output.after(end, 1) for n in re.findall(r"cancelled (\d{1,9})", row.text)
        )
        # A test that timed out is counted as cancelled.
        if failed := counted + cancelled:
            yield Batch(told_apart(list(tests), lambda test: f"line {test.line}"), failed, end.number)


def _from_list(output: Output, start: int, stop: int) -> Iterator[FailedTest]:
    for row, place in output.found(rb"test at ", _PLACE, start, stop):
        report = list(islice(output.after(row, 10, _PLACE), 4))
        if report and (title := _TITLE.match(report[0].text)):
            yield _test(report[0], title[1], statement(report[1:]).strip("'"), place)


def _from_tap(output: Output, start: int, stop: int) -> Iterator[FailedTest]:
    for row, found in output.found(rb"not ok ", _NOT_OK, start, stop):
        fields: dict[str, str] = {}
        for above, below in pairwise([*output.after(row, 60, _FIELDS_END), row]):
            if field := _FIELD.match(above.text):
                fields.setdefault(field[1], below.text if field[2] == "|-" else field[2])
        if fields.get("failureType", "subtestsFailed") != "subtestsFailed" and not _DIRECTIVE.search(
            found[1]
        ):
            title = re.sub(r"\\([\\#])", r"\1", found[1])
            yield _test(row, title, fields.get("error", ""), _LOCATION.match(fields.get("location", "")))


def _test(row: OutputLine, title: str, message: str, place: re.Match[str] | None) -> FailedTest:
    file = relative(place[1]) if place else ""
    if file and relative(title).endswith(file):
        return failure(file, row, message, (file, None), [file], Outcome.NOT_LOADED)
    name = f"{file} › {title}" if file else title
    return failure(name, row, message, (file, int(place[2])) if place else None, [file, title])


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    for is_whole, own in grouped(tests, lambda test: "" if part(test, 1) else "whole").items():
        titles = [] if is_whole else [f"--test-name-pattern={exactly(part(test, 1) for test in own)}"]
        yield ["node", "--test", *titles, *paths(part(test, 0) for test in own)]


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    yield ["node", "--test", *paths(part(test, 0) for test in tests)]


RUNNER = Runner("node", (r" fail \d",), _read, _command, _broad_command)

"""Node's own test runner, with its spec and TAP reporters. Both name a test without its suites."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Runner, disambiguate, failure, relative, statement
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
    ends = list(output.matches(_END))
    bounds = [output.start, *(row.number for row, _ in ends), output.stop]
    for index, (end, count) in enumerate(ends):
        # TAP reports the failures above the counts, and the spec reporter below them.
        if end.text.startswith("#"):
            tests = _from_tap(output, bounds[index], end.number)
        else:
            tests = _from_list(output, end.number, bounds[index + 2])
        # A test that timed out is counted as cancelled.
        cancelled = [n for row in output.after(end, 1) for n in re.findall(r"cancelled (\d{1,9})", row.text)]
        if failed := int(count[1]) + sum(map(int, cancelled)):
            yield Batch(disambiguate(list(tests), lambda test: f"line {test.line}"), failed, end.number)


def _from_list(output: Output, start: int, stop: int) -> Iterator[FailedTest]:
    for row, place in output.search_matches(rb"test at ", _PLACE, start, stop):
        report = list(islice(output.after(row, 10, _PLACE), 4))
        if report and (title := _TITLE.match(report[0].text)):
            yield _test(report[0], title[1], statement(report[1:]).strip("'"), place)


def _from_tap(output: Output, start: int, stop: int) -> Iterator[FailedTest]:
    for row, found in output.search_matches(rb"not ok ", _NOT_OK, start, stop):
        fields: dict[str, str] = {}
        for above, below in pairwise([*output.after(row, 60, _FIELDS_END), row]):
            if field := _FIELD.match(above.text):
                fields.setdefault(field[1], below.text if field[2] == "|-" else field[2])
        is_own_failure = fields.get("failureType", "subtestsFailed") != "subtestsFailed"
        if is_own_failure and not _DIRECTIVE.search(found[1]):
            title = re.sub(r"\\([\\#])", r"\1", found[1])
            yield _test(row, title, fields.get("error", ""), _LOCATION.match(fields.get("location", "")))


def _test(row: OutputLine, title: str, message: str, place: re.Match[str] | None) -> FailedTest:
    file = relative(place[1]) if place else ""
    if file and relative(title).endswith(file):
        return failure(file, row, message, (file, None), [file], Outcome.NOT_LOADED)
    name = f"{file} › {title}" if file else title
    return failure(name, row, message, (file, int(place[2])) if place else None, [file, title])


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    for is_whole_file, group in grouped(tests, lambda test: not part(test, 1)).items():
        titles = [] if is_whole_file else [f"--test-name-pattern={exactly(part(test, 1) for test in group)}"]
        yield ["node", "--test", *titles, *paths(part(test, 0) for test in group)]


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    yield ["node", "--test", *paths(part(test, 0) for test in tests)]


RUNNER = Runner("node", (r" fail \d",), _read, _command, _broad_command)

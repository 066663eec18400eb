"""Playwright Test. Its summary lists the tests under each count."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from ciwatch.diagnose.runners.javascript import FILE, FRAME, VALUES
from ciwatch.diagnose.runners.output import NUMBERED, Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Runner, failure, place_in, relative, statement, with_values
from ciwatch.diagnose.runners.selecting import any_of, grouped, literal, part
from ciwatch.diagnose.runners.triggers import SOME_FAILED
from ciwatch.model.failed_tests import FailedTest, Outcome

_COUNT = re.compile(r" *(\d{1,9}) (failed|flaky)$")
_TEST = rf"(?:\[(?P<project>[^\]]*)\] › )?(?P<file>{FILE}):(?P<line>\d{{1,7}}):\d+ › (?P<title>.+)"
_LISTED = re.compile(rf" +{_TEST}")
_HEADING = re.compile(rf" *\d+\) {_TEST}")
_TAGS = re.compile(r"(?: @\S+)+$")
_REPORT_END = re.compile(r" *(?:\d+\) .* › |Retry #\d|\d+ (?:failed|flaky)$)")


def _read(output: Output) -> Iterator[Batch]:
    reports: dict[tuple[str, ...], OutputLine] | None = None
    for row, count in output.matches(_COUNT):
        outcome = Outcome.FAILED if count[2] == "failed" else Outcome.FLAKY
        batch = Batch(counted=int(count[1]) if outcome is Outcome.FAILED else 0, line=row.number)
        for below in islice(output.after(row, int(count[1]) + 100), int(count[1])):
            if not (listed := _LISTED.match(below.text)):
                break
            reports = _reports(output) if reports is None else reports
            key, title = _parts(listed)
            batch.tests.append(_test(output, reports.get((*key, title), below), key, title, outcome))
        if batch.tests:
            yield batch


def _parts(found: re.Match[str]) -> tuple[tuple[str, ...], str]:
    return (relative(found["file"]), found["line"], found["project"] or ""), found["title"].rstrip("─= ")


def _reports(output: Output) -> dict[tuple[str, ...], OutputLine]:
    reports: dict[tuple[str, ...], OutputLine] = {}
    for row, heading in output.search_matches(NUMBERED, _HEADING):
        key, title = _parts(heading)
        # A heading goes on with the step that failed.
        while title:
            reports.setdefault((*key, title), row)
            title = title.rpartition(" › ")[0]
    return reports


def _test(output: Output, row: OutputLine, key: tuple[str, ...], title: str, outcome: Outcome) -> FailedTest:
    file, line, project = key
    report = list(output.after(row, 200, _REPORT_END)) if _HEADING.match(row.text) else []
    name = " › ".join(filter(None, (project and f"[{project}]", file, title)))
    message = with_values(statement(report).partition(" // ")[0], report[1:5], VALUES)
    place = place_in(report, FRAME, file) or (file, int(line))
    return failure(name, row, message, place, [file, title, project], outcome)


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    for project, group in grouped(tests, lambda test: part(test, 2)).items():
        titles = (
            ["--grep", f" {any_of(map(_pattern, group))}( @|$)"] if all(part(t, 1) for t in group) else []
        )
        for command in _broad_command(group):
            yield [*command, *titles, *([f"--project={project}"] if project else [])]


def _pattern(test: FailedTest) -> str:
    """Return the filter for a test. Tags are printed last, but matched after the title that has them."""
    return literal(_TAGS.sub("", part(test, 1))).replace(" › ", r"( @\S+)* ")


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    files = [literal(part(test, 0)) for test in tests if test.selector]
    yield ["npx", "playwright", "test", *([any_of(files)] if files else [])]


RUNNER = Runner("playwright", (*SOME_FAILED, r"\d flaky"), _read, _command, _broad_command)

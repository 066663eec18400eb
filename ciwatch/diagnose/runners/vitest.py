"""Vitest. Tests that fail with one error have their headings together, above it."""

import re
from collections.abc import Iterator, Sequence

from ciwatch.diagnose.runners.javascript import FILE, FRAME
from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Runner, failure, place_in, relative, statement, total
from ciwatch.diagnose.runners.selecting import any_of, grouped, literal, part, paths
from ciwatch.diagnose.runners.triggers import SOME_FAILED
from ciwatch.model.failed_tests import FailedTest, Outcome

_PROJECT = r"(?:\|[^|]{1,80}\| +|\S{1,80}(?: \(\w+\))?  +)??"
_HEADING = re.compile(rf" *FAIL +{_PROJECT}({FILE})(?::\d+:\d+)?(?: > (.+)| \[ .+ \])$")
_SUITES = re.compile(r"⎯+ Failed Suites (\d{1,9}) ")
_TESTS = re.compile(r"⎯+ Failed Tests ")
_END = re.compile(r" *Test Files +\d+ (?:failed|passed)")
_REPORT_END = re.compile(r"⎯{3}")
_RETRIED = re.compile(rf" *✓ +{_PROJECT}(?:({FILE}) > )?(\S.*?)(?<! )(?: +\d{{1,9}} ?ms)? \(retry x\d+\)")
_FILE_ROW = re.compile(rf" *[✓❯] +{_PROJECT}({FILE}) +\(\d+ test")


def _read(output: Output) -> Iterator[Batch]:
    for rows, end, start, stop in output.invocations(_END):
        tests: dict[str, FailedTest] = {}
        report: list[OutputLine] = []
        following = None
        first_test = next((row.number for row in rows if _TESTS.match(row.text)), stop)
        for row in reversed(rows):
            if heading := _HEADING.match(row.text):
                if following != row.number + 1:
                    report = list(output.after(row, 300, _REPORT_END))
                # Each try of a test has a heading, and each project its own count.
                tests[row.text] = _test(row, heading, report, is_suite=row.number < first_test)
                following = row.number
        batch = Batch(list(reversed(tests.values())), line=stop)
        if end:
            suites = sum(int(found[1]) for row in rows if (found := _SUITES.match(row.text)))
            counts = " ".join(
                row.text for row in output.after(end, 2) if row.text.lstrip().startswith("Tests ")
            )
            batch.counted = max(total(counts, "failed") + suites, total(end.text, "failed"))
            batch.tests += _flaky(output, start, stop)
        if batch.tests or end:
            yield batch


def _test(row: OutputLine, heading: re.Match[str], report: list[OutputLine], *, is_suite: bool) -> FailedTest:
    file, title = relative(heading[1]), heading[2]
    place = place_in(report, FRAME, file) or (file, None)
    if not title:
        return failure(file, row, statement(report), place, [file], Outcome.NOT_LOADED)
    selector = [file, f"{title} > " if is_suite else title]
    return failure(f"{file} > {title}", row, statement(report), place, selector)


def _flaky(output: Output, start: int, stop: int) -> Iterator[FailedTest]:
    for row, found in output.search_matches(rb"\(retry x", _RETRIED, start, stop):
        files = (heading[1] for above in output.before(row) if (heading := _FILE_ROW.match(above.text)))
        if file := relative(found[1] or next(files, "")):
            yield failure(f"{file} > {found[2]}", row, "", (file, None), [file, found[2]], Outcome.FLAKY)


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    for is_whole_file, group in grouped(tests, lambda test: not part(test, 1)).items():
        # A test that passed on retry may be named without its suites.
        titles = any_of(map(_pattern, group))
        yield from (
            [*command, *([] if is_whole_file else ["-t", f"(^| ){titles}"])]
            for command in _broad_command(group)
        )


def _pattern(test: FailedTest) -> str:
    """Return the filter for a test, with either separator that versions join titles with.

    The title of a suite whose hook failed ends in that separator.
    """
    title = part(test, 1)
    return literal(title).replace(" > ", " (> )?") + ("" if title.endswith(" > ") else "$")


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    yield ["npx", "vitest", "run", *paths(part(test, 0, test.path or "") for test in tests)]


RUNNER = Runner("vitest", ("FAIL", "Failed (?:Suites|Tests)", *SOME_FAILED), _read, _command, _broad_command)

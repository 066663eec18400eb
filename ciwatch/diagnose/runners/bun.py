"""Bun's test runner. A test's error comes before its name, and its file's name before both."""

import re
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import takewhile

from ciwatch.diagnose.runners.javascript import FILE, FRAME, VALUES
from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import (
    Batch,
    Runner,
    failure,
    place_in,
    relative,
    statement,
    total,
    with_values,
)
from ciwatch.diagnose.runners.selecting import any_of, grouped, literal, part, paths
from ciwatch.diagnose.runners.triggers import SOME_FAILED
from ciwatch.model.failed_tests import FailedTest, Outcome

_FAILED = re.compile(r"(?:\(fail\)|✗) (.+?)(?: \(attempt \d+\))?(?: \[[\d.]+m?s\])?$")
_RETRIED = re.compile(r"(?:\(pass\)|✓) (.+) \(attempt \d+\)(?: \[[\d.]+m?s\])?$")
_FILE = re.compile(rf"({FILE}):$")
_END = re.compile(r" *(\d{1,9}) fail$")
_REPEATED = re.compile(r"\d+ tests? failed:$")
_UNHANDLED = re.compile(r"# Unhandled error between tests")
_BOUNDARY = re.compile(rf"\((?:fail|pass|skip|todo)\) |[✓✗»] |{FILE}:$")
_ERROR = re.compile(r"(?:error|\w*Error): ")


def _read(output: Output) -> Iterator[Batch]:
    for rows, end, start, stop in output.invocations(_END):
        if end or any(row.text.startswith("(fail) ") for row in rows):
            keys = (rb"s:(?:\n|\x1b)", rb"sx:", "✗".encode(), rb"Unhandled error", rb"\(attempt ")
            rows = list(dict.fromkeys(merge(rows, *(output.search(key, start, stop) for key in keys))))
            tests = list(_tests(output, rows))
            counted = total(end.text, "fail") if end else None
            # An error between tests counts as a failure only when it kept the file from loading.
            if (counted or 0) < sum(test.outcome is not Outcome.FLAKY for test in tests):
                tests = [test for test in tests if test.outcome is not Outcome.NOT_LOADED]
            yield Batch(tests, counted, stop)


def _tests(output: Output, rows: list[OutputLine]) -> Iterator[FailedTest]:
    file = ""
    for row in takewhile(lambda row: not _REPEATED.match(row.text), rows):
        if heading := _FILE.match(row.text):
            file = relative(heading[1])
        elif file and _UNHANDLED.match(row.text):
            message = statement(below for below in output.after(row, 30) if _ERROR.match(below.text))
            yield failure(
                file, row, message.removeprefix("error: "), (file, None), [file], Outcome.NOT_LOADED
            )
        elif found := _FAILED.match(row.text):
            yield _test(output, row, file, found[1], Outcome.FAILED)
        elif found := _RETRIED.match(row.text):
            yield _test(output, row, file, found[1], Outcome.FLAKY)


def _test(output: Output, row: OutputLine, file: str, title: str, outcome: Outcome) -> FailedTest:
    report = list(output.before(row, 200, _BOUNDARY))[::-1]
    note = next((below.text.strip() for below in output.after(row, 1)), "")
    error = next((above for above in report if _ERROR.match(above.text)), None)
    message = note[2:] if note.startswith("^ ") else ""
    if error and not message:
        below = report[report.index(error) + 1 :]
        message = with_values(error.text.removeprefix("error: "), below[:2], VALUES)
    place = place_in(report, FRAME, file) or ((file, None) if file else None)
    return failure(
        f"{file} > {title}" if file else title, error or row, message, place, [file, title], outcome
    )


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    for is_whole_file, group in grouped(tests, lambda test: not part(test, 1)).items():
        titles = any_of(_pattern(part(test, 1)) for test in group)
        yield from (
            [*command, *([] if is_whole_file else ["-t", f"^ ?{titles}$"])]
            for command in _broad_command(group)
        )


def _pattern(title: str) -> str:
    """Return the filter for a title. A hook that failed has no name, and is run by selecting its suite."""
    suite, hook, _ = title.partition("(unnamed)")
    return literal(suite).replace(" > ", " ") + (".*" if hook else "")


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    yield ["bun", "test", *paths(part(test, 0, test.path or "") for test in tests)]


RUNNER = Runner(
    "bun", (r"\(fail\)", r"tests failed:", r"test failed:", *SOME_FAILED), _read, _command, _broad_command
)

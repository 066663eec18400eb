"""Bun's test runner. A test's error comes before its name, and its file's name before both."""

import re
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import takewhile

from ciwatch.failures.runners.javascript import FILE, FRAME
from ciwatch.failures.runners.output import Output, Row
from ciwatch.failures.runners.runner import (
    Batch,
    Runner,
    failure,
    place_in,
    relative,
    statement,
    total,
)
from ciwatch.failures.runners.selecting import (
    any_of,
    grouped,
    literal,
    part,
    paths,
)
from ciwatch.failures.runners.signs import SOME_FAILED
from ciwatch.model.failed_tests import FailedTest, Outcome

_FAILED = re.compile(r"(?:\(fail\)|✗) (.+?)(?: \[[\d.]+m?s\])?$")
_FILE = re.compile(rf"({FILE}):$")
_END = re.compile(r" *(\d{1,9}) fail$")
_REPEATED = re.compile(r"\d+ tests? failed:$")
_UNHANDLED = re.compile(r"# Unhandled error between tests")
_BOUNDARY = re.compile(rf"\((?:fail|pass|skip|todo)\) |[✓✗»] |{FILE}:$")
_ERROR = re.compile(r"(?:error|\w*Error): ")


def _read(output: Output) -> Iterator[Batch]:
    start = output.start
    for rows, end in output.invocations(_END):
        stop = end.number if end else output.stop
        if end or any(row.text.startswith("(fail) ") for row in rows):
            keys = (rb"[jt]sx?:(?:\n|\x1b)", "✗".encode(), rb"Unhandled error between")
            rows = list(dict.fromkeys(merge(rows, *(output.search(key, start, stop) for key in keys))))
            tests = list(_tests(output, rows))
            counted = total(end.text, "fail") if end else None
            # An error between tests counts as a failure only when it kept the file from loading.
            if (counted or 0) < len(tests):
                tests = [test for test in tests if test.outcome is Outcome.FAILED]
            yield Batch(tests, counted, stop)
        start = stop


def _tests(output: Output, rows: list[Row]) -> Iterator[FailedTest]:
    file = ""
    for row in takewhile(lambda row: not _REPEATED.match(row.text), rows):
        if heading := _FILE.match(row.text):
            file = relative(heading[1])
        elif file and _UNHANDLED.match(row.text):
            message = statement(below for below in output.after(row, 30) if _ERROR.match(below.text))
            yield failure(file, row, message, (file, None), [file], Outcome.NOT_LOADED)
        elif found := _FAILED.match(row.text):
            report = list(output.before(row, 200, _BOUNDARY))[::-1]
            note = next((below.text.strip() for below in output.after(row, 1)), "")
            error = next((above for above in report if _ERROR.match(above.text)), None)
            message = (
                note[2:] if note.startswith("^ ") else error.text.removeprefix("error: ") if error else ""
            )
            place = place_in(report, FRAME, file) or ((file, None) if file else None)
            yield failure(
                f"{file} > {found[1]}" if file else found[1], error or row, message, place, [file, found[1]]
            )


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    for is_whole, own in grouped(tests, lambda test: "" if part(test, 1) else "whole").items():
        titles = any_of(literal(part(test, 1)).replace(" > ", " ") for test in own)
        yield from (
            [*command, *([] if is_whole else ["-t", f"^ ?{titles}$"])] for command in _broad_command(own)
        )


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    yield ["bun", "test", *paths(part(test, 0, test.path or "") for test in tests)]


RUNNER = Runner(
    "bun", (r"\(fail\)", r"tests failed:", r"test failed:", *SOME_FAILED), _read, _command, _broad_command
)

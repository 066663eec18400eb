"""Mocha, and Cypress, which prints Mocha's report for each of its files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ciwatch.failures.runners.javascript import FILE, FRAME
from ciwatch.failures.runners.output import Output, Row
from ciwatch.failures.runners.runner import (
    Batch,
    Runner,
    failure,
    indent,
    place_in,
    relative,
    statement,
)
from ciwatch.failures.runners.selecting import (
    any_of,
    literal,
    part,
)
from ciwatch.failures.runners.signs import SOME_FAILED
from ciwatch.model.failed_tests import FailedTest, Outcome

_END = re.compile(r" *(\d{1,9}) failing$")
_ENTRY = re.compile(r" *(\d{1,9})\) (.*)")
_REPORT_END = re.compile(r" {0,3}\d+\) | *\(Results\)")
_SPEC = re.compile(rf" *Running: +({FILE})(?:\.\.\.)? +\(\d+ of \d+\)")
_ATTEMPT = re.compile(r" *\(Attempt \d+ of \d+\) (.+)")
_HOOK = re.compile(r' ?"(?:before|after) (?:each|all)" hook.*')
_MAX_DEPTH = 30


def _read(output: Output) -> Iterator[Batch]:
    ends = list(output.matches(_END))
    start = output.start
    for index, (end, found) in enumerate(ends):
        stop = ends[index + 1][0].number if index + 1 < len(ends) else output.stop
        specs = list(output.found(rb"Running: ", _SPEC, start, end.number))
        spec = relative(specs[-1][1][1]) if specs else ""
        batch = Batch(counted=int(found[1]), line=end.number)
        for row, entry in output.found(rb"\d\) ", _ENTRY, end.number, stop):
            if int(entry[1]) == len(batch.tests) + 1 and indent(row) <= indent(end):
                batch.tests.append(_test(output, row, entry[2], spec))
                if len(batch.tests) == batch.counted:
                    break
        if specs:
            batch.tests += _flaky(output, range(specs[-1][0].number, end.number), spec, batch.tests)
        yield batch
        start = end.number


def _test(output: Output, row: Row, first: str, spec: str) -> FailedTest:
    """Each level of the title has its own line, indented further, and the last ends in a colon."""
    report = list(output.after(row, 300, _REPORT_END))
    titles = [first]
    for below in report[:_MAX_DEPTH]:
        if below.number != row.number + len(titles) or indent(below) != indent(row) + 3 + 2 * len(titles):
            break
        titles.append(below.text.strip())
    report = report[len(titles) - 1 :]
    title = " ".join(titles).removesuffix(":").strip()
    test = failure(title, row, statement(report), place_in(report, FRAME, spec), [title])
    return _in_spec(test, spec) if spec else test


def _in_spec(test: FailedTest, spec: str) -> FailedTest:
    return replace(test, name=f"{spec} › {test.name}", runner="cypress", selector=(spec,))


def _flaky(output: Output, lines: range, spec: str, failed: list[FailedTest]) -> list[FailedTest]:
    attempts = {
        found[1]: row for row, found in output.found(rb"\(Attempt ", _ATTEMPT, lines.start, lines.stop)
    }
    names = "\n".join(test.name for test in failed)
    flaky = (
        failure(title, row, outcome=Outcome.FLAKY) for title, row in attempts.items() if title not in names
    )
    return [_in_spec(test, spec) for test in flaky]


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    """A hook is run by selecting its suite."""
    titles = (_HOOK.subn("", test.name) for test in tests)
    yield [
        "npx",
        "mocha",
        "--grep",
        "^" + any_of(literal(title) + ("" if hooks else "$") for title, hooks in titles),
    ]


def _cypress_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    """Cypress selects only files, and prints them without the folder that they share."""
    specs = dict.fromkeys(f"**/{part(test, 0)}" for test in tests if test.selector)
    yield ["npx", "cypress", "run", *(["--spec", ",".join(specs)] if specs else [])]


RUNNER = Runner("mocha", SOME_FAILED, _read, _command, lambda _: [["npx", "mocha"]])
CYPRESS = Runner("cypress", (), lambda _: (), _cypress_command, _cypress_command)

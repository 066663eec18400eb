"""Mocha, and Cypress, which prints Mocha's report for each of its files."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from ciwatch.diagnose.runners.javascript import FRAME
from ciwatch.diagnose.runners.output import NUMBERED, Output, OutputLine
from ciwatch.diagnose.runners.runner import (
    Batch,
    Runner,
    failure,
    indent,
    numbered,
    place_in,
    relative,
    statement,
)
from ciwatch.diagnose.runners.selecting import any_of, literal, part
from ciwatch.diagnose.runners.triggers import SOME_FAILED
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.values import replace

_END = re.compile(r" *(\d{1,9}) failing$")
_ENTRY = re.compile(r" *(\d{1,9})\)(?: (.*))?$")
_RESULTS = re.compile(r" *\(Results\)")
_DIFF_LEGEND = "+ expected - actual"
_SPEC = re.compile(r" *Running: +(\S.{0,299}?)(?:\.\.\.)?(?<! ) +\(\d+ of \d+\)")
# Cypress breaks a spec's name after so many characters, and goes on in the same column.
_SPEC_WIDTH = 68
_MAX_SPEC_LINES = 10
_ATTEMPT = re.compile(r" *\(Attempt \d+ of \d+\) (.+)")
_HOOK = re.compile(r' ?"(?:before|after) (?:each|all)" hook.*')
_MAX_TITLE_LINES = 40
_REPORT_LINES = 300
# In the selector of a test whose title was printed with other white space than it has.
_RESPACED = "respaced"


def _read(output: Output) -> Iterator[Batch]:
    ends = list(output.matches(_END))
    start = output.start
    for index, (end, found) in enumerate(ends):
        stop = ends[index + 1][0].number if index + 1 < len(ends) else output.stop
        specs = list(output.search_matches(rb"Running: ", _SPEC, start, end.number))
        spec = _spec(output, *specs[-1]) if specs else ""
        batch = Batch(counted=int(found[1]), line=end.number)
        entries = list(islice(_entries(output, end, stop), batch.counted))
        stops = [row.number for row, _ in entries[1:]] + [stop]
        batch.tests = numbered(
            _test(output, row, titles, until, spec)
            for (row, titles), until in zip(entries, stops, strict=False)
        )
        if specs:
            batch.tests += _flaky(output, range(specs[-1][0].number, end.number), spec, batch.tests)
        yield batch
        start = end.number


def _spec(output: Output, row: OutputLine, found: re.Match[str]) -> str:
    """Return the name of the spec that Cypress announces in this row, joined again where it was wrapped."""
    below = takewhile(lambda each: indent(each) >= found.start(1), output.after(row, _MAX_SPEC_LINES))
    pieces = [found[1], *(each.text[found.start(1) :] for each in below)]
    return relative("".join(piece.ljust(_SPEC_WIDTH) for piece in pieces).rstrip())


def _entries(output: Output, end: OutputLine, stop: int) -> Iterator[tuple[OutputLine, list[OutputLine]]]:
    """Yield the first line of each report, and the lines of its title."""
    turn = 1
    for row, entry in output.search_matches(NUMBERED, _ENTRY, end.number, stop):
        if int(entry[1]) == turn and indent(row) <= indent(end):
            first = row._replace(text=entry[2] or "")
            # A message may hold a numbered list, which no blank line sets off.
            titles = _titles(output, row, first) or ([] if any(output.before(row, 1)) else [first])
            if titles:
                turn += 1
                yield row, titles


def _titles(output: Output, row: OutputLine, first: OutputLine) -> list[OutputLine]:
    """Return the lines of a title. Each level is indented further, and the last ends in a colon."""
    titles = [first]
    for below in output.after(row, _MAX_TITLE_LINES):
        last = titles[-1]
        is_apart = below.number > last.number + 1
        if last.text.endswith(":") and indent(below) - indent(row) in ((3, 4) if is_apart else (3,)):
            return titles
        if below.text.lstrip().startswith("at ") and FRAME.match(below.text):
            break
        titles.append(below)
    return next((titles[: turn + 1] for turn, title in enumerate(titles) if title.text.endswith(":")), [])


def _test(output: Output, row: OutputLine, titles: list[OutputLine], stop: int, spec: str) -> FailedTest:
    report = list(output.after(titles[-1], min(stop - titles[-1].number - 1, _REPORT_LINES), _RESULTS))
    message = statement(takewhile(lambda below: below.text.strip() != _DIFF_LEGEND, report))
    printed = " ".join(title.text.strip() for title in titles).removesuffix(":")
    name = " ".join(printed.split())
    is_regular = name == printed and all(
        indent(title) == indent(row) + 3 + 2 * level for level, title in enumerate(titles[1:], 1)
    )
    selector = [name] if is_regular else [name, _RESPACED]
    test = failure(name, row, message, place_in(report, FRAME, spec), selector)
    return _in_spec(test, spec) if spec else test


def _in_spec(test: FailedTest, spec: str) -> FailedTest:
    return replace(test, name=f"{spec} › {test.name}", runner="cypress", selector=(spec,))


def _flaky(output: Output, lines: range, spec: str, failed: list[FailedTest]) -> list[FailedTest]:
    attempts = {
        found[1]: row
        for row, found in output.search_matches(rb"\(Attempt ", _ATTEMPT, lines.start, lines.stop)
    }
    names = "\n".join(test.name for test in failed)
    flaky = (
        failure(title, row, outcome=Outcome.FLAKY) for title, row in attempts.items() if title not in names
    )
    return [_in_spec(test, spec) for test in flaky]


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    yield ["npx", "mocha", "--grep", "^" + any_of(map(_pattern, tests))]


def _pattern(test: FailedTest) -> str:
    """Return the filter for a test. A hook is run by selecting its suite."""
    title, hooks = _HOOK.subn("", part(test, 0, test.name))
    pattern = literal(title)
    if part(test, 1) == _RESPACED:
        pattern = r"\s*" + pattern.replace(" ", r"\s+")
    return pattern if hooks else f"{pattern}$"


def _cypress_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    """Yield the command for the tests' files, as globs, since Cypress prints them without their folder."""
    specs = dict.fromkeys(f"**/{part(test, 0)}" for test in tests if test.selector)
    yield ["npx", "cypress", "run", *(["--spec", ",".join(specs)] if specs else [])]


RUNNER = Runner("mocha", SOME_FAILED, _read, _command, lambda _: [["npx", "mocha"]])
CYPRESS = Runner("cypress", (), lambda _: (), _cypress_command, _cypress_command)

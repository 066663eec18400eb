"""Reads the summary of each run of a suite, green ones too, so that two runs can be compared."""

import re
from collections.abc import Callable, Iterable, Iterator
from heapq import merge
from typing import NamedTuple

from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import labelled_total, total

_PYTEST = re.compile(r"(?:=+ )?(?:\d{1,9} [a-z ]{1,20}, ){0,12}\d{1,9} [a-z ]{1,20} in [\d.]+s")
_PYTEST_HEADER = re.compile(
    r"platform \w+ -- Python |rootdir: |configfile: |django: |run-last-failure: rerun "
)
_UNITTEST = re.compile(r"Ran (\d{1,9}) tests? in [\d.]+s$")
_JEST = re.compile(r"Tests: +\d.*\d total$")
_VITEST = re.compile(r" *Tests +\d+ (?:failed|passed)")
_VITEST_HEADER = re.compile(r" *RUN +v\d")
_MOCHA = re.compile(r" *(\d{1,9}) passing \(")
_CARGO = re.compile(r"test result: (?:ok|FAILED)\. ")
_CARGO_HEADER = re.compile(r" *(?:Running .*\)$|Doc-tests )")
_GO = re.compile(r"(ok|FAIL) +(\S+) +[\d.]+s(?: +coverage: .*)?$")


class Tally(NamedTuple):
    """The summary of one run.

    `suite` is whatever the runner says of what it ran and with what, and `ran` counts the tests that passed
    or failed. Go counts neither, so its `ran` is 0 and its `failed` at most 1. A run that `repeats_failures`
    was given only the tests that failed in the one before, and one that `stopped_early` left some out.
    """

    line: int
    suite: str
    ran: int
    failed: int
    skipped: int = 0
    repeats_failures: bool = False
    stopped_early: bool = False


def _summaries(
    output: Output, key: bytes, pattern: re.Pattern[str], start: int
) -> Iterator[tuple[OutputLine, re.Match[str], int]]:
    """Yield each summary with its match, and the line after the summary before it."""
    for row, found in output.search_matches(key, pattern, start):
        if row.source == output.source:
            yield row, found, start
            start = row.number + 1


def _counted(row: OutputLine, suite: str = "", text: str = "") -> Tally:
    """Return the tally of a summary in the usual words, such as `1 failed, 2 passed`."""
    text = text or row.text
    failed = total(text, "failed|failing|errors?")
    skipped = total(text, "skipped|pending|todo|ignored|xfailed")
    return Tally(row.number, suite, failed + total(text, "passed|passing"), failed, skipped)


def _header(
    output: Output, keys: Iterable[bytes], pattern: re.Pattern[str], start: int, stop: int
) -> list[str]:
    # A search for each literal is several times as fast as one for all.
    rows = merge(*(output.search(key, start, stop) for key in keys))
    return [row.text.strip() for row in rows if pattern.match(row.text)]


def _pytest(output: Output, start: int) -> Iterator[Tally]:
    for row, _, first in _summaries(output, rb" in \d+\.\d+s", _PYTEST, start):
        keys = (b"platform ", b"rootdir: ", b"configfile: ", b"django: ", b"run-last-failure: ")
        header = _header(output, keys, _PYTEST_HEADER, first, row.number)
        settings = [text for text in header if not text.startswith("run-last-failure")]
        # A line of exclamation marks gives the reason for stopping.
        has_stopped = any(above.text.startswith("!!!") for above in output.before(row, 3))
        tally = _counted(row, "\n".join(settings))
        yield tally._replace(repeats_failures=settings != header, stopped_early=has_stopped)


def _unittest(output: Output, start: int) -> Iterator[Tally]:
    for row, found, _ in _summaries(output, rb"Ran \d+ test", _UNITTEST, start):
        verdicts = (below.text for below in output.after(row, 3) if below.text.startswith(("OK", "FAILED (")))
        if verdict := next(verdicts, ""):
            failed = labelled_total(verdict, "failures|errors|unexpected successes")
            yield Tally(row.number, "", int(found[1]), failed, labelled_total(verdict, "skipped"))


def _jest(output: Output, start: int) -> Iterator[Tally]:
    for row, _, _ in _summaries(output, rb"Tests:", _JEST, start):
        files = next((above.text for above in output.before(row, 2)), "")
        yield _counted(row, f"{total(files, 'total')} files")._replace(stopped_early=" of " in files)


def _vitest(output: Output, start: int) -> Iterator[Tally]:
    for row, _, first in _summaries(output, rb"  Tests ", _VITEST, start):
        tally = _counted(row, "\n".join(_header(output, [b" RUN "], _VITEST_HEADER, first, row.number)))
        yield tally._replace(stopped_early=not row.text.endswith(f"({tally.ran + tally.skipped})"))


def _mocha(output: Output, start: int) -> Iterator[Tally]:
    for row, found, _ in _summaries(output, rb" passing", _MOCHA, start):
        below = (each.text for each in output.after(row, 2) if each.text.endswith((" failing", " pending")))
        yield _counted(row, text=" ".join([found[0], *below]))


def _cargo(output: Output, start: int) -> Iterator[Tally]:
    for row, _, first in _summaries(output, rb"test result: ", _CARGO, start):
        # The binary's name holds a hash of its package, features, profile and toolchain.
        binaries = _header(output, [b"Running", b"Doc-tests"], _CARGO_HEADER, first, row.number)
        yield _counted(row, "".join(binaries[-1:]))


def _go(output: Output, start: int) -> Iterator[Tally]:
    verdicts = (_summaries(output, key, _GO, start) for key in (b"ok  ", rb"FAIL\s"))
    for row, found, _ in merge(*verdicts, key=lambda verdict: verdict[0].number):
        yield Tally(row.number, found[2], 0, int(found[1] == "FAIL"))


# For each runner, what reads its summaries from a line on.
TALLIES: dict[str, Callable[[Output, int], Iterator[Tally]]] = {
    "pytest": _pytest,
    "unittest": _unittest,
    "jest": _jest,
    "vitest": _vitest,
    "mocha": _mocha,
    "cargo": _cargo,
    "go": _go,
}
# One command of these runs many suites, and names each.
NAME_THEIR_SUITES = ("cargo", "go")

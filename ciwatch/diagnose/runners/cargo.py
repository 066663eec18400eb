"""cargo test, with doctests. Each test binary lists its failures above its result."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice

from ciwatch.diagnose.locations import is_library
from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import (
    Batch,
    Place,
    Runner,
    disambiguate,
    failure,
    indent,
    relative,
    statement,
    total,
    with_prefix,
)
from ciwatch.diagnose.runners.selecting import grouped, words
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.values import replace

_END = re.compile(r" *test result: FAILED\. ")
_FAILED = re.compile(r"test (.+?)(?: - (?:should panic|compile(?: fail)?))? \.\.\. FAILED|(\S+) --- FAILED$")
_HEADING = re.compile(r"---- (.+) stdout ----$")
_REPORT_END = re.compile(r"---- .+ stdout ----$|failures:$")
_RERUN = re.compile(r"error: (?:doc)?test failed, to rerun pass [`'](.*)[`']")
_TARGET = re.compile(r"(?:-p \w[\w-]* )?(?:--(?:lib|doc)|--(?:bin|test|example|bench) \w[\w-]*)$")
_PANIC = re.compile(
    r" *thread '.*' (?:\(\d+\) )?panicked at (?:'(?P<old>.*?)(?:', |$))?(?:(\S+):(\d{1,7}):\d+:?)?$"
)
_DOCTEST = re.compile(r"(\S+) - (?:(.*) )?\(line (\d{1,7})\)")
_ERROR = re.compile(r" *(?:Error: |error(?:\[E\d+\])?: |note: test did not panic)")


def _read(output: Output) -> Iterator[Batch]:
    batches: list[Batch] = []
    for rows, end, start, _ in output.invocations(_END):
        mentions = {found[1] or found[2]: row for row in rows if (found := _FAILED.match(row.text))}
        if end:
            batches.append(_batch(output, start, end, mentions))
        elif mentions:
            batches.append(Batch([_test(name, row, []) for name, row in mentions.items()]))
    # Cargo prints how to rerun each binary that failed, even one that crashed and gave no result.
    reruns = [(row.number, found[1]) for row, found in output.matches(_RERUN)]
    results = [batch for batch in batches if batch.counted is not None]
    _add_targets(results, reruns)
    if len(reruns) > len(results):
        batches.append(Batch(counted=len(reruns) - len(results)))
    tests = [test for batch in batches for test in batch.tests]
    renamed = iter(disambiguate(tests, lambda test: " ".join(test.selector)))
    for batch in batches:
        yield replace(batch, tests=list(islice(renamed, len(batch.tests))))


def _add_targets(results: list[Batch], reruns: list[tuple[int, str]]) -> None:
    """Give each binary's tests the options of its rerun hint as their selector."""
    for index, batch in enumerate(results):
        # The hint is on the other stream, which can overtake the result.
        hint = index if len(reruns) == len(results) else bisect_left(reruns, (batch.line or 0, ""))
        if hint < len(reruns) and _TARGET.match(target := reruns[hint][1]):
            batch.tests = [_in_target(test, target.split()) for test in batch.tests]


def _in_target(test: FailedTest, options: list[str]) -> FailedTest:
    """Return the test with these options, and named after its package, which Cargo gives in a workspace."""
    test = replace(test, selector=tuple(options))
    return with_prefix(test, f"{options[1]}::") if options[0] == "-p" else test


def _batch(output: Output, start: int, end: OutputLine, mentions: dict[str, OutputLine]) -> Batch:
    counted = total(end.text, "failed")
    listed = list(output.before(end, counted + 200, re.compile(r" *failures:$")))
    names = {row.text.strip(): row for row in reversed(listed) if indent(row) == indent(end) + 4}
    if len(names) != counted:
        names = {name: row for name, row in names.items() if name in mentions} or mentions
    headings = {found[1]: row for row, found in output.search_matches(rb"---- ", _HEADING, start, end.number)}
    batch = Batch(counted=counted, line=end.number)
    for name, row in names.items():
        heading = headings.get(name)
        if not heading and len(names) <= 20:
            heading = next(output.search(re.escape(f"thread '{name}' ").encode(), start, end.number), None)
        report = [heading, *output.after(heading, 1000, _REPORT_END)] if heading else []
        batch.tests.append(_test(name, heading or mentions.get(name, row), report))
    if headings:
        batch.quoted = [range(min(row.number for row in headings.values()), end.number)]
    return batch


def _test(name: str, row: OutputLine, report: list[OutputLine]) -> FailedTest:
    message, place = panic_or_error(report)
    if doctest := _DOCTEST.match(name):
        name, place = relative(doctest[1]) + name[doctest.end(1) :], (doctest[1], int(doctest[3]))
    return failure(name.replace("\\", "/"), row, message, place)


def panic_or_error(report: list[OutputLine]) -> tuple[str, Place | None]:
    """Return the message and the place of a test's last panic, else the error that it returned."""
    for index in range(len(report) - 1, -1, -1):
        if panic := _PANIC.match(report[index].text):
            below = report[index + 1 : index + 4]
            values = [row.text for row in below if row.text.lstrip().startswith(("left: ", "right: "))]
            message = ", ".join([panic["old"] or statement(below), *(value.rstrip(",") for value in values)])
            return message, (panic[2], int(panic[3])) if panic[2] and not is_library(panic[2]) else None
    return statement(row for row in report if _ERROR.match(row.text)), None


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    for target, group in grouped(tests, _target).items():
        names = [test.name_in_package.removesuffix(f" ({target})") for test in group]
        if target.endswith("--doc"):
            # rustdoc splits a filter at spaces, so it gets the item, or the file where there is none.
            items = ((found[2] or found[1]).split()[0] for name in names if (found := _DOCTEST.match(name)))
            yield ["cargo", "test", *target.split(), "--", *words(items)]
        else:
            yield ["cargo", "test", *target.split(), "--", "--exact", *words(names)]


def _target(test: FailedTest) -> str:
    target = " ".join(test.selector)
    return target if _TARGET.match(target) else "--doc" if _DOCTEST.match(test.name) else ""


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    for target in grouped(tests, _target) or [""]:
        yield ["cargo", "test", *target.split()]


RUNNER = Runner("cargo", ("FAIL", "test failed, to rerun"), _read, _command, _broad_command)

"""Sums up each failure of a test in a checksum of its report, so that another log's can be compared with it.

A message is one short line. The report has the rest: the subtest, the compared values and the diff.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ciwatch.diagnose.locations import is_library
from ciwatch.diagnose.network import outside_trouble_in
from ciwatch.diagnose.noise import mask_noise, noise_free_key
from ciwatch.diagnose.runners.output import OutputLines
from ciwatch.diagnose.runners.runner import indent
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.values import replace

_REPORT_LINES = 150
_SUBTEST = re.compile(r"\(\w+=.*\)|(?<=[\w)] )\[[^\]#]+\]")
# What follows is the runner's summary, or what the test happened to print.
_REPORT_END = re.compile(
    r"\s*(?:-{3,} Captured |={3,} \w|Test Suites: |Test Files |test result: |FAIL(?:ED)?\b|PASS\b)"
)
# The source around the failing line is left out, and so is what the test printed: an edit nearby changes it.
_STATES_A_VALUE = re.compile(
    r"\s*(?:E |[-+](?![-+]{2})|\w+_test\.go:\d+: "
    r"|(?i:expected|received|actual|got|want|left|right|but was|which is|evaluated)\b[\w ]{0,24}:)"
)
_STARTS_A_MESSAGE = re.compile(r"\s*(?:Caused by: |[\w.$:]*(?:Error|Exception)\b|thread '.*panicked)")
_NAMES_THE_CODE = re.compile(r'\s*(?:> |at \S|File "|\S+\.py:\d+: \w|Failure/Error: )')
_NOT_A_CONTINUATION = re.compile(
    r"\s*(?:$|\d* *[|│]|[~^]+$|note: |stack backtrace|\.\.\. \d+ more|={3}|-{3})"
)


def with_occurrences(tests: Sequence[FailedTest], rows: OutputLines, stop: int) -> Iterator[FailedTest]:
    """Yield each test with the checksum of its report, which ends at the next test's or at line `stop`."""
    starts = sorted({test.log_line for test in tests if test.log_line is not None})
    stops = dict(pairwise([*starts, stop]))
    for test in tests:
        if test.log_line is None:
            yield test
            continue
        stated = list(_stating_lines(rows, test.log_line, stops[test.log_line]))
        texts = stated if any(text.endswith(test.message) for text in stated) else [test.message, *stated]
        heading = rows.at(test.log_line).text
        subtests = _SUBTEST.findall(mask_noise(heading)) if _SUBTEST.search(heading) else []
        checksum = hash(tuple(map(noise_free_key, (*subtests, *texts))))
        yield replace(
            test,
            occurrences=(checksum,),
            network_trouble=outside_trouble_in([text for text in texts if not _NAMES_THE_CODE.match(text)]),
        )


def _stating_lines(rows: OutputLines, start: int, stop: int) -> Iterator[str]:
    """Yield the lines of a report that give a value or name the failing code, with their continuations."""
    source = rows.at(start).source
    # A line goes on in those that are indented at least so far.
    continues_from: int | None = None
    for row in map(rows.at, range(start + 1, min(stop, start + _REPORT_LINES))):
        if row.source != source:
            continue
        if _REPORT_END.match(row.text):
            return
        if _NAMES_THE_CODE.match(row.text):
            is_own = not is_library(row.text)
            continues_from = indent(row) + 1 if is_own and 'File "' in row.text else None
            if is_own:
                yield row.text
        elif _STARTS_A_MESSAGE.match(row.text):
            continues_from = indent(row)
            yield row.text
        elif _STATES_A_VALUE.match(row.text):
            continues_from = indent(row) + 1
            yield row.text
        elif continues_from is None or indent(row) < continues_from or _NOT_A_CONTINUATION.match(row.text):
            continues_from = None
        else:
            yield row.text

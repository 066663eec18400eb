"""Sums up each failure of a test in a checksum of its report, so that another log's can be compared with it.

A message is one short line. The report has the rest: the subtest, the compared values and the diff.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ciwatch.diagnose.network import outside_trouble_in
from ciwatch.diagnose.noise import mask_noise, noise_free_key
from ciwatch.diagnose.runners.output import OutputLines
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.values import replace

_REPORT_LINES = 150
_SUBTEST = re.compile(r"\(\w+=.*\)|(?<=[\w)] )\[[^\]#]+\]")
# What follows is the runner's summary, or what the test happened to print.
_REPORT_END = re.compile(
    r"\s*(?:-{3,} Captured |={3,} \w|Test Suites: |Test Files |test result: |FAIL(?:ED)?\b|PASS\b)"
)
# Stack frames and quoted source are left out, since an edit anywhere near changes them.
_STATES_A_VALUE = re.compile(
    r"\s*(?:E |[-+](?![-+]{2})|(?:Caused by: |Error: )|[\w.$:]*(?:Error|Exception)\b|\w+_test\.go:\d+: "
    r"|(?i:expected|received|actual|got|want|left|right|but was|which is|evaluated)\b[\w ]{0,24}:)"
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
        yield replace(test, occurrences=(checksum,), network_trouble=outside_trouble_in(texts))


def _stating_lines(rows: OutputLines, start: int, stop: int) -> Iterator[str]:
    source = rows.at(start).source
    for row in map(rows.at, range(start + 1, min(stop, start + _REPORT_LINES))):
        if row.source != source:
            continue
        if _REPORT_END.match(row.text):
            return
        if _STATES_A_VALUE.match(row.text):
            yield row.text

"""Ginkgo 1 and 2. The summary names each spec with its place, which leads to its message."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Place, Runner, failure, total
from ciwatch.diagnose.runners.selecting import any_of, literal
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.values import replace

_END = re.compile(r"FAIL! -+ .*\d Passed \| (\d{1,9}) Failed")
_SUMMARY = re.compile(r" *Summarizing \d+ Failures?:")
_ENTRY = re.compile(r" *\[(?:FAIL|Fail|PANICKED!|Panic!|TIMEDOUT|Timeout\.\.\.|INTERRUPTED|ABORTED)\] (.+)")
_LIST_END = re.compile(r"Ran \d+ of \d+ Specs")
_NODE = re.compile(r"\[(?:It|(?:Just)?(?:Before|After)(?:Each|All)|DeferCleanup \(\w+\))\] ?")
_PLACE = re.compile(r" *(?:In \[.{1,40}\] at: )?(\S+\.go):(\d{1,7})(?: @ .*)?$")
_REPORT = re.compile(r"[•!]+ (?:\[[A-Z!]+\]|Failure|Panic)")
_REPORT_END = re.compile(r"-{20,}$|Summarizing ")
_VERDICT = re.compile(r" *\[(?:FAILED|PANICKED|TIMEDOUT|INTERRUPTED)\] (?!in \[)")


def _read(output: Output) -> Iterator[Batch]:
    for rows, end, start, _ in output.invocations(_END):
        if not end:
            continue
        batch = Batch(counted=total(end.text, "Failed"), line=end.number)
        for summary in [row for row in rows if _SUMMARY.match(row.text)][-1:]:
            reports = _reports(output, start, summary.number)
            for row, below in pairwise([*output.after(summary, end.number - summary.number, _LIST_END), end]):
                if entry := _ENTRY.match(row.text):
                    found = _PLACE.match(below.text)
                    place = (found[1], int(found[2])) if found else None
                    heading, message = same.pop(0) if (same := reports.get(place)) else (row, "")
                    batch.tests.append(failure(_NODE.sub("", entry[1]), heading, message, place))
        batch.tests = _once(batch.tests, batch.counted or 0)
        yield batch


def _once(tests: list[FailedTest], counted: int) -> list[FailedTest]:
    """Return each spec once, marking as flaky those that passed in the end.

    Version 1 lists each failed try of a spec, so a flaky one is listed less often.
    """
    tries = Counter(test.name for test in tests)
    most = max(tries.values(), default=0)
    once = list({test.name: test for test in tests}.values())
    if sum(count == most for count in tries.values()) != counted:
        return once
    return [test if tries[test.name] == most else replace(test, outcome=Outcome.FLAKY) for test in once]


def _reports(output: Output, start: int, stop: int) -> dict[Place | None, list[tuple[OutputLine, str]]]:
    """Return the headings and messages by the place of the failure.

    A message stands between two places: the spec's own, and that of the failure.
    """
    reports: dict[Place | None, list[tuple[OutputLine, str]]] = {}
    for heading, _ in output.search_matches("•".encode(), _REPORT, start, stop):
        texts: list[str] = []
        is_past_titles = False
        is_version_2 = heading.text.startswith("• [")
        for row in output.after(heading, 2000, _REPORT_END):
            if found := _PLACE.match(row.text):
                if texts and (" at: " in row.text or (is_past_titles and not is_version_2)):
                    reports.setdefault((found[1], int(found[2])), []).append((heading, " ".join(texts[:6])))
                is_past_titles |= any(map(_NODE.search, texts))
                texts = []
            elif verdict := _VERDICT.match(row.text):
                texts = [row.text[verdict.end() :]]
            else:
                texts.append(row.text)
    return reports


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    """Yield the command for these specs, without the labels that the summary puts after their text."""
    texts = (literal(re.sub(r"(?:^| )\[[^\[\]]*\]$", "", test.name)) for test in tests)
    yield ["ginkgo", "-r", rf"--focus={any_of(texts)}( \[.*\])?$"]


RUNNER = Runner("ginkgo", ("FAIL", r"\d Failures?:"), _read, _command, lambda _: [["ginkgo", "-r"]])

"""Ties the tests that a runner reported to a step's scored lines, so that only a real failure leads."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from ciwatch.diagnose import context
from ciwatch.diagnose.ranking import ScoredLine
from ciwatch.diagnose.rules import ERROR_KINDS, LineKind
from ciwatch.diagnose.signature import is_generic, short_name
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.values import replace

# How far a test's message may stand from the line that names it.
LINES_ABOVE, LINES_BELOW = 60, 400
_COMPARED_CHARACTERS = 40
_SHORTEST_MATCH = 6
_NEXT_LINES = 3
_MAX_FLAKY = 50
_MAX_MESSAGES = 200
_FLAKY_REPORT_LINES = 40
_FLAKY_FACTOR = 0.2
_MAX_VERDICTS = 2
_NUMBERS = re.compile(r"\d+")
_VERDICT = re.compile(r"FAIL|ERROR|[Ff]ail")
_LAST_PART = re.compile(r"::| [>›] |#|\.(?=[A-Za-z_]\w*(?:$|[(\[]))")


class ReportedTest(NamedTuple):
    """A failed test with its lines: `heading` names it, and `statement` begins its message."""

    test: FailedTest
    heading: ScoredLine
    statement: ScoredLine | None


def leading_test(tests: Sequence[FailedTest]) -> FailedTest | None:
    """Return the first test with the message that most failed tests share, else the first with any message.

    Code that did not load comes before tests that ran, which may have failed for want of it.
    """
    not_loaded = [test for test in tests if test.outcome is Outcome.NOT_LOADED][:_MAX_MESSAGES]
    failed = [test for test in not_loaded if not is_generic(test.message)]
    failed = failed or [test for test in tests if test.outcome is not Outcome.FLAKY]
    if not failed:
        return None
    messages = [_NUMBERS.sub("", test.message) for test in failed]
    specific = {text for text in islice(dict.fromkeys(messages), _MAX_MESSAGES) if not is_generic(text)}
    usable = [text for text in messages if text and (text in specific or not specific)]
    if not usable:
        return failed[0]
    commonest, count = Counter(usable).most_common(1)[0]
    return failed[messages.index(commonest if count > len(failed) / 2 else usable[0])]


def locate(test: FailedTest, tests: Sequence[FailedTest], lines: list[ScoredLine]) -> ReportedTest | None:
    """Find the lines that name a test and begin its message. Return None if the test is past these lines."""
    at = bisect_left(lines, test.log_line or 0, key=lambda line: line.row.number)
    if at == len(lines):
        return None
    heading = lines[at]
    message = " ".join(test.message.split())
    if heading.kind in ERROR_KINDS and (context.introduces(heading) or _has_message(heading, message)):
        return ReportedTest(test, heading, heading)
    others = {other.log_line for other in tests} - {test.log_line}

    def is_before_other_test(line: ScoredLine) -> bool:
        return line.row.number not in others

    below = list(takewhile(is_before_other_test, lines[at + 1 : at + LINES_BELOW]))
    above = list(takewhile(is_before_other_test, reversed(lines[max(at - LINES_ABOVE, 0) : at])))
    # Where two streams mix, the line under a test's name may be another program's boilerplate.
    if any(line.kind is LineKind.NOISE and line.text == message for line in below[:_NEXT_LINES]):
        test, message = replace(test, message=""), ""
    if not message or (is_generic(message) and message in heading.text):
        return ReportedTest(test, heading, _likeliest_message(heading, below))
    found = next((line for line in (*below, *above) if _has_message(line, message)), None)
    return ReportedTest(test, heading, found and _start_of(found, message, lines))


def _likeliest_message(heading: ScoredLine, below: list[ScoredLine]) -> ScoredLine | None:
    """Return the weightiest error under a test for which its runner gave no useful message."""
    candidates = []
    for line in below[:LINES_ABOVE]:
        if line.kind is LineKind.SUMMARY or context.is_pass(line):
            break
        is_error = line.kind in ERROR_KINDS and (line.rule.joins or not is_generic(line.text))
        is_near = line.index <= heading.index + _NEXT_LINES
        if is_error and line.score and (line.rule.pattern or is_near):
            candidates.append(line)
    return max(candidates, key=lambda line: line.rule.weight, default=None)


def _start_of(found: ScoredLine, message: str, lines: list[ScoredLine]) -> ScoredLine:
    """Return the best line for a message: one that introduces it, or repeats it with its exception."""
    if found.index and context.introduces(lines[found.index - 1]):
        return lines[found.index - 1]
    same = [line for line in lines[found.index : found.index + _NEXT_LINES] if _has_message(line, message)]
    return max(same, key=lambda line: line.rule.weight)


def verdicts(found: ReportedTest, lines: list[ScoredLine]) -> list[ScoredLine]:
    """Return the other lines that report this test as failed, such as the runner's summary."""
    name = _own_part(found.test)
    pattern = _names_pattern([name])
    mentions = [line for line in lines if line.score and name in line.text and pattern.search(line.text)]
    others = [line for line in mentions if line is not found.heading and line.kind is not LineKind.DETAIL]
    return [line for line in others if _VERDICT.search(line.text.replace(name, ""))][-_MAX_VERDICTS:]


def _names_pattern(names: Iterable[str]) -> re.Pattern[str]:
    """Return an expression for any of these names as a whole word. Without names it matches nothing."""
    return re.compile("|".join(rf"(?<!\w){re.escape(name)}(?![\w/])" for name in names) or "(?!)")


def _own_part(test: FailedTest) -> str:
    return _LAST_PART.split(short_name(test.name))[-1]


def discount_flaky(tests: Sequence[FailedTest], lines: list[ScoredLine]) -> None:
    """Lower the score of what a test printed before it passed on a retry, since that did not fail the job."""
    flaky = [test for test in tests if test.outcome is Outcome.FLAKY][:_MAX_FLAKY]
    if not flaky:
        return
    failed = [test for test in tests if test.outcome is not Outcome.FLAKY]
    messages = {test.message[:_COMPARED_CHARACTERS] for test in flaky if not is_generic(test.message)}
    messages -= {test.message[:_COMPARED_CHARACTERS] for test in failed}
    in_reports = _flaky_report_indexes(flaky, failed, lines)
    for line in lines:
        if line.score and (line.index in in_reports or any(message in line.text for message in messages)):
            line.score *= _FLAKY_FACTOR
            line.name = ""


def _flaky_report_indexes(
    flaky: list[FailedTest], failed: list[FailedTest], lines: list[ScoredLine]
) -> set[int]:
    """Return the indexes of the lines from each mention of a flaky test to the next report."""
    failed_numbers = {test.log_line for test in failed}
    flaky_numbers = {test.log_line for test in flaky}
    flaky_name = _names_pattern(set(map(_own_part, flaky)) - set(map(_own_part, failed)) - {""})
    indexes = set()
    left = 0
    for line in lines:
        if line.row.number in failed_numbers:
            left = 0
        elif line.row.number in flaky_numbers or (line.score and flaky_name.search(line.text)):
            left = _FLAKY_REPORT_LINES
        elif line.kind in (LineKind.TEST, LineKind.SUMMARY, LineKind.DIAGNOSTIC) or context.is_pass(line):
            left = 0
        if left > 0:
            indexes.add(line.index)
        left -= 1
    return indexes


def _has_message(line: ScoredLine, message: str) -> bool:
    """Return whether a line holds a test's message.

    A runner's reader may have dropped the start or the end of the line, or joined the next lines to it.
    """
    text = " ".join(line.text.split())
    start = text.find(message[:_SHORTEST_MATCH])
    if start < 0 or line.kind is LineKind.NOISE or context.is_source(line):
        return False
    enough = text[start:][: min(len(text), _COMPARED_CHARACTERS) // 2]
    return message[:_COMPARED_CHARACTERS] in text or (start <= len(text) / 2 and message.startswith(enough))

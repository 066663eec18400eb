"""Ties the tests that a runner reported to a step's clues, so that only a real failure leads."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from ciwatch.diagnose import context
from ciwatch.diagnose.clues import ScoredLine
from ciwatch.diagnose.rules import EXPLAINING, Kind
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


class Reported(NamedTuple):
    """`heading` is the clue that names the test, and `statement` the one that begins its message."""

    test: FailedTest
    heading: ScoredLine
    statement: ScoredLine | None


def leading_test(tests: Sequence[FailedTest]) -> FailedTest | None:
    """The first failed test that has a message, or the first to say what most of them say.

    Code that did not load comes before tests that ran, which may have failed for want of it.
    """
    failed = [test for test in tests if test.outcome is Outcome.NOT_LOADED][:_MAX_MESSAGES]
    failed = [test for test in failed if not is_generic(test.message)]
    failed = failed or [test for test in tests if test.outcome is not Outcome.FLAKY]
    said = [_NUMBERS.sub("", test.message) for test in failed]
    telling = {text for text in islice(dict.fromkeys(said), _MAX_MESSAGES) if not is_generic(text)}
    said = [text if text in telling or not telling else "" for text in said]
    for message, count in Counter(filter(None, said)).most_common(1):
        return failed[said.index(message if count > len(failed) / 2 else next(filter(None, said)))]
    return failed[0] if failed else None


def reported(test: FailedTest, tests: Sequence[FailedTest], clues: list[ScoredLine]) -> Reported | None:
    """None when the test's line is not among the clues."""
    at = bisect_left(clues, test.log_line or 0, key=lambda clue: clue.row.number)
    if at == len(clues):
        return None
    heading = clues[at]
    said = " ".join(test.message.split())
    if heading.kind in EXPLAINING and (context.introduces(heading) or _says(heading, said)):
        return Reported(test, heading, heading)
    others = {other.log_line for other in tests} - {test.log_line}
    sides = clues[at + 1 : at + LINES_BELOW], clues[max(at - LINES_ABOVE, 0) : at][::-1]
    below, above = (list(takewhile(lambda clue: clue.row.number not in others, side)) for side in sides)
    # Where two streams mix, the line under a test's name may be another program's boilerplate.
    if any(clue.kind is Kind.NOISE and clue.text == said for clue in below[:_NEXT_LINES]):
        test, said = replace(test, message=""), ""
    if said and not (is_generic(said) and said in heading.text):
        found = next((clue for clue in (*below, *above) if _says(clue, said)), None)
        return Reported(test, heading, found and _start_of(found, said, clues))
    report = list(takewhile(lambda clue: clue.kind is not Kind.SUMMARY and not context.is_pass(clue), below))
    telling = [
        clue
        for clue in report[:LINES_ABOVE]
        if clue.kind in EXPLAINING and (clue.rule.joins or not is_generic(clue.text))
    ]
    telling = [
        clue for clue in telling if clue.score and (clue.rule.pattern or clue.index <= at + _NEXT_LINES)
    ]
    return Reported(test, heading, max(telling, key=lambda clue: clue.rule.weight, default=None))


def _start_of(found: ScoredLine, said: str, clues: list[ScoredLine]) -> ScoredLine:
    """A line that introduces the message, or one that repeats it with its exception, has more to give."""
    if found.index and context.introduces(clues[found.index - 1]):
        return clues[found.index - 1]
    same = [clue for clue in clues[found.index : found.index + _NEXT_LINES] if _says(clue, said)]
    return max(same, key=lambda clue: clue.rule.weight)


def verdicts(found: Reported, clues: list[ScoredLine]) -> list[ScoredLine]:
    """The other lines that say this test failed, such as the runner's summary."""
    name = _own_part(found.test)
    whole = re.compile(rf"(?<!\w){re.escape(name)}(?![\w/])")
    lines = [clue for clue in clues if clue.score and name in clue.text and clue is not found.heading]
    lines = [
        clue for clue in lines if whole.search(clue.text) and _VERDICT.search(clue.text.replace(name, ""))
    ]
    return [clue for clue in lines if clue.kind is not Kind.DETAIL][-_MAX_VERDICTS:]


def _own_part(test: FailedTest) -> str:
    return _LAST_PART.split(short_name(test.name))[-1]


def discount_flaky(tests: Sequence[FailedTest], clues: list[ScoredLine]) -> None:
    """What a test printed before it passed on a retry did not fail the job."""
    flaky = [test for test in tests if test.outcome is Outcome.FLAKY][:_MAX_FLAKY]
    if not flaky:
        return
    failed = [test for test in tests if test.outcome is not Outcome.FLAKY]
    failed_lines, flaky_lines = ({test.log_line for test in group} for group in (failed, flaky))
    names = {_own_part(test) for test in flaky}
    names -= {_own_part(test) for test in failed}
    messages = {test.message[:_COMPARED_CHARACTERS] for test in flaky if not is_generic(test.message)}
    messages -= {test.message[:_COMPARED_CHARACTERS] for test in failed}
    named = re.compile("|".join(rf"(?<!\w){re.escape(name)}(?![\w/])" for name in names if name) or "(?!)")
    left = 0
    for clue in clues:
        if clue.row.number in failed_lines:
            left = 0
        elif clue.row.number in flaky_lines or (clue.score and named.search(clue.text)):
            left = _FLAKY_REPORT_LINES
        elif clue.kind in (Kind.TEST, Kind.SUMMARY, Kind.DIAGNOSTIC) or context.is_pass(clue):
            left = 0
        if clue.score and (left > 0 or any(message in clue.text for message in messages)):
            clue.score *= _FLAKY_FACTOR
            clue.name = ""
        left -= 1


def _says(clue: ScoredLine, said: str) -> bool:
    """A runner's reader may drop the start or the end of a line, and join the next lines to it."""
    text = " ".join(clue.text.split())
    start = text.find(said[:_SHORTEST_MATCH])
    if start < 0 or clue.kind is Kind.NOISE or context.is_source(clue):
        return False
    enough = text[start:][: min(len(text), _COMPARED_CHARACTERS) // 2]
    return said[:_COMPARED_CHARACTERS] in text or (start <= len(text) / 2 and said.startswith(enough))

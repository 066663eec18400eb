"""Ranks the lines of a failed step by what they say and by where they stand."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from ciwatch.diagnose.locations import is_library
from ciwatch.diagnose.rules import AFTERMATH, ALL_PASSED, GRADLE_HEADING, Kind, Rule
from ciwatch.diagnose.scorer import Reading, Scorer
from ciwatch.diagnose.window import EXIT_LINE, StepLine
from ciwatch.logs.line import Marker
from ciwatch.logs.scanning import yield_or_cancel
from ciwatch.model.failed_tests import FailedTest, Outcome

STRONG = 7.0
_END_BONUS = 2.5
_END_HALF_DISTANCE = 25
# Lines of one rule with gaps no longer than this are one report, in which the first matters most.
_REPORT_GAP = 60
_TEST_REACH = 40
_UNSHAPELY = re.compile(r"[\d ]+")
_WARNINGS_ARE_FATAL = re.compile(
    r"(?i)warnings? (?:being )?treated as errors?|warnings found and -Werror|too many warnings"
)
# Killed, aborted or a segmentation fault: the one case in which the exit code is the news.
_SIGNAL_EXITS = frozenset({"124", "132", "134", "137", "139", "143"})
KILLED = Rule(Kind.SUMMARY, 4, EXIT_LINE.pattern)
_EXITED = Rule(Kind.NOISE, 0, EXIT_LINE.pattern)
_FAILED_TEST = Rule(Kind.TEST, 9, "a test that its runner reported", after=1)
_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,6}))? \+\d+(?:,(\d{1,6}))? @@")
_IN_DIFF = Rule(Kind.DETAIL, 0, "a line that a diff quotes")
_LAST_WORDS_REACH = 3
_KNOWN_FACTOR = 0.1


class ScoredLine(Struct, eq=False):
    """One row with its score. A step's clues are kept in order, and `index` is the position there."""

    index: int
    row: StepLine
    text: str
    rule: Rule
    name: str
    score: float
    # The text without its numbers: rows of one shape say the same thing.
    shape: str

    @property
    def kind(self) -> Kind:
        return self.rule.kind


def clues_of(rows: list[StepLine], scorer: Scorer, tests: Sequence[FailedTest] = ()) -> list[ScoredLine]:
    failed = {test.log_line: test.name for test in tests if test.outcome is not Outcome.FLAKY}
    readings: dict[str, Reading] = {}
    clues = []
    warnings_count = any(_WARNINGS_ARE_FATAL.search(row.text) for row in rows if "arning" in row.text)
    for index, row in enumerate(rows):
        if index % 32 == 0:
            yield_or_cancel()
        if row.text not in readings:
            readings[row.text] = scorer.read(row.text)
        text, rule, name, is_warning = readings[row.text]
        if exit_line := EXIT_LINE.match(text):
            rule = KILLED if exit_line[1] in _SIGNAL_EXITS else _EXITED
        elif row.number in failed:
            name, is_warning = failed[row.number], False
            rule = rule if rule.weight > STRONG and rule.kind is not Kind.SUMMARY else _FAILED_TEST
        score = rule.weight
        if rule.kind is Kind.NOISE or row.marker is Marker.COMMAND:
            score = 0
        elif row.marker is Marker.ERROR and rule is not AFTERMATH:
            score = max(score, 4) + 1
            rule = rule if rule.pattern else rule._replace(after=2)
        elif is_warning or row.marker in (Marker.WARNING, Marker.NOTICE):
            score = max(score, 7 * is_warning) if warnings_count else score * 0.4
        elif rule.kind is Kind.DETAIL and is_library(text):
            score = 0
        shape = _UNSHAPELY.sub("", text) if score else text
        clues.append(ScoredLine(index, row, text, rule, name, score, shape))
    _mute_diffs(clues)
    _mark_gradle_as_wrapper(clues)
    _discount_passing_tests(clues)
    scored = [clue for clue in clues if clue.score]
    _discount_chatter(scored)
    _favour_failing_tests(scored)
    _favour_last_words(clues)
    _favour_the_end(scored, len(clues))
    _discount_known(scored)
    return clues


def _mute_diffs(clues: list[ScoredLine]) -> None:
    """Source code is full of words such as "error"."""
    left = 0
    for clue in clues:
        if clue.row.text.startswith("@@") and (hunk := _HUNK.match(clue.row.text)):
            left = int(hunk[1] or 1) + int(hunk[2] or 1)
        elif left > 0 and clue.row.text[0] in " +-":
            left -= 2 if clue.row.text[0] == " " else 1
            if clue.kind is Kind.MESSAGE:
                clue.rule, clue.score = _IN_DIFF, 0
        else:
            left = 0


def _mark_gradle_as_wrapper(clues: list[ScoredLine]) -> None:
    """Gradle's account of a failed task says nothing when its reason is another program's exit code."""
    for clue in clues:
        if clue.rule is GRADLE_HEADING:
            account = clues[clue.index : clue.index + 3]
            if account[-1].kind is Kind.SUMMARY and account[-1].text.startswith("> Process "):
                for line in account:
                    line.rule, line.score = account[-1].rule, account[-1].score


def _discount_passing_tests(clues: list[ScoredLine]) -> None:
    """An exception in a run of tests that all passed is one that a test expects."""
    has_passed = False
    for clue in reversed(clues):
        if clue.rule is ALL_PASSED:
            has_passed = True
        elif clue.kind in (Kind.TEST, Kind.SUMMARY):
            has_passed = False
        elif has_passed and clue.kind in (Kind.MESSAGE, Kind.ROOT) and clue.row.marker is not Marker.ERROR:
            clue.score *= 0.4


def _discount_known(clues: list[ScoredLine]) -> None:
    """What a passing run printed too did not fail this one, unless only a number tells them apart."""
    for clue in clues:
        if clue.row.is_known and clue.kind is not Kind.DETAIL:
            clue.score *= _KNOWN_FACTOR


def _favour_last_words(clues: list[ScoredLine]) -> None:
    """What a program says just before its wrapper gives up is likely to be why."""
    left = 0
    for clue in reversed(clues):
        if clue.kind is Kind.SUMMARY:
            left = _LAST_WORDS_REACH
        elif left and clue.kind not in (Kind.NOISE, Kind.DETAIL):
            left -= 1
            clue.score += bool(clue.score and clue.rule.weight < STRONG)


def _discount_chatter(clues: list[ScoredLine]) -> None:
    """A complaint that a job repeats many times did not stop it."""
    counts = Counter(clue.shape for clue in clues)
    for clue in clues:
        if clue.kind is Kind.MESSAGE and clue.rule.weight <= STRONG and counts[clue.shape] > 4:
            clue.score *= 0.7


def _favour_failing_tests(clues: list[ScoredLine]) -> None:
    """Passing tests log exceptions too, so where tests failed, a message counts for being near one."""
    tests = [clue.index for clue in clues if clue.kind is Kind.TEST]
    if not tests:
        return
    for clue in clues:
        if clue.kind in (Kind.MESSAGE, Kind.ROOT) and clue.rule.weight < 9:
            position = bisect_right(tests, clue.index)
            behind = clue.index - tests[position - 1] if position else _TEST_REACH + 1
            ahead = tests[position] - clue.index if position < len(tests) else _TEST_REACH
            if behind <= 3 or ahead == 1:
                clue.score += 2
            elif behind <= _TEST_REACH or ahead <= 3:
                clue.score += 1
            else:
                clue.score *= 0.75


def _favour_the_end(clues: list[ScoredLine], length: int) -> None:
    """A tool stops soon after its cause. A report is as near the end as its last line."""
    reports: dict[Rule, tuple[int, int]] = {}
    for clue in reversed(clues):
        last = clue.index
        if clue.rule.pattern:
            following, end = reports.get(clue.rule, (last, last))
            last = end if following - clue.index <= _REPORT_GAP else last
            reports[clue.rule] = (clue.index, last)
        nearness = _END_HALF_DISTANCE / (_END_HALF_DISTANCE + length - 1 - last)
        clue.score += _END_BONUS * nearness * min(clue.score / 3, 1)

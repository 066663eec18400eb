"""Scores the lines of a failed step by their text and by their position."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from ciwatch.diagnose.locations import is_library
from ciwatch.diagnose.rules import ALL_PASSED, GRADLE_HEADING, MISSING_OUTPUT, LineKind, Rule
from ciwatch.diagnose.scorer import ClassifiedLine, Scorer
from ciwatch.diagnose.window import EXIT_LINE, StepLine
from ciwatch.logs.line import Marker
from ciwatch.logs.scanning import yield_or_cancel
from ciwatch.model.failed_tests import FailedTest, Outcome

# A rule that weighs more than this matches only lines that a failure prints.
STRONG = 7.0
# The most that a line gains for being last, and how many lines from the end it gains half of that.
_END_BONUS = 2.5
_END_HALF_DISTANCE = 25
# Lines of one rule with gaps no longer than this are one report, in which the first matters most.
_REPORT_GAP = 60
# A message this many lines under a failed test may still be that test's.
_TEST_REACH = 40
_DIGITS_AND_SPACES = re.compile(r"[\d ]+")
_WARNINGS_ARE_FATAL = re.compile(
    r"(?i)warnings? (?:being )?treated as errors?|warnings found and -Werror|too many warnings"
)
# Killed, aborted or a segmentation fault: the one case in which the exit code is the cause.
_SIGNAL_EXITS = frozenset({"124", "132", "134", "137", "139", "143"})
KILLED = Rule(LineKind.SUMMARY, 4, EXIT_LINE.pattern)
_EXITED = Rule(LineKind.NOISE, 0, EXIT_LINE.pattern)
_FAILED_TEST = Rule(LineKind.TEST, 9, "a test that its runner reported", after=1)
_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,6}))? \+\d+(?:,(\d{1,6}))? @@")
_IN_DIFF = Rule(LineKind.DETAIL, 0, "a line that a diff quotes")
_LINES_BEFORE_SUMMARY = 3
_KNOWN_FACTOR = 0.1


class ScoredLine(Struct, eq=False):
    """A line of a step with its rule and score. `index` is its position in the step's list of lines."""

    index: int
    row: StepLine
    text: str
    rule: Rule
    # The failed test that the line names, if any.
    name: str
    score: float
    # The text without its numbers: lines of one shape are the same message.
    shape: str

    @property
    def kind(self) -> LineKind:
        return self.rule.kind


def score_lines(rows: list[StepLine], scorer: Scorer, tests: Sequence[FailedTest] = ()) -> list[ScoredLine]:
    """Score each line of a step on its own, then adjust the scores for the lines around it."""
    lines = _score_each(rows, scorer, tests)
    _mute_diffs(lines)
    _mark_gradle_as_wrapper(lines)
    _discount_passing_tests(lines)
    scored = [line for line in lines if line.score]
    _discount_repeated(scored)
    _favour_failing_tests(scored)
    _favour_lines_before_summary(lines)
    _favour_the_end(scored, len(lines))
    _discount_known(scored)
    return lines


def _score_each(rows: list[StepLine], scorer: Scorer, tests: Sequence[FailedTest]) -> list[ScoredLine]:
    failed = {test.log_line: test.name for test in tests if test.outcome is not Outcome.FLAKY}
    warnings_are_fatal = any(_WARNINGS_ARE_FATAL.search(row.text) for row in rows if "arning" in row.text)
    classified: dict[str, ClassifiedLine] = {}
    lines = []
    for index, row in enumerate(rows):
        if index % 32 == 0:
            yield_or_cancel()
        if row.text not in classified:
            classified[row.text] = scorer.classify(row.text)
        text, rule, name, is_warning = classified[row.text]
        if exit_line := EXIT_LINE.match(text):
            rule = KILLED if exit_line[1] in _SIGNAL_EXITS else _EXITED
        elif row.number in failed:
            name, is_warning = failed[row.number], False
            if rule.weight <= STRONG or rule.kind is LineKind.SUMMARY:
                rule = _FAILED_TEST
        score = _base_score(text, rule, row.marker, is_warning, warnings_are_fatal)
        if row.marker is Marker.ERROR and not rule.pattern:
            rule = rule._replace(after=2)
        shape = _DIGITS_AND_SPACES.sub("", text) if score else text
        lines.append(ScoredLine(index, row, text, rule, name, score, shape))
    return lines


def _base_score(text: str, rule: Rule, marker: Marker, is_warning: bool, warnings_are_fatal: bool) -> float:
    """Return the rule's weight, raised for an `##[error]` line and lowered for a warning."""
    if rule.kind is LineKind.NOISE or marker is Marker.COMMAND:
        return 0
    if marker is Marker.ERROR and rule is not MISSING_OUTPUT:
        return max(rule.weight, 4) + 1
    if is_warning and warnings_are_fatal:
        return max(rule.weight, STRONG)
    if is_warning or marker in (Marker.WARNING, Marker.NOTICE):
        return rule.weight if warnings_are_fatal else rule.weight * 0.4
    if rule.kind is LineKind.DETAIL and is_library(text):
        return 0
    return rule.weight


def _mute_diffs(lines: list[ScoredLine]) -> None:
    """Zero the messages inside a diff's hunks, since source code is full of words such as "error"."""
    left = 0
    for line in lines:
        if line.row.text.startswith("@@") and (hunk := _HUNK.match(line.row.text)):
            left = int(hunk[1] or 1) + int(hunk[2] or 1)
        elif left > 0 and line.row.text[0] in " +-":
            left -= 2 if line.row.text[0] == " " else 1
            if line.kind is LineKind.MESSAGE:
                line.rule, line.score = _IN_DIFF, 0
        else:
            left = 0


def _mark_gradle_as_wrapper(lines: list[ScoredLine]) -> None:
    """Treat Gradle's report of a failed task as a summary when it only gives a program's exit code."""
    for line in lines:
        if line.rule is GRADLE_HEADING:
            report = lines[line.index : line.index + 3]
            if report[-1].kind is LineKind.SUMMARY and report[-1].text.startswith("> Process "):
                for member in report:
                    member.rule, member.score = report[-1].rule, report[-1].score


def _discount_passing_tests(lines: list[ScoredLine]) -> None:
    """Lower the errors in a run of tests that all passed, since the tests expected them."""
    has_passed = False
    for line in reversed(lines):
        if line.rule is ALL_PASSED:
            has_passed = True
        elif line.kind in (LineKind.TEST, LineKind.SUMMARY):
            has_passed = False
        elif (
            has_passed
            and line.kind in (LineKind.MESSAGE, LineKind.ROOT)
            and line.row.marker is not Marker.ERROR
        ):
            line.score *= 0.4


def _discount_known(lines: list[ScoredLine]) -> None:
    """Lower the lines that a passing run printed too. They keep some score, as a number may differ."""
    for line in lines:
        if line.row.is_known and line.kind is not LineKind.DETAIL:
            line.score *= _KNOWN_FACTOR


def _favour_lines_before_summary(lines: list[ScoredLine]) -> None:
    """Raise what a program printed just before its wrapper gave up, which is likely to be why."""
    left = 0
    for line in reversed(lines):
        if line.kind is LineKind.SUMMARY:
            left = _LINES_BEFORE_SUMMARY
        elif left and line.kind not in (LineKind.NOISE, LineKind.DETAIL):
            left -= 1
            line.score += bool(line.score and line.rule.weight < STRONG)


def _discount_repeated(lines: list[ScoredLine]) -> None:
    """Lower a message that the job printed many times, since that did not stop it."""
    counts = Counter(line.shape for line in lines)
    for line in lines:
        if line.kind is LineKind.MESSAGE and line.rule.weight <= STRONG and counts[line.shape] > 4:
            line.score *= 0.7


def _favour_failing_tests(lines: list[ScoredLine]) -> None:
    """Raise the messages near a failed test and lower the rest, since passing tests log errors too."""
    tests = [line.index for line in lines if line.kind is LineKind.TEST]
    if not tests:
        return
    for line in lines:
        if line.kind in (LineKind.MESSAGE, LineKind.ROOT) and line.rule.weight < 9:
            position = bisect_right(tests, line.index)
            behind = line.index - tests[position - 1] if position else _TEST_REACH + 1
            ahead = tests[position] - line.index if position < len(tests) else _TEST_REACH
            if behind <= 3 or ahead == 1:
                line.score += 2
            elif behind <= _TEST_REACH or ahead <= 3:
                line.score += 1
            else:
                line.score *= 0.75


def _favour_the_end(lines: list[ScoredLine], length: int) -> None:
    """Raise the lines near the end, since a tool stops soon after its error.

    Every line of a report counts as being as near the end as the report's last line.
    """
    reports: dict[Rule, tuple[int, int]] = {}
    for line in reversed(lines):
        last = line.index
        if line.rule.pattern:
            following, end = reports.get(line.rule, (last, last))
            last = end if following - line.index <= _REPORT_GAP else last
            reports[line.rule] = (line.index, last)
        nearness = _END_HALF_DISTANCE / (_END_HALF_DISTANCE + length - 1 - last)
        line.score += _END_BONUS * nearness * min(line.score / 3, 1)

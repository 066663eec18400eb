"""Scores the lines of a failed step by their text and by their position."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

from ciwatch.diagnose.last_words import counted_in, sums_up
from ciwatch.diagnose.locations import is_library
from ciwatch.diagnose.routine import odd_lines, routine_lines
from ciwatch.diagnose.rules import (
    ALL_PASSED,
    DIFF_HEADER,
    FAILED_ROW,
    GRADLE_HEADING,
    INSTALLERS,
    MISSING_OUTPUT,
    RULES,
    LineKind,
    Rule,
)
from ciwatch.diagnose.scorer import ClassifiedLine, Scorer, has_place
from ciwatch.diagnose.signature import is_generic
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
_QUOTED = Rule(LineKind.DETAIL, 0, "a line that is part of a diff or of another line's report")
_COUNTED_WARNING = Rule(LineKind.DIAGNOSTIC, 6, "a warning that the tool's last words count", after=1)
_PLACE_OF_ERROR = Rule(LineKind.DIAGNOSTIC, 9, "the place of the error in the next line", after=2, joins=1)
_FAILED_ROW = re.compile(
    r"\W{0,8}(?:\d{1,6}/\d{1,6} )?(\w[^:=|]{0,100}?(?::\w{1,100})?)\W{1,120}FAIL(?:ED)?\b"
)
_PASSED_ROW = re.compile(r"\W(?:PASS|PASSED|OK)\b")
_PASSED_ROWS_IN_A_TABLE = 3
_WARNINGS_HEADING = re.compile(r"(?i)warnings?:")
_COLUMN_HEADINGS = re.compile(r"(?:[A-Z][a-z]{1,20} {2,60}){2,20}[A-Z][a-z]{1,20}")
_PASS = re.compile(r"[✓✔√]|\b(?:ok|PASS|PASSED)\b")
_CLOSING_LINES = 8
_ROUTINE_FACTOR = 0.4
_ODD_BONUS = 2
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
    is_warning: bool = False
    # It is one of many lines that say that something was fine.
    is_routine: bool = False

    @property
    def kind(self) -> LineKind:
        return self.rule.kind

    @property
    def is_code_diagnostic(self) -> bool:
        """Whether it is a compiler's or a linter's message, and not a package installer's."""
        return self.kind is LineKind.DIAGNOSTIC and self.rule not in RULES[INSTALLERS]


def score_lines(rows: list[StepLine], scorer: Scorer, tests: Sequence[FailedTest] = ()) -> list[ScoredLine]:
    """Score each line of a step on its own, then adjust the scores for the lines around it."""
    lines = _score_each(rows, scorer, tests)
    _mute_diffs(lines)
    _mute_quoted_source(lines)
    _mute_column_headings(lines)
    _mark_failed_rows(lines)
    _join_place_and_message(lines)
    _weigh_by_routine(lines)
    _favour_counted_warnings(lines)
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
    lines: list[ScoredLine] = []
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
        is_warning = is_warning or bool(
            lines and _WARNINGS_HEADING.fullmatch(lines[-1].text) and not rule.pattern
        )
        score = _base_score(text, rule, row.marker, is_warning, warnings_are_fatal)
        if row.marker is Marker.ERROR and not rule.pattern:
            rule = rule._replace(after=2)
        shape = _DIGITS_AND_SPACES.sub("", text) if score else text
        lines.append(
            ScoredLine(index, row, text, rule, name, score, shape, is_warning or row.marker is Marker.WARNING)
        )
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
    """Zero the errors inside a diff's hunks, since source code is full of words such as "error"."""
    left = column = 0
    for line in lines:
        sign = line.row.text[column : column + 1]
        if line.text.startswith("@@") and (hunk := _HUNK.match(line.text)):
            left, column = int(hunk[1] or 1) + int(hunk[2] or 1), line.row.text.index("@@")
        elif left > 0 and sign in (" ", "+", "-") and line.rule is not DIFF_HEADER:
            left -= 2 if sign == " " else 1
            if line.kind not in (LineKind.DETAIL, LineKind.NOISE):
                line.rule, line.score, line.name = _QUOTED, 0, ""
        else:
            left = 0


def _mute_quoted_source(lines: list[ScoredLine]) -> None:
    """Zero a line of source that the next line points into."""
    for line, below in pairwise(lines):
        if not line.rule.pattern and below.text.endswith(("^", "~")) and not below.text.strip("^~ …"):
            line.score = 0


def _mute_column_headings(lines: list[ScoredLine]) -> None:
    """Zero the headings of a table, where "Errors" and "Missing" stand whether or not there are any."""
    for line in lines:
        if line.score and not line.rule.pattern and _COLUMN_HEADINGS.fullmatch(line.text):
            line.score = 0


def _mark_failed_rows(lines: list[ScoredLine]) -> None:
    """Take a row that says FAIL for a failed test, where an unknown runner's other rows say PASS or OK."""
    unknown = (
        line
        for line in lines
        if "FAIL" in line.text and (not line.rule.pattern or line.kind is LineKind.SUMMARY)
    )
    rows = [(line, found) for line in unknown if (found := _FAILED_ROW.match(line.text))]
    if not rows or sum(bool(_PASSED_ROW.search(line.text)) for line in lines) < _PASSED_ROWS_IN_A_TABLE:
        return
    for line, found in rows:
        if not is_generic(found[1]):
            line.rule, line.name, line.score = FAILED_ROW, found[1], FAILED_ROW.weight


def _join_place_and_message(lines: list[ScoredLine]) -> None:
    """Raise a line with only a place and a rule's name, where the next says with a cross what is wrong."""
    for line, below in pairwise(lines):
        if line.kind is LineKind.DIAGNOSTIC and line.rule.weight < STRONG and below.text.startswith("× "):
            line.rule, line.score = _PLACE_OF_ERROR, _PLACE_OF_ERROR.weight
            below.rule, below.name, below.score = _QUOTED, "", 0


def _weigh_by_routine(lines: list[ScoredLine]) -> None:
    """Lower the routine lines that no rule knows, and raise one that breaks the routine."""
    texts = [line.text for line in lines]
    is_routine = routine_lines(texts)
    for line in lines:
        if is_routine[line.index] and not line.rule.pattern and line.row.marker is not Marker.ERROR:
            line.is_routine = True
            line.score *= _ROUTINE_FACTOR
    is_progress = [line.kind is LineKind.NOISE and line.rule is not _EXITED for line in lines]
    is_usual = [is_routine[line.index] or is_progress[line.index] or line.is_warning for line in lines]
    for line in (lines[at] for at in odd_lines(texts, is_usual)):
        # What stands just above a pass was printed by the test that passed.
        below = lines[line.index + 1]
        is_of_a_pass = below.kind is LineKind.NOISE and bool(_PASS.search(below.text))
        if not line.rule.pattern and line.row.marker is Marker.NONE and not is_of_a_pass:
            line.score += _ODD_BONUS


def _favour_counted_warnings(lines: list[ScoredLine]) -> None:
    """Raise the warnings where a tool's last words count only those, and no error is in sight."""
    tallies = [line for line in lines[-_CLOSING_LINES:] if counted_in(line.text)]
    counted = {word for line in tallies for word in counted_in(line.text)}
    if counted != {"warning"} or any(line.score >= STRONG - 1 and not sums_up(line.text) for line in lines):
        return
    warnings = (line for line in lines if line.is_warning and line.kind is not LineKind.NOISE)
    for line in (each for each in warnings if "warn" in each.row.text.lower() or each.row.marker):
        if line not in tallies:
            line.rule, line.score = _COUNTED_WARNING, _COUNTED_WARNING.weight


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
        if line.kind is LineKind.SUMMARY or (not line.rule.pattern and line.score and sums_up(line.text)):
            left = _LINES_BEFORE_SUMMARY
        elif left and line.kind not in (LineKind.NOISE, LineKind.DETAIL):
            left -= 1
            line.score += bool(line.score and line.rule.weight < STRONG)


def _discount_repeated(lines: list[ScoredLine]) -> None:
    """Lower a message that the job printed many times, since that did not stop it."""
    messages = [line for line in lines if line.kind is LineKind.MESSAGE and line.rule.weight <= STRONG]
    # A finding's place is what it is about. Any other path only says which of many files had the trouble.
    shapes = {line: line.shape if has_place(line.text) else _without_paths(line.text) for line in messages}
    counts = Counter(shapes.values())
    for line in messages:
        if counts[shapes[line]] > 4:
            line.score *= 0.7


def _without_paths(text: str) -> str:
    return _DIGITS_AND_SPACES.sub("", " ".join(word for word in text.split() if "/" not in word))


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

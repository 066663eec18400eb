"""Picks the lines of an excerpt: the lead, which gives the headline, and a few that each add something."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ciwatch.diagnose import context
from ciwatch.diagnose.last_words import sums_up
from ciwatch.diagnose.ranking import KILLED, STRONG, ScoredLine
from ciwatch.diagnose.reported_tests import ReportedTest
from ciwatch.diagnose.rules import CAUSES, ERROR_KINDS, FAILED_ROW, LineKind, Rule
from ciwatch.diagnose.scorer import has_place
from ciwatch.diagnose.signature import is_generic
from ciwatch.model.excerpt import MAX_LINES

_CANDIDATES_PER_CATEGORY = 40
# Each further line of one category scores this share of the one before, which spreads the excerpt.
_REPEAT_FACTOR = 0.82
# Lines that score less than this share of the best are padding.
_FLOOR = 0.36
_MIN_SCORE = 2
# How many of a step's final messages are shown, and in how many of its last lines they are looked for.
_FINAL_MESSAGES = 4
_LAST_LINES = 40
_NOT_MESSAGES = frozenset({LineKind.SUMMARY, LineKind.DETAIL})
# A wrapper's line leads only where the best of the others scores less than this share of it.
_WRAPPER_SHARE = 0.45
# A line with this share of another's score is about as good, so their order in the log decides.
_CLOSE_SHARE = 0.75


class RankedLine(NamedTuple):
    """A candidate for the excerpt, with its score lowered if its text is generic."""

    score: float
    line: ScoredLine


class LinePicker:
    """Picks an excerpt from one step's scored lines. `test` is the step's leading failed test, if any."""

    def __init__(self, lines: list[ScoredLine], test: ReportedTest | None = None) -> None:
        self.lines = lines
        self.test = test
        self._ranked = _rank(lines)
        self.top_score = self._ranked[0].score if self._ranked else 0.0
        messages = [
            line
            for line in lines[-_LAST_LINES:]
            if context.is_readable(line) and line.kind not in _NOT_MESSAGES and not is_generic(line.text)
        ]
        telling = [line for line in messages if not (line.row.is_known or _is_aside(line))]
        self._final_messages = telling or messages
        self._picked: list[ScoredLine] = []
        self._picked_by_category: Counter[LineKind | None] = Counter()

    def is_confident(self) -> bool:
        """Return whether the lead is something that only a failure prints."""
        if not self.lines:
            return False
        lead = self.lead()
        return bool(self.test) or (lead.rule.weight > STRONG + 0.5 and lead.score >= STRONG)

    def lead(self) -> ScoredLine:
        """Return the line that the headline is made from.

        That is a failed test's own message, unless the job ran out of disk, memory or time after it.
        """
        if not self.test:
            best = self._best()
            deepest = context.deepest_cause(best, self.lines) if best.rule in CAUSES else None
            return deepest or context.statement_beside(best, self.lines)
        own = self.test.statement or self.test.heading
        # The runner's reader found no message, but a rule may know the form of one.
        if not self.test.test.message and not (self.test.statement and own.rule.pattern):
            best = self._best()
            own = best if best.kind is LineKind.MESSAGE and best.rule.weight > STRONG + 0.5 else own
        ending = (line for line in self.lines[-_LAST_LINES:] if line.index > own.index and not line.name)
        return next((line for line in ending if _ends_the_job(line)), own)

    def _best(self) -> ScoredLine:
        """Return the best line, preferring a tool's error to its wrapper's, and its first to later ones."""
        if self.lines[-1].rule is KILLED and self.top_score < STRONG:
            return self.lines[-1]
        candidates = self._lead_candidates()
        if not candidates or candidates[0].score < 1 or self._is_followed_by_more(candidates[0].line):
            return self._last_message()
        close = [line for score, line in candidates if score >= _CLOSE_SHARE * candidates[0].score]
        best = next((line for line in close if line.kind in ERROR_KINDS), close[0])
        if not best.rule.pattern and has_place(best.text):
            return min((line for line in close if has_place(line.text)), key=lambda line: line.index)
        if (
            best.rule.weight < STRONG + 1
            and best.kind is not LineKind.DIAGNOSTIC
            and best.rule is not FAILED_ROW
        ):
            return best
        return min((line for line in close if line.rule == best.rule), key=lambda line: line.index)

    def _last_message(self) -> ScoredLine:
        """Return the best guess where no line reads as an error: the last thing that the program said."""
        if self._final_messages:
            particular = [line for line in self._final_messages if not _sums_up(line)]
            return context.heading_over((particular or self._final_messages)[-1], self.lines)
        return self._ranked[0].line if self._ranked else self.lines[-1]

    def _is_followed_by_more(self, best: ScoredLine) -> bool:
        """Return whether the best line is only a warning, after which the program had more to say."""
        return _is_aside(best) and any(
            line.index > best.index and not (_is_aside(line) or _sums_up(line))
            for line in self._final_messages
        )

    def _lead_candidates(self) -> list[RankedLine]:
        """Return the informative lines, best first, without wrappers' summaries if another line will do."""
        informative = [ranked for ranked in self._ranked if not _is_uninformative(ranked.line, self.lines)]
        errors = [ranked for ranked in informative if ranked.line.kind is not LineKind.SUMMARY]
        if errors and _is_aside(errors[0].line) and not is_generic(informative[0].line.text):
            errors = informative
        if not errors or errors[0].score < _WRAPPER_SHARE * informative[0].score:
            errors = informative
        if not errors or not _sums_up(errors[0].line):
            return errors
        # Look for what the last words count.
        counted = [each for each in informative if each.score >= _MIN_SCORE and _is_particular(each.line)]
        return counted or errors

    def pick(
        self, lead: ScoredLine, test: ScoredLine | None, verdicts: Sequence[ScoredLine] = ()
    ) -> list[ScoredLine]:
        """Return the lines of the excerpt in the order of the log. Call it only once."""
        self._add(lead, with_context=True)
        if test:
            self._add(test, with_context=test.index < lead.index)
        cause = context.deepest_cause(lead, self.lines)
        if cause:
            self._add(cause, with_context=True)
        for detail in (*context.details_of(lead, self.lines), *verdicts):
            self._add(detail)
        # Where no rule is sure, the lead's neighbours and a program's final messages are the best guess.
        # They also show what was going on when the job ran out of memory, disk or time.
        if (lead.rule.weight <= STRONG or _ends_the_job(lead)) and not test:
            for line in filter(context.is_readable, self.lines[max(lead.index - 1, 0) : lead.index + 2]):
                if not line.is_routine:
                    self._add(line)
            for line in reversed(self._final_messages[-_FINAL_MESSAGES:]):
                self._add(line)
            self._picked_by_category[None] = 0
        self._fill(with_routine=lead.is_routine)
        return sorted(self._picked, key=lambda line: line.index)

    def _fill(self, with_routine: bool) -> None:
        """Add the best remaining lines until the excerpt is full or the rest score too little."""
        floor = max(self.top_score * _FLOOR, _MIN_SCORE)
        waiting = [each for each in self._ranked if with_routine or not each.line.is_routine]
        rules: Counter[Rule] = Counter()
        while waiting and len(self._picked) < MAX_LINES:
            values = [
                score
                * _REPEAT_FACTOR ** (self._picked_by_category[_category_of(line)] + rules[line.rule] / 2)
                for score, line in waiting
            ]
            if max(values) < floor:
                break
            line = waiting.pop(values.index(max(values))).line
            if self.top_score >= STRONG and _is_uninformative(line, self.lines):
                continue
            is_first = not self._picked_by_category[_category_of(line)] and line.rule.weight >= STRONG - 1
            self._add(line, with_context=is_first or line.text.endswith(":"))
            rules[line.rule] += 1

    def _add(self, line: ScoredLine, with_context: bool = False) -> None:
        if len(self._picked) >= MAX_LINES or any(_is_duplicate(line, other) for other in self._picked):
            return
        self._picked.append(line)
        self._picked_by_category[_category_of(line)] += bool(line.score)
        if place := context.file_heading(line, self.lines) or context.pointer(line, self.lines):
            self._add(place)
        if with_context:
            for other in (*context.preceding(line, self.lines), *context.following(line, self.lines)):
                self._add(other)


def _rank(lines: list[ScoredLine]) -> list[RankedLine]:
    """Return the best lines of each category, best first, with only one line of each shape."""
    taken: Counter[LineKind | None] = Counter()
    shapes: dict[str, RankedLine] = {}
    for line in sorted((line for line in lines if line.score), key=lambda line: -line.score):
        category = _category_of(line)
        if line.shape in shapes:
            # Failures that differ only in their numbers: the first is the one to show.
            score, known = shapes[line.shape]
            if (
                line.index < known.index
                and line.score >= _CLOSE_SHARE * known.score
                and line.rule.weight > STRONG
            ):
                shapes[line.shape] = RankedLine(score, line)
        elif category is not LineKind.DETAIL and taken[category] < _CANDIDATES_PER_CATEGORY:
            shapes[line.shape] = RankedLine(line.score * (0.4 if _is_uninformative(line, lines) else 1), line)
            taken[category] += 1
    return sorted(shapes.values(), key=lambda ranked: -ranked.score)


def _sums_up(line: ScoredLine) -> bool:
    """Return whether a line is a count or a verdict, and introduces nothing."""
    return line.rule.weight <= STRONG + 0.5 and sums_up(line.text) and not line.text.endswith(":")


def _is_aside(line: ScoredLine) -> bool:
    return line.is_routine or (line.is_warning and line.score < STRONG - 1)


def _is_particular(line: ScoredLine) -> bool:
    is_about_something = not (_sums_up(line) or _is_aside(line) or context.is_instruction(line))
    return is_about_something and line.kind is not LineKind.SUMMARY


def _ends_the_job(line: ScoredLine) -> bool:
    return line.kind is LineKind.ROOT and line.rule.weight >= 10


def _is_uninformative(line: ScoredLine, lines: list[ScoredLine]) -> bool:
    if line.name or line.rule.weight > STRONG or not is_generic(line.text):
        return False
    return not line.text.endswith(":") or is_generic(context.message_of(line, lines))


def _category_of(line: ScoredLine) -> LineKind | None:
    """Return the line's kind, or None if no rule matched, so that the best such line gets a place too."""
    return line.kind if line.rule.pattern else None


def _is_duplicate(line: ScoredLine, other: ScoredLine) -> bool:
    """Return whether two lines are alike. A runner's summary repeats a test with only its duration new."""
    same_test = line.name and line.name == other.name and line.rule == other.rule
    return bool(same_test) or line.text.split() == other.text.split()

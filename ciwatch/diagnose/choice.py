"""Chooses among a step's clues: the one to lead with, and a few others that each add something."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ciwatch.diagnose import context
from ciwatch.diagnose.clues import KILLED, STRONG, ScoredLine
from ciwatch.diagnose.reported import Reported
from ciwatch.diagnose.rules import CAUSES, EXPLAINING, Kind, Rule
from ciwatch.diagnose.signature import is_generic
from ciwatch.model.excerpt import MAX_LINES

_CANDIDATES_PER_SORT = 40
# Each further line of one sort is worth this much of the one before, which spreads the excerpt.
_REPEAT_FACTOR = 0.82
# Lines worth less than this share of the best are padding.
_FLOOR = 0.36
_MIN_WORTH = 2
_LAST_WORDS = 4
_LAST_LINES = 40
_NOT_SPOKEN = frozenset({Kind.SUMMARY, Kind.DETAIL})
# A wrapper's line leads only where the best of the others is worth less than this share of it.
_WRAPPER_SHARE = 0.45


class Ranked(NamedTuple):
    worth: float
    clue: ScoredLine


class Choice:
    """The excerpt that one step's clues would give."""

    def __init__(self, clues: list[ScoredLine], test: Reported | None = None) -> None:
        self.clues = clues
        self.test = test
        self._ranked = _rank(clues)
        self.worth = self._ranked[0].worth if self._ranked else 0.0
        spoken = [
            clue
            for clue in clues[-_LAST_LINES:]
            if context.is_readable(clue) and clue.kind not in _NOT_SPOKEN and not is_generic(clue.text)
        ]
        self._last_words = [clue for clue in spoken if not clue.row.is_known] or spoken
        self._chosen: list[ScoredLine] = []
        self._sorts: Counter[Kind | None] = Counter()

    def is_sure(self) -> bool:
        """Whether the lead is something that only a failure prints."""
        if not self.clues:
            return False
        lead = self.lead()
        return bool(self.test) or (lead.rule.weight > STRONG + 0.5 and lead.score >= STRONG)

    def lead(self) -> ScoredLine:
        """A failed test's own message, unless the machine gave out after it."""
        if not self.test:
            best = self._best()
            deepest = context.deepest_cause(best, self.clues) if best.rule in CAUSES else None
            return deepest or context.statement_beside(best, self.clues)
        own = self.test.statement or self.test.heading
        # The runner's reader found no message, but a rule may know the form of one.
        if not self.test.test.message and not (self.test.statement and own.rule.pattern):
            best = self._best()
            own = best if best.kind is Kind.MESSAGE and best.rule.weight > STRONG + 0.5 else own
        ending = (clue for clue in self.clues[-_LAST_LINES:] if clue.index > own.index and not clue.name)
        return next((clue for clue in ending if _ends_the_job(clue)), own)

    def said_after(self, number: int) -> tuple[str, ...]:
        """The step's last words, as far as they come after this line of the log."""
        return tuple(clue.text for clue in self._last_words[-_LAST_WORDS:] if clue.row.number > number)

    def _best(self) -> ScoredLine:
        """What went wrong comes before who gave up, and a tool's first report before its later ones."""
        if self.clues[-1].rule is KILLED and self.worth < STRONG:
            return self.clues[-1]
        telling = [ranked for ranked in self._ranked if not _says_little(ranked.clue, self.clues)]
        own = [ranked for ranked in telling if ranked.clue.kind is not Kind.SUMMARY]
        if own and own[0].worth >= _WRAPPER_SHARE * telling[0].worth:
            telling = own
        if not telling or telling[0].worth < 1:
            return (self._last_words or [ranked.clue for ranked in self._ranked[:1]] or self.clues)[-1]
        close = [clue for worth, clue in telling if worth >= 0.75 * telling[0].worth]
        best = next((clue for clue in close if clue.kind in EXPLAINING), close[0])
        if best.rule.weight < STRONG + 1 and best.kind is not Kind.DIAGNOSTIC:
            return best
        return min((clue for clue in close if clue.rule == best.rule), key=lambda clue: clue.index)

    def lines(
        self, lead: ScoredLine, test: ScoredLine | None, verdicts: Sequence[ScoredLine] = ()
    ) -> list[ScoredLine]:
        """In the order of the log."""
        self._add(lead, with_company=True)
        if test:
            self._add(test, with_company=test.index < lead.index)
        cause = context.deepest_cause(lead, self.clues)
        if cause:
            self._add(cause, with_company=True)
        for detail in (*context.details_of(lead, self.clues), *verdicts):
            self._add(detail)
        # Where no rule is sure, the lead's neighbours and a program's last words are the best guess.
        # They also show what was going on when the machine or the time gave out.
        if (lead.rule.weight <= STRONG or _ends_the_job(lead)) and not test:
            for clue in filter(context.is_readable, self.clues[max(lead.index - 1, 0) : lead.index + 2]):
                self._add(clue)
            for clue in reversed(self._last_words[-_LAST_WORDS:]):
                self._add(clue)
            self._sorts[None] = 0
        self._fill()
        return sorted(self._chosen, key=lambda clue: clue.index)

    def _fill(self) -> None:
        floor = max(self.worth * _FLOOR, _MIN_WORTH)
        waiting = list(self._ranked)
        rules: Counter[Rule] = Counter()
        while waiting and len(self._chosen) < MAX_LINES:
            values = [
                worth * _REPEAT_FACTOR ** (self._sorts[_sort_of(clue)] + rules[clue.rule] / 2)
                for worth, clue in waiting
            ]
            if max(values) < floor:
                break
            clue = waiting.pop(values.index(max(values))).clue
            if self.worth >= STRONG and _says_little(clue, self.clues):
                continue
            is_first = not self._sorts[_sort_of(clue)] and clue.rule.weight >= STRONG - 1
            self._add(clue, with_company=is_first or clue.text.endswith(":"))
            rules[clue.rule] += 1

    def _add(self, clue: ScoredLine, with_company: bool = False) -> None:
        if len(self._chosen) >= MAX_LINES or any(_repeats(clue, other) for other in self._chosen):
            return
        self._chosen.append(clue)
        self._sorts[_sort_of(clue)] += bool(clue.score)
        if place := context.file_heading(clue, self.clues) or context.pointer(clue, self.clues):
            self._add(place)
        if with_company:
            for other in (*context.preceding(clue, self.clues), *context.following(clue, self.clues)):
                self._add(other)


def _rank(clues: list[ScoredLine]) -> list[Ranked]:
    """The best clues of each sort, best first, and of one shape only one."""
    taken: Counter[Kind | None] = Counter()
    shapes: dict[str, Ranked] = {}
    for clue in sorted((clue for clue in clues if clue.score), key=lambda clue: -clue.score):
        sort = _sort_of(clue)
        if clue.shape in shapes:
            # Failures that differ only in their numbers: the first is the one to show.
            worth, known = shapes[clue.shape]
            if clue.index < known.index and clue.score >= 0.75 * known.score and clue.rule.weight > STRONG:
                shapes[clue.shape] = Ranked(worth, clue)
        elif sort is not Kind.DETAIL and taken[sort] < _CANDIDATES_PER_SORT:
            shapes[clue.shape] = Ranked(clue.score * (0.4 if _says_little(clue, clues) else 1), clue)
            taken[sort] += 1
    return sorted(shapes.values(), key=lambda ranked: -ranked.worth)


def _ends_the_job(clue: ScoredLine) -> bool:
    return clue.kind is Kind.ROOT and clue.rule.weight >= 10


def _says_little(clue: ScoredLine, clues: list[ScoredLine]) -> bool:
    if clue.name or clue.rule.weight > STRONG or not is_generic(clue.text):
        return False
    return not clue.text.endswith(":") or is_generic(context.message_of(clue, clues))


def _sort_of(clue: ScoredLine) -> Kind | None:
    """Lines that no rule knows are a sort of their own, so that the best of them gets a place."""
    return clue.kind if clue.rule.pattern else None


def _repeats(clue: ScoredLine, other: ScoredLine) -> bool:
    """Runners name a failing test again in their summary, often with nothing new but its duration."""
    same_test = clue.name and clue.name == other.name and clue.rule == other.rule
    return bool(same_test) or clue.text.split() == other.text.split()

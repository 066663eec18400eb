"""Picks the headline and the few lines of a log that explain its failure."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence

from ciwatch.logs.clues import EXPLAINING, STRONG, Clue, clues_of, details_near
from ciwatch.logs.file import LogFile
from ciwatch.logs.line import Marker
from ciwatch.logs.locations import is_library, locations_in
from ciwatch.logs.outline import COMPLETE, Outline, Section, outline_of
from ciwatch.logs.rules import Kind
from ciwatch.logs.scorer import Scorer, default_scorer
from ciwatch.logs.signature import is_generic, signature_of, stable_form
from ciwatch.logs.window import Row, failed_sections, rows_of, script_of
from ciwatch.model.excerpt import MAX_LINE_LENGTH, MAX_LINES, Excerpt
from ciwatch.model.runs import Step
from ciwatch.model.state import State
from ciwatch.model.text import shorten

_CANDIDATES_PER_KIND = 60
# Each further line of one kind is worth this much of the one before, which spreads the excerpt.
_REPEAT_FACTOR = 0.8
# Lines worth less than this share of the best are padding.
_FLOOR = 0.42
_LAST_WORDS = 4
_EARLIER_STEPS = 3
_HAS_WORD = re.compile(r"\w")
_RULER = re.compile(r"([-_=.─━⎯*])\1{5,}")
_DIRECTORIES = re.compile(r"(?<![^\s'\"(\[])(?:[A-Za-z]:)?(?:[/\\][\w.@+-]+){3,}(?=[/\\])")
_WORKSPACE = re.compile(r"(?:/home/runner/work|/Users/runner/work|/__w|[A-Z]:[/\\]a)(?:[/\\][\w.-]+){2}[/\\]")
_FILE_ALONE = re.compile(r"\S+\.\w+")
_TABLE_ROW = re.compile(r"\d+:\d+ ")


def find_excerpt(log: LogFile, steps: Sequence[Step] = (), scorer: Scorer | None = None) -> Excerpt | None:
    """None when the log shows no failure at all."""
    scorer = scorer or default_scorer()
    outline = outline_of(log, steps)
    if sections := failed_sections(log, outline):
        return _explain_sections(log, outline, sections, scorer)
    # With no error line, the job passed, or the log is cut short, or it is a tool's own output.
    has_failed = any(step.state is State.FAILED for step in steps)
    if not has_failed and any(section.name == COMPLETE for section in outline.sections):
        return None
    clues = clues_of(rows_of(log, outline, Section("", 0, len(log))), scorer)
    return _excerpt_of(clues) if clues and (has_failed or _best_score(clues) >= STRONG) else None


def _explain_sections(
    log: LogFile, outline: Outline, sections: list[Section], scorer: Scorer
) -> Excerpt | None:
    """A later step's error is usually a consequence, so it must tell much more to be preferred."""
    clues: list[Clue] = []
    for section in sections:
        later = clues_of(rows_of(log, outline, section), scorer)
        if not clues or _best_score(later) > _best_score(clues) + 3:
            clues = later
    if _best_score(clues) >= STRONG / 2:
        return _excerpt_of(clues)
    # A step that says next to nothing may only be passing on the outcome of an earlier one.
    earlier = [section for section in outline.sections[1:] if section.start < sections[0].start]
    for section in reversed(earlier[-_EARLIER_STEPS:]):
        before = clues_of(rows_of(log, outline, section), scorer)
        if _best_score(before) >= STRONG + 2:
            return _excerpt_of(before)
    if len(clues) <= 1 and (script := script_of(log, outline, sections[0])):
        rows = [*script[-_LAST_WORDS:], *(clue.row for clue in clues)]
        return Excerpt(_fit(rows[-1].text), _shown(rows), _numbers(rows), rows[-1].number, None)
    return _excerpt_of(clues) if clues else None


def _best_score(clues: list[Clue]) -> float:
    return max((_worth(clue) for clue in _candidates(clues)), default=0)


def _candidates(clues: list[Clue]) -> list[Clue]:
    """The best clues of each kind, best first, and of one shape only the first."""
    taken: Counter[Kind] = Counter()
    shapes: dict[str, Clue] = {}
    for clue in sorted(clues, key=lambda clue: -clue.score):
        is_new = clue.shape not in shapes and taken[clue.kind] < _CANDIDATES_PER_KIND
        if clue.score and clue.kind is not Kind.DETAIL and is_new:
            shapes[clue.shape] = clue
            taken[clue.kind] += 1
    return list(shapes.values())


def _worth(clue: Clue) -> float:
    says_little = clue.rule.weight < STRONG and is_generic(clue.text)
    return clue.score * (0.4 if says_little else 1)


def _excerpt_of(clues: list[Clue]) -> Excerpt:
    ranked = sorted(((_worth(clue), clue) for clue in _candidates(clues)), key=lambda pair: -pair[0])
    last_words = [clue for clue in clues[-20:] if _is_readable(clue) and not is_generic(clue.text)]
    lead = _lead(ranked) or (last_words or clues)[-1]
    test = _test_of(lead, clues)
    chosen = _Choice(clues)
    chosen.add(lead, with_company=True)
    if test:
        chosen.add(test, with_company=True)
    for detail in details_near(clues, lead)[:3]:
        chosen.add(detail)
    if not ranked or ranked[0][0] < STRONG + 1:
        for clue in last_words[-_LAST_WORDS:]:
            chosen.add(clue)
    chosen.fill(ranked)
    rows = sorted(clue.row for clue in chosen.clues)

    message = _message_of(lead, clues)
    name = test.name if test and test.name not in message else ""
    signature = signature_of(message)
    if test and test.name:
        signature = f"{stable_form(test.name)}: {stable_form(message) if test is not lead else ''}"
    by_importance = [lead.row, *rows] if not _TABLE_ROW.match(lead.text) else rows
    return Excerpt(
        headline=_headline(message, name),
        lines=_shown(rows),
        line_numbers=_numbers(rows),
        headline_number=lead.row.number,
        signature=signature,
        locations=locations_in("\n".join(row.text for row in by_importance)),
    )


def _lead(ranked: list[tuple[float, Clue]]) -> Clue | None:
    """The clue to make the headline of: what went wrong before which test it was."""
    if not ranked or ranked[0][0] < 2:
        return None
    best = ranked[0][0]
    return next((c for worth, c in ranked if c.kind in EXPLAINING and worth >= 0.75 * best), ranked[0][1])


def _test_of(lead: Clue, clues: list[Clue]) -> Clue | None:
    """Most runners name a test above its message, and some below."""
    if lead.kind in (Kind.DIAGNOSTIC, Kind.SUMMARY):
        return None
    above = reversed(clues[max(lead.index - 150, 0) : lead.index + 1])
    below = clues[lead.index : lead.index + 30]
    return next((clue for clue in (*above, *below) if clue.kind is Kind.TEST and clue.name), None)


def _message_of(lead: Clue, clues: list[Clue]) -> str:
    """The lead's text, with the lines that complete it where it only introduces them."""
    parts = [lead.text]
    for clue in _following(lead, clues):
        if not (parts[-1].endswith(":") or is_generic(" ".join(parts))):
            break
        parts.append(clue.text)
    return " ".join(parts)


def _following(clue: Clue, clues: list[Clue]) -> list[Clue]:
    """The lines that a rule says belong with its own, as far as the next report."""
    wanted = clue.rule.after or clue.text.endswith(":")
    found: list[Clue] = []
    for other in clues[clue.index + 1 : clue.index + 1 + 2 * wanted]:
        if len(found) == wanted or other.kind in (Kind.NOISE, Kind.TEST, Kind.SUMMARY):
            break
        if other.rule == clue.rule and other.rule.pattern:
            break
        if _is_readable(other):
            found.append(other)
    return found


def _is_readable(clue: Clue) -> bool:
    if clue.kind is Kind.NOISE or clue.row.marker is Marker.GROUP or not _HAS_WORD.search(clue.text):
        return False
    return not (clue.kind is Kind.DETAIL and is_library(clue.text))


class _Choice:
    """The lines chosen so far."""

    def __init__(self, clues: list[Clue]) -> None:
        self._all = clues
        self.clues: list[Clue] = []
        self._kinds: Counter[Kind] = Counter()

    def add(self, clue: Clue, with_company: bool = False) -> None:
        if len(self.clues) >= MAX_LINES or any(self._repeats(clue, other) for other in self.clues):
            return
        self.clues.append(clue)
        self._kinds[clue.kind] += bool(clue.score)
        if _TABLE_ROW.match(clue.text):
            above = reversed(self._all[max(clue.index - 200, 0) : clue.index])
            if heading := next((other for other in above if _FILE_ALONE.fullmatch(other.text)), None):
                self.add(heading)
        if with_company:
            before = self._all[max(clue.index - clue.rule.before, 0) : clue.index]
            for other in (*filter(_is_readable, before), *_following(clue, self._all)):
                self.add(other)

    def fill(self, ranked: list[tuple[float, Clue]]) -> None:
        floor = max(ranked[0][0] * _FLOOR, 2) if ranked else 0
        waiting = list(ranked)
        while waiting and len(self.clues) < MAX_LINES:
            values = [worth * _REPEAT_FACTOR ** self._kinds[clue.kind] for worth, clue in waiting]
            if max(values) < floor:
                break
            _, clue = waiting.pop(values.index(max(values)))
            self.add(clue, with_company=not self._kinds[clue.kind] or clue.text.endswith(":"))

    @staticmethod
    def _repeats(clue: Clue, other: Clue) -> bool:
        return clue.text == other.text


def _headline(message: str, test_name: str) -> str:
    message = " ".join(_WORKSPACE.sub("", _RULER.sub(r"\1\1\1", message)).split())
    message = message.removeprefix("E ")
    suffix = f" · {shorten(test_name.strip(), MAX_LINE_LENGTH // 2)}" if test_name else ""
    return _fit(message, MAX_LINE_LENGTH - len(suffix)) + suffix


def _shown(rows: list[Row]) -> tuple[str, ...]:
    lines = textwrap.dedent("\n".join(_RULER.sub(r"\1\1\1", row.text) for row in rows)).split("\n")
    return tuple(map(_fit, lines))


def _numbers(rows: list[Row]) -> tuple[int, ...]:
    return tuple(row.number for row in rows)


def _fit(text: str, limit: int = MAX_LINE_LENGTH) -> str:
    """Directories go before the end of the message does."""
    return shorten(_DIRECTORIES.sub("…", text) if len(text) > limit else text, limit)

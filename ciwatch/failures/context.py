"""Finds what belongs with a clue: the rest of its message, its test, its place and its values."""

import re
from collections import Counter
from itertools import takewhile

from ciwatch.failures.clues import Clue
from ciwatch.failures.locations import is_library
from ciwatch.failures.rules import Kind, Rule
from ciwatch.failures.signature import is_generic
from ciwatch.logs.line import Marker

_TEST_ABOVE, _TEST_BELOW = 300, 30
_DETAIL_ABOVE, _DETAIL_BELOW = 8, 14
_MAX_DETAILS = 4
_FRAME_WEIGHT = 4
_FILE_ABOVE = 200
_MAX_NAME_LINES = 6
_HAS_WORD = re.compile(r"\w")
_FILE_ALONE = re.compile(r"\S+\.\w+")
_TABLE_ROW = re.compile(r"\d+:\d+ ")
_UNFINISHED = re.compile(r":$| at \S+:\d+(?: \(\w+\):)?$|Failure/Error: ")
_GOAL = re.compile(r"^Failed to execute goal .* on project \S+: (?=\S)")
_PREAMBLE = re.compile(r"\* What went wrong:|Execution failed for task |Error Message:$|Caused by:$")


def is_readable(clue: Clue) -> bool:
    if clue.kind is Kind.NOISE or clue.row.marker is Marker.GROUP or not _HAS_WORD.search(clue.text):
        return False
    return not (clue.kind is Kind.DETAIL and is_library(clue.text))


def preceding(clue: Clue, clues: list[Clue]) -> list[Clue]:
    return list(filter(is_readable, clues[max(clue.index - clue.rule.before, 0) : clue.index]))


def following(clue: Clue, clues: list[Clue]) -> list[Clue]:
    """The lines that continue a clue, as far as the next report. A colon asks for one more."""
    wanted = max(clue.rule.after, clue.text.endswith(":"))
    found: list[Clue] = []
    for other in clues[clue.index + 1 : clue.index + 2 + 2 * wanted]:
        if len(found) >= wanted + bool(found and found[-1].text.endswith(":")):
            break
        is_next_report = other.rule.pattern and other.rule == clue.rule
        if is_next_report or other.kind in (Kind.NOISE, Kind.TEST, Kind.SUMMARY):
            break
        if is_readable(other):
            found.append(other)
    return found


def message_of(lead: Clue, clues: list[Clue]) -> str:
    """The clue's text, completed by the lines after it where it only introduces them."""
    parts = [_GOAL.sub("", lead.text)]
    for clue in following(lead, clues):
        last = parts[-1]
        if _PREAMBLE.match(last):
            parts.pop()
        elif not (_UNFINISHED.search(last) or (is_generic(last) and len(last.split()) <= 3)):
            break
        parts.append(clue.text)
    return " ".join(parts)


def failing_test(lead: Clue, clues: list[Clue]) -> Clue | None:
    """Most runners name a test above its message, and some below."""
    if lead.kind in (Kind.DIAGNOSTIC, Kind.SUMMARY):
        return None
    above = reversed(clues[max(lead.index - _TEST_ABOVE, 0) : lead.index + 1])
    below = clues[lead.index : lead.index + _TEST_BELOW]
    return next((clue for clue in (*above, *below) if clue.name), None)


def name_of(test: Clue, clues: list[Clue]) -> str:
    """Mocha spreads a name over lines, each indented further, and ends it with a colon."""
    parts, indent = [test.name], _indent(test)
    for clue in clues[test.index + 1 : test.index + _MAX_NAME_LINES]:
        if clue.rule.pattern or _indent(clue) <= indent or not test.text[0].isdigit():
            break
        parts.append(clue.text)
        indent = _indent(clue)
        if clue.text.endswith(":"):
            return " ".join(parts).removesuffix(":")
    return test.name


def details_of(lead: Clue, clues: list[Clue]) -> list[Clue]:
    """The values and the nearest stack frame within the clue's own report."""

    def in_report(clue: Clue) -> bool:
        return clue.kind is not Kind.TEST

    above = takewhile(in_report, reversed(clues[max(lead.index - _DETAIL_ABOVE, 0) : lead.index]))
    below = takewhile(in_report, clues[lead.index + 1 : lead.index + 1 + _DETAIL_BELOW])
    details = [clue for clue in (*below, *above) if clue.kind is Kind.DETAIL and clue.score]
    details.sort(key=lambda clue: abs(clue.index - lead.index) / 4 - clue.rule.weight)
    seen: Counter[Rule] = Counter()
    found: list[Clue] = []
    for clue in details:
        if len(found) >= _MAX_DETAILS and clue.rule.weight > _FRAME_WEIGHT:
            continue
        seen[clue.rule] += 1
        if seen[clue.rule] <= (1 if clue.rule.weight <= _FRAME_WEIGHT else 2):
            found += [clue, *following(clue, clues)]
    return found


def file_heading(clue: Clue, clues: list[Clue]) -> Clue | None:
    """The line that names the file, for a linter that prints only line and column on each row."""
    if not _TABLE_ROW.match(clue.text):
        return None
    above = reversed(clues[max(clue.index - _FILE_ABOVE, 0) : clue.index])
    return next((other for other in above if _FILE_ALONE.fullmatch(other.text)), None)


def pointer(clue: Clue, clues: list[Clue]) -> Clue | None:
    """The line under a message that gives its place, as rustc and Ruff print it."""
    return next((c for c in clues[clue.index + 1 : clue.index + 2] if c.text.startswith("--> ")), None)


def _indent(clue: Clue) -> int:
    return len(clue.row.text) - len(clue.row.text.lstrip())

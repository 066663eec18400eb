"""Tells a tool's routine output from the lines that break it, with no knowledge of the tool.

A program that checks many things prints much the same line for each that is fine, and another for the rest.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby

from ciwatch.diagnose.scorer import has_place, is_alarming

# A way to begin or end is routine once so many lines have it.
_ROUTINE_FROM = 5
# Where this share of those lines have as many words as each other, one of another length says something else.
_SAME_LENGTH_SHARE = 0.8
# With more odd lines than this, the output is just varied.
_MOST_ODD_LINES = 4
_LONGEST_BREAK = 2
_SHORTEST_ODD_LINE = 3
_NUMBERS = re.compile(r"\d+")
_NAME = re.compile(r"\w[./\\_]\w")
_LETTERS = re.compile(r"[A-Za-z]{2}")
_CAPITALS = re.compile(r"(?<![\w/.])[A-Z]{3,20}(?![\w/])")


def routine_lines(texts: Sequence[str]) -> list[bool]:
    """Return for each line whether it begins or ends with a harmless word, as many others do."""
    times = Counter(texts)
    groups: dict[str, list[str]] = defaultdict(list)
    for text in times:
        for end in _ends_of(text):
            groups[end].append(text)
    routine: set[str] = set()
    for end, group in groups.items():
        if sum(times[text] for text in group) >= _ROUTINE_FROM and not is_alarming(end):
            routine.update(_of_usual_length(group))
    routine = {text for text in routine if not _stands_out(text)}
    return [text in routine for text in texts]


def odd_lines(texts: Sequence[str], is_routine: Sequence[bool]) -> list[int]:
    """Return the positions of the lines that break the routine for a moment, unless that happens often."""
    stretches = [list(each) for _, each in groupby(range(len(texts)), key=is_routine.__getitem__)]
    breaks = [each for each in stretches[1:-1] if not is_routine[each[0]] and len(each) <= _LONGEST_BREAK]
    odd = [at for each in breaks for at in each if len(texts[at].split()) >= _SHORTEST_ODD_LINE]
    return odd if len(odd) <= _MOST_ODD_LINES else []


def _ends_of(text: str) -> list[str]:
    """Return how a line begins and how it ends. A name tells nothing, and a mere sign needs the next word."""
    words = text.split()
    if not words:
        return []
    ends = [] if _NAME.search(words[-1]) else [f"… {words[-1]}"]
    if not _LETTERS.search(words[0]) and words[1:]:
        ends.append(f"{words[0]} {'' if _NAME.search(words[1]) else words[1]} …")
    elif not _NAME.search(words[0]):
        ends.append(f"{words[0]} …")
    return [_NUMBERS.sub("#", end) for end in ends]


def _of_usual_length(group: list[str]) -> list[str]:
    lengths = [len(text.split()) for text in group]
    usual, count = Counter(lengths).most_common(1)[0]
    if count < _SAME_LENGTH_SHARE * len(group):
        return group
    return [text for text, length in zip(group, lengths, strict=True) if abs(length - usual) <= 1]


def _stands_out(text: str) -> bool:
    return has_place(text) or any(map(is_alarming, _CAPITALS.findall(text)))

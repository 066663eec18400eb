"""Measures and abbreviates labels, without ever making two of them equal."""

import re
from collections import Counter
from collections.abc import Sequence

from rich.cells import cell_len

_NUMBERED = re.compile(r"(.*?)(\d+[a-z]?)((?:/| of |-of-)\d+|\.x)?")
_LONGEST_PARTIAL_PREFIX = 4
_SHARED_END = re.compile(r"[-_ ][a-z]+$")


def width_of(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def cut(text: str, width: int) -> str:
    """Return the text within the width, ending in "…" if it was longer."""
    if width_of(text) <= width:
        return text
    return start_of(text, width - 1).rstrip(" -_,/·•…") + "…" if width > 0 else ""


def abbreviate(values: Sequence[str]) -> tuple[str, list[str]]:
    """Return a legend, and the values without what most of them share: "3.x" and 10, 11, 12, pypy."""
    matches = [_NUMBERED.fullmatch(value) for value in values]
    affixes = [(found[1], found[3] or "") if found else ("", "") for found in matches]
    (prefix, suffix), count = Counter(affixes).most_common(1)[0]
    if not (prefix or suffix) or count < 2 or 3 * count < 2 * len(values):
        return "", list(values)
    # The legend for x64 and x86 would be "xx", and one letter saves little.
    if len(prefix + suffix) < 2:
        return "", list(values)
    if count < len(values) and len(prefix) > _LONGEST_PARTIAL_PREFIX:
        return "", list(values)
    short = [
        found[2] if found and affix == (prefix, suffix) else value
        for value, found, affix in zip(values, matches, affixes, strict=True)
    ]
    # Among shortened versions, a whole "4" would read as 3.4.
    if sum(text[0].isdigit() for text in short) > count:
        return "", list(values)
    return f"{prefix}{'n' if suffix else 'x'}{suffix}", short


def without_filler(values: Sequence[str]) -> list[str]:
    """Return the values without "-latest", or without a last word that they all have."""
    ends = {found[0] if (found := _SHARED_END.search(value)) else "" for value in values}
    filler = ends.pop() if len(ends) == 1 and len(values) > 1 else "-latest"
    short = [value.removesuffix(filler) or value for value in values]
    return short if len(set(short)) == len(set(values)) else list(values)


def start_of(text: str, width: int) -> str:
    """Return the longest start of the text that fits the width."""
    start = text[: max(width, 0)]
    while start and width_of(start) > width:
        start = start[:-1]
    return start

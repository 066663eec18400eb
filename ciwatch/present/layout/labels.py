"""Measures, abbreviates and cuts labels, without ever making two of them equal."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from os.path import commonprefix

from rich.cells import cell_len

_NUMBERED = re.compile(r"(.*?)(\d+[a-z]?)((?:/| of |-of-)\d+|\.x)?")
_LONGEST_PARTIAL_PREFIX = 6
_SHARED_END = re.compile(r"[-_ ][a-z]+$")


def width_of(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def cut(text: str, width: int) -> str:
    if width_of(text) <= width:
        return text
    return _start(text, width - 1).rstrip() + "…" if width > 0 else ""


def cut_apart(texts: Sequence[str], width: int) -> list[str]:
    """Cuts each text to the width, keeping the part that tells it from the others."""
    cuts = {text: cut(text, width) for text in texts}
    for attempt in (_cut_middle, _cut_to_difference, _cut_and_number):
        alike: defaultdict[str, list[str]] = defaultdict(list)
        for text, short in cuts.items():
            alike[short].append(text)
        if len(alike) == len(cuts):
            break
        clashing = [group for group in alike.values() if len(group) > 1]
        if attempt is _cut_and_number:
            # Numbered as one group, or two groups could end up with the same numbers.
            clashing = [[text for group in clashing for text in group]]
        for group in clashing:
            cuts.update(zip(group, attempt(group, width), strict=True))
    return [cuts[text] for text in texts]


def abbreviate(values: Sequence[str]) -> tuple[str, list[str]]:
    """A legend, and the values without what most of them share: "3.x" and 10, 11, 12, pypy."""
    matches = [_NUMBERED.fullmatch(value) for value in values]
    frames = [(found[1], found[3] or "") if found else ("", "") for found in matches]
    (prefix, suffix), count = Counter(frames).most_common(1)[0]
    if not (prefix or suffix) or count < 2 or 3 * count < 2 * len(values):
        return "", list(values)
    # The legend for x64 and x86 would be "xx", and one letter saves little.
    if len(prefix + suffix) < 2:
        return "", list(values)
    if count < len(values) and len(prefix) > _LONGEST_PARTIAL_PREFIX:
        return "", list(values)
    short = [
        found[2] if found and frame == (prefix, suffix) else value
        for value, found, frame in zip(values, matches, frames, strict=True)
    ]
    # Among shortened versions, a whole "4" would read as 3.4.
    if sum(text[0].isdigit() for text in short) > count:
        return "", list(values)
    return f"{prefix}{'n' if suffix else 'x'}{suffix}", short


def without_filler(values: Sequence[str]) -> list[str]:
    """Drops "-latest", or a last word that all the values have."""
    ends = {found[0] if (found := _SHARED_END.search(value)) else "" for value in values}
    filler = ends.pop() if len(ends) == 1 and len(values) > 1 else "-latest"
    short = [value.removesuffix(filler) or value for value in values]
    return short if len(set(short)) == len(set(values)) else list(values)


def _start(text: str, width: int) -> str:
    start = text[: max(width, 0)]
    while start and width_of(start) > width:
        start = start[:-1]
    return start


def _end(text: str, width: int) -> str:
    end = text[-width:] if width > 0 else ""
    while end and width_of(end) > width:
        end = end[1:]
    return end


def _cut_middle(texts: list[str], width: int) -> list[str]:
    head = (width - 1) // 3
    return [
        text if width_of(text) <= width else f"{_start(text, head)}…{_end(text, width - 1 - head)}"
        for text in texts
    ]


def _cut_to_difference(texts: list[str], width: int) -> list[str]:
    shared = len(commonprefix(texts))  # noqa: RUF071 (characters are meant, not path components)
    head = _start(texts[0], min(shared, (width - 1) // 3))
    return [cut(f"{head}…{text[shared:]}", width) for text in texts]


def _cut_and_number(texts: list[str], width: int) -> list[str]:
    tags = [f"…{number}" for number in range(1, len(texts) + 1)]
    return [_end(_start(text, width - len(tag)) + tag, width) for text, tag in zip(texts, tags, strict=True)]

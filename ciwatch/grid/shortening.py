"""Cuts a set of labels to a width: what they share goes first, and no two come out equal."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from os.path import commonprefix

from ciwatch.grid.labels import cut, start_of, width_of

_BREAK = re.compile(r"((?:[ ,/·•-]|(?<!x86)_)+)")
_MAX_WORDS = 32


def cut_distinct(texts: Sequence[str], width: int) -> list[str]:
    """Cut the texts to the width and keep them distinct. Whole words give way to "…" where possible."""
    if all(width_of(text) <= width for text in texts):
        return list(texts)
    pieces = {text: _BREAK.split(text, _MAX_WORDS) for text in texts}
    starts = _sharing([parts[::2] for parts in pieces.values()])
    ends = _sharing([parts[::-2] for parts in pieces.values()])
    cuts = {
        text: text if width_of(text) <= width else _shortened(parts, width, starts[at], ends[at])
        for at, (text, parts) in enumerate(pieces.items())
    }
    for group in _clashes(cuts):
        cuts.update(zip(group, _cut_to_difference(group, width), strict=True))
    # Numbered as one group, or two groups could end up with the same numbers.
    for number, text in enumerate([text for group in _clashes(cuts) for text in group], 1):
        tag = f"…{number}"
        cuts[text] = start_of(text, width - len(tag)) + tag[-width:]
    return [cuts[text] for text in texts]


def _sharing(rows: Sequence[Sequence[str]]) -> list[list[int]]:
    """Return, for each row, how many rows start with its first 0, 1, 2 … words."""
    nodes: dict[tuple[int, str], int] = {}
    walks = []
    for row in rows:
        walk = [-1]
        for word in row:
            walk.append(nodes.setdefault((walk[-1], word), len(nodes)))
        walks.append(walk)
    counts = Counter(node for walk in walks for node in walk)
    return [[counts[node] for node in walk] for walk in walks]


def _shortened(pieces: list[str], width: int, sharing_start: list[int], sharing_end: list[int]) -> str:
    """Shorten one label, whose `pieces` are its words with the separators between them."""
    count = len(sharing_start) - 1
    kept = [True] * count
    first_unique = next((at for at in range(count) if sharing_start[at + 1] == 1), count)
    for at in _shared_words(first_unique, sharing_start, sharing_end):
        kept[at] = False
        if width_of(text := _joined(pieces, kept)) <= width:
            return text
    # The end goes next, but never the first word that no other label shares.
    for at in range(min(first_unique, count - 1)):
        if width_of(_joined(pieces, kept[: first_unique + 1])) + (first_unique + 1 < count) <= width:
            break
        kept[at] = False
    return cut(_joined(pieces, kept), width)


def _shared_words(first_unique: int, sharing_start: list[int], sharing_end: list[int]) -> Iterator[int]:
    """Yield the indices of the words to drop: a shared ending, then a shared start.

    A word of the start is kept if another label branches off at it.
    """
    count = len(sharing_start) - 1
    for at in range(count - 1, first_unique, -1):
        if sharing_end[count - at] == 1:
            break
        yield at
    droppable = [at for at in range(first_unique) if sharing_start[at + 1] == sharing_start[at]]
    # A label that is wholly the start of another keeps its first and last words.
    yield from droppable[1:-1] if len(droppable) == count else droppable


def _joined(pieces: list[str], kept: list[bool]) -> str:
    """Join the kept words, with one "…" for each stretch of dropped ones."""
    parts = []
    after_gap = False
    for at, is_kept in enumerate(kept):
        if is_kept:
            parts.append(pieces[2 * at] if after_gap or not at else pieces[2 * at - 1] + pieces[2 * at])
        elif not after_gap:
            parts.append("…")
        after_gap = not is_kept
    return "".join(parts)


def _clashes(cuts: dict[str, str]) -> list[list[str]]:
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for text, short in cuts.items():
        alike[short].append(text)
    return [group for group in alike.values() if len(group) > 1]


def _cut_to_difference(texts: list[str], width: int) -> list[str]:
    """Cut the shared start of the texts, so that their first difference shows."""
    shared = len(commonprefix(texts))  # noqa: RUF071 (characters are meant, not path components)
    head = start_of(texts[0], min(shared, (width - 1) // 3))
    return [text if width_of(text) <= width else cut(f"{head}…{text[shared:]}", width) for text in texts]

"""Remembers which blocks of a log hold a failure keyword, so that all searches for one share a pass."""

from collections.abc import Iterable, Iterator
from weakref import WeakKeyDictionary

from ciwatch.logs.file import LogFile

# Parts of "fail" and "error", chosen to match their usual spellings.
KEYWORDS = (b"ail", b"AIL", b"rror", b"ERROR")
# A log is looked through in parts, since the step that failed may be little of it.
_PART_LINES = 20_000

# For each part, the first line of each block that has a keyword, and the keywords that it has.
_Part = dict[int, list[bytes]]
_parts: WeakKeyDictionary[LogFile, dict[int, _Part]] = WeakKeyDictionary()


def blocks_with(
    log: LogFile, keywords: Iterable[bytes], start: int, stop: int
) -> Iterator[tuple[int, bytes]]:
    """Yield those of `log.blocks(start, stop)` that hold one of `keywords`, which must be in `KEYWORDS`."""
    wanted, parts = frozenset(keywords), _parts.setdefault(log, {})
    last = -1
    for part_start in range(start - start % _PART_LINES, stop, _PART_LINES) if start < stop else ():
        if part_start not in parts:
            parts[part_start] = _keywords_by_block(log, part_start)
        for first, found in parts[part_start].items():
            # A block may reach into the next part, which then lists it too.
            if last < first < stop and not wanted.isdisjoint(found):
                last = first
                number = max(first, start)
                yield from (block for block in log.blocks(number, number + 1) if block[0] == first)


def _keywords_by_block(log: LogFile, start: int) -> _Part:
    # One letter is found ten times as fast as a word, and ordinary output often lacks a capital altogether.
    return {
        first: found
        for first, block in log.blocks(start, start + _PART_LINES)
        if (found := [keyword for keyword in KEYWORDS if keyword[-1] in block and keyword in block])
    }

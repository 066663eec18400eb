"""Literal search that ignores case, colour codes and timestamps, one block at a time."""

import re
from array import array
from collections.abc import Callable, Iterator, Sequence

from ciwatch.logs.file import LogFile

_ESCAPE = re.compile(rb"\x1b\[[0-9;:?]{0,64}[a-z]")
_PREFIX = re.compile(rb"(?:(?:\xef\xbb\xbf)?\d{4}-\d\d-\d\dt[\d:.]{8,18}z ?){0,2}")
_PREFIX_BYTES = b"0123456789-:.tz "
_HIDDEN_MARKERS = re.compile(rb"##\[(?:group\]|endgroup\]|end-action .*|start-action display=)|;id=.*\]")
_LOWER = bytes(range(256)).lower()
_ESCAPE_BYTES = b"\x1b^[0123456789;:mMkK"


def search(log: LogFile, needle: str, cancelled: Callable[[], bool] = lambda: False) -> Sequence[int]:
    """The numbers of the lines that hold `needle`; those found so far once `cancelled` says so."""
    found = array("I")
    wanted = needle.lower().encode(errors="replace")
    if not wanted:
        return found
    outline = wanted.translate(None, _ESCAPE_BYTES)
    for first, block in log.blocks():
        if cancelled():
            break
        if not needle.isascii():
            block = block.decode(errors="replace").lower().encode()
        # Deleting every byte that a colour code can hold, on both sides, rules most blocks out in a
        # fraction of the time that removing the codes takes.
        if outline in block.translate(_LOWER, _ESCAPE_BYTES):
            found.extend(_matching_lines(block.lower(), wanted, first))
    return found


def _matching_lines(block: bytes, wanted: bytes, first: int) -> list[int]:
    block = _ESCAPE.sub(b"", block.replace(b"^[[", b"\x1b["))
    if b"##[" in block:
        block = _HIDDEN_MARKERS.sub(b"", block)
    lines = enumerate(block.split(b"\n"), first)
    # Only a needle that is all stamp up to its first space can match within one.
    if wanted.split(b" ")[0].strip(_PREFIX_BYTES):
        return [number for number, line in lines if line.find(wanted) >= 0]
    return [
        number
        for number, line in lines
        if line.find(wanted) >= 0 and (prefix := _PREFIX.match(line)) and line.find(wanted, prefix.end()) >= 0
    ]


def occurrences(text: str, needle: str) -> Iterator[tuple[int, int]]:
    """Where `needle` is within one line's text, for highlighting."""
    if needle:
        for found in re.finditer(re.escape(needle), text, re.IGNORECASE):
            yield found.span()

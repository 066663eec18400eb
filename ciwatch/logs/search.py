"""Literal search that ignores case, colour codes and timestamps, one block at a time."""

import re
from array import array
from collections.abc import Iterator, Sequence

from ciwatch.logs.file import LogFile

_ESCAPE = re.compile(rb"\x1b\[[0-9;:?]{0,64}[a-z]")
_COMMON_ESCAPES = 4
_PREFIX = re.compile(r"(?:(?:\xef\xbb\xbf)?\d{4}-\d\d-\d\dt[\d:.]{8,18}z ?){0,2}")
_STAMP_CHARACTERS = "0123456789-:.tz "
_HIDDEN_MARKERS = re.compile(
    rb"##\[(?:group\]|endgroup\]|end-action .*|start-action display=)|;id=[\w.-]{1,200}\]"
)
_LOWER = bytes(range(256)).lower()
_ESCAPE_BYTES = b"\x1b^[0123456789;:mMkK"


def search(log: LogFile, needle: str) -> Sequence[int]:
    """Return the numbers of the lines that hold `needle`."""
    found = array("I")
    wanted = needle.lower().encode(errors="replace")
    if not wanted:
        return found
    stripped_needle = wanted.translate(None, _ESCAPE_BYTES)
    hits: list[int] = []
    for first, block in log.blocks():
        if not needle.isascii():
            block = block.decode(errors="replace").lower().encode()
        # Deleting every byte that a colour code can hold, on both sides, rules most blocks out in a
        # fraction of the time that removing the codes takes. It is skipped while matches keep coming.
        if hits or stripped_needle in block.translate(_LOWER, _ESCAPE_BYTES):
            hits = _matching_lines(block.lower(), wanted, first)
            found.extend(hits)
    return found


def _matching_lines(block: bytes, wanted: bytes, first: int) -> list[int]:
    block = _without_escapes(block.replace(b"^[[", b"\x1b[") if b"^" in block else block)
    if b"#" in block:
        block = _HIDDEN_MARKERS.sub(b"", block)
    # Latin-1 keeps the bytes as they are, and `in` is several times faster on str than on bytes.
    needle = wanted.decode("latin-1")
    lines = enumerate(block.decode("latin-1").split("\n"), first)
    # Only a needle that is all stamp up to its first space can match within one.
    if needle.split(" ")[0].strip(_STAMP_CHARACTERS):
        return [number for number, line in lines if needle in line]
    return [
        number
        for number, line in lines
        if needle in line and (prefix := _PREFIX.match(line)) and needle in line[prefix.end() :]
    ]


def _without_escapes(block: bytes) -> bytes:
    """Remove colour codes. A log has few distinct ones, so cutting out each beats an expression for all."""
    for _ in range(_COMMON_ESCAPES):
        if b"\x1b" not in block or not (found := _ESCAPE.search(block)):
            return block
        block = b"".join(block.split(found[0]))
    return _ESCAPE.sub(b"", block)


def occurrences(text: str, needle: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each `needle` within one line's text, for highlighting."""
    if needle:
        for found in re.finditer(re.escape(needle), text, re.IGNORECASE):
            yield found.span()

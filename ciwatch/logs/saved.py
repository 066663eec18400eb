"""Turns a log as people save it back into the form that GitHub serves."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from ciwatch.logs import file
from ciwatch.model.errors import UsageError
from ciwatch.model.text import clean

_CHUNK_BYTES = 256 * 1024
_BINARY_FORMATS = {
    (b"PK\x03\x04", b"PK\x05\x06"): "a zip archive: unpack it and pass one job's text file",
    (b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh9"): "compressed: unpack it and pass the text file",
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"%PDF-"): "an image or a PDF: pass the job's raw log instead",
}
_NOT_TEXT = re.compile("[\x00-\x06\x0e-\x1a\ufffd]")
_STAMP = r"\ufeff?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d"
_COLUMNS = re.compile(rf"(?!{_STAMP})([^\t\n]{{1,500}}\t[^\t\n]{{1,500}}\t)({_STAMP})?")


def import_saved(source: BinaryIO, destination: Path, name: str) -> None:
    """Streams `source`, which may be a pipe, to `destination`. Messages call it `name`."""
    name = clean(name)
    has_text = False
    columns = _GhColumns()
    with destination.open("w", encoding="utf-8", newline="") as output:
        for text in _whole_lines(_decoded(source, name)):
            text = columns.remove(text)
            has_text = has_text or bool(text.replace("\ufeff", "").strip())
            output.write(text)
    if not has_text:
        raise UsageError(f"{name} is empty: save the job's log again once the job has ended.")


def _decoded(source: BinaryIO, name: str) -> Iterator[str]:
    head = b""
    while len(head) < _CHUNK_BYTES and (more := source.read(_CHUNK_BYTES)):
        head += more
    for signatures, advice in _BINARY_FORMATS.items():
        if head.startswith(signatures):
            raise UsageError(f"{name} is {advice}.")
    # JSON's rule for telling UTF-8, -16 and -32 apart, by BOM or by zero bytes, fits any text that
    # starts in ASCII.
    encoding = json.detect_encoding(head)
    sample = head.decode(encoding, errors="replace")
    if len(_NOT_TEXT.findall(sample)) > len(sample) / 5:
        raise UsageError(f"{name} is not text: pass the job's raw log instead.")
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), translate=True)
    size = 0
    for data in chain([head], iter(lambda: source.read(_CHUNK_BYTES), b"")):
        size += len(data)
        if size > file.MAX_BYTES:
            raise file.too_large(name)
        yield decoder.decode(data)
    yield decoder.decode(b"", final=True)


def _whole_lines(chunks: Iterator[str]) -> Iterator[str]:
    """The same text cut at line ends, except within a line too long to hold."""
    rest = ""
    for chunk in chunks:
        text = rest + chunk
        cut = text.rfind("\n") + 1 or (len(text) if len(text) > _CHUNK_BYTES else 0)
        yield text[:cut]
        rest = text[cut:]
    yield rest


class _GhColumns:
    """Removes the job and step that `gh run view --log` puts before each line.

    Tabs alone prove nothing, as `go test` prints them too: a timestamp must follow, or gh's own
    placeholder for a step must be there, or the log must begin with lines that all share the columns.
    """

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._everywhere: bool | None = None

    def remove(self, text: str) -> str:
        if self._everywhere is None and text:
            first = [_COLUMNS.match(line) for line in text.split("\n", 5)[:5] if line]
            self._everywhere = len(first) > 2 and all(first) and len({m[1] for m in first if m}) == 1
        return "\n".join(map(self._bare, text.split("\n"))) if "\t" in text else text

    def _bare(self, line: str) -> str:
        found = _COLUMNS.match(line)
        if found and found[2] and len(self._known) < 10_000:
            self._known.add(found[1])
        if found and (self._everywhere or found[1] in self._known or "\tUNKNOWN STEP\t" in found[1]):
            return line[found.end(1) :]
        return line

"""Reads untrusted XML as a stream of elements, in bounded time and memory."""

import re
from collections.abc import Collection, Iterator
from itertools import chain
from typing import BinaryIO
from xml.parsers import expat

from msgspec import Struct

from ciwatch.logs.decoding import decode
from ciwatch.logs.scanning import yield_or_cancel
from ciwatch.model.errors import TooLargeError, UsageError
from ciwatch.model.text import clean_block

MAX_BYTES = 100_000_000
MAX_ELEMENTS = 1_000_000
MAX_DEPTH = 100
# Expat holds a whole tag in memory, and each name that it has seen.
MAX_TAG_BYTES = 4_000_000
MAX_NAMES = 1000
# Of a longer text, this much is kept of its start and of its end, where pytest puts the exception.
KEPT_CHARACTERS = 8000
_CHUNK_BYTES = 64 * 1024
# Runners copy colour codes and worse into their reports, which XML forbids even as references.
_CONTROLS = dict.fromkeys([*range(9), 11, 12, *range(14, 32)], "") | {27: "␛"}
_FORBIDDEN_REFERENCE = re.compile(
    r"&#(?:0{0,6}(?:(?P<escape>27)|[0-8]|1[124-9]|2\d|3[01]|5(?:5[3-9]|6\d|7[0-3])\d\d|6553[45])"
    r"|x0{0,6}(?i:(?P<hex>1b)|[0-8bcef]|1[\da-f]|d[89a-f][\da-f]{2}|fff[ef]));"
)
_LONGEST_REFERENCE = 16
_SPELLED_ESCAPE = re.compile(r"(?:␛|&?#x1B;?|&(?:amp)?#27;|\\u001[bB]|\ufffd)(?=\[[\d;]{0,40}m)|␛")
_ELSEWHERE = "open it in another program"


class OtherFormatError(Exception):
    """The stream is not XML, or has another root."""


class Element(Struct, eq=False):
    """An XML element, with the `start` and `end` of its text.

    It knows its parent and not its children, so that it is freed once it has been read.
    """

    tag: str
    attributes: dict[str, str]
    parent: "Element | None"
    start: str = ""
    end: str = ""

    def get(self, attribute: str) -> str:
        """Return an attribute without control characters, or "" if it is absent."""
        return _safe(self.attributes.get(attribute, ""))

    @property
    def text(self) -> str:
        return _safe(self.start + self.end)

    def ancestors(self) -> Iterator["Element"]:
        element = self.parent
        while element:
            yield element
            element = element.parent


def elements(stream: BinaryIO, name: str, roots: Collection[str]) -> Iterator[Element]:
    """Yield the root as it opens, and then each element as it closes."""
    chunks = decode(_read_chunks(stream, name), is_xml=True)
    head = next(chunks).lstrip("\ufeff \t\r\n")
    parser = _BoundedParser(name, roots)
    try:
        for text in _allowed(chain([head], chunks)):
            yield from parser.feed(text)
            yield_or_cancel()
        yield from parser.feed("", is_last=True)
    except expat.ExpatError as error:
        if not parser.has_root and not _mentions(roots, head):
            raise OtherFormatError from error
        raise UsageError(
            f"{name} is broken at line {error.lineno:,} ({expat.ErrorString(error.code)}): "
            "check that the tests ran to their end, or read the job's log."
        ) from error
    except _DeclarationError as error:
        if not _mentions(roots, head):
            raise OtherFormatError from error
        raise UsageError(
            f"{name} declares XML entities or attributes, which no test runner does: read the job's log."
        ) from error


class _DeclarationError(Exception):
    """The XML declares entities or attributes, which can make a small file expand without limit."""


class _BoundedParser:
    """An incremental XML parser that raises an error as soon as the input passes a limit."""

    def __init__(self, name: str, roots: Collection[str]) -> None:
        self._name, self._roots = name, roots
        self.has_root = False
        self._open: Element | None = None
        self._ready: list[Element] = []
        self._depth = self._count = self._fed = 0
        self._names: dict[str, str] = {}
        self._expat = expat.ParserCreate(intern=self._names)
        self._expat.buffer_text = True
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._expat.CharacterDataHandler = self._text
        self._expat.EntityDeclHandler = self._expat.AttlistDeclHandler = self._declaration

    def feed(self, text: str, is_last: bool = False) -> list[Element]:
        self._expat.Parse(text, is_last)
        self._fed += len(text.encode())
        if not self.has_root and self._fed > _CHUNK_BYTES:
            raise OtherFormatError
        if self._fed - self._expat.CurrentByteIndex > MAX_TAG_BYTES:
            raise _limit_error(self._name, f"has a tag of over {MAX_TAG_BYTES / 1e6:g} MB")
        if self._count > MAX_ELEMENTS:
            raise _limit_error(self._name, f"has over {MAX_ELEMENTS:,} elements")
        if len(self._names) > MAX_NAMES:
            raise _limit_error(self._name, f"has over {MAX_NAMES:,} kinds of element and attribute")
        ready, self._ready = self._ready, []
        return ready

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        self._count += 1
        if self._depth > MAX_DEPTH:
            raise _limit_error(self._name, f"is nested over {MAX_DEPTH} deep")
        for key, value in attributes.items():
            if len(value) > KEPT_CHARACTERS:
                attributes[key] = value[:KEPT_CHARACTERS]
        self._open = Element(tag.rpartition(":")[2], attributes, self._open)
        if not self.has_root:
            if self._open.tag not in self._roots:
                raise OtherFormatError
            self.has_root = True
            self._ready.append(self._open)

    def _end(self, tag: str) -> None:
        assert self._open
        self._ready.append(self._open)
        self._open = self._open.parent
        self._depth -= 1

    def _text(self, text: str) -> None:
        element = self._open
        assert element
        room = KEPT_CHARACTERS - len(element.start)
        element.start += text[:room]
        if len(text) > room:
            element.end = (element.end + text[room:])[-KEPT_CHARACTERS:]

    def _declaration(self, *details: object) -> None:
        raise _DeclarationError


def _limit_error(name: str, excess: str) -> TooLargeError:
    return TooLargeError(f"{name} {excess}, the most that ciwatch reads of a test report: {_ELSEWHERE}.")


def _mentions(roots: Collection[str], head: str) -> bool:
    """Return whether XML that failed before its root was going to be a report."""
    return head.startswith("<") and bool(re.search(rf"<(?:!DOCTYPE )?(?:{'|'.join(roots)})\b", head))


def _read_chunks(stream: BinaryIO, name: str) -> Iterator[bytes]:
    """Yield the stream's bytes up to the size limit. The first chunk is full, as it must hold the root."""
    head = b""
    while len(head) < _CHUNK_BYTES and (more := stream.read(_CHUNK_BYTES - len(head))):
        head += more
    size = 0
    for data in chain([head], iter(lambda: stream.read(_CHUNK_BYTES), b"")):
        size += len(data)
        if size > MAX_BYTES:
            raise _limit_error(name, f"is over {MAX_BYTES / 1e6:g} MB")
        yield data


def _allowed(chunks: Iterator[str]) -> Iterator[str]:
    """Yield the text without the characters that XML forbids."""
    rest = ""
    for chunk in chunks:
        text = rest + chunk
        cut = text.find("&", max(len(text) - _LONGEST_REFERENCE, 0))
        cut = text.rfind("&") if cut >= 0 else len(text)
        text, rest = text[:cut], text[cut:]
        yield _without_forbidden(text)
    yield _without_forbidden(rest)


def _without_forbidden(text: str) -> str:
    # One search for each character is several times faster than an expression for all of them.
    for code, replacement in (*_CONTROLS.items(), (0xFFFE, ""), (0xFFFF, "")):
        if chr(code) in text:
            text = text.replace(chr(code), replacement)
    return _FORBIDDEN_REFERENCE.sub(lambda found: "␛" if found.lastgroup else "", text)


def _safe(text: str) -> str:
    return clean_block(_SPELLED_ESCAPE.sub("\x1b", text))

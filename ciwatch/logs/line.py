"""Parses one line of a log into its stamp, marker, text and colours. Other controls are dropped."""

import re
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from ciwatch.model.text import clean_block
from ciwatch.model.values import Value

MAX_LINE_CHARACTERS = 4000
CLIP_MARK = " … [line clipped]"
_TAB_WIDTH = 4


class Marker(StrEnum):
    """The runner's tag at the start of a line, such as `##[error]`."""

    NONE = ""
    GROUP = "group"
    END_GROUP = "endgroup"
    ERROR = "error"
    WARNING = "warning"
    NOTICE = "notice"
    DEBUG = "debug"
    COMMAND = "command"
    SECTION = "section"
    START_ACTION = "start-action"
    END_ACTION = "end-action"


# An index into the 256-colour palette, or red, green and blue.
Colour = int | tuple[int, int, int]


class AnsiStyle(NamedTuple):
    """The colours and attributes that ANSI codes have set."""

    foreground: Colour | None = None
    background: Colour | None = None
    bold: bool = False
    dim: bool = False
    italic: bool = False
    underline: bool = False


class Span(NamedTuple):
    """A range of a line's characters that have one `AnsiStyle`."""

    start: int
    end: int
    paint: AnsiStyle


class Line(Value):
    """One line of a log: its timestamp, marker, plain text and coloured spans."""

    stamp: str
    marker: Marker
    text: str
    spans: tuple[Span, ...] = ()
    clipped: bool = False

    @property
    def time(self) -> float | None:
        """Return the timestamp in seconds since the epoch, or None if the line has none."""
        try:
            return datetime.fromisoformat(self.stamp).timestamp()
        except ValueError:
            return None


_STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?Z"
_PREFIX = re.compile(
    rf"\ufeff?(?:({_STAMP})(?: |$)(?:\ufeff?{_STAMP}(?: |$))?)?"
    r"(?:##\[(group|endgroup|error|warning|notice|debug|command|section)\]"
    r"|\[(command)\]|##\[(start-action|end-action) )?"
)
_MARKERS: dict[str | None, Marker] = {None: Marker.NONE, **{marker.value: marker for marker in Marker}}
_SGR = re.compile(r"\x1b\[([0-9;:]{0,64})m")
# gh writes ESC as "^[". The letters are few so that a regular expression such as ^[[a-z] survives.
_SPELLED_ESCAPE = re.compile(r"\^\[(?=\[[0-9;?]{0,64}[mKJGHABCDhl]|\(B|\]8;)")
_ACTION_NAME = re.compile(r"display=([^;\]]*)")
_PLAIN = AnsiStyle()
_ATTRIBUTES = {1: "bold", 2: "dim", 3: "italic", 4: "underline"}
_ATTRIBUTE_RESETS = {22: ("bold", "dim"), 23: ("italic",), 24: ("underline",)}


def parse_line(raw: str, *, colours: bool = True) -> Line:
    """Parse a line that has no line ending. Without `colours` the text is the same, and comes faster."""
    prefix = _PREFIX.match(raw)
    assert prefix, "every part of the prefix is optional"
    marker = _MARKERS[prefix[2] or prefix[3] or prefix[4]]
    text = raw[prefix.end() :]
    if marker is Marker.START_ACTION or marker is Marker.END_ACTION:
        name = _ACTION_NAME.match(text)
        text = name[1].replace("%3B", ";").replace("%5D", "]").replace("%25", "%") if name else ""
    if "^[" in text:
        text = _SPELLED_ESCAPE.sub("\x1b", text)
    spans: tuple[Span, ...] = ()
    if not text.isprintable():
        if "\b" in text or (colours and "\x1b" in text):
            text, spans = _painted(text)
        else:
            text = clean_block(_SGR.sub("", text))
    clipped = len(text) > MAX_LINE_CHARACTERS
    if clipped:
        text = text[:MAX_LINE_CHARACTERS] + CLIP_MARK
        spans = tuple(
            span._replace(end=min(span.end, MAX_LINE_CHARACTERS))
            for span in spans
            if span.start < MAX_LINE_CHARACTERS
        )
    return Line(prefix[1] or "", marker, text, spans, clipped)


def _painted(raw: str) -> tuple[str, tuple[Span, ...]]:
    pieces: list[str] = []
    spans: list[Span] = []
    paint, length = _PLAIN, 0
    for position, part in enumerate(_SGR.split(raw)):
        if position % 2:
            paint = _repaint(paint, part)
        elif part:
            # The padding keeps tab stops in their place across a change of colour.
            column = length % _TAB_WIDTH
            piece = clean_block(" " * column + _erase_backspaces(part))[column:]
            if piece and paint != _PLAIN:
                spans.append(Span(length, length + len(piece), paint))
            pieces.append(piece)
            length += len(piece)
            if length > MAX_LINE_CHARACTERS:
                break
    return "".join(pieces), tuple(spans)


def _erase_backspaces(text: str) -> str:
    if "\b" not in text:
        return text
    kept: list[str] = []
    for character in text:
        if character != "\b":
            kept.append(character)
        elif kept:
            kept.pop()
    return "".join(kept)


@lru_cache(maxsize=512)
def _repaint(paint: AnsiStyle, parameters: str) -> AnsiStyle:
    state = paint._asdict()
    codes = iter([int(code or 0) for code in re.split("::?|;", parameters)])
    for code in codes:
        layer = "foreground" if code // 10 in (3, 9) else "background"
        if code == 0:
            state = _PLAIN._asdict()
        elif code in _ATTRIBUTES:
            state[_ATTRIBUTES[code]] = True
        elif code in _ATTRIBUTE_RESETS:
            state.update(dict.fromkeys(_ATTRIBUTE_RESETS[code], False))
        elif 30 <= code <= 37 or 40 <= code <= 47:
            state[layer] = code % 10
        elif 90 <= code <= 97 or 100 <= code <= 107:
            state[layer] = code % 10 + 8
        elif code in (39, 49):
            state[layer] = None
        elif code in (38, 48):
            mode = next(codes, 0)
            if mode == 5:
                state[layer] = min(next(codes, 0), 255)
            elif mode == 2:
                state[layer] = tuple(min(next(codes, 0), 255) for _ in range(3))
    return AnsiStyle(**state)

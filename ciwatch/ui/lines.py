"""Fits spans of text to a width."""

import re
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from ciwatch.wording.marks import Span

_CONSOLE = Console(color_system=None)
_JOINT = re.compile(r"(?<=\w[/\\._:,])(?=\w)")
# Rich takes it for a space, and gives it no width.
_BREAK = "\x1f"


def width_of(spans: Sequence[Span]) -> int:
    return sum(cell_len(text) for text, _ in spans)


def cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)) + "…"[: max(width, 0)]


def cut_middle(text: str, width: int) -> str:
    """Shorten the text in its middle, which suits names, as they tend to differ at their ends."""
    if cell_len(text) <= width or width < 12:
        return cut(text, width)
    head = cut(text, width * 2 // 5)
    return head + set_cell_size(text[::-1], width - cell_len(head))[::-1]


def padded(text: str, width: int) -> str:
    return set_cell_size(text, max(width, 0))


def spread(left: Sequence[Span], right: Sequence[Span], width: int) -> list[Span]:
    """Put `right` at the right edge of a line, and cut `left` to leave it room."""
    room = width - width_of(right) - bool(right)
    spans = []
    for text, role in left:
        if room > 0:
            spans.append((cut(text, room), role))
            room -= cell_len(spans[-1][0])
    return [*spans, (" " * (max(room, 0) + (1 if right else 0)), ""), *right]


def wrap(text: str, width: int, hang: int = 0) -> list[str]:
    """Wrap the text, keeping its indents. Later lines are indented by `hang` more."""
    width = max(width, 8)
    lines = []
    for paragraph in text.split("\n"):
        if cell_len(paragraph) <= width:
            lines.append(paragraph.rstrip())
            continue
        words = paragraph.lstrip(" ")
        indent = " " * min(len(paragraph) - len(words), width // 3)
        room = max(width - len(indent) - hang, 2)
        # A path or a dotted name that is too long for a line breaks between its parts.
        words = re.sub(rf"\S{{{room + 1},}}", lambda word: _JOINT.sub(_BREAK, word[0]), words)
        first, *rest = (line.plain.replace(_BREAK, "").rstrip() for line in Text(words).wrap(_CONSOLE, room))
        lines += [indent + first, *(indent + " " * hang + each for each in rest)]
    return lines


def meter(share: float, width: int, role: str) -> list[Span]:
    """Draw a progress bar. The part that is done is heavy, so that it reads without colour."""
    done = round(max(0.0, min(share, 1.0)) * width)
    return [("━" * done, role), ("─" * (width - done), "faint")]

"""Lines that have their contents but not yet their position in a layout."""

from typing import NamedTuple

from msgspec import Struct, field

from ciwatch.grid.layout import Label

# Text starts under the section's title; a cursor's mark may stand one column before it.
INDENT = 3


class CellSpan(NamedTuple):
    """The horizontal extent of one job on a line."""

    x: int
    width: int
    job: int
    duration_x: int


class LineBuilder(Struct):
    """A line under construction. A `pinned` title or header stays in view while its block scrolls."""

    labels: list[Label] = field(default_factory=list)
    cells: list[CellSpan] = field(default_factory=list)
    implied: list[Label] = field(default_factory=list)
    pinned: bool = False

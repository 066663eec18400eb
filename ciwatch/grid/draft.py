"""Lines that have their contents but not yet their place on a sheet."""

from typing import NamedTuple

from msgspec import Struct, field

from ciwatch.grid.sheet import Label

# Text starts under the section's title; a cursor's mark may stand one column before it.
INDENT = 3


class Cell(NamedTuple):
    x: int
    width: int
    job: int
    duration_x: int


class Draft(Struct):
    """`pinned` marks a title or header, which stays in view over the lines of its block."""

    labels: list[Label] = field(default_factory=list)
    cells: list[Cell] = field(default_factory=list)
    implied: list[Label] = field(default_factory=list)
    pinned: bool = False

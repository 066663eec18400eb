"""Lays a run's jobs out as lines of text. Job states are no input, so nothing moves when they change.

`compose.lay_out` and `compose.fit` take sections of job names (`section`) through these steps:

1. `blocks` sorts each section's jobs into matrices and lists, and `stacking` joins similar matrices.
2. `table` lists the ways to split a matrix's axes between rows and columns.
3. `sizing` picks one split, then fits its labels (`labels`, `shortening`) and columns to the width.
4. `panel` draws a section into `line_builder` lines: its grids with `draw`, and its lists with `lists`.
5. `compose` picks the density and stacks the sections into a `layout`, over which a cursor can move.
"""

from ciwatch.grid.compose import fit, lay_out
from ciwatch.grid.layout import GridCell, GridLayout, GridLine, Label, LabelRole
from ciwatch.grid.section import Density, GridSection

__all__ = [
    "Density",
    "GridCell",
    "GridLayout",
    "GridLine",
    "GridSection",
    "Label",
    "LabelRole",
    "fit",
    "lay_out",
]

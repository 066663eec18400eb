"""Lays a run's jobs out as lines of text. Job states are no input, so nothing moves when they change.

`compose.lay_out` and `compose.fit` take sections of job names (`section`) through these steps:

1. `blocks` sorts each section's jobs into matrices and lists, and `stacking` joins similar matrices.
2. `table` lists the ways to split a matrix's axes between rows and columns.
3. `sizing` picks one split, then fits its labels (`labels`, `shortening`) and columns to the width.
4. `panel` draws a section into `line_builder` lines: its grids with `draw`, and its lists with `lists`.
5. `compose` picks the density and stacks the sections into a `layout`, over which a cursor can move.

The densities are `FULL` (minutes and seconds), `BRIEF` (minutes), `GLYPH` (no duration, and one line for a
small workflow) and `TIGHT` (no blank lines either). The roomiest that needs no scrolling is used, or else the
roomiest within 1.3 times the lines of the tightest. `FULL` gives way where it would cut a name or wrap a
grid.

Each split costs its lines at a width of 74, with penalties for holes, cut labels, long headers and wrapping.
With more than 100 jobs, the cost is that of cells without durations. When jobs appear, the earlier split
stays until it costs 1.6 times the best. A grid that is too wide wraps, and becomes a list where no two
columns fit side by side.

Single jobs, sparse matrices and those with one axis are lists, with shared tab stops. Long single names go
last, and a matrix keeps its order. One-axis matrices over the same values become the rows of one grid. A
title is the words that the names share, or else what they run over, and `(plain)` labels jobs that lack a
value. Headers drop what they share, and `-latest` when room is short. A long label loses shared words first
and then its end, and different labels never come out equal. Up and down visit every line that has a job, and
return to their column after a hole.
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

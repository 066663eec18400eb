"""A finished layout, and how a cursor moves over it."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Mapping, Sequence
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from rich.cells import cell_len

from ciwatch.grid.section import Density
from ciwatch.model.values import Value

_USUAL_COUNTS_WIDTH = 24


class LabelRole(Enum):
    """What a label is, which decides how it is styled."""

    FOLD = "fold"
    SECTION_TITLE = "section-title"
    FAMILY_TITLE = "family-title"
    AXIS_NAME = "axis-name"
    COLUMN_HEADER = "column-header"
    ROW_HEADER = "row-header"
    JOB_NAME = "job-name"


class Label(NamedTuple):
    """Text at a position on a line. `jobs` are the jobs whose name, or part of it, this is."""

    x: int
    text: str
    role: LabelRole
    jobs: Sequence[int] = ()


class GridCell(Value):
    """A place where the cursor can rest: a job, or a section's heading if it has no index.

    The cursor's mark goes at `x`. A heading has no glyph, and `duration_width` is 0 at the tight
    densities.
    """

    x: int
    y: int
    width: int
    section: int
    index: int | None
    glyph_x: int
    duration_x: int
    duration_width: int


class GridLine(Value):
    """One line of a layout, with its labels and cells from left to right.

    When it is the first in view, show the lines at `sticky` above it, and add `implied`: the row headers
    that it shares with a line further up. Only a heading has room for counts, unless its jobs are on it.
    """

    section: int
    labels: tuple[Label, ...] = ()
    cells: tuple[GridCell, ...] = ()
    sticky: tuple[int, ...] = ()
    implied: tuple[Label, ...] = ()
    counts_x: int = 0
    counts_width: int = 0


class ColumnChoice(NamedTuple):
    """The axes that a grid had as columns. One job's values identify them, since axes come and go."""

    job: str
    values: tuple[str, ...]
    columns: tuple[int, ...]


class GridLayout:
    """A finished layout: the lines to paint, and all their cells from first to last.

    The next layout uses `choices` to keep the same columns, and `request` to see that nothing has changed.
    """

    def __init__(
        self,
        lines: tuple[GridLine, ...],
        density: Density,
        width: int,
        choices: Mapping[Hashable, tuple[ColumnChoice, ...]],
        request: Hashable,
    ) -> None:
        self.lines = lines
        self.density = density
        self.width = width
        self.choices = choices
        self.request = request
        self.cells = tuple(cell for line in lines for cell in line.cells)
        self._by_job = {(cell.section, cell.index): cell for cell in self.cells}
        self._cursor_rows = [y for y, line in enumerate(lines) if line.cells]

    @cached_property
    def used_width(self) -> int:
        """Return the width that the contents take, which may be less than the width given."""
        ends = [cell.x + cell.width for cell in self.cells]
        ends += [label.x + cell_len(label.text) for line in self.lines for label in line.labels]
        ends += [line.counts_x + min(line.counts_width, _USUAL_COUNTS_WIDTH) for line in self.lines]
        return max(ends, default=0)

    def cell(self, section: int, index: int | None) -> GridCell | None:
        """Return a job's cell, or with no index the heading's. A folded or filtered job has none."""
        return self._by_job.get((section, index))

    def cell_at(self, x: int, y: int) -> GridCell | None:
        """Return the cell that a click hits. A heading's cell extends over its counts."""
        if not 0 <= y < len(self.lines):
            return None
        line = self.lines[y]
        if line.counts_width and 0 <= x < self.width:
            return line.cells[0]
        return next((cell for cell in line.cells if cell.x <= x < cell.x + cell.width), None)

    def move(self, cell: GridCell, dx: int, dy: int, preferred_x: int | None = None) -> GridCell:
        """Return the cell that a cursor move reaches. It skips holes and headers, and stops at the edges.

        Pass the `x` of the cell that the last sideways move reached as `preferred_x`, and the cursor
        returns to its column after a hole or a heading.
        """
        if dy:
            row = _clamp(bisect_left(self._cursor_rows, cell.y) + dy, len(self._cursor_rows))
            if self._cursor_rows[row] != cell.y:
                cell = self._closest(self._cursor_rows[row], cell.x if preferred_x is None else preferred_x)
        if dx:
            cells = self.lines[cell.y].cells
            cell = cells[_clamp(bisect_left(cells, cell.x, key=lambda other: other.x) + dx, len(cells))]
        return cell

    def near(self, y: int, x: int) -> GridCell:
        """Return the cell closest to a point, which may lie outside. The layout must have a section."""
        after = bisect_right(self._cursor_rows, y)
        around = self._cursor_rows[max(after - 1, 0) : after + 1]
        return self._closest(min(around, key=lambda row: abs(row - y)), x)

    def _closest(self, y: int, x: int) -> GridCell:
        return min(self.lines[y].cells, key=lambda cell: max(cell.x - x, x - (cell.x + cell.width - 1), 0))


def _clamp(position: int, length: int) -> int:
    return max(0, min(position, length - 1))

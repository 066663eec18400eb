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
    FOLD = "fold"
    SECTION_TITLE = "section-title"
    FAMILY_TITLE = "family-title"
    AXIS_NAME = "axis-name"
    COLUMN_HEADER = "column-header"
    ROW_HEADER = "row-header"
    JOB_NAME = "job-name"


class Label(NamedTuple):
    """`jobs` are those whose name, or part of it, this is."""

    x: int
    text: str
    role: LabelRole
    jobs: Sequence[int] = ()


class Spot(Value):
    """Where the cursor can rest: a job, or with no index a section's heading.

    The cursor's mark goes at `x`. A heading has no glyph to fill in, and no spot has a duration at the
    tight densities, where that width is 0.
    """

    x: int
    y: int
    width: int
    section: int
    index: int | None
    glyph_x: int
    duration_x: int
    duration_width: int


class Line(Value):
    """One line, with labels and spots from left to right.

    When it is the first in view, pin the lines at `sticky` above it, and add `implied`: the row headers
    that it leaves to a line further up. Only a heading has room for counts, unless its jobs are on it.
    """

    section: int
    labels: tuple[Label, ...] = ()
    spots: tuple[Spot, ...] = ()
    sticky: tuple[int, ...] = ()
    implied: tuple[Label, ...] = ()
    counts_x: int = 0
    counts_width: int = 0


class Choice(NamedTuple):
    """The axes that a grid had as columns, known by one job's values since axes come and go with jobs."""

    job: str
    values: tuple[str, ...]
    columns: tuple[int, ...]


class Sheet:
    """Lines to paint, and `spots` in reading order.

    `choices` and `request` are for the next layout: to resemble this one, or to see that it is this one.
    """

    def __init__(
        self,
        lines: tuple[Line, ...],
        density: Density,
        width: int,
        choices: Mapping[Hashable, tuple[Choice, ...]],
        request: Hashable,
    ) -> None:
        self.lines = lines
        self.density = density
        self.width = width
        self.choices = choices
        self.request = request
        self.spots = tuple(spot for line in lines for spot in line.spots)
        self._by_job = {(spot.section, spot.index): spot for spot in self.spots}
        self._stops = [y for y, line in enumerate(lines) if line.spots]

    @cached_property
    def used_width(self) -> int:
        ends = [spot.x + spot.width for spot in self.spots]
        ends += [label.x + cell_len(label.text) for line in self.lines for label in line.labels]
        ends += [line.counts_x + min(line.counts_width, _USUAL_COUNTS_WIDTH) for line in self.lines]
        return max(ends, default=0)

    def spot(self, section: int, index: int | None) -> Spot | None:
        """A job's spot, or with no index the heading's. A folded or filtered job has none."""
        return self._by_job.get((section, index))

    def spot_at(self, x: int, y: int) -> Spot | None:
        """What a click hits. A heading extends over its counts."""
        if not 0 <= y < len(self.lines):
            return None
        line = self.lines[y]
        if line.counts_width and 0 <= x < self.width:
            return line.spots[0]
        return next((spot for spot in line.spots if spot.x <= x < spot.x + spot.width), None)

    def move(self, spot: Spot, dx: int, dy: int, preferred_x: int | None = None) -> Spot:
        """Steps along a line or between lines, over holes and headers, and stops at the edges.

        Pass the `x` of the spot that the last sideways move reached as `preferred_x`, and the cursor
        returns to its column after a hole or a heading.
        """
        if dy:
            stop = _clamp(bisect_left(self._stops, spot.y) + dy, len(self._stops))
            if self._stops[stop] != spot.y:
                spot = self._closest(self._stops[stop], spot.x if preferred_x is None else preferred_x)
        if dx:
            spots = self.lines[spot.y].spots
            spot = spots[_clamp(bisect_left(spots, spot.x, key=lambda other: other.x) + dx, len(spots))]
        return spot

    def near(self, y: int, x: int) -> Spot:
        """The spot closest to a point, which may lie off the sheet. The sheet must have a section."""
        after = bisect_right(self._stops, y)
        return self._closest(min(self._stops[max(after - 1, 0) : after + 1], key=lambda at: abs(at - y)), x)

    def _closest(self, y: int, x: int) -> Spot:
        return min(self.lines[y].spots, key=lambda spot: max(spot.x - x, x - (spot.x + spot.width - 1), 0))


def _clamp(position: int, length: int) -> int:
    return max(0, min(position, length - 1))

"""Draws lists of named jobs in columns: single jobs, and families that would make a poor grid.

All the lists of a layout start their jobs on the same tab stops, so states and durations line up.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import ceil
from typing import NamedTuple

from ciwatch.grid.labels import cut, width_of
from ciwatch.grid.layout import Label, LabelRole
from ciwatch.grid.line_builder import INDENT, CellSpan, LineBuilder
from ciwatch.grid.section import Density
from ciwatch.grid.shortening import cut_distinct
from ciwatch.model.values import Value

_LEFT = INDENT - 1  # where the cursor's mark goes
_GAP = 1  # between jobs; with the room for the cursor's mark it looks like two
_SHORTEST_NAME = 8  # with less room than this, a list gives up its indent
_MAX_COLUMNS = 10
# Stops that are closer than a name this long would let lists start almost anywhere.
_NARROWEST_COLUMN = 9
# Names of a list may take several columns while no more than this share of them do.
_FEW_LONG = 0.25
# With more long names than this share, the short ones are not worth taking out of their order.
_MOST_LONG = 0.7
_MAX_LINES_BESIDE_TITLE = 3
# Up to this many jobs that are only numbered can be drawn as bare glyphs.
_MAX_UNNAMED_JOBS = 12
_COUNT = re.compile(r"#?(\d{1,3})(?:/\d+)?")


class NameList(Value, dict=True):
    """Jobs that are listed by name under an optional title. Long names go last, unless `in_order`."""

    title: str
    jobs: tuple[int, ...]
    names: tuple[str, ...]
    in_order: bool = False

    @cached_property
    def widths(self) -> list[int]:
        return [width_of(name) for name in self.names]

    @cached_property
    def width_counts(self) -> Counter[int]:
        return Counter(self.widths)

    def fits(self, width: int, density: Density) -> bool:
        """Return whether every name fits the width uncut."""
        return _LEFT + _lead(density) + max(self.widths) <= width

    @cached_property
    def is_numbered(self) -> bool:
        """Return whether the names only count from one, so that position says as much as they do."""
        return 1 < len(self.names) <= _MAX_UNNAMED_JOBS and all(
            (found := _COUNT.fullmatch(name)) and int(found[1]) == number
            for number, name in enumerate(self.names, 1)
        )


class TabStops(Value):
    """Tab stops, `pitch` apart, for jobs whose names start `lead` after the cursor's mark."""

    pitch: int
    lead: int
    width: int

    def starts(self, name_width: int, first: int = 0) -> range:
        """Return where jobs with names up to this wide can start, from stop number `first` on."""
        size = self.lead + name_width
        step = ceil((size + _GAP) / self.pitch) * self.pitch
        return range(_LEFT + first * self.pitch, self.width - size + 1, step)

    def after(self, title: str) -> int:
        """Return the number of the first stop that a title leaves free."""
        return ceil((1 + width_of(title) + _GAP) / self.pitch)


class _Arrangement(NamedTuple):
    """One way to place a list: from stop number `first`, in columns for names up to `short` wide."""

    lines: int
    first: int
    short: int


def choose_stops(name_lists: Sequence[NameList], width: int, density: Density) -> TabStops:
    """Return the tab stops that give the fewest lines, with as few and as narrow columns as will do."""
    lead = _lead(density)
    sizes = {
        lead + max(name, _NARROWEST_COLUMN) + _GAP
        for name_list in name_lists
        for name in name_list.width_counts
    }
    room = width - _LEFT + _GAP
    pitches = {
        max((size for size in sizes if size <= room // columns), default=room)
        for columns in range(1, _MAX_COLUMNS + 1)
    }
    return min(
        (TabStops(pitch, lead, width) for pitch in sorted(pitches, reverse=True)),
        key=lambda stops: sum(count_lines(name_list, stops) for name_list in name_lists),
    )


def count_lines(name_list: NameList, stops: TabStops) -> int:
    return _arrange(name_list, stops).lines


def append_inline(line: LineBuilder, name_list: NameList, x: int, width: int, density: Density) -> int | None:
    """Add the jobs to a line from `x` and return where they end. If they do not fit, return None."""
    if not density.duration_width and name_list.is_numbered:
        if x + 2 * len(name_list.jobs) > width:
            return None
        line.cells += [CellSpan(x + 2 * at, 2, job, x + 2 * at + 2) for at, job in enumerate(name_list.jobs)]
        return x + 2 * len(name_list.jobs)
    lead = _lead(density)
    if x + len(name_list.names) * (lead + _GAP) - _GAP + sum(name_list.widths) > width:
        return None
    for job, name in zip(name_list.jobs, name_list.names, strict=True):
        _add(line, job, name, x, lead)
        x += lead + width_of(name) + _GAP
    return x - _GAP


def draw_list(name_list: NameList, stops: TabStops, density: Density) -> list[LineBuilder]:
    """Draw a list, with its title beside the jobs where that saves a line."""
    title = Label(INDENT, cut(name_list.title, stops.width - INDENT), LabelRole.FAMILY_TITLE)
    if name_list.title and name_list.is_numbered and not density.duration_width:
        line = LineBuilder([title])
        if append_inline(
            line, name_list, _LEFT + stops.after(name_list.title) * stops.pitch, stops.width, density
        ):
            return [line]
    _, first, short = _arrange(name_list, stops)
    left = _LEFT if stops.width - _LEFT - stops.lead >= _SHORTEST_NAME else 0
    names = cut_distinct(name_list.names, stops.width - left - stops.lead)
    lines: list[LineBuilder] = []
    for at, x, starts_line in _places(name_list, stops, first, short):
        if starts_line or not left:
            lines.append(LineBuilder())
        _add(lines[-1], name_list.jobs[at], names[at], x if left else 0, stops.lead)
    if not first:
        return [LineBuilder([title], pinned=True), *lines] if name_list.title else lines
    lines[0].labels.insert(0, title)
    for line in lines[1:]:
        line.implied.append(title)
    return lines


def _arrange(name_list: NameList, stops: TabStops) -> _Arrangement:
    """Return the arrangement that takes the fewest lines."""
    width_counts = name_list.width_counts
    count, longest = len(name_list.jobs), max(width_counts)

    def lines(jobs: int, widest: int, first: int = 0) -> int:
        return ceil(jobs / max(len(stops.starts(widest, first)), 1))

    title = 1 if name_list.title else 0
    options = [_Arrangement(title + lines(count, longest), 0, longest)]
    first = stops.after(name_list.title)
    if title and stops.starts(longest, first) and lines(count, longest, first) <= _MAX_LINES_BESIDE_TITLE:
        options.append(_Arrangement(lines(count, longest, first), first, longest))
    for span in (1, 2):
        short = [width for width in width_counts if stops.lead + width + _GAP <= span * stops.pitch]
        long_count = count - sum(map(width_counts.__getitem__, short))
        if 0 < long_count <= _MOST_LONG * count and not name_list.in_order:
            total = lines(count - long_count, max(short)) + lines(long_count, longest)
        elif 0 < long_count <= _FEW_LONG * count:
            total = sum(starts_line for _, _, starts_line in _places(name_list, stops, 0, max(short)))
        else:
            continue
        options.append(_Arrangement(title + total, 0, max(short)))
    return min(options, key=lambda option: option.lines)


def _places(name_list: NameList, stops: TabStops, first: int, short: int) -> Iterator[tuple[int, int, bool]]:
    """Yield each job's index in the list, its x, and whether it starts a new line."""
    widths = name_list.widths
    tiers = [(short, list(range(len(widths))))]
    if not name_list.in_order:
        tiers = [
            (short, [at for at, width in enumerate(widths) if width <= short]),
            (max(widths), [at for at, width in enumerate(widths) if width > short]),
        ]
    for widest, tier in tiers:
        starts = stops.starts(widest, first) or range(_LEFT, _LEFT + 1)
        x = starts.stop
        for at in tier:
            size = stops.lead + widths[at]
            starts_line = x >= starts.stop or x + size > stops.width
            x = starts.start if starts_line else x
            yield at, x, starts_line
            x += ceil((size + _GAP) / starts.step) * starts.step


def _lead(density: Density) -> int:
    """Return the distance from the cursor's mark to a job's name."""
    return density.cell_width + (2 if density.duration_width else 1)


def _add(line: LineBuilder, job: int, name: str, x: int, lead: int) -> None:
    line.labels.append(Label(x + lead, name, LabelRole.JOB_NAME, (job,)))
    line.cells.append(CellSpan(x, lead + width_of(name), job, x + 3))

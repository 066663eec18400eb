"""Named jobs in columns: those outside any grid, and families that would make a poor grid.

All the lists of a sheet start their jobs on the same tab stops, so states and durations line up.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ciwatch.grid.draft import INDENT, Cell, Draft
from ciwatch.grid.labels import cut, width_of
from ciwatch.grid.section import Density
from ciwatch.grid.sheet import Label, LabelRole
from ciwatch.grid.shortening import cut_apart
from ciwatch.model.values import Value

_LEFT = INDENT - 1  # where the cursor's mark goes
_GAP = 1  # and the next cursor's mark makes it look like two
_SHORTEST_NAME = 8
_MOST_COLUMNS = 10
# Stops that are closer than a name this long would let lists start almost anywhere.
_NARROWEST_COLUMN = 9
# Names of a list may take several columns while no more than this share of them do.
_FEW_LONG = 0.25
# With more long names than this share, the short ones are not worth taking out of their order.
_MOST_LONG = 0.7
_MOST_LINES_BESIDE = 3
_LONGEST_STRIP = 12
_COUNT = re.compile(r"#?(\d{1,3})(?:/\d+)?")


class Flow(Value, dict=True):
    """Long names go last, unless the jobs are `in_order`."""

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
        """Whether no name needs cutting."""
        return _LEFT + _lead(density) + max(self.widths) <= width

    @cached_property
    def is_count(self) -> bool:
        """Whether the names only count from one, so that position says as much as they do."""
        return 1 < len(self.names) <= _LONGEST_STRIP and all(
            (found := _COUNT.fullmatch(name)) and int(found[1]) == number
            for number, name in enumerate(self.names, 1)
        )


class Stops(Value):
    """Tab stops, `pitch` apart, for jobs whose names start `lead` after the cursor's mark."""

    pitch: int
    lead: int
    width: int

    def starts(self, name_width: int, first: int = 0) -> range:
        """Where jobs with names up to this wide can start on a line, from stop number `first`."""
        size = self.lead + name_width
        step = -(-(size + _GAP) // self.pitch) * self.pitch
        return range(_LEFT + first * self.pitch, self.width - size + 1, step)

    def after(self, title: str) -> int:
        """The first stop that a title leaves free."""
        return -(-(1 + width_of(title) + _GAP) // self.pitch)


class _Arrangement(NamedTuple):
    """The jobs start at stop number `first`, in columns for names up to `short` wide."""

    lines: int
    first: int
    short: int


def choose_stops(flows: Sequence[Flow], width: int, density: Density) -> Stops:
    """The fewest columns that give the fewest lines, each no wider than its names need."""
    lead = _lead(density)
    sizes = {lead + max(own, _NARROWEST_COLUMN) + _GAP for flow in flows for own in flow.width_counts}
    room = width - _LEFT + _GAP
    pitches = {
        max((size for size in sizes if size <= room // columns), default=room)
        for columns in range(1, _MOST_COLUMNS + 1)
    }
    return min(
        (Stops(pitch, lead, width) for pitch in sorted(pitches, reverse=True)),
        key=lambda stops: sum(count_lines(flow, stops) for flow in flows),
    )


def count_lines(flow: Flow, stops: Stops) -> int:
    return _arrange(flow, stops).lines


def append_inline(line: Draft, flow: Flow, x: int, width: int, density: Density) -> int | None:
    """Adds the jobs to a line from `x` and says where they end, or adds nothing if they do not fit."""
    if not density.duration_width and flow.is_count:
        if x + 2 * len(flow.jobs) > width:
            return None
        line.cells += [Cell(x + 2 * at, 2, job, x + 2 * at + 2) for at, job in enumerate(flow.jobs)]
        return x + 2 * len(flow.jobs)
    lead = _lead(density)
    if x + len(flow.names) * (lead + _GAP) - _GAP + sum(flow.widths) > width:
        return None
    for job, name in zip(flow.jobs, flow.names, strict=True):
        _add(line, job, name, x, lead)
        x += lead + width_of(name) + _GAP
    return x - _GAP


def draw_flow(flow: Flow, stops: Stops, density: Density) -> list[Draft]:
    """The title stands beside the jobs where that saves its line."""
    title = Label(INDENT, cut(flow.title, stops.width - INDENT), LabelRole.FAMILY_TITLE)
    if flow.title and flow.is_count and not density.duration_width:
        line = Draft([title])
        if append_inline(line, flow, _LEFT + stops.after(flow.title) * stops.pitch, stops.width, density):
            return [line]
    _, first, short = _arrange(flow, stops)
    left = _LEFT if stops.width - _LEFT - stops.lead >= _SHORTEST_NAME else 0
    names = cut_apart(flow.names, stops.width - left - stops.lead)
    lines: list[Draft] = []
    for at, x, starts_line in _places(flow, stops, first, short):
        if starts_line or not left:
            lines.append(Draft())
        _add(lines[-1], flow.jobs[at], names[at], x if left else 0, stops.lead)
    if not first:
        return [Draft([title], pinned=True), *lines] if flow.title else lines
    lines[0].labels.insert(0, title)
    for line in lines[1:]:
        line.implied.append(title)
    return lines


def _arrange(flow: Flow, stops: Stops) -> _Arrangement:
    tally = flow.width_counts
    count, longest = len(flow.jobs), max(tally)

    def lines(jobs: int, widest: int, first: int = 0) -> int:
        return -(-jobs // max(len(stops.starts(widest, first)), 1))

    title = 1 if flow.title else 0
    options = [_Arrangement(title + lines(count, longest), 0, longest)]
    first = stops.after(flow.title)
    if title and stops.starts(longest, first) and lines(count, longest, first) <= _MOST_LINES_BESIDE:
        options.append(_Arrangement(lines(count, longest, first), first, longest))
    for span in (1, 2):
        short = [own for own in tally if stops.lead + own + _GAP <= span * stops.pitch]
        few = count - sum(map(tally.__getitem__, short))
        if 0 < few <= _MOST_LONG * count and not flow.in_order:
            total = lines(count - few, max(short)) + lines(few, longest)
        elif 0 < few <= _FEW_LONG * count:
            total = sum(starts_line for _, _, starts_line in _places(flow, stops, 0, max(short)))
        else:
            continue
        options.append(_Arrangement(title + total, 0, max(short)))
    return min(options, key=lambda option: option.lines)


def _places(flow: Flow, stops: Stops, first: int, short: int) -> Iterator[tuple[int, int, bool]]:
    """Each job's position in the flow, where it starts, and whether that is on a new line."""
    widths = flow.widths
    tiers = [(short, list(range(len(widths))))]
    if not flow.in_order:
        tiers = [
            (short, [at for at, own in enumerate(widths) if own <= short]),
            (max(widths), [at for at, own in enumerate(widths) if own > short]),
        ]
    for widest, tier in tiers:
        starts = stops.starts(widest, first) or range(_LEFT, _LEFT + 1)
        x = starts.stop
        for at in tier:
            size = stops.lead + widths[at]
            starts_line = x >= starts.stop or x + size > stops.width
            x = starts.start if starts_line else x
            yield at, x, starts_line
            x += -(-(size + _GAP) // starts.step) * starts.step


def _lead(density: Density) -> int:
    return density.cell_width + (2 if density.duration_width else 1)


def _add(line: Draft, job: int, name: str, x: int, lead: int) -> None:
    line.labels.append(Label(x + lead, name, LabelRole.JOB_NAME, (job,)))
    line.cells.append(Cell(x, lead + width_of(name), job, x + 3))

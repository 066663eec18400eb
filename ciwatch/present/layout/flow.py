"""Named jobs in columns: those outside any grid, and families that would make a poor grid.

All the lists of a sheet start their jobs on the same tab stops, so states and durations line up.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ciwatch.present.layout.draft import INDENT, Cell, Draft
from ciwatch.present.layout.labels import cut, width_of
from ciwatch.present.layout.section import Density
from ciwatch.present.layout.sheet import Label, Role
from ciwatch.present.layout.shortening import cut_apart

_LEFT = INDENT - 1  # where the cursor's mark goes
_GAP = 1  # and the next cursor's mark makes it look like two
_SHORTEST_NAME = 8
_MOST_COLUMNS = 10
_LONGEST_STRIP = 12
_COUNT = re.compile(r"#?(\d{1,3})(?:/\d+)?")


@dataclass(frozen=True)
class Flow:
    """Long names go last, on lines of their own, unless the jobs are `in_order`."""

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

    @cached_property
    def is_count(self) -> bool:
        """Whether the names only count from one, so that position says as much as they do."""
        return 1 < len(self.names) <= _LONGEST_STRIP and all(
            (found := _COUNT.fullmatch(name)) and int(found[1]) == number
            for number, name in enumerate(self.names, 1)
        )


@dataclass(frozen=True, slots=True)
class Stops:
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


def choose_stops(flows: Sequence[Flow], width: int, density: Density) -> Stops:
    """The fewest columns that give the fewest lines, each no wider than its names need."""
    lead = _lead(density)
    sizes = {lead + own + _GAP for flow in flows for own in flow.widths}
    sizes |= {1 + width_of(flow.title) + _GAP for flow in flows if flow.title}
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
    return _arrange(flow, stops)[0]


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
    title = Label(INDENT, cut(flow.title, stops.width - INDENT), Role.FAMILY_TITLE)
    if flow.title and flow.is_count and not density.duration_width:
        line = Draft([title])
        if append_inline(line, flow, _LEFT + stops.after(flow.title) * stops.pitch, stops.width, density):
            return [line]
    _, first, short = _arrange(flow, stops)
    left = _LEFT if stops.width - _LEFT - stops.lead >= _SHORTEST_NAME else 0
    names = cut_apart(flow.names, stops.width - left - stops.lead)
    lines: list[Draft] = []
    for is_long in (False, True):
        tier = [at for at, own in enumerate(flow.widths) if (own > short) == is_long]
        starts = stops.starts(max((flow.widths[at] for at in tier), default=0), first)
        places = starts if starts and left else [left]
        for count, at in enumerate(tier):
            if count % len(places) == 0:
                lines.append(Draft())
            _add(lines[-1], flow.jobs[at], names[at], places[count % len(places)], stops.lead)
    if not first:
        return [Draft([title], pinned=True), *lines] if flow.title else lines
    lines[0].labels.insert(0, title)
    for line in lines[1:]:
        line.implied.append(title)
    return lines


def _arrange(flow: Flow, stops: Stops) -> tuple[int, int, int]:
    """The lines it takes, the stop where its jobs start, and the widest name that counts as short."""
    tally = flow.width_counts
    count, longest = len(flow.jobs), max(tally)

    def lines(jobs: int, widest: int, first: int = 0) -> int:
        return -(-jobs // max(len(stops.starts(widest, first)), 1))

    title = 1 if flow.title else 0
    options = [(title + lines(count, longest), 0, longest)]
    if (
        flow.title
        and stops.lead < stops.width // 2
        and stops.starts(longest, first := stops.after(flow.title))
    ):
        options.append((lines(count, longest, first), first, longest))
    for span in () if flow.in_order else (1, 2):
        short = [own for own in tally if stops.lead + own + _GAP <= span * stops.pitch]
        if 0 < (few := sum(map(tally.__getitem__, short))) < count:
            options.append((title + lines(few, max(short)) + lines(count - few, longest), 0, max(short)))
    return min(options, key=lambda option: option[0])


def _lead(density: Density) -> int:
    return density.cell_width + (2 if density.duration_width else 1)


def _add(line: Draft, job: int, name: str, x: int, lead: int) -> None:
    line.labels.append(Label(x + lead, name, Role.JOB_NAME, (job,)))
    line.cells.append(Cell(x, lead + width_of(name), job, x + 3))

"""Named jobs in aligned rows: those outside any grid, and families that would make a poor grid."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from ciwatch.present.layout.draft import INDENT, Cell, Draft
from ciwatch.present.layout.labels import cut, cut_apart, width_of
from ciwatch.present.layout.section import Density
from ciwatch.present.layout.sheet import Label, Role

_BEFORE_NAME = 3  # the cursor's mark, the glyph and a space
_SHORTEST_NAME = 8
_MOST_COLUMNS = 16
_LONGEST_STRIP = 12
# Names that span columns look ragged, so they must bring the lines down to this share.
_WORTH_SPANNING = 0.75
_COUNT = re.compile(r"#?(\d{1,3})(?:/\d+)?")


class _Place(NamedTuple):
    row: int
    x: int
    size: int


@dataclass(frozen=True, slots=True)
class Flow:
    title: str
    jobs: tuple[int, ...]
    names: tuple[str, ...]

    @property
    def is_count(self) -> bool:
        """Whether the names only count from one, so that position says as much as they do."""
        return 1 < len(self.names) <= _LONGEST_STRIP and all(
            (found := _COUNT.fullmatch(name)) and int(found[1]) == number
            for number, name in enumerate(self.names, 1)
        )


def append_inline(line: Draft, flow: Flow, x: int, width: int, density: Density) -> int | None:
    """Adds the jobs to a line from `x` and says where they end, or adds nothing if they do not fit."""
    if not density.duration_width and flow.is_count:
        if x + 2 * len(flow.jobs) > width:
            return None
        line.cells += [Cell(x + 2 * at, 2, job, x + 2 * at + 2) for at, job in enumerate(flow.jobs)]
        return x + 2 * len(flow.jobs)
    around = _around_name(density)
    end = x + len(flow.names) * (around + 1) - 1
    if end > width or end + sum(map(width_of, flow.names)) > width:
        return None
    for job, name in zip(flow.jobs, flow.names, strict=True):
        _add(line, job, name, x, width_of(name) + around, density.duration_width)
        x += width_of(name) + around + 1
    return x - 1


def draw_flow(flow: Flow, width: int, density: Density, title_column: int) -> list[Draft]:
    """The title stands beside the jobs, padded to `title_column` if possible, unless that costs lines."""
    if not flow.title:
        return _wrap(flow, INDENT - 1, width, density)
    title = Label(INDENT, cut(flow.title, width - INDENT), Role.FAMILY_TITLE)
    title_end = INDENT + width_of(title.text) + 1
    for x in (max(title_end, title_column), title_end):
        line = Draft([title])
        if append_inline(line, flow, x, width, density) is not None:
            return [line]
    below = [Draft([title], pinned=True), *_wrap(flow, INDENT + 1, width, density)]
    x = max(title_end, title_column)
    if x + max(_SHORTEST_NAME, *map(width_of, flow.names)) + _around_name(density) <= width:
        beside = _wrap(flow, x, width, density)
        if len(beside) < len(below):
            beside[0].labels.insert(0, title)
            for line in beside[1:]:
                line.implied.append(title)
            return beside
    return below


def _around_name(density: Density) -> int:
    return density.cell_width + 1


def _add(line: Draft, job: int, name: str, x: int, size: int, duration_width: int) -> None:
    line.labels.append(Label(x + _BEFORE_NAME, name, Role.JOB_NAME))
    line.cells.append(Cell(x, size, job, x + size - duration_width))


def _wrap(flow: Flow, left: int, width: int, density: Density) -> list[Draft]:
    line = Draft()
    if append_inline(line, flow, left, width, density) is not None:
        return [line]
    around = _around_name(density)
    if width - left - around < _SHORTEST_NAME:
        left = 0
    names: Sequence[str] = flow.names
    sizes = [width_of(name) + around + 1 for name in names]
    if max(sizes) > width - left + 1:
        names = cut_apart(names, width - left - around)
        sizes = [width_of(name) + around + 1 for name in names]
    room = width - left + 1
    places = _in_even_columns(sizes, room)
    most_lines = _WORTH_SPANNING * (places[-1].row + 1)
    if sum(sizes) <= most_lines * room and (spanning := _on_tab_stops(sizes, room))[-1].row < int(most_lines):
        places = spanning
    duration_width = density.duration_width
    lines = [Draft() for _ in range(places[-1].row + 1)]
    for job, name, (row, x, size) in zip(flow.jobs, names, places, strict=True):
        _add(lines[row], job, name, left + x, size - 1, duration_width)
    return lines


def _in_even_columns(sizes: Sequence[int], room: int) -> list[_Place]:
    """As many columns as fit, each as wide as its longest name, and no more than the rows need."""
    for most in range(min(room * len(sizes) // sum(sizes), len(sizes), _MOST_COLUMNS), 1, -1):
        rows = -(-len(sizes) // most)
        for columns in (-(-len(sizes) // rows), most):
            widest = [max(sizes[column::columns]) for column in range(columns)]
            starts = [0, *accumulate(widest)]
            if starts[-1] <= room:
                return [
                    _Place(at // columns, starts[at % columns], widest[at % columns])
                    for at in range(len(sizes))
                ]
    longest = max(sizes)
    return [_Place(row, 0, longest) for row in range(len(sizes))]


def _on_tab_stops(sizes: Sequence[int], room: int) -> list[_Place]:
    """Columns for the usual name, so that a few long ones do not cost everyone a line."""
    ordered = sorted(sizes)
    usual = ordered[len(sizes) * 3 // 4]
    if 2 * usual > room:
        usual = max(ordered[len(sizes) // 2], room // 2)
    columns = max(min(room // usual, _MOST_COLUMNS), 1)
    pitch = room // columns
    places = []
    row = column = 0
    for size in sizes:
        span = min(-(-size // pitch), columns)
        if column + span > columns:
            row, column = row + 1, 0
        places.append(_Place(row, column * pitch, max(pitch, size)))
        column += span
    return places

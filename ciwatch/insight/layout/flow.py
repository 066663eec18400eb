"""Named jobs in aligned rows: those outside any grid, and families that would make a poor grid."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ciwatch.insight.layout.draft import INDENT, Cell, Draft
from ciwatch.insight.layout.labels import cut, cut_apart, width_of
from ciwatch.insight.layout.section import Density
from ciwatch.insight.layout.sheet import Label, Role

_BEFORE_NAME = 3  # the cursor's mark, the glyph and a space
_SHORTEST_NAME = 8
_MOST_COLUMNS = 16
_LONGEST_STRIP = 12
_COUNT = re.compile(r"#?(\d{1,3})(?:/\d+)?")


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
    if x + sum(width_of(name) + around + 1 for name in flow.names) - 1 > width:
        return None
    for job, name in zip(flow.jobs, flow.names, strict=True):
        _add(line, job, name, x, width_of(name), density)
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
    if x + max(map(width_of, flow.names)) + _around_name(density) <= width:
        beside = _wrap(flow, x, width, density)
        if len(beside) < len(below):
            beside[0].labels.insert(0, title)
            for line in beside[1:]:
                line.implied.append(title)
            return beside
    return below


def _around_name(density: Density) -> int:
    return density.cell_width + 1


def _add(line: Draft, job: int, name: str, x: int, name_width: int, density: Density) -> None:
    line.labels.append(Label(x + _BEFORE_NAME, name, Role.JOB_NAME))
    size = name_width + _around_name(density)
    line.cells.append(Cell(x, size, job, x + size - density.duration_width))


def _wrap(flow: Flow, left: int, width: int, density: Density) -> list[Draft]:
    line = Draft()
    if append_inline(line, flow, left, width, density) is not None:
        return [line]
    around = _around_name(density)
    if width - left - around < _SHORTEST_NAME:
        left = 0
    names = cut_apart(flow.names, max(width - left - around, 1))
    sizes = [width_of(name) + around + 1 for name in names]
    room = width - left + 1
    columns = _best_column_count(sizes, room)
    # Columns are no wider than their names need, so that a few short names stay together.
    pitch = min(room // columns, max(sizes))
    places = _places(sizes, pitch, columns)
    widest: dict[tuple[int, int], int] = {}
    for (_, column, span), size in zip(places, sizes, strict=True):
        widest[column, span] = max(widest.get((column, span), 0), size)
    lines = [Draft() for _ in range(places[-1][0] + 1)]
    for job, name, (row, column, span) in zip(flow.jobs, names, places, strict=True):
        _add(lines[row], job, name, left + column * pitch, widest[column, span] - around - 1, density)
    return lines


def _best_column_count(sizes: Sequence[int], room: int) -> int:
    """Few lines, and few names that spill into the next column, since those break the alignment."""

    def cost(columns: int) -> float:
        places = _places(sizes, room // columns, columns)
        return (places[-1][0] + 1) * (1 + 1.5 * sum(span > 1 for _, _, span in places) / len(sizes))

    typical = sorted(sizes)[len(sizes) // 2]
    most = max(min(room // typical, _MOST_COLUMNS), 1)
    return min(range(min(max(room // max(sizes), 1), most), most + 1), key=cost)


def _places(sizes: Sequence[int], pitch: int, columns: int) -> list[tuple[int, int, int]]:
    """Each job's row, column and the number of columns that it covers."""
    places = []
    row = column = 0
    for size in sizes:
        span = min(-(-size // max(pitch, 1)), columns)
        if column + span > columns:
            row, column = row + 1, 0
        places.append((row, column, span))
        column += span
    return places

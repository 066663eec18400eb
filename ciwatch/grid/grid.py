"""Draws a planned grid: nested headers, row labels and cells."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate

from ciwatch.grid.draft import INDENT, Cell, Draft
from ciwatch.grid.labels import cut, width_of
from ciwatch.grid.plan import Plan, Run
from ciwatch.grid.section import Density
from ciwatch.grid.sheet import Label, LabelRole
from ciwatch.grid.table import UNCUT, Key, Table

# Each column's jobs, with their rows.
_Jobs = Mapping[Key, list[tuple[Key, int]]]


def draw_grid(table: Table, plan: Plan, title: str, width: int, density: Density) -> list[Draft]:
    jobs: defaultdict[Key, list[tuple[Key, int]]] = defaultdict(list)
    rows, columns = table.keys(plan.split.row_axes), table.keys(plan.split.column_axes)
    for member, row, column in zip(table.members, rows, columns, strict=True):
        jobs[column].append((row, member.index))
    lines: list[Draft] = []
    for band in plan.bands:
        starts = list(accumulate((size for _, size in band[:-1]), initial=plan.left))
        lines += _headers(table, plan, band, starts, jobs, title, width)
        lines += _rows(plan, band, starts, jobs, density)
    return lines


def _level_starts(plan: Plan) -> list[int]:
    return list(accumulate((row.widest + 1 for row in plan.rows[:-1]), initial=INDENT))


def _headers(
    table: Table, plan: Plan, band: Run, starts: list[int], jobs: _Jobs, title: str, width: int
) -> list[Draft]:
    axes = plan.split.column_axes
    lines = []
    for level, axis in enumerate(axes):
        innermost = level == len(axes) - 1
        texts = (plan.header if innermost else table.wording(axis, UNCUT)).texts
        line = Draft(_corner(table, plan, axis, innermost), pinned=True)
        last = None
        below: list[int] = []
        for (key, _), x in zip(band, starts, strict=True):
            if key[: level + 1] != last:
                below = []
                line.labels.append(Label(x + 1, texts[key[level]], LabelRole.COLUMN_HEADER, below))
            below += (job for _, job in jobs[key])
            last = key[: level + 1]
        lines.append(line)
    if title:
        label = Label(INDENT, cut(title, width - INDENT), LabelRole.FAMILY_TITLE)
        if INDENT + width_of(title) + 2 <= lines[0].labels[0].x:
            lines[0].labels.insert(0, label)
        else:
            lines.insert(0, Draft([label], pinned=True))
    return lines


def _corner(table: Table, plan: Plan, axis: int, innermost: bool) -> list[Label]:
    """Left of a header: its legend, else the name of the row axis or its own that most needs saying."""
    text = plan.header.legend if innermost else ""
    if not text and table.needs_name(axis):
        text = table.axis_names[axis] + ":"
    if text:
        x = max(plan.left - 1 - width_of(text), INDENT if text == plan.header.legend else 0)
        return [Label(x, text, LabelRole.AXIS_NAME)] if x >= INDENT else []
    labels: list[Label] = []
    if innermost:
        end = plan.left
        for row_axis, start in reversed(list(zip(plan.split.row_axes, _level_starts(plan), strict=True))):
            name = table.axis_names[row_axis]
            x = min(start, end - 1 - width_of(name))
            if table.needs_name(row_axis) and x >= INDENT and x + width_of(name) > start:
                labels.insert(0, Label(x, name, LabelRole.AXIS_NAME))
                end = x
    return labels


def _rows(plan: Plan, band: Run, starts: list[int], jobs: _Jobs, density: Density) -> list[Draft]:
    lines: defaultdict[Key, Draft] = defaultdict(Draft)
    size, duration_width = density.cell_width, density.duration_width
    for (column, _), start in zip(band, starts, strict=True):
        x = start if duration_width else start + plan.header.widths[column[-1]] // 2
        for row, job in jobs[column]:
            lines[row].cells.append(Cell(x, size, job, x + size - duration_width))
    level_starts = _level_starts(plan)
    order = sorted(lines)
    beside: defaultdict[Key, list[int]] = defaultdict(list)
    above: Key = ()
    for row in order:
        line = lines[row]
        for level, wording in enumerate(plan.rows):
            own = beside[row[: level + 1]]
            own += (cell.job for cell in line.cells)
            label = Label(level_starts[level], wording.texts[row[level]], LabelRole.ROW_HEADER, own)
            (line.implied if row[: level + 1] == above[: level + 1] else line.labels).append(label)
        above = row
    return [lines[row] for row in order]

"""Draws a planned grid: nested headers, row labels and cells."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate

from ciwatch.present.layout.draft import INDENT, Cell, Draft
from ciwatch.present.layout.labels import cut, width_of
from ciwatch.present.layout.plan import Plan, Run
from ciwatch.present.layout.section import Density
from ciwatch.present.layout.sheet import Label, Role
from ciwatch.present.layout.table import UNCUT, Key, Table


def draw_grid(table: Table, plan: Plan, title: str, width: int, density: Density) -> list[Draft]:
    jobs: defaultdict[Key, list[tuple[Key, int]]] = defaultdict(list)
    rows, columns = table.keys(plan.split.row_axes), table.keys(plan.split.column_axes)
    for member, row, column in zip(table.members, rows, columns, strict=True):
        jobs[column].append((row, member.index))
    lines: list[Draft] = []
    for band in plan.bands:
        starts = list(accumulate((size for _, size in band[:-1]), initial=plan.left))
        lines += _headers(table, plan, band, starts, title, width)
        lines += _rows(table, plan, band, starts, jobs, density)
    return lines


def _level_starts(plan: Plan) -> list[int]:
    return list(accumulate((row.widest + 1 for row in plan.rows[:-1]), initial=INDENT))


def _headers(table: Table, plan: Plan, band: Run, starts: list[int], title: str, width: int) -> list[Draft]:
    axes = plan.split.column_axes
    lines = []
    for level, axis in enumerate(axes):
        innermost = level == len(axes) - 1
        texts = (plan.header if innermost else table.wording(axis, UNCUT)).texts
        line = Draft(_corner(table, plan, axis, innermost), pinned=True)
        last = None
        for (key, _), x in zip(band, starts, strict=True):
            if key[: level + 1] != last:
                line.labels.append(Label(x + 1, texts[key[level]], Role.COLUMN_HEADER))
            last = key[: level + 1]
        lines.append(line)
    if title:
        label = Label(INDENT, cut(title, width - INDENT), Role.FAMILY_TITLE)
        if INDENT + width_of(title) + 2 <= lines[0].labels[0].x:
            lines[0].labels.insert(0, label)
        else:
            lines.insert(0, Draft([label], pinned=True))
    return lines


def _corner(table: Table, plan: Plan, axis: int, innermost: bool) -> list[Label]:
    """Left of a header: its legend, else the name of the row axis or its own that most needs saying."""
    text = plan.header.legend if innermost else ""
    if not text and _needs_name(table, axis):
        text = table.axis_names[axis] + ":"
    if text:
        x = max(plan.left - 1 - width_of(text), INDENT if text == plan.header.legend else 0)
        return [Label(x, text, Role.AXIS_NAME)] if x >= INDENT else []
    labels: list[Label] = []
    if innermost:
        end = plan.left
        for row_axis, start in reversed(list(zip(plan.split.row_axes, _level_starts(plan), strict=True))):
            name = table.axis_names[row_axis]
            x = min(start, end - 1 - width_of(name))
            if _needs_name(table, row_axis) and x >= INDENT and x + width_of(name) > start:
                labels.insert(0, Label(x, name, Role.AXIS_NAME))
                end = x
    return labels


def _needs_name(table: Table, axis: int) -> bool:
    """A value like ubuntu-latest explains itself; true and 18 do not."""
    return bool(table.axis_names[axis]) and any(
        value[:1].isdigit() or value.lower() in {"true", "false", "on", "off", "yes", "no"}
        for value in table.values[axis]
    )


def _rows(
    table: Table,
    plan: Plan,
    band: Run,
    starts: list[int],
    jobs: Mapping[Key, list[tuple[Key, int]]],
    density: Density,
) -> list[Draft]:
    lines: defaultdict[Key, Draft] = defaultdict(Draft)
    size, duration_width = density.cell_width, density.duration_width
    for (column, _), start in zip(band, starts, strict=True):
        x = start if duration_width else start + plan.header.widths[column[-1]] // 2
        for row, job in jobs[column]:
            lines[row].cells.append(Cell(x, size, job, x + size - duration_width))
    level_starts = _level_starts(plan)
    values = [table.values[axis] for axis in plan.split.row_axes]
    order = sorted(lines)
    above: Key = ()
    for row in order:
        # An empty value shows as a dash, or it would read as "the same as above", unless nothing follows.
        depth = len(row)
        while depth > 1 and not values[depth - 1][row[depth - 1]] and row[: depth - 1] != above[: depth - 1]:
            depth -= 1
        line = lines[row]
        for level in range(depth):
            label = Label(level_starts[level], plan.rows[level].texts[row[level]], Role.ROW_HEADER)
            (line.implied if row[: level + 1] == above[: level + 1] else line.labels).append(label)
        above = row
    return [lines[row] for row in order]

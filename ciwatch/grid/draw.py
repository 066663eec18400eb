"""Draws a sized grid: nested headers, row labels and cells."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate

from ciwatch.grid.labels import cut, width_of
from ciwatch.grid.layout import Label, LabelRole
from ciwatch.grid.line_builder import INDENT, CellSpan, LineBuilder
from ciwatch.grid.section import Density
from ciwatch.grid.sizing import Columns, Geometry
from ciwatch.grid.table import UNCUT, Key, Table

# Each column's jobs, with their rows.
_Jobs = Mapping[Key, list[tuple[Key, int]]]


def draw_grid(
    table: Table, geometry: Geometry, title: str, width: int, density: Density
) -> list[LineBuilder]:
    """Draw the header and row lines of each band of the grid."""
    jobs: defaultdict[Key, list[tuple[Key, int]]] = defaultdict(list)
    rows, columns = table.keys(geometry.split.row_axes), table.keys(geometry.split.column_axes)
    for member, row, column in zip(table.members, rows, columns, strict=True):
        jobs[column].append((row, member.index))
    lines: list[LineBuilder] = []
    for band in geometry.bands:
        starts = list(accumulate((size for _, size in band[:-1]), initial=geometry.left))
        lines += _headers(table, geometry, band, starts, jobs, title, width)
        lines += _rows(geometry, band, starts, jobs, density)
    return lines


def _level_starts(geometry: Geometry) -> list[int]:
    """Return the x at which each level of row labels starts."""
    return list(accumulate((row.widest + 1 for row in geometry.rows[:-1]), initial=INDENT))


def _headers(
    table: Table, geometry: Geometry, band: Columns, starts: list[int], jobs: _Jobs, title: str, width: int
) -> list[LineBuilder]:
    axes = geometry.split.column_axes
    lines = []
    for level, axis in enumerate(axes):
        innermost = level == len(axes) - 1
        texts = (geometry.header if innermost else table.axis_labels(axis, UNCUT)).texts
        line = LineBuilder(_corner(table, geometry, axis, innermost), pinned=True)
        last = None
        # A label keeps this list, which then grows with each further column under it.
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
            lines.insert(0, LineBuilder([label], pinned=True))
    return lines


def _corner(table: Table, geometry: Geometry, axis: int, innermost: bool) -> list[Label]:
    """Return the labels left of a header line: its legend, its axis's name, or else the row axes' names."""
    text = geometry.header.legend if innermost else ""
    if not text and table.needs_name(axis):
        text = table.axis_names[axis] + ":"
    if text:
        x = max(geometry.left - 1 - width_of(text), INDENT if text == geometry.header.legend else 0)
        return [Label(x, text, LabelRole.AXIS_NAME)] if x >= INDENT else []
    if not innermost:
        return []
    labels: list[Label] = []
    end = geometry.left
    levels = list(zip(geometry.split.row_axes, _level_starts(geometry), strict=True))
    for row_axis, start in reversed(levels):
        name = table.axis_names[row_axis]
        x = min(start, end - 1 - width_of(name))
        if table.needs_name(row_axis) and x >= INDENT and x + width_of(name) > start:
            labels.insert(0, Label(x, name, LabelRole.AXIS_NAME))
            end = x
    return labels


def _rows(
    geometry: Geometry, band: Columns, starts: list[int], jobs: _Jobs, density: Density
) -> list[LineBuilder]:
    lines: defaultdict[Key, LineBuilder] = defaultdict(LineBuilder)
    size, duration_width = density.cell_width, density.duration_width
    for (column, _), start in zip(band, starts, strict=True):
        x = start if duration_width else start + geometry.header.widths[column[-1]] // 2
        for row, job in jobs[column]:
            lines[row].cells.append(CellSpan(x, size, job, x + size - duration_width))
    level_starts = _level_starts(geometry)
    order = sorted(lines)
    beside: defaultdict[Key, list[int]] = defaultdict(list)
    above: Key = ()
    for row in order:
        line = lines[row]
        for level, axis_labels in enumerate(geometry.rows):
            row_jobs = beside[row[: level + 1]]
            row_jobs += (cell.job for cell in line.cells)
            label = Label(level_starts[level], axis_labels.texts[row[level]], LabelRole.ROW_HEADER, row_jobs)
            if row[: level + 1] == above[: level + 1]:
                line.implied.append(label)
            else:
                line.labels.append(label)
        above = row
    return [lines[row] for row in order]

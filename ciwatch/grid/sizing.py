"""Chooses a grid's rows and columns for any size, then its label widths and wrapping for the given width."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import ceil, inf
from statistics import fmean

from ciwatch.grid.labels import width_of
from ciwatch.grid.line_builder import INDENT
from ciwatch.grid.lists import choose_stops, count_lines
from ciwatch.grid.section import Density
from ciwatch.grid.table import UNCUT, AxisLabels, AxisSplit, Key, Table
from ciwatch.model.values import Value

# The label widths that are tried, in order.
_ROW_LIMITS = (UNCUT, 48, 40, 33, 28, 24, 21, 18, 15, 12, 10, 8, 7)
_HEADER_LIMITS = (UNCUT, 20, 15, 12, 9, 7)
_LONGEST_NUMBER = 4
# Rows and columns are chosen for this width alone, so that no resize can swap them.
_USUAL_WIDTH = 74
# A grid with more holes per job than this must also be shorter than a list, the more so the emptier.
_SPARSE = 0.5

# A geometry costs its lines, times a factor for each thing that makes it harder to read.
_HOLE_WEIGHT = 2.0
_CUT_WEIGHT = 5.0
_DEEP_CUT_WEIGHT = 8.0  # a label that has lost half its letters says little
_WRAP_FACTOR = 1.3
_UNFIT_FACTOR = 3.0  # for each job of a grid that cannot fit at all
_SPREAD_WEIGHT = 0.03  # for each character by which long headers push the columns apart
_EASY_PITCH = 12  # columns up to this wide cost nothing extra
_HEADER_LINE_COST = 1.4
# An earlier choice is kept until it is this much worse than the best.
_KEEP_EARLIER_FACTOR = 1.6

# Adjacent columns, each with its width.
Columns = list[tuple[Key, int]]


class Geometry(Value):
    """A grid's measurements at one width: its row labels, its innermost header and its columns.

    The cells start at `left`. A grid that is too wide wraps into several `bands`, one below the other.
    """

    cost: float
    split: AxisSplit
    rows: Sequence[AxisLabels]
    header: AxisLabels
    left: int
    bands: Sequence[Columns]


def choose_split(table: Table, crowded: bool, earlier: frozenset[int] | None) -> AxisSplit | None:
    """Return the best split into rows and columns, or None where a list serves better.

    `earlier` are the axes that were columns in the last layout. A `crowded` layout will have no room for
    durations, so its grids take more columns.
    """
    densities = (Density.GLYPH,) if crowded else (Density.BRIEF, Density.FULL)

    def cost(split: AxisSplit) -> float:
        geometries = [choose_geometry(table, split, _USUAL_WIDTH, density) for density in densities]
        unfit_cost = _UNFIT_FACTOR * len(table.members)
        return fmean(geometry.cost if geometry else unfit_cost for geometry in geometries)

    best, least = None, inf
    for split in sorted(table.splits, key=_least_cost):
        if _least_cost(split) >= least:
            break
        if (split_cost := cost(split)) < least:
            best, least = split, split_cost
    kept = next((split for split in table.splits if split.chosen == earlier), best)
    if kept and kept is not best and cost(kept) <= _KEEP_EARLIER_FACTOR * least:
        best = kept
    return best if best and _beats_a_list(table, best, densities[0]) else None


def _beats_a_list(table: Table, split: AxisSplit, density: Density) -> bool:
    if split.holes_per_job <= _SPARSE:
        return True
    geometry = choose_geometry(table, split, _USUAL_WIDTH, density)
    if geometry is None:
        return False
    lines = (split.row_count + len(split.column_axes)) * len(geometry.bands)
    listed = count_lines(table.name_list, choose_stops([table.name_list], _USUAL_WIDTH, density))
    return listed >= lines * (0.5 + split.holes_per_job) + 1


def choose_geometry(table: Table, split: AxisSplit, width: int, density: Density) -> Geometry | None:
    """Return the cheapest geometry that fits the width, or None if none does."""
    return min(_geometries(table, split, width, density), key=lambda geometry: geometry.cost, default=None)


def _least_cost(split: AxisSplit) -> float:
    """Return the cost of a split that needs no cutting or wrapping, which is a lower bound."""
    lines = split.row_count + _HEADER_LINE_COST * len(split.column_axes)
    return lines * (1 + _HOLE_WEIGHT * split.holes_per_job)


def _geometries(table: Table, split: AxisSplit, width: int, density: Density) -> Iterator[Geometry]:
    """Yield the geometries that fit, cutting labels ever shorter until the grid needs no wrapping."""
    row_widths = sorted(table.axis_labels(axis, UNCUT).widest for axis in split.row_axes)
    row_limits = [limit for limit in _ROW_LIMITS if limit == UNCUT or limit < row_widths[-1]]
    for header in _headers(table, split.column_axes[-1], density):
        groups = _column_groups(table, split, header, density)
        sizes = [sum(size for _, size in group) for group in groups]
        # The limit that just lets the grid stay in one piece.
        exact_limit = width - INDENT - sum(sizes) - sum(row_widths[:-1]) - len(row_widths) + 1
        extra = [exact_limit] if _ROW_LIMITS[-1] < exact_limit < row_widths[-1] else []
        for limit in sorted({*row_limits, *extra}, reverse=True):
            rows = [table.axis_labels(axis, limit) for axis in split.row_axes]
            labels = max(sum(row.widest + 1 for row in rows) - 1, width_of(header.legend))
            left = INDENT + labels + (density.duration_width > 0)
            # The last column needs no gap after it, if it has one.
            room = width - left + (len(split.column_axes) > 1 or density.duration_width > 0)
            if max(sizes) > room:
                continue
            bands = _bands(groups, sizes, room)
            loss = header.loss + sum(row.loss for row in rows)
            deep_loss = header.loss**2 + max(row.loss for row in rows) ** 2
            cost = _least_cost(split) * len(bands) * (1 + _CUT_WEIGHT * loss + _DEEP_CUT_WEIGHT * deep_loss)
            cost *= _WRAP_FACTOR if len(bands) > 1 else 1
            cost *= 1 + _SPREAD_WEIGHT * max(sum(sizes) / len(split.columns) - _EASY_PITCH, 0)
            # Between equals, the narrower grid is the easier to take in.
            yield Geometry(cost + (left + sum(sizes)) / 1000, split, rows, header, left, bands)
            if len(bands) == 1:
                if not loss:
                    return
                break


def _headers(table: Table, axis: int, density: Density) -> Iterator[AxisLabels]:
    """Yield the distinct labellings of a column header, from whole to short."""
    free = max(density.cell_width - 1, 2)
    with_legend = table.axis_labels(axis, UNCUT).widest > free
    last = None
    for limit in _HEADER_LIMITS:
        axis_labels = table.axis_labels(axis, max(limit, free), with_legend)
        if axis_labels.widths != last:
            yield axis_labels
        last = axis_labels.widths


def _column_groups(table: Table, split: AxisSplit, header: AxisLabels, density: Density) -> list[Columns]:
    """Return the groups of columns that stay together when a grid wraps: those under one outer header."""
    gap = 1 if density.duration_width else 0
    # Words need more space between them than numbers do.
    widths: Sequence[int] = [header.widths[key[-1]] for key in split.columns]
    sizes = [max(density.cell_width, width + 1) + (gap or width > _LONGEST_NUMBER) for width in widths]
    if len(split.column_axes) == 1:
        return [[column] for column in zip(split.columns, sizes, strict=True)]
    for level in reversed(range(len(split.column_axes) - 1)):
        # Outer headers are never cut: their last column widens instead.
        widths = table.axis_labels(split.column_axes[level], UNCUT).widths
        end = 0
        for prefix, keys in groupby(key[: level + 1] for key in split.columns):
            start, end = end, end + len(list(keys))
            sizes[end - 1] += max(widths[prefix[-1]] + 2 - sum(sizes[start:end]), 1 - gap)
    columns = zip(split.columns, sizes, strict=True)
    return [list(group) for _, group in groupby(columns, key=lambda column: column[0][0])]


def _bands(groups: list[Columns], sizes: list[int], room: int) -> list[Columns]:
    """Pack the column groups into the fewest bands, evenly if that takes no more of them."""

    def pack(max_groups: int) -> list[Columns]:
        bands: list[Columns] = [[]]
        used = count = 0
        for group, size in zip(groups, sizes, strict=True):
            if used + size > room or count == max_groups:
                bands.append([])
                used = count = 0
            bands[-1] += group
            used, count = used + size, count + 1
        return bands

    greedy = pack(len(groups))
    if len(greedy) == 1:
        return greedy
    even = pack(ceil(len(groups) / len(greedy)))
    return even if len(even) == len(greedy) else greedy

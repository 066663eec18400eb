"""Chooses a grid's rows and columns whatever the space, then its label widths and wrapping for the space."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import inf
from statistics import fmean

from ciwatch.grid.draft import INDENT
from ciwatch.grid.flow import choose_stops, count_lines
from ciwatch.grid.labels import width_of
from ciwatch.grid.section import Density
from ciwatch.grid.table import UNCUT, Key, Split, Table, Wording
from ciwatch.model.values import Value

_ROW_LIMITS = (UNCUT, 48, 40, 33, 28, 24, 21, 18, 15, 12, 10, 8, 7)
_HEADER_LIMITS = (UNCUT, 20, 15, 12, 9, 7)
_LONGEST_NUMBER = 4
# Rows and columns are chosen for this width alone, so that no resize can swap them.
_USUAL_WIDTH = 74
# A grid with more holes per job than this must also be shorter than a list, the more so the emptier.
_SPARSE = 0.5

# A plan costs its lines, times a factor for each thing that makes it harder to read.
_HOLE_WEIGHT = 2.0
_CUT_WEIGHT = 5.0
_DEEP_CUT_WEIGHT = 8.0  # a label that has lost half its letters says little
_WRAP_FACTOR = 1.3
_UNFIT_FACTOR = 3.0  # for each job of a grid that cannot fit at all
_SPREAD_WEIGHT = 0.03  # for each character by which long headers push the columns apart
_EASY_PITCH = 12
_HEADER_LINE_COST = 1.4
# An earlier choice is kept until it is this much worse than the best.
_LOYALTY = 1.6

Run = list[tuple[Key, int]]


class Plan(Value):
    """`bands` are the pieces of a grid too wide for one: each a list of columns with their widths."""

    cost: float
    split: Split
    rows: Sequence[Wording]
    header: Wording
    left: int
    bands: Sequence[Run]


def choose_split(table: Table, crowded: bool, earlier: frozenset[int] | None) -> Split | None:
    """None where a list serves better. `earlier` are the axes that were columns in the last layout.

    A `crowded` sheet will have no room for durations, so its grids take more columns.
    """
    densities = (Density.GLYPH,) if crowded else (Density.BRIEF, Density.FULL)

    def cost(split: Split) -> float:
        plans = [choose_plan(table, split, _USUAL_WIDTH, density) for density in densities]
        return fmean(plan.cost if plan else _UNFIT_FACTOR * len(table.members) for plan in plans)

    best, least = None, inf
    for split in sorted(table.splits, key=_least_cost):
        if _least_cost(split) >= least:
            break
        if (own := cost(split)) < least:
            best, least = split, own
    kept = next((split for split in table.splits if split.chosen == earlier), best)
    if kept and kept is not best and cost(kept) <= _LOYALTY * least:
        best = kept
    return best if best and _beats_a_list(table, best, densities[0]) else None


def _beats_a_list(table: Table, split: Split, density: Density) -> bool:
    if split.holes_per_job <= _SPARSE:
        return True
    plan = choose_plan(table, split, _USUAL_WIDTH, density)
    if plan is None:
        return False
    lines = (split.row_count + len(split.column_axes)) * len(plan.bands)
    listed = count_lines(table.flow, choose_stops([table.flow], _USUAL_WIDTH, density))
    return listed >= lines * (0.5 + split.holes_per_job) + 1


def choose_plan(table: Table, split: Split, width: int, density: Density) -> Plan | None:
    """The cheapest plan that fits."""
    return min(_plans(table, split, width, density), key=lambda plan: plan.cost, default=None)


def _least_cost(split: Split) -> float:
    lines = split.row_count + _HEADER_LINE_COST * len(split.column_axes)
    return lines * (1 + _HOLE_WEIGHT * split.holes_per_job)


def _plans(table: Table, split: Split, width: int, density: Density) -> Iterator[Plan]:
    row_widths = sorted(table.wording(axis, UNCUT).widest for axis in split.row_axes)
    row_limits = [limit for limit in _ROW_LIMITS if limit == UNCUT or limit < row_widths[-1]]
    for header in _headers(table, split.column_axes[-1], density):
        runs = _runs(table, split, header, density)
        sizes = [sum(size for _, size in run) for run in runs]
        # The limit that just lets the grid stay in one piece.
        snug = width - INDENT - sum(sizes) - sum(row_widths[:-1]) - len(row_widths) + 1
        extra = [snug] if _ROW_LIMITS[-1] < snug < row_widths[-1] else []
        for limit in sorted({*row_limits, *extra}, reverse=True):
            rows = [table.wording(axis, limit) for axis in split.row_axes]
            labels = max(sum(row.widest + 1 for row in rows) - 1, width_of(header.legend))
            left = INDENT + labels + (density.duration_width > 0)
            # The last column needs no gap after it, if it has one.
            room = width - left + (len(split.column_axes) > 1 or density.duration_width > 0)
            if max(sizes) > room:
                continue
            bands = _bands(runs, sizes, room)
            loss = header.loss + sum(row.loss for row in rows)
            deep_loss = header.loss**2 + max(row.loss for row in rows) ** 2
            cost = _least_cost(split) * len(bands) * (1 + _CUT_WEIGHT * loss + _DEEP_CUT_WEIGHT * deep_loss)
            cost *= _WRAP_FACTOR if len(bands) > 1 else 1
            cost *= 1 + _SPREAD_WEIGHT * max(sum(sizes) / len(split.columns) - _EASY_PITCH, 0)
            # Between equals, the narrower grid is the easier to take in.
            yield Plan(cost + (left + sum(sizes)) / 1000, split, rows, header, left, bands)
            if len(bands) == 1:
                if not loss:
                    return
                break


def _headers(table: Table, axis: int, density: Density) -> Iterator[Wording]:
    """From whole to short."""
    free = max(density.cell_width - 1, 2)
    with_legend = table.wording(axis, UNCUT).widest > free
    last = None
    for limit in _HEADER_LIMITS:
        wording = table.wording(axis, max(limit, free), with_legend)
        if wording.widths != last:
            yield wording
        last = wording.widths


def _runs(table: Table, split: Split, header: Wording, density: Density) -> list[Run]:
    """Columns that stay together when a grid wraps: those under one outermost header."""
    gap = 1 if density.duration_width else 0
    # Words need more air between them than numbers do.
    widths: Sequence[int] = [header.widths[key[-1]] for key in split.columns]
    sizes = [max(density.cell_width, width + 1) + (gap or width > _LONGEST_NUMBER) for width in widths]
    if len(split.column_axes) == 1:
        return [[column] for column in zip(split.columns, sizes, strict=True)]
    for level in reversed(range(len(split.column_axes) - 1)):
        # Outer headers are never cut: their last column widens instead.
        widths = table.wording(split.column_axes[level], UNCUT).widths
        end = 0
        for prefix, keys in groupby(key[: level + 1] for key in split.columns):
            start, end = end, end + len(list(keys))
            sizes[end - 1] += max(widths[prefix[-1]] + 2 - sum(sizes[start:end]), 1 - gap)
    columns = zip(split.columns, sizes, strict=True)
    return [list(run) for _, run in groupby(columns, key=lambda column: column[0][0])]


def _bands(runs: list[Run], sizes: list[int], room: int) -> list[Run]:
    def pack(most_runs: int) -> list[Run]:
        bands: list[Run] = [[]]
        used = count = 0
        for run, size in zip(runs, sizes, strict=True):
            if used + size > room or count == most_runs:
                bands.append([])
                used = count = 0
            bands[-1] += run
            used, count = used + size, count + 1
        return bands

    greedy = pack(len(runs))
    if len(greedy) == 1:
        return greedy
    even = pack(-(-len(runs) // len(greedy)))
    return even if len(even) == len(greedy) else greedy

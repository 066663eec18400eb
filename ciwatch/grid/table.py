"""A family's visible jobs, and the ways to divide its axes between rows and columns."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

from ciwatch.grid.labels import abbreviate, width_of, without_filler
from ciwatch.grid.lists import NameList
from ciwatch.grid.shortening import cut_distinct
from ciwatch.model.text import strip_variation_selectors
from ciwatch.model.values import Value
from ciwatch.workflow.matrix import Family, kind_of

# A row or a column, as the rank of its value on each of its axes.
Key = tuple[int, ...]

# For the job that lacks a word which the others have.
_MISSING_VALUE = "(plain)"
UNCUT = 1000  # a width limit that no label reaches
_MAX_COLUMN_AXES = 3
_MAX_CANDIDATE_AXES = 6
_MAX_HOLES_PER_JOB = 2.0
_KIND_NAMES = {"arch": "architecture", "plain": "variant", "numbered": "variant", "model": "variant"}


class AxisLabels(Value, dict=True):
    """An axis's labels within a width limit, by rank. `loss` goes from 0 towards 1 as they are cut."""

    uncut: Sequence[str]
    widths: Sequence[int]
    widest: int
    legend: str
    loss: float

    @property
    def is_cut(self) -> bool:
        return max(map(width_of, self.uncut)) > self.widest

    @cached_property
    def texts(self) -> Sequence[str]:
        """Return the cut labels. Cutting is slow, so only the geometry that is chosen asks for them."""
        return cut_distinct(self.uncut, self.widest)


class AxisSplit(Value):
    """A division of a table's axes into rows and columns, outermost first.

    `columns` are those that have jobs. `chosen` are the family's own axes that became columns, whereas
    `column_axes` may be joined ones.
    """

    chosen: frozenset[int]
    row_axes: Key
    column_axes: Key
    row_count: int
    columns: Sequence[Key]
    holes_per_job: float


class Table:
    """A family's visible jobs, with each value held as its rank among the visible values of its axis."""

    def __init__(self, family: Family) -> None:
        self.title = strip_variation_selectors(family.title) or _title_by_axes(family)
        self.members = family.members
        self.axis_names = [strip_variation_selectors(axis.name or "") for axis in family.axes]
        self.values = [[strip_variation_selectors(value) for value in axis.values] for axis in family.axes]
        self._axes = range(len(family.axes))
        self._ranks: list[list[int]] = []
        for at, axis in enumerate(family.axes):
            rank_of = {value: rank for rank, value in enumerate(axis.values)}
            self._ranks.append([rank_of[member.values[at]] for member in family.members])
        self._labels_cache: dict[tuple[int, int, bool], AxisLabels] = {}

    def keys(self, axes: Key) -> list[Key]:
        """Return each member's ranks on these axes."""
        return list(zip(*(self._ranks[axis] for axis in axes), strict=True))

    def axis_labels(self, axis: int, limit: int, with_legend: bool = False) -> AxisLabels:
        """Return the axis's labels, each at most `limit` wide."""
        key = (axis, limit, with_legend)
        if key not in self._labels_cache:
            self._labels_cache[key] = _fit_labels(
                [value or _MISSING_VALUE for value in self.values[axis]], limit, with_legend
            )
        return self._labels_cache[key]

    def needs_name(self, axis: int) -> bool:
        """Return whether the values need the axis's name: ubuntu-latest does not, true and 18 do."""
        return bool(self.axis_names[axis]) and any(
            value[:1].isdigit() or value.lower() in {"true", "false", "on", "off", "yes", "no"}
            for value in self.values[axis]
        )

    def _joined(self, axes: Key) -> Key:
        """Return the axes, joined into a new one if values are missing and would leave blank labels."""
        if len(axes) == 1 or not any("" in self.values[axis] for axis in axes):
            return axes
        keys = self.keys(axes)
        rank_of = {key: rank for rank, key in enumerate(sorted(set(keys)))}
        words = ([self.values[axis][rank] for axis, rank in zip(axes, key, strict=True)] for key in rank_of)
        self.values.append([" ".join(filter(None, row)) for row in words])
        self.axis_names.append("")
        self._ranks.append([rank_of[key] for key in keys])
        return (len(self.values) - 1,)

    def _header_width(self, axis: int) -> float:
        widths = self.axis_labels(axis, UNCUT, with_legend=True).widths
        return sum(widths) / len(widths)

    @cached_property
    def name_list(self) -> NameList:
        """Return the jobs as a list. A value that a filter has left constant moves to the title."""
        varying = [axis for axis in self._axes if len(self.values[axis]) > 1 or len(self.members) == 1]
        constant = [self.values[axis][0] for axis in self._axes if axis not in varying]
        rows = ([member.values[axis] for axis in varying] for member in self.members)
        names = tuple(
            strip_variation_selectors(" ".join(filter(None, row))) or _MISSING_VALUE for row in rows
        )
        axis_name = self.axis_names[varying[0]] if len(varying) == 1 and self.needs_name(varying[0]) else ""
        title = " · ".join(filter(None, [self.title, *constant, axis_name]))
        return NameList(title, tuple(member.index for member in self.members), names, in_order=True)

    @cached_property
    def splits(self) -> list[AxisSplit]:
        """Return the possible splits into rows and columns, except those that are mostly holes."""
        axes = self._axes
        varying = [axis for axis in axes if len(self.values[axis]) > 1]
        if len(varying) < 2 or len(self.members) < 3:
            return []
        candidates = sorted(sorted(varying, key=lambda axis: -len(self.values[axis]))[:_MAX_CANDIDATE_AXES])
        found = []
        for count in range(1, min(_MAX_COLUMN_AXES, len(axes) - 1) + 1):
            for chosen in combinations(candidates, count):
                # The narrowest values go innermost, where they set the width of every column.
                inner = min(reversed(chosen), key=self._header_width)
                column_axes = (*(axis for axis in chosen if axis != inner), inner)
                row_axes = tuple(axis for axis in axes if axis not in chosen)
                row_count = len(set(self.keys(row_axes)))
                holes = len(set(self.keys(column_axes))) * row_count / len(self.members) - 1
                if row_count > 1 and holes <= _MAX_HOLES_PER_JOB:
                    row_axes, column_axes = self._joined(row_axes), self._joined(column_axes)
                    columns = sorted(set(self.keys(column_axes)))
                    found.append(
                        AxisSplit(frozenset(chosen), row_axes, column_axes, row_count, columns, holes)
                    )
        return found


def _title_by_axes(family: Family) -> str:
    """Return a title such as "by system", for names that share no word."""
    kinds = [
        axis.name or Counter(map(kind_of, axis.values)).most_common(1)[0][0].rstrip("=")
        for axis in family.axes
    ]
    names = dict.fromkeys(_KIND_NAMES.get(kind, kind) for kind in kinds)
    return "by " + strip_variation_selectors(
        ", ".join([name for name in names if name != "variant"] or names)
    )


def _fit_labels(values: list[str], limit: int, with_legend: bool) -> AxisLabels:
    legend, texts = abbreviate(values) if with_legend else ("", values)
    loss = 0.0
    if max(map(width_of, texts)) > limit:
        texts = without_filler(texts)
        loss = 0.01 + sum(max(1 - limit / max(width_of(text), 1), 0) for text in texts) / len(texts)
    widths = [min(width_of(text), limit) for text in texts]
    return AxisLabels(texts, widths, max(widths), legend, loss)

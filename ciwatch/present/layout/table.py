"""A family's visible jobs, and the ways to divide its axes between rows and columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from ciwatch.insight.matrix import Family, Member
from ciwatch.model.text import drawable
from ciwatch.present.layout.flow import Flow
from ciwatch.present.layout.labels import abbreviate, cut_apart, width_of, without_filler

Key = tuple[int, ...]

EMPTY = "-"
UNCUT = 1000
_MOST_COLUMN_AXES = 3
_MOST_CANDIDATE_AXES = 6
_MOST_HOLES_PER_JOB = 2.0


@dataclass(frozen=True, slots=True)
class Wording:
    """An axis's values as shown, by rank. `loss` is 0 when they are whole and nears 1 as they are cut."""

    texts: Sequence[str]
    widths: Sequence[int]
    widest: int
    legend: str
    loss: float


@dataclass(frozen=True, slots=True)
class Split:
    """Axes for the rows and for the columns, outermost first, and the columns that have jobs."""

    row_axes: Key
    column_axes: Key
    row_count: int
    columns: Sequence[Key]
    holes_per_job: float


class Table:
    """Values are held as ranks among the visible values of their axis."""

    def __init__(self, family: Family, members: Sequence[Member]) -> None:
        self.title = drawable(family.title)
        self.members = members
        self.axis_names = [drawable(axis.name or "") for axis in family.axes]
        self.values: list[list[str]] = []
        self._ranks: list[list[int]] = []
        for axis, column in zip(family.axes, zip(*(one.values for one in members), strict=True), strict=True):
            present = set(column)
            rank_of = {value: rank for rank, value in enumerate(filter(present.__contains__, axis.values))}
            self.values.append([drawable(value) for value in rank_of])
            self._ranks.append([rank_of[value] for value in column])
        self._wordings: dict[tuple[int, int, bool], Wording] = {}

    def keys(self, axes: Key) -> list[Key]:
        """Each member's ranks on these axes."""
        return list(zip(*(self._ranks[axis] for axis in axes), strict=True))

    def wording(self, axis: int, limit: int, with_legend: bool = False) -> Wording:
        key = (axis, limit, with_legend)
        if key not in self._wordings:
            self._wordings[key] = _word([value or EMPTY for value in self.values[axis]], limit, with_legend)
        return self._wordings[key]

    def _header_width(self, axis: int) -> float:
        widths = self.wording(axis, UNCUT, with_legend=True).widths
        return sum(widths) / len(widths)

    @cached_property
    def flow(self) -> Flow:
        # What a filter has left constant is said once.
        varying = [axis for axis, own in enumerate(self.values) if len(own) > 1 or len(self.members) == 1]
        constant = [own[0] for axis, own in enumerate(self.values) if axis not in varying]
        rows = ([member.values[axis] for axis in varying] for member in self.members)
        names = tuple(drawable(" ".join(filter(None, row))) or EMPTY for row in rows)
        axis_name = self.axis_names[varying[0]] if len(varying) == 1 else ""
        title = " · ".join(filter(None, [self.title, *constant, axis_name]))
        return Flow(title, tuple(member.index for member in self.members), names)

    @cached_property
    def splits(self) -> list[Split]:
        """Those that are not mostly holes."""
        axes = range(len(self.values))
        varying = [axis for axis in axes if len(self.values[axis]) > 1]
        if len(varying) < 2 or len(self.members) < 3:
            return []
        candidates = sorted(sorted(varying, key=lambda axis: -len(self.values[axis]))[:_MOST_CANDIDATE_AXES])
        found = []
        for count in range(1, min(_MOST_COLUMN_AXES, len(axes) - 1) + 1):
            for chosen in combinations(candidates, count):
                # The narrowest values go innermost, where they set the width of every column.
                inner = min(reversed(chosen), key=self._header_width)
                column_axes = (*(axis for axis in chosen if axis != inner), inner)
                row_axes = tuple(axis for axis in axes if axis not in chosen)
                columns, row_count = set(self.keys(column_axes)), len(set(self.keys(row_axes)))
                holes = len(columns) * row_count / len(self.members) - 1
                if row_count > 1 and holes <= _MOST_HOLES_PER_JOB:
                    found.append(Split(row_axes, column_axes, row_count, sorted(columns), holes))
        return found


def _word(values: list[str], limit: int, with_legend: bool) -> Wording:
    legend, texts = abbreviate(values) if with_legend else ("", values)
    loss = 0.0
    if max(map(width_of, texts)) > limit:
        whole = without_filler(texts)
        texts = cut_apart(whole, limit)
        loss = 0.01 + sum(max(1 - limit / max(width_of(text), 1), 0) for text in whole) / len(whole)
    widths = [width_of(text) for text in texts]
    return Wording(texts, widths, max(widths), legend, loss)

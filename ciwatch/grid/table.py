"""A family's visible jobs, and the ways to divide its axes between rows and columns."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

from ciwatch.grid.flow import Flow
from ciwatch.grid.labels import abbreviate, width_of, without_filler
from ciwatch.grid.shortening import cut_apart
from ciwatch.model.text import drawable
from ciwatch.model.values import Value
from ciwatch.workflow.matrix import Family, kind_of

Key = tuple[int, ...]

# For the job that lacks a word which the others have.
EMPTY = "(plain)"
UNCUT = 1000
_MOST_COLUMN_AXES = 3
_MOST_CANDIDATE_AXES = 6
_MOST_HOLES_PER_JOB = 2.0
_KIND_NAMES = {"arch": "architecture", "plain": "variant", "numbered": "variant", "model": "variant"}


class Wording(Value, dict=True):
    """An axis's values within a limit, by rank. `loss` goes from 0 towards 1 as they are cut."""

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
        """Cutting is slow, and only the plan that is chosen needs it."""
        return cut_apart(self.uncut, self.widest)


class Split(Value):
    """Axes for the rows and for the columns, outermost first, and the columns that have jobs.

    `chosen` are the family's own axes that became columns, since the others may be joined ones.
    """

    chosen: frozenset[int]
    row_axes: Key
    column_axes: Key
    row_count: int
    columns: Sequence[Key]
    holes_per_job: float


class Table:
    """Values are held as ranks among the visible values of their axis."""

    def __init__(self, family: Family) -> None:
        self.title = drawable(family.title) or _title_by_axes(family)
        self.members = family.members
        self.axis_names = [drawable(axis.name or "") for axis in family.axes]
        self.values = [[drawable(value) for value in axis.values] for axis in family.axes]
        self._axes = range(len(family.axes))
        self._ranks: list[list[int]] = []
        for at, axis in enumerate(family.axes):
            rank_of = {value: rank for rank, value in enumerate(axis.values)}
            self._ranks.append([rank_of[member.values[at]] for member in family.members])
        self._wordings: dict[tuple[int, int, bool], Wording] = {}

    def keys(self, axes: Key) -> list[Key]:
        """Each member's ranks on these axes."""
        return list(zip(*(self._ranks[axis] for axis in axes), strict=True))

    def wording(self, axis: int, limit: int, with_legend: bool = False) -> Wording:
        key = (axis, limit, with_legend)
        if key not in self._wordings:
            self._wordings[key] = _word([value or EMPTY for value in self.values[axis]], limit, with_legend)
        return self._wordings[key]

    def needs_name(self, axis: int) -> bool:
        """A value like ubuntu-latest explains itself; true and 18 do not."""
        return bool(self.axis_names[axis]) and any(
            value[:1].isdigit() or value.lower() in {"true", "false", "on", "off", "yes", "no"}
            for value in self.values[axis]
        )

    def _joined(self, axes: Key) -> Key:
        """Levels with values missing would be mostly blanks, so they become one new axis."""
        if len(axes) == 1 or not any("" in self.values[axis] for axis in axes):
            return axes
        keys = self.keys(axes)
        rank_of = {key: rank for rank, key in enumerate(sorted(set(keys)))}
        words = ([self.values[axis][rank] for axis, rank in zip(axes, key, strict=True)] for key in rank_of)
        self.values.append([" ".join(filter(None, own)) for own in words])
        self.axis_names.append("")
        self._ranks.append([rank_of[key] for key in keys])
        return (len(self.values) - 1,)

    def _header_width(self, axis: int) -> float:
        widths = self.wording(axis, UNCUT, with_legend=True).widths
        return sum(widths) / len(widths)

    @cached_property
    def flow(self) -> Flow:
        # What a filter has left constant is said once.
        varying = [axis for axis in self._axes if len(self.values[axis]) > 1 or len(self.members) == 1]
        constant = [self.values[axis][0] for axis in self._axes if axis not in varying]
        rows = ([member.values[axis] for axis in varying] for member in self.members)
        names = tuple(drawable(" ".join(filter(None, row))) or EMPTY for row in rows)
        axis_name = self.axis_names[varying[0]] if len(varying) == 1 and self.needs_name(varying[0]) else ""
        title = " · ".join(filter(None, [self.title, *constant, axis_name]))
        return Flow(title, tuple(member.index for member in self.members), names, in_order=True)

    @cached_property
    def splits(self) -> list[Split]:
        """Those that are not mostly holes."""
        axes = self._axes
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
                row_count = len(set(self.keys(row_axes)))
                holes = len(set(self.keys(column_axes))) * row_count / len(self.members) - 1
                if row_count > 1 and holes <= _MOST_HOLES_PER_JOB:
                    row_axes, column_axes = self._joined(row_axes), self._joined(column_axes)
                    columns = sorted(set(self.keys(column_axes)))
                    found.append(Split(frozenset(chosen), row_axes, column_axes, row_count, columns, holes))
        return found


def _title_by_axes(family: Family) -> str:
    """For names that share no word, what they run over: "by system"."""
    kinds = [
        axis.name or Counter(map(kind_of, axis.values)).most_common(1)[0][0].rstrip("=")
        for axis in family.axes
    ]
    names = dict.fromkeys(_KIND_NAMES.get(kind, kind) for kind in kinds)
    return "by " + drawable(", ".join([name for name in names if name != "variant"] or names))


def _word(values: list[str], limit: int, with_legend: bool) -> Wording:
    legend, texts = abbreviate(values) if with_legend else ("", values)
    loss = 0.0
    if max(map(width_of, texts)) > limit:
        texts = without_filler(texts)
        loss = 0.01 + sum(max(1 - limit / max(width_of(text), 1), 0) for text in texts) / len(texts)
    widths = [min(width_of(text), limit) for text in texts]
    return Wording(texts, widths, max(widths), legend, loss)

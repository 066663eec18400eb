"""Which rows of a log are in view, given what is folded. The cost is per fold, never per line."""

from array import array
from bisect import bisect_right
from typing import NamedTuple

from ciwatch.logs.outline import Group, Outline, Section


class Position(NamedTuple):
    """A line of the log, or the heading above the step that starts at that line."""

    line: int
    is_line: bool = True

    @property
    def order(self) -> int:
        return 2 * self.line + self.is_line


class Folds:
    """The rows of a log that are not folded away. At first only the folds around `revealed` are open."""

    def __init__(self, outline: Outline, length: int, revealed: tuple[int, ...] = ()) -> None:
        self.outline = outline
        self._length = length
        self._all_open = False
        # The folds whose state is the opposite of `_all_open`.
        self._toggled = self._around(revealed)
        # Changes with every fold or unfold, for the keys of caches.
        self.version = 0
        self._lay_out()

    def __len__(self) -> int:
        return self._rows[-1]

    def place_at(self, row: int) -> Position:
        index = bisect_right(self._rows, row) - 1
        line, is_line = divmod(self._runs[index], 2)
        return Position(line + row - self._rows[index], bool(is_line))

    def row_of(self, place: Position) -> int:
        """Return the row that shows the place, or that of the fold that hides it."""
        index = bisect_right(self._runs, place.order) - 1
        if index < 0:
            return 0
        return min(self._rows[index] + place.line - self._runs[index] // 2, self._rows[index + 1] - 1)

    def is_open(self, fold: Section | Group) -> bool:
        return (fold in self._toggled) != self._all_open

    def _around(self, lines: tuple[int, ...]) -> set[Section | Group]:
        folds = (find(line) for line in lines for find in (self.outline.section_at, self.outline.group_at))
        return {fold for fold in folds if fold}

    def reveal(self, *lines: int) -> None:
        if closed := {fold for fold in self._around(lines) if not self.is_open(fold)}:
            self._toggled ^= closed
            self._lay_out()

    def toggle(self, place: Position) -> None:
        """Fold or unfold the innermost group or step around the place."""
        group = self.outline.group_at(place.line) if place.is_line else None
        if fold := group or self.outline.section_at(place.line):
            self._toggled ^= {fold}
            self._lay_out()

    def toggle_all(self) -> None:
        count = len(self.outline.sections) + len(self.outline.groups)
        self._all_open = len(self._toggled) != (0 if self._all_open else count)
        self._toggled = set()
        self._lay_out()

    def _lay_out(self) -> None:
        self.version += 1
        # The `order` of the first of each run of adjacent places, and the row at which it starts.
        self._runs, self._rows = array("I"), array("I", [0])
        if not self.outline.sections:
            self._add_lines(0, self._length)
        for section in self.outline.sections:
            self._add_run(2 * section.start, 1)
            if self.is_open(section):
                self._add_lines(section.start, section.stop)

    def _add_lines(self, start: int, stop: int) -> None:
        groups = self.outline.groups
        toggled = {fold.start for fold in self._toggled if isinstance(fold, Group)}
        for index in groups.between(start, stop):
            first, end = groups.starts[index], groups.stops[index]
            shown_until = end - groups.closed[index] if (first in toggled) != self._all_open else first + 1
            self._add_run(2 * start + 1, shown_until - start)
            start = end
        self._add_run(2 * start + 1, stop - start)

    def _add_run(self, order: int, count: int) -> None:
        if count > 0:
            self._runs.append(order)
            self._rows.append(self._rows[-1] + count)

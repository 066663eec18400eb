"""Which rows of a log are in view, given what is folded. The cost is per fold, never per line."""

from bisect import bisect_right
from typing import NamedTuple

from ciwatch.logs.outline import Group, Outline, Section


class Position(NamedTuple):
    """A line of the log, or the heading above the step that starts at that line."""

    line: int
    is_line: bool = True


class Folds:
    """Starts with everything folded."""

    def __init__(self, outline: Outline, length: int) -> None:
        self.outline = outline
        self._length = length
        self._open: set[Section | Group] = set()
        # Changes with every fold or unfold, for the keys of caches.
        self.version = 0
        self._lay_out()

    def __len__(self) -> int:
        return self._rows[-1]

    def place_at(self, row: int) -> Position:
        index = bisect_right(self._rows, row) - 1
        line, is_line = self._runs[index]
        return Position(line + row - self._rows[index], is_line)

    def row_of(self, place: Position) -> int:
        """The row that shows the place, or the fold that hides it."""
        index = bisect_right(self._runs, place) - 1
        if index < 0:
            return 0
        return min(self._rows[index] + place.line - self._runs[index][0], self._rows[index + 1] - 1)

    def is_open(self, fold: Section | Group) -> bool:
        return fold in self._open

    def reveal(self, *lines: int) -> None:
        around = {find(line) for line in lines for find in (self.outline.section_at, self.outline.group_at)}
        if closed := {fold for fold in around if fold} - self._open:
            self._open |= closed
            self._lay_out()

    def toggle(self, place: Position) -> None:
        """Folds or unfolds the innermost group or step around the place."""
        group = self.outline.group_at(place.line) if place.is_line else None
        if fold := group or self.outline.section_at(place.line):
            self._open ^= {fold}
            self._lay_out()

    def toggle_all(self) -> None:
        everything: set[Section | Group] = {*self.outline.sections, *self.outline.groups}
        self._open = set() if self._open == everything else everything
        self._lay_out()

    def _lay_out(self) -> None:
        self.version += 1
        # Runs of adjacent places, and the row at which each starts, then the number of rows.
        self._runs: list[tuple[int, bool]] = []
        self._rows = [0]
        if not self.outline.sections:
            self._add_lines(0, self._length)
        for section in self.outline.sections:
            self._add_run(section.start, 1, is_line=False)
            if section in self._open:
                self._add_lines(section.start, section.stop)

    def _add_lines(self, start: int, stop: int) -> None:
        for group in self.outline.groups_in(start, stop):
            shown_until = group.stop - group.closed if group in self._open else group.start + 1
            self._add_run(start, shown_until - start)
            start = group.stop
        self._add_run(start, stop - start)

    def _add_run(self, line: int, count: int, is_line: bool = True) -> None:
        if count > 0:
            self._runs.append((line, is_line))
            self._rows.append(self._rows[-1] + count)

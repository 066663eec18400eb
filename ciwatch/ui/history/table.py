"""The table of a branch's jobs by commit, whose cursor has a row and a column."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter

from rich.cells import cell_len
from textual import events

from ciwatch.grid.shortening import distinct_names
from ciwatch.history.overview import History
from ciwatch.history.rows import HistoryRow, history_rows
from ciwatch.model.branches import BranchCommit
from ciwatch.ui.filtering import TextFilter, has_words
from ciwatch.ui.lines import padded
from ciwatch.ui.widgets.rows import Row, RowsView, paragraph
from ciwatch.wording.history import day_of, marks_of_row, row_mark, row_name
from ciwatch.wording.marks import Span

# The row's own mark and a space before its name, and two spaces after it.
_AROUND_NAME = 4
_COMMITS_AROUND_CURSOR = 3


class CommitTable(RowsView[HistoryRow]):
    """A row of marks for each job, with the oldest commit on the left. The commits scroll sideways."""

    def __init__(self, history: History, text_filter: TextFilter) -> None:
        super().__init__(self._build_rows, classes="view")
        self._text_filter = text_filter
        # The cursor's commit, or nothing to follow the newest.
        self.sha = ""
        # How many of the newest commits are out of view.
        self._hidden = 0
        self._name_width, self._columns = 0, 1
        # A key repaints every line, so these are kept until the commits in view change. Marks are by row.
        self._marks_in_view: dict[int, list[Span]] = {}
        self._dates_in_view = ""
        self.show(history)

    def show(self, history: History) -> None:
        self._history = history
        self.all_rows = history_rows(history)
        self._names = tuple(row_name(row, self.all_rows) for row in self.all_rows)
        self._marks = [row_mark(row, history) for row in self.all_rows]
        self._commits_in_view: Sequence[BranchCommit] = ()
        self._positions_of_commits = {commit.sha: at for at, commit in enumerate(history.commits)}
        self._reveal_commit()

    @property
    def commit(self) -> BranchCommit:
        return self._history.commits[self.position]

    @property
    def position(self) -> int:
        """The number of commits that are newer than the cursor's."""
        return self._positions_of_commits.get(self.sha, 0)

    def move(self, dx: int, dy: int) -> None:
        if dx:
            self.go_to(self.position - dx)
        super().move(0, dy)

    def go_to(self, position: int) -> None:
        commits = self._history.commits
        self.sha = commits[max(0, min(position, len(commits) - 1))].sha
        self._reveal_commit()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        column = offset.x - 1 - self._name_width - _AROUND_NAME if offset else -1
        if 0 <= column < len(self._commits_in_view):
            self.sha = self._commits_in_view[column].sha

    def _reveal_commit(self) -> None:
        around = min(_COMMITS_AROUND_CURSOR, self._columns // 3)
        hidden = max(min(self._hidden, self.position - around), self.position + around + 1 - self._columns)
        self._hidden = max(0, min(hidden, len(self._history.commits) - self._columns))
        in_view = self._history.commits[self._hidden : self._hidden + self._columns][::-1]
        if in_view != self._commits_in_view:
            self._commits_in_view, self._marks_in_view = in_view, {}
            self._dates_in_view = _dates_line(in_view, self._columns)

    @property
    def _column(self) -> int:
        return len(self._commits_in_view) - 1 - (self.position - self._hidden)

    def _build_rows(self, width: int) -> Iterator[Row[HistoryRow]]:
        texts = (f"{row.workflow.name} {name}" for row, name in zip(self.all_rows, self._names, strict=True))
        shown = [index for index, text in enumerate(texts) if has_words(text, self._text_filter.words)]
        longest = max([len("← 999 older  999 newer →"), *map(cell_len, self._names)])
        # Names get half of the width, and more where the commits do not need the rest.
        room = max(width // 2, width - _AROUND_NAME - max(len(self._history.commits), len("▾ 1234567")))
        self._name_width = min(longest, room)
        self._columns = max(width - self._name_width - _AROUND_NAME, 1)
        self._reveal_commit()
        if not shown:
            is_loading = self._history.records.is_loading and not self._history.are_runs_of_branch_listed
            text = "Loading…" if is_loading else "There are no runs to show."
            yield from paragraph("No job matches." if self.all_rows else text, "muted", width)
            return
        yield from (Row(self._dates), Row(self._pointer))
        for index in shown:
            yield Row(partial(self._spans, index), self.all_rows[index].identity, self.all_rows[index])

    def _dates(self) -> list[Span]:
        indent = " " * (self._name_width + _AROUND_NAME)
        return [(indent + self._dates_in_view, "muted")]

    def _pointer(self) -> list[Span]:
        """Return the line that points to the cursor's commit, and counts those that are out of view."""
        in_view = self._commits_in_view
        older = len(self._history.commits) - self._hidden - len(in_view)
        counts = [f"← {older:,} older" if older else "", f"{self._hidden:,} newer →" if self._hidden else ""]
        left = f"  {'  '.join(filter(None, counts))}"
        before, sha = self._name_width + _AROUND_NAME + self._column - len(left), self.commit.sha[:7]
        pointer = f"{sha} ▾".rjust(before + 1) if before > len(sha) + 2 else f"{'':{max(before, 0)}}▾ {sha}"
        return [(left, "muted"), (pointer, "accent")]

    def _spans(self, index: int) -> list[Span]:
        row, (glyph, role) = self.all_rows[index], self._marks[index]
        if index not in self._marks_in_view:
            self._marks_in_view[index] = marks_of_row(row, self._commits_in_view)
        marks = list(self._marks_in_view[index])
        if row.identity == self.cursor:
            mark, mark_role = marks[self._column]
            marks[self._column] = mark, f"{mark_role} picked"
        joined = (("".join(text for text, _ in alike), each) for each, alike in groupby(marks, itemgetter(1)))
        name = padded(distinct_names(self._names, self._name_width)[self._names[index]], self._name_width + 2)
        return [(f"{glyph} ", role), (name, ""), *joined]


def _dates_line(commits: Sequence[BranchCommit], width: int) -> str:
    """Return each day's name above its first commit, where there is room for it."""
    days = [day_of(commit.committed_at) for commit in commits]
    starts = [column for column, day in enumerate(days) if column == 0 or day != days[column - 1]]
    # The first day in view may be cut short, and must not take the next one's room.
    is_first_short = len(starts) > 1 and starts[1] <= len(days[0]) and len(days) == width
    line = ""
    for column in starts[1:] if is_first_short else starts:
        if len(line) <= column and column + len(days[column]) <= width:
            line = f"{line:{column}}{days[column]} "
    return line.rstrip()

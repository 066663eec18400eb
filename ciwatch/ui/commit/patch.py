"""One file's patch, with its failures, annotations and conversations in place."""

import hashlib
from collections.abc import Iterator
from functools import partial

from textual.binding import Binding

from ciwatch.fetch.files import ChangesBetween
from ciwatch.fetch.subscriptions import Subscription
from ciwatch.model.errors import UsageError
from ciwatch.model.excerpt import Location
from ciwatch.model.pull_details import FilePatch
from ciwatch.model.requests import ConversationsOf, PatchesOf
from ciwatch.model.runs import Annotation
from ciwatch.model.subject import PullRequest
from ciwatch.triage.annotations import notes_by_file
from ciwatch.triage.board import Board
from ciwatch.ui import keys
from ciwatch.ui.commit.change_rows import CONVERSATION, patch_rows, size_spans
from ciwatch.ui.commit.editing import edit_at
from ciwatch.ui.following import follow
from ciwatch.ui.lines import cut_middle, spread, width_of, wrap
from ciwatch.ui.screens.page import ListPage
from ciwatch.ui.widgets.rows import Row
from ciwatch.ui.writes.questions import WriteRequested, WriteTarget
from ciwatch.watch.watch import Watch


def url_of_file(pull: PullRequest, path: str) -> str:
    return f"{pull.url}/files#diff-{hashlib.sha256(path.encode()).hexdigest()}"


class PatchScreen(ListPage[int]):
    """A screen with one patch, as of the commit that it was opened on."""

    BINDINGS = [keys.NEXT_NOTE, keys.PREVIOUS_NOTE, keys.EDIT, keys.COPY, keys.BROWSE, *keys.ACTING]

    def __init__(self, watch: Watch, file: FilePatch, line: int | None) -> None:
        """Open at this line of the new file, or else at the first note."""
        super().__init__()
        subject = watch.board.snapshot.subject
        assert subject.pull, "only a pull request has patches"
        self._watch = watch
        self._pull, self._sha = subject.pull, subject.sha
        self._file = file
        self._first_line = line
        self._base_changes = ChangesBetween(subject.sha, subject.pull.base_branch)
        self._notes, self._remark = self._notes_in(watch.board), ""

    def hints(self) -> list[Binding]:
        onward = [keys.NEXT_NOTE] if self._notes else []
        return [*onward, keys.EDIT, keys.COPY, keys.BROWSE, keys.HELP, keys.BACK]

    def on_mount(self) -> None:
        self.rows.rebuild()
        line = self._first_line or next((note.line for note in self._notes if note.line), None)
        self.rows.select(next((row.key for row in self.rows.rows if line and row.item == line), 0))
        self.call_after_refresh(self._centre)
        follow(self, self._watch, self._show)

    def _centre(self) -> None:
        at, half = self.rows.reading_order().get(self.rows.cursor, 0), self.rows.room.height // 2
        self.rows.reveal(at - half, at + half - 1)

    def _notes_in(self, board: Board) -> list[Annotation]:
        path = self._file.path
        changed = board.fetched.value(PatchesOf(self._pull.number, self._pull.base_branch))
        # All files are given, so that a path that could mean several is not taken for this one.
        notes = notes_by_file(board, {each.path for each in changed.files} if changed else {path}).get(
            path, []
        )
        for conversation in board.fetched.value(ConversationsOf(self._pull.number)) or ():
            if conversation.path == path:
                text = "\n".join(f"{each.author}: {each.text}" for each in conversation.comments)
                notes.append(Annotation(CONVERSATION, text, path=path, line=conversation.line))
        return notes

    def _show(self, board: Board) -> None:
        if board.snapshot.subject.sha != self._sha:
            # What is being read stays through a push.
            self._remark = f"A push has replaced this commit with {board.snapshot.subject.sha[:7]}."
        else:
            before, self._notes = self._notes, self._notes_in(board)
            self._remark = self._doubt_about_lines(board)
            if self._notes != before:
                self.rows.rebuild()
        self.draw_bars()

    def _doubt_about_lines(self, board: Board) -> str:
        """Return a warning unless the runs, which test a merge, have the patch's line numbers."""
        if all(note.level == CONVERSATION for note in self._notes):
            return ""
        self._watch.subscribe(self, Subscription((self._base_changes,)))
        result, base = board.fetched.get(self._base_changes), self._pull.base_branch
        if result is None or result.loading:
            return ""
        if result.value and {self._file.path, self._file.previous_path}.intersection(result.value.files):
            return f"{base} has changed this file too, so the notes of checks may be some lines off."
        if result.value and result.value.is_complete:
            return ""
        return f"If {base} has changed this file too, the notes of checks may be some lines off."

    def draw_bars(self) -> None:
        super().draw_bars()
        file, width = self._file, self.app.size.width
        right = [*size_spans(file.additions, file.deletions), (f"  at {self._sha[:7]} ", "muted")]
        title = spread([(f" {cut_middle(file.path, width - width_of(right) - 2)}", "strong")], right, width)
        remark = [([(f" {line}", "warning")], "") for line in wrap(self._remark, width - 2) if line]
        self.banner.set_lines([(title, "bar"), *remark])

    def build(self, width: int) -> Iterator[Row[int]]:
        return patch_rows(self._file, self._notes, width)

    def action_next_note(self, direction: int) -> None:
        lines = {note.line for note in self._notes if note.line}
        positions = [row.key for row in self.rows.rows if row.item in lines][::direction]
        if not positions:
            raise UsageError("No line of this patch has a failure, an annotation or a conversation.")
        order = self.rows.reading_order()
        ahead = (key for key in positions if (order[key] - order[self.rows.cursor]) * direction > 0)
        self.rows.select(next(ahead, positions[0]))
        self._centre()

    @property
    def _here(self) -> Location:
        """The cursor's line in the new file, or the nearest above it."""
        above = self.rows.rows[: self.rows.reading_order().get(self.rows.cursor, 0) + 1]
        return Location(self._file.path, next((row.item for row in reversed(above) if row.item), 1))

    def action_ask(self, question: str) -> None:
        self.post_message(WriteRequested(question, WriteTarget(self._watch, self._sha)))

    def action_edit(self) -> None:
        self.app.in_background(self, partial(edit_at, self.app, self._watch, self._here))

    def action_copy(self) -> None:
        self.app.copy(f"{self._here.path}:{self._here.line}")

    def action_browse(self) -> None:
        self.app.browse(url_of_file(self._pull, self._file.path))

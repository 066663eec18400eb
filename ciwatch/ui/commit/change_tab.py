"""The Change tab: who changes what, what reviewers have said, and the files."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from textual.binding import Binding

from ciwatch.fetch.subscriptions import Subscription, for_change
from ciwatch.model.errors import UsageError
from ciwatch.model.pull_details import Conversation, FilePatch, Reviewer
from ciwatch.model.requests import ConversationsOf, PatchesOf
from ciwatch.model.runs import Annotation
from ciwatch.model.subject import PullRequest
from ciwatch.model.text import plural
from ciwatch.model.values import replace
from ciwatch.triage.annotations import notes_by_file
from ciwatch.triage.next_step import Action, next_step
from ciwatch.ui import keys
from ciwatch.ui.commit import change_rows
from ciwatch.ui.commit.change_rows import TextRows
from ciwatch.ui.commit.patch import PatchScreen, url_of_file
from ciwatch.ui.commit.selection import Selection
from ciwatch.ui.commit.state import ViewState
from ciwatch.ui.filtering import has_words
from ciwatch.ui.lines import cut_middle, spread, width_of
from ciwatch.ui.screens.tab import TabBody
from ciwatch.ui.widgets.rows import GAP, Row, RowsView, paragraph
from ciwatch.watch.watch import Watch
from ciwatch.wording.marks import LEVEL_MARKS, NOTICE_MARK, Span

Item = PullRequest | Reviewer | Conversation | FilePatch

_NO_PULL = "This is not a pull request; p lists the repository's."
_PREVIEW_LINES = 60
_NOTES_PREVIEWED = 20
_LEVELS = list(LEVEL_MARKS)


class ChangeTab(TabBody):
    """A list of the pull request's parts, with the text of the one under the cursor."""

    BINDINGS = [keys.OPEN, keys.COPY, keys.BROWSE]
    view: RowsView[Item]
    selection = Selection()

    def __init__(self, watch: Watch, state: ViewState) -> None:
        super().__init__("Change", state)
        self.watched = watch
        self.state = state
        self.view = RowsView(self._build, classes="view")
        self._notes: Mapping[str, Sequence[Annotation]] = {}

    def subscription(self) -> Subscription:
        return Subscription(foreground=for_change)

    def hints(self) -> list[Binding]:
        board = self.state.board
        is_open = next_step(board).action is not Action.NONE
        acts = [keys.APPROVE, keys.TELL, keys.MERGE] if is_open and self.watched.writes.is_allowed else []
        return [keys.OPEN, keys.SWITCH_PANE, *acts, keys.FILTER, keys.BROWSE]

    @property
    def _pull(self) -> PullRequest:
        if (pull := self.state.board.snapshot.subject.pull) is None:
            raise UsageError(_NO_PULL)
        return pull

    @property
    def _files(self) -> Sequence[FilePatch]:
        patches = self.state.board.fetched.value(PatchesOf(self._pull.number, self._pull.base_branch))
        return patches.files if patches else ()

    def _build(self, width: int) -> Iterator[Row[Item]]:
        board, words = self.state.board, self.state.words
        pull = board.snapshot.subject.pull
        if pull is None:
            yield from paragraph(_NO_PULL, "muted", width)
            return
        if not words:
            yield Row(change_rows.origin_spans(board), "description", pull)
            for reviewer in change_rows.reviewers_of(board):
                yield Row(change_rows.reviewer_spans(reviewer, board), ("reviewer", reviewer.name), reviewer)
            yield from change_rows.unread_rows(board, width)
        conversations = [
            each
            for each in board.fetched.value(ConversationsOf(pull.number)) or ()
            if has_words(" ".join((each.path, *(comment.text for comment in each.comments))), words)
        ]
        if conversations:
            yield Row([(plural(len(conversations), "unresolved conversation"), "strong")])
        for position, each in enumerate(conversations):
            yield Row(change_rows.conversation_spans(each), ("conversation", each.path, position), each)
        yield from self._file_rows(width)

    def _file_rows(self, width: int) -> Iterator[Row[Item]]:
        board, files = self.state.board, self._files
        self._notes = notes_by_file(board, {each.path for each in files})
        shown = sorted((each for each in files if has_words(each.path, self.state.words)), key=self._rank)
        result = board.fetched.get(PatchesOf(self._pull.number, self._pull.base_branch))
        if result is None or result.value is None:
            reason = result.reason if result else ""
            yield from paragraph(reason or "Loading the files…", "warning" if reason else "muted", width)
            return
        heading = [(plural(len(shown), "file") + (" found" if self.state.words else ""), "strong")]
        if not result.value.is_complete:
            heading.append((", which is all that GitHub lists", "warning"))
        yield Row(heading)
        yield from (Row(partial(self._file_spans, each, width), ("file", each.path), each) for each in shown)

    def _rank(self, file: FilePatch) -> int:
        notes = self._notes.get(file.path)
        if not notes:
            return len(_LEVELS) + 1
        return _LEVELS.index(notes[0].level) if notes[0].level in _LEVELS else len(_LEVELS)

    def _file_spans(self, file: FilePatch, width: int) -> list[Span]:
        notes = self._notes.get(file.path)
        glyph, role = LEVEL_MARKS.get(notes[0].level, NOTICE_MARK) if notes else (" ", "")
        status = "" if file.status in ("modified", "changed") else f"{file.status} "
        has_lines = file.additions or file.deletions
        size = (
            change_rows.size_spans(file.additions, file.deletions) if has_lines else [("no patch", "muted")]
        )
        right = [(status, "muted"), *size]
        name = cut_middle(file.path, width - 3 - width_of(right))
        return spread([(f"{glyph} ", role), (name, "")], right, width)

    def describe(self, width: int) -> Iterator[Row[object]]:
        item, board = self.view.item, self.state.board
        if isinstance(item, PullRequest):
            yield from paragraph(item.title, "strong", width)
            yield from change_rows.description_rows(board, width)
        elif isinstance(item, Reviewer):
            yield from paragraph(item.name, "strong", width)
            yield Row(change_rows.reviewer_spans(item, board))
            yield from paragraph(item.text, "", width)
        elif isinstance(item, Conversation):
            yield from change_rows.conversation_rows(item, width)
        elif item:
            yield from self._preview(item, width)

    def _preview(self, file: FilePatch, width: int) -> TextRows:
        yield from paragraph(file.path, "strong", width)
        yield from paragraph(f"It was {file.previous_path}." if file.previous_path else "", "muted", width)
        notes = self._notes.get(file.path, ())
        for note in notes[:_NOTES_PREVIEWED]:
            yield from change_rows.note_rows(note, width, with_line=True)
        yield from [GAP] if notes else []
        *start, rest = f"{file.patch}\n".split("\n", _PREVIEW_LINES)
        rows = change_rows.patch_rows(replace(file, patch="\n".join(start)), (), width)
        yield from (Row(row.spans, fill=row.fill) for row in rows)
        yield from paragraph("… enter shows the whole patch." if rest else "", "muted", width)

    def action_open(self) -> None:
        item = self.view.item
        if not isinstance(item, FilePatch | Conversation):
            self.is_zoomed = True
            self.take_focus(self.detail)
            return
        file = next((each for each in self._files if each.path == item.path), None)
        if file is None:
            raise UsageError(f"{item.path} is not among the files that are listed.")
        line = item.line if isinstance(item, Conversation) else None
        self.app.push_screen(PatchScreen(self.watched, file, line))

    def action_copy(self) -> None:
        item = self.view.item
        self.app.copy(item.path if isinstance(item, FilePatch | Conversation) else self._pull.url)

    def action_browse(self) -> None:
        item = self.view.item
        self.app.browse(url_of_file(self._pull, item.path) if isinstance(item, FilePatch) else self._pull.url)

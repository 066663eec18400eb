"""The repository's open pull requests, to switch to another."""

from collections.abc import Callable, Iterator
from functools import partial

from ciwatch.insight.board import Board
from ciwatch.lookups.interest import Interest
from ciwatch.model.subject import PullRequest
from ciwatch.present.marks import VERDICT_MARKS, Span
from ciwatch.ui import keys
from ciwatch.ui.following import follow
from ciwatch.ui.lines import spread
from ciwatch.ui.screens.dialog import ListDialog
from ciwatch.ui.state import has_words
from ciwatch.ui.widgets.rows import Row, paragraph
from ciwatch.watch.pulls import MAX_PULLS, OpenPulls, VerdictOf
from ciwatch.watch.watch import Watch


class PickerScreen(ListDialog[PullRequest]):
    BINDINGS = [keys.BROWSE]

    def __init__(self, watch: Watch, choose: Callable[[PullRequest], None]) -> None:
        super().__init__(f"Open pull requests of {watch.repository.full_name}", [keys.BROWSE], wide=True)
        self._watch = watch
        self._choose = choose
        # Of every row that has been in view, so that scrolling back costs nothing.
        self._verdicts: dict[int, VerdictOf] = {}

    def on_mount(self) -> None:
        follow(self, self._watch, self._show)
        self.watch(self.rows, "scroll_y", self._want)

    def _show(self, board: Board) -> None:
        self.rows.rebuild()
        self.call_after_refresh(self._want)

    def on_changed(self) -> None:
        self._want()

    def _want(self) -> None:
        watch = self._watch
        self._verdicts = {
            number: query
            for number, query in self._verdicts.items()
            if not query.answer_in(watch.board.details).loading
        }
        for pull in self.rows.items_in_view():
            self._verdicts[pull.number] = VerdictOf(watch.repository, pull, watch.options.scope, watch.clock)
        if self.is_current:
            watch.want(
                self, Interest((OpenPulls(), *(self._verdicts[each] for each in sorted(self._verdicts))))
            )

    def build(self, width: int) -> Iterator[Row[PullRequest]]:
        answer = OpenPulls().answer_in(self._watch.board.details)
        listed, login = (answer.value.listed, answer.value.login) if answer.value else ((), "")
        pulls = [
            pull
            for pull in listed
            if has_words(
                f"#{pull.number} {pull.title} {pull.author} {pull.branch} {_tags(pull, login)}", self.words
            )
        ]
        digits = max((len(str(pull.number)) for pull in pulls), default=0)
        yield from (Row(partial(self._row, pull, login, digits, width), pull.number, pull) for pull in pulls)
        if not pulls:
            empty = "Loading…" if answer.loading else "None matches." if listed else "There are none."
            yield from paragraph(answer.reason or empty, "muted", width)
        elif len(listed) >= MAX_PULLS:
            yield Row([(f"Only the newest {MAX_PULLS} are listed.", "muted")])

    def _row(self, pull: PullRequest, login: str, digits: int, width: int) -> list[Span]:
        answer = self._watch.board.details.get(VerdictOf.topic, pull.number)
        unknown = ("?" if answer and answer.error else " ", "muted")
        glyph, role = VERDICT_MARKS[answer.value] if answer and answer.value else unknown
        watched = self._watch.board.snapshot.subject.pull
        tags = [
            (_tags(pull, login), "accent"),
            ("watching  " if watched and watched.number == pull.number else "", "muted"),
            (pull.author, "muted"),
        ]
        return spread(
            [(f"{glyph} ", role), (f"#{pull.number:<{digits}}  ", "muted"), (pull.title, "")], tags, width
        )

    def action_browse(self) -> None:
        if pull := self.rows.item:
            self.app.browse(pull.url)

    def action_open(self) -> None:
        if pull := self.rows.item:
            self.action_back()
            self._choose(pull)


def _tags(pull: PullRequest, login: str) -> str:
    return ("your review  " if login in pull.reviewers else "") + ("draft  " if pull.draft else "")

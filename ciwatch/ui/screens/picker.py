"""The repository's open pull requests, to switch to another."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial

from ciwatch.model.errors import CiwatchError
from ciwatch.model.state import Verdict
from ciwatch.model.subject import PullRequest
from ciwatch.report.marks import VERDICT_MARKS, Span
from ciwatch.ui.lines import spread
from ciwatch.ui.screens.dialog import ListDialog
from ciwatch.ui.state import has_words
from ciwatch.ui.widgets.rows import Row, paragraph
from ciwatch.watch import MAX_PULLS, Watch

_GLANCES_AT_ONCE = 2


class PickerScreen(ListDialog):
    def __init__(self, watch: Watch, choose: Callable[[PullRequest], None]) -> None:
        super().__init__(f"Open pull requests of {watch.repository.full_name}", wide=True)
        self._watch = watch
        self._choose = choose
        self._pulls: list[PullRequest] | None = None
        self._login = ""
        self._trouble = ""
        self._verdicts: dict[int, Verdict | None] = {}
        self._asked: set[int] = set()
        self._drawn = asyncio.Event()

    def on_mount(self) -> None:
        self.in_background(self._load)

    async def _load(self) -> None:
        try:
            self._pulls, self._login = await self._watch.open_pulls()
        except CiwatchError as error:
            self._trouble = str(error)
        self.rows.rebuild()
        await asyncio.gather(*(self._glance_at_rows_in_view() for _ in range(_GLANCES_AT_ONCE)))

    async def _glance_at_rows_in_view(self) -> None:
        while True:
            top = self.rows.scroll_offset.y
            in_view = (row.item for row in self.rows.rows[top : top + self.rows.room.height] if row.item)
            pull = next((each for each in in_view if each.number not in self._asked), None)
            if pull is None:
                self._drawn.clear()
                await self._drawn.wait()
                continue
            self._asked.add(pull.number)
            self._verdicts[pull.number] = await self._watch.glance_at(pull)
            self.rows.repaint()

    def build(self, width: int) -> Iterator[Row]:
        pulls = [
            pull
            for pull in self._pulls or ()
            if has_words(f"#{pull.number} {pull.title} {pull.author} {pull.branch}", self.words)
        ]
        digits = max((len(str(pull.number)) for pull in pulls), default=0)
        yield from (Row(partial(self._row, pull, digits, width), pull.number, pull) for pull in pulls)
        if not pulls:
            empty = (
                "Loading…" if self._pulls is None else "None matches." if self._pulls else "There are none."
            )
            yield from paragraph(self._trouble or empty, "muted", width)
        elif len(self._pulls or ()) >= MAX_PULLS:
            yield Row([(f"Only the newest {MAX_PULLS} are listed.", "muted")])

    def _row(self, pull: PullRequest, digits: int, width: int) -> list[Span]:
        if pull.number not in self._asked:
            self._drawn.set()
        verdict = self._verdicts.get(pull.number)
        glyph, role = (
            VERDICT_MARKS[verdict] if verdict else ("?" if pull.number in self._verdicts else " ", "muted")
        )
        watched = self._watch.board.snapshot.subject.pull
        tags = [
            ("your review  " * (self._login in pull.reviewers), "accent"),
            ("draft  " * pull.draft, "muted"),
            ("watching  " * bool(watched and watched.number == pull.number), "muted"),
            (pull.author, "muted"),
        ]
        return spread(
            [(f"{glyph} ", role), (f"#{pull.number:<{digits}}  ", "muted"), (pull.title, "")], tags, width
        )

    def do_go_in(self) -> None:
        if pull := self.rows.item:
            self.do_back()
            self._choose(pull)

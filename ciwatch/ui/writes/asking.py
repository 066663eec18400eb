"""Leads from a key to its question, and from the answer to the dispatcher."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ciwatch.actions.outcomes import OutdatedWriteError
from ciwatch.actions.pull_writes import PullWrite, pull_at
from ciwatch.fetch.subscriptions import Subscription
from ciwatch.model.errors import UsageError
from ciwatch.model.fetched import AnyRequest
from ciwatch.model.tasks import within
from ciwatch.report.request import request_to_author
from ciwatch.triage.board import Board
from ciwatch.ui.base_app import BaseApp
from ciwatch.ui.writes import questions
from ciwatch.ui.writes.confirm import Answer, ConfirmDialog
from ciwatch.ui.writes.questions import WriteTarget, missing_merge_facts
from ciwatch.watch.watch import Watch
from ciwatch.wording.summary import subject_name

if TYPE_CHECKING:
    from ciwatch.ui.writes.draft import DraftDialog

# After so many seconds, a question is asked with what is known by then.
_LONGEST_WAIT = 10.0
_QUESTIONS = {
    "rerun": questions.rerun,
    "cancel": questions.cancel,
    "approve": questions.approve,
    "update": questions.update,
    "merge": questions.merge,
}


class Draft(NamedTuple):
    """A comment that the user has edited and not sent, and the commit that it was begun for."""

    text: str
    sha: str


class Asker:
    """Asks the app's questions, sends what is confirmed, and keeps each pull request's draft."""

    def __init__(self, app: BaseApp) -> None:
        self._app = app
        # All three are by the pull request's name. The last has the commit of the last comment.
        self.drafts: dict[str, Draft] = {}
        self._being_sent: set[str] = set()
        self._told_at: dict[str, str] = {}

    def ask(self, name: str, target: WriteTarget) -> None:
        """Ask the question of this name. Further keys wait until it is open."""
        answered: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
        opening = asyncio.create_task(self._open(name, target, answered))
        self._app.key_queue.hold(asyncio.gather(opening, return_exceptions=True), for_dialog=True)
        # The app owns the work, so that leaving the screen does not stop it.
        self._app.in_background(self._app, partial(self._send_answer, name, target, opening, answered))

    async def _open(self, name: str, target: WriteTarget, answered: asyncio.Future[Answer | None]) -> None:
        watch = target.watch
        watch.writes.check_allowed()
        if name in ("tell", "update", "merge"):
            pull_at(watch.board, target.sha)
        if name == "tell":
            await self._wait_for(target, missing_merge_facts, _has_blame)
            self._push(self._editor(target), answered)
            return
        if name == "merge":
            # A review may have come since the merge state was last read, and no poll tells of that.
            await self._with_patience(target, watch.reread())
        question = _QUESTIONS[name](target)
        await self._wait_for(target, question.needs)
        self._push(ConfirmDialog(watch, question), answered)

    async def _with_patience(self, target: WriteTarget, reading: Coroutine[Any, Any, object]) -> None:
        self._app.show_message("Reading its state… esc cancels.")
        try:
            await within(target.watch.session.clock, _LONGEST_WAIT, reading)
        finally:
            self._app.clear_notifications()

    async def _wait_for(
        self,
        target: WriteTarget,
        needs: Callable[[Board], Iterable[AnyRequest]],
        is_ready: Callable[[Board], bool] = lambda board: True,
    ) -> None:
        """Return once the first poll has ended, what is needed has been fetched, and `is_ready` agrees."""
        watch = target.watch

        def is_done(board: Board) -> bool:
            return bool(board.snapshot.polls) and board.fetched.are_answered(needs(board)) and is_ready(board)

        async def wait() -> None:
            async for board in watch.boards():
                if is_done(board):
                    return

        if is_done(watch.board):
            return
        watch.subscribe(self, Subscription(foreground=needs))
        try:
            await self._with_patience(target, wait())
        finally:
            watch.subscribe(self, None)

    def _push(self, dialog: "ConfirmDialog | DraftDialog", answered: asyncio.Future[Answer | None]) -> None:
        def on_close(_: None) -> None:
            if not answered.done():
                answered.set_result(dialog.answer)

        self._app.push_screen(dialog, on_close)

    def _editor(self, target: WriteTarget) -> "DraftDialog":
        # Textual's editor is imported late, so that the first screen does not wait for it.
        from ciwatch.ui.writes.draft import DraftDialog

        board = target.watch.board
        pull_at(board, target.sha)
        name, fresh = subject_name(board.snapshot.subject), request_to_author(board)
        if name in self._being_sent:
            raise UsageError("Your last comment is still on its way.")
        draft, remark = self.drafts.get(name, Draft(fresh, target.sha)), ""
        if draft.sha != target.sha:
            remark = f"You began this for {draft.sha[:7]}, before a push."
        elif name not in self.drafts and self._told_at.get(name) == target.sha:
            draft, remark = Draft("", target.sha), "You have already told the author of this commit."

        def save(text: str) -> None:
            before = self.drafts.pop(name, None)
            if text.strip() and text != fresh:
                self.drafts[name] = Draft(text, before.sha if before else target.sha)

        return DraftDialog(target, draft.text, fresh, remark, save)

    async def _send_answer(
        self, name: str, target: WriteTarget, opening: Awaitable[None], answered: Awaitable[Answer | None]
    ) -> None:
        try:
            answer = None
            with self._app.showing_errors("warning"):
                await opening
                answer = await answered
            while answer:
                answer = await self._send(answer, name, target)
        finally:
            target.release()

    async def _send(self, answer: Answer, name: str, target: WriteTarget) -> Answer | None:
        """Send the write. If its runs have changed meanwhile, ask again and return that answer."""
        watch, write, screen = target.watch, answer.write, self._app.screen
        self._app.show_message("Sending…")
        if isinstance(write, PullWrite):
            await self._send_to_pull(watch, write, subject_name(answer.seen.subject))
            return None
        try:
            await watch.writes.submit(write, answer.seen)
        except OutdatedWriteError as error:
            if self._app.screen is not screen:
                raise
            question = _QUESTIONS[name](target)
            await self._wait_for(target, question.needs)
            self._app.show_message(str(error), "error")
            answered: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
            self._push(ConfirmDialog(watch, question, changed=True), answered)
            return await answered
        return None

    async def _send_to_pull(self, watch: Watch, write: PullWrite, name: str) -> None:
        if not write.text:
            await watch.writes.submit_to_pull(write, name)
            return
        self._being_sent.add(name)
        try:
            if await watch.writes.submit_to_pull(write, name):
                self.drafts.pop(name, None)
                self._told_at[name] = write.sha
        finally:
            self._being_sent.remove(name)


def _has_blame(board: Board) -> bool:
    return not any(cause.finding.loading or cause.is_being_judged for cause in board.causes)

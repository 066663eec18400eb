"""Takes a pull request's confirmed writes in turn, and checks each against a new reading of its state."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from contextlib import AbstractAsyncContextManager
from functools import partial

from ciwatch.actions.outcomes import STOPPED, OutdatedWriteError, WriteOutcome, reason_to_hold_back
from ciwatch.actions.pull_sender import PullSender
from ciwatch.actions.pull_writes import PullVerb, PullWrite, is_still_possible
from ciwatch.github.api import Api
from ciwatch.model.errors import TransientError, UsageError
from ciwatch.triage.board import Board


class PullQueue:
    """The writes to one pull request, from the user's yes until their end is known."""

    def __init__(
        self,
        api: Api,
        reread: Callable[[], Awaitable[Board]],
        turn: Callable[[], AbstractAsyncContextManager[None]],
        report: Callable[[WriteOutcome], None],
    ) -> None:
        """`reread` reads the pull request's state anew. While a write has the `turn`, no other is sent."""
        self._new_sender = partial(PullSender, api, reread=reread, report=report)
        self._reread = reread
        self._turn = turn
        self._report = report
        self._under_way: set[PullWrite] = set()
        self._in_doubt: dict[Hashable, PullSender] = {}
        # The pull request's name, for each write that has not been sent yet.
        self.unsent: dict[PullWrite, str] = {}
        self.has_reviewed = False

    async def submit(self, write: PullWrite, name: str) -> bool:
        """Send the write to the pull request of this name, and return whether it has taken effect."""
        if write in self._under_way:
            raise UsageError(f"{name}: that was requested a moment ago, and is not sent again.")
        self._under_way.add(write)
        self.unsent[write] = name
        try:
            async with self._turn():
                has_worked = await self._send(write)
        except asyncio.CancelledError:
            if write in self.unsent:
                self._report(WriteOutcome(f"Not sent: the request for {name}. {STOPPED}", failed=True))
            raise
        finally:
            self._under_way.remove(write)
            self.unsent.pop(write, None)
        self.has_reviewed |= has_worked and write.verb in (PullVerb.APPROVE, PullVerb.REQUEST_CHANGES)
        return has_worked

    async def _send(self, write: PullWrite) -> bool:
        # An earlier try whose answer was lost may have worked after all, a comment also before a push.
        key = write.text or write
        if (earlier := self._in_doubt.get(key)) and await earlier.confirm_effect():
            del self._in_doubt[key]
            return True
        sender = self._new_sender(write, await self._checked_board(write))
        del self.unsent[write]
        has_worked = await sender.send()
        self._in_doubt.pop(key, None)
        if sender.is_in_doubt:
            self._in_doubt[key] = sender
        return has_worked

    async def _checked_board(self, write: PullWrite) -> Board:
        """Read the state once more, and raise an error unless the user has agreed to the write in it."""
        try:
            board = await self._reread()
        except TransientError as error:
            raise TransientError(f"Nothing was sent. {error}") from None
        is_same_commit = board.snapshot.subject.sha == write.sha
        if is_same_commit and (reason := reason_to_hold_back(board.snapshot)):
            raise TransientError(f"Nothing was sent. {reason}")
        if not is_still_possible(write, board):
            raise OutdatedWriteError(
                "Its state has changed, so nothing was sent. Press the key again to see how."
            )
        return board

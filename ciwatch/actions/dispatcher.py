"""Sends orders, each request once, and holds re-runs until their runs have ended."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from ciwatch.actions.orders import Order, Verb, failed_jobs, name_of
from ciwatch.github.api import Api
from ciwatch.model.clock import Clock
from ciwatch.model.errors import CiwatchError, NotFoundError, RateLimitError, TransientError
from ciwatch.model.runs import Run
from ciwatch.model.snapshot import HEAD, RUNS, Snapshot

# GitHub asks for a second between writes.
_WRITE_PAUSE = 1.0
_CANCEL_TAKES = 45.0
_SENT = {
    Verb.RERUN: "Re-run of {} requested.",
    Verb.RERUN_FAILED: "Re-run of the failed jobs of {} requested.",
    Verb.CANCEL: "Cancelling {}.",
    Verb.FORCE_CANCEL: "Force-cancelling {}.",
    Verb.APPROVE: "Approved {}.",
}


class OutdatedOrderError(CiwatchError):
    """A push or a new attempt came between the question and the answer."""


@dataclass(frozen=True, slots=True)
class Outcome:
    text: str
    failed: bool = False


class Dispatcher:
    def __init__(
        self, api: Api, clock: Clock, poll: Callable[[], Awaitable[Snapshot]], tell: Callable[[Outcome], None]
    ) -> None:
        self._api = api
        self._clock = clock
        self._poll = poll
        self._tell = tell
        self.held: list[Order] = []
        self.cancelled: set[tuple[int, int]] = set()
        self._awaited: list[tuple[Order, float]] = []

    async def give(self, order: Order) -> None:
        # The screen may be most of a poll behind, and approving the wrong commit cannot be undone.
        snapshot = await self._poll()
        current = order.as_of(snapshot)
        if current is None:
            raise OutdatedOrderError("A push or a new attempt has arrived, so nothing was sent.")
        if trouble := snapshot.failing.get(RUNS) or snapshot.failing.get(HEAD):
            raise TransientError(f"Nothing was sent. {trouble}")
        for position, run in enumerate(current.runs):
            single = replace(current, runs=(run,))
            if single.must_wait:
                self.held = [*(each for each in self.held if each.runs[0].id != run.id), single]
                self._tell(Outcome(f"{name_of(run)} will be re-run when it ends, if ciwatch is still open."))
            else:
                await self._clock.sleep(_WRITE_PAUSE if position else 0)
                await self._send(single, run)

    async def _send(self, order: Order, run: Run) -> None:
        try:
            if order.job:
                await self._api.rerun_job(order.job.id, debug=order.debug)
            else:
                await self._api.order_run(run.id, order.verb, debug=order.debug)
        except CiwatchError as error:
            reason = (
                "GitHub hides this from the token; it needs write access."
                if isinstance(error, NotFoundError)
                else error
            )
            unsure = isinstance(error, TransientError) and not isinstance(error, RateLimitError)
            doubt = " It may have taken effect, and was not sent again." if unsure else ""
            self._tell(Outcome(f"{name_of(run)}: {reason}{doubt}", failed=True))
            return
        if order.verb is Verb.CANCEL:
            self.cancelled.add((run.id, run.attempt))
        self._awaited.append((order, self._clock.monotonic()))
        self._tell(Outcome(_SENT[order.verb].format(order.job.name if order.job else name_of(run))))

    @property
    def held_names(self) -> str:
        return name_of(*(order.runs[0] for order in self.held))

    def awaits_effect(self, snapshot: Snapshot) -> bool:
        """Whether something that was sent has yet to show."""
        still = []
        for order, sent_at in self._awaited:
            current = order.as_of(snapshot)
            cancels = order.verb in (Verb.CANCEL, Verb.FORCE_CANCEL)
            if current is None or current.runs[0].completed == cancels:
                continue
            if self._clock.monotonic() - sent_at < _CANCEL_TAKES:
                still.append((order, sent_at))
            elif order.verb is Verb.CANCEL:
                self._tell(Outcome(f"{name_of(*order.runs)} has not stopped; press X on it to force-cancel."))
        self._awaited = still
        return bool(still)

    def take_due(self, snapshot: Snapshot) -> list[Order]:
        """The held re-runs whose runs have ended. Those that have lost their point are dropped."""
        held, self.held, due = self.held, [], []
        for order in held:
            current, name = order.as_of(snapshot), name_of(*order.runs)
            if current is None:
                self._tell(Outcome(f"{name} will not be re-run: a push or a new attempt came first."))
            elif current.must_wait:
                self.held.append(current)
            elif current.verb is Verb.RERUN_FAILED and not failed_jobs(current.runs[0]):
                self._tell(Outcome(f"{name} has no failed jobs left to re-run."))
            else:
                due.append(current)
        return due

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
        self.ignored_cancels: set[tuple[int, int]] = set()
        self._awaited: list[tuple[Order, float]] = []

    async def give(self, order: Order) -> None:
        # The screen may be most of a poll behind, and approving the wrong commit cannot be undone.
        snapshot = await self._poll()
        current = order.as_of(snapshot)
        if current is None:
            raise OutdatedOrderError("A push or a new attempt has arrived, so nothing was sent.")
        if trouble := snapshot.failing.get(RUNS) or snapshot.failing.get(HEAD):
            raise TransientError(f"Nothing was sent. {trouble}")
        sent: list[Run] = []
        refusals: list[str] = []
        for run in current.runs:
            single = replace(current, runs=(run,))
            if self._is_awaited(single):
                refusals.append(f"{name_of(run)}: that was sent a moment ago, and is not sent again.")
                continue
            if single.must_wait:
                self.held = [*(each for each in self.held if each.runs[0].id != run.id), single]
                self._tell(Outcome(f"{name_of(run)} will be re-run when it ends, if ciwatch is still open."))
                continue
            await self._clock.sleep(_WRITE_PAUSE if sent or refusals else 0)
            try:
                await self._send(single, run)
                sent.append(run)
            except CiwatchError as error:
                refusals.append(f"{name_of(run)}: {_refusal(error)}")
        done = [_SENT[order.verb].format(order.job.name if order.job else name_of(*sent))] if sent else []
        if done or refusals:
            self._tell(Outcome(" ".join([*refusals, *done]), failed=bool(refusals)))

    def _is_awaited(self, order: Order) -> bool:
        def identity(each: Order) -> tuple[int, int, bool]:
            return each.runs[0].id, each.runs[0].attempt, each.is_cancel

        return any(identity(sent) == identity(order) for sent, _ in self._awaited)

    async def _send(self, order: Order, run: Run) -> None:
        if order.job:
            await self._api.rerun_job(order.job.id, debug=order.debug)
        else:
            await self._api.order_run(run.id, order.verb, debug=order.debug)
        if order.is_cancel:
            # Or it would start the jobs again as soon as they had stopped.
            self.held = [each for each in self.held if each.runs[0].id != run.id]
        self._awaited.append((order, self._clock.monotonic()))

    @property
    def held_names(self) -> str:
        return name_of(*(order.runs[0] for order in self.held))

    def awaits_effect(self, snapshot: Snapshot) -> bool:
        """Whether something that was sent has yet to show."""
        still = []
        for order, sent_at in self._awaited:
            current = order.as_of(snapshot)
            if current is None or current.runs[0].completed == order.is_cancel:
                continue
            if self._clock.monotonic() - sent_at < _CANCEL_TAKES:
                still.append((order, sent_at))
            elif order.verb is Verb.CANCEL:
                self.ignored_cancels.add((order.runs[0].id, order.runs[0].attempt))
                self._tell(Outcome(f"{name_of(*order.runs)} has not stopped; press X on it to force-cancel."))
        self._awaited = still
        return bool(still)

    def take_due(self, snapshot: Snapshot) -> list[Order]:
        """The held re-runs whose runs have ended. Those that have lost their point are dropped."""
        held, self.held, due = self.held, [], []
        for order in held:
            current, name = order.as_of(snapshot), name_of(*order.runs)
            if current is None:
                self._tell(
                    Outcome(f"{name} will not be re-run: a push, a newer run or a new attempt came first.")
                )
            elif current.must_wait:
                self.held.append(current)
            elif current.verb is Verb.RERUN_FAILED and not failed_jobs(current.runs[0]):
                self._tell(Outcome(f"{name} has no failed jobs left to re-run."))
            else:
                due.append(current)
        return due


def _refusal(error: CiwatchError) -> str:
    if isinstance(error, NotFoundError):
        return "GitHub hides this from the token; it needs write access."
    if isinstance(error, TransientError) and not isinstance(error, RateLimitError):
        return f"{error} It may have taken effect, and was not sent again."
    return str(error)

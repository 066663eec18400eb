"""Sends each write once, and holds re-runs until GitHub will take them."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from typing import Any
from weakref import WeakSet

from msgspec import Struct

from ciwatch.actions.outcomes import (
    EFFECT_TAKES,
    STOPPED,
    OutdatedWriteError,
    WriteOutcome,
    may_have_taken_effect,
    reason_to_hold_back,
)
from ciwatch.actions.pull_queue import PullQueue
from ciwatch.actions.pull_writes import PullWrite
from ciwatch.actions.run_writes import RunWrite, Verb, name_of, same_job, why_needless
from ciwatch.checks.series import series_key
from ciwatch.github.api import Api
from ciwatch.github.writes import RunWrites
from ciwatch.model.errors import CiwatchError, NotFoundError, TransientError
from ciwatch.model.runs import Job, Run
from ciwatch.model.snapshot import HEAD, Snapshot
from ciwatch.model.values import replace
from ciwatch.triage.board import Board

# GitHub asks for a second between writes.
_WRITE_PAUSE = 1.0
_OUTDATED = "A push or a new attempt came first."
_SENT = {
    Verb.RERUN: "Re-run of {} requested.",
    Verb.RERUN_FAILED: "Re-run of the failed jobs of {} requested.",
    Verb.CANCEL: "Cancelling {}.",
    Verb.FORCE_CANCEL: "Force-cancelling {}.",
    Verb.APPROVE: "Approved {}.",
    Verb.DEPLOY: "Approved the deployment of {}.",
}


class _Confirmed(Struct, eq=False):
    """A write for one run, from the user's yes until its effect shows."""

    write: RunWrite
    # The runs that the user could see. Any other in the series has replaced this one.
    known_runs: frozenset[int]
    sent_at: float = 0.0
    was_answered: bool = True

    @property
    def run(self) -> Run:
        return self.write.runs[0]

    def is_like(self, other: "_Confirmed") -> bool:
        def identity(each: _Confirmed) -> tuple[object, ...]:
            return each.run.id, each.write.verb, each.write.job and each.write.job.id, each.write.gate

        return identity(self) == identity(other)


class Dispatcher:
    """Sends one watch's writes in turn, each after a fresh poll, and holds the re-runs that must wait."""

    def __init__(
        self,
        api: Api,
        poll: Callable[[], Awaitable[Snapshot]],
        reread: Callable[[], Awaitable[Board]],
        why_not_allowed: Callable[[], CiwatchError | None],
        after_write: Callable[[], None],
        spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]],
    ) -> None:
        """`reread` also reads the merge state. `spawn` sends the held re-runs, which nobody awaits."""
        self._pull_queue = PullQueue(api, reread, self._turn, lambda outcome: self._report([], outcome))
        self._endpoints = RunWrites(api)
        self._clock = api.session.clock
        self._poll = poll
        self._why_not_allowed = why_not_allowed
        self._after_write = after_write
        self._spawn = spawn
        self._tasks: WeakSet[asyncio.Task[Any]] = WeakSet()
        # It is called after each request, with all the outcomes of that write so far.
        self.on_outcome: Callable[[Sequence[WriteOutcome]], None] = lambda outcomes: None
        self.ignored_cancels: set[tuple[int, int]] = set()
        # In the order that they were confirmed in.
        self._held: list[_Confirmed] = []
        self._sending: list[_Confirmed] = []
        self._awaited: list[_Confirmed] = []
        self._own_attempts: set[tuple[int, int]] = set()
        self._one_at_a_time = asyncio.Lock()
        self._last_write = -math.inf

    @property
    def held_names(self) -> str:
        """The names of the re-runs that wait for their run to end."""
        return ", ".join(each.write.subject for each in self._held)

    @property
    def unsent_names(self) -> str:
        """The names of all that would be lost if the watch ended now."""
        names = (each.write.subject for each in (*self._held, *self._sending))
        return ", ".join(dict.fromkeys((*names, *self._pull_queue.unsent.values())))

    @property
    def is_busy(self) -> bool:
        """Whether anything is still to be sent, or is being followed."""
        return self.has_reruns_to_come or not all(task.done() for task in self._tasks)

    @property
    def has_reviewed(self) -> bool:
        return self._pull_queue.has_reviewed

    @property
    def is_allowed(self) -> bool:
        return self._why_not_allowed() is None

    @property
    def has_reruns_to_come(self) -> bool:
        return any(each.write.is_rerun for each in (*self._held, *self._sending, *self._awaited))

    @property
    def has_reruns_under_way(self) -> bool:
        """Whether a re-run is being sent, or has been sent and does not show yet."""
        return any(each.write.is_rerun for each in (*self._sending, *self._awaited))

    def check_allowed(self) -> None:
        """Raise an error that says why, if no write may be sent now."""
        if error := self._why_not_allowed():
            raise error

    async def submit(self, write: RunWrite, seen: Snapshot) -> None:
        """Send or hold each part of the write. `seen` is what the user was asked about."""
        self.check_allowed()
        # A task of its own, so that `stop` can cancel it without cancelling the caller.
        task = asyncio.create_task(self._submit(write, seen))
        self._tasks.add(task)
        await task
        self._after_write()

    async def submit_to_pull(self, write: PullWrite, name: str) -> bool:
        """Send a write to the pull request of this name, follow it, and return whether it has worked."""
        self.check_allowed()
        task = asyncio.create_task(self._pull_queue.submit(write, name))
        self._tasks.add(task)
        return await task

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        async with self._one_at_a_time:
            await self._pause_after_last_write()
            try:
                yield
            finally:
                self._last_write = self._clock.monotonic()

    async def _pause_after_last_write(self) -> None:
        await self._clock.sleep(max(self._last_write + _WRITE_PAUSE - self._clock.monotonic(), 0))

    async def stop(self) -> str:
        """Cancel the writes under way and drop the held re-runs. Return the names of the latter."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        names, self._held = self.held_names, []
        return names

    def follow(self, snapshot: Snapshot) -> bool:
        """Act on a new snapshot, and return whether a write that was sent has yet to show its effect."""
        awaits_effect = self._awaits_effect(snapshot)
        self._drop_pointless(snapshot)
        if self._due(snapshot):
            self._tasks.add(self._spawn(self._send_due(snapshot)))
        return awaits_effect

    async def _submit(self, write: RunWrite, seen: Snapshot) -> None:
        known = frozenset(run.id for run in seen.runs)
        outcomes: list[WriteOutcome] = []
        waiting: list[_Confirmed] = []
        for each in (_Confirmed(request, known) for request in write.requests):
            if any(each.is_like(other) for other in (*self._sending, *self._awaited)):
                text = f"{each.write.subject}: that was requested a moment ago, and is not sent again."
                self._report(outcomes, WriteOutcome(text, failed=True))
            else:
                waiting.append(each)
        self._sending += waiting
        try:
            async with self._one_at_a_time:
                await self._send_in_turn(waiting, outcomes)
        except asyncio.CancelledError:
            self._report_unsent(outcomes, [each for each in waiting if each in self._sending], STOPPED)
            raise
        finally:
            self._sending = [each for each in self._sending if each not in waiting]

    async def _send_in_turn(self, waiting: list[_Confirmed], outcomes: list[WriteOutcome]) -> None:
        for position, each in enumerate(waiting):
            snapshot = await self._poll_before_writing()
            rest = waiting[position:]
            if position == 0 and any(self._run_now(other, snapshot) is None for other in rest):
                raise OutdatedWriteError("A push or a new attempt has arrived, so nothing was sent.")
            error_text = reason_to_hold_back(snapshot)
            if error_text and position == 0:
                raise TransientError(f"Nothing was sent. {error_text}")
            if snapshot.subject.sha != each.run.sha or error_text:
                self._report_unsent(
                    outcomes, rest, error_text if snapshot.subject.sha == each.run.sha else _OUTDATED
                )
                return
            if self._run_now(each, snapshot) is None:
                self._report_unsent(outcomes, [each], _OUTDATED)
            else:
                self._report(outcomes, await self._send_or_hold(each, snapshot, outcomes))
            self._sending.remove(each)

    async def _poll_before_writing(self) -> Snapshot:
        """Return the present state. A push may come between any two requests, and none can be undone."""
        await self._pause_after_last_write()
        snapshot = await self._poll()
        if HEAD in snapshot.loading:
            # A head that has moved, above all back to an earlier commit, is believed at the second poll.
            snapshot = await self._poll()
        return snapshot

    async def _send_or_hold(
        self, confirmed: _Confirmed, snapshot: Snapshot, outcomes: list[WriteOutcome]
    ) -> WriteOutcome:
        subject = confirmed.write.subject
        if confirmed.write.is_rerun and not self._has_its_turn(confirmed, snapshot):
            if not any(confirmed.is_like(each) for each in self._held):
                self._held.append(confirmed)
            return WriteOutcome(
                f"{subject} will be re-run when the run ends, if ciwatch is still open.", is_held=True
            )
        return await self._send(confirmed, snapshot, outcomes)

    def _has_its_turn(self, confirmed: _Confirmed, snapshot: Snapshot) -> bool:
        """Return whether a re-run may go. GitHub takes one at a time in a run, once that has ended."""
        queue = [
            each for each in (*self._awaited, *self._held, *self._sending) if each.run.id == confirmed.run.id
        ]
        run = self._run_now(confirmed, snapshot)
        return bool(run and run.completed) and queue[0] is confirmed

    def _run_now(self, confirmed: _Confirmed, snapshot: Snapshot) -> Run | None:
        """Return the run as it is now, or None after a push, a newer run or someone else's attempt."""
        then = confirmed.run
        series = {run.id: run for run in snapshot.runs if series_key(run) == series_key(then)}
        run = series.get(then.id)
        if run is None or not series.keys() <= confirmed.known_runs:
            return None
        since = {(run.id, attempt + 1) for attempt in range(then.attempt, run.attempt)}
        return run if since <= self._own_attempts and (confirmed.write.is_rerun or not since) else None

    async def _send(
        self, confirmed: _Confirmed, snapshot: Snapshot, outcomes: list[WriteOutcome]
    ) -> WriteOutcome:
        """Send one request and return its outcome. If it is interrupted, add that to `outcomes`."""
        write, run = confirmed.write, self._run_now(confirmed, snapshot)
        assert run, "an outdated write is never sent"
        job = same_job(write.job, confirmed.run, run) if write.job else None
        if reason := why_needless(write, run, job):
            return WriteOutcome(reason)
        try:
            if write.is_rerun:
                # Before the request, since one whose answer is lost may have taken effect.
                self._own_attempts.add((run.id, run.attempt + 1))
            await self._post(write, run, job)
        except CiwatchError as error:
            if may_have_taken_effect(error):
                unanswered = replace(write, runs=(run,), job=job)
                self._awaited.append(
                    _Confirmed(unanswered, confirmed.known_runs, self._clock.monotonic(), False)
                )
            return WriteOutcome(f"{write.subject}: {_refusal(error)}", failed=True)
        except asyncio.CancelledError:
            self._sending.remove(confirmed)
            self._held = [each for each in self._held if each is not confirmed]
            text = f"{write.subject}: the request was on its way, and may have taken effect."
            self._report(outcomes, WriteOutcome(text, failed=True))
            raise
        finally:
            self._last_write = self._clock.monotonic()
        sent = replace(write, runs=(run,), job=job)
        self._awaited.append(_Confirmed(sent, confirmed.known_runs, self._clock.monotonic()))
        text = _SENT[write.verb].format(job.name if job else name_of(run))
        if write.is_cancel and (names := self._drop_held_of(run)):
            text += f" The re-run of {names} is withdrawn."
        return WriteOutcome(text)

    async def _post(self, write: RunWrite, run: Run, job: Job | None) -> None:
        if write.gate:
            await self._endpoints.approve_deployments(run.id, [write.gate.environment_id or 0])
        elif job:
            await self._endpoints.rerun_job(job.id, debug=write.debug)
        else:
            await self._endpoints.post_to_run(run.id, write.verb, debug=write.debug)

    def _drop_held_of(self, run: Run) -> str:
        """Drop the held re-runs of a cancelled run, which would restart its jobs. Return their names."""
        dropped = [each for each in self._held if each.run.id == run.id]
        self._held = [each for each in self._held if each not in dropped]
        return ", ".join(each.write.subject for each in dropped)

    def _awaits_effect(self, snapshot: Snapshot) -> bool:
        """Return whether a write has yet to show its effect, and report those that have taken too long."""
        still, outcomes = [], []
        for each in self._awaited:
            write = each.write
            run = next((run for run in snapshot.runs if run.id == each.run.id), None)
            if run is None or run.attempt > each.run.attempt or (write.is_cancel and run.completed):
                continue
            if write.verb is Verb.APPROVE and not run.awaits_approval:
                continue
            if write.gate and write.gate not in (run.gates or ()):
                continue
            if self._clock.monotonic() - each.sent_at < EFFECT_TAKES:
                still.append(each)
            elif not each.was_answered:
                continue
            elif write.verb is Verb.CANCEL:
                self.ignored_cancels.add((run.id, run.attempt))
                outcomes.append(
                    WriteOutcome(f"{write.subject} has not stopped; press X on it to force-cancel.")
                )
            elif run.id not in {held.run.id for held in self._held} and not snapshot.failing:
                outcomes.append(
                    WriteOutcome(f"GitHub took the request for {write.subject}, and shows no effect yet.")
                )
        self._awaited = still
        self._report([], *outcomes)
        return bool(still)

    def _drop_pointless(self, snapshot: Snapshot) -> None:
        """Drop and report the held re-runs whose run is no longer the latest."""
        lost = [
            each for each in self._held if each not in self._sending and not self._run_now(each, snapshot)
        ]
        self._held = [each for each in self._held if each not in lost]
        reason = "will not be re-run: a push, a newer run or a new attempt came first."
        self._report([], *(WriteOutcome(f"{each.write.subject} {reason}", failed=True) for each in lost))

    def _due(self, snapshot: Snapshot) -> list[_Confirmed]:
        return [each for each in self._held if each not in self._sending and self._may_go(each, snapshot)]

    def _may_go(self, held: _Confirmed, snapshot: Snapshot) -> bool:
        is_sure = not (reason_to_hold_back(snapshot) or snapshot.loading)
        return is_sure and held in self._held and self._has_its_turn(held, snapshot)

    async def _send_due(self, snapshot: Snapshot) -> None:
        """Send the held re-runs that may go by this snapshot, each if a fresh poll agrees."""
        due, outcomes = self._due(snapshot), list[WriteOutcome]()
        self._sending += due
        try:
            async with self._one_at_a_time:
                for each in due:
                    snapshot = await self._poll_before_writing()
                    if self._may_go(each, snapshot):
                        self._report(outcomes, await self._send(each, snapshot, outcomes))
                        self._held = [other for other in self._held if other is not each]
                    self._sending.remove(each)
        finally:
            self._sending = [each for each in self._sending if each not in due]
        self._after_write()

    def _report_unsent(self, outcomes: list[WriteOutcome], unsent: Sequence[_Confirmed], reason: str) -> None:
        if unsent:
            names = ", ".join(each.write.subject for each in unsent)
            self._report(outcomes, WriteOutcome(f"Not sent: {names}. {reason}", failed=True))

    def _report(self, outcomes: list[WriteOutcome], *new: WriteOutcome) -> None:
        if new:
            outcomes += new
            self.on_outcome(tuple(outcomes))


def _refusal(error: CiwatchError) -> str:
    if isinstance(error, NotFoundError):
        return "GitHub hides this from the token; it needs write access."
    if may_have_taken_effect(error):
        return f"{error} It may have taken effect, and was not sent again."
    return str(error)

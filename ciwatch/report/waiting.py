"""Decides when a report is due: at once, or when the checks have ended."""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass, replace
from typing import Any

from ciwatch.enrich.planner import Interest
from ciwatch.insight.board import Board
from ciwatch.model.clock import Clock
from ciwatch.model.errors import AuthError, NotFoundError, RateLimitError, TooLargeError, TransientError
from ciwatch.model.snapshot import RUNS
from ciwatch.model.state import State, Verdict
from ciwatch.watch import Watch

_TRIES = 3
_LOOKUPS_MAY_TAKE = 120.0
_LOOKUPS_AFTER_A_TIMEOUT = 3.0
_FRESH_FOR = 120.0
_SECOND_OPINION_AFTER = 10.0
_SILENCE = 120.0
_OUTAGE = 900.0
TIMED_OUT = "The timeout came before the checks had ended."


@dataclass(frozen=True)
class Reading:
    board: Board
    # Why a wait ended with no result.
    unfinished: str = ""


async def _within(clock: Clock, seconds: float | None, work: Coroutine[Any, Any, Any]) -> bool:
    """False if the time ran out first."""
    task, done = asyncio.create_task(work), asyncio.Event()
    task.add_done_callback(lambda _: done.set())
    try:
        await (done.wait() if seconds is None else clock.wait(done, seconds))
        if task.done():
            task.result()
        return task.done()
    finally:
        task.cancel()


async def _first_poll(watch: Watch) -> None:
    """One poll, and two more if a source failed in a way that may pass."""
    tried = 0
    async for board in watch.boards():
        snapshot = board.snapshot
        if snapshot.polls == tried:
            continue
        tried = snapshot.polls
        errors = snapshot.failing.values()
        may_pass = any(
            isinstance(each, TransientError) and not isinstance(each, RateLimitError) for each in errors
        )
        if tried >= _TRIES or not (may_pass or snapshot.loading):
            break
        await watch.poll()
    _raise_if_blind(watch.board)


def _raise_if_blind(board: Board) -> None:
    failing = board.snapshot.failing
    for error in failing.values():
        if isinstance(error, AuthError) and board.verdict is not Verdict.FAILED:
            raise error
    if RUNS in failing and (
        isinstance(failing[RUNS], NotFoundError) or not (board.runs or board.snapshot.checked_at)
    ):
        raise failing[RUNS]


async def _finish_lookups(watch: Watch, interest: Interest, seconds: float) -> None:
    async def until_idle() -> None:
        async for board in watch.boards():
            # The log of a job that has only just failed may be a few seconds late.
            ends = (cell.job.completed_at or 0 for group in board.deciding for cell in group.troubled)
            if not watch.is_looking_up(retries=3 if watch.now() - max(ends, default=0) < _FRESH_FOR else 1):
                return

    watch.attend(interest)
    await _within(watch.access.clock, seconds, until_idle())


async def read_now(watch: Watch, interest: Interest) -> Reading:
    await _first_poll(watch)
    await _finish_lookups(watch, interest, _LOOKUPS_MAY_TAKE)
    return Reading(watch.board)


async def read_at_end(watch: Watch, interest: Interest, *, fail_fast: bool, timeout: float | None) -> Reading:
    ended: list[Reading] = []

    def still_stands() -> bool:
        """A push or a re-run during the last look-ups brings a board that nobody has waited for."""
        return bool(ended) and _outcome(ended[-1].board) == _outcome(watch.board)

    async def wait() -> None:
        await _first_poll(watch)
        while not still_stands():
            reason = await _until_ended(watch, fail_fast)
            ended.append(Reading(watch.board, reason))
            await _finish_lookups(watch, interest, _LOOKUPS_MAY_TAKE)

    await _within(watch.access.clock, timeout, wait())
    if still_stands():
        return Reading(watch.board, ended[-1].unfinished)
    if not watch.board.snapshot.polls and not watch.board.runs:
        raise no_answer_in_time()
    await _finish_lookups(watch, interest, _LOOKUPS_AFTER_A_TIMEOUT)
    # A pass has not had its second look.
    is_pass = watch.board.verdict is Verdict.PASSED
    return Reading(replace(watch.board, verdict=Verdict.PENDING) if is_pass else watch.board, TIMED_OUT)


def no_answer_in_time() -> TransientError:
    return TransientError(
        "GitHub had not answered when the timeout came; check the network or allow more time."
    )


def _outcome(board: Board) -> tuple[str, Verdict, set[tuple[int, int]]]:
    return board.snapshot.subject.sha, board.verdict, {(run.id, run.attempt) for run in board.runs}


async def _until_ended(watch: Watch, fail_fast: bool) -> str:
    clock = watch.access.clock
    if watch.board.snapshot.subject.remark:
        # Just after `git push`, a pull request still shows its old head, which differs from the local one.
        await clock.sleep(_SECOND_OPINION_AFTER)
        await watch.poll()
    last_active = last_whole = clock.monotonic()
    second_look: float | None = None
    was_active, sha = False, ""
    async for board in watch.boards():
        snapshot, now = board.snapshot, clock.monotonic()
        if snapshot.subject.sha != sha:
            sha, last_active, second_look = snapshot.subject.sha, now, None
        if not snapshot.polls:
            continue
        _raise_if_blind(board)
        last_active = now if board.active or was_active else last_active
        was_active = board.active
        outages = [
            each for each in snapshot.failing.values() if not isinstance(each, RateLimitError | TooLargeError)
        ]
        if not outages:
            last_whole = now
        elif now - last_whole > _OUTAGE:
            raise outages[0]
        if fail_fast and board.verdict is Verdict.FAILED:
            return ""
        if board.verdict is Verdict.PASSED:
            if second_look is None:
                if not _is_fresh(board, watch.now()):
                    return ""
                await clock.sleep(_SECOND_OPINION_AFTER)
                second_look = watch.now()
                await watch.poll()
            elif (snapshot.checked_at or 0) >= second_look:
                return ""
            continue
        second_look = None
        if (
            board.active
            or snapshot.loading
            or any(isinstance(each, TransientError) for each in snapshot.failing.values())
        ):
            continue
        if board.verdict is not Verdict.PENDING:
            return ""
        if now - last_active >= _SILENCE:
            return f"Nothing has been running for two minutes. {_never_reported(board)}"
    raise AssertionError("a watch has no end")


def _is_fresh(board: Board, now: float) -> bool:
    """Runs are listed some seconds after a push, so the ones that are here may not be all."""
    started = [run.started_at for run in board.runs if run.started_at]
    return not started or now - max(started) < _FRESH_FOR


def _never_reported(board: Board) -> str:
    unknown = [
        cell.job.name
        for cell in board.cells()
        if cell.counts and cell.state in (State.UNKNOWN, State.EXPECTED)
    ]
    if names := list(dict.fromkeys((*board.unreported, *unknown))):
        return f"Never reported a result: {', '.join(names)}."
    return next(
        (str(error) for error in board.snapshot.failing.values()), "No check ever reported on this commit."
    )

"""Decides when a report is due: at once, or when the checks have ended."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any

from ciwatch.checks.confirmation import (
    awaits_merge_state,
    missing_permissions,
    temporary_reasons,
    unconfirmed_reasons,
    unconfirmed_sources,
)
from ciwatch.checks.series import is_unrelated_event
from ciwatch.checks.verdict import deciding_states
from ciwatch.fetch.interest import Subscription
from ciwatch.model.clock import Clock
from ciwatch.model.errors import (
    AuthError,
    CiwatchError,
    ForbiddenError,
    NotFoundError,
    RateLimitError,
    RefusedError,
    TooLargeError,
    TransientError,
)
from ciwatch.model.runs import Run
from ciwatch.model.snapshot import CHECKS, RUNS, STATUSES, Snapshot
from ciwatch.model.state import GREEN, State, Verdict
from ciwatch.model.values import Value, replace
from ciwatch.triage.board import Board
from ciwatch.watch.watch import Watch

_TRIES = 3
_PAUSE_BETWEEN_TRIES = 0.5
_FIRST_RETRY_AFTER = 1.0
_LONGEST_RETRY_PAUSE = 15.0
_LOOKUPS_MAY_TAKE = 120.0
_LOOKUPS_AFTER_A_TIMEOUT = 3.0
_FRESH_FOR = 120.0
_SECOND_OPINION_AFTER = 10.0
_MERGE_STATE_LAGS = 30.0
_SILENCE = 120.0
_OUTAGE = 900.0
TIMED_OUT = "The timeout came before the checks had ended."


class Reading(Value):
    board: Board
    # Why a wait ended with no result.
    unfinished: str = ""


async def within(clock: Clock, seconds: float | None, work: Coroutine[Any, Any, Any]) -> bool:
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


async def open_patiently(
    opening: Callable[[], Awaitable[Watch]], clock: Clock, timeout: float | None, say: Callable[[str], None]
) -> Watch:
    """A wait outlasts trouble at its start as it does later."""
    opened: list[Watch] = []
    troubles: list[TransientError] = []

    async def keep_trying() -> None:
        pause, since = _FIRST_RETRY_AFTER, clock.monotonic()
        while not opened:
            try:
                opened.append(await opening())
            except TransientError as error:
                if isinstance(error, RateLimitError):
                    since = clock.monotonic()
                elif clock.monotonic() - since > _OUTAGE:
                    raise
                if not troubles:
                    say(f"{error} Still trying.")
                troubles[:] = [error]
                await clock.sleep(pause)
                pause = min(2 * pause, _LONGEST_RETRY_PAUSE)

    if not await within(clock, timeout, keep_trying()):
        raise troubles[0] if troubles else no_answer_in_time()
    return opened[0]


async def _first_poll(watch: Watch) -> None:
    """One poll, and two more while something may yet come right or be confirmed."""
    tried, seen = 0, ("", 0)
    async for board in watch.boards():
        snapshot = board.snapshot
        if snapshot.polls == 0 or (snapshot.subject.sha, snapshot.polls) == seen:
            continue
        tried, seen = tried + 1, (snapshot.subject.sha, snapshot.polls)
        may_pass = any(
            not isinstance(each, RateLimitError | TooLargeError) and not _is_bad_token(each)
            for each in snapshot.failing.values()
        )
        if tried >= _TRIES or not (may_pass or snapshot.loading or awaits_merge_state(snapshot)):
            break
        await watch.clock.sleep(_PAUSE_BETWEEN_TRIES)
        await watch.poll()


def _is_bad_token(error: CiwatchError) -> bool:
    return isinstance(error, AuthError) and not isinstance(error, ForbiddenError)


def _raise_if_blind(board: Board) -> None:
    failing = board.snapshot.failing
    for error in failing.values():
        if isinstance(error, AuthError) and board.verdict is not Verdict.FAILED:
            raise error
    if RUNS in failing and (
        isinstance(failing[RUNS], NotFoundError) or not (board.runs or board.snapshot.checked_at)
    ):
        raise failing[RUNS]


class _Patience:
    """How long a wait bears with sources that fail."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._last_whole = clock.monotonic()
        self._polled: Snapshot | None = None
        self._refusals: Counter[str] = Counter()

    def check(self, board: Board) -> None:
        snapshot, now = board.snapshot, self._clock.monotonic()
        if self._polled is None or snapshot.polls != self._polled.polls:
            refused = (
                name for name, each in snapshot.failing.items() if isinstance(each, AuthError | NotFoundError)
            )
            self._polled, self._refusals = (
                snapshot,
                Counter({name: self._refusals[name] + 1 for name in refused}),
            )
        if (
            any(map(_is_bad_token, snapshot.failing.values()))
            or max(self._refusals.values(), default=0) >= _TRIES
        ):
            _raise_if_blind(board)
        outages = [
            each for each in snapshot.failing.values() if not isinstance(each, RateLimitError | TooLargeError)
        ]
        if not outages:
            self._last_whole = now
        elif now - self._last_whole > _OUTAGE:
            raise outages[0]


async def _finish_lookups(watch: Watch, subscription: Subscription, seconds: float) -> None:
    async def until_idle() -> None:
        async for board in watch.boards():
            # The log of a job that has only just failed may be a few seconds late.
            ends = (
                job_view.job.completed_at or 0
                for group in board.deciding
                for job_view in group.failed_or_cancelled
            )
            if not watch.is_looking_up(retries=3 if watch.now() - max(ends, default=0) < _FRESH_FOR else 1):
                return

    watch.want("report", subscription)
    await within(watch.clock, seconds, until_idle())


async def read_now(watch: Watch, subscription: Subscription) -> Reading:
    await _first_poll(watch)
    _raise_if_blind(watch.board)
    await _finish_lookups(watch, subscription, _LOOKUPS_MAY_TAKE)
    return Reading(watch.board)


async def read_at_end(
    watch: Watch, subscription: Subscription, *, fail_fast: bool, timeout: float | None
) -> Reading:
    ended: list[Reading] = []

    def still_stands() -> bool:
        """A push or a re-run during the last look-ups brings a board that nobody has waited for."""
        return bool(ended) and _outcome(ended[-1].board) == _outcome(watch.board)

    async def wait() -> None:
        await _first_poll(watch)
        while not still_stands():
            reason = await _until_ended(watch, fail_fast)
            ended.append(Reading(watch.board, reason))
            await _finish_lookups(watch, subscription, _LOOKUPS_MAY_TAKE)

    await within(watch.clock, timeout, wait())
    if still_stands():
        return Reading(watch.board, ended[-1].unfinished)
    if not watch.board.snapshot.polls and not watch.board.runs:
        raise no_answer_in_time()
    _raise_if_blind(watch.board)
    await _finish_lookups(watch, subscription, _LOOKUPS_AFTER_A_TIMEOUT)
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
    clock = watch.clock
    if watch.board.snapshot.subject.remark:
        # Just after `git push`, a pull request still shows its old head, which differs from the local one.
        await clock.sleep(_SECOND_OPINION_AFTER)
        await watch.poll()
    last_active, patience = clock.monotonic(), _Patience(clock)
    # The verdict that awaits a second look, and the number of the poll that was that look.
    second_look: tuple[Verdict, int] | None = None
    was_active, sha = False, ""
    async for board in watch.boards():
        snapshot, now = board.snapshot, clock.monotonic()
        if snapshot.subject.sha != sha:
            sha, last_active, second_look = snapshot.subject.sha, now, None
        if not snapshot.polls:
            continue
        patience.check(board)
        last_active = now if board.active or was_active else last_active
        was_active = board.active
        errors = snapshot.failing.values()
        if fail_fast and board.verdict is Verdict.FAILED:
            return ""
        if too_large := next((each for each in errors if isinstance(each, TooLargeError)), None):
            return str(too_large)
        lacks_permission = _lacks_only_permission(board)
        reason = f"Not confirmed: {missing_permissions(snapshot)}." if lacks_permission else ""
        if board.active or any(not isinstance(each, RefusedError) for each in errors):
            second_look = None
        elif (board.verdict is Verdict.PENDING and not lacks_permission) or snapshot.loading:
            second_look = None
            if now - last_active >= _SILENCE:
                return f"Nothing has been running for two minutes. {_never_reported(board)}"
        elif second_look is None or second_look[0] is not board.verdict:
            if not _wants_a_second_look(board):
                return reason
            await clock.sleep(_SECOND_OPINION_AFTER)
            await watch.poll()
            second_look = board.verdict, watch.board.snapshot.polls
        elif snapshot.polls >= second_look[1]:
            return reason
    raise AssertionError("a watch has no end")


def _lacks_only_permission(board: Board) -> bool:
    """Return whether all that can be read is green, and only unreadable sources keep it from passing."""
    snapshot, states = board.snapshot, deciding_states(board.deciding)
    states -= {State.EXPECTED} if board.unreported else set()
    if board.verdict is not Verdict.PENDING or not states <= GREEN:
        return False
    if any(temporary_reasons(snapshot)) or awaits_merge_state(snapshot):
        return False
    if board.unreported or board.narrowed.unmatched_globs or not states:
        # What is missing may be among the unreadable. Soon after a push it may just be late.
        may_be_unreadable = unconfirmed_sources(snapshot) or {CHECKS, STATUSES} & set(snapshot.unreadable)
        return bool(may_be_unreadable) and not _is_recent(
            [run for run in snapshot.runs if not is_unrelated_event(run)], snapshot
        )
    return bool(unconfirmed_sources(snapshot))


def _is_recent(runs: Sequence[Run], snapshot: Snapshot) -> bool:
    """Return whether more may be listed: runs come some seconds after a push, and jobs after their needs."""
    started = [run.started_at for run in runs if run.started_at]
    is_young = not started or (snapshot.checked_at or 0) - max(started) < _FRESH_FOR
    return is_young or not all(run.completed for run in runs)


def _wants_a_second_look(board: Board) -> bool:
    if board.verdict is Verdict.PASSED:
        return _is_recent(board.runs, board.snapshot)
    if board.verdict is Verdict.PENDING:
        # GitHub's merge state takes a moment to notice that the checks have ended.
        ended = max((run.updated_at or 0 for run in board.runs), default=0)
        return (board.snapshot.checked_at or 0) - ended < _MERGE_STATE_LAGS
    # A deployment passes through "waiting" on its own way, and a conflict may be old news.
    return board.verdict is Verdict.BLOCKED


def _never_reported(board: Board) -> str:
    unknown = [
        job_view.job.name
        for job_view in board.job_views()
        if job_view.counts and job_view.state in (State.UNKNOWN, State.EXPECTED)
    ]
    if names := list(dict.fromkeys((*board.unreported, *unknown))):
        return f"Never reported a result: {', '.join(names)}."
    if error := next(iter(board.snapshot.failing.values()), None):
        return str(error)
    if doubt := next(unconfirmed_reasons(board.snapshot), ""):
        return f"It is not confirmed: {doubt}."
    is_narrowed = not board.snapshot.scope.is_everything
    return "The scope matches no check." if is_narrowed else "No check ever reported on this commit."

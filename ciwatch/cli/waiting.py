"""Decides when a report is due: at once, or when the checks have ended."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence

from ciwatch.checks.confirmation import (
    Unconfirmed,
    awaits_merge_state,
    unconfirmed_reasons,
    unconfirmed_sources,
)
from ciwatch.checks.series import is_unrelated_event
from ciwatch.checks.verdict import deciding_states
from ciwatch.fetch.subscriptions import Subscription
from ciwatch.github.retry import QUICK_PAUSE, with_retries
from ciwatch.github.session import Session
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
from ciwatch.model.state import ACTIVE, GREEN, State, Verdict
from ciwatch.model.tasks import within
from ciwatch.model.values import Value, replace
from ciwatch.triage.board import Board, assess
from ciwatch.triage.next_step import Action, Situation, next_step
from ciwatch.triage.unstarted import Hindrance
from ciwatch.watch.watch import Watch
from ciwatch.wording.checks import unconfirmed_text
from ciwatch.wording.unstarted import why_unstarted

# A first poll that is incomplete is repeated, up to this many in all. As many refusals end a wait.
_TRIES = 3
# The rest are seconds.
_FETCHES_MAY_TAKE = 120.0
_FETCHES_AFTER_A_TIMEOUT = 3.0
# For this long after a run's start, other runs may still be listed. After a job's end, its log may.
_FRESH_FOR = 120.0
_SECOND_POLL_AFTER = 10.0
_MERGE_STATE_LAGS = 30.0
_LONGEST_SILENCE = 120.0
_LONGEST_OUTAGE = 900.0
TIMED_OUT = "The timeout came before the checks had ended."
_STILL_WAITING = "The timeout came while the next step was still to wait."


class Reading(Value):
    """The board that a report is made from."""

    board: Board
    # Why a wait ended with no result.
    unfinished: str = ""
    timed_out: bool = False


async def open_with_retries(
    opening: Callable[[], Awaitable[Watch]],
    session: Session,
    timeout: float | None,
    print_error: Callable[[str], None],
) -> Watch:
    """Open a watch, outlasting temporary errors as a wait does later."""
    opened: list[Watch] = []
    last_error: TransientError | None = None
    outage_began = session.clock.monotonic()

    def on_error(error: TransientError) -> None:
        nonlocal last_error, outage_began
        if isinstance(error, RateLimitError):
            outage_began = session.clock.monotonic()
        elif session.clock.monotonic() - outage_began > _LONGEST_OUTAGE:
            raise error
        if last_error is None:
            print_error(f"{error} Still trying.")
        last_error = error

    async def open_watch() -> None:
        opened.append(await with_retries(session, opening, on_error))

    if not await within(session.clock, timeout, open_watch()):
        raise last_error or _no_answer_in_time()
    return opened[0]


async def _first_poll(watch: Watch) -> None:
    """Wait for the first poll, and repeat it at once while it is incomplete for a reason that may pass."""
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
        await watch.session.clock.sleep(QUICK_PAUSE)
        await watch.poll()


def _is_bad_token(error: CiwatchError) -> bool:
    return isinstance(error, AuthError) and not isinstance(error, ForbiddenError)


def _raise_if_unreadable(board: Board) -> None:
    """Raise the error of a poll that leaves nothing to report, or that needs another token."""
    failing = board.snapshot.failing
    for error in failing.values():
        if isinstance(error, AuthError) and board.verdict is not Verdict.FAILED:
            raise error
    if RUNS in failing and (
        isinstance(failing[RUNS], NotFoundError) or not (board.runs or board.snapshot.checked_at)
    ):
        raise failing[RUNS]


class _FailureLimit:
    """Ends a wait whose sources have been refused three times, or have failed for too long."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._last_complete = clock.monotonic()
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
            _raise_if_unreadable(board)
        outages = [
            each for each in snapshot.failing.values() if not isinstance(each, RateLimitError | TooLargeError)
        ]
        if not outages:
            self._last_complete = now
        elif now - self._last_complete > _LONGEST_OUTAGE:
            raise outages[0]


async def _finish_fetches(watch: Watch, subscription: Subscription, seconds: float) -> None:
    async def until_idle() -> None:
        async for board in watch.boards():
            # The log of a job that has only just failed may be a few seconds late.
            ends = (
                each.job.completed_at or 0 for group in board.deciding for each in group.failed_or_cancelled
            )
            is_recent = watch.session.now() - max(ends, default=0) < _FRESH_FOR
            if not watch.is_fetching(retries=3 if is_recent else 1):
                return

    watch.subscribe("report", subscription)
    await within(watch.session.clock, seconds, until_idle())


async def read_now(watch: Watch, subscription: Subscription) -> Reading:
    """Return the present board, once the subscription's requests have been fetched."""
    await _first_poll(watch)
    _raise_if_unreadable(watch.board)
    await _finish_fetches(watch, subscription, _FETCHES_MAY_TAKE)
    return Reading(watch.board)


async def read_at_end(
    watch: Watch,
    subscription: Subscription,
    *,
    fail_fast: bool,
    timeout: float | None,
    until_step: bool = False,
) -> Reading:
    """Return the board at the timeout, or when the checks have ended. `until_step` waits for a step."""
    ended: list[Reading] = []
    until_step = until_step and watch.board.merging is not None

    def still_stands() -> bool:
        """Return whether no push or re-run has come since the wait ended."""
        if until_step and next_step(watch.board).action is Action.WAIT:
            return False
        return bool(ended) and _outcome(ended[-1].board) == _outcome(watch.board)

    async def wait() -> None:
        await _first_poll(watch)
        while not still_stands():
            reason = await (_until_step(watch) if until_step else _until_ended(watch, fail_fast))
            ended.append(Reading(watch.board, reason))
            await _finish_fetches(watch, subscription, _FETCHES_MAY_TAKE)

    await within(watch.session.clock, timeout, wait())
    if still_stands():
        return Reading(watch.board, ended[-1].unfinished)
    if not watch.board.snapshot.polls and not watch.board.runs:
        raise _no_answer_in_time()
    _raise_if_unreadable(watch.board)
    await _finish_fetches(watch, subscription, _FETCHES_AFTER_A_TIMEOUT)
    # A pass has not had its second poll.
    board = watch.board
    if next_step(board).action is Action.MERGE or (board.verdict is Verdict.PASSED and not until_step):
        board = assess(replace(board.snapshot, is_expired=True), board)
    return Reading(board, _STILL_WAITING if until_step else TIMED_OUT, True)


def _no_answer_in_time() -> TransientError:
    return TransientError(
        "GitHub had not answered when the timeout came; check the network or allow more time."
    )


def _outcome(board: Board) -> tuple[str, Verdict, set[tuple[int, int]]]:
    return board.snapshot.subject.sha, board.verdict, {(run.id, run.attempt) for run in board.runs}


async def _after_local_push(watch: Watch) -> None:
    if watch.board.snapshot.subject.remark:
        # Just after `git push`, a pull request still shows its old head, which differs from the local one.
        await watch.session.clock.sleep(_SECOND_POLL_AFTER)
        await watch.poll()


async def _until_step(watch: Watch) -> str:
    """Wait until the next step is not to wait. Return why if there is none to be had, and else nothing."""
    await _after_local_push(watch)
    failure_limit = _FailureLimit(watch.session.clock)
    confirmed: tuple[str, Action] | None = None
    async for board in watch.boards():
        failure_limit.check(board)
        if too_large := _error_past_a_limit(board.snapshot):
            return too_large
        outcome = board.snapshot.subject.sha, next_step(board).action
        if outcome[1] is Action.WAIT:
            confirmed = None
        elif outcome == confirmed or not _step_needs_second_poll(board):
            return ""
        else:
            await watch.session.clock.sleep(_SECOND_POLL_AFTER)
            await watch.poll()
            confirmed = outcome
    raise AssertionError("a watch has no end")


def _step_needs_second_poll(board: Board) -> bool:
    """Return whether the step rests on all checks having ended, while more may yet be listed."""
    step = next_step(board)
    if step.action in (Action.MERGE, Action.REVIEW) or step.situation is Situation.FINISHED_DRAFT:
        return _is_recent(board.runs, board.snapshot)
    return board.verdict is Verdict.BLOCKED


async def _until_ended(watch: Watch, fail_fast: bool) -> str:
    """Wait until the verdict is final. Return why if there is none to be had, and else nothing."""
    clock = watch.session.clock
    await _after_local_push(watch)
    last_active, failure_limit = clock.monotonic(), _FailureLimit(clock)
    # The verdict that a second poll must confirm, and the number of that poll.
    confirming: tuple[Verdict, int] | None = None
    was_active, sha = False, ""
    async for board in watch.boards():
        snapshot, now = board.snapshot, clock.monotonic()
        if snapshot.subject.sha != sha:
            sha, last_active, confirming = snapshot.subject.sha, now, None
        if not snapshot.polls:
            continue
        failure_limit.check(board)
        last_active = now if board.active or was_active else last_active
        was_active = board.active
        if fail_fast and board.verdict is Verdict.FAILED:
            return ""
        if too_large := _error_past_a_limit(snapshot):
            return too_large
        if never := _why_it_cannot_end(board):
            return never
        lacks_permission = _lacks_only_permission(board)
        reason = ""
        if lacks_permission:
            reason = f"Not confirmed: {unconfirmed_text(Unconfirmed.NO_PERMISSION, snapshot)}."
        if _may_still_change(board):
            confirming = None
        elif (board.verdict is Verdict.PENDING and not lacks_permission) or snapshot.loading:
            confirming = None
            if now - last_active >= _LONGEST_SILENCE:
                return f"Nothing has been running for two minutes. {_never_reported(board)}"
        elif confirming is None or confirming[0] is not board.verdict:
            if not _needs_second_poll(board):
                return reason
            await clock.sleep(_SECOND_POLL_AFTER)
            await watch.poll()
            confirming = board.verdict, watch.board.snapshot.polls
        elif snapshot.polls >= confirming[1]:
            return reason
    raise AssertionError("a watch has no end")


def _why_it_cannot_end(board: Board) -> str:
    """Return which check will surely not start, once no other is left to wait for."""
    certain = [
        each for each in board.unstarted if each.is_certain and each.kind is not Hindrance.NO_MERGE_GROUP
    ]
    if not certain or board.snapshot.unread:
        return ""
    names = {each.name for each in certain}
    awaited = {each.job.name for each in board.job_views() if each.state in ACTIVE}
    if not {*awaited, *board.unreported} <= names or (board.active and not awaited):
        return ""
    is_open = board.verdict is Verdict.PENDING or board.active
    return f"{certain[0].name} will not start: {why_unstarted(certain[0])}." if is_open else ""


def _error_past_a_limit(snapshot: Snapshot) -> str:
    return next((str(each) for each in snapshot.failing.values() if isinstance(each, TooLargeError)), "")


def _may_still_change(board: Board) -> bool:
    """Return whether something is running, or a source is failing for a reason that may pass."""
    return board.active or any(not isinstance(each, RefusedError) for each in board.snapshot.failing.values())


def _lacks_only_permission(board: Board) -> bool:
    """Return whether all that can be read is green, and only unreadable sources keep it from passing."""
    snapshot, states = board.snapshot, deciding_states(board.deciding)
    states -= {State.EXPECTED} if board.unreported else set()
    if board.verdict is not Verdict.PENDING or not states <= GREEN:
        return False
    if set(unconfirmed_reasons(snapshot)) - {Unconfirmed.NO_PERMISSION} or awaits_merge_state(snapshot):
        return False
    if board.unreported or board.scoped.unmatched_globs or not states:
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


def _needs_second_poll(board: Board) -> bool:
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
        each.job.name
        for each in board.job_views()
        if each.counts and each.state in (State.UNKNOWN, State.EXPECTED)
    ]
    if names := list(dict.fromkeys((*board.unreported, *unknown))):
        return f"Never reported a result: {', '.join(names)}."
    if error := next(iter(board.snapshot.failing.values()), None):
        return str(error)
    if reason := next(unconfirmed_reasons(board.snapshot), None):
        return f"It is not confirmed: {unconfirmed_text(reason, board.snapshot)}."
    is_narrowed = not board.snapshot.scope.is_everything
    return "The scope matches no check." if is_narrowed else "No check ever reported on this commit."

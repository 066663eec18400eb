"""When will it be done? From how long each job took in recent successful runs."""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate
from operator import itemgetter

from ciwatch.checks.groups import JobGroup, JobView
from ciwatch.checks.timing import job_seconds, queue_seconds, step_seconds
from ciwatch.model.fetched import FetchResults
from ciwatch.model.runs import Origin
from ciwatch.model.state import ACTIVE, State
from ciwatch.model.topics import TYPICAL_DURATIONS, TypicalDuration
from ciwatch.model.values import Value
from ciwatch.triage.board import Board

_SLOW_FACTOR = 2.0
SLOW_MARGIN = 120.0
_LONG_QUEUE = 600.0


class Forecast(Value):
    seconds: float
    last_job: str
    # Some unfinished job is queued or has no history, so the whole may take longer.
    partial: bool


def typical_duration(job_view: JobView, fetched: FetchResults) -> TypicalDuration | None:
    history = fetched.found(TYPICAL_DURATIONS, job_view.run.workflow_id) if job_view.run else None
    return history.get(job_view.job.name) if history else None


def is_late(job_view: JobView, fetched: FetchResults, now: float) -> bool:
    """Taking or having taken far longer than usual, or queued for long."""
    if job_view.state is State.QUEUED:
        return not job_view.note and (queue_seconds(job_view.job, now) or 0) > _LONG_QUEUE
    seconds = job_seconds(job_view.job, now) or 0
    usual = (
        typical_duration(job_view, fetched)
        if seconds > SLOW_MARGIN and job_view.state is not State.UNKNOWN
        else None
    )
    return usual is not None and seconds > max(usual.seconds * _SLOW_FACTOR, usual.seconds + SLOW_MARGIN)


class Slow(Value):
    job_view: JobView
    seconds: float
    usual: float
    # The step that grew most: its name, its time and its usual time.
    step: tuple[str, float, float] | None


def slowness(job_view: JobView, fetched: FetchResults, now: float) -> Slow | None:
    usual = typical_duration(job_view, fetched)
    if usual is None or job_view.state is State.QUEUED or not is_late(job_view, fetched, now):
        return None
    steps = [
        (step.name, step_seconds(step, now) or 0, usual.steps.get(step.name, 0))
        for step in job_view.job.current_steps
    ]
    grown = max(steps, key=lambda step: step[1] - step[2], default=None)
    return Slow(job_view, job_seconds(job_view.job, now) or 0, usual.seconds, grown if usual.steps else None)


@lru_cache(maxsize=1)
def slow_jobs(board: Board, now: float) -> list[Slow]:
    """The furthest over its usual time first."""
    timed = (
        group
        for group in board.deciding
        if group.run and board.fetched.found(TYPICAL_DURATIONS, group.run.workflow_id)
    )
    found = (slowness(job_view, board.fetched, now) for group in timed for job_view in group.job_views)
    return sorted(filter(None, found), key=lambda each: each.usual - each.seconds)


# The header and the detail pane ask at every key, and it walks every unfinished job.
@lru_cache(maxsize=1)
def forecast(board: Board, now: float) -> Forecast | None:
    remaining: list[tuple[float, str]] = []
    partial = False
    for group in board.deciding:
        if group.run and not group.run.completed:
            known, unknown = _remaining_in(group, board.fetched, now)
            remaining += known
            partial = partial or unknown
    return Forecast(*max(remaining), partial) if remaining else None


def _remaining_in(group: JobGroup, fetched: FetchResults, now: float) -> tuple[list[tuple[float, str]], bool]:
    history = (fetched.found(TYPICAL_DURATIONS, group.run.workflow_id) if group.run else None) or {}
    active = [
        job_view
        for job_view in group.job_views
        if job_view.state in ACTIVE and job_view.job.origin is Origin.JOB
    ]
    known = sorted(
        (
            _usual_end(usual),
            max(0.0, usual.seconds - (job_seconds(job_view.job, now) or 0)),
            job_view.job.name,
        )
        for job_view in active
        if (usual := history.get(job_view.job.name))
    )
    if not known:
        return [], bool(active) or not history
    remaining = [(left, name) for _, left, name in known]
    # A job that is not listed yet starts after the active ones that usually end before it starts.
    listed = {job_view.job.name for job_view in group.job_views if job_view.job.id}
    listed_end = max(_usual_end(history[name]) for name in listed & history.keys())
    longest_left = list(accumulate((left for _, left, _ in known), max))
    for name, usual in history.items():
        if name not in listed and (before := bisect_right(known, usual.offset, key=itemgetter(0))):
            start = longest_left[before - 1] + max(0.0, usual.offset - listed_end)
            remaining.append((start + usual.seconds, name))
    # Nothing says when a queued job will get a runner.
    return remaining, len(known) < len(active) or any(job_view.state is State.QUEUED for job_view in active)


def _usual_end(usual: TypicalDuration) -> float:
    return usual.offset + usual.seconds

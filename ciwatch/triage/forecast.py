"""Estimates when the checks will end and finds slow jobs, from the jobs' typical durations."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import accumulate
from operator import itemgetter

from ciwatch.checks.groups import JobGroup, JobView
from ciwatch.checks.timing import job_seconds, queue_seconds, step_seconds
from ciwatch.model.fetched import FetchResults
from ciwatch.model.requests import TypicalDuration, TypicalDurationsOf
from ciwatch.model.runs import Origin
from ciwatch.model.state import ACTIVE, State
from ciwatch.model.values import Value
from ciwatch.triage.board import Board

_SLOW_FACTOR = 2.0
SLOW_MARGIN = 120.0
_LONG_QUEUE = 600.0


class Forecast(Value):
    """How many seconds are left until the checks end, and which job will end last."""

    seconds: float
    last_job: str
    # Some unfinished job is queued or has no history, so the whole may take longer.
    partial: bool


def typical_duration(job_view: JobView, fetched: FetchResults) -> TypicalDuration | None:
    history = fetched.value(TypicalDurationsOf(job_view.run.workflow_id)) if job_view.run else None
    return history.get(job_view.job.name) if history else None


def is_late(job_view: JobView, fetched: FetchResults, now: float) -> bool:
    """Return whether the job takes or took far longer than usual, or has been queued for long."""
    if job_view.state is State.QUEUED:
        return not job_view.notes and (queue_seconds(job_view.job, now) or 0) > _LONG_QUEUE
    seconds = job_seconds(job_view.job, now) or 0
    usual = (
        typical_duration(job_view, fetched)
        if seconds > SLOW_MARGIN and job_view.state is not State.UNKNOWN
        else None
    )
    return usual is not None and seconds > max(usual.seconds * _SLOW_FACTOR, usual.seconds + SLOW_MARGIN)


class Slow(Value):
    """A job that takes or took far longer than usual."""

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
    """Return the slow jobs, the furthest over its usual time first."""
    timed = (
        group
        for group in board.deciding
        if group.run and board.fetched.value(TypicalDurationsOf(group.run.workflow_id))
    )
    found = (slowness(each, board.fetched, now) for group in timed for each in group.job_views)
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
    history = (fetched.value(TypicalDurationsOf(group.run.workflow_id)) if group.run else None) or {}
    active = [each for each in group.job_views if each.state in ACTIVE and each.job.origin is Origin.JOB]
    known = sorted(
        (
            _usual_end(usual),
            max(0.0, usual.seconds - (job_seconds(each.job, now) or 0)),
            each.job.name,
        )
        for each in active
        if (usual := history.get(each.job.name))
    )
    if not known:
        return [], bool(active) or not history
    remaining = [(left, name) for _, left, name in known]
    remaining += _remaining_of_unlisted(group, history, known)
    # Nothing says when a queued job will get a runner.
    return remaining, len(known) < len(active) or any(each.state is State.QUEUED for each in active)


def _remaining_of_unlisted(
    group: JobGroup, history: Mapping[str, TypicalDuration], active: list[tuple[float, float, str]]
) -> Iterator[tuple[float, str]]:
    """Yield the time left for each unlisted job, which starts after the active ones that usually end first.

    `active` has each one's usual end, its time left and its name, in the order of the first.
    """
    listed = {each.job.name for each in group.job_views if each.job.id}
    listed_end = max(_usual_end(history[name]) for name in listed & history.keys())
    longest_left = list(accumulate((left for _, left, _ in active), max))
    for name, usual in history.items():
        if name not in listed and (before := bisect_right(active, usual.offset, key=itemgetter(0))):
            start = longest_left[before - 1] + max(0.0, usual.offset - listed_end)
            yield start + usual.seconds, name


def _usual_end(usual: TypicalDuration) -> float:
    return usual.offset + usual.seconds

"""Finds the runs that a concurrency group cancelled in favour of another run on the same commit."""

from collections import defaultdict
from collections.abc import Sequence

from ciwatch.checks.executions import is_unexpanded_parent_of
from ciwatch.checks.series import is_unrelated_event
from ciwatch.diagnose.endings import EndingKind, ending_in
from ciwatch.model.fetched import FetchResults
from ciwatch.model.requests import AnnotationsOf
from ciwatch.model.runs import Job, Origin, Run
from ciwatch.model.state import State

# One push starts its runs within this many seconds of each other.
_TWINS_START_WITHIN = 10.0


def superseded_run_ids(runs: Sequence[Run], fetched: FetchResults) -> set[int]:
    """Return the ids of the superseded runs whose jobs have all run elsewhere."""
    by_workflow: dict[int, list[Run]] = defaultdict(list)
    for run in runs:
        if not is_unrelated_event(run):
            by_workflow[run.workflow_id].append(run)
    result = set()
    for members in by_workflow.values():
        cancelled = {run.id: run for run in members if _was_superseded(run, members, fetched)}
        ran = {
            job.name
            for run in members
            if run.id not in cancelled
            for job in run.jobs
            if job.conclusion not in ("skipped", "cancelled")
        }
        result |= {run.id for run in cancelled.values() if ran and all(_ran(job, ran) for job in run.jobs)}
    return result


def _ran(job: Job, ran: set[str]) -> bool:
    if job.conclusion == "skipped" or job.origin is not Origin.JOB or job.name in ran:
        return True
    return any(is_unexpanded_parent_of(job, name) for name in ran)


def _was_superseded(run: Run, of_workflow: Sequence[Run], fetched: FetchResults) -> bool:
    if run.state not in (State.CANCELLED, State.FAILED) or not run.jobs_loaded or len(of_workflow) < 2:
        return False
    if not run.jobs:
        # With no job there is no annotation, and only the times tell.
        began, ended = run.started_at or 0, run.updated_at or 0
        return run.state is State.CANCELLED and any(
            began - _TWINS_START_WITHIN <= (other.started_at or 0) <= ended + _TWINS_START_WITHIN
            for other in of_workflow
            if other is not run
        )
    return _ended_only_by_a_newer_run(run, fetched)


def _ended_only_by_a_newer_run(run: Run, fetched: FetchResults) -> bool:
    stopped = [job for job in run.jobs if job.state in (State.FAILED, State.CANCELLED)]
    endings = {job.id: ending_in(fetched.get(AnnotationsOf(job.id))) for job in stopped}
    moments = [
        job.completed_at or 0
        for job in stopped
        if (ending := endings[job.id]) and ending.kind is EndingKind.SUPERSEDED
    ]
    # What failed or timed out before the cancellation is a result of its own. A gate job fails after it.
    return bool(moments) and all(
        job.state is State.CANCELLED
        and not endings[job.id]
        and (job.annotation_count == 0 or fetched.value(AnnotationsOf(job.id)) is not None)
        for job in stopped
        if (job.completed_at or 0) < min(moments)
    )

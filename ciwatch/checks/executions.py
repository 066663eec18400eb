"""Joins the runs of a lane: each job is decided by its latest execution that was not skipped."""

import math
from collections.abc import Sequence

from ciwatch.checks.groups import JobGroup, JobView, placeholder, run_placeholder, run_state
from ciwatch.checks.series import start_order
from ciwatch.model.identity import JobKey
from ciwatch.model.runs import Job, Origin, Run
from ciwatch.model.state import GREEN, State
from ciwatch.model.values import replace


def joined(groups: Sequence[JobGroup]) -> JobGroup:
    """`groups` are those of single runs, the lane's latest first."""
    latest, *others = groups
    if not others or latest.run is None:
        return latest
    runs = [group.run for group in groups if group.run]
    job_views = {job_view.key: job_view for job_view in latest.job_views if not job_view.represents_run}
    for job_view in (job_view for group in others for job_view in group.job_views if _was_executed(job_view)):
        rival = job_views.get(job_view.key)
        if rival is None or not _was_executed(rival) or _time_of(job_view) > _time_of(rival):
            job_views[job_view.key] = job_view
    executed = {
        job_view.job.name
        for job_view in job_views.values()
        if _was_executed(job_view) and job_view.job.had_a_runner
    }
    standing = [
        _as_inherited(job_view, latest.run, groups)
        for job_view in job_views.values()
        if job_view.run is latest.run or not any(stands_for(job_view.job, name) for name in executed)
    ]
    counted = tuple(
        run for run, group in zip(runs, groups, strict=True) if _counts(run, group, standing, runs)
    )
    for run in counted:
        own = [job_view for job_view in standing if job_view.run is run]
        if run_state(run) not in GREEN and (
            extra := run_placeholder(latest.key, run, own, named=run is not latest.run)
        ):
            standing.append(extra)
    shown = {
        job_view.run.id: job_view.run
        for job_view in standing
        if job_view.run and job_view.run is not latest.run
    }
    numbers = ", ".join(f"#{run.number}" for run in shown.values())
    title = f"{latest.title} · with results of {numbers}" if shown else latest.title
    return replace(latest, title=title, job_views=tuple(standing), counted_runs=counted)


def stands_for(job: Job, name: str) -> bool:
    """A matrix or a called workflow that is cancelled before its turn is listed as one job, unexpanded."""
    if job.state is not State.CANCELLED or job.had_a_runner:
        return False
    start, expression, _ = job.name.partition("${{")
    return name.startswith(start if expression else (f"{start} (", f"{start} / "))


def _was_executed(job_view: JobView) -> bool:
    left_behind = job_view.state is State.SKIPPED and not job_view.job.ended
    return job_view.job.origin is Origin.JOB and job_view.job.conclusion != "skipped" and not left_behind


def _time_of(job_view: JobView) -> tuple[float, bool]:
    """Of two that began in the same second, the worse stands."""
    job, run = job_view.job, job_view.run
    if not job.ended and job.state is not State.RUNNING and run and not run.completed:
        return math.inf, True
    began = job.started_at or 0
    if job.state is State.CANCELLED and not job.had_a_runner and run:
        # Its own times are those of the cancellation, which may come after its successor's start.
        began = min(run.started_at or 0, job.completed_at or math.inf)
    return began, job_view.state not in GREEN


def _as_inherited(job_view: JobView, latest: Run, groups: Sequence[JobGroup]) -> JobView:
    run = job_view.run
    if run is None or run is latest:
        return job_view
    if job_view.job.ended and (again := _may_run_again(job_view.key, run, groups)):
        note = f"It {job_view.state} in run #{run.number}. Run #{again.number} has not reached it yet."
        waiting = placeholder(job_view.key, State.EXPECTED, note, latest)
        return replace(waiting, required=job_view.required)
    return replace(
        job_view, note=f"From run #{run.number}, the last to run this job. {job_view.note}".strip()
    )


def _may_run_again(key: JobKey, run: Run, groups: Sequence[JobGroup]) -> Run | None:
    """A later run that is still under way, and has yet to list the job."""
    for group in groups:
        later, listed = group.run, group.job_view(key)
        is_open = later and not (later.completed and later.jobs_loaded)
        if later and is_open and start_order(later) > start_order(run) and not (listed and listed.job.id):
            return later
    return None


def _counts(run: Run, own: JobGroup, standing: Sequence[JobView], runs: Sequence[Run]) -> bool:
    """Whether the run's own state bears on the verdict, beside those of its jobs."""
    if not run.completed or run.state in GREEN:
        return not run.completed or run is runs[0]
    kept = {job_view.job.id for job_view in standing if job_view.run is run}
    not_green = {
        job_view.job.id
        for job_view in own.job_views
        if job_view.job.origin is Origin.JOB and job_view.state not in GREEN
    }
    if not_green:
        return bool(not_green & kept)
    # It ended so outside any job, and a later run must show that this is over.
    later = [each for each in runs if start_order(each) > start_order(run)]
    if any(not each.completed for each in later):
        return False
    has_run = any(
        job.origin is Origin.JOB and job.conclusion != "skipped" for each in later for job in each.jobs
    )
    # A job that it never got to create, and that has only been skipped since, has never run at all.
    untried = run.jobs and any(
        job_view.state is State.SKIPPED and not own.job_view(job_view.key) for job_view in standing
    )
    return not has_run or bool(untried)

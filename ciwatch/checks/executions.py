"""Joins the runs of a series: each job is decided by its latest execution that was not skipped."""

import math
from collections.abc import Sequence

from ciwatch.checks.groups import JobGroup, JobView, placeholder, run_placeholder, run_state
from ciwatch.checks.notes import Note, NoteKind
from ciwatch.checks.series import start_order
from ciwatch.model.identity import JobKey
from ciwatch.model.runs import Job, Origin, Run
from ciwatch.model.state import GREEN, State
from ciwatch.model.values import replace


def merge_series(groups: Sequence[JobGroup]) -> JobGroup:
    """Return one group for the groups of a series' single runs, which come latest first."""
    latest, *others = groups
    if not others or latest.run is None:
        return latest
    runs = [group.run for group in groups if group.run]
    latest_executions = _latest_executions(groups, latest.run)
    counted = tuple(
        run
        for run, group in zip(runs, groups, strict=True)
        if _affects_verdict(run, group, latest_executions, runs)
    )
    for run in counted:
        run_group = [each for each in latest_executions if each.run is run]
        if run_state(run) not in GREEN and (
            extra := run_placeholder(latest.key, run, run_group, named=run is not latest.run)
        ):
            latest_executions.append(extra)
    older_runs = {
        each.run.id: each.run for each in latest_executions if each.run and each.run is not latest.run
    }
    numbers = ", ".join(f"#{run.number}" for run in older_runs.values())
    title = f"{latest.title} · with results of {numbers}" if older_runs else latest.title
    return replace(latest, title=title, job_views=tuple(latest_executions), counted_runs=counted)


def _latest_executions(groups: Sequence[JobGroup], latest: Run) -> list[JobView]:
    """Return each job once, from the run that executed it last."""
    by_key = {each.key: each for each in groups[0].job_views if not each.represents_run}
    for group in groups[1:]:
        for job_view in filter(_was_executed, group.job_views):
            known = by_key.get(job_view.key)
            if (
                known is None
                or not _was_executed(known)
                or _execution_order(job_view) > _execution_order(known)
            ):
                by_key[job_view.key] = job_view
    executed = {each.job.name for each in by_key.values() if _was_executed(each) and each.job.had_a_runner}
    return [
        _with_source_run(each, latest, groups)
        for each in by_key.values()
        if each.run is latest or not any(is_unexpanded_parent_of(each.job, name) for name in executed)
    ]


def is_unexpanded_parent_of(job: Job, name: str) -> bool:
    """Return whether the job is a matrix or a reusable workflow that would have given this name.

    One that is cancelled before it starts is listed as a single job.
    """
    if job.state is not State.CANCELLED or job.had_a_runner:
        return False
    start, expression, _ = job.name.partition("${{")
    return name.startswith(start if expression else (f"{start} (", f"{start} / "))


def _was_executed(job_view: JobView) -> bool:
    never_started = job_view.state is State.SKIPPED and not job_view.job.ended
    return job_view.job.origin is Origin.JOB and job_view.job.conclusion != "skipped" and not never_started


def _execution_order(job_view: JobView) -> tuple[float, bool]:
    """Return a key that orders executions. Of two that began in the same second, the worse is later."""
    job, run = job_view.job, job_view.run
    if not job.ended and job.state is not State.RUNNING and run and not run.completed:
        return math.inf, True
    began = job.started_at or 0
    if job.state is State.CANCELLED and not job.had_a_runner and run:
        # Its own times are those of the cancellation, which may come after its successor's start.
        began = min(run.started_at or 0, job.completed_at or math.inf)
    return began, job_view.state not in GREEN


def _with_source_run(job_view: JobView, latest: Run, groups: Sequence[JobGroup]) -> JobView:
    run = job_view.run
    if run is None or run is latest:
        return job_view
    if job_view.job.ended and (again := _may_run_again(job_view.key, run, groups)):
        note = Note(NoteKind.NOT_REACHED_AGAIN, (job_view.state, str(run.number), str(again.number)))
        waiting = placeholder(job_view.key, State.EXPECTED, note, latest)
        return replace(waiting, required=job_view.required)
    return replace(job_view, notes=(Note(NoteKind.FROM_OLDER_RUN, (str(run.number),)), *job_view.notes))


def _may_run_again(key: JobKey, run: Run, groups: Sequence[JobGroup]) -> Run | None:
    """Return a later run that is still under way, and has yet to list the job."""
    for group in groups:
        later, listed = group.run, group.job_view(key)
        may_list_more_jobs = later and not (later.completed and later.jobs_loaded)
        if (
            later
            and may_list_more_jobs
            and start_order(later) > start_order(run)
            and not (listed and listed.job.id)
        ):
            return later
    return None


def _affects_verdict(
    run: Run, run_group: JobGroup, latest_executions: Sequence[JobView], runs: Sequence[Run]
) -> bool:
    """Return whether the run's own state bears on the verdict, beside those of its jobs."""
    if not run.completed or run.state in GREEN:
        return not run.completed or run is runs[0]
    kept = {each.job.id for each in latest_executions if each.run is run}
    not_green = {
        each.job.id
        for each in run_group.job_views
        if each.job.origin is Origin.JOB and each.state not in GREEN
    }
    if not_green:
        return bool(not_green & kept)
    return _is_unresolved(run, run_group, latest_executions, runs)


def _is_unresolved(
    run: Run, run_group: JobGroup, latest_executions: Sequence[JobView], runs: Sequence[Run]
) -> bool:
    """Return whether a run that failed or was cancelled outside any job has no later run to replace it."""
    later = [each for each in runs if start_order(each) > start_order(run)]
    if any(not each.completed for each in later):
        return False
    has_run = any(
        job.origin is Origin.JOB and job.conclusion != "skipped" for each in later for job in each.jobs
    )
    # A job that it never got to create, and that has only been skipped since, has never run at all.
    has_untried_job = run.jobs and any(
        each.state is State.SKIPPED and not run_group.job_view(each.key) for each in latest_executions
    )
    return not has_run or bool(has_untried_job)

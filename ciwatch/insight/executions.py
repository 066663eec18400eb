"""Joins the runs of a lane: each job is decided by its latest execution that was not skipped."""

import math
from collections.abc import Sequence

from ciwatch.insight.groups import Cell, Group, placeholder, run_state, stand_in
from ciwatch.insight.lanes import start_order
from ciwatch.model.identity import JobKey
from ciwatch.model.runs import Job, Origin, Run
from ciwatch.model.state import GREEN, State
from ciwatch.model.values import replace


def joined(groups: Sequence[Group]) -> Group:
    """`groups` are those of single runs, the lane's latest first."""
    latest, *others = groups
    if not others or latest.run is None:
        return latest
    runs = [group.run for group in groups if group.run]
    cells = {cell.key: cell for cell in latest.cells if not cell.stands_in}
    for cell in (cell for group in others for cell in group.cells if _was_executed(cell)):
        rival = cells.get(cell.key)
        if rival is None or not _was_executed(rival) or _time_of(cell) > _time_of(rival):
            cells[cell.key] = cell
    executed = {cell.job.name for cell in cells.values() if _was_executed(cell) and cell.job.had_a_runner}
    standing = [
        _as_inherited(cell, latest.run, groups)
        for cell in cells.values()
        if cell.run is latest.run or not any(stands_for(cell.job, name) for name in executed)
    ]
    counted = tuple(
        run for run, group in zip(runs, groups, strict=True) if _counts(run, group, standing, runs)
    )
    for run in counted:
        own = [cell for cell in standing if cell.run is run]
        if run_state(run) not in GREEN and (
            extra := stand_in(latest.key, run, own, named=run is not latest.run)
        ):
            standing.append(extra)
    shown = {cell.run.id: cell.run for cell in standing if cell.run and cell.run is not latest.run}
    numbers = ", ".join(f"#{run.number}" for run in shown.values())
    title = f"{latest.title} · with results of {numbers}" if shown else latest.title
    return replace(latest, title=title, cells=tuple(standing), counted_runs=counted)


def stands_for(job: Job, name: str) -> bool:
    """A matrix or a called workflow that is cancelled before its turn is listed as one job, unexpanded."""
    if job.state is not State.CANCELLED or job.had_a_runner:
        return False
    start, expression, _ = job.name.partition("${{")
    return name.startswith(start if expression else (f"{start} (", f"{start} / "))


def _was_executed(cell: Cell) -> bool:
    left_behind = cell.state is State.SKIPPED and not cell.job.ended
    return cell.job.origin is Origin.JOB and cell.job.conclusion != "skipped" and not left_behind


def _time_of(cell: Cell) -> tuple[float, bool]:
    """Of two that began in the same second, the worse stands."""
    job, run = cell.job, cell.run
    if not job.ended and job.state is not State.RUNNING and run and not run.completed:
        return math.inf, True
    began = job.started_at or 0
    if job.state is State.CANCELLED and not job.had_a_runner and run:
        # Its own times are those of the cancellation, which may come after its successor's start.
        began = min(run.started_at or 0, job.completed_at or math.inf)
    return began, cell.state not in GREEN


def _as_inherited(cell: Cell, latest: Run, groups: Sequence[Group]) -> Cell:
    run = cell.run
    if run is None or run is latest:
        return cell
    if cell.job.ended and (again := _may_run_again(cell.key, run, groups)):
        note = f"It {cell.state} in run #{run.number}. Run #{again.number} has not reached it yet."
        waiting = placeholder(cell.key, State.EXPECTED, note, latest)
        return replace(waiting, required=cell.required)
    return replace(cell, note=f"From run #{run.number}, the last to run this job. {cell.note}".strip())


def _may_run_again(key: JobKey, run: Run, groups: Sequence[Group]) -> Run | None:
    """A later run that is still under way, and has yet to list the job."""
    for group in groups:
        later, listed = group.run, group.cell(key)
        is_open = later and not (later.completed and later.jobs_loaded)
        if later and is_open and start_order(later) > start_order(run) and not (listed and listed.job.id):
            return later
    return None


def _counts(run: Run, own: Group, standing: Sequence[Cell], runs: Sequence[Run]) -> bool:
    """Whether the run's own state bears on the verdict, beside those of its jobs."""
    if not run.completed or run.state in GREEN:
        return not run.completed or run is runs[0]
    kept = {cell.job.id for cell in standing if cell.run is run}
    not_green = {
        cell.job.id for cell in own.cells if cell.job.origin is Origin.JOB and cell.state not in GREEN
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
    untried = run.jobs and any(cell.state is State.SKIPPED and not own.cell(cell.key) for cell in standing)
    return not has_run or bool(untried)

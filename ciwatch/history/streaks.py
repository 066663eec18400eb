"""Finds the jobs that are red now, and follows each back to its last pass."""

from collections.abc import Iterator
from enum import Enum, auto

from ciwatch.blame.evidence import PastResult
from ciwatch.history.records import Missing
from ciwatch.history.results import RunResults, WorkflowResults
from ciwatch.model.identity import JobKey
from ciwatch.model.state import State
from ciwatch.model.values import Value


class StreakStart(Enum):
    """What came before a job's failures."""

    PASS = auto()
    # The workflow had no job of that name.
    NO_SUCH_JOB = auto()
    # It failed in a run that passed, as under continue-on-error.
    ALLOWED_FAILURE = auto()
    # A run passed whose jobs have not been read, so the job may have been skipped in it.
    UNREAD_RUN = auto()
    NO_EARLIER_RUN = auto()


class Streak(Value):
    """A job's failures since it last passed, newest first."""

    failures: tuple[PastResult, ...]
    start: StreakStart
    last_pass: PastResult | None
    # The position of the run at which the search ended.
    stopped_at: int


def red_jobs(workflow: WorkflowResults, missing: Missing) -> Iterator[tuple[JobKey, int]]:
    """Yield each job whose latest result is a failure, with the position of that run."""
    has_failed = False
    for results in workflow.runs:
        # After a failure the last green run will be needed too, and is read at the same time.
        if results.run.state is not State.PASSED or has_failed:
            _note_unread(results, missing)
        if results.run.state is State.PASSED:
            break
        has_failed = has_failed or results.run.state is State.FAILED
    last_failures: dict[JobKey, int] = {}
    for position, results in enumerate(workflow.runs):
        if results.run.state is not State.PASSED:
            last_failures = dict.fromkeys(results.failed, position) | last_failures
    for key, position in sorted(last_failures.items(), key=lambda each: each[1]):
        steps = workflow.runs[position].failed[key].failed_step_names
        if _is_still_red(key, steps, workflow.runs[:position][::-1], missing):
            yield key, position


def _is_still_red(
    key: JobKey, steps: tuple[str, ...], later: tuple[RunResults, ...], missing: Missing
) -> bool:
    """Return whether the job has neither passed nor been removed in the later runs, which come oldest first.

    A run that passed may have skipped it or its failed `steps`, so that run's jobs are needed too.
    """
    skips = 0
    for position, results in enumerate(later):
        if results.run.state is State.PASSED and not results.run.jobs_loaded:
            # The longer it has been skipped, the more runs are read at once.
            for each in later[position : position + skips + 1]:
                _note_unread(each, missing)
            return False
        job = results.latest(key)
        has_run = job and job.state in (State.PASSED, State.FAILED) and not job.skipped_any(steps)
        if has_run or results.lacks(key):
            return False
        skips += results.run.state is State.PASSED
    return True


def streak_from(
    workflow: WorkflowResults, key: JobKey, position: int, steps: tuple[str, ...], missing: Missing
) -> Streak:
    """Return the job's failures from the run at this position back, to a pass that ran these steps."""
    failures: list[PastResult] = []
    skips = 0
    for at in range(position, len(workflow.runs)):
        results = workflow.runs[at]
        run = results.run
        if run.state is State.PASSED and not run.jobs_loaded:
            for each in workflow.runs[at : at + skips + 1]:
                _note_unread(each, missing)
            return Streak(tuple(failures), StreakStart.UNREAD_RUN, None, at)
        _note_unread(results, missing)
        if results.lacks(key):
            return Streak(tuple(failures), StreakStart.NO_SUCH_JOB, None, at)
        for job in reversed(results.executions.get(key, ())):
            if job.state is State.PASSED and not job.skipped_any(steps):
                return Streak(tuple(failures), StreakStart.PASS, PastResult(run, job), at)
            if job.state is State.FAILED and run.state is State.PASSED:
                return Streak(tuple(failures), StreakStart.ALLOWED_FAILURE, None, at)
            if job.state is State.FAILED:
                failures.append(PastResult(run, job))
        skips += run.state is State.PASSED
    return Streak(tuple(failures), StreakStart.NO_EARLIER_RUN, None, len(workflow.runs))


def _note_unread(results: RunResults, missing: Missing) -> None:
    run = results.run
    if not run.jobs_loaded and run.state not in (State.QUEUED, State.BLOCKED):
        missing.job_lists[run.id] = run
    # Beside a failed job, a cancelled one was most likely stopped by fail-fast.
    if all(job.conclusion == "cancelled" for job in results.failed.values()):
        missing.failures |= {job.id: job for job in results.possible_timeouts}

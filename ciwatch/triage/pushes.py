"""What the last push fixed and broke."""

from collections.abc import Sequence

from ciwatch.checks.groups import JobGroup, JobView
from ciwatch.checks.series import run_series
from ciwatch.model.fetched import FetchResults
from ciwatch.model.identity import with_keys
from ciwatch.model.requests import EarlierPushesOf, RunWithJobs
from ciwatch.model.runs import Origin, Run
from ciwatch.model.state import State
from ciwatch.model.values import Value


class SincePush(Value):
    """How the failures compare with those of the push before."""

    sha: str
    fixed: tuple[JobView, ...]
    still_failing: tuple[JobView, ...]
    newly_failing: tuple[JobView, ...]
    # How many of its failures have no result on this commit.
    undecided: int


def red_runs_of_last_push(head: str, fetched: FetchResults) -> tuple[str, list[Run]]:
    """Return the last push's commit, and its runs that did not pass.

    A push whose runs were all cancelled, as by the next one, is passed over.
    """
    earlier = fetched.value(EarlierPushesOf(head)) or ()
    with_results = (run.sha for run in earlier if run.state in (State.PASSED, State.FAILED))
    sha = next(with_results, earlier[0].sha if earlier else "")
    latest = (series.run for series in run_series(run for run in earlier if run.sha == sha))
    return sha, [run for run in latest if run.state not in (State.PASSED, State.SKIPPED)]


def since_last_push(groups: Sequence[JobGroup], head: str, fetched: FetchResults) -> SincePush | None:
    sha, red = red_runs_of_last_push(head, fetched)
    runs = [fetched.value(RunWithJobs(run)) for run in red]
    if not sha or not all(runs):
        return None
    failed_then = {
        (run.workflow_id, run.event, key.name, key.occurrence)
        for run in filter(None, runs)
        for key, job in with_keys(run.jobs)
        if job.state is State.FAILED
    }
    fixed: list[JobView] = []
    still: list[JobView] = []
    newly: list[JobView] = []
    for job_view in (
        each for group in groups for each in (group.job_views if failed_then else group.failed_or_cancelled)
    ):
        if job_view.run is None or job_view.job.origin is not Origin.JOB or not job_view.counts:
            continue
        had_failed = (
            job_view.run.workflow_id,
            job_view.run.event,
            job_view.key.name,
            job_view.key.occurrence,
        ) in failed_then
        if job_view.state is State.FAILED:
            (still if had_failed else newly).append(job_view)
        elif job_view.state is State.PASSED and had_failed:
            fixed.append(job_view)
    return SincePush(
        sha, tuple(fixed), tuple(still), tuple(newly), len(failed_then) - len(fixed) - len(still)
    )

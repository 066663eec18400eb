"""Finds what a failed job's workflow has done lately on other branches: re-runs, failures and a pass."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, groupby
from operator import attrgetter

from ciwatch.blame.evidence import BaseResults, OtherBranches, PastResult
from ciwatch.blame.requests import FailureOf, KnownFlakesOf
from ciwatch.fetch.base_branch import BaseBranch, result_of
from ciwatch.fetch.context import FetchContext
from ciwatch.fetch.log_reading import merge_of
from ciwatch.history.results import is_run_of_branch, results_of
from ciwatch.model.branches import DEFAULT_DAYS, RunFilter
from ciwatch.model.clock import DAY
from ciwatch.model.errors import NotFoundError, TooLargeError
from ciwatch.model.excerpt import Merge
from ciwatch.model.fetched import Request
from ciwatch.model.requests import RunWithJobs
from ciwatch.model.runs import Job, Origin, Run
from ciwatch.model.state import State
from ciwatch.model.tasks import gather

# Reading stops after the range of dates in which the list passes this length.
_RUNS_LISTED = 300
_RERUNS_ASKED_ABOUT = 100
_LOGS_OF_RERUNS = 24
_LOGS_OF_A_FAILED_RUN = 2
_PASSES_TRIED = 2
_RUNS_READ_FOR_FLAKES = 8
# Runs of other events may have checked out anything, and the merge queue's hold this pull request too.
_EVENTS = ("push", "schedule", "pull_request", "pull_request_target")


class WorkflowRuns(Request[tuple[Run, ...]]):
    """A workflow's runs of the last two weeks on all branches, newest first."""

    workflow_id: int


class RunWithAttempts(Request[Run]):
    """A run with the jobs of all of its attempts."""

    run: Run


class MergeTestedBy(Request[Merge]):
    """The merge commit that a job of another pull request checked out."""

    job: Job


async def workflow_runs(context: FetchContext, request: WorkflowRuns) -> tuple[Run, ...]:
    since = context.api.session.now() - DEFAULT_DAYS * DAY
    return await context.history.lists.past_runs(
        context.api, RunFilter(request.workflow_id), since, _RUNS_LISTED
    )


async def run_with_attempts(context: FetchContext, request: RunWithAttempts) -> Run:
    return await context.history.with_every_attempt(context.api, request.run)


async def merge_tested_by(context: FetchContext, request: MergeTestedBy) -> Merge:
    read = partial(context.downloads.read_logs, merge_of, request.job)
    return await context.api.once(request.job.id, Merge, read)


async def known_flakes(context: FetchContext, request: KnownFlakesOf) -> frozenset[str]:
    """Return the tests that passed on a re-run, or that have failed now and then on the base branch."""
    pull = context.board.snapshot.subject.pull
    assert pull, "only a pull request has pushes"
    runs = [run for run in await context.fetch(WorkflowRuns(request.workflow_id)) if run.event in _EVENTS]

    async def tests_of(jobs: Iterable[Job | None]) -> set[str]:
        chosen = list(filter(None, jobs))[:_LOGS_OF_A_FAILED_RUN]
        logs = await gather(context.fetch(FailureOf(job)) for job in chosen)
        return {name for log in logs if log.excerpt for name in log.excerpt.tests.failed}

    async def passed_on_rerun(run: Run) -> set[str]:
        attempts = results_of(await context.fetch(RunWithAttempts(run)), {}).executions.values()
        results = (result_of(run, each) for each in attempts)
        return await tests_of(each.failed_before for each in results if each and each.passed)

    async def failed_in(run: Run) -> set[str]:
        jobs = (await context.fetch(RunWithJobs(run))).jobs
        return await tests_of(job for job in jobs if job.state is State.FAILED and job.origin is Origin.JOB)

    reruns = [run for run in runs if run.attempt > 1][:_RUNS_READ_FOR_FLAKES]
    of_base = (run for run in runs if is_run_of_branch(run, pull.base_branch))
    streaks = groupby(
        (run for run in of_base if run.state in (State.PASSED, State.FAILED)), key=attrgetter("state")
    )
    # A test that fails in two streaks has passed between them.
    red = [next(streak) for state, streak in streaks if state is State.FAILED][:_RUNS_READ_FOR_FLAKES]
    streak_counts = Counter(chain(*await gather(map(failed_in, red)))) if len(red) > 1 else Counter[str]()
    scattered = (name for name, count in streak_counts.items() if count > 1)
    return frozenset(chain(scattered, *await gather(map(passed_on_rerun, reruns))))


async def other_branches(
    context: FetchContext, branch: BaseBranch, base: BaseResults, history: Sequence[PastResult]
) -> OtherBranches:
    """Return the other branches' results that may bear on the job's failure."""
    ours = _branch_of(branch.run)
    listed = await context.fetch(WorkflowRuns(branch.run.workflow_id))
    runs = [
        run
        for run in listed
        if run.event in _EVENTS and _branch_of(run) != ours and run.sha != branch.run.sha
    ]
    of_pulls = [run for run in runs if run.event.startswith("pull_request")]
    of_base = await branch.runs()
    passes = [each.run for each in history if each.passed] or [
        run for run in of_base if run.state is State.PASSED
    ]
    last_pass = max((run.started_at or 0 for run in passes), default=0)
    on_base = await _failed_jobs_in(context, branch, [run for run in of_base if run.state is State.FAILED])
    has_passed = base.later_pass or any(each.passed for each in base.at_merge)
    return OtherBranches(
        tuple(each for each in on_base if each.job.name != branch.job.name),
        await _retried(context, branch, [run for run in runs if run.attempt > 1]),
        await _failing(context, branch, [run for run in of_pulls if (run.started_at or 0) > last_pass]),
        None if has_passed else await _passing(context, branch, base, of_pulls),
    )


def _branch_of(run: Run) -> tuple[str, str]:
    return run.head_repository, run.branch


async def _retried(context: FetchContext, branch: BaseBranch, reruns: list[Run]) -> tuple[PastResult, ...]:
    """Return the jobs that failed and then passed, those that are most like ours first."""
    listed = await gather(context.fetch(RunWithAttempts(run)) for run in reruns[: branch.max_job_lists])
    results = [
        result_of(run, executions) for run in listed for executions in results_of(run, {}).executions.values()
    ]
    # One query has our own job's attempts in all the older runs.
    older = reruns[len(listed) : _RERUNS_ASKED_ABOUT]
    if older and (found := await branch.executions_by_name(branch.job.name, older)):
        results += map(result_of, older, found)
    retried = [each for each in results if each and each.passed and each.failed_before]
    return tuple(_most_alike_first(retried, branch.job))[:_LOGS_OF_RERUNS]


async def _failing(context: FetchContext, branch: BaseBranch, runs: list[Run]) -> tuple[PastResult, ...]:
    """Return the jobs like ours that have failed in the latest failed run of each of a few pull requests."""
    latest: dict[tuple[str, str], Run] = {}
    for run in runs:
        if run.state is State.FAILED:
            latest.setdefault(_branch_of(run), run)
    return await _failed_jobs_in(context, branch, list(latest.values()))


async def _failed_jobs_in(
    context: FetchContext, branch: BaseBranch, runs: list[Run]
) -> tuple[PastResult, ...]:
    """Return the failed jobs that are most like ours, in each of the first few runs."""
    results: list[PastResult] = []
    for run in await gather(context.fetch(RunWithJobs(run)) for run in runs[: branch.max_job_lists]):
        failed = [
            PastResult(run, job) for job in run.jobs if job.state is State.FAILED and job.origin is Origin.JOB
        ]
        results += list(_most_alike_first(failed, branch.job))[:_LOGS_OF_A_FAILED_RUN]
    return tuple(results)


def _most_alike_first(results: list[PastResult], ours: Job) -> Iterator[PastResult]:
    """Yield the results of our job, and then those of others that failed in a step of the same name."""
    yield from (each for each in results if each.job.name == ours.name)
    for each in results:
        steps = each.failed_job.failed_step_names if each.failed_job else ()
        if each.job.name != ours.name and not set(steps).isdisjoint(ours.failed_step_names):
            yield each


async def _passing(
    context: FetchContext, branch: BaseBranch, base: BaseResults, runs: list[Run]
) -> PastResult | None:
    """Return the job's pass on a pull request whose checkout names the base commit, or a later one."""
    passed = [run for run in runs if run.state is State.PASSED]
    passed.sort(key=lambda run: abs((run.created_at or 0) - (branch.run.created_at or 0)))
    for run in passed[:_PASSES_TRIED]:
        result = await branch.result_in(run)
        if isinstance(result, PastResult) and result.passed:
            with suppress(NotFoundError, TooLargeError):
                merge = await context.fetch(MergeTestedBy(result.job))
                if merge.head == run.sha and merge.base in (base.sha, *base.later_shas):
                    return result
    return None

"""Finds a job's results on the base branch: at the commit that its run was merged with, and lately."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Hashable, Iterable, Sequence
from functools import lru_cache
from typing import Any

from ciwatch.blame.evidence import FailedJobRequest, PastResult
from ciwatch.fetch.context import FetchContext
from ciwatch.history.store import JobExecutions
from ciwatch.model.branches import RunFilter
from ciwatch.model.errors import CiwatchError, NotFoundError, SkippedError, TransientError
from ciwatch.model.fetched import Request
from ciwatch.model.identity import jobs_by_matching_key
from ciwatch.model.requests import RunWithJobs
from ciwatch.model.runs import Job, Run
from ciwatch.model.state import State
from ciwatch.model.tasks import gather
from ciwatch.model.values import Value, replace
from ciwatch.triage.board import Board

_HISTORY_LENGTH = 20
_ANCESTORS = 50
_RUNS_LISTED = 50
# Runs in which the job was skipped or cancelled are no results, so the history looks at more.
_RUNS_IN_HISTORY = 30
_RUNS_LISTED_OVER_REST = 8
_JOBS_LISTED_OVER_REST = 1200
# Where the list of runs does not reach back to the merge, so many commits are asked about one by one.
_COMMITS_PROBED = 3
_RUNS_TRIED = 5


class BaseCommits(Request[tuple[str, ...]]):
    """A commit of a branch and its ancestors, nearest first.

    It is the commit `sha`, or else the newest before the time `before`, or else where `head` left the branch.
    """

    branch: str
    sha: str = ""
    before: float | None = None
    head: str = ""


class RunList(Value):
    """Some of a workflow's runs on a branch, newest first."""

    runs: tuple[Run, ...]
    has_older: bool


class BranchRuns(Request[RunList]):
    """A workflow's latest runs on a branch, or its runs there of the commit `sha`."""

    workflow_id: int
    branch: str
    sha: str = ""


class ExecutionsOf(Request[JobExecutions]):
    """Every attempt of the job with this name, in each of some runs."""

    name: str
    runs: tuple[Run, ...]


async def commits(context: FetchContext, request: BaseCommits) -> tuple[str, ...]:
    try:
        start = request.sha or request.branch
        if request.head:
            start = await context.api.merge_base(request.branch, request.head)
        return await context.api.commits(start, _ANCESTORS, request.before)
    except NotFoundError:
        raise NotFoundError("the base commit was not found") from None


async def branch_runs(context: FetchContext, request: BranchRuns) -> RunList:
    run_filter = RunFilter(request.workflow_id, request.branch, sha=request.sha)
    listed = await context.history.latest_runs(context.api, run_filter, _RUNS_LISTED)
    # A pull request from a fork's branch of the same name is listed too.
    runs = [run for run in listed if not run.event.startswith("pull_request")]
    runs.sort(key=lambda run: (-(run.created_at or 0), -run.id))
    return RunList(tuple(runs), has_older=len(listed) >= _RUNS_LISTED)


async def executions(context: FetchContext, request: ExecutionsOf) -> JobExecutions:
    return await context.history.executions(context.api, request.name, request.runs)


def minute_if_running(board: Board, request: BranchRuns) -> float | None:
    """Return the minute of the last poll, while the list has an unfinished run that is older than ours.

    An earlier commit stands in for that run's, and must give way when the run has ended.
    """
    listed = board.fetched.value(request)
    return _minute_if_running(board, listed.runs) if listed else None


def _minute_if_running(board: Board, runs: Iterable[Run]) -> float | None:
    running = [run.created_at or 0 for run in runs if not run.completed]
    if running and min(running) <= max((run.created_at or 0 for run in board.runs), default=0):
        return (board.snapshot.checked_at or 0) // 60
    return None


def base_runs_version(board: Board, request: FailedJobRequest[Any]) -> Hashable:
    """Return a value that changes with the base branch's runs of the job's workflow."""
    job_view = board.job_view(request.key)
    return _versions_by_workflow(board).get(job_view.run.workflow_id) if job_view and job_view.run else None


# It is asked for each failed job of each new board.
@lru_cache(maxsize=1)
def _versions_by_workflow(board: Board) -> dict[int, Hashable]:
    by_workflow: dict[int, list[Run]] = defaultdict(list)
    for result in board.fetched.of_type(BranchRuns):
        for run in result.value.runs if result.value else ():
            by_workflow[run.workflow_id].append(run)
    return {
        workflow_id: (_minute_if_running(board, runs), *((run.id, run.attempt, run.state) for run in runs))
        for workflow_id, runs in by_workflow.items()
    }


class BaseBranch:
    """The base branch as one failed job sees it. The fetcher keeps what is read, so asking twice is free."""

    def __init__(self, context: FetchContext, request: FailedJobRequest[Any]) -> None:
        job_view, pull = context.board.job_view(request.key), context.board.snapshot.subject.pull
        if job_view is None or job_view.run is None or pull is None:
            raise NotFoundError("Only the latest attempt of a pull request's job is compared with its base.")
        self._fetch = context.fetch
        self._request = request
        self._run, self._pull = job_view.run, pull
        self._latest_runs = BranchRuns(self._run.workflow_id, pull.base_branch)

    async def merged_commits(self) -> list[str]:
        """Return the base commit that the run was merged with, and its ancestors."""
        wanted = self._merged_commit()
        ancestors, listed = await asyncio.gather(self._fetch(wanted), self._fetch(self._latest_runs))
        # A commit's date is when it was made, and its run's is when it came to the branch.
        too_late = {
            run.sha
            for run in listed.runs
            if wanted.before and run.event == "push" and (run.created_at or 0) > wanted.before
        }
        start = max((position + 1 for position, sha in enumerate(ancestors) if sha in too_late), default=0)
        return [sha for sha in ancestors[start:] if sha != self._run.sha]

    def _merged_commit(self) -> BaseCommits:
        run, pull = self._run, self._pull
        if self._request.merged_with:
            return BaseCommits(pull.base_branch, sha=self._request.merged_with)
        if run.event.startswith("pull_request"):
            return BaseCommits(pull.base_branch, before=run.created_at)
        # Nothing was merged in for a push's run.
        return BaseCommits(pull.base_sha if pull.merged and pull.base_sha else pull.base_branch, head=run.sha)

    async def recent_executions(self) -> AsyncGenerator[tuple[Run, Job | None], None]:
        """Yield a few runs from the merged commit back, each with its version of our job if it has one."""
        left = _RUNS_TRIED
        ancestors, latest = await self.merged_commits(), await self._fetch(self._latest_runs)
        reaches_merge = not latest.has_older or any(run.sha in ancestors for run in latest.runs)
        for sha in ancestors if reaches_merge else ancestors[:_COMMITS_PROBED]:
            listed = latest if reaches_merge else await self._fetch(replace(self._latest_runs, sha=sha))
            of_commit = (run for run in listed.runs if run.sha == sha)
            for run in sorted(of_commit, key=lambda run: run.event != "push"):
                yield run, await self._same_job_in(run)
                left -= 1
                if not left:
                    return

    async def _same_job_in(self, run: Run) -> Job | None:
        key = self._request.key
        return jobs_by_matching_key(self._run, await self._fetch(RunWithJobs(run)), key.group).get(key)

    async def has_been_green(self) -> bool:
        """Return whether the workflow's runs alone show that there is no flake to find in the history."""
        recent = (await self._fetch(self._latest_runs)).runs[:_HISTORY_LENGTH]
        return all(run.state is State.PASSED and run.attempt == 1 for run in recent)

    async def history(self, name: str) -> tuple[PastResult, ...]:
        """Return the job's latest results, newest first. `name` is what the base branch calls it."""
        listed = await self._fetch(self._latest_runs)
        runs = [run for run in listed.runs if run.state is not State.SKIPPED][:_RUNS_IN_HISTORY]
        found = await self._executions_by_name(name, runs)
        if found is None:
            runs = runs[: min(_RUNS_LISTED_OVER_REST, max(3, _JOBS_LISTED_OVER_REST // len(self._run.jobs)))]
            found = tuple((job,) if job else () for job in await gather(map(self._same_job_in, runs)))
        results = (_result_of(run, jobs) for run, jobs in zip(runs, found, strict=True))
        return tuple(filter(None, results))[:_HISTORY_LENGTH]

    async def _executions_by_name(self, name: str, runs: Sequence[Run]) -> tuple[tuple[Job, ...], ...] | None:
        """Return the job's executions in each run from one GraphQL query, or None if that cannot tell."""
        is_unique = sum(job.name == self._request.key.name for job in self._run.jobs) == 1
        if not is_unique or not all(run.suite_node for run in runs):
            return None
        try:
            return (await self._fetch(ExecutionsOf(name, tuple(runs)))).by_run
        except (SkippedError, TransientError):
            # REST shows fewer runs, and a flake that it misses would be called the pull request's fault.
            raise
        except CiwatchError:
            return None


def _result_of(run: Run, attempts: tuple[Job, ...]) -> PastResult | None:
    ended = [job for job in attempts if job.state in (State.PASSED, State.FAILED)]
    if not ended:
        return None
    # A carried-over copy has its original's times, a later id, and no log.
    last = max(ended, key=lambda job: (job.started_at or 0, -job.id))
    failures = [job for job in ended if job.state is State.FAILED and job.started_at != last.started_at]
    return PastResult(run, last, min(failures, key=lambda job: job.id, default=None))

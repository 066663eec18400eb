"""Finds a job's results on the base branch: around the commit that its run was merged with, and lately."""

import asyncio
from collections.abc import Hashable, Iterable, Sequence
from itertools import takewhile
from typing import Any

from ciwatch.blame.evidence import BaseResults, PastResult
from ciwatch.blame.reasons import Blame, ReasonKind
from ciwatch.blame.requests import BaseHistoryOf, FailedJobRequest, FailureOf, JobToCompare
from ciwatch.fetch.context import FetchContext
from ciwatch.history.results import is_run_of_branch
from ciwatch.history.store import JobExecutions
from ciwatch.model.branches import RunFilter
from ciwatch.model.errors import CiwatchError, NotFoundError, SkippedError, TransientError
from ciwatch.model.fetched import Request
from ciwatch.model.identity import jobs_by_matching_key, shards_of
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
_RUNS_OF_A_COMMIT = 3


class BaseCommits(Request[tuple[str, ...]]):
    """A commit of a branch and its ancestors, nearest first.

    It is the commit `sha`, or else the newest before the time `before`, or else where `head` left the branch.
    """

    branch: str
    sha: str = ""
    before: float | None = None
    head: str = ""
    # The tip moves on, so it is read anew for each newer run of the branch.
    newest_run_id: int = 0


class RunList(Value):
    """Some of a workflow's runs on a branch, newest first."""

    runs: tuple[Run, ...]
    has_older: bool
    # How often the list has changed since it was first read.
    changes: int = 0


class BranchRuns(Request[RunList]):
    """A workflow's latest runs that tested a branch or its merge queue, or those of the commit `sha`."""

    workflow_id: int
    branch: str
    sha: str = ""
    of_merge_queue: bool = False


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
    async def listed(event: str = "") -> tuple[Run, ...]:
        # The merge queue's runs are filed under branches of their own.
        branch = "" if request.sha or request.of_merge_queue else request.branch
        run_filter = RunFilter(request.workflow_id, branch, event, sha=request.sha)
        return await context.history.latest_runs(context.api, run_filter, _RUNS_LISTED)

    pages = [await listed("merge_group" if request.of_merge_queue else "")]
    is_crowded = len(pages[0]) >= _RUNS_LISTED and not all(
        is_run_of_branch(run, request.branch) for run in pages[0]
    )
    if is_crowded and not request.of_merge_queue:
        pages = await gather(map(listed, ("push", "schedule")))
    runs = {run.id: run for page in pages for run in page if is_run_of_branch(run, request.branch)}
    ordered, before = _newest_first(runs.values()), context.board.fetched.value(request)
    changes = before.changes + (before.runs != ordered) if before else 0
    return RunList(ordered, any(len(page) >= _RUNS_LISTED for page in pages), changes)


def _newest_first(runs: Iterable[Run]) -> tuple[Run, ...]:
    return tuple(sorted(runs, key=lambda run: (-(run.created_at or 0), -run.id)))


async def executions(context: FetchContext, request: ExecutionsOf) -> JobExecutions:
    return await context.history.executions(context.api, request.name, request.runs)


def period_if_changing(board: Board, request: BranchRuns) -> float | None:
    """Return the minute of the last poll, while the list is expected to change.

    It is while it has an unfinished run that is older than ours, for which an earlier commit stands in. And
    it is while a failure is the base's, whose fix makes a new step. That is looked for less often.
    """
    listed = board.fetched.value(request)
    running = [run.created_at or 0 for run in listed.runs if not run.completed] if listed else []
    if running and min(running) <= max((run.created_at or 0 for run in board.runs), default=0):
        return (board.snapshot.checked_at or 0) // 60
    if any(cause.blame is Blame.BASE for cause in board.causes):
        return (board.snapshot.checked_at or 0) // 120
    return None


def base_runs_version(board: Board, request: FailedJobRequest[Any]) -> Hashable:
    """Return a value that changes with the base branch's runs of the job's workflow."""
    job_view = board.job_view(request.job.key)
    if job_view is None or job_view.run is None:
        return None
    listed = board.fetched.value(BranchRuns(job_view.run.workflow_id, request.job.base_branch))
    return listed.changes if listed else 0


async def base_history(context: FetchContext, request: BaseHistoryOf) -> tuple[PastResult, ...]:
    return await BaseBranch(context, request.job).history()


class BaseBranch:
    """The base branch as one failed job sees it. The fetcher keeps what is read, so asking twice is free."""

    def __init__(self, context: FetchContext, compared: JobToCompare) -> None:
        job_view, pull = context.board.job_view(compared.key), context.board.snapshot.subject.pull
        if job_view is None or job_view.run is None or pull is None:
            raise NotFoundError("Only the latest attempt of a pull request's job is compared with its base.")
        self.run, self.job = job_view.run, job_view.executed_job
        # How many other runs' lists of jobs are read for one question.
        self.max_job_lists = min(_RUNS_LISTED_OVER_REST, max(3, _JOBS_LISTED_OVER_REST // len(self.run.jobs)))
        self._fetch = context.fetch
        self._compared = compared
        self._pull = pull
        self._latest_runs = BranchRuns(self.run.workflow_id, pull.base_branch)

    async def runs(self) -> tuple[Run, ...]:
        """Return the workflow's latest runs that tested the branch, newest first."""
        merged, listed = await self._merged_commits(), await self._fetch(self._latest_runs)
        if any(run.event == "push" for run in listed.runs):
            return listed.runs
        queued = (await self._fetch(replace(self._latest_runs, of_merge_queue=True))).runs
        landed = {*merged, *await self._commits_from_tip(queued)}
        return _newest_first((*listed.runs, *(run for run in queued if run.sha in landed)))

    async def _commits_from_tip(self, runs: Sequence[Run]) -> tuple[str, ...]:
        return (
            await self._fetch(BaseCommits(self._pull.base_branch, newest_run_id=runs[0].id)) if runs else ()
        )

    async def _merged_commits(self) -> list[str]:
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
        if merged := [sha for sha in ancestors[start:] if sha != self.run.sha]:
            return merged
        raise NotFoundError("the base commit was not found")

    def _merged_commit(self) -> BaseCommits:
        run, pull = self.run, self._pull
        if self._compared.merged_with:
            return BaseCommits(pull.base_branch, sha=self._compared.merged_with)
        if run.event.startswith("pull_request"):
            return BaseCommits(pull.base_branch, before=run.created_at)
        # Nothing was merged in for a push's run.
        return BaseCommits(pull.base_sha if pull.merged and pull.base_sha else pull.base_branch, head=run.sha)

    async def results_around_merge(self) -> BaseResults:
        """Return the job's results at the merged commit, and unless it passed there, those around it."""
        results = await self._results_up_to_merge()
        if results.at_merge and all(
            each.passed for result in results.at_merge for each in result.with_shards
        ):
            return results
        merged, runs = await self._merged_commits(), await self.runs()
        if results.at_merge and runs and runs[0].sha in merged:
            return results
        from_tip = await self._commits_from_tip(runs or [self.run])
        later_shas = list(takewhile(lambda sha: sha not in merged, from_tip))
        later = [run for sha in reversed(later_shas) for run in reversed(runs) if run.sha == sha]
        return replace(
            results,
            later_shas=frozenset(later_shas),
            after=await self._first_result_in(later) or await self._first_result_in(later[::-1]),
            later_pass=await self._first_result_in(
                [run for run in reversed(later) if run.state is State.PASSED]
            ),
        )

    async def nearest_result(self) -> PastResult | None:
        """Return the job's result at the merged commit, or else the nearest before it."""
        return (await self._results_up_to_merge()).nearest

    async def _results_up_to_merge(self) -> BaseResults:
        merged, runs = await self._merged_commits(), await self.runs()
        if (await self._fetch(self._latest_runs)).has_older and not any(run.sha in merged for run in runs):
            lists = await gather(
                self._fetch(replace(self._latest_runs, sha=sha)) for sha in merged[:_COMMITS_PROBED]
            )
            runs = tuple(run for each in lists for run in each.runs)
        pushes_first = sorted(runs, key=lambda run: run.event != "push")
        at_merge = [run for run in pushes_first if run.sha == merged[0]][:_RUNS_OF_A_COMMIT]
        outcomes = await gather(map(self.result_in, at_merge))
        if results := tuple(each for each in outcomes if isinstance(each, PastResult)):
            return BaseResults(merged[0], results)
        gaps = (each for each in outcomes if isinstance(each, ReasonKind))
        earlier = [run for sha in merged[1:] for run in pushes_first if run.sha == sha]
        gap = next(gaps, ReasonKind.BASE_HAS_NO_RUN)
        # A job that the base commit lacks has been removed or renamed there, so its past says nothing.
        before = None if gap is ReasonKind.BASE_HAS_NO_SUCH_JOB else await self._first_result_in(earlier)
        return BaseResults(merged[0], gap=gap, before=before)

    async def _first_result_in(self, runs: Sequence[Run]) -> PastResult | None:
        for run in runs[:_RUNS_TRIED]:
            outcome = await self.result_in(run)
            if isinstance(outcome, PastResult):
                return outcome
            if outcome is ReasonKind.BASE_HAS_NO_SUCH_JOB:
                break
        return None

    async def result_in(self, run: Run) -> PastResult | ReasonKind:
        """Return the job's result in another run, with those of its other shards, or why it has none."""
        key = self._compared.key
        jobs = jobs_by_matching_key(self.run, await self._fetch(RunWithJobs(run)), key.group)
        shard_names = shards_of(key.name, [each.name for each in jobs])
        members = [job for each, job in jobs.items() if each == key or each.name in shard_names]
        # After a new sharding there may be no job of our name, and a failed one says the most.
        members.sort(key=lambda job: (job is not jobs.get(key), job.state is not State.FAILED))
        if not members:
            was_not_started = any(
                job.state is State.SKIPPED and key.name.startswith(job.name.partition("${{")[0])
                for job in jobs.values()
            )
            if not run.completed:
                return ReasonKind.BASE_RUN_UNFINISHED
            if was_not_started or run.state is State.SKIPPED:
                return ReasonKind.BASE_JOB_SKIPPED
            return (
                ReasonKind.BASE_JOB_CANCELLED
                if run.state is State.CANCELLED
                else ReasonKind.BASE_HAS_NO_SUCH_JOB
            )
        gap = await self._why_no_result(members[0])
        if gap and not any(job.state is State.FAILED for job in members):
            return gap
        return PastResult(run, members[0], shards=tuple(PastResult(run, job) for job in members[1:]))

    async def _why_no_result(self, job: Job) -> ReasonKind | None:
        if job.state is State.SKIPPED or (
            job.state is State.PASSED and job.skipped_any(self.job.failed_step_names)
        ):
            return ReasonKind.BASE_JOB_SKIPPED
        if job.state is State.CANCELLED:
            return None if await self._has_timed_out(job) else ReasonKind.BASE_JOB_CANCELLED
        return None if job.state in (State.PASSED, State.FAILED) else ReasonKind.BASE_RUN_UNFINISHED

    async def _has_timed_out(self, job: Job) -> bool:
        # GitHub calls a timeout cancelled. That matters only beside an ending of our own.
        is_worth_asking = job.state is State.CANCELLED and self._compared.has_stop_reason
        return is_worth_asking and (await self._fetch(FailureOf(job))).timed_out

    async def history(self) -> tuple[PastResult, ...]:
        """Return the job's latest results, newest first."""
        nearest = await self.nearest_result()
        runs = [run for run in await self.runs() if run.state is not State.SKIPPED][:_RUNS_IN_HISTORY]
        # The base branch's name for it may differ, where a workflow puts the event into it.
        found = await self.executions_by_name(nearest.job.name if nearest else self.job.name, runs)
        if found is None:
            runs = runs[: self.max_job_lists]
            outcomes = await gather(map(self.result_in, runs))
            found = tuple((each.job,) if isinstance(each, PastResult) else () for each in outcomes)
        results = []
        for run, jobs in zip(runs, found, strict=True):
            has_timed_out = bool(jobs) and await self._has_timed_out(jobs[-1])
            results.append(PastResult(run, jobs[-1]) if has_timed_out else result_of(run, jobs))
        return tuple(filter(None, results))[:_HISTORY_LENGTH]

    async def history_with_shards(self) -> tuple[PastResult, ...]:
        """Return the history with the other shards of its failed runs, or nothing if no run has failed."""
        runs = (await self.runs())[:_RUNS_IN_HISTORY]
        if all(run.state is State.PASSED and run.attempt == 1 for run in runs):
            return ()
        history = await self._fetch(BaseHistoryOf(self._compared))
        if not shards_of(self.job.name, [job.name for job in self.run.jobs]):
            return history
        failed = [each.run for each in history if each.run.state is State.FAILED][: self.max_job_lists]
        outcomes = await gather(map(self.result_in, failed))
        shards = {each.run.id: each.shards for each in outcomes if isinstance(each, PastResult)}
        return tuple(replace(each, shards=shards.get(each.run.id, ())) for each in history)

    async def executions_by_name(self, name: str, runs: Sequence[Run]) -> tuple[tuple[Job, ...], ...] | None:
        """Return the job's executions in each run from one GraphQL query, or None if that cannot tell."""
        is_unique = sum(job.name == self.job.name for job in self.run.jobs) == 1
        if not runs or not is_unique or not all(run.suite_node for run in runs):
            return None
        try:
            return (await self._fetch(ExecutionsOf(name, tuple(runs)))).by_run
        except (SkippedError, TransientError):
            # REST shows fewer runs, and a flake that it misses would be called the pull request's fault.
            raise
        except CiwatchError:
            return None


def result_of(run: Run, attempts: tuple[Job, ...]) -> PastResult | None:
    """Return the result of a job that had these executions in a run."""
    ended = [job for job in attempts if job.state in (State.PASSED, State.FAILED)]
    if not ended:
        return None
    # A carried-over copy has its original's times, a later id, and no log.
    last = max(ended, key=lambda job: (job.started_at or 0, -job.id))
    failures = [job for job in ended if job.state is State.FAILED and job.started_at != last.started_at]
    return PastResult(run, last, min(failures, key=lambda job: job.id, default=None))

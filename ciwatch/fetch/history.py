"""Reads a branch's history from the store, the most telling parts first, until its views lack nothing."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

from ciwatch.blame.evidence import PastLog
from ciwatch.fetch.downloads import Downloads
from ciwatch.fetch.past_logs import read_differences, read_failure
from ciwatch.github.api import MAX_RUNS, Api
from ciwatch.history.overview import History, assess_history
from ciwatch.history.records import Missing, Records
from ciwatch.history.run_lists import ListedRuns
from ciwatch.history.store import HistoryStore
from ciwatch.model.branches import BranchCommit, HistoryQuery, RunFilter, WorkflowFacts
from ciwatch.model.changes import LogDifferences
from ciwatch.model.clock import DAY
from ciwatch.model.errors import (
    CiwatchError,
    LowQuotaError,
    NotFoundError,
    RateLimitError,
    SkippedError,
    from_os_error,
)
from ciwatch.model.runs import Job, Run
from ciwatch.model.tasks import gather
from ciwatch.model.text import clean
from ciwatch.model.values import Value, replace

MOST_RUNS = 20_000
_READS_AT_ONCE = 24
# Flakes stop at this share of a budget, which leaves room for a failure that is still to come.
_SHARE_OF_FLAKES = 0.8
_EVERY_RUN = RunFilter()
_MERGE_QUEUE = RunFilter(event="merge_group")

_Read = Callable[[], Awaitable[None]]
# The key tells whether a read has been tried already.
_KeyedReads = Iterator[tuple[Hashable, _Read]]


class Budget(Value):
    """How much one history may hold."""

    jobs: int = 50_000
    logs: int = 500


class HistoryReader:
    """Reads one history. It calls `on_change` with each new `History`.

    Given `from_run`, it reads only that run's workflow, and follows only that run's failures.
    """

    def __init__(
        self,
        query: HistoryQuery,
        api: Api,
        store: HistoryStore,
        downloads: Downloads,
        on_change: Callable[[History], None],
        budget: Budget = Budget(),  # noqa: B008
        from_run: Run | None = None,
    ) -> None:
        self._query = query
        self._api = api
        self._store = store
        self._downloads = downloads
        self._on_change = on_change
        self._budget = budget
        self._from_run = from_run
        self._session = api.session
        self._records = Records(
            query, self._since(), is_loading=True, event=from_run.event if from_run else ""
        )
        self._runs_with_jobs: dict[int, Run] = {}
        self._failures: dict[int, PastLog] = {}
        self._differences: dict[tuple[int, int], LogDifferences] = {}
        self._workflows: dict[int, WorkflowFacts] = {}
        self._errors: dict[str, CiwatchError] = {}
        self._lists_changed = asyncio.Event()
        self._publishing = asyncio.Lock()
        self.history = History(self._records)

    async def read(self) -> History:
        """Read all that is new or missing. An error ends up in the records, and the rest is still read."""
        began = self._session.now()
        self._errors = {}
        self._records = replace(self._records, since=self._since(), is_loading=True)
        self._forget_old_runs()
        listing = asyncio.create_task(self._read_lists(began))
        listing.add_done_callback(lambda _: self._lists_changed.set())
        tried: set[Hashable] = set()
        try:
            while True:
                is_listed = listing.done()
                self._lists_changed.clear()
                history = await self._publish()
                reads = self._next_reads(history, tried)
                tried.update(reads)
                if reads and not self._is_out_of_quota:
                    await gather(map(self._attempt, reads.values()))
                elif is_listed:
                    break
                else:
                    await self._lists_changed.wait()
            await listing
        finally:
            listing.cancel()
        self._records = replace(self._records, is_loading=False)
        return await self._publish()

    async def read_failure(self, job: Job) -> None:
        """Add the failure of a job that the user is looking at."""
        try:
            await self._read_failure(job)
        except CiwatchError as error:
            self._records = replace(self._records, log_errors={**self._records.log_errors, job.id: error})
        await self._publish()

    def _forget_old_runs(self) -> None:
        """Drop what has left the span, so that a history that stays open does not fill its budget."""
        for run in list(self._runs_with_jobs.values()):
            if (run.created_at or 0) < self._records.since - DAY:
                del self._runs_with_jobs[run.id]
                for job in run.jobs:
                    self._failures.pop(job.id, None)

    def _since(self) -> float:
        end = (self._from_run.created_at if self._from_run else None) or self._session.now()
        return end - self._query.days * DAY

    @property
    def _filters_of_branch(self) -> list[RunFilter]:
        start, branch = self._from_run, self._query.branch
        if start is None:
            return [RunFilter(branch=branch), _MERGE_QUEUE]
        if start.event == "merge_group":
            return [RunFilter(start.workflow_id, event=start.event)]
        return [RunFilter(start.workflow_id, branch)]

    @property
    def _is_out_of_quota(self) -> bool:
        return any(isinstance(error, LowQuotaError | RateLimitError) for error in self._errors.values())

    async def _attempt(self, read: Callable[[], Awaitable[object]]) -> bool:
        """Run one read, and return whether it has succeeded. If not, keep its error."""
        try:
            self._session.quota.require_prefetch()
            await read()
        except (CiwatchError, OSError) as error:
            failure = from_os_error(error) if isinstance(error, OSError) else error
            self._errors[str(failure)] = failure.with_traceback(None)
            return False
        return True

    async def _read_lists(self, began: float) -> None:
        """Read the commits, workflows and runs. Raise the error if the branch itself has never been read."""
        others = asyncio.ensure_future(gather(map(self._attempt, (self._read_workflows, self._read_runs))))
        try:
            has_commits = await self._attempt(self._read_commits)
            if not self._records.tip:
                raise list(self._errors.values())[-1]
            is_current = all(await others) and has_commits
        finally:
            others.cancel()
        checked_at = began if is_current else self._records.checked_at
        self._records = replace(self._records, is_current=is_current, checked_at=checked_at)

    async def _read_commits(self) -> None:
        branch, tip = self._query.branch, self._from_run.sha if self._from_run else None
        try:
            if self._records.tip and not self._from_run:
                # This is free while the branch stands still, which GraphQL is not.
                tip = await self._api.poll_branch(branch)
            # A commit may be pushed, and so tested, well after its date.
            tip, commits = await self._store.commits(self._api, branch, self._records.since - DAY, tip)
        except NotFoundError:
            name = self._query.repository.full_name
            raise NotFoundError(
                f"{name} has no branch {clean(branch)}; check the name, or push it."
            ) from None
        self._records = replace(self._records, tip=tip, commits=commits)
        self._lists_changed.set()

    async def _read_workflows(self) -> None:
        if not self._from_run:
            self._workflows |= {each.id: each for each in await self._api.workflows()}

    async def _read_runs(self) -> None:
        """List the runs. Those of a busy repository take long, so there the branch's own go first."""
        # The merge queue's runs are listed apart only once all runs have turned out to be too many.
        is_known_to_be_busy = self._store.lists.known(_MERGE_QUEUE, self._records.since).reach < math.inf
        may_be_quiet = not (self._from_run or self._session.anonymous or is_known_to_be_busy)
        if may_be_quiet and await self._read_list(_EVERY_RUN, MAX_RUNS, all_or_none=True):
            return
        await gather(map(self._read_whole_list, self._filters_of_branch))
        if not self._from_run:
            # These are for flakes, so the branch is current even if they cannot be read.
            await self._attempt(partial(self._read_whole_list, _EVERY_RUN))

    async def _read_list(self, run_filter: RunFilter, max_runs: int, *, all_or_none: bool = False) -> bool:
        since = self._records.since
        return await self._store.lists.read(
            self._api, run_filter, since, max_runs, self._lists_changed.set, all_or_none=all_or_none
        )

    async def _read_whole_list(self, run_filter: RunFilter) -> None:
        if not await self._read_list(run_filter, MOST_RUNS):
            error = SkippedError(f"Only the newest {MOST_RUNS:,} runs are read; ask for fewer days.")
            self._errors[str(error)] = error

    def _next_reads(self, history: History, tried: Collection[Hashable]) -> dict[Hashable, _Read]:
        """Return the next reads to run together. Present failures go first and alone, and flakes last."""
        if not history.commits:
            return {}
        for_broken = history.missing_for_broken
        stages = [self._reads_for(for_broken), self._reads_for(Missing(failures=for_broken.skipped_logs))]
        if not self._from_run:
            stages += [self._reads_for(history.missing_for_commits), self._refreshing_reads(history)]
        stages.append(self._reads_for(history.missing_for_flakes, _SHARE_OF_FLAKES))
        for stage in stages:
            untried = ((key, read) for key, read in stage if key not in tried)
            if reads := dict(islice(untried, _READS_AT_ONCE)):
                return reads
        return {}

    def _refreshing_reads(self, history: History) -> _KeyedReads:
        """Yield the reads of what may have changed: unfinished runs, and the state of red workflows."""
        for workflow_id in {each.workflow.workflow_id for each in history.broken} - self._workflows.keys():
            yield ("workflow", workflow_id), partial(self._read_workflow, workflow_id)
        runs = (each.run for workflow in history.workflows for each in workflow.runs)
        yield from self._reads_for(
            Missing({run.id: run for run in runs if run.jobs_loaded and not run.completed})
        )

    def _reads_for(self, missing: Missing, share: float = 1) -> _KeyedReads:
        if missing.job_lists and self._is_within(int(self._budget.jobs * share), self._count_jobs(), "jobs"):
            for run in missing.job_lists.values():
                yield ("jobs", run.id, run.attempt, run.completed), partial(self._read_jobs, run)
        wants_logs = missing.failures or missing.differences
        if wants_logs and self._is_within(int(self._budget.logs * share), len(self._failures), "logs"):
            yield from (
                (("log", job.id), partial(self._read_failure, job)) for job in missing.failures.values()
            )
            yield from (
                (key, partial(self._read_differences, *jobs)) for key, jobs in missing.differences.items()
            )
        yield from ((sha, partial(self._read_pull, commit)) for sha, commit in missing.pulls.items())

    def _count_jobs(self) -> int:
        return sum(len(run.jobs) for run in self._runs_with_jobs.values())

    def _is_within(self, limit: int, count: int, noun: str) -> bool:
        if count >= limit:
            error = SkippedError(f"No more than {limit:,} {noun} are read for this.")
            self._errors[str(error)] = error
        return count < limit

    async def _read_jobs(self, run: Run) -> None:
        self._runs_with_jobs[run.id] = await self._store.with_every_attempt(self._api, run)

    async def _read_failure(self, job: Job) -> None:
        self._failures[job.id] = await read_failure(self._api, self._store, self._downloads, job)

    async def _read_differences(self, failed: Job, earlier: Job) -> None:
        differences = await read_differences(self._api, self._store, self._downloads, failed, earlier)
        self._differences[failed.id, earlier.id] = differences

    async def _read_pull(self, commit: BranchCommit) -> None:
        commit = await self._store.with_pull(self._api, self._query.branch, commit)
        self._records = replace(self._records, commits={**self._records.commits, commit.sha: commit})

    async def _read_workflow(self, workflow_id: int) -> None:
        """Read a workflow that the list leaves out, as it does one that was deleted."""
        with suppress(NotFoundError):
            self._workflows[workflow_id] = await self._api.workflow(workflow_id)

    async def _publish(self) -> History:
        async with self._publishing:
            # With thousands of runs this takes long enough to delay a key.
            self.history = await asyncio.to_thread(
                _assess, self._present_records(), dict(self._runs_with_jobs)
            )
            self._on_change(self.history)
            return self.history

    def _present_records(self) -> Records:
        every_run = (
            self._store.lists.known(_EVERY_RUN, self._records.since) if not self._from_run else ListedRuns()
        )
        of_branch = _joined(
            [self._store.lists.known(each, self._records.since) for each in self._filters_of_branch]
        )
        if self._from_run:
            of_branch = _with_run(of_branch, self._from_run)
        return replace(
            self._records,
            all_runs=every_run,
            branch_runs=of_branch if of_branch.reach <= every_run.reach else every_run,
            workflows=dict(self._workflows),
            failures=dict(self._failures),
            differences=dict(self._differences),
            # An error stays until a later read has ended without it.
            errors=self.history.records.errors if self._records.is_loading else tuple(self._errors.values()),
        )


def _joined(lists: Sequence[ListedRuns]) -> ListedRuns:
    """Return the runs of several lists, as far back as all of them reach."""
    reach = max(each.reach for each in lists)
    runs = (run for each in lists for run in each.runs if (run.created_at or 0) >= reach)
    return ListedRuns(tuple(runs), reach, any(each.has_gaps for each in lists))


def _with_run(listed: ListedRuns, start: Run) -> ListedRuns:
    """Return the list with this run as it was polled, and without those that came after it."""
    earlier = (
        run for run in listed.runs if run.id != start.id and (run.created_at or 0) <= (start.created_at or 0)
    )
    return replace(listed, runs=(start, *earlier))


def _assess(records: Records, runs_with_jobs: Mapping[int, Run]) -> History:
    """Return the history of the records, once each run has its jobs and its workflow's own name."""

    def with_jobs_and_name(run: Run) -> Run:
        known, workflow = runs_with_jobs.get(run.id), records.workflows.get(run.workflow_id)
        if known and (known.attempt, known.completed) == (run.attempt, run.completed):
            run = replace(run, jobs=known.jobs, jobs_loaded=True)
        # A run's name may be a title that the workflow's `run-name` has made.
        return replace(run, workflow=workflow.name) if workflow and workflow.name != run.workflow else run

    all_runs = replace(records.all_runs, runs=tuple(map(with_jobs_and_name, records.all_runs.runs)))
    branch_runs = replace(records.branch_runs, runs=tuple(map(with_jobs_and_name, records.branch_runs.runs)))
    return assess_history(replace(records, all_runs=all_runs, branch_runs=branch_runs))

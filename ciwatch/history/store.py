"""The store of one repository's past runs, jobs, failures and commits, which all of its watches share."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from ciwatch.github.api import Api
from ciwatch.github.session import Session
from ciwatch.history.run_lists import RunLists
from ciwatch.model.branches import BranchCommit, RunFilter, RunPage, TimeRange, first_parents
from ciwatch.model.clock import DAY
from ciwatch.model.errors import NotFoundError
from ciwatch.model.runs import Job, Run
from ciwatch.model.state import State
from ciwatch.model.values import Value, replace

T = TypeVar("T", bound=Value)

MAX_COMMITS = 5_000
# GitHub's default retention. A filtered list with no bound on its dates can time out and come back stale.
_LATEST_RUNS_REACH = 90 * DAY
# Seconds for which one watch's list of the latest runs serves the others.
_LATEST_RUNS_TTL = 10.0


class JobExecutions(Value, weakref=True):
    """Every attempt of one job, in each of some runs."""

    by_run: tuple[tuple[Job, ...], ...]


class HistoryStore:
    """Reads each thing once, however many watches ask, and keeps it in the cache.

    Each method sends its requests through the caller's `api`, so that they have the caller's priority.
    """

    def __init__(self, session: Session, full_name: str) -> None:
        self.lists = RunLists(session, full_name)
        self.cache = session.token_cache
        self._session = session
        self._full_name = full_name
        self._latest: dict[Hashable, tuple[float, RunPage]] = {}
        self._commits: dict[str, dict[str, BranchCommit]] = {}
        # A value stays in memory for as long as some watch holds it.
        self._values: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    async def latest_runs(
        self, api: Api, run_filter: RunFilter, limit: int, *, fresh: bool = False
    ) -> tuple[Run, ...]:
        """Return the newest runs, up to 100. Unless they must be `fresh`, a moment's age is accepted."""
        start = int((self._session.now() - _LATEST_RUNS_REACH) // DAY * DAY)
        key = ("latest runs", self._full_name, run_filter, limit, start)
        async with self._lock(api, key):
            now = self._session.clock.monotonic()
            self._latest = {
                other: entry for other, entry in self._latest.items() if now - entry[0] < _LATEST_RUNS_TTL
            }
            if key in self._latest and not fresh:
                return self._latest[key][1].runs
            known = self.cache.get(key, RunPage)
            page = await api.run_page(run_filter, TimeRange(0 if run_filter.sha else start), limit, 1, known)
            if page is not known:
                self.cache.put(key, page, self._full_name)
            self._latest[key] = now, page
            return page.runs

    async def with_jobs(self, api: Api, run: Run) -> Run:
        """Return the run with the jobs of its latest attempt."""

        async def read() -> Run:
            return _with_jobs(run, (await api.jobs(run.id, run.attempt)).items_or_raise())

        return await self.once(api, _version_of(run), Run, read) if run.completed else await read()

    async def with_every_attempt(self, api: Api, run: Run) -> Run:
        """Return the run with the jobs of all attempts. Those that passed keep only their skipped steps."""

        async def read() -> Run:
            return _with_jobs(run, (await api.jobs_of_all_attempts(run.id)).items_or_raise())

        if run.attempt == 1:
            listed = await self.with_jobs(api, run)
        else:
            listed = (
                await self.once(api, (_version_of(run), "all"), Run, read) if run.completed else await read()
            )
        return replace(listed, jobs=tuple(map(_without_passed_steps, listed.jobs)))

    async def executions(self, api: Api, name: str, runs: Sequence[Run]) -> JobExecutions:
        """Return every attempt of the job with this name in each of the runs, for one request."""

        async def read() -> JobExecutions:
            return JobExecutions(await api.executions(name, [run.suite_node for run in runs]))

        if not all(run.completed for run in runs):
            return await read()
        return await self.once(api, (name, *map(_version_of, runs)), JobExecutions, read)

    async def once(self, api: Api, key: Hashable, kind: type[T], read: Callable[[], Awaitable[T]]) -> T:
        """Return a value that never changes, such as a job's failure. `kind` must allow weak references."""
        async with self._lock(api, (kind, key)):
            value: T | None = self._values.get((kind, key))
            if value is None:
                value = self._values[kind, key] = await api.once(key, kind, read)
            return value

    async def commits(
        self, api: Api, branch: str, since: float, tip: str | None = None
    ) -> tuple[str, Mapping[str, BranchCommit]]:
        """Return the branch's tip, and by SHA its commits from there back to one before `since`.

        With `tip`, start from that commit. The result may hold other commits too.
        """
        key = ("commits", self._full_name, branch)
        async with self._lock(api, key):
            if branch not in self._commits:
                self._commits[branch] = self.cache.get(key, dict[str, BranchCommit]) or {}
            commits = self._commits[branch]
            count = len(commits)
            if tip is None:
                page = await api.commit_page(branch)
                tip = page[0].sha
                _add_commits(commits, page)
            while start := _first_missing(commits, tip, since):
                _add_commits(commits, await api.commit_page(branch, start))
                if start not in commits:
                    raise NotFoundError(f"GitHub does not list the commit {start[:7]}.")
            if len(commits) > count:
                self.cache.put(key, dict(list(commits.items())[-2 * MAX_COMMITS :]), self._full_name)
            return tip, dict(commits)

    async def with_pull(self, api: Api, branch: str, commit: BranchCommit) -> BranchCommit:
        """Return the commit with its pull request, for one that was listed without."""
        pull = None
        with suppress(NotFoundError):
            pull = await api.merged_pull(commit.sha, branch)
        commit = self._commits[branch][commit.sha] = replace(commit, pull=pull, is_pull_known=True)
        return commit

    def _lock(self, api: Api, key: Hashable) -> asyncio.Lock:
        # An open watch must not wait behind a row of the inbox that is being held back.
        return self._locks.setdefault((key, api.client.low_priority), asyncio.Lock())


class HistoryStores:
    """A session's stores, one for each repository."""

    def __init__(self) -> None:
        self._stores: dict[str, HistoryStore] = {}

    def of(self, api: Api) -> HistoryStore:
        """Return the store of the API's repository. Another token gets a new one."""
        name = api.full_name.lower()
        if name not in self._stores or self._stores[name].cache is not api.session.token_cache:
            self._stores[name] = HistoryStore(api.session, api.full_name)
        return self._stores[name]


def _first_missing(commits: Mapping[str, BranchCommit], tip: str, since: float) -> str | None:
    """Return the next commit to read, or None once the known ones reach back to `since` or to a limit."""
    line = list(first_parents(commits, tip))
    if not line:
        return tip
    if line[-1].committed_at < since or len(line) >= MAX_COMMITS:
        return None
    return next(iter(line[-1].parents), None)


def _add_commits(commits: dict[str, BranchCommit], page: Sequence[BranchCommit]) -> None:
    for commit in reversed(page):
        if commit.is_pull_known or commit.sha not in commits:
            commits[commit.sha] = commit


def _version_of(run: Run) -> Hashable:
    """Return a key that changes when the run is re-run."""
    return run.id, run.attempt, run.updated_at


def _without_passed_steps(job: Job) -> Job:
    if job.state in (State.FAILED, State.CANCELLED):
        return job
    return replace(job, steps=tuple(step for step in job.steps if step.state is State.SKIPPED))


def _with_jobs(run: Run, jobs: Sequence[Job]) -> Run:
    return replace(run, jobs=tuple(sorted(jobs, key=lambda job: job.id)), jobs_loaded=True)

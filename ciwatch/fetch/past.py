"""Queries for the evidence that blame rests on. Their budgets are shared by all of a commit's failures."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from ciwatch.blame.past import (
    BASE_COMMITS,
    BRANCH_RUNS,
    COMPARISONS,
    HISTORIES,
    PAST_FAILURES,
    PAST_JOBS,
    BasePoint,
    BranchRuns,
    Comparison,
    HistoryWanted,
    Pair,
    PastFailure,
    PastJob,
    RunsWanted,
)
from ciwatch.diagnose.endings import EndingKind, read_ending
from ciwatch.fetch.other_runs import with_jobs
from ciwatch.fetch.query import AnyQuery, FetchContext, Query
from ciwatch.model.errors import NotFoundError, TooLargeError
from ciwatch.model.fetched import K, Topic, V
from ciwatch.model.runs import Job, Run
from ciwatch.model.state import State

_ANCESTORS = 50
_RUNS_LISTED = 50


_QUERIES: dict[Topic[Any, Any], Callable[[Any], AnyQuery]] = {}


class _ByKey(Query[K, V]):
    about: K

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _QUERIES[cls.topic] = cls

    @property
    def key(self) -> K:
        return self.about


class BaseCommits(_ByKey[BasePoint, tuple[str, ...]]):
    topic = BASE_COMMITS
    budget = 10

    async def fetch(self, context: FetchContext) -> tuple[str, ...]:
        point, api = self.about, context.api
        try:
            start = (
                await api.merge_base(point.branch, point.head) if point.head else point.sha or point.branch
            )
            return await api.commits(start, _ANCESTORS, point.before)
        except NotFoundError:
            raise NotFoundError("the base commit was not found") from None


class RunsOnBranch(_ByKey[RunsWanted, BranchRuns]):
    period: float | None = None

    topic = BRANCH_RUNS
    budget = 20

    @property
    def version(self) -> float | None:
        return self.period

    async def fetch(self, context: FetchContext) -> BranchRuns:
        wanted = self.about
        query = {"branch": wanted.branch, **({"head_sha": wanted.sha} if wanted.sha else {})}
        listed = await context.api.workflow_runs(wanted.workflow_id, query, _RUNS_LISTED)
        # A pull request from a fork's branch of the same name is listed too.
        runs = (run for run in listed if not run.event.startswith("pull_request"))
        return BranchRuns(
            tuple(sorted(runs, key=lambda run: (-(run.created_at or 0), -run.id))),
            len(listed) >= _RUNS_LISTED,
        )


class JobsOfPastRun(_ByKey[Run, Run]):
    topic = PAST_JOBS
    budget = 40

    async def fetch(self, context: FetchContext) -> Run:
        return await with_jobs(context.api, self.about)


class FailureOfPastJob(_ByKey[PastJob, PastFailure]):
    topic = PAST_FAILURES
    budget = 24

    async def fetch(self, context: FetchContext) -> PastFailure:
        if self.about.was_cancelled:
            ending = read_ending(await context.api.annotations(self.about.id))
            return PastFailure(timed_out=bool(ending and ending.kind is EndingKind.TIMEOUT))
        try:
            return await context.logs.past_failure(
                Job(self.about.id, "", State.FAILED, steps=self.about.steps)
            )
        except (NotFoundError, TooLargeError):
            return PastFailure()


class HistoryOfJob(_ByKey[HistoryWanted, tuple[tuple[Job, ...], ...]]):
    topic = HISTORIES
    budget = 20

    async def fetch(self, context: FetchContext) -> tuple[tuple[Job, ...], ...]:
        ask = partial(context.api.executions, self.about.name, self.about.suite_nodes)
        if None in self.about.updated:
            return await ask()
        return await context.api.once(self.about, tuple[tuple[Job, ...], ...], ask)


class ComparisonOf(_ByKey[Pair, Comparison]):
    topic = COMPARISONS
    budget = 6

    async def fetch(self, context: FetchContext) -> Comparison:
        return await context.logs.compare(self.about.red, Job(self.about.green_id, "", State.PASSED))


def queries_for(slots: list[tuple[Topic[Any, Any], Hashable]]) -> list[AnyQuery]:
    """Blame says what it needs by trying to read it."""
    return [_QUERIES[topic](key) for topic, key in slots if topic in _QUERIES]

"""Queries about merging the pull request."""

from collections.abc import Hashable

from ciwatch.checks.series import run_series
from ciwatch.fetch.other_runs import with_jobs
from ciwatch.fetch.query import FetchContext, Query
from ciwatch.github.pulls import PullReader
from ciwatch.model.runs import Run
from ciwatch.model.subject import MergeFacts, Repository
from ciwatch.model.tasks import gather
from ciwatch.model.topics import MERGE_FACTS, QUEUE_RUNS


class MergeFactsOf(Query[int, MergeFacts]):
    repository: Repository
    number: int
    # It is asked again whenever this changes.
    occasion: Hashable

    topic = MERGE_FACTS

    @property
    def key(self) -> int:
        return self.number

    @property
    def version(self) -> Hashable:
        return self.occasion

    def is_free(self, context: FetchContext) -> bool:
        """GraphQL has a quota of its own, and an old answer must not stay for want of REST's."""
        return True

    async def fetch(self, context: FetchContext) -> MergeFacts:
        return await PullReader(context.api.client).merge_facts(self.repository, self.number)


class ListedFacts(Query[int, MergeFacts]):
    """Hands a watch what the inbox's list has said already."""

    facts: MergeFacts

    topic = MERGE_FACTS

    @property
    def key(self) -> int:
        return self.facts.pull.number

    @property
    def version(self) -> Hashable:
        return self.facts

    async def fetch(self, context: FetchContext) -> MergeFacts:
        return self.facts


class QueueRunsOf(Query[int, tuple[Run, ...]]):
    facts: MergeFacts
    occasion: Hashable

    topic = QUEUE_RUNS

    @property
    def key(self) -> int:
        return self.facts.pull.number

    @property
    def version(self) -> Hashable:
        return self.occasion

    async def fetch(self, context: FetchContext) -> tuple[Run, ...]:
        # A busy queue starts hundreds of runs an hour, so the latest runs may not include these.
        runs = (await context.api.runs(self.facts.queue_sha, "merge_group")).whole()
        return tuple(await gather(with_jobs(context.api, series.run) for series in run_series(runs)))

"""Queries about merging the pull request."""

from collections.abc import Hashable

from ciwatch.github.pulls import PullReader
from ciwatch.insight.lanes import lanes
from ciwatch.lookups.other_runs import with_jobs
from ciwatch.lookups.query import Means, Query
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

    def is_free(self, means: Means) -> bool:
        """GraphQL has a quota of its own, and an old answer must not stay for want of REST's."""
        return True

    async def fetch(self, means: Means) -> MergeFacts:
        return await PullReader(means.api.client).merge_facts(self.repository, self.number)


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

    async def fetch(self, means: Means) -> MergeFacts:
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

    async def fetch(self, means: Means) -> tuple[Run, ...]:
        # A busy queue starts hundreds of runs an hour, so the latest runs may not include these.
        runs = (await means.api.runs(self.facts.queue_sha, "merge_group")).whole()
        return tuple(await gather(with_jobs(means.api, lane.run) for lane in lanes(runs)))

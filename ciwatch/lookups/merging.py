"""Queries about merging the pull request."""

from collections.abc import Hashable

from ciwatch.github.pulls import PullReader
from ciwatch.insight.lanes import lanes
from ciwatch.lookups.other_runs import with_jobs
from ciwatch.lookups.query import Means, Query
from ciwatch.model.runs import Run
from ciwatch.model.subject import MergeFacts, PullRequest, Repository
from ciwatch.model.tasks import gather
from ciwatch.model.topics import MERGE_FACTS, QUEUE_RUNS

_QUEUE_RUNS_LISTED = 100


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
    pull: PullRequest
    occasion: Hashable

    topic = QUEUE_RUNS

    @property
    def key(self) -> int:
        return self.pull.number

    @property
    def version(self) -> Hashable:
        return self.occasion

    async def fetch(self, means: Means) -> tuple[Run, ...]:
        branch = f"gh-readonly-queue/{self.pull.base_branch}/pr-{self.pull.number}-"
        runs = [
            run
            for run in await means.api.merge_queue_runs(_QUEUE_RUNS_LISTED)
            if run.branch.startswith(branch)
        ]
        latest = max(runs, key=lambda run: run.created_at or 0).sha if runs else ""
        chosen = lanes(run for run in runs if run.sha == latest)
        return tuple(await gather(with_jobs(means.api, lane.run) for lane in chosen))

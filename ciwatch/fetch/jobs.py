"""Queries about a job or a run of the watched commit."""

from collections.abc import Callable, Hashable
from pathlib import Path

from ciwatch.fetch.query import FetchContext, Lifetime, Query
from ciwatch.github.api import Api
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.fetched import Topic
from ciwatch.model.runs import Annotation, Job
from ciwatch.model.topics import ANNOTATIONS, ATTEMPTS, EXCERPTS


class AnnotationsOf(Query[int, tuple[Annotation, ...]]):
    job: Job
    # How many have been read. Other apps add them as they go, and a job may still gain some as it ends.
    known: int | None = None

    topic = ANNOTATIONS
    budget = 400

    @property
    def key(self) -> int:
        return self.job.id

    @property
    def version(self) -> Hashable:
        is_behind = self.known is not None and self.known < (self.job.annotation_count or 0)
        return self.job.annotation_count if is_behind else None

    async def fetch(self, context: FetchContext) -> tuple[Annotation, ...]:
        return await context.api.annotations(self.job.id)


class ExcerptOf(Query[int, Excerpt]):
    job: Job

    topic = EXCERPTS
    budget = 60

    @property
    def key(self) -> int:
        return self.job.id

    def is_free(self, context: FetchContext) -> bool:
        """Without a token it only says that one is needed."""
        return context.api.client.anonymous

    async def fetch(self, context: FetchContext) -> Excerpt:
        return await self.fetch_in_stages(context, lambda early: None)

    async def fetch_in_stages(self, context: FetchContext, show_early: Callable[[Excerpt], None]) -> Excerpt:
        return await context.logs.excerpt(self.job, show_early)


class LogOf(Query[int, Path]):
    job: Job

    topic = Topic[int, Path]("the log's file, by job id")
    lifetime = Lifetime.WHILE_WANTED

    @property
    def key(self) -> int:
        return self.job.id

    def is_gone(self, value: Path) -> bool:
        return not value.exists()

    async def fetch(self, context: FetchContext) -> Path:
        return await context.logs.fetch(self.job)


class JobsOfAttempt(Query[tuple[int, int], tuple[Job, ...]]):
    run_id: int
    attempt: int

    topic = ATTEMPTS
    budget = 100

    @property
    def key(self) -> tuple[int, int]:
        return self.run_id, self.attempt

    async def fetch(self, context: FetchContext) -> tuple[Job, ...]:
        return await attempt_jobs(context.api, self.run_id, self.attempt)


async def attempt_jobs(api: Api, run_id: int, attempt: int) -> tuple[Job, ...]:
    listing = await api.jobs(run_id, attempt)
    if listing.error and not listing.items:
        raise listing.error
    return tuple(sorted(listing.items, key=lambda job: job.id))

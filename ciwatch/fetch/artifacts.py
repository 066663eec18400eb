"""Queries about a run's artifacts."""

import asyncio
import secrets
import shutil
from collections.abc import Hashable
from functools import partial
from pathlib import Path

from ciwatch.fetch.archive import ArchiveMember, list_members
from ciwatch.fetch.query import FetchContext, Lifetime, Query
from ciwatch.github.download import save_artifact
from ciwatch.logs.scanning import scan
from ciwatch.model.failed_tests import FailedTests
from ciwatch.model.fetched import Topic
from ciwatch.model.runs import Artifact, Run
from ciwatch.model.topics import ARTIFACTS, REPORTS
from ciwatch.model.values import Value
from ciwatch.workflow.matrix import natural_key


class ArtifactsOf(Query[int, tuple[Artifact, ...]]):
    run: Run
    # Whether to look again whenever one of its jobs ends.
    closely: bool = True

    topic = ARTIFACTS
    budget = 100

    @property
    def key(self) -> int:
        return self.run.id

    @property
    def version(self) -> Hashable:
        run = self.run
        ended = sum(job.ended for job in run.jobs) if self.closely and not run.completed else None
        return run.attempt, run.completed, ended

    async def fetch(self, context: FetchContext) -> tuple[Artifact, ...]:
        return await context.api.artifacts(self.run.id)


class Archive(Value):
    """An artifact in a temporary folder of its own."""

    path: Path
    members: tuple[ArchiveMember, ...]


class ContentsOf(Query[int, Archive]):
    artifact: Artifact

    topic = Topic[int, Archive]("the files inside, by artifact id")
    lifetime = Lifetime.WHILE_WANTED

    @property
    def key(self) -> int:
        return self.artifact.id

    async def fetch(self, context: FetchContext) -> Archive:
        folder = context.temporary_folder() / secrets.token_hex(4)
        try:
            progress = partial(context.received.__setitem__, self.key)
            path = (await save_artifact(context.api, self.artifact, folder, progress)).path
            members = await asyncio.to_thread(list_members, path, self.artifact.name)
            return Archive(path, tuple(sorted(members, key=lambda member: natural_key(member.name))))
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        finally:
            context.received.pop(self.key, None)

    def discard(self, value: Archive) -> None:
        shutil.rmtree(value.path.parent, ignore_errors=True)


class ReportsIn(Query[int, FailedTests]):
    artifact: Artifact

    topic = REPORTS
    budget = 12

    @property
    def key(self) -> int:
        return self.artifact.id

    async def fetch(self, context: FetchContext) -> FailedTests:
        return await context.api.once(self.artifact, FailedTests, lambda: self._read(context))

    async def _read(self, context: FetchContext) -> FailedTests:
        from ciwatch.diagnose.reports import read_reports

        folder = context.temporary_folder() / secrets.token_hex(4)
        try:
            saved = await save_artifact(context.api, self.artifact, folder, lambda done: None)
            return await scan(read_reports, saved.path, self.artifact.name)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

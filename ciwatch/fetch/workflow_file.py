"""Reads names, `needs` and matrices from a workflow file, which anyone may have written."""

import asyncio
import re

from ciwatch.fetch.query import FetchContext, Query
from ciwatch.fetch.source import file_as_tested
from ciwatch.github.api import Api
from ciwatch.model.errors import NotFoundError
from ciwatch.model.runs import Run
from ciwatch.workflow.definitions import BASE_WORKFLOWS, CALLED_WORKFLOWS, WORKFLOWS, JobDefinition
from ciwatch.workflow.parser import parse_workflow

MAX_BYTES = 256 * 1024
_IN_ANOTHER_REPOSITORY = re.compile(r"(\w[\w-]*/(?!\.+/)[\w.-]+)/(.+)@(.+)", re.ASCII)


class WorkflowOf(Query[str, tuple[JobDefinition, ...]]):
    run: Run
    merge_commit: str | None = None

    topic = WORKFLOWS

    @property
    def key(self) -> str:
        return self.run.path

    @property
    def version(self) -> str | None:
        return self.merge_commit

    async def fetch(self, context: FetchContext) -> tuple[JobDefinition, ...]:
        content = await file_as_tested(context.api, self.run.file, self.run.sha, self.merge_commit, MAX_BYTES)
        return await asyncio.to_thread(parse_workflow, content)


class BaseWorkflowOf(Query[str, tuple[JobDefinition, ...]]):
    """A workflow's jobs as the pull request's base branch defines them."""

    path: str
    branch: str

    topic = BASE_WORKFLOWS

    @property
    def key(self) -> str:
        return self.path

    async def fetch(self, context: FetchContext) -> tuple[JobDefinition, ...]:
        try:
            content = await context.api.file(self.path.partition("@")[0], self.branch, MAX_BYTES)
        except NotFoundError:
            # The pull request adds the workflow.
            return ()
        return await asyncio.to_thread(parse_workflow, content)


class CalledWorkflowOf(Query[str, tuple[JobDefinition, ...]]):
    """The jobs of a reusable workflow, which is in this repository at `sha` unless `uses` names another."""

    uses: str
    sha: str

    topic = CALLED_WORKFLOWS

    @property
    def key(self) -> str:
        return self.uses

    async def fetch(self, context: FetchContext) -> tuple[JobDefinition, ...]:
        if remote := _IN_ANOTHER_REPOSITORY.fullmatch(self.uses):
            repository, path, ref = remote.groups()
            content = await Api(context.api.client, repository).file(path, ref, MAX_BYTES)
        else:
            content = await context.api.file(self.uses, self.sha, MAX_BYTES)
        return await asyncio.to_thread(parse_workflow, content)

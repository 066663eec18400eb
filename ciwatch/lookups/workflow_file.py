"""Reads `needs` and matrix keys from a workflow file, which anyone may have written."""

import asyncio
from dataclasses import dataclass
from typing import Any

from ciwatch.lookups.query import Means, Query
from ciwatch.lookups.source import file_as_tested
from ciwatch.model.errors import UsageError
from ciwatch.model.runs import Run
from ciwatch.model.text import clean
from ciwatch.model.topics import WORKFLOWS, JobDefinition

MAX_BYTES = 256 * 1024
_MAX_ALIASES = 100
_MAX_DEPTH = 30
_MAX_JOBS = 500
_MAX_VALUES = 256
_MAX_KEYS = 30
_LONGEST_NAME = 300


@dataclass(frozen=True)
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

    async def fetch(self, means: Means) -> tuple[JobDefinition, ...]:
        content = await file_as_tested(means.api, self.run.file, self.run.sha, self.merge_commit, MAX_BYTES)
        return await asyncio.to_thread(parse_workflow, content)


def parse_workflow(content: bytes) -> tuple[JobDefinition, ...]:
    import yaml

    # The base loader is the safe one less its guesses: it builds only strings, lists and maps, so 3.10
    # stays 3.10, and it does not expand merge keys, which a few aliases can make exponential.
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        aliases = depth = 0
        for event in yaml.parse(content, loader):
            aliases += isinstance(event, yaml.AliasEvent)
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if aliases > _MAX_ALIASES or depth > _MAX_DEPTH:
                raise UsageError("The workflow file has too many aliases, or nests too deeply.")
        jobs = _mapping(_mapping(yaml.load(content, loader)).get("jobs"))
    except yaml.YAMLError:
        raise UsageError("The workflow file is not valid YAML.") from None
    if len(jobs) > _MAX_JOBS:
        raise UsageError("The workflow file has too many jobs.")
    return tuple(_definition(clean(key[:_LONGEST_NAME]), _mapping(job)) for key, job in jobs.items())


def _definition(key: str, job: dict[str, Any]) -> JobDefinition:
    matrix = _mapping(_mapping(job.get("strategy")).get("matrix"))
    values = {
        name: list(_strings(each)) for name, each in matrix.items() if name not in ("include", "exclude")
    }
    includes = matrix.get("include")
    for entry in includes[:_MAX_VALUES] if isinstance(includes, list) else ():
        for name, value in list(_mapping(entry).items())[:_MAX_KEYS]:
            values.setdefault(name, []).extend(_strings(value) if isinstance(value, str) else ())
    axes = tuple((clean(name), tuple(dict.fromkeys(each))) for name, each in values.items() if each)
    title = job.get("name")
    return JobDefinition(
        key,
        clean(title[:_LONGEST_NAME]) if isinstance(title, str) and title else key,
        _strings(job.get("needs")),
        axes,
    )


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _strings(value: Any) -> tuple[str, ...]:
    items = value[:_MAX_VALUES] if isinstance(value, list) else [value]
    return tuple(clean(item) for item in items if isinstance(item, str) and "${{" not in item)

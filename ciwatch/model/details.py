"""What the slower look-ups add to a snapshot."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ciwatch.model.excerpt import Excerpt, Location
from ciwatch.model.runs import Annotation, Artifact, Job, Run

T = TypeVar("T")
K = TypeVar("K")


@dataclass(frozen=True)
class Lookup(Generic[T]):
    """Loading, ready with a value, or unavailable with a reason."""

    value: T | None = None
    reason: str = ""
    loading: bool = False
    # The reason may pass, and it will be asked for again.
    retrying: bool = False


def found(lookups: Mapping[K, Lookup[T]], key: K) -> T | None:
    lookup = lookups.get(key)
    return lookup.value if lookup else None


@dataclass(frozen=True, slots=True)
class Usual:
    """A job in recent successful runs: how long it took, and how far into the run it started."""

    seconds: float
    offset: float


@dataclass(frozen=True, slots=True)
class JobDefinition:
    """One entry under `jobs:` in a workflow file."""

    key: str
    name: str
    needs: tuple[str, ...]
    matrix: tuple[tuple[str, tuple[str, ...]], ...] = ()


@dataclass(frozen=True, slots=True)
class Source:
    """Lines around a location, as of the commit being watched."""

    path: str
    line: int
    first_line: int
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Details:
    # By job id.
    annotations: Mapping[int, Lookup[tuple[Annotation, ...]]] = field(default_factory=dict)
    excerpts: Mapping[int, Lookup[Excerpt]] = field(default_factory=dict)
    # By run id and attempt.
    attempts: Mapping[tuple[int, int], Lookup[tuple[Job, ...]]] = field(default_factory=dict)
    # By run id.
    artifacts: Mapping[int, Lookup[tuple[Artifact, ...]]] = field(default_factory=dict)
    replacements: Mapping[int, Lookup[Run]] = field(default_factory=dict)
    # By workflow id.
    base_runs: Mapping[int, Lookup[Run]] = field(default_factory=dict)
    history: Mapping[int, Lookup[Mapping[str, Usual]]] = field(default_factory=dict)
    # By the workflow file's path.
    workflows: Mapping[str, Lookup[tuple[JobDefinition, ...]]] = field(default_factory=dict)
    # By the commit being watched.
    base_commits: Mapping[str, Lookup[tuple[str, ...]]] = field(default_factory=dict)
    changed_files: Mapping[str, Lookup[frozenset[str]]] = field(default_factory=dict)
    sources: Mapping[Location, Lookup[Source]] = field(default_factory=dict)

"""Everything known about the watched commit at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ciwatch.model.details import Details
from ciwatch.model.errors import CiwatchError
from ciwatch.model.runs import Job, Run
from ciwatch.model.subject import Requirement, Subject

# The sources of a verdict, by the names that the header and `unreadable` use.
RUNS = "runs"
JOBS = "jobs"
CHECKS = "checks"
STATUSES = "statuses"
RULES = "required checks"
HEAD = "head commit"


class JobKey(NamedTuple):
    """A job's identity across re-runs and pushes, which both change its id."""

    group: str
    name: str
    occurrence: int


@dataclass(frozen=True, slots=True)
class Push:
    """The commit that was watched before this one, and what had failed on it."""

    previous_sha: str
    seen_at: float
    failures: frozenset[JobKey] = frozenset()


@dataclass(frozen=True, slots=True)
class Allowance:
    """The state of the request quota."""

    # With no token, how to get one in.
    advice: str = ""
    remaining: int | None = None
    limit: int | None = None
    # Set while the quota, and not the usual pace, decides when the next poll is.
    resumes_at: float | None = None

    @property
    def anonymous(self) -> bool:
        return bool(self.advice)


@dataclass(frozen=True)
class Snapshot:
    subject: Subject
    runs: tuple[Run, ...] = ()
    checks: tuple[Job, ...] = ()
    # None while unknown, and where nothing is to be merged.
    requirements: frozenset[Requirement] | None = None
    loading: frozenset[str] = frozenset()
    failing: Mapping[str, CiwatchError] = field(default_factory=dict)
    unreadable: tuple[str, ...] = ()
    # Polls ended on this commit, and when the last one without a failure began.
    polls: int = 0
    checked_at: float | None = None
    allowance: Allowance = field(default_factory=Allowance)
    push: Push | None = None
    details: Details = field(default_factory=Details)

"""The states of jobs, runs and checks, and the verdict over all of them."""

from enum import StrEnum


class State(StrEnum):
    """The state of a run, a job or a step."""

    QUEUED = "queued"
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"
    BLOCKED = "blocked"
    EXPECTED = "expected"
    UNKNOWN = "unknown"


class Verdict(StrEnum):
    """The result of all of a commit's checks together."""

    FAILED = "failed"
    PENDING = "pending"
    BLOCKED = "blocked"
    CANCELLED = "cancelled"
    PASSED = "passed"


ACTIVE = frozenset({State.QUEUED, State.RUNNING})
ENDED = frozenset({State.PASSED, State.FAILED, State.CANCELLED, State.SKIPPED})
GREEN = frozenset({State.PASSED, State.SKIPPED})

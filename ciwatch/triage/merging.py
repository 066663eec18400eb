"""Whether a pull request can merge, and what stands in the way."""

from collections.abc import Iterator
from enum import Enum, StrEnum, auto

from ciwatch.checks.verdict import is_ready
from ciwatch.model.requests import MergeFactsOf
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import Verdict
from ciwatch.model.subject import MergeFacts, PullRequest
from ciwatch.model.values import Value

_LEFT_ON_PURPOSE = ("merged", "merge", "manual")


class MergeState(StrEnum):
    """Where a pull request stands on its way to being merged."""

    READY = "ready"
    BLOCKED = "blocked"
    BEHIND = "behind"
    CONFLICT = "conflict"
    DRAFT = "draft"
    QUEUED = "queued"
    EJECTED = "ejected"
    MERGED = "merged"
    CLOSED = "closed"
    UNKNOWN = "unknown"


class Obstacle(Enum):
    """One thing that stands between a pull request and its merge. `wording/merging.py` has the words."""

    IN_QUEUE = auto()
    EJECTED = auto()
    CONFLICT = auto()
    DRAFT = auto()
    BEHIND = auto()
    CHANGES_REQUESTED = auto()
    REVIEW_REQUIRED = auto()
    CHECKS_NOT_PASSED = auto()
    REQUIRED_OUTSIDE_SCOPE = auto()
    # GitHub says "blocked", and none of the above is why.
    OTHER_RULE = auto()


# The first obstacle gives the state. Those that are not listed give BLOCKED.
_STATES = {
    Obstacle.EJECTED: MergeState.EJECTED,
    Obstacle.CONFLICT: MergeState.CONFLICT,
    Obstacle.DRAFT: MergeState.DRAFT,
    Obstacle.BEHIND: MergeState.BEHIND,
}


class Merging(Value):
    """A pull request's merge state, with all that is in its way, the most serious first."""

    state: MergeState
    obstacles: tuple[Obstacle, ...] = ()


def was_ejected(facts: MergeFacts, snapshot: Snapshot) -> bool:
    """Return whether the merge queue has thrown out this very commit."""
    pushed_at = min((run.created_at or 0 for run in snapshot.runs), default=0)
    is_out = facts.queue_position is None and facts.pull.is_open
    return is_out and facts.left_queue_for not in _LEFT_ON_PURPOSE and (facts.left_queue_at or 0) > pushed_at


def merging(snapshot: Snapshot, verdict: Verdict, *, passes_required_checks: bool) -> Merging | None:
    """Return the merge state. `passes_required_checks` includes those outside the scope."""
    polled, facts = snapshot.subject.pull, snapshot.merge_facts
    if polled is None or snapshot.subject.run_id:
        return None
    pull = facts.pull if facts and polled.is_open else polled
    if not pull.is_open:
        return Merging(MergeState.MERGED if pull.merged else MergeState.CLOSED)
    if facts and facts.queue_position is not None:
        return Merging(MergeState.QUEUED, (Obstacle.IN_QUEUE,))
    status = _current_status(snapshot, polled)
    obstacles = list(_obstacles_beside_checks(snapshot, pull, status))
    if verdict is not Verdict.PASSED:
        obstacles.append(Obstacle.CHECKS_NOT_PASSED)
    elif not passes_required_checks:
        obstacles.append(Obstacle.REQUIRED_OUTSIDE_SCOPE)
    if status == "blocked" and not obstacles:
        obstacles.append(Obstacle.OTHER_RULE)
    if obstacles:
        return Merging(_STATES.get(obstacles[0], MergeState.BLOCKED), tuple(obstacles))
    if is_ready(snapshot, verdict, passes_required_checks=passes_required_checks):
        return Merging(MergeState.READY)
    return Merging(MergeState.UNKNOWN)


def _current_status(snapshot: Snapshot, polled: PullRequest) -> str:
    """Return GitHub's own word for the merge state, or nothing if that may be out of date."""
    if snapshot.is_pull_fresh and not (polled.can_merge or polled.is_merge_status_unknown):
        return polled.merge_status
    facts, result = snapshot.merge_facts, snapshot.fetched.get(MergeFactsOf(polled.number))
    return facts.pull.merge_status if facts and result and not result.error else ""


def _obstacles_beside_checks(snapshot: Snapshot, pull: PullRequest, status: str) -> Iterator[Obstacle]:
    facts = snapshot.merge_facts
    review = facts.review if facts else ""
    if facts and was_ejected(facts, snapshot):
        yield Obstacle.EJECTED
    if pull.conflicted or status == "dirty":
        yield Obstacle.CONFLICT
    if pull.draft:
        yield Obstacle.DRAFT
    if status == "behind":
        yield Obstacle.BEHIND
    if review == "changes_requested":
        yield Obstacle.CHANGES_REQUESTED
    if review == "review_required" and not pull.can_merge:
        yield Obstacle.REVIEW_REQUIRED

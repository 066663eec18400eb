"""Whether a pull request can merge, and what stands in the way."""

from enum import StrEnum

from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import Verdict
from ciwatch.model.subject import MergeFacts
from ciwatch.model.topics import MERGE_FACTS
from ciwatch.model.values import Value

# "unstable" is GitHub's word for mergeable in spite of a check that is not required.
_MERGEABLE = ("clean", "has_hooks", "unstable")
_LEFT_ON_PURPOSE = ("merged", "merge", "manual")
_REVIEWS = {"review_required": "needs a review", "changes_requested": "changes were requested"}
CHANGES_REQUESTED = _REVIEWS["changes_requested"]
CHECKS_NOT_PASSED = "its checks have not passed"


class MergeState(StrEnum):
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


class Merging(Value):
    state: MergeState
    reasons: tuple[str, ...] = ()


def facts_in(snapshot: Snapshot) -> MergeFacts | None:
    """What was said of another commit is not known of this one."""
    pull = snapshot.subject.pull
    facts = snapshot.details.found(MERGE_FACTS, pull.number) if pull else None
    return facts if facts and facts.pull.sha == snapshot.subject.sha else None


def was_ejected(facts: MergeFacts, snapshot: Snapshot) -> bool:
    pushed_at = min((run.created_at or 0 for run in snapshot.runs), default=0)
    is_out = (
        facts.queue_position is None and facts.pull.is_open and facts.left_queue_for not in _LEFT_ON_PURPOSE
    )
    return is_out and (facts.left_queue_at or 0) > pushed_at


def merging(snapshot: Snapshot, verdict: Verdict) -> Merging | None:
    known, facts = snapshot.subject.pull, facts_in(snapshot)
    if known is None or snapshot.subject.run_id:
        return None
    pull = facts.pull if facts and known.is_open else known
    if not pull.is_open:
        return Merging(MergeState.MERGED if pull.merged else MergeState.CLOSED)
    if facts and facts.queue_position is not None:
        place = f", at place {facts.queue_position}" if facts.queue_position else ""
        return Merging(MergeState.QUEUED, (f"in the merge queue{place}",))
    lookup = snapshot.details.get(MERGE_FACTS, pull.number)
    status, review = (
        pull.merge_status if facts and lookup and not lookup.error else "",
        facts.review if facts else "",
    )
    obstacles = [
        (MergeState.EJECTED, "thrown out of the merge queue", facts and was_ejected(facts, snapshot)),
        (MergeState.CONFLICT, f"conflicts with {pull.base_branch}", pull.conflicted or status == "dirty"),
        (MergeState.DRAFT, "still a draft", pull.draft),
        (MergeState.BEHIND, f"behind {pull.base_branch}", status == "behind"),
        (MergeState.BLOCKED, _REVIEWS.get(review, ""), review in _REVIEWS and status not in _MERGEABLE),
        (MergeState.BLOCKED, CHECKS_NOT_PASSED, verdict is not Verdict.PASSED),
    ]
    if standing := [(state, reason) for state, reason, applies in obstacles if applies]:
        return Merging(standing[0][0], tuple(reason for _, reason in standing))
    if status == "blocked":
        return Merging(MergeState.BLOCKED, ("a review or another of the branch's rules is in the way",))
    return Merging(MergeState.READY if status in _MERGEABLE else MergeState.UNKNOWN)

"""Whether a pull request can merge, and what stands in the way."""

from enum import StrEnum

from ciwatch.checks.verdict import is_ready
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import Verdict
from ciwatch.model.subject import MergeFacts
from ciwatch.model.topics import MERGE_FACTS
from ciwatch.model.values import Value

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


def was_ejected(facts: MergeFacts, snapshot: Snapshot) -> bool:
    pushed_at = min((run.created_at or 0 for run in snapshot.runs), default=0)
    is_out = (
        facts.queue_position is None and facts.pull.is_open and facts.left_queue_for not in _LEFT_ON_PURPOSE
    )
    return is_out and (facts.left_queue_at or 0) > pushed_at


def merging(snapshot: Snapshot, verdict: Verdict, *, has_met_rules: bool) -> Merging | None:
    """Return the merge state. `has_met_rules` is about all required checks, those outside the scope too."""
    known, facts = snapshot.subject.pull, snapshot.merge_facts
    if known is None or snapshot.subject.run_id:
        return None
    pull = facts.pull if facts and known.is_open else known
    if not pull.is_open:
        return Merging(MergeState.MERGED if pull.merged else MergeState.CLOSED)
    if facts and facts.queue_position is not None:
        place = f", at place {facts.queue_position}" if facts.queue_position else ""
        return Merging(MergeState.QUEUED, (f"in the merge queue{place}",))
    lookup = snapshot.fetched.get(MERGE_FACTS, pull.number)
    status = pull.merge_status if facts and lookup and not lookup.error else ""
    if snapshot.is_pull_fresh and not (known.can_merge or known.is_merge_status_unknown):
        status = known.merge_status
    review = facts.review if facts else ""
    is_held_by_review = review == "changes_requested" or (review == "review_required" and not pull.can_merge)
    is_passed = verdict is Verdict.PASSED
    obstacles = [
        (MergeState.EJECTED, "thrown out of the merge queue", facts and was_ejected(facts, snapshot)),
        (MergeState.CONFLICT, f"conflicts with {pull.base_branch}", pull.conflicted or status == "dirty"),
        (MergeState.DRAFT, "still a draft", pull.draft),
        (MergeState.BEHIND, f"behind {pull.base_branch}", status == "behind"),
        (MergeState.BLOCKED, _REVIEWS.get(review, ""), is_held_by_review),
        (MergeState.BLOCKED, CHECKS_NOT_PASSED, not is_passed),
        (
            MergeState.BLOCKED,
            "a required check outside the scope has not passed",
            is_passed and not has_met_rules,
        ),
    ]
    if standing := [(state, reason) for state, reason, applies in obstacles if applies]:
        return Merging(standing[0][0], tuple(reason for _, reason in standing))
    if status == "blocked":
        return Merging(MergeState.BLOCKED, ("a review or another of the branch's rules is in the way",))
    return Merging(
        MergeState.READY if is_ready(snapshot, verdict, has_met_rules=has_met_rules) else MergeState.UNKNOWN
    )

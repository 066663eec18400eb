"""The words for a pull request's merge state."""

from ciwatch.model.state import Verdict
from ciwatch.triage.board import Board
from ciwatch.triage.merging import MergeState, Obstacle, unresolved_conversations
from ciwatch.wording.failures import brief, reach
from ciwatch.wording.marks import Span

_OBSTACLES = {
    Obstacle.IN_QUEUE: "in the merge queue{place}",
    Obstacle.EJECTED: "removed from the merge queue",
    Obstacle.CONFLICT: "conflicts with {base}",
    Obstacle.DRAFT: "still a draft",
    Obstacle.BEHIND: "behind {base}",
    Obstacle.BASE_CHANGED: "untested with {base}, which became its base after the checks ran",
    Obstacle.SKIPPED_FOR_DRAFT: "untested: jobs were skipped while it was a draft",
    Obstacle.CONVERSATIONS: "unresolved conversation on {conversation}",
    Obstacle.CHANGES_REQUESTED: "changes were requested",
    Obstacle.REVIEW_REQUIRED: "needs a review",
    Obstacle.STACK: "a pull request below it in the stack is not ready",
    Obstacle.CHECKS_NOT_PASSED: "its checks have not passed",
    Obstacle.REQUIRED_OUTSIDE_SCOPE: "a required check outside the scope has not passed",
    Obstacle.OTHER_RULE: "a review or another of the branch's rules is in the way",
}


def obstacle_text(obstacle: Obstacle, board: Board) -> str:
    """Return the obstacle as a phrase, such as "behind main"."""
    facts = board.snapshot.merge_facts
    pull = facts.pull if facts else board.snapshot.subject.pull
    place = f", at place {facts.queue_position}" if facts and facts.queue_position else ""
    base = pull.base_branch if pull else ""
    return _OBSTACLES[obstacle].format(base=base, place=place, conversation=conversation_place(board))


def conversation_place(board: Board) -> str:
    """Return the place of the first unresolved conversation, and how many more there are."""
    conversations = unresolved_conversations(board.snapshot)
    if not conversations:
        return ""
    return conversations[0].place + (f" and {len(conversations) - 1:,} more" if conversations[1:] else "")


def merge_words(board: Board) -> Span | None:
    """Return the merge state for the header, or None where it is unknown or adds nothing to the verdict."""
    merge = board.merging
    if merge is None or merge.state in (MergeState.UNKNOWN, MergeState.MERGED, MergeState.CLOSED):
        return None
    if merge.state is MergeState.READY:
        return "ready to merge", "passed strong"
    if board.verdict is not Verdict.PASSED and not merge.involves_queue:
        return None
    role = {MergeState.QUEUED: "accent", MergeState.EJECTED: "failed"}.get(merge.state, "warning")
    others = (each for each in merge.obstacles if each is not Obstacle.CHECKS_NOT_PASSED)
    return ", ".join(obstacle_text(each, board) for each in others), role


def queue_failure(board: Board) -> str:
    """Return what failed in the merge queue, or nothing."""
    cause = next(iter(board.queue_causes), None)
    return f"{brief(cause.finding)} (in {reach(cause.job_views, board)})" if cause else ""

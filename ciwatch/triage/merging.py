"""Whether a pull request can merge, and what stands in the way."""

from collections.abc import Iterator
from enum import Enum, StrEnum, auto

from ciwatch.checks.assessment import Assessment
from ciwatch.checks.groups import JobView
from ciwatch.checks.verdict import is_ready
from ciwatch.model.pull_details import Conversation
from ciwatch.model.requests import ConversationsOf, MergeFactsOf, PullsBelow
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import State, Verdict
from ciwatch.model.subject import MergeFacts, PullRequest
from ciwatch.model.values import Value
from ciwatch.triage.unstarted import has_gone_quiet, workflows_of
from ciwatch.workflow.definitions import WorkflowOf
from ciwatch.workflow.graph import may_give
from ciwatch.workflow.triggers import why_excluded

_LEFT_ON_PURPOSE = ("merged", "merge", "manual")
# An administrator can be told "unstable" where others are told "blocked".
_MAY_BREAK_A_RULE = ("blocked", "unstable")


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
    BASE_CHANGED = auto()
    SKIPPED_FOR_DRAFT = auto()
    CHANGES_REQUESTED = auto()
    CONVERSATIONS = auto()
    REVIEW_REQUIRED = auto()
    STACK = auto()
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

    @property
    def involves_queue(self) -> bool:
        """Whether it is in the merge queue, or has been thrown out of it."""
        return self.state in (MergeState.QUEUED, MergeState.EJECTED)


def was_ejected(facts: MergeFacts, snapshot: Snapshot) -> bool:
    """Return whether the merge queue has thrown out this very commit."""
    pushed_at = min((run.created_at or 0 for run in snapshot.runs), default=0)
    is_out = facts.queue_position is None and facts.pull.is_open
    return is_out and facts.left_queue_for not in _LEFT_ON_PURPOSE and (facts.left_queue_at or 0) > pushed_at


def merging(board: Assessment) -> Merging | None:
    """Return the merge state, or None if the board is not a pull request's."""
    snapshot = board.snapshot
    polled, facts = snapshot.subject.pull, snapshot.merge_facts
    if polled is None or snapshot.subject.run_id:
        return None
    pull = facts.pull if facts and polled.is_open else polled
    if not pull.is_open:
        return Merging(MergeState.MERGED if pull.merged else MergeState.CLOSED)
    if facts and facts.queue_position is not None:
        return Merging(MergeState.QUEUED, (Obstacle.IN_QUEUE,))
    status = _current_status(snapshot, polled)
    obstacles = list(_obstacles_beside_checks(board, pull, status))
    if board.verdict is not Verdict.PASSED:
        obstacles.append(Obstacle.CHECKS_NOT_PASSED)
    elif not board.passes_required_checks:
        obstacles.append(Obstacle.REQUIRED_OUTSIDE_SCOPE)
    if is_blocked_by_github(snapshot, status) and not obstacles:
        obstacles.append(Obstacle.OTHER_RULE)
    if obstacles:
        return Merging(_STATES.get(obstacles[0], MergeState.BLOCKED), tuple(obstacles))
    if has_read_stack(snapshot) and is_ready(snapshot, passes_required_checks=board.passes_required_checks):
        return Merging(MergeState.READY)
    return Merging(MergeState.UNKNOWN)


def is_blocked_by_github(snapshot: Snapshot, status: str) -> bool:
    """Return whether GitHub's word means that a rule is in the way.

    To an administrator it can say "unstable" for that, and there is then no red or pending check to see.
    """
    facts, seen = snapshot.merge_facts, snapshot.seen_counts
    is_admin = facts is not None and facts.permission == "admin"
    return status == "blocked" or (status == "unstable" and is_admin and not (seen.red or seen.unfinished))


def _current_status(snapshot: Snapshot, polled: PullRequest) -> str:
    """Return GitHub's own word for the merge state, or nothing if that may be out of date."""
    if snapshot.is_pull_fresh and not (polled.can_merge or polled.is_merge_status_unknown):
        return polled.merge_status
    facts, result = snapshot.merge_facts, snapshot.fetched.get(MergeFactsOf(polled.number))
    return facts.pull.merge_status if facts and result and not result.error else ""


def _obstacles_beside_checks(board: Assessment, pull: PullRequest, status: str) -> Iterator[Obstacle]:
    snapshot, facts = board.snapshot, board.snapshot.merge_facts
    review = facts.review if facts else ""
    if facts and was_ejected(facts, snapshot):
        yield Obstacle.EJECTED
    if pull.conflicted or status == "dirty":
        yield Obstacle.CONFLICT
    if pull.draft:
        yield Obstacle.DRAFT
    if status == "behind":
        yield Obstacle.BEHIND
    if facts and (_has_tested_another_base(board, facts) or _lacks_run_for_new_base(board)):
        yield Obstacle.BASE_CHANGED
    if any(_may_skip_drafts(each, snapshot) for each in skipped_in_draft(board)):
        yield Obstacle.SKIPPED_FOR_DRAFT
    if review == "changes_requested":
        yield Obstacle.CHANGES_REQUESTED
    if status in _MAY_BREAK_A_RULE and unresolved_conversations(snapshot):
        yield Obstacle.CONVERSATIONS
    if review == "review_required":
        yield Obstacle.REVIEW_REQUIRED
    if unready_below(snapshot):
        yield Obstacle.STACK


def _has_tested_another_base(board: Assessment, facts: MergeFacts) -> bool:
    """Return whether a result is from a merge with the base that the pull request had before."""
    changed_at = facts.base_changed_at
    return changed_at is not None and any(
        each.run and each.run.event == "pull_request" and (each.run.created_at or 0) < changed_at
        for each in board.job_views()
        if each.state is not State.SKIPPED
    )


def has_no_run_since_base_change(board: Assessment) -> bool:
    facts = board.snapshot.merge_facts
    if facts is None or facts.base_changed_at is None or not (board.counts or has_gone_quiet(board)):
        return False
    own = (run for run in board.runs if run.event in ("push", "pull_request"))
    return all((run.created_at or 0) < facts.base_changed_at for run in own)


def _lacks_run_for_new_base(board: Assessment) -> bool:
    """Return whether a workflow that the old base's filter kept out may be due for the new one."""
    if not has_no_run_since_base_change(board):
        return False
    workflows = workflows_of(board.snapshot)
    return workflows is None or any(
        trigger.event == "pull_request" and why_excluded(trigger, workflows.change) is None
        for file in workflows.files
        if not file.is_disabled
        for trigger in file.triggers
    )


def skipped_in_draft(board: Assessment) -> Iterator[JobView]:
    """Yield the jobs that were skipped before it left draft, and whose workflow has not run since."""
    facts = board.snapshot.merge_facts
    if facts is None or facts.left_draft_at is None or facts.pull.draft:
        return
    for group in board.deciding:
        created_at = max((run.created_at or 0 for run in (*group.runs, *group.older)), default=0)
        is_of_pull = group.run and group.run.event.startswith("pull_request")
        if is_of_pull and created_at < facts.left_draft_at:
            yield from (each for each in group.job_views if each.state is State.SKIPPED)


def _may_skip_drafts(job_view: JobView, snapshot: Snapshot) -> bool:
    """Return True unless the workflow's file shows that the job was skipped for something else."""
    name = job_view.job.name
    definitions = snapshot.fetched.value(WorkflowOf(job_view.run.path)) if job_view.run else None
    own = [each for each in definitions or () if name == each.name or may_give(each, name)]
    return not own or any(each.may_skip_drafts or (each.calls and name != each.name) for each in own)


def conversations_to_read(snapshot: Snapshot) -> ConversationsOf | None:
    """Return the request for the conversations, if they can be what blocks the merge."""
    facts, rules = snapshot.merge_facts, snapshot.rules
    if facts is None or facts.pull.merge_status not in _MAY_BREAK_A_RULE:
        return None
    must_resolve = facts.must_resolve_conversations or (rules and rules.must_resolve_conversations)
    return ConversationsOf(facts.pull.number) if must_resolve else None


def unresolved_conversations(snapshot: Snapshot) -> tuple[Conversation, ...]:
    request = conversations_to_read(snapshot)
    return (snapshot.fetched.value(request) if request else None) or ()


def merge_methods(snapshot: Snapshot) -> list[str]:
    """Return the methods that the repository and every rule allow, the user's usual one first."""
    facts, rules = snapshot.merge_facts, snapshot.rules
    forbidden = rules.forbidden_methods if rules else frozenset()
    return [method for method in facts.merge_methods if method not in forbidden] if facts else []


def pulls_below_to_read(snapshot: Snapshot) -> PullsBelow | None:
    pull = snapshot.subject.pull
    return PullsBelow(pull.base_branch) if pull and pull.stack_base not in ("", pull.base_branch) else None


def has_read_stack(snapshot: Snapshot) -> bool:
    request = pulls_below_to_read(snapshot)
    return request is None or snapshot.fetched.value(request) is not None


def pulls_below(snapshot: Snapshot) -> tuple[PullRequest, ...]:
    """Return the pull requests that a merge would take along, nearest first."""
    request = pulls_below_to_read(snapshot)
    return (snapshot.fetched.value(request) if request else None) or ()


def unready_below(snapshot: Snapshot) -> PullRequest | None:
    """Return the lowest pull request of its stack that is not ready."""
    # Only "clean" shows that its checks have passed, since those are not read.
    return next((each for each in reversed(pulls_below(snapshot)) if not each.is_clean), None)

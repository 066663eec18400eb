"""Decides whether a merge would break a rule. GitHub lets an administrator's do so without a word."""

from ciwatch.checks.confirmation import Unconfirmed, unconfirmed_reasons
from ciwatch.checks.groups import JobGroup, JobView
from ciwatch.checks.verdict import would_github_merge
from ciwatch.model.requests import ConversationsOf, PullsBelow
from ciwatch.model.scope import Scope
from ciwatch.model.state import GREEN, State
from ciwatch.model.values import replace
from ciwatch.triage.board import Board, assess
from ciwatch.triage.in_the_way import causes_in_the_way
from ciwatch.triage.merging import Obstacle, is_blocked_by_github
from ciwatch.triage.next_step import lasting_hindrances, requests_for_step
from ciwatch.workflow.graph import may_give

_RED = {State.FAILED, State.CANCELLED}
# Neither is a rule: optional checks may be red, and the queue may be joined again.
_NOT_RULES = {Obstacle.CHECKS_NOT_PASSED, Obstacle.EJECTED}
# Auto-merge would merge what is untested. A conflict and a draft need their author first.
_RULE_OUT_AUTO_MERGE = {Obstacle.BASE_CHANGED, Obstacle.SKIPPED_FOR_DRAFT, Obstacle.CONFLICT, Obstacle.DRAFT}


def may_merge_now(board: Board) -> bool:
    """Return whether we have seen every required check pass, and no other rule is in the way.

    Unlike the next step, this allows optional checks that are still running, or red where none is required.
    """
    snapshot, merging, facts = board.snapshot, board.merging, board.snapshot.merge_facts
    if (
        merging is None
        or facts is None
        or snapshot.remembered_at
        or not _NOT_RULES.issuperset(merging.obstacles)
    ):
        return False
    # Polls do not read the pull request while checks run. It is read before each merge all the same.
    is_confirmed = set(unconfirmed_reasons(snapshot)) <= {Unconfirmed.PULL_NOT_READ_AGAIN}
    return (
        is_confirmed
        and board.passes_required_checks
        and not has_failure_in_the_way(board)
        and would_github_merge(snapshot)
        and not is_blocked_by_github(snapshot, facts.pull.merge_status)
        and _has_read_stack_and_conversations(board)
    )


def may_merge_later(board: Board) -> bool:
    """Return whether auto-merge is allowed, and has something to wait for that needs no new commit."""
    snapshot, facts, merging = board.snapshot, board.snapshot.merge_facts, board.merging
    pull = snapshot.subject.pull
    if pull is None or facts is None or merging is None or not facts.allows_auto_merge or pull.stack_base:
        return False
    if snapshot.unread or has_failure_in_the_way(board) or lasting_hindrances(board):
        return False
    if may_skip_required_job(board):
        return False
    return facts.pull.merge_status == "blocked" and _RULE_OUT_AUTO_MERGE.isdisjoint(merging.obstacles)


def may_skip_required_job(board: Board) -> bool:
    """Return whether an optional job may yet fail and so skip a required one, which GitHub would pass."""
    board = _unscoped(board)
    # GitHub lists a job only when those that it needs have ended.
    return bool(board.unreported) and any(_may_skip(board, group) for group in board.deciding)


def _may_skip(board: Board, group: JobGroup) -> bool:
    graph = group.graph
    if group.run is None or group.run.completed:
        return False
    if graph is None:
        return any(each.state not in GREEN and not each.required for each in group.job_views)
    required = {
        key
        for key, definition in graph.definitions.items()
        if any(may_give(definition, name) for name in board.unreported)
    }
    listed = {graph.keys.get(each.job.name) for each in group.job_views if each.job.id}
    may_fail = {
        graph.keys.get(each.job.name)
        for each in group.job_views
        if each.state not in GREEN and not each.required
    }
    may_fail |= graph.definitions.keys() - listed - required
    return any(
        not graph.definitions[key].runs_after_failure and not may_fail.isdisjoint(graph.upstream_of(key))
        for key in required
    )


def has_failure_in_the_way(board: Board) -> bool:
    """Return whether a failure has stopped a required check. GitHub takes one that was skipped for a pass."""
    rules = board.snapshot.rules
    return bool(rules and rules.require_anything and causes_in_the_way(_unscoped(board)))


def _unscoped(board: Board) -> Board:
    """Return the board with every check in it. A scope narrows the verdict, and not what a merge needs."""
    return board if board.snapshot.scope.is_everything else assess(replace(board.snapshot, scope=Scope()))


def _has_read_stack_and_conversations(board: Board) -> bool:
    kinds = (ConversationsOf, PullsBelow)
    results = (board.fetched.get(each) for each in requests_for_step(board) if type(each) in kinds)
    return all(result and result.value is not None and not result.error for result in results)


def red_checks(board: Board) -> list[JobView]:
    """Return the jobs and checks that failed or were cancelled, also those outside the scope."""
    return [each for each in _unscoped(board).job_views() if each.state in _RED]


def unfinished_checks(board: Board) -> list[JobView]:
    return [each for each in _unscoped(board).job_views() if each.counts and each.state not in GREEN | _RED]

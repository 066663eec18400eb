"""The next step: what would move a pull request forward, and whose move that is."""

from collections.abc import Iterator
from enum import Enum, StrEnum, auto
from weakref import WeakKeyDictionary

from ciwatch.blame.reasons import Blame
from ciwatch.blame.requests import BaseHistoryOf
from ciwatch.checks.confirmation import awaits_merge_state
from ciwatch.checks.verdict import is_ready
from ciwatch.model.clock import DAY
from ciwatch.model.fetched import AnyRequest
from ciwatch.model.requests import MergeFactsOf, QueueRunsOf
from ciwatch.model.state import GREEN, Verdict
from ciwatch.model.values import Value
from ciwatch.triage.blockers import BlockerKind, blockers
from ciwatch.triage.board import Board
from ciwatch.triage.causes import Cause
from ciwatch.triage.in_the_way import (
    causes_in_the_way,
    is_fixed_on_base,
    needs_fix,
    optional_failures,
    red_outside_scope,
    workflows_to_read,
)
from ciwatch.triage.merging import (
    MergeState,
    Obstacle,
    conversations_to_read,
    has_no_run_since_base_change,
    has_read_stack,
    is_blocked_by_github,
    pulls_below_to_read,
    skipped_in_draft,
)
from ciwatch.triage.unstarted import Hindrance, Unstarted, has_gone_quiet, starts_no_check
from ciwatch.workflow.definitions import WorkflowOf, WorkflowsOf

_RERUN_WITHIN = 30 * DAY
_MAX_ATTEMPTS = 51


class Action(StrEnum):
    """What is to be done."""

    NONE = "none"
    RESOLVE_CONFLICT = "resolve_conflict"
    APPROVE_RUNS = "approve_runs"
    FIX = "fix"
    ADDRESS_REVIEW = "address_review"
    UPDATE_BRANCH = "update_branch"
    RERUN = "rerun"
    CONFIGURE = "configure"
    WAIT = "wait"
    REVIEW = "review"
    MERGE = "merge"


class Who(StrEnum):
    """Whose move an action is."""

    AUTHOR = "author"
    REVIEWER = "reviewer"
    MAINTAINER = "maintainer"


class Situation(Enum):
    """Why an action is the next one. `wording/next_step.py` has the words."""

    NO_PULL_REQUEST = auto()
    MERGED = auto()
    CLOSED = auto()
    CONFLICT = auto()
    NEEDS_APPROVAL = auto()
    FAILURE = auto()
    CHECK_ASKS_FOR_ACTION = auto()
    FAILURE_OUTSIDE_SCOPE = auto()
    QUEUE_FAILURE = auto()
    EJECTED = auto()
    CHANGES_REQUESTED = auto()
    CONVERSATIONS = auto()
    FINISHED_DRAFT = auto()
    BASE_FIXED = auto()
    BEHIND = auto()
    BASE_CHANGED = auto()
    SKIPPED_FOR_DRAFT = auto()
    TOO_LATE_TO_RERUN = auto()
    FLAKE_OR_OUTAGE = auto()
    CANCELLED = auto()
    WILL_NOT_START = auto()
    NO_PERMISSION = auto()
    NO_TOKEN = auto()
    CHECKING = auto()
    RUNNING = auto()
    NOT_REPORTED = auto()
    IN_QUEUE = auto()
    AUTO_MERGE = auto()
    BASE_BROKEN = auto()
    STACK = auto()
    OTHER_RULE = auto()
    NO_GRAPHQL = auto()
    NEEDS_REVIEW = auto()
    READY = auto()


_WHO = {
    Action.RESOLVE_CONFLICT: Who.AUTHOR,
    Action.APPROVE_RUNS: Who.MAINTAINER,
    Action.FIX: Who.AUTHOR,
    Action.ADDRESS_REVIEW: Who.AUTHOR,
    Action.UPDATE_BRANCH: Who.AUTHOR,
    Action.RERUN: Who.AUTHOR,
    Action.CONFIGURE: Who.MAINTAINER,
    Action.REVIEW: Who.REVIEWER,
    Action.MERGE: Who.MAINTAINER,
}


class NextStep(Value):
    """An action, the situation that calls for it, and the causes behind it."""

    action: Action
    situation: Situation
    causes: tuple[Cause, ...] = ()

    @property
    def who(self) -> Who | None:
        return _WHO.get(self.action)


CHECKING = NextStep(Action.WAIT, Situation.CHECKING)
_steps: WeakKeyDictionary[Board, NextStep] = WeakKeyDictionary()


def next_step(board: Board) -> NextStep:
    """Return the first step that applies. It is `CHECKING` while evidence that could change it is missing."""
    if board not in _steps:
        _steps[board] = next(_steps_that_apply(board))
    return _steps[board]


def causes_behind_step(board: Board) -> tuple[Cause, ...]:
    """Return the causes behind the next step. With no pull request there is none, and they all matter."""
    step = next_step(board)
    if step.situation is Situation.NO_PULL_REQUEST:
        return tuple(cause for cause in board.causes if not cause.consequence)
    return step.causes or (optional_failures(board) if step.action in (Action.WAIT, Action.REVIEW) else ())


def has_good_news(board: Board) -> bool:
    """Return whether the board says something that must be withdrawn when nothing confirms it."""
    return board.verdict is Verdict.PASSED or next_step(board).action is Action.MERGE


def _steps_that_apply(board: Board) -> Iterator[NextStep]:
    snapshot, merging, pull = board.snapshot, board.merging, board.snapshot.subject.pull
    if merging is None or pull is None:
        yield NextStep(Action.NONE, Situation.NO_PULL_REQUEST)
        return
    if snapshot.remembered_at or snapshot.conflicting_head_sha or not snapshot.polls:
        yield CHECKING
    if merging.state in (MergeState.MERGED, MergeState.CLOSED):
        yield NextStep(Action.NONE, Situation[merging.state.name])
    obstacles, causes = merging.obstacles, causes_in_the_way(board)
    if Obstacle.CONFLICT in obstacles:
        yield NextStep(Action.RESOLVE_CONFLICT, Situation.CONFLICT)
    if any(each.kind in (BlockerKind.APPROVAL, BlockerKind.DEPLOYMENT) for each in blockers(board)):
        yield NextStep(Action.APPROVE_RUNS, Situation.NEEDS_APPROVAL)
    if any(_is_awaited(board, each) for each in workflows_to_read(board)):
        yield CHECKING
    yield from _fix(board, obstacles, causes)
    if any(_is_awaited(board, each) for each in (MergeFactsOf(pull.number), *requests_for_step(board))):
        yield CHECKING
    if Obstacle.EJECTED in obstacles and not lasting_hindrances(board):
        yield NextStep(Action.FIX, Situation.EJECTED)
    yield from _address_review(board, obstacles)
    yield from _update_branch(board, obstacles, causes)
    yield from _rerun(causes)
    yield from _configure(board, causes)
    yield from _wait(board, obstacles, causes)
    yield from _review_or_merge(board, obstacles)


def _review_or_merge(board: Board, obstacles: tuple[Obstacle, ...]) -> Iterator[NextStep]:
    if Obstacle.REVIEW_REQUIRED in obstacles or Obstacle.CHANGES_REQUESTED in obstacles:
        yield NextStep(Action.REVIEW, Situation.NEEDS_REVIEW)
    if _may_merge(board, obstacles):
        yield NextStep(Action.MERGE, Situation.READY, optional_failures(board))
    facts = board.snapshot.merge_facts
    is_blocked = facts is not None and is_blocked_by_github(board.snapshot, facts.pull.merge_status)
    yield NextStep(Action.WAIT, Situation.OTHER_RULE) if is_blocked else CHECKING


def requests_for_step(board: Board, *, while_running: bool = False) -> Iterator[AnyRequest]:
    """Yield what must be read beside blame, before the step can be told.

    With `while_running`, yield also the workflow files of a commit whose missing checks may just be late.
    """
    snapshot, merging = board.snapshot, board.merging
    pull, facts = snapshot.subject.pull, snapshot.merge_facts
    if pull is None or merging is None or not pull.is_open:
        return
    yield from workflows_to_read(board)
    if conversations := conversations_to_read(snapshot):
        yield conversations
    if below := pulls_below_to_read(snapshot):
        yield below
    in_draft = (each.run for each in skipped_in_draft(board))
    yield from (WorkflowOf(run.path) for run in in_draft if run and run.has_readable_file)
    for cause in _from_base(board.causes):
        if cause.blame_requests:
            yield BaseHistoryOf(cause.blame_requests[0].job)
    if facts and facts.queue_sha and merging.involves_queue:
        yield QueueRunsOf(pull.number)
    if _needs_all_workflows(board, while_running):
        yield WorkflowsOf(pull.base_branch)


def _needs_all_workflows(board: Board, while_running: bool) -> bool:
    """Return whether a check may never start: here, in the merge queue, or for a new base."""
    merging, rules = board.merging, board.snapshot.rules
    lacks_checks = (board.unreported or not board.counts) and (while_running or not board.active)
    may_stall_queue = merging and merging.involves_queue and rules and rules.require_anything
    return bool(lacks_checks or may_stall_queue) or has_no_run_since_base_change(board)


def _is_awaited(board: Board, request: AnyRequest) -> bool:
    """Return whether the request's result is still to come. Without a token none is fetched."""
    result = board.fetched.get(request)
    is_missing = result is None or (result.value is None and (result.loading or result.retrying))
    return is_missing and not board.snapshot.rate_limit.anonymous


def _fix(board: Board, obstacles: tuple[Obstacle, ...], causes: tuple[Cause, ...]) -> Iterator[NextStep]:
    if to_fix := tuple(cause for cause in causes if needs_fix(cause)):
        yield NextStep(Action.FIX, Situation.FAILURE, to_fix)
    if any(cause.is_being_judged for cause in causes):
        yield CHECKING
    if any(each.kind is BlockerKind.CHECK for each in blockers(board)) and not _has_passed_the_rules(board):
        yield NextStep(Action.FIX, Situation.CHECK_ASKS_FOR_ACTION)
    if any(each.required for each in red_outside_scope(board)):
        yield NextStep(Action.FIX, Situation.FAILURE_OUTSIDE_SCOPE)
    if Obstacle.EJECTED in obstacles and board.queue_causes:
        yield NextStep(Action.FIX, Situation.QUEUE_FAILURE, board.queue_causes)


def _has_passed_the_rules(board: Board) -> bool:
    """Return whether the branch requires some checks, and they have all passed."""
    rules = board.snapshot.rules
    return bool(rules and rules.require_anything) and board.passes_required_checks


def _address_review(board: Board, obstacles: tuple[Obstacle, ...]) -> Iterator[NextStep]:
    facts = board.snapshot.merge_facts
    if facts and Obstacle.CHANGES_REQUESTED in obstacles:
        objectors = set(facts.changes_requested_by)
        if not (objectors and objectors <= set(facts.pull.reviewers)):
            yield NextStep(Action.ADDRESS_REVIEW, Situation.CHANGES_REQUESTED)
    if Obstacle.CONVERSATIONS in obstacles:
        yield NextStep(Action.ADDRESS_REVIEW, Situation.CONVERSATIONS)
    if Obstacle.DRAFT in obstacles and not board.active and (board.counts or has_gone_quiet(board)):
        yield NextStep(Action.ADDRESS_REVIEW, Situation.FINISHED_DRAFT)


def _update_branch(
    board: Board, obstacles: tuple[Obstacle, ...], causes: tuple[Cause, ...]
) -> Iterator[NextStep]:
    from_base = _from_base(causes)
    if from_base and all(map(is_fixed_on_base, from_base)):
        yield NextStep(Action.UPDATE_BRANCH, Situation.BASE_FIXED, from_base)
    for obstacle in (Obstacle.BEHIND, Obstacle.BASE_CHANGED, Obstacle.SKIPPED_FOR_DRAFT):
        if obstacle in obstacles:
            yield NextStep(Action.UPDATE_BRANCH, Situation[obstacle.name])
    to_rerun, now = _to_rerun(causes), board.snapshot.checked_at or 0
    runs = (each.run for cause in to_rerun for each in cause.job_views if each.run)
    if any(run.attempt >= _MAX_ATTEMPTS or now - (run.created_at or now) > _RERUN_WITHIN for run in runs):
        yield NextStep(Action.UPDATE_BRANCH, Situation.TOO_LATE_TO_RERUN, to_rerun)


def _from_base(causes: tuple[Cause, ...]) -> tuple[Cause, ...]:
    return tuple(cause for cause in causes if cause.is_failure and cause.blame is Blame.BASE)


def _rerun(causes: tuple[Cause, ...]) -> Iterator[NextStep]:
    if to_rerun := _to_rerun(causes):
        situation = Situation.FLAKE_OR_OUTAGE if to_rerun[0].is_failure else Situation.CANCELLED
        yield NextStep(Action.RERUN, situation, to_rerun)


def _to_rerun(causes: tuple[Cause, ...]) -> tuple[Cause, ...]:
    """Return the causes that a re-run may clear, given that none needs a fix."""
    own = tuple(cause for cause in causes if not cause.consequence and cause.blame is not Blame.BASE)
    return own or (() if _from_base(causes) else causes)


def lasting_hindrances(board: Board) -> list[Unstarted]:
    """Return the checks that surely will not start, or have had ample time to."""
    is_quiet = bool(board.unstarted) and has_gone_quiet(board)
    return [
        each for each in board.unstarted if each.is_certain or is_quiet or each.kind is Hindrance.NO_RUNNER
    ]


def _configure(board: Board, causes: tuple[Cause, ...]) -> Iterator[NextStep]:
    snapshot = board.snapshot
    if lasting_hindrances(board):
        yield NextStep(Action.CONFIGURE, Situation.WILL_NOT_START)
    if causes or board.active or snapshot.unread or awaits_merge_state(snapshot):
        return
    if snapshot.rate_limit.anonymous:
        yield NextStep(Action.CONFIGURE, Situation.NO_TOKEN)
    if snapshot.unreadable and board.verdict is not Verdict.PASSED and has_gone_quiet(board):
        yield NextStep(Action.CONFIGURE, Situation.NO_PERMISSION)


def _wait(board: Board, obstacles: tuple[Obstacle, ...], causes: tuple[Cause, ...]) -> Iterator[NextStep]:
    facts = board.snapshot.merge_facts
    if Obstacle.IN_QUEUE in obstacles:
        yield NextStep(Action.WAIT, Situation.IN_QUEUE)
    if board.active:
        yield NextStep(Action.WAIT, Situation.RUNNING)
    if from_base := _from_base(causes):
        yield NextStep(Action.WAIT, Situation.BASE_BROKEN, from_base)
    if board.snapshot.unread:
        yield CHECKING
    if not _has_all_results(board):
        yield NextStep(Action.WAIT, Situation.NOT_REPORTED)
    if facts and facts.has_auto_merge:
        yield NextStep(Action.WAIT, Situation.AUTO_MERGE)
    if Obstacle.STACK in obstacles:
        yield NextStep(Action.WAIT, Situation.STACK)
    if facts and facts.pull.can_merge and not facts.node_id:
        yield NextStep(Action.WAIT, Situation.NO_GRAPHQL)


def _has_all_results(board: Board) -> bool:
    """Return whether every check that counts has passed, given that none has failed or is running."""
    if not board.passes_required_checks or board.scoped.unmatched_globs:
        return False
    if not board.counts:
        return starts_no_check(board)
    is_green = board.verdict is not Verdict.CANCELLED and board.counts.keys() <= GREEN
    return is_green or _has_passed_the_rules(board)


def _may_merge(board: Board, obstacles: tuple[Obstacle, ...]) -> bool:
    snapshot = board.snapshot
    if not has_read_stack(snapshot):
        return False
    if board.verdict is Verdict.PASSED:
        return board.merging is not None and board.merging.state is MergeState.READY
    # Only optional checks are red, or there are no checks. What cannot be read might be neither.
    has_evidence = not snapshot.unreadable and (_has_passed_the_rules(board) or starts_no_check(board))
    is_unhindered = obstacles == (Obstacle.CHECKS_NOT_PASSED,)
    return (
        has_evidence
        and is_unhindered
        and is_ready(snapshot, passes_required_checks=board.passes_required_checks)
    )

"""Tells which causes stand in the way of a merge, and what each of them calls for."""

from collections.abc import Iterator

from ciwatch.blame.reasons import ReasonKind
from ciwatch.checks.groups import JobGroup, JobView
from ciwatch.model.identity import shards_of
from ciwatch.model.snapshot import RULES
from ciwatch.model.state import State
from ciwatch.triage.board import Board
from ciwatch.triage.causes import Cause
from ciwatch.workflow.definitions import WorkflowOf
from ciwatch.workflow.graph import may_give

_HAS_RUN = (State.RUNNING, State.PASSED, State.FAILED)
# What looks like an outage and has outlasted so many attempts needs someone to look at it.
_ATTEMPTS_FOR_AN_OUTAGE = 3
_LIKE_AN_OUTAGE = (
    ReasonKind.LOOKS_LIKE_OUTAGE,
    ReasonKind.OUTAGE_THAT_CHANGE_MAY_EXPLAIN,
    ReasonKind.LOST_RUNNER,
)


def causes_in_the_way(board: Board) -> tuple[Cause, ...]:
    """Return the causes that have stopped a required check, or may have. With none required, all count."""
    rules = board.snapshot.rules
    if not (board.causes and rules and rules.require_anything) or RULES not in board.snapshot.read:
        return board.causes
    held_up = {group.key: _held_up_in(group, board) for group in board.deciding if group.failed_or_cancelled}
    return tuple(
        cause
        for cause in board.causes
        if any(
            each.required or _may_hold_up(each, held_up[each.key.group], board) for each in cause.job_views
        )
    )


def _held_up_in(group: JobGroup, board: Board) -> list[str]:
    """Return the required checks that a failure in this group may have kept from running or passing."""
    gates = {each.key for cause in board.causes if cause.is_gate for each in cause.job_views}
    # GitHub takes a required job that was skipped for a pass.
    stopped = (each for each in group.job_views if each.state not in _HAS_RUN or each.key in gates)
    return [*board.unreported, *(each.job.name for each in stopped if each.required)]


def _may_hold_up(job_view: JobView, names: list[str], board: Board) -> bool:
    """Return whether one of these checks may need the job. Only its workflow's file can rule that out."""
    group = board.group(job_view.key.group)
    if not names or job_view.run is None or group is None:
        return False
    graph = group.graph
    if graph is None or job_view.job.name not in graph.keys:
        return True
    held = (
        key
        for key, definition in graph.definitions.items()
        if any(graph.keys.get(name) == key or may_give(definition, name) for name in names)
    )
    return any(graph.keys[job_view.job.name] in {key, *graph.upstream_of(key)} for key in held)


def workflows_to_read(board: Board) -> Iterator[WorkflowOf]:
    """Yield the files that say whether a failed job only sums up others, or holds up a required one."""
    for group in board.deciding:
        failed, run = group.failed_or_cancelled, group.run
        if failed and run and run.has_readable_file and (len(failed) > 1 or _held_up_in(group, board)):
            yield WorkflowOf(run.path)


def red_outside_scope(board: Board) -> list[JobView]:
    return [
        each
        for each in board.scoped.left_out
        if each.counts and each.state in (State.FAILED, State.CANCELLED)
    ]


def optional_failures(board: Board) -> tuple[Cause, ...]:
    in_the_way = {id(cause) for cause in causes_in_the_way(board)}
    return tuple(cause for cause in board.causes if id(cause) not in in_the_way and not cause.consequence)


def needs_fix(cause: Cause) -> bool:
    """Return whether a failure is the pull request's, or nothing explains it."""
    if not cause.is_failure or cause.blame.is_excuse or cause.is_being_judged:
        return False
    judgement = cause.judgement
    results = (judgement.worst, *judgement.of_tests.values(), *(each for each, _ in judgement.of_steps))
    looks_like_outage = all(each.blame.is_excuse or each.reason.kind in _LIKE_AN_OUTAGE for each in results)
    attempts = max((each.run.attempt for each in cause.job_views if each.run), default=0)
    return not looks_like_outage or attempts >= _ATTEMPTS_FOR_AN_OUTAGE


def is_fixed_on_base(cause: Cause) -> bool:
    """Return whether the job's latest result on the base is a pass, with no other shard failing."""
    if not cause.history or not cause.history[0].passed:
        return False
    job_view = cause.job_views[0]
    names = [job.name for job in job_view.run.jobs] if job_view.run else []
    return cause.history[0].run.state is State.PASSED or not shards_of(job_view.job.name, names)

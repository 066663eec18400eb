"""Finds why green checks may not be a pass, which needs complete and fresh answers from every source."""

from collections.abc import Iterator
from enum import Enum, auto

from ciwatch.checks.unlisted import is_loading_workflow, runs_needing_workflow
from ciwatch.model.runs import Run
from ciwatch.model.snapshot import CHECKS, RULES, STATUSES, Snapshot


class Unconfirmed(Enum):
    """A reason why green checks would not be a pass. `wording/checks.py` has the sentences."""

    TWO_HEADS = auto()
    SOURCES_NOT_READ = auto()
    PULL_NOT_READ_AGAIN = auto()
    EXPIRED = auto()
    BEHIND_THE_LIST = auto()
    CONFLICT_NOT_KNOWN = auto()
    WORKFLOW_NOT_READ = auto()
    # The only one that another poll will not clear.
    NO_PERMISSION = auto()


def unconfirmed_reasons(snapshot: Snapshot) -> Iterator[Unconfirmed]:
    """Yield each reason why green checks would not be a pass."""
    subject = snapshot.subject
    if snapshot.conflicting_head_sha:
        yield Unconfirmed.TWO_HEADS
    elif snapshot.unread:
        yield Unconfirmed.SOURCES_NOT_READ
    elif subject.rules_branch and subject.pull and subject.pull.is_open and not snapshot.is_pull_fresh:
        yield Unconfirmed.PULL_NOT_READ_AGAIN
    if snapshot.is_expired:
        yield Unconfirmed.EXPIRED
    if _lags_behind_the_list(snapshot):
        yield Unconfirmed.BEHIND_THE_LIST
    if may_hide_a_conflict(snapshot):
        yield Unconfirmed.CONFLICT_NOT_KNOWN
    if runs_awaiting_workflow(snapshot):
        yield Unconfirmed.WORKFLOW_NOT_READ
    if unconfirmed_sources(snapshot):
        yield Unconfirmed.NO_PERMISSION


def runs_awaiting_workflow(snapshot: Snapshot) -> list[Run]:
    """Return the runs for which a workflow file that the scope needs has not been read yet."""
    return [run for run in runs_needing_workflow(snapshot) if is_loading_workflow(run, snapshot)]


def unconfirmed_sources(snapshot: Snapshot) -> frozenset[str]:
    """Return the sources that the token may not read, and that GitHub has not said hold no bad news."""
    scope, pull = snapshot.scope, snapshot.subject.pull
    sources = snapshot.needed.intersection(snapshot.unreadable)
    # Nothing can stand in for the rules where they say what the scope is.
    lacks_scope = sources & {RULES} if scope.required else frozenset()
    if scope.only:
        return lacks_scope
    is_clean = bool(pull and snapshot.is_pull_fresh and pull.is_clean)
    can_merge = bool(pull and snapshot.is_pull_fresh and pull.can_merge)
    if is_clean or snapshot.is_rollup_green or (can_merge and scope.required):
        sources -= {CHECKS, STATUSES}
    # An administrator can be told "unstable" while required checks are missing.
    if is_clean or not (pull and pull.is_open):
        sources -= {RULES}
    return sources | lacks_scope


def awaits_merge_state(snapshot: Snapshot) -> bool:
    """Return whether the verdict depends on a merge state that GitHub is still working out."""
    pull = snapshot.subject.pull
    is_unknown = pull is not None and pull.is_merge_status_unknown
    return may_hide_a_conflict(snapshot) or (is_unknown and bool(unconfirmed_sources(snapshot)))


def _lags_behind_the_list(snapshot: Snapshot) -> bool:
    listed, seen = snapshot.listed_counts, snapshot.seen_counts
    if snapshot.crowded or {CHECKS, STATUSES} & set(snapshot.unreadable):
        return False
    # Outside a scope checks end all the time, and the list is always some seconds older than the poll.
    lacks_unfinished = (
        snapshot.scope.is_everything and listed.red + listed.unfinished > seen.red + seen.unfinished
    )
    return listed.red > seen.red or lacks_unfinished


def lacks_pull_request_run(snapshot: Snapshot) -> bool:
    pull = snapshot.subject.pull
    return bool(pull and pull.is_open) and all(run.event != "pull_request" for run in snapshot.runs)


def may_hide_a_conflict(snapshot: Snapshot) -> bool:
    pull = snapshot.subject.pull
    return bool(
        pull and pull.mergeable is None and not snapshot.subject.run_id and lacks_pull_request_run(snapshot)
    )

"""May this be called passed? Only on good news from every source, never for want of bad news."""

from collections.abc import Iterator

from ciwatch.checks.unlisted import is_loading_workflow, runs_to_foresee
from ciwatch.model.snapshot import CHECKS, RULES, STATUSES, Snapshot

_PERMISSIONS = {CHECKS: "Checks", STATUSES: "Commit statuses", RULES: "Contents and Metadata"}


def unconfirmed_reasons(snapshot: Snapshot) -> Iterator[str]:
    """Yield each reason why green checks would not be a pass."""
    yield from temporary_reasons(snapshot)
    if unconfirmed_sources(snapshot):
        yield missing_permissions(snapshot)


def temporary_reasons(snapshot: Snapshot) -> Iterator[str]:
    """Yield the reasons that another poll may clear."""
    subject = snapshot.subject
    if snapshot.conflicting_head_sha:
        yield f"GitHub names both {subject.sha[:7]} and {snapshot.conflicting_head_sha[:7]} as the head"
    elif unread := snapshot.needed - snapshot.read - set(snapshot.unreadable):
        yield f"not read yet: {', '.join(sorted(unread))}"
    elif subject.ruling_branch and subject.pull and subject.pull.is_open and not snapshot.is_pull_fresh:
        yield "the pull request has not been read again, and its base may have changed"
    if snapshot.is_expired:
        yield "something may have changed since the last poll"
    if _lags_behind_the_list(snapshot):
        yield "GitHub's list of pull requests shows a check that the last poll did not"
    if may_hide_a_conflict(snapshot):
        yield "GitHub has not said yet whether a merge conflict keeps the pull_request runs from starting"
    for run in runs_to_foresee(snapshot):
        if is_loading_workflow(run, snapshot):
            yield f"not read yet: {run.file}, which says what else the scope holds"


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


def missing_permissions(snapshot: Snapshot) -> str:
    """Say what the token may not read, and how to mend that."""
    sources = sorted(unconfirmed_sources(snapshot) or snapshot.unreadable)
    permissions = " and ".join(_PERMISSIONS[source] for source in sources)
    advice = "" if snapshot.scope.required else ", or name the checks that count with --only"
    return (
        f"this token may not read {' or '.join(sources)}, which may not all have passed; "
        f"use a token with the read permission for {permissions}, such as gh's own{advice}"
    )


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

"""The one place that says "passed" and "ready to merge", since a false green is our worst fault."""

from collections.abc import Sequence

from ciwatch.checks.confirmation import lacks_pull_request_run, unconfirmed_reasons
from ciwatch.checks.groups import JobGroup, run_state
from ciwatch.checks.scoping import ScopedGroups
from ciwatch.model.requests import MergeFactsOf
from ciwatch.model.runs import Origin
from ciwatch.model.snapshot import RUNS, Snapshot
from ciwatch.model.state import ACTIVE, GREEN, State, Verdict


def unreported(snapshot: Snapshot, deciding: Sequence[JobGroup]) -> tuple[str, ...]:
    """Return the required checks and workflows of an open pull request that nothing has answered."""
    pull, rules = snapshot.subject.pull, snapshot.rules
    if not pull or not pull.is_open or not rules:
        return ()
    job_views = [each for group in deciding for each in group.job_views if each.required]
    jobs = [
        *(each.job for each in job_views if each.job.origin is not Origin.PLACEHOLDER),
        *snapshot.checks,
    ]
    runs = [run for group in deciding for run in group.runs]
    missing = {check.name for check in rules.checks if not any(map(check.is_answered_by, jobs))}
    missing |= {workflow.path for workflow in rules.workflows if not any(map(workflow.is_answered_by, runs))}
    return tuple(sorted(missing))


def deciding_states(deciding: Sequence[JobGroup]) -> set[State]:
    states = {state for group in deciding for state in group.counts}
    return states | {run_state(run) for group in deciding for run in group.counted_runs}


def is_stopped_by_a_conflict(snapshot: Snapshot) -> bool:
    pull = snapshot.subject.pull
    return bool(pull and pull.conflicted) and RUNS in snapshot.read and lacks_pull_request_run(snapshot)


def is_green(states: set[State], scoped: ScopedGroups) -> bool:
    """Return whether all that was seen is green. A pass also needs that nothing went unseen."""
    return bool(states) and states <= GREEN and not (scoped.unreported or scoped.unmatched_globs)


def decide(snapshot: Snapshot, states: set[State], scoped: ScopedGroups) -> Verdict:
    """Return the verdict, given the states of all that counts."""
    if snapshot.conflicting_head_sha or snapshot.remembered_at:
        return Verdict.PENDING
    if State.FAILED in states:
        return Verdict.FAILED
    if states & ACTIVE:
        return Verdict.PENDING
    if State.BLOCKED in states or is_stopped_by_a_conflict(snapshot):
        return Verdict.BLOCKED
    if State.CANCELLED in states:
        return Verdict.CANCELLED
    return (
        Verdict.PASSED
        if is_green(states, scoped) and not any(unconfirmed_reasons(snapshot))
        else Verdict.PENDING
    )


def is_ready(snapshot: Snapshot, *, passes_required_checks: bool) -> bool:
    """Return whether the required checks have surely passed, and GitHub would merge."""
    return passes_required_checks and not any(unconfirmed_reasons(snapshot)) and would_github_merge(snapshot)


def would_github_merge(snapshot: Snapshot) -> bool:
    """Return whether two current answers say that GitHub would merge.

    One is the poll's own. The other also tells of reviews and the merge queue.
    """
    polled, facts = snapshot.subject.pull, snapshot.merge_facts
    # Only GraphQL tells whether the base has changed since the checks ran.
    if polled is None or facts is None or not facts.node_id:
        return False
    result = snapshot.fetched.get(MergeFactsOf(polled.number))
    is_current = result is not None and result.error is None and facts.pull.base_branch == polled.base_branch
    # An administrator can be told "unstable" while required checks are pending, so we must see them all.
    is_explained = facts.pull.is_clean or not snapshot.unreadable
    poll_agrees = polled.can_merge or polled.is_merge_status_unknown
    return is_current and facts.pull.can_merge and is_explained and poll_agrees

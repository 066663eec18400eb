"""The verdict. A false green is the worst fault that this product can have."""

from collections.abc import Sequence

from ciwatch.insight.doubts import doubts, lacks_pull_request_run
from ciwatch.insight.groups import Group, run_state
from ciwatch.insight.scoping import Narrowed
from ciwatch.model.runs import Origin
from ciwatch.model.snapshot import RUNS, Snapshot
from ciwatch.model.state import ACTIVE, GREEN, State, Verdict


def unreported(snapshot: Snapshot, deciding: Sequence[Group]) -> tuple[str, ...]:
    """The required checks and workflows of an open pull request that nothing has answered."""
    pull, rules = snapshot.subject.pull, snapshot.rules
    if not pull or not pull.is_open or not rules:
        return ()
    cells = [cell for group in deciding for cell in group.cells if cell.required]
    jobs = [*(cell.job for cell in cells if cell.job.origin is not Origin.PLACEHOLDER), *snapshot.checks]
    runs = [run for group in deciding for run in group.runs]
    missing = {check.name for check in rules.checks if not any(map(check.is_answered_by, jobs))}
    missing |= {workflow.path for workflow in rules.workflows if not any(map(workflow.is_answered_by, runs))}
    return tuple(sorted(missing))


def deciding_states(deciding: Sequence[Group]) -> set[State]:
    states = {state for group in deciding for state in group.counts}
    return states | {run_state(run) for group in deciding for run in group.counted_runs}


def is_stopped_by_a_conflict(snapshot: Snapshot) -> bool:
    pull = snapshot.subject.pull
    return bool(pull and pull.conflicted) and RUNS in snapshot.read and lacks_pull_request_run(snapshot)


def decide(snapshot: Snapshot, states: set[State], narrowed: Narrowed) -> Verdict:
    if snapshot.rival_head or snapshot.remembered_at:
        return Verdict.PENDING
    if State.FAILED in states:
        return Verdict.FAILED
    if states & ACTIVE:
        return Verdict.PENDING
    if State.BLOCKED in states or is_stopped_by_a_conflict(snapshot):
        return Verdict.BLOCKED
    if State.CANCELLED in states:
        return Verdict.CANCELLED
    is_green = states and states <= GREEN and not (narrowed.missing or narrowed.unmatched_globs)
    return Verdict.PASSED if is_green and not any(doubts(snapshot)) else Verdict.PENDING

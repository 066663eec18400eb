"""The verdict. A false green is the worst fault that this product can have."""

from collections.abc import Sequence

from ciwatch.insight.groups import Group, run_state, satisfies
from ciwatch.model.runs import Origin
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import ACTIVE, State, Verdict


def unreported(snapshot: Snapshot, deciding: Sequence[Group]) -> tuple[str, ...]:
    """The required checks of an open pull request that nothing has answered."""
    pull = snapshot.subject.pull
    if not pull or not pull.is_open or not snapshot.requirements:
        return ()
    jobs = [
        cell.job
        for group in deciding
        for cell in group.cells
        if cell.required and cell.job.origin is not Origin.PLACEHOLDER
    ]
    jobs += snapshot.checks
    missing = {each.name for each in snapshot.requirements if not any(satisfies(job, each) for job in jobs)}
    return tuple(sorted(missing))


def deciding_states(deciding: Sequence[Group]) -> set[State]:
    states = {state for group in deciding for state in group.counts}
    return states | {run_state(group.run) for group in deciding if group.run}


def decide(snapshot: Snapshot, states: set[State], missing: Sequence[str]) -> Verdict:
    if State.FAILED in states:
        return Verdict.FAILED
    if states & ACTIVE:
        return Verdict.PENDING
    if State.BLOCKED in states:
        return Verdict.BLOCKED
    if State.CANCELLED in states:
        return Verdict.CANCELLED
    if (
        not states
        or missing
        or states & {State.UNKNOWN, State.EXPECTED}
        or snapshot.loading
        or snapshot.failing
    ):
        return Verdict.PENDING
    return Verdict.PASSED

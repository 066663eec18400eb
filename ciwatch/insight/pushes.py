"""What the last push fixed and broke."""

from collections.abc import Sequence

from ciwatch.insight.groups import Cell, Group
from ciwatch.insight.lanes import lanes
from ciwatch.insight.past import PAST_JOBS
from ciwatch.model.details import Details
from ciwatch.model.identity import keyed
from ciwatch.model.runs import Origin, Run
from ciwatch.model.state import State
from ciwatch.model.topics import EARLIER_PUSHES
from ciwatch.model.values import Value


class SincePush(Value):
    sha: str
    fixed: tuple[Cell, ...]
    still_failing: tuple[Cell, ...]
    newly_failing: tuple[Cell, ...]
    # How many of its failures have no result on this commit.
    undecided: int


def red_runs_of_last_push(head: str, details: Details) -> tuple[str, list[Run]]:
    """A push whose runs were all cancelled, as by the next one, tells nothing and is passed over."""
    earlier = details.found(EARLIER_PUSHES, head) or ()
    telling = (run.sha for run in earlier if run.state in (State.PASSED, State.FAILED))
    sha = next(telling, earlier[0].sha if earlier else "")
    latest = (lane.run for lane in lanes(run for run in earlier if run.sha == sha))
    return sha, [run for run in latest if run.state not in (State.PASSED, State.SKIPPED)]


def since_last_push(groups: Sequence[Group], head: str, details: Details) -> SincePush | None:
    sha, red = red_runs_of_last_push(head, details)
    runs = [details.found(PAST_JOBS, run) for run in red]
    if not sha or not all(runs):
        return None
    failed_then = {
        (run.workflow_id, run.event, key.name, key.occurrence)
        for run in filter(None, runs)
        for key, job in keyed(run.jobs)
        if job.state is State.FAILED
    }
    fixed: list[Cell] = []
    still: list[Cell] = []
    newly: list[Cell] = []
    for cell in (cell for group in groups for cell in (group.cells if failed_then else group.troubled)):
        if cell.run is None or cell.job.origin is not Origin.JOB or not cell.counts:
            continue
        had_failed = (cell.run.workflow_id, cell.run.event, cell.key.name, cell.key.occurrence) in failed_then
        if cell.state is State.FAILED:
            (still if had_failed else newly).append(cell)
        elif cell.state is State.PASSED and had_failed:
            fixed.append(cell)
    return SincePush(
        sha, tuple(fixed), tuple(still), tuple(newly), len(failed_then) - len(fixed) - len(still)
    )

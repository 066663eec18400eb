"""A snapshot, understood: its groups of cells, the verdict and the causes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from ciwatch.insight.causes import Cause, find_causes
from ciwatch.insight.deciding import Lane, deciding_ids, lanes
from ciwatch.insight.groups import Cell, Group, checks_group, run_group
from ciwatch.insight.verdict import decide, deciding_states, unreported
from ciwatch.model.details import Details, found
from ciwatch.model.runs import Origin, Run
from ciwatch.model.snapshot import JobKey, Snapshot
from ciwatch.model.state import ACTIVE, State, Verdict

_FEW_RUNS = 5


@dataclass(frozen=True, eq=False)
class Board:
    """Compared by identity, which makes it a cheap key for what is worked out from it."""

    snapshot: Snapshot
    # Deciding runs, the other checks, then runs that merely share the commit.
    groups: tuple[Group, ...]
    verdict: Verdict
    # Something deciding is queued or running.
    active: bool
    unreported: tuple[str, ...]

    @property
    def details(self) -> Details:
        return self.snapshot.details

    @cached_property
    def deciding(self) -> tuple[Group, ...]:
        return tuple(group for group in self.groups if group.deciding)

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        """The deciding ones."""
        return tuple(group.run for group in self.deciding if group.run)

    @cached_property
    def counts(self) -> Counter[State]:
        return sum((group.counts for group in self.deciding), Counter())

    @cached_property
    def causes(self) -> tuple[Cause, ...]:
        return find_causes(self.deciding, self.details)

    @cached_property
    def cause_of(self) -> Mapping[JobKey, Cause]:
        return {cell.key: cause for cause in self.causes for cell in cause.cells}

    def cells(self) -> Iterator[Cell]:
        """The deciding ones."""
        return (cell for group in self.deciding for cell in group.cells)

    def group(self, key: str) -> Group | None:
        return next((group for group in self.groups if group.key == key), None)

    def cell(self, key: JobKey) -> Cell | None:
        group = self.group(key.group)
        return group.cell(key) if group else None


def assess(snapshot: Snapshot, previous: Board | None = None) -> Board:
    """`previous` only saves work: groups that nothing has touched are taken over from it."""
    standing = sorted(
        lanes(snapshot.runs), key=lambda lane: (lane.run.workflow.casefold(), lane.run.event, lane.run.id)
    )
    deciding = deciding_ids(snapshot, [lane.run for lane in standing])
    shared = Counter((lane.run.workflow_id, lane.run.event) for lane in standing)
    seen: Counter[tuple[int, str]] = Counter()
    # Down a screen of many workflows, the same event again and again only takes the room of their jobs.
    names_event = len(standing) <= _FEW_RUNS or len({lane.run.event for lane in standing}) > 1
    groups = []
    for lane in standing:
        run = lane.run
        identity = (run.workflow_id, run.event)
        key = f"{run.workflow_id} {run.event} {seen[identity]}"
        seen[identity] += 1
        title = _title(run, names_event=names_event) + (f" · {run.branch}" if shared[identity] > 1 else "")
        title += "" if run.id in deciding else " · not deciding"
        group = _reusable(previous, key, title, lane, snapshot) if previous else None
        if group is None:
            group = run_group(key, title, run, snapshot.details, snapshot.requirements)
            group = replace(group, deciding=run.id in deciding, older=lane.older)
        groups.append(group)
    own = [group for group in groups if group.deciding]
    missing = unreported(snapshot, own)
    foreseen = {
        cell.job.name
        for group in own
        if group.graph
        for cell in group.cells
        if cell.job.origin is Origin.PLACEHOLDER
    }
    # A check looks unreported for as long as the lists that could hold it are on their way.
    expected = (
        [] if snapshot.loading and not snapshot.polls else [name for name in missing if name not in foreseen]
    )
    checks = checks_group(snapshot.checks, expected, snapshot.requirements)
    if checks.cells:
        own.append(checks)
    states = deciding_states(own)
    return Board(
        snapshot,
        (*own, *(group for group in groups if not group.deciding)),
        decide(snapshot, states, missing),
        bool(states & ACTIVE),
        missing,
    )


def _title(run: Run, *, names_event: bool) -> str:
    attempt = f" · attempt {run.attempt}" if run.attempt > 1 else ""
    return f"{run.workflow} #{run.number}" + f" · {run.event}" * names_event + attempt


def _reusable(previous: Board, key: str, title: str, lane: Lane, snapshot: Snapshot) -> Group | None:
    group, before, now = previous.group(key), previous.details, snapshot.details
    if group is None or group.run is not lane.run or group.title != title or group.older != lane.older:
        return None
    sources = [(cell.source or cell.job).id for cell in group.troubled]
    unchanged = (
        previous.snapshot.requirements == snapshot.requirements
        and (lane.run.attempt == 1 or before.attempts is now.attempts)
        and before.workflows.get(lane.run.path) is now.workflows.get(lane.run.path)
        and all(before.annotations.get(source) is now.annotations.get(source) for source in sources)
    )
    return group if unchanged else None


def versions(group: Group) -> list[tuple[Run, int]]:
    """Each attempt of the run and of the older runs on the commit, the present one first."""
    runs = (group.run, *group.older) if group.run else ()
    return [(run, attempt) for run in runs for attempt in range(run.attempt, 0, -1)]


def earlier_version(board: Board, group: Group, run: Run, attempt: int) -> Group | None:
    """The group as it was in another attempt or run, once those jobs are loaded. It decides nothing."""
    jobs = found(board.details.attempts, (run.id, attempt))
    if jobs is None:
        return None
    if attempt < run.attempt:
        # Nothing but its jobs is known of a past attempt. Copies were created when it began.
        began = min((job.created_at for job in jobs if job.created_at), default=None)
        worst = [
            state for state in (State.FAILED, State.CANCELLED) if any(job.state is state for job in jobs)
        ]
        state = worst[0] if worst else State.PASSED if jobs else State.SKIPPED
        run = replace(
            run, attempt=attempt, state=state, completed=True, conclusion="", started_at=began, gates=()
        )
        run = replace(run, url=f"{run.url}/attempts/{attempt}")
    run = replace(run, jobs=jobs, jobs_loaded=True)
    title = f"{run.workflow} #{run.number} · attempt {attempt} · history"
    return replace(
        run_group(group.key, title, run, board.details, board.snapshot.requirements), deciding=False
    )

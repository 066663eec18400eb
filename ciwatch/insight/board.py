"""A snapshot, understood: its groups of cells, the verdict and the causes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from ciwatch.insight.blame.judgement import Judgement
from ciwatch.insight.blame.ruling import Blame, Ruling
from ciwatch.insight.broken_tests import BrokenTest, broken_tests
from ciwatch.insight.causes import Cause, Judged, find_causes
from ciwatch.insight.executions import joined
from ciwatch.insight.groups import OTHER_CHECKS, Cell, Group, checks_group, run_group
from ciwatch.insight.lanes import Lane, deciding_ids, lanes
from ciwatch.insight.merging import Merging, merging, was_ejected
from ciwatch.insight.pushes import SincePush, since_last_push
from ciwatch.insight.scoping import Narrowed, narrow
from ciwatch.insight.superseded import made_up_for
from ciwatch.insight.verdict import decide, deciding_states, unreported
from ciwatch.model.details import Details, NotedDetails
from ciwatch.model.identity import JobKey
from ciwatch.model.rules import Rules
from ciwatch.model.runs import Origin, Run
from ciwatch.model.scope import Scope
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import ACTIVE, GREEN, State, Verdict
from ciwatch.model.topics import ATTEMPTS, EARLIER_PUSHES, QUEUE_RUNS
from ciwatch.model.values import Value, replace

_FEW_RUNS = 5
_QUEUE = "merge queue"


class Board(Value, eq=False, dict=True):
    """Compared by identity, which makes it a cheap key for what is worked out from it."""

    snapshot: Snapshot
    # Deciding runs, the other checks, then runs that merely share the commit.
    groups: tuple[Group, ...]
    verdict: Verdict
    # Something deciding is queued or running.
    active: bool
    narrowed: Narrowed
    # The groups of the deciding runs, before the scope has narrowed them.
    unscoped: tuple[Group, ...]
    # By run id, each run's own group, for the next board to take over.
    of_runs: Mapping[int, "_RunGroup"]
    judged: Judged

    @property
    def unreported(self) -> tuple[str, ...]:
        return self.narrowed.missing

    @property
    def details(self) -> Details:
        return self.snapshot.details

    @cached_property
    def deciding(self) -> tuple[Group, ...]:
        return tuple(group for group in self.groups if group.deciding)

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        """The deciding ones."""
        return tuple(run for group in self.deciding for run in group.runs)

    @cached_property
    def counts(self) -> Counter[State]:
        return Counter(state for group in self.deciding for state in group.counts.elements())

    @cached_property
    def causes(self) -> tuple[Cause, ...]:
        return find_causes(self.deciding, self.snapshot, self.judged)

    @cached_property
    def tests(self) -> tuple[BrokenTest, ...]:
        return broken_tests(self.causes)

    @cached_property
    def merge_commit(self) -> str | None:
        """What the pull request's runs checked out, if a log has said so. Their line numbers are its own."""
        merges = (cause.finding.excerpt.merge for cause in self.causes if cause.finding.excerpt)
        return next((each.commit for each in merges if each and each.head == self.snapshot.subject.sha), None)

    @cached_property
    def since_last_push(self) -> SincePush | None:
        return since_last_push(self.deciding, self.snapshot.subject.sha, self.details)

    @cached_property
    def cause_of(self) -> Mapping[JobKey, Cause]:
        return {cell.key: cause for cause in (*self.causes, *self.queue_causes) for cell in cause.cells}

    @cached_property
    def merging(self) -> Merging | None:
        return merging(self.snapshot, self.verdict, has_met_rules=self._has_met_rules())

    def _has_met_rules(self) -> bool:
        """Return whether the verdict is a pass, and the required checks outside its scope are green too."""
        if self.snapshot.scope.is_everything or self.verdict is not Verdict.PASSED:
            return self.verdict is Verdict.PASSED
        required = _narrowed(self.unscoped, replace(self.snapshot, scope=Scope(required=True)))
        return not required.missing and deciding_states(required.groups) <= GREEN

    @cached_property
    def queue_groups(self) -> tuple[Group, ...]:
        return tuple(group for group in self.groups if group.key.startswith(_QUEUE))

    @cached_property
    def queue_causes(self) -> tuple[Cause, ...]:
        """The queue tests other pull requests along with this one, so these get no blame."""
        snapshot = replace(self.snapshot, subject=replace(self.snapshot.subject, pull=None))
        unjudged = Judgement(Ruling(Blame.UNKNOWN, "it failed in the merge queue"))
        causes = find_causes(self.queue_groups, snapshot, {}) if self.queue_groups else ()
        return tuple(
            replace(cause, judgement=unjudged, evidence=None) for cause in causes if cause.is_failure
        )

    def cells(self) -> Iterator[Cell]:
        """The deciding ones."""
        return (cell for group in self.deciding for cell in group.cells)

    def group(self, key: str) -> Group | None:
        return self._by_key.get(key)

    @cached_property
    def _by_key(self) -> Mapping[str, Group]:
        return {group.key: group for group in self.groups}

    def cell(self, key: JobKey) -> Cell | None:
        group = self.group(key.group)
        return group.cell(key) if group else None


def assess(snapshot: Snapshot, previous: Board | None = None) -> Board:
    """`previous` only saves work: the groups of runs that nothing has touched are taken over from it."""
    all_lanes = sorted(
        lanes(snapshot.runs), key=lambda lane: (lane.run.workflow.casefold(), lane.run.event, lane.run.id)
    )
    deciding = deciding_ids(snapshot, [lane.run for lane in all_lanes])
    superseded = made_up_for(snapshot.runs, snapshot.details)
    of_runs: dict[int, _RunGroup] = {}
    groups = []
    for lane, key, place in _named(all_lanes):
        rest = lanes(run for run in lane.contributors if run.id not in superseded)
        decides = lane.run.id in deciding and bool(rest)
        runs = rest[0].contributors if rest else (lane.run,)
        for run in runs:
            attempt = f" · attempt {run.attempt}" if run.attempt > 1 else ""
            title = f"{run.workflow} #{run.number}{place}{attempt}" + ("" if decides else " · not deciding")
            before = previous.of_runs.get(run.id) if previous else None
            of_runs[run.id] = _of_run(key, title, run, snapshot, before)
        group = joined([of_runs[run.id].group for run in runs])
        older = tuple(run for run in (lane.run, *lane.older) if run is not runs[0])
        groups.append(group if decides and not older else replace(group, deciding=decides, older=older))
    unscoped = tuple(group for group in groups if group.deciding)
    narrowed = _narrowed(unscoped, snapshot)
    states = deciding_states(narrowed.groups)
    apart = [*_in_the_merge_queue(snapshot), *(group for group in groups if not group.deciding)]
    verdict = decide(snapshot, states, narrowed)
    judged = previous.judged if previous and previous.snapshot.subject == snapshot.subject else {}
    return Board(
        snapshot,
        (*narrowed.groups, *apart),
        verdict,
        bool(states & ACTIVE),
        narrowed,
        unscoped,
        of_runs,
        judged,
    )


def _in_the_merge_queue(snapshot: Snapshot) -> Iterator[Group]:
    facts = snapshot.merge_facts
    if facts and (facts.queue_position is not None or was_ejected(facts, snapshot)):
        for run in snapshot.details.found(QUEUE_RUNS, facts.pull.number) or ():
            title = f"Merge queue · {run.workflow} #{run.number}"
            yield replace(
                run_group(f"{_QUEUE} {run.workflow_id}", title, run, snapshot.details, None), deciding=False
            )


def _named(all_lanes: list[Lane]) -> Iterator[tuple[Lane, str, str]]:
    """Each with its group's key, and what its title needs to tell it from the others."""
    shared = Counter((lane.run.workflow_id, lane.run.event) for lane in all_lanes)
    seen: Counter[tuple[int, str]] = Counter()
    # Down a screen of many workflows, the same event again and again only takes the room of their jobs.
    names_event = len(all_lanes) <= _FEW_RUNS or len({lane.run.event for lane in all_lanes}) > 1
    for lane in all_lanes:
        run = lane.run
        identity = (run.workflow_id, run.event)
        place = (f" · {run.event}" if names_event else "") + (
            f" · {run.branch}" if shared[identity] > 1 else ""
        )
        yield lane, f"{run.workflow_id} {run.event} {seen[identity]}", place
        seen[identity] += 1


def _narrowed(of_lanes: Sequence[Group], snapshot: Snapshot) -> Narrowed:
    """With the other checks, and the required ones that are still to come, as a last group."""
    cells = [cell for group in of_lanes for cell in group.cells]
    in_runs = {cell.job.id for cell in cells if cell.job.origin is Origin.CHECK}
    others = checks_group((each for each in snapshot.checks if each.id not in in_runs), (), snapshot.rules)
    narrowed = narrow([*of_lanes, others], unreported(snapshot, of_lanes), snapshot)
    groups = [group for group in narrowed.groups if group.key != OTHER_CHECKS]
    foreseen = {cell.job.name for group in groups for cell in group.cells if cell.state is State.EXPECTED}
    # A check looks unreported for as long as the lists that could hold it are on their way.
    expected = [name for name in narrowed.missing if name not in foreseen] if snapshot.polls else []
    checks = [cell.job for group in narrowed.groups if group.key == OTHER_CHECKS for cell in group.cells]
    others = checks_group(checks, expected, snapshot.rules)
    return replace(narrowed, groups=(*groups, others) if others.cells else tuple(groups))


class _RunGroup(Value):
    """A run's own group, with all that it was made from."""

    group: Group
    rules: Rules | None
    details: NotedDetails


def _of_run(key: str, title: str, run: Run, snapshot: Snapshot, before: _RunGroup | None) -> _RunGroup:
    if (
        before
        and before.group.run is run
        and (before.group.key, before.group.title, before.rules) == (key, title, snapshot.rules)
        and before.details.still_hold_in(snapshot.details)
    ):
        return before
    details = NotedDetails(snapshot.details)
    return _RunGroup(run_group(key, title, run, details, snapshot.rules), snapshot.rules, details)


def versions(board: Board, group: Group) -> list[tuple[Run, int]]:
    """Each attempt of the run, of the older runs on the commit, and of earlier pushes, latest first."""
    if (latest := group.run) is None:
        return []
    earlier = board.details.found(EARLIER_PUSHES, latest.sha) or ()
    runs = (
        latest,
        *group.older,
        *(run for run in earlier if (run.workflow_id, run.event) == (latest.workflow_id, latest.event)),
    )
    return [(run, attempt) for run in runs for attempt in range(run.attempt, 0, -1)]


def earlier_version(board: Board, group: Group, run: Run, attempt: int) -> Group | None:
    """The group as it was in another attempt or run, once those jobs are loaded. It decides nothing."""
    jobs = board.details.found(ATTEMPTS, (run.id, attempt))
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
            run, attempt=attempt, state=state, completed=True, conclusion="", started_at=began, gates=None
        )
        run = replace(run, url=f"{run.url}/attempts/{attempt}")
    run = replace(run, jobs=jobs, jobs_loaded=True)
    push = "" if run.sha == board.snapshot.subject.sha else f" · push {run.sha[:7]}"
    title = f"{run.workflow} #{run.number} · attempt {attempt}{push} · history"
    return replace(run_group(group.key, title, run, board.details, board.snapshot.rules), deciding=False)

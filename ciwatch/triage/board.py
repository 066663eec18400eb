"""A snapshot, understood: its groups of cells, the verdict and the causes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from ciwatch.blame.judgement import Judgement
from ciwatch.blame.ruling import Blame, BlameResult
from ciwatch.checks.executions import joined
from ciwatch.checks.groups import OTHER_CHECKS, JobGroup, JobView, checks_group, run_group
from ciwatch.checks.scoping import Narrowed, narrow
from ciwatch.checks.series import RunSeries, deciding_ids, run_series
from ciwatch.checks.superseded import superseded_run_ids
from ciwatch.checks.verdict import decide, deciding_states, unreported
from ciwatch.model.fetched import FetchResults, NotedDetails
from ciwatch.model.identity import JobKey
from ciwatch.model.rules import Rules
from ciwatch.model.runs import Origin, Run
from ciwatch.model.scope import Scope
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import ACTIVE, GREEN, State, Verdict
from ciwatch.model.topics import ATTEMPTS, EARLIER_PUSHES, QUEUE_RUNS
from ciwatch.model.values import Value, replace
from ciwatch.triage.broken_tests import BrokenTest, broken_tests
from ciwatch.triage.causes import Cause, Judged, find_causes
from ciwatch.triage.merging import Merging, merging, was_ejected
from ciwatch.triage.pushes import SincePush, since_last_push

_FEW_RUNS = 5
_QUEUE = "merge queue"


class Board(Value, eq=False, dict=True):
    """Compared by identity, which makes it a cheap key for what is worked out from it."""

    snapshot: Snapshot
    # Deciding runs, the other checks, then runs that merely share the commit.
    groups: tuple[JobGroup, ...]
    verdict: Verdict
    # Something deciding is queued or running.
    active: bool
    narrowed: Narrowed
    # The groups of the deciding runs, before the scope has narrowed them.
    unscoped: tuple[JobGroup, ...]
    # By run id, each run's own group, for the next board to take over.
    of_runs: Mapping[int, "_RunGroup"]
    judged: Judged

    @property
    def unreported(self) -> tuple[str, ...]:
        return self.narrowed.missing

    @property
    def fetched(self) -> FetchResults:
        return self.snapshot.fetched

    @cached_property
    def deciding(self) -> tuple[JobGroup, ...]:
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
        return since_last_push(self.deciding, self.snapshot.subject.sha, self.fetched)

    @cached_property
    def cause_of(self) -> Mapping[JobKey, Cause]:
        return {
            job_view.key: cause
            for cause in (*self.causes, *self.queue_causes)
            for job_view in cause.job_views
        }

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
    def queue_groups(self) -> tuple[JobGroup, ...]:
        return tuple(group for group in self.groups if group.key.startswith(_QUEUE))

    @cached_property
    def queue_causes(self) -> tuple[Cause, ...]:
        """The queue tests other pull requests along with this one, so these get no blame."""
        snapshot = replace(self.snapshot, subject=replace(self.snapshot.subject, pull=None))
        unjudged = Judgement(BlameResult(Blame.UNKNOWN, "it failed in the merge queue"))
        causes = find_causes(self.queue_groups, snapshot, {}) if self.queue_groups else ()
        return tuple(
            replace(cause, judgement=unjudged, evidence=None) for cause in causes if cause.is_failure
        )

    def job_views(self) -> Iterator[JobView]:
        """The deciding ones."""
        return (job_view for group in self.deciding for job_view in group.job_views)

    def group(self, key: str) -> JobGroup | None:
        return self._by_key.get(key)

    @cached_property
    def _by_key(self) -> Mapping[str, JobGroup]:
        return {group.key: group for group in self.groups}

    def job_view(self, key: JobKey) -> JobView | None:
        group = self.group(key.group)
        return group.job_view(key) if group else None


def assess(snapshot: Snapshot, previous: Board | None = None) -> Board:
    """`previous` only saves work: the groups of runs that nothing has touched are taken over from it."""
    all_series = sorted(
        run_series(snapshot.runs),
        key=lambda series: (series.run.workflow.casefold(), series.run.event, series.run.id),
    )
    deciding = deciding_ids(snapshot, [series.run for series in all_series])
    superseded = superseded_run_ids(snapshot.runs, snapshot.fetched)
    of_runs: dict[int, _RunGroup] = {}
    groups = []
    for series, key, place in _named(all_series):
        rest = run_series(run for run in series.contributors if run.id not in superseded)
        decides = series.run.id in deciding and bool(rest)
        runs = rest[0].contributors if rest else (series.run,)
        for run in runs:
            attempt = f" · attempt {run.attempt}" if run.attempt > 1 else ""
            title = f"{run.workflow} #{run.number}{place}{attempt}" + ("" if decides else " · not deciding")
            before = previous.of_runs.get(run.id) if previous else None
            of_runs[run.id] = _of_run(key, title, run, snapshot, before)
        group = joined([of_runs[run.id].group for run in runs])
        older = tuple(run for run in (series.run, *series.older) if run is not runs[0])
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


def _in_the_merge_queue(snapshot: Snapshot) -> Iterator[JobGroup]:
    facts = snapshot.merge_facts
    if facts and (facts.queue_position is not None or was_ejected(facts, snapshot)):
        for run in snapshot.fetched.found(QUEUE_RUNS, facts.pull.number) or ():
            title = f"Merge queue · {run.workflow} #{run.number}"
            yield replace(
                run_group(f"{_QUEUE} {run.workflow_id}", title, run, snapshot.fetched, None), deciding=False
            )


def _named(all_series: list[RunSeries]) -> Iterator[tuple[RunSeries, str, str]]:
    """Each with its group's key, and what its title needs to tell it from the others."""
    shared = Counter((series.run.workflow_id, series.run.event) for series in all_series)
    seen: Counter[tuple[int, str]] = Counter()
    # Down a screen of many workflows, the same event again and again only takes the room of their jobs.
    names_event = len(all_series) <= _FEW_RUNS or len({series.run.event for series in all_series}) > 1
    for series in all_series:
        run = series.run
        identity = (run.workflow_id, run.event)
        place = (f" · {run.event}" if names_event else "") + (
            f" · {run.branch}" if shared[identity] > 1 else ""
        )
        yield series, f"{run.workflow_id} {run.event} {seen[identity]}", place
        seen[identity] += 1


def _narrowed(of_series: Sequence[JobGroup], snapshot: Snapshot) -> Narrowed:
    """With the other checks, and the required ones that are still to come, as a last group."""
    job_views = [job_view for group in of_series for job_view in group.job_views]
    in_runs = {job_view.job.id for job_view in job_views if job_view.job.origin is Origin.CHECK}
    others = checks_group((each for each in snapshot.checks if each.id not in in_runs), (), snapshot.rules)
    narrowed = narrow([*of_series, others], unreported(snapshot, of_series), snapshot)
    groups = [group for group in narrowed.groups if group.key != OTHER_CHECKS]
    foreseen = {
        job_view.job.name
        for group in groups
        for job_view in group.job_views
        if job_view.state is State.EXPECTED
    }
    # A check looks unreported for as long as the lists that could hold it are on their way.
    expected = [name for name in narrowed.missing if name not in foreseen] if snapshot.polls else []
    checks = [
        job_view.job for group in narrowed.groups if group.key == OTHER_CHECKS for job_view in group.job_views
    ]
    others = checks_group(checks, expected, snapshot.rules)
    return replace(narrowed, groups=(*groups, others) if others.job_views else tuple(groups))


class _RunGroup(Value):
    """A run's own group, with all that it was made from."""

    group: JobGroup
    rules: Rules | None
    fetched: NotedDetails


def _of_run(key: str, title: str, run: Run, snapshot: Snapshot, before: _RunGroup | None) -> _RunGroup:
    if (
        before
        and before.group.run is run
        and (before.group.key, before.group.title, before.rules) == (key, title, snapshot.rules)
        and before.fetched.still_hold_in(snapshot.fetched)
    ):
        return before
    fetched = NotedDetails(snapshot.fetched)
    return _RunGroup(run_group(key, title, run, fetched, snapshot.rules), snapshot.rules, fetched)


def versions(board: Board, group: JobGroup) -> list[tuple[Run, int]]:
    """Each attempt of the run, of the older runs on the commit, and of earlier pushes, latest first."""
    if (latest := group.run) is None:
        return []
    earlier = board.fetched.found(EARLIER_PUSHES, latest.sha) or ()
    runs = (
        latest,
        *group.older,
        *(run for run in earlier if (run.workflow_id, run.event) == (latest.workflow_id, latest.event)),
    )
    return [(run, attempt) for run in runs for attempt in range(run.attempt, 0, -1)]


def earlier_version(board: Board, group: JobGroup, run: Run, attempt: int) -> JobGroup | None:
    """The group as it was in another attempt or run, once those jobs are loaded. It decides nothing."""
    jobs = board.fetched.found(ATTEMPTS, (run.id, attempt))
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
    return replace(run_group(group.key, title, run, board.fetched, board.snapshot.rules), deciding=False)

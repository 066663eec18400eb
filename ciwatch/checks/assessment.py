"""Turns a snapshot into groups of jobs and a verdict."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

from ciwatch.checks.executions import merge_series
from ciwatch.checks.groups import OTHER_CHECKS, JobGroup, JobView, checks_group, results_read_by, run_group
from ciwatch.checks.scoping import ScopedGroups, apply_scope
from ciwatch.checks.series import RunSeries, deciding_ids, run_series
from ciwatch.checks.superseded import superseded_run_ids
from ciwatch.checks.verdict import decide, deciding_states, unreported
from ciwatch.model.fetched import FetchResult, FetchResults
from ciwatch.model.rules import Rules
from ciwatch.model.runs import Origin, Run
from ciwatch.model.scope import Scope
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import ACTIVE, GREEN, State, Verdict
from ciwatch.model.values import Value, replace

# With more series than this, a title names the event only if the events differ.
_FEW_RUNS = 5


class _CachedGroup(Value):
    """One run's group, with the inputs that it was made from."""

    group: JobGroup
    rules: Rules | None
    results: list[FetchResult[Any] | None]


class Assessment(Value, eq=False, dict=True, weakref=True):
    """A snapshot's groups of jobs and its verdict. It is compared by identity, so it is a cheap cache key."""

    snapshot: Snapshot
    # The groups that make the verdict: those of the runs, and then the other checks.
    deciding: tuple[JobGroup, ...]
    # The groups of runs that merely share the commit.
    not_deciding: tuple[JobGroup, ...]
    verdict: Verdict
    # Whether anything that counts towards the verdict is queued or running.
    active: bool
    scoped: ScopedGroups
    # The groups of the deciding runs, before the scope has narrowed them.
    unscoped: tuple[JobGroup, ...]
    # By run id, for the next assessment to reuse.
    cached_groups: Mapping[int, _CachedGroup]

    @classmethod
    def of(cls, snapshot: Snapshot, previous: "Assessment | None" = None) -> Self:
        """Assess a snapshot. `previous` only saves work on the runs that have not changed."""
        groups, cached = _groups_of_runs(snapshot, previous.cached_groups if previous else {})
        unscoped = tuple(group for group in groups if group.deciding)
        scoped = _scoped_with_checks(unscoped, snapshot)
        states = deciding_states(scoped.groups)
        return cls(
            snapshot,
            deciding=scoped.groups,
            not_deciding=tuple(group for group in groups if not group.deciding),
            verdict=decide(snapshot, states, scoped),
            active=bool(states & ACTIVE),
            scoped=scoped,
            unscoped=unscoped,
            cached_groups=cached,
        )

    @property
    def fetched(self) -> FetchResults:
        return self.snapshot.fetched

    @property
    def unreported(self) -> tuple[str, ...]:
        """The required checks in the scope that have not reported."""
        return self.scoped.unreported

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        """The runs that make the verdict."""
        return tuple(run for group in self.deciding for run in group.runs)

    @cached_property
    def counts(self) -> Counter[State]:
        """How many of the jobs that make the verdict are in each state."""
        return Counter(state for group in self.deciding for state in group.counts.elements())

    def job_views(self) -> Iterator[JobView]:
        """Yield the jobs that make the verdict."""
        return (each for group in self.deciding for each in group.job_views)

    @cached_property
    def passes_required_checks(self) -> bool:
        """Whether all required checks are green, also those outside the scope."""
        if self.snapshot.scope.is_everything and self.verdict is Verdict.PASSED:
            return True
        required = _scoped_with_checks(self.unscoped, replace(self.snapshot, scope=Scope(required=True)))
        return not required.unreported and deciding_states(required.groups) <= GREEN


def _groups_of_runs(
    snapshot: Snapshot, previous: Mapping[int, _CachedGroup]
) -> tuple[list[JobGroup], dict[int, _CachedGroup]]:
    """Return one group for each series of runs, and each single run's group for the next time."""
    all_series = run_series(snapshot.runs)
    all_series.sort(key=lambda series: (series.run.workflow.casefold(), series.run.event, series.run.id))
    deciding = deciding_ids(snapshot, [series.run for series in all_series])
    superseded = superseded_run_ids(snapshot.runs, snapshot.fetched)
    groups, cached = [], {}
    for series, key, suffix in _keys_and_suffixes(all_series):
        unsuperseded = run_series(run for run in series.contributors if run.id not in superseded)
        decides = series.run.id in deciding and bool(unsuperseded)
        runs = unsuperseded[0].contributors if unsuperseded else (series.run,)
        for run in runs:
            attempt = f" · attempt {run.attempt}" if run.attempt > 1 else ""
            title = f"{run.workflow} #{run.number}{suffix}{attempt}" + ("" if decides else " · not deciding")
            cached[run.id] = _group_of_run(key, title, run, snapshot, previous.get(run.id))
        group = merge_series([cached[run.id].group for run in runs])
        older = tuple(run for run in (series.run, *series.older) if run is not runs[0])
        groups.append(group if decides and not older else replace(group, deciding=decides, older=older))
    return groups, cached


def _keys_and_suffixes(all_series: list[RunSeries]) -> Iterator[tuple[RunSeries, str, str]]:
    """Yield each series with its group's key, and what its title needs to differ from the others'."""
    series_count = Counter((series.run.workflow_id, series.run.event) for series in all_series)
    seen: Counter[tuple[int, str]] = Counter()
    should_show_event = len(all_series) <= _FEW_RUNS or len({series.run.event for series in all_series}) > 1
    for series in all_series:
        run = series.run
        identity = (run.workflow_id, run.event)
        event = f" · {run.event}" if should_show_event else ""
        branch = f" · {run.branch}" if series_count[identity] > 1 else ""
        yield series, f"{run.workflow_id} {run.event} {seen[identity]}", event + branch
        seen[identity] += 1


def _group_of_run(
    key: str, title: str, run: Run, snapshot: Snapshot, cached: _CachedGroup | None
) -> _CachedGroup:
    if (
        cached
        and cached.group.run is run
        and (cached.group.key, cached.group.title, cached.rules) == (key, title, snapshot.rules)
        and cached.results == results_read_by(cached.group, run, snapshot.fetched)
    ):
        return cached
    group = run_group(key, title, run, snapshot.fetched, snapshot.rules)
    return _CachedGroup(group, snapshot.rules, results_read_by(group, run, snapshot.fetched))


def _scoped_with_checks(of_runs: Sequence[JobGroup], snapshot: Snapshot) -> ScopedGroups:
    """Apply the scope, and add a last group for the other checks and the required ones still to come."""
    jobs = (each.job for group in of_runs for each in group.job_views)
    posted_in_runs = {job.id for job in jobs if job.origin is Origin.CHECK}
    checks = [each for each in snapshot.checks if each.id not in posted_in_runs]
    scoped = apply_scope(
        [*of_runs, checks_group(checks, (), snapshot.rules)], unreported(snapshot, of_runs), snapshot
    )
    groups = [group for group in scoped.groups if group.key != OTHER_CHECKS]
    checks = [each.job for group in scoped.groups if group.key == OTHER_CHECKS for each in group.job_views]
    others = checks_group(checks, _still_expected(scoped, groups) if snapshot.polls else [], snapshot.rules)
    return replace(scoped, groups=(*groups, others) if others.job_views else tuple(groups))


def _still_expected(scoped: ScopedGroups, groups: Sequence[JobGroup]) -> list[str]:
    """Return the required checks that have not reported, and for which no run shows a placeholder."""
    shown = {each.job.name for group in groups for each in group.job_views if each.state is State.EXPECTED}
    return [name for name in scoped.unreported if name not in shown]

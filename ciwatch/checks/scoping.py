"""Narrows the deciding groups to a scope, without letting what has not been listed yet pass for green."""

from collections import defaultdict
from collections.abc import Sequence

from ciwatch.checks.groups import JobGroup, JobView, run_placeholder
from ciwatch.checks.unlisted import UnlistedJobs, definitions_on_base, is_loading_workflow
from ciwatch.model.runs import Job, Origin, Run
from ciwatch.model.scope import OwnJob, Scope, matches
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import GREEN, State
from ciwatch.model.values import Value, replace
from ciwatch.workflow.graph import build_graph

# GitHub's times for the jobs of one run can be this many seconds out of order.
_TIME_SLACK = 5.0
# A job is listed within this many seconds of the end of those that it needs.
_LISTED_WITHIN = 10.0


class ScopedGroups(Value):
    """The groups as the scope leaves them, and what it has left out or not found."""

    groups: tuple[JobGroup, ...]
    # The required checks in the scope that have not reported.
    unreported: tuple[str, ...]
    left_out: tuple[JobView, ...] = ()
    unmatched_globs: tuple[str, ...] = ()
    own_job: JobView | None = None


def apply_scope(groups: Sequence[JobGroup], unreported: Sequence[str], snapshot: Snapshot) -> ScopedGroups:
    """Apply the snapshot's scope to the groups, and to the required checks that are `unreported`."""
    scope = snapshot.scope
    if scope.is_everything:
        return ScopedGroups(tuple(groups), tuple(unreported))
    parts = [_Part(group, snapshot) for group in groups]
    names_by_workflow: dict[str, set[str]] = defaultdict(set)
    for part in parts:
        names_by_workflow[part.workflow] |= {each.job.name for each in part.kept}
    scoped = [part.scoped(names_by_workflow[part.workflow]) for part in parts]
    after_us = {name for part in parts for name in part.labels_after_own_job}
    return ScopedGroups(
        tuple(group for group in scoped if group.job_views or group.counted_runs),
        tuple(name for name in unreported if scope.names("", name) and name not in after_us),
        tuple(each for part in parts for each in part.left_out),
        _unmatched_globs(parts, unreported, scope),
        next((part.own_job for part in parts if part.own_job), None),
    )


def _unmatched_globs(parts: Sequence["_Part"], unreported: Sequence[str], scope: Scope) -> tuple[str, ...]:
    """Return the globs of `--only` that match no job, no workflow and no required check."""
    known = [(part.workflow, each.job.name) for part in parts for each in part.group.job_views]
    known += [(part.workflow, "") for part in parts if part.workflow]
    known += [("", name) for name in unreported]
    return tuple(glob for glob in scope.only if not any(matches(glob, *each) for each in known))


class _Part:
    """One group, split by the scope."""

    def __init__(self, group: JobGroup, snapshot: Snapshot) -> None:
        self.group, self._graph = group, group.graph
        self._snapshot = snapshot
        self._scope = scope = snapshot.scope
        run, rules = group.run, snapshot.rules
        self.workflow = _workflow_name(run, snapshot) if run else ""
        self._is_whole = scope.names(self.workflow, "") and (
            not scope.required or bool(run and rules and rules.require_workflow(run))
        )
        self.own_job = _own_job(group, scope.own_job) if scope.own_job else None
        self._after_own_job = self._downstream_of(self.own_job)
        self.labels_after_own_job = [self._graph.label(key) for key in self._after_own_job if self._graph]
        job_views = [each for each in group.job_views if not each.represents_run]
        admitted = [each for each in job_views if self._admits(each)]
        keys = {each.key for each in (*admitted, *self._failures_behind(admitted))}
        self.kept = [each for each in job_views if each.key in keys]
        self.dropped = [each for each in job_views if each.key not in keys]

    @property
    def left_out(self) -> list[JobView]:
        """The listed jobs outside the scope, apart from ciwatch's own."""
        return [each for each in self.dropped if each is not self.own_job and each.job.id]

    def _unlisted(self, run: Run) -> UnlistedJobs:
        return UnlistedJobs(run, self.workflow, self._snapshot)

    def _key_of(self, job_view: JobView) -> str | None:
        return self._graph.keys.get(job_view.job.name) if self._graph else None

    def _downstream_of(self, job_view: JobView | None) -> set[str]:
        graph, key = self._graph, self._key_of(job_view) if job_view else None
        return (
            {each for each in graph.definitions if key in graph.upstream_of(each)} if graph and key else set()
        )

    def _admits(self, job_view: JobView) -> bool:
        # What needs our own job cannot end before we do.
        waits_for_us = (
            self._key_of(job_view) in self._after_own_job or job_view.job.name in self.labels_after_own_job
        )
        is_wanted = self._is_named(job_view) and (job_view.required or not self._scope.required)
        return bool(is_wanted) and job_view is not self.own_job and not waits_for_us

    def _is_named(self, job_view: JobView) -> bool:
        job = job_view.job
        if self._scope.names(self.workflow, job.name):
            return True
        # A matrix or a called workflow that never got its turn is one job, which stands for all of its own.
        is_unexpanded = job.conclusion == "skipped" or (
            job.conclusion == "cancelled" and not job.had_a_runner
        )
        if not (is_unexpanded and job_view.run and self.group.failed_or_cancelled) or self._scope.ignores(
            self.workflow, job.name
        ):
            return False
        return not is_loading_workflow(job_view.run, self._snapshot) and self._unlisted(
            job_view.run
        ).may_stand_for_scope(job, self._graph)

    def _failures_behind(self, admitted: list[JobView]) -> list[JobView]:
        """Return the broken jobs that may be why a job of the scope was skipped. They count too."""
        skipped = [each for each in admitted if each.job.conclusion == "skipped" and each.run]
        broken = [
            each for each in self.group.failed_or_cancelled if each.counts and each.job.origin is Origin.JOB
        ]
        is_all_skipped = len(skipped) == len(admitted)

        def may_need(job: JobView, other: JobView) -> bool:
            if job.run and self._needs_on_base(job.run, job.job, other.job):
                return True
            key, other_key = self._key_of(job), self._key_of(other)
            # The file does not say what the jobs of a called workflow need of each other.
            if self._graph and key and not (key == other_key and self._graph.definitions[key].calls):
                upstream = self._graph.upstream_of(key)
                if other_key or not (upstream or self._graph.definitions[key].calls):
                    return other_key in upstream
            return is_all_skipped or _was_skipped_after(job.job, other.job)

        return [other for other in broken if any(may_need(job, other) for job in skipped)]

    def _needs_on_base(self, run: Run, job: Job, other: Job) -> bool:
        """Return whether the job needs the other by the base's file, which the run also follows."""
        graph = build_graph(definitions_on_base(run, self._snapshot) or (), (job.name, other.name))
        if graph is None or not graph.complete:
            return False
        return graph.keys[other.name] in graph.upstream_of(graph.keys[job.name])

    def scoped(self, names_in_workflow: set[str]) -> JobGroup:
        """Return the group with the scope's jobs, and with the runs whose own state still counts."""
        counted = tuple(
            run
            for run in self.group.counted_runs
            if (self._ending_counts(run) if run.completed else self._may_bring_more(run, names_in_workflow))
        )
        stand_ins = []
        for run in counted:
            shown = next(
                (each for each in self.group.job_views if each.represents_run and each.run is run),
                None,
            )
            if shown is None and run.state is State.FAILED:
                own = [each for each in self.kept if each.run is run]
                shown = run_placeholder(self.group.key, run, own, named=run is not self.group.run)
            stand_ins += [shown] if shown else []
        return replace(self.group, job_views=(*self.kept, *stand_ins), counted_runs=counted)

    def _ending_counts(self, run: Run) -> bool:
        """Return whether the state that the run ended with bears on the scope."""

        def has_bad_job(job_views: list[JobView]) -> bool:
            return any(
                each.run is run and each.job.origin is Origin.JOB and each.state not in GREEN
                for each in job_views
            )

        is_explained_elsewhere = (
            run.state not in GREEN and has_bad_job(self.dropped) and not has_bad_job(self.kept)
        )
        if bool(self.kept or (self._is_whole and not self.dropped)) and not is_explained_elsewhere:
            return True
        if run.state in GREEN or not self._is_open_to_unlisted or is_loading_workflow(run, self._snapshot):
            return False
        # It may have ended before it listed a job of the scope.
        # A cancellation may have come before any job's turn, whichever jobs it stopped.
        is_explained = is_explained_elsewhere and run.state is State.FAILED
        return self._unlisted(run).may_include_scope(self._after_own_job, is_explained=is_explained)

    def _may_bring_more(self, run: Run, names_in_workflow: set[str]) -> bool:
        """Return False only with evidence that the unfinished run has listed all of its jobs in the scope."""
        if self._scope.ignores(self.workflow, ""):
            return False
        if not names_in_workflow <= set(self.group.names):
            return True
        if not self._is_open_to_unlisted or self._waits_only_for_us(run):
            return False
        return self._unlisted(run).may_include_scope(self._after_own_job)

    @property
    def _is_open_to_unlisted(self) -> bool:
        """Whether an unlisted job could matter. A required check that is missing is noticed anyway."""
        return self._is_whole or not self._scope.required

    def _waits_only_for_us(self, run: Run) -> bool:
        """Return whether our own job has been the run's only unfinished one for a while.

        Whatever is still unlisted must then need our job, and cannot start before we end.
        """
        if self.own_job is None or self.own_job.run is not run:
            return False
        others = [job for job in run.jobs if job.id != self.own_job.job.id and job.origin is Origin.JOB]
        last_end = max((job.completed_at or 0 for job in others), default=0)
        is_long_ago = (self._snapshot.checked_at or 0) - last_end >= _LISTED_WITHIN
        return is_long_ago and all(job.ended for job in others)


def _workflow_name(run: Run, snapshot: Snapshot) -> str:
    """Return the workflow's name. A run whose file is invalid has the file's path for a name."""
    if run.workflow != run.path:
        return run.workflow
    named = (
        each for each in snapshot.runs if each.workflow_id == run.workflow_id and each.workflow != each.path
    )
    return next(named, run).workflow


def _was_skipped_after(skipped: Job, other: Job) -> bool:
    """Return whether the times allow that the job was skipped because of the other.

    A job is skipped when the last that it needs has ended, and at once if it needs none.
    """
    times = [time for time in (skipped.created_at, skipped.started_at, skipped.completed_at) if time]
    earliest_if_needed = max(other.started_at or 0, (other.completed_at or 0) - _TIME_SLACK)
    return not times or max(times) >= min(earliest_if_needed, other.completed_at or 0)


def _own_job(group: JobGroup, own: OwnJob) -> JobView | None:
    """Return the job that ciwatch runs in, if it can be told.

    The runner does not tell a job its id or its name, but a runner takes one job at a time.
    """
    unfinished = [
        each
        for each in group.job_views
        if each.run and each.run.id == own.run_id and each.job.origin is Origin.JOB and not each.job.ended
    ]
    on_our_runner = [each for each in unfinished if own.runner and each.job.runner == own.runner]
    keys = group.graph.keys if group.graph else {}
    named = [
        each for each in on_our_runner or unfinished if own.key in (each.job.name, keys.get(each.job.name))
    ]
    running = [
        each for each in unfinished if each.state is State.RUNNING and not (each.job.runner and own.runner)
    ]
    alone = running if len(unfinished) == 1 else []
    return next((each[0] for each in (on_our_runner, named, alone) if len(each) == 1), None)

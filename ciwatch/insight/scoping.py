"""Narrows the deciding groups to a scope, without letting what has not been listed yet pass for green."""

import math
from collections import defaultdict
from collections.abc import Sequence

from ciwatch.insight.groups import Cell, Group
from ciwatch.insight.lanes import is_bystander
from ciwatch.model.runs import Origin, Run
from ciwatch.model.scope import OwnJob, literal_start, matches
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import GREEN, State
from ciwatch.model.topics import JobDefinition
from ciwatch.model.values import Value, replace


class Narrowed(Value):
    groups: tuple[Group, ...]
    # The required checks in the scope that have not reported.
    missing: tuple[str, ...]
    left_out: tuple[Cell, ...] = ()
    unmatched_globs: tuple[str, ...] = ()
    own_job: Cell | None = None


def runs_to_foresee(snapshot: Snapshot) -> list[Run]:
    """Those whose workflow files say whether more of the scope is to come, and why a job was skipped."""
    scope = snapshot.scope
    return [
        run
        for run in (() if scope.is_everything else snapshot.runs)
        if run.has_readable_file and run.state not in GREEN and not is_bystander(run)
        if not scope.ignores(run.workflow, "")
    ]


def narrow(groups: Sequence[Group], missing: Sequence[str], snapshot: Snapshot) -> Narrowed:
    scope = snapshot.scope
    if scope.is_everything:
        return Narrowed(tuple(groups), tuple(missing))
    parts = [_Part(group, snapshot) for group in groups]
    workflows = {part.workflow for part in parts if part.workflow}
    names_by_workflow: dict[str, set[str]] = defaultdict(set)
    for part in parts:
        names_by_workflow[part.workflow] |= {cell.job.name for cell in part.kept}
    narrowed = [part.narrowed(names_by_workflow[part.workflow], workflows) for part in parts]
    known = [(part.workflow, cell.job.name) for part in parts for cell in part.group.cells]
    known += [*((workflow, "") for workflow in workflows), *(("", name) for name in missing)]
    after_us = {name for part in parts for name in part.labels_after_own_job}
    return Narrowed(
        tuple(group for group in narrowed if group.cells or group.counted_runs),
        tuple(name for name in missing if scope.names("", name) and name not in after_us),
        tuple(cell for part in parts for cell in part.dropped if cell is not part.own_job and cell.job.id),
        tuple(glob for glob in scope.only if not any(matches(glob, *each) for each in known)),
        next((part.own_job for part in parts if part.own_job), None),
    )


class _Part:
    """One group, split by the scope."""

    def __init__(self, group: Group, snapshot: Snapshot) -> None:
        self.group, self._graph = group, group.graph
        self._scope = scope = snapshot.scope
        run, rules = group.run, snapshot.rules
        self.workflow = run.workflow if run else ""
        self._is_whole = scope.names(self.workflow, "") and (
            not scope.required or bool(run and rules and rules.require_workflow(run))
        )
        self.own_job = _own_job(group, scope.own_job) if scope.own_job else None
        self._after_own_job = self._downstream_of(self.own_job)
        self.labels_after_own_job = [self._graph.label(key) for key in self._after_own_job if self._graph]
        cells = [cell for cell in group.cells if not cell.stands_in]
        admitted = [cell for cell in cells if self._admits(cell)]
        keys = {cell.key for cell in (*admitted, *self._failures_behind(admitted))}
        self.kept = [cell for cell in cells if cell.key in keys]
        self.dropped = [cell for cell in cells if cell.key not in keys]

    def _key_of(self, cell: Cell) -> str | None:
        return self._graph.keys.get(cell.job.name) if self._graph else None

    def _downstream_of(self, cell: Cell | None) -> set[str]:
        graph, key = self._graph, self._key_of(cell) if cell else None
        return (
            {each for each in graph.definitions if key in graph.upstream_of(each)} if graph and key else set()
        )

    def _admits(self, cell: Cell) -> bool:
        # What needs our own job cannot end before we do.
        waits_for_us = self._key_of(cell) in self._after_own_job or cell.job.name in self.labels_after_own_job
        is_wanted = self._is_named(cell) and (cell.required or not self._scope.required)
        return bool(is_wanted) and cell is not self.own_job and not waits_for_us

    def _is_named(self, cell: Cell) -> bool:
        """A matrix that was skipped is one job under its bare name, which stands for all of its own."""
        match = self._graph.matches.get(cell.job.name) if self._graph else None
        is_skipped_matrix = match and match.variant is None and cell.job.conclusion == "skipped"
        return self._scope.names(self.workflow, cell.job.name) or bool(
            self._graph
            and match
            and is_skipped_matrix
            and self._may_match(cell.job.name, self._graph.definitions[match.key])
        )

    def _failures_behind(self, admitted: list[Cell]) -> list[Cell]:
        """A job that was skipped because another broke has not passed, so that other one counts too."""
        skipped = [cell for cell in admitted if cell.job.conclusion == "skipped" and cell.run]
        broken = [cell for cell in self.group.troubled if cell.counts and cell.job.origin is Origin.JOB]
        is_all_skipped = len(skipped) == len(admitted)

        def may_need(job: Cell, other: Cell) -> bool:
            key, other_key = self._key_of(job), self._key_of(other)
            if self._graph and key:
                upstream = self._graph.upstream_of(key)
                if other_key or not upstream:
                    return other_key in upstream
            # A job is skipped when the last that it needs has ended, and at once if it needs none.
            return is_all_skipped or (other.job.completed_at or 0) <= (job.job.completed_at or math.inf)

        return [other for other in broken if any(may_need(job, other) for job in skipped)]

    def narrowed(self, names_in_workflow: set[str], workflows: set[str]) -> Group:
        counted = tuple(
            run
            for run in self.group.counted_runs
            if (
                self._ending_counts(run)
                if run.completed
                else self._may_bring_more(run, names_in_workflow, workflows)
            )
        )
        stand_ins = [
            cell for cell in self.group.cells if cell.stands_in and any(cell.run is run for run in counted)
        ]
        return replace(self.group, cells=(*self.kept, *stand_ins), counted_runs=counted)

    def _ending_counts(self, run: Run) -> bool:
        def has_trouble(cells: list[Cell]) -> bool:
            return any(
                cell.run is run and cell.job.origin is Origin.JOB and cell.state not in GREEN
                for cell in cells
            )

        is_explained_elsewhere = (
            run.state not in GREEN and has_trouble(self.dropped) and not has_trouble(self.kept)
        )
        return bool(self.kept or (self._is_whole and not self.dropped)) and not is_explained_elsewhere

    def _may_bring_more(self, run: Run, names_in_workflow: set[str], workflows: set[str]) -> bool:
        """GitHub lists a job only when those that it needs have ended."""
        scope, graph = self._scope, self._graph
        if scope.ignores(self.workflow, ""):
            return False
        if not names_in_workflow <= set(self.group.names):
            return True
        if graph and graph.complete:
            unlisted = graph.definitions.keys() - set(graph.keys.values()) - self._after_own_job
            if any(self._may_match(graph.label(key), graph.definitions[key]) for key in unlisted):
                return True
        if any(cell.run is run and cell.job.id and not cell.job.ended for cell in self.dropped):
            return False
        others = workflows - {self.workflow}
        return self._is_whole or (not scope.required and any(_is_open(glob, others) for glob in scope.only))

    def _may_match(self, label: str, definition: JobDefinition) -> bool:
        """Whether a job of the workflow file may turn out to be in the scope, once it has its full name."""
        scope = self._scope
        if scope.ignores(self.workflow, label) or (scope.required and not self._is_whole):
            return False
        variants = definition.variants
        if variants and not definition.calls and all(len(each.name) == 1 for each in variants):
            return any(
                scope.names(self.workflow, name) for name in {label, *(each.name[0] for each in variants)}
            )
        start, expression, _ = definition.name.partition("${{")
        beginnings = (start,) if expression else (f"{start} (", f"{start} / ")
        return scope.names(self.workflow, label) or any(
            literal.startswith(beginnings) or (literal != glob and beginnings[0].startswith(literal))
            for glob in (each.removeprefix(f"{self.workflow} / ") for each in scope.only)
            for literal in [literal_start(glob)]
        )


def _is_open(glob: str, other_workflows: set[str]) -> bool:
    """It has a wildcard, and is not about another workflow."""
    is_elsewhere = any(glob.startswith(f"{name} / ") or matches(glob, name, "") for name in other_workflows)
    return literal_start(glob) != glob and not is_elsewhere


def _own_job(group: Group, own: OwnJob) -> Cell | None:
    """The runner does not tell a job its id or its name, but a runner takes one job at a time."""
    unfinished = [
        cell
        for cell in group.cells
        if cell.run and cell.run.id == own.run_id and cell.job.origin is Origin.JOB and not cell.job.ended
    ]
    on_our_runner = [cell for cell in unfinished if own.runner and cell.job.runner == own.runner]
    keys = group.graph.keys if group.graph else {}
    named = [
        cell for cell in on_our_runner or unfinished if own.key in (cell.job.name, keys.get(cell.job.name))
    ]
    running = [
        cell for cell in unfinished if cell.state is State.RUNNING and not (cell.job.runner and own.runner)
    ]
    alone = running if len(unfinished) == 1 else []
    return next((each[0] for each in (on_our_runner, named, alone) if len(each) == 1), None)

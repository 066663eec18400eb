"""Tells whether a run may hold a job of the scope that GitHub has not listed.

GitHub lists a job only when those that it needs have ended, and never if its run ends before that.
"""

from collections.abc import Collection

from ciwatch.insight.graph import Graph, as_listed, build_graph
from ciwatch.insight.lanes import is_bystander
from ciwatch.model.runs import Job, Origin, Run
from ciwatch.model.scope import literal_start
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import GREEN
from ciwatch.model.topics import BASE_WORKFLOWS, WORKFLOWS, JobDefinition
from ciwatch.model.values import replace


def runs_to_foresee(snapshot: Snapshot) -> list[Run]:
    """Return the runs whose workflow files say what else the scope holds, and why a job was skipped."""
    return [run for run in snapshot.runs if _needs_workflow(run, snapshot)]


def _needs_workflow(run: Run, snapshot: Snapshot) -> bool:
    scope = snapshot.scope
    if scope.is_everything or scope.ignores(run.workflow, ""):
        return False
    return run.has_readable_file and run.state not in GREEN and not is_bystander(run)


def may_gain_jobs_from_base(run: Run, snapshot: Snapshot) -> bool:
    """Return whether the run is unfinished and follows the merge of the head's file with the base's."""
    return snapshot.subject.pull is not None and run.event == "pull_request" and not run.completed


def is_loading_workflow(run: Run, snapshot: Snapshot) -> bool:
    """Return whether a workflow file that the scope needs for this run is still on its way."""
    if not _needs_workflow(run, snapshot):
        return False
    topics = (WORKFLOWS, BASE_WORKFLOWS) if may_gain_jobs_from_base(run, snapshot) else (WORKFLOWS,)
    lookups = (snapshot.details.get(topic, run.path) for topic in topics)
    return any(lookup is None or lookup.loading or lookup.retrying for lookup in lookups)


class UnlistedJobs:
    """Compares the scope with the names that one workflow's jobs may have once they are listed."""

    def __init__(self, snapshot: Snapshot, workflow: str) -> None:
        self._snapshot = snapshot
        self._scope = snapshot.scope
        self._workflow = workflow

    def may_include_scope(self, run: Run, left_out: Collection[str], *, is_explained: bool = False) -> bool:
        """Return whether the run may have a job in the scope that it has not listed.

        The jobs whose keys are in `left_out` do not count. The run `is_explained` if it has ended and a
        listed job accounts for its state. It then lacks a job only if its workflow file shows that.
        """
        details = self._snapshot.details
        definitions = (details.found(WORKFLOWS, run.path) if run.has_readable_file else None) or ()
        on_base = (
            details.found(BASE_WORKFLOWS, run.path) if may_gain_jobs_from_base(run, self._snapshot) else ()
        )
        names = tuple(job.name for job in run.jobs if job.origin is Origin.JOB)
        graph = build_graph(definitions, names)
        # A job that the file does not have shows that the run follows another version of it.
        fits_file = bool(definitions) and (not names or bool(graph and graph.complete))
        if not fits_file or on_base is None:
            return not is_explained and self._may_have_more(run)
        accounted_for = {*left_out, *(graph.keys.values() if graph else ())}
        if any(
            self._may_give_scope(each) for each in (*definitions, *on_base) if each.key not in accounted_for
        ):
            return True
        calls = _open_calls(run, graph) if graph and not is_explained else ()
        return any(self._may_have_more(run, start) for start in calls)

    def _may_have_more(self, run: Run, start: str = "") -> bool:
        """Return whether a further job of the run may be in the scope, if its name has this start."""
        scope = self._scope
        listed = {name for job in run.jobs for name in (job.name, f"{self._workflow} / {job.name}")}
        # A glob that is a listed job's exact name has found its job.
        open_globs = [
            glob for glob in scope.only if glob not in listed and not self._names_other_workflow(glob)
        ]
        if scope.only and not open_globs:
            return False
        return replace(scope, only=tuple(open_globs)).may_name(self._workflow, start)

    def may_stand_for_scope(self, job: Job, graph: Graph | None) -> bool:
        """Return whether a job that never started may be a matrix or a call that holds a job of the scope."""
        key = graph.keys.get(job.name) if graph else None
        if graph is None or key is None:
            return self._may_expand_into_scope(job.name)
        definition, match = graph.definitions[key], graph.matches.get(job.name)
        is_one_job = match is not None and match.variant is not None and not definition.calls
        is_called_job = definition.calls and " / " in job.name.removeprefix(definition.name)
        if is_called_job:
            return self._may_expand_into_scope(job.name)
        return not is_one_job and self._may_give_scope(definition)

    def _names_other_workflow(self, glob: str) -> bool:
        others = {run.workflow for run in self._snapshot.runs} - {self._workflow}
        return any(glob == name or literal_start(glob).startswith(f"{name} / ") for name in others)

    def _may_give_scope(self, definition: JobDefinition) -> bool:
        """Return whether any job that the definition gives may be in the scope."""
        scope, workflow = self._scope, self._workflow
        if not definition.variants:
            return scope.names(workflow, definition.name) or self._may_expand_into_scope(definition.name)
        for start, *rest in (variant.name for variant in definition.variants):
            if rest:
                is_in_scope = scope.may_name(workflow, start)
            elif definition.calls:
                is_in_scope = scope.may_name(workflow, f"{as_listed(start)} / ")
            else:
                is_in_scope = scope.names(workflow, as_listed(start))
            if is_in_scope:
                return True
        return False

    def _may_expand_into_scope(self, name: str) -> bool:
        start, expression, _ = name.partition("${{")
        starts = (start,) if expression else (f"{start} (", f"{start} / ")
        return any(self._scope.may_name(self._workflow, each) for each in starts)


def _open_calls(run: Run, graph: Graph) -> set[str]:
    """Return how the job names start in each called workflow that may not have listed all its jobs."""
    # In an unfinished run, a job is listed only when all that it needs has ended.
    listed = set() if run.completed else set(graph.keys.values())
    ended = {need for key in listed for need in graph.upstream_of(key)}
    starts = set()
    for job in run.jobs:
        key = graph.keys.get(job.name)
        caller, slash, _ = job.name.partition(" / ")
        # A caller that was skipped is listed under its own name, and calls nothing.
        if key and graph.definitions[key].calls and key not in ended and slash:
            starts.add(caller + slash)
    return starts

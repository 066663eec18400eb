"""Tells whether a run may hold a job of the scope that GitHub has not listed.

GitHub lists a job only when those that it needs have ended, and never if its run ends before that.
"""

from collections import defaultdict
from collections.abc import Collection

from ciwatch.checks.series import is_unrelated_event
from ciwatch.model.fetched import AnyRequest, FetchResults
from ciwatch.model.runs import Job, Origin, Run
from ciwatch.model.scope import literal_start
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import GREEN, State
from ciwatch.model.values import replace
from ciwatch.workflow.definitions import BaseWorkflowOf, CalledWorkflowOf, JobDefinition, Variant, WorkflowOf
from ciwatch.workflow.graph import Graph, as_listed, build_graph

_MOST_CALLED_WORKFLOWS = 50


def runs_needing_workflow(snapshot: Snapshot) -> list[Run]:
    """Return the runs whose workflow files say what else the scope holds, and why a job was skipped."""
    return [run for run in snapshot.runs if _needs_workflow(run, snapshot)]


def _needs_workflow(run: Run, snapshot: Snapshot) -> bool:
    scope = snapshot.scope
    if scope.is_everything or scope.ignores(run.workflow, ""):
        return False
    return run.has_readable_file and run.state not in GREEN and not is_unrelated_event(run)


def _base_request(run: Run, snapshot: Snapshot) -> BaseWorkflowOf | None:
    """Return the request for the base's file, if the run follows the merge of that with the head's."""
    pull = snapshot.subject.pull
    return BaseWorkflowOf(run.path, pull.base_branch) if pull and run.event == "pull_request" else None


def definitions_on_base(run: Run, snapshot: Snapshot) -> tuple[JobDefinition, ...] | None:
    """Return the jobs that the run may have from the base's file, or None if that has not been read."""
    request = _base_request(run, snapshot)
    return snapshot.fetched.value(request) if request else ()


def _called_workflows(run: Run, fetched: FetchResults) -> list[str]:
    """Return the workflows that the run's file calls, directly or not, as far as they have been read."""
    found: list[str] = []
    files = [fetched.value(WorkflowOf(run.path))]
    while files and len(found) < _MOST_CALLED_WORKFLOWS:
        for definition in files.pop() or ():
            if definition.calls and definition.calls not in found:
                found.append(definition.calls)
                files.append(_called_definitions(definition, fetched))
    return found[:_MOST_CALLED_WORKFLOWS]


def _called_definitions(caller: JobDefinition, fetched: FetchResults) -> tuple[JobDefinition, ...]:
    """Return the jobs of the workflow that the job calls, or none where its file has not been read."""
    called = fetched.value(CalledWorkflowOf(caller.calls)) or ()
    if "@" not in caller.calls:
        return called
    # A bare path in another repository's file means a file of that repository.
    repository, ref = "/".join(caller.calls.split("/")[:2]), caller.calls.rpartition("@")[2]
    return tuple(
        replace(each, calls=f"{repository}/{each.calls}@{ref}")
        if each.calls and "@" not in each.calls
        else each
        for each in called
    )


def workflow_requests(run: Run, snapshot: Snapshot) -> list[AnyRequest]:
    """Return the requests for the workflow files that this run follows, as far as those are known."""
    requests: list[AnyRequest] = [WorkflowOf(run.path)]
    requests += map(CalledWorkflowOf, _called_workflows(run, snapshot.fetched))
    if base := _base_request(run, snapshot):
        requests.append(base)
    return requests


def is_loading_workflow(run: Run, snapshot: Snapshot) -> bool:
    """Return whether a workflow file that the scope needs for this run is still on its way."""
    if not _needs_workflow(run, snapshot):
        return False
    results = map(snapshot.fetched.get, workflow_requests(run, snapshot))
    return any(result is None or result.loading or result.retrying for result in results)


class UnlistedJobs:
    """Compares the scope with the names that one run's jobs may have once they are listed.

    A `prefix` is the "caller / " with which the names of a called workflow's jobs start.
    """

    def __init__(self, run: Run, workflow: str, snapshot: Snapshot) -> None:
        self._run = run
        self._workflow = workflow
        self._snapshot = snapshot
        self._scope = snapshot.scope

    def may_include_scope(self, left_out: Collection[str], *, is_explained: bool = False) -> bool:
        """Return whether the run may have a job in the scope that it has not listed.

        The jobs whose keys are in `left_out` do not count. The run `is_explained` if it has failed, and a
        listed job accounts for that. It then lacks a job only where a workflow file shows that.
        """
        run, fetched = self._run, self._snapshot.fetched
        definitions = (fetched.value(WorkflowOf(run.path)) if run.has_readable_file else None) or ()
        names = tuple(job.name for job in run.jobs if job.origin is Origin.JOB)
        # A run that failed has had its turn, and the base may have gained jobs since.
        if definitions and run.state is not State.FAILED:
            on_base = definitions_on_base(run, self._snapshot)
            if on_base is None:
                return self._may_have_more("")
            graph = build_graph(definitions, names)
            listed = {*left_out, *(graph.keys.values() if graph else ())}
            if any(self._may_give_scope(each, "") for each in on_base if each.key not in listed):
                return True
        return self._lacks_scope(definitions, names, "", left_out, is_explained=is_explained)

    def _lacks_scope(
        self,
        definitions: tuple[JobDefinition, ...],
        names: tuple[str, ...],
        prefix: str,
        left_out: Collection[str] = (),
        *,
        is_explained: bool,
    ) -> bool:
        """Return whether one file may have a job in the scope beside `names`, which lack the prefix."""
        graph = build_graph(definitions, names)
        # A job that the file does not have shows that the run follows another version of it.
        fits_file = bool(definitions) and (not names or bool(graph and graph.complete))
        if not fits_file and (is_explained or self._may_have_more(prefix)):
            return not is_explained
        listed = {*left_out, *(graph.keys.values() if graph else ())}
        if any(self._may_give_scope(each, prefix) for each in definitions if each.key not in listed):
            return True
        if graph and not self._run.completed and self._lacks_part_of_matrix(graph, prefix):
            return True
        for start, caller in _calls(graph, names).items():
            called = _called_definitions(caller, self._snapshot.fetched)
            callees = tuple(name.removeprefix(start) for name in names if name.startswith(start))
            if self._lacks_scope(called, callees, prefix + start, is_explained=is_explained):
                return True
        return False

    def _lacks_part_of_matrix(self, graph: Graph, prefix: str) -> bool:
        """Return whether a matrix that has listed some of its jobs has another in the scope."""
        listed: dict[str, list[Variant | None]] = defaultdict(list)
        for name, key in graph.keys.items():
            listed[key].append(graph.matches[name].variant if name in graph.matches else None)
        for key, variants in listed.items():
            definition = graph.definitions[key]
            unlisted = tuple(each for each in definition.variants if each not in variants)
            # A job without a variant is a whole matrix that was skipped, or one with an unknown name.
            is_partial = bool(unlisted) and None not in variants
            if is_partial and self._may_give_scope(replace(definition, variants=unlisted), prefix):
                return True
        return False

    def may_stand_for_scope(self, job: Job, graph: Graph | None) -> bool:
        """Return whether a job that never started may be a matrix or a call that holds a job of the scope."""
        name, prefix = job.name, ""
        while graph and (key := graph.keys.get(name)):
            definition, match = graph.definitions[key], graph.matches.get(name)
            caller, slash, callee = name.partition(" / ")
            if not (definition.calls and slash):
                is_one_job = match is not None and match.variant is not None and not definition.calls
                return not is_one_job and self._may_give_scope(definition, prefix)
            name, prefix = callee, prefix + caller + slash
            graph = build_graph(_called_definitions(definition, self._snapshot.fetched), (name,))
        return self._may_expand_into_scope(job.name)

    def _may_have_more(self, prefix: str) -> bool:
        """Return whether a further job with this prefix may be in the scope, with no file to go by."""
        scope = self._scope
        found = {name for job in self._run.jobs for name in (job.name, f"{self._workflow} / {job.name}")}
        # A glob that is a listed job's exact name has found its job.
        open_globs = [glob for glob in scope.only if glob not in found]
        if not self._run.has_readable_file:
            # One of GitHub's own workflows has no file, and the repository does not name its jobs.
            open_globs = [glob for glob in open_globs if not self._names_other_workflow(glob)]
        if scope.only and not open_globs:
            return False
        return replace(scope, only=tuple(open_globs)).may_name(self._workflow, prefix)

    def _names_other_workflow(self, glob: str) -> bool:
        others = {run.workflow for run in self._snapshot.runs} - {self._workflow}
        return any(glob == name or literal_start(glob).startswith(f"{name} / ") for name in others)

    def _may_give_scope(self, definition: JobDefinition, prefix: str, *, is_called: bool = False) -> bool:
        """Return whether any job that the definition gives may be in the scope."""
        scope, workflow = self._scope, self._workflow
        if not definition.variants:
            name = prefix + definition.name
            return scope.names(workflow, name) or self._may_expand_into_scope(name)
        # Calls within calls could multiply without end, so their jobs are taken to have any name.
        called = () if is_called else _called_definitions(definition, self._snapshot.fetched)
        for start, *rest in (variant.name for variant in definition.variants):
            name = prefix + as_listed(start)
            if rest:
                is_in_scope = scope.may_name(workflow, prefix + start)
            elif not definition.calls:
                is_in_scope = scope.names(workflow, name)
            elif called:
                is_in_scope = any(self._may_give_scope(each, f"{name} / ", is_called=True) for each in called)
            else:
                is_in_scope = scope.may_name(workflow, f"{name} / ")
            if is_in_scope:
                return True
        return False

    def _may_expand_into_scope(self, name: str) -> bool:
        start, expression, _ = name.partition("${{")
        starts = (start,) if expression else (f"{start} (", f"{start} / ")
        return any(self._scope.may_name(self._workflow, each) for each in starts)


def _calls(graph: Graph | None, names: tuple[str, ...]) -> dict[str, JobDefinition]:
    """Return the definition of each call that has listed a job, by the start of those jobs' names."""
    calls = {}
    for name in names:
        key = graph.keys.get(name) if graph else None
        caller, slash, _ = name.partition(" / ")
        # A caller that was skipped is listed under its own name, and calls nothing.
        if graph and key and graph.definitions[key].calls and slash:
            calls[caller + slash] = graph.definitions[key]
    return calls

"""A run's jobs as the user sees them: each with a lasting identity and its state as it counts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from ciwatch.checks.notes import Note, NoteKind
from ciwatch.checks.series import PULL_EVENTS
from ciwatch.diagnose.endings import Ending, EndingKind, ending_in
from ciwatch.model.fetched import AnyRequest, FetchResult, FetchResults
from ciwatch.model.identity import JobKey, with_keys
from ciwatch.model.requests import AnnotationsOf, earlier_attempts_of
from ciwatch.model.rules import Rules
from ciwatch.model.runs import Job, Origin, Run
from ciwatch.model.state import ACTIVE, ENDED, State
from ciwatch.model.values import Value, replace
from ciwatch.workflow.definitions import WorkflowOf
from ciwatch.workflow.graph import Graph, build_graph
from ciwatch.workflow.matrix import Family, find_families

OTHER_CHECKS = "checks"


class JobView(Value):
    """A job as it is shown and counted, which its run, its attempts and the rules all bear on."""

    key: JobKey
    job: Job
    state: State
    run: Run | None = None
    # Itself, or the job that it is a carried-over copy of. None while that is not known.
    original: Job | None = None
    ending: Ending | None = None
    required: bool | None = None
    # False for a failure that was allowed, and for a job that its finished run left behind.
    counts: bool = True
    failed_before: Job | None = None
    notes: tuple[Note, ...] = ()

    @property
    def executed_job(self) -> Job:
        """The job that really ran, and so has the log, the annotations and the times."""
        return self.original or self.job

    @property
    def represents_run(self) -> bool:
        """Whether it is a placeholder for its run, whose jobs do not show what state that is in."""
        return self.job.origin is Origin.PLACEHOLDER and self.state is not State.EXPECTED

    @property
    def allowed_to_fail(self) -> bool:
        return self.state is State.FAILED and not self.counts

    @property
    def passed_on_retry(self) -> bool:
        return self.state is State.PASSED and self.failed_before is not None


class JobGroup(Value, dict=True):
    """The jobs of one series of runs, or all the other checks."""

    key: str
    title: str
    job_views: tuple[JobView, ...]
    # The latest of the series. A job may be of an older one.
    run: Run | None = None
    deciding: bool = True
    older: tuple[Run, ...] = ()
    graph: Graph | None = None
    # Those whose own state bears on the verdict, beside their jobs'.
    counted_runs: tuple[Run, ...] = ()

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        """Every run that it shows a result of."""
        runs = (self.run, *self.counted_runs, *(each.run for each in self.job_views))
        return tuple({run.id: run for run in runs if run}.values())

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(each.job.name for each in self.job_views)

    @cached_property
    def stages(self) -> tuple[int, ...]:
        """Each job's depth in the `needs` graph, where that is known."""
        graph = self.graph
        if graph is None:
            return ()
        keys = {graph.label(key): key for key in graph.stages} | dict(graph.keys)
        return tuple(graph.stages.get(keys.get(name, ""), 0) for name in self.names)

    @cached_property
    def families(self) -> tuple[Family, ...]:
        """The grids among its jobs: exact where the workflow file is known, and guessed otherwise."""
        return find_families(tuple(self.graph.definitions.values()) if self.graph else (), self.names)

    def job_view(self, key: JobKey) -> JobView | None:
        return self.job_views[self.positions[key]] if key in self.positions else None

    @cached_property
    def counts(self) -> Counter[State]:
        return Counter(each.state for each in self.job_views if each.counts)

    @cached_property
    def failed_or_cancelled(self) -> tuple[JobView, ...]:
        return tuple(each for each in self.job_views if each.state in (State.FAILED, State.CANCELLED))

    @cached_property
    def positions(self) -> Mapping[JobKey, int]:
        return {each.key: index for index, each in enumerate(self.job_views)}


def _is_required(job: Job, run: Run | None, rules: Rules | None) -> bool | None:
    if rules is None:
        return None
    if run is None:
        return rules.require_check(job)
    return run.event in PULL_EVENTS and (rules.require_check(job) or rules.require_workflow(run))


def placeholder(
    key: JobKey, state: State, note: Note, run: Run | None = None, *, counts: bool = True
) -> JobView:
    job = Job(0, key.name, state, Origin.PLACEHOLDER, url=run.url if run else "")
    return JobView(key, job, state, run, counts=counts, notes=(note,))


def execution_key(job: Job) -> tuple[str, float | None, float | None]:
    """Return a key for one execution of a job, which is one time that it really ran.

    A partial re-run lists the other jobs again under new ids. Those copies have their original's key.
    """
    return job.name, job.started_at, job.completed_at


def earlier_attempts(run: Run, fetched: FetchResults) -> list[tuple[Job, ...]]:
    """Return the job lists of the run's earlier attempts that have been fetched, oldest first."""
    return [jobs for each in earlier_attempts_of(run) if (jobs := fetched.value(each))]


def checks_group(checks: Iterable[Job], expected: Iterable[str], rules: Rules | None) -> JobGroup:
    """Return the group of the checks outside any run, with a placeholder for each expected name."""
    job_views = [
        JobView(key, check, check.state, original=check, required=_is_required(check, None, rules))
        for key, check in with_keys(checks, OTHER_CHECKS)
    ]
    taken = Counter(each.job.name for each in job_views)
    for name in expected:
        job_view = placeholder(
            JobKey(OTHER_CHECKS, name, taken[name]), State.EXPECTED, Note(NoteKind.NOT_REPORTED)
        )
        job_views.append(replace(job_view, required=True))
    return JobGroup(OTHER_CHECKS, "Other checks", tuple(job_views))


def run_group(key: str, title: str, run: Run, fetched: FetchResults, rules: Rules | None) -> JobGroup:
    """Return the group of one run's jobs."""
    originals: dict[tuple[str, float | None, float | None], Job] = {}
    failures: dict[JobKey, Job] = {}
    for jobs in earlier_attempts(run, fetched):
        for job_key, job in with_keys(jobs, key):
            first = originals.setdefault(execution_key(job), job)
            if job.state is State.FAILED:
                failures[job_key] = first
    job_views = []
    for job_key, job in with_keys(run.jobs, key):
        original = _original(job, run, originals, fetched)
        job_views.append(_job_view(job_key, job, run, original, fetched, rules, failures))
    definitions = fetched.value(WorkflowOf(run.path))
    graph = build_graph(definitions, tuple(job.name for job in run.jobs)) if definitions else None
    if graph:
        job_views = _with_needs(job_views, graph, key, run, rules)
    if job_view := run_placeholder(key, run, job_views):
        job_views.append(job_view)
    return JobGroup(key, title, tuple(job_views), run, graph=graph, counted_runs=(run,))


def results_read_by(group: JobGroup, run: Run, fetched: FetchResults) -> list[FetchResult[Any] | None]:
    """Return the results that `run_group` reads for this group. It holds while they and its run do."""
    annotations = (AnnotationsOf(each.executed_job.id) for each in group.failed_or_cancelled)
    requests: tuple[AnyRequest, ...] = (WorkflowOf(run.path), *earlier_attempts_of(run), *annotations)
    return [fetched.get(request) for request in requests]


def _original(
    job: Job, run: Run, originals: Mapping[tuple[str, float | None, float | None], Job], fetched: FetchResults
) -> Job | None:
    if run.attempt == 1 or not job.ended or (job.started_at or 0) >= (run.started_at or 0):
        return job
    if not fetched.are_answered(earlier_attempts_of(run)):
        return None
    return originals.get(execution_key(job), job)


def _job_view(
    key: JobKey,
    job: Job,
    run: Run,
    original: Job | None,
    fetched: FetchResults,
    rules: Rules | None,
    failures: Mapping[JobKey, Job],
) -> JobView:
    ending = _ending(job, original, fetched)
    # A required workflow answers with its run's result, which forgives what the run does.
    is_required_check = rules is not None and run.event in PULL_EVENTS and rules.require_check(job)
    state = State.FAILED if ending and ending.kind is EndingKind.TIMEOUT else job.state
    state, counts, note = _as_it_counts(job, state, run, is_required_check)
    required = _is_required(job, run, rules)
    return JobView(
        key, job, state, run, original, ending, required, counts, failures.get(key), (note,) if note else ()
    )


def _ending(job: Job, original: Job | None, fetched: FetchResults) -> Ending | None:
    if job.state not in (State.FAILED, State.CANCELLED):
        return None
    ending = ending_in(fetched.get(AnnotationsOf((original or job).id)))
    if ending is None and job.conclusion == "timed_out":
        return Ending(EndingKind.TIMEOUT, "Timed out")
    return ending


def _as_it_counts(job: Job, state: State, run: Run, is_required: bool) -> tuple[State, bool, Note | None]:
    """Return the job's state in the light of its run's, whether it counts, and a note that says why."""
    # A check that a script posted does not fail its run, so the run's state says nothing of it.
    is_job = job.origin is Origin.JOB
    if is_job and state is State.FAILED and run.state is State.PASSED:
        kind = NoteKind.ALLOWED_TO_FAIL_BUT_REQUIRED if is_required else NoteKind.ALLOWED_TO_FAIL
        return state, is_required, Note(kind)
    if is_job and state is State.QUEUED and run.state in ENDED:
        return State.UNKNOWN if is_required else State.SKIPPED, is_required, Note(NoteKind.NEVER_STARTED)
    if is_job and state in ACTIVE and run.state in ENDED:
        return State.UNKNOWN, is_required, Note(NoteKind.RUN_ENDED_FIRST)
    if state is State.BLOCKED and not job.conclusion and opens_by_itself(run):
        return State.QUEUED, True, Note(NoteKind.WAITS_FOR_TIMER)
    if state is State.UNKNOWN:
        return state, True, Note(NoteKind.UNKNOWN_CONCLUSION, (job.conclusion or "no state",))
    return state, True, None


def opens_by_itself(run: Run) -> bool:
    """Return whether the run's deployments wait only for timers or rules, and for no person."""
    return run.gates is not None and not any(gate.reviewers for gate in run.gates)


def run_state(run: Run) -> State:
    return State.QUEUED if run.state is State.BLOCKED and opens_by_itself(run) else run.state


def run_placeholder(
    key: str, run: Run, job_views: Sequence[JobView], *, named: bool = False
) -> JobView | None:
    """Return a placeholder for the run itself, if its jobs do not show what state it is in."""
    state = run_state(run)
    if not run.jobs_loaded:
        return None
    if job_views and (
        state not in (State.FAILED, State.UNKNOWN) or any(each.state is state for each in job_views)
    ):
        return None
    if job_views and state is State.FAILED and any(each.state is State.CANCELLED for each in job_views):
        return None
    name = {State.FAILED: "workflow error", State.BLOCKED: "awaiting approval"}.get(state, "no jobs")
    note = _note_on_run(run, state)
    if run.jobs and not run.completed:
        name, note = "unfinished", Note(NoteKind.RUN_OVERTAKEN)
    return placeholder(JobKey(key, f"(#{run.number}: {name})" if named else f"({name})", 0), state, note, run)


def _note_on_run(run: Run, state: State) -> Note:
    if state is State.UNKNOWN:
        return Note(NoteKind.UNKNOWN_CONCLUSION, (run.conclusion,))
    kinds = {
        State.FAILED: NoteKind.RUN_FAILED_OUTSIDE_JOBS,
        State.BLOCKED: NoteKind.RUN_NEEDS_MAINTAINER
        if run.awaits_approval
        else NoteKind.RUN_WAITS_FOR_APPROVAL,
        State.QUEUED: NoteKind.RUN_QUEUED,
        State.RUNNING: NoteKind.RUN_STARTED,
    }
    return Note(kinds.get(state, NoteKind.RUN_ENDED_WITHOUT_JOBS))


def _with_needs(
    job_views: list[JobView], graph: Graph, group: str, run: Run, rules: Rules | None
) -> list[JobView]:
    """Note what skipped and waiting jobs depend on, and add those that GitHub does not list yet."""
    states: dict[str | None, set[State]] = defaultdict(set)
    for job_view in job_views:
        states[graph.keys.get(job_view.job.name)].add(job_view.state)
    why_skipped, waits = _effects_of_needs(graph, states, run)
    noted = []
    for job_view in job_views:
        key = graph.keys.get(job_view.job.name, "")
        if job_view.state is State.SKIPPED and key in why_skipped:
            job_view = replace(job_view, notes=(why_skipped[key],))
        elif job_view.state is State.QUEUED and key in waits:
            job_view = replace(job_view, notes=(waits[key],))
        noted.append(job_view)
    for key, note in waits.items():
        if graph.complete and not states[key]:
            job_view = placeholder(
                JobKey(group, graph.label(key), 0), State.EXPECTED, note, run, counts=False
            )
            if all(other.key != job_view.key for other in noted):
                noted.append(replace(job_view, required=_is_required(job_view.job, run, rules)))
    return noted


def _effects_of_needs(
    graph: Graph, states: Mapping[str | None, set[State]], run: Run
) -> tuple[dict[str, Note], dict[str, Note]]:
    """Return, by a definition's key, why its jobs would be skipped, and what they wait for."""
    why_skipped: dict[str, Note] = {}
    waits: dict[str, Note] = {}
    for key in sorted(graph.stages, key=graph.stages.__getitem__):
        needs = graph.needs(key)
        for need in needs:
            if State.FAILED in states[need]:
                why_skipped[key] = Note(NoteKind.NEED_FAILED, (graph.label(need),))
            elif State.CANCELLED in states[need]:
                why_skipped.setdefault(key, Note(NoteKind.NEED_CANCELLED, (graph.label(need),)))
            elif need in why_skipped and states[need] <= {State.SKIPPED}:
                why_skipped.setdefault(key, why_skipped[need])
        unfinished = [need for need in needs if states[need] - ENDED or (not states[need] and need in waits)]
        if unfinished and not run.completed:
            waits[key] = Note(NoteKind.WAITS_FOR_JOBS, tuple(map(graph.label, unfinished)))
    return why_skipped, waits

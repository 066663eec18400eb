"""A run's jobs as the user sees them: each with a lasting identity and its state as it counts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from ciwatch.checks.series import PULL_EVENTS
from ciwatch.diagnose.endings import Ending, EndingKind, ending_in
from ciwatch.model.fetched import FetchResults
from ciwatch.model.identity import JobKey, keyed
from ciwatch.model.rules import Rules
from ciwatch.model.runs import Job, Origin, Run
from ciwatch.model.state import ACTIVE, ENDED, State
from ciwatch.model.topics import ANNOTATIONS, ATTEMPTS
from ciwatch.model.values import Value, replace
from ciwatch.workflow.definitions import WORKFLOWS
from ciwatch.workflow.graph import Graph, build_graph
from ciwatch.workflow.matrix import Family, find_families

OTHER_CHECKS = "checks"


class JobView(Value):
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
    note: str = ""

    @property
    def ran(self) -> Job:
        """The job that really ran, and so has the log, the annotations and the times."""
        return self.original or self.job

    @property
    def represents_run(self) -> bool:
        """It is there for its run, whose jobs do not show what state that is in."""
        return self.job.origin is Origin.PLACEHOLDER and self.state is not State.EXPECTED

    @property
    def allowed_to_fail(self) -> bool:
        return self.state is State.FAILED and not self.counts

    @property
    def passed_on_retry(self) -> bool:
        return self.state is State.PASSED and self.failed_before is not None


class JobGroup(Value, dict=True):
    """One lane of runs, or all the other checks."""

    key: str
    title: str
    job_views: tuple[JobView, ...]
    # The latest of the lane. A cell may be of an older one.
    run: Run | None = None
    deciding: bool = True
    older: tuple[Run, ...] = ()
    graph: Graph | None = None
    # Those whose own state bears on the verdict, beside their jobs'.
    counted_runs: tuple[Run, ...] = ()

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        """All that it shows a result of."""
        runs = (self.run, *self.counted_runs, *(job_view.run for job_view in self.job_views))
        return tuple({run.id: run for run in runs if run}.values())

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(job_view.job.name for job_view in self.job_views)

    @cached_property
    def stages(self) -> tuple[int, ...]:
        """Each cell's depth in the `needs` graph, where that is known."""
        graph = self.graph
        if graph is None:
            return ()
        keys = {graph.label(key): key for key in graph.stages} | dict(graph.keys)
        return tuple(graph.stages.get(keys.get(name, ""), 0) for name in self.names)

    @cached_property
    def families(self) -> tuple[Family, ...]:
        """The grids among its cells: exact where the workflow file is known, and guessed otherwise."""
        return find_families(tuple(self.graph.definitions.values()) if self.graph else (), self.names)

    def job_view(self, key: JobKey) -> JobView | None:
        return self.job_views[self.positions[key]] if key in self.positions else None

    @cached_property
    def counts(self) -> Counter[State]:
        return Counter(job_view.state for job_view in self.job_views if job_view.counts)

    @cached_property
    def failed_or_cancelled(self) -> tuple[JobView, ...]:
        return tuple(
            job_view for job_view in self.job_views if job_view.state in (State.FAILED, State.CANCELLED)
        )

    @cached_property
    def positions(self) -> Mapping[JobKey, int]:
        return {job_view.key: index for index, job_view in enumerate(self.job_views)}


def _is_required(job: Job, run: Run | None, rules: Rules | None) -> bool | None:
    if rules is None:
        return None
    if run is None:
        return rules.require_check(job)
    return run.event in PULL_EVENTS and (rules.require_check(job) or rules.require_workflow(run))


def placeholder(
    key: JobKey, state: State, note: str, run: Run | None = None, *, counts: bool = True
) -> JobView:
    job = Job(0, key.name, state, Origin.PLACEHOLDER, url=run.url if run else "")
    return JobView(key, job, state, run, counts=counts, note=note)


def execution(job: Job) -> tuple[str, float | None, float | None]:
    """What a carried-over copy shares with its original."""
    return job.name, job.started_at, job.completed_at


def earlier_attempts(run: Run, fetched: FetchResults) -> list[tuple[Job, ...]]:
    """The job lists that have been loaded, oldest first."""
    return [jobs for attempt in range(1, run.attempt) if (jobs := fetched.found(ATTEMPTS, (run.id, attempt)))]


def checks_group(checks: Iterable[Job], expected: Iterable[str], rules: Rules | None) -> JobGroup:
    job_views = [
        JobView(key, check, check.state, original=check, required=_is_required(check, None, rules))
        for key, check in keyed(checks, OTHER_CHECKS)
    ]
    taken = Counter(job_view.job.name for job_view in job_views)
    for name in expected:
        job_view = placeholder(
            JobKey(OTHER_CHECKS, name, taken[name]), State.EXPECTED, "Has not reported yet."
        )
        job_views.append(replace(job_view, required=True))
    return JobGroup(OTHER_CHECKS, "Other checks", tuple(job_views))


def run_group(key: str, title: str, run: Run, fetched: FetchResults, rules: Rules | None) -> JobGroup:
    originals: dict[tuple[str, float | None, float | None], Job] = {}
    failures: dict[JobKey, Job] = {}
    for jobs in earlier_attempts(run, fetched):
        for job_key, job in keyed(jobs, key):
            first = originals.setdefault(execution(job), job)
            if job.state is State.FAILED:
                failures[job_key] = first
    job_views = []
    for job_key, job in keyed(run.jobs, key):
        original = _original(job, run, originals, fetched)
        job_views.append(_cell(job_key, job, run, original, fetched, rules, failures))
    definitions = fetched.found(WORKFLOWS, run.path)
    graph = build_graph(definitions, tuple(job.name for job in run.jobs)) if definitions else None
    if graph:
        job_views = _with_needs(job_views, graph, key, run, rules)
    if job_view := run_placeholder(key, run, job_views):
        job_views.append(job_view)
    return JobGroup(key, title, tuple(job_views), run, graph=graph, counted_runs=(run,))


def _original(
    job: Job, run: Run, originals: Mapping[tuple[str, float | None, float | None], Job], fetched: FetchResults
) -> Job | None:
    if run.attempt == 1 or not job.ended or (job.started_at or 0) >= (run.started_at or 0):
        return job
    lookups = (fetched.get(ATTEMPTS, (run.id, attempt)) for attempt in range(1, run.attempt))
    if any(lookup is None or lookup.loading for lookup in lookups):
        return None
    return originals.get(execution(job), job)


def _cell(
    key: JobKey,
    job: Job,
    run: Run,
    original: Job | None,
    fetched: FetchResults,
    rules: Rules | None,
    failures: Mapping[JobKey, Job],
) -> JobView:
    state, counts, note, ending = job.state, True, "", None
    # A required workflow answers with its run's result, which forgives what the run does.
    required = rules is not None and run.event in PULL_EVENTS and rules.require_check(job)
    if state in (State.FAILED, State.CANCELLED):
        ending = ending_in(fetched.get(ANNOTATIONS, (original or job).id))
        if job.conclusion == "timed_out" and not ending:
            ending = Ending(EndingKind.TIMEOUT, "Timed out")
        if ending and ending.kind is EndingKind.TIMEOUT:
            state = State.FAILED
        # A check that a script posted does not fail its run, so a green run says nothing of it.
        if state is State.FAILED and run.state is State.PASSED and job.origin is Origin.JOB:
            counts = bool(required)
            note = "Allowed to fail, but required." if required else "Allowed to fail."
    elif state in ACTIVE and run.state in ENDED and job.origin is Origin.JOB:
        never_started = state is State.QUEUED
        state, counts = (State.SKIPPED if never_started else State.UNKNOWN), bool(required)
        note = "Never started." if never_started else "Its run ended before GitHub reported its result."
        state = State.UNKNOWN if required else state
    elif state is State.BLOCKED and not job.conclusion and opens_by_itself(run):
        state, note = State.QUEUED, "Waits for a deployment's timer or rules, which need no person."
    elif state is State.UNKNOWN:
        note = f'GitHub reports "{job.conclusion or "no state"}", which ciwatch does not count as a result.'
    return JobView(
        key, job, state, run, original, ending, _is_required(job, run, rules), counts, failures.get(key), note
    )


def opens_by_itself(run: Run) -> bool:
    return run.gates is not None and not any(gate.reviewers for gate in run.gates)


def run_state(run: Run) -> State:
    return State.QUEUED if run.state is State.BLOCKED and opens_by_itself(run) else run.state


def run_placeholder(
    key: str, run: Run, job_views: Sequence[JobView], *, named: bool = False
) -> JobView | None:
    """A cell for the run itself, where its jobs do not show what state it is in."""
    state = run_state(run)
    if not run.jobs_loaded:
        return None
    if job_views and (
        state not in (State.FAILED, State.UNKNOWN) or any(job_view.state is state for job_view in job_views)
    ):
        return None
    if (
        job_views
        and state is State.FAILED
        and any(job_view.state is State.CANCELLED for job_view in job_views)
    ):
        return None
    notes = {
        State.FAILED: "The run failed outside any job, most often over an invalid workflow file. "
        "GitHub gives the reason only on the run's page.",
        State.BLOCKED: "A maintainer must approve this run."
        if run.awaits_approval
        else "Waits for approval.",
        State.UNKNOWN: f'GitHub reports "{run.conclusion}", which ciwatch does not count as a result.',
        State.QUEUED: "Queued, with no jobs yet.",
        State.RUNNING: "Started, with no jobs yet.",
    }
    name = {State.FAILED: "workflow error", State.BLOCKED: "awaiting approval"}.get(state, "no jobs")
    note = notes.get(state, "It ended before any job was listed.")
    if run.jobs and not run.completed:
        name, note = "unfinished", "This run has not ended, though a later one has run its jobs."
    return placeholder(JobKey(key, f"(#{run.number}: {name})" if named else f"({name})", 0), state, note, run)


def _with_needs(
    job_views: list[JobView], graph: Graph, group: str, run: Run, rules: Rules | None
) -> list[JobView]:
    """Says what skipped and waiting jobs depend on, and adds those that GitHub does not list yet."""
    states: dict[str | None, set[State]] = defaultdict(set)
    for job_view in job_views:
        states[graph.keys.get(job_view.job.name)].add(job_view.state)
    blame: dict[str, str] = {}
    waits: dict[str, str] = {}
    for key in sorted(graph.stages, key=graph.stages.__getitem__):
        needs = graph.needs(key)
        for need in needs:
            if State.FAILED in states[need]:
                blame[key] = f"{graph.label(need)} failed"
            elif State.CANCELLED in states[need]:
                blame.setdefault(key, f"{graph.label(need)} was cancelled")
            elif need in blame and states[need] <= {State.SKIPPED}:
                blame.setdefault(key, blame[need])
        unfinished = [need for need in needs if states[need] - ENDED or (not states[need] and need in waits)]
        if unfinished and not run.completed:
            waits[key] = f"Waits for {', '.join(map(graph.label, unfinished))}."
    noted = []
    for job_view in job_views:
        key = graph.keys.get(job_view.job.name, "")
        if job_view.state is State.SKIPPED and key in blame:
            job_view = replace(job_view, note=f"Skipped because {blame[key]}.")
        elif job_view.state is State.QUEUED and key in waits:
            job_view = replace(job_view, note=waits[key])
        noted.append(job_view)
    for key, note in waits.items():
        if graph.complete and not states[key]:
            job_view = placeholder(
                JobKey(group, graph.label(key), 0), State.EXPECTED, note, run, counts=False
            )
            if all(other.key != job_view.key for other in noted):
                noted.append(replace(job_view, required=_is_required(job_view.job, run, rules)))
    return noted

"""The rows of the table of jobs by commit: one for each job that has failed, and one for the others."""

from collections.abc import Iterator

from ciwatch.history.overview import History, worst_state
from ciwatch.history.results import WORKFLOW_ERROR, RunResults, WorkflowResults
from ciwatch.model.identity import JobKey
from ciwatch.model.runs import Job
from ciwatch.model.state import State
from ciwatch.model.values import Value
from ciwatch.workflow.matrix import natural_key


class RowResult(Value):
    """A row's result in one run. It has no job in a run whose jobs were not read, or in a row of several."""

    results: RunResults
    state: State
    job: Job | None = None
    # A failed execution that this pass followed.
    failed_before: Job | None = None


class HistoryRow(Value):
    """One job of a workflow, or all of its jobs that have no row of their own."""

    workflow: WorkflowResults
    key: JobKey | None = None
    others: tuple[JobKey, ...] = ()
    is_red: bool = False
    # The positions of the runs between which the workflow may have had the job.
    lifetime: range = range(0)

    @property
    def identity(self) -> tuple[int, str, JobKey | None]:
        return self.workflow.workflow_id, self.workflow.event, self.key

    def results_at(self, sha: str) -> list[RowResult]:
        """Return its result in each run of the commit, the latest first. Runs that skipped it come last."""
        positions = (each for each in self.workflow.positions.get(sha, ()) if each in self.lifetime)
        results = filter(None, (self._result_in(self.workflow.runs[each]) for each in positions))
        return sorted(results, key=lambda each: each.state is State.SKIPPED)

    def _result_in(self, results: RunResults) -> RowResult | None:
        run = results.run
        if not run.jobs_loaded:
            return RowResult(results, State.UNKNOWN if run.state is State.FAILED else run.state)
        if self.key is None:
            states = {job.state for job in map(results.latest, self.others) if job} - {State.SKIPPED}
            if states:
                return RowResult(results, worst_state(states))
            return RowResult(results, State.SKIPPED if run.completed else run.state)
        job = results.latest(self.key)
        if job is None:
            if results.lacks(self.key):
                return None
            return RowResult(results, State.SKIPPED if run.completed else run.state)
        failed = [each for each in results.executions[self.key] if each.state is State.FAILED]
        return RowResult(
            results, job.state, job, failed[-1] if failed and job.state is State.PASSED else None
        )


def history_rows(history: History) -> list[HistoryRow]:
    """Return the rows: the jobs that are red now, then those that have failed before, and then the rest."""
    red = {(each.workflow.workflow_id, each.workflow.event, each.key) for each in history.broken}
    rows = [row for workflow in history.workflows for row in _rows_of(workflow, history, red)]
    return sorted(rows, key=lambda row: (not row.is_red, row.key is None))


def _rows_of(
    workflow: WorkflowResults, history: History, red: set[tuple[int, str, JobKey]]
) -> Iterator[HistoryRow]:
    scope = history.records.query.scope
    keys = [key for key in workflow.keys if key == WORKFLOW_ERROR or scope.names(workflow.name, key.name)]
    have_failed = {
        key
        for results in workflow.runs
        for key, jobs in results.executions.items()
        if any(job.state is State.FAILED for job in jobs)
    }
    for key in sorted(have_failed.intersection(keys), key=lambda key: (natural_key(key.name), key)):
        is_red = (workflow.workflow_id, workflow.event, key) in red
        yield HistoryRow(workflow, key, is_red=is_red, lifetime=_lifetime(workflow, key))
    others = tuple(key for key in keys if key not in have_failed and key != WORKFLOW_ERROR)
    if others or not have_failed.intersection(keys):
        yield HistoryRow(workflow, others=others, lifetime=range(len(workflow.runs)))


def _lifetime(workflow: WorkflowResults, key: JobKey) -> range:
    """Return the runs that may have had the job, so that a green run from before it is not its pass."""
    having = [position for position, results in enumerate(workflow.runs) if key in results.executions]
    lacking = [position for position, results in enumerate(workflow.runs) if results.lacks(key)]
    start = max((position + 1 for position in lacking if position < having[0]), default=0)
    return range(start, min((each for each in lacking if each > having[-1]), default=len(workflow.runs)))

"""A branch's history as a whole: each commit's verdict, what is broken or flaky, and what is not known."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from ciwatch.history.breakages import Breakage, BreakageFinder
from ciwatch.history.commits import commits_of_branch
from ciwatch.history.failures import MAX_TESTS_FOLLOWED
from ciwatch.history.flakes import Flake, find_flakes
from ciwatch.history.records import Missing, Records
from ciwatch.history.results import (
    WORKFLOW_ERROR,
    RunResults,
    WorkflowResults,
    is_run_of_branch,
    job_label,
    workflow_results,
)
from ciwatch.model.branches import BranchCommit
from ciwatch.model.clock import DAY
from ciwatch.model.runs import Run
from ciwatch.model.scope import Scope
from ciwatch.model.state import State, Verdict
from ciwatch.model.values import Value, field

# The worst first. Any other state leaves a commit pending.
_VERDICTS = {
    State.FAILED: Verdict.FAILED,
    State.RUNNING: Verdict.PENDING,
    State.BLOCKED: Verdict.BLOCKED,
    State.CANCELLED: Verdict.CANCELLED,
    State.PASSED: Verdict.PASSED,
}


class History(Value, dict=True, eq=False):
    """What the records show of a branch."""

    records: Records
    # Newest first.
    commits: tuple[BranchCommit, ...] = ()
    workflows: tuple[WorkflowResults, ...] = ()
    # By SHA. A commit has none if no run of it was found.
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    # The oldest first.
    broken: tuple[Breakage, ...] = ()
    flaky: tuple[Flake, ...] = ()
    # The names of the workflows that ran, and have been disabled or deleted since.
    disabled: tuple[str, ...] = ()
    # What is not known of the present failures, of other runs of the branch, and of flakes.
    missing_for_broken: Missing = field(default_factory=Missing)
    missing_for_commits: Missing = field(default_factory=Missing)
    missing_for_flakes: Missing = field(default_factory=Missing)

    @property
    def are_runs_of_branch_listed(self) -> bool:
        return self.records.branch_runs.reach <= self.records.since

    @property
    def knows_present_failures(self) -> bool:
        """Whether all has been read that could show a job to be red now."""
        has_unread_runs = self.missing_for_broken.job_lists or self.missing_for_commits.job_lists
        is_listed = self.are_runs_of_branch_listed and not self.records.branch_runs.has_gaps
        return is_listed and not (has_unread_runs or self.missing_for_broken.failures)

    @property
    def knows_all_flakes(self) -> bool:
        listed = self.records.all_runs
        return listed.reach <= self.records.since and not (listed.has_gaps or self.missing_for_flakes)

    @cached_property
    def flaky_jobs(self) -> frozenset[str]:
        """The labels of the jobs in which something flakes."""
        return frozenset(label for flake in self.flaky for label in flake.jobs)

    @cached_property
    def has_unfollowed_tests(self) -> bool:
        """Whether a job that is red now fails more tests than are followed."""
        logs = (self.records.failures.get(each.latest.job.id) for each in self.broken)
        return any(past and past.excerpt and past.excerpt.tests.named > MAX_TESTS_FOLLOWED for past in logs)

    @cached_property
    def oldest_run_time(self) -> float | None:
        """The time of the oldest run, if commits came well before it, whose runs may have been deleted."""
        oldest = min((run.created_at or 0 for run in self.records.runs), default=None)
        if oldest is None or not self.are_runs_of_branch_listed:
            return None
        in_span = (each.committed_at for each in self.commits if each.committed_at >= self.records.since)
        return oldest if min(in_span, default=oldest) < oldest - DAY / 2 else None

    @property
    def may_all_runs_be_gone(self) -> bool:
        """Whether the repository has workflows and commits in the span, and yet no run at all."""
        records = self.records
        has_commits = any(each.committed_at >= records.since for each in self.commits)
        return self.are_runs_of_branch_listed and has_commits and bool(records.workflows) and not records.runs

    @cached_property
    def dropped_while_red(self) -> tuple[str, ...]:
        """The jobs whose last result is a failure, and which later runs of their workflow do not have."""
        labels = []
        for workflow in self.workflows:
            for key in workflow.keys:
                position = next(at for at, each in enumerate(workflow.runs) if key in each.executions)
                was_red = key in workflow.runs[position].failed and self.records.query.scope.names(
                    workflow.name, key.name
                )
                if was_red and any(each.lacks(key) for each in workflow.runs[:position]):
                    labels.append(job_label(workflow.name, key.name))
        return tuple(labels)

    @cached_property
    def logs_gone(self) -> int:
        """The number of failed jobs whose log was wanted, and is gone or too large."""
        failed = {job.id for run in self.records.runs for job in run.jobs if job.state is State.FAILED}
        return sum(job_id in failed and not past.excerpt for job_id, past in self.records.failures.items())

    @property
    def is_complete(self) -> bool:
        """Whether every run of the span, and every log that bears on it, has been read."""
        is_read = self.knows_present_failures and self.knows_all_flakes and not self.missing_for_broken
        may_have_expired = self.oldest_run_time or self.may_all_runs_be_gone or self.logs_gone
        return is_read and not (may_have_expired or self.records.errors or self.has_unfollowed_tests)

    def is_checking(self, breakage: Breakage) -> bool:
        """Return whether what is on its way may change where the failure began."""
        may_go_further = breakage.last_good is None and not self.are_runs_of_branch_listed
        return self.records.is_loading and (breakage.has_unread or may_go_further)


def assess_history(records: Records) -> History:
    """Return what the records show."""
    query = records.query
    of_branch = [run for run in records.branch_runs.runs if is_run_of_branch(run, query.branch)]
    commits = commits_of_branch(
        records.commits,
        records.tip,
        max(records.since, records.branch_runs.reach),
        {run.sha for run in of_branch},
    )
    for_broken, for_commits, for_flakes = Missing(), Missing(), Missing()
    workflows, disabled = [], []
    for workflow in workflow_results(_chosen(of_branch, records), commits, records.failures):
        facts = records.workflows.get(workflow.workflow_id)
        if facts and not facts.is_active:
            disabled.append(workflow.name)
        elif _has_job_in_scope(workflow, query.scope, for_commits):
            workflows.append(workflow)
            unread = (each.run for each in workflow.runs if not each.run.jobs_loaded)
            for_commits.job_lists |= {
                run.id: run for run in unread if run.state is State.FAILED or run.attempt > 1
            }

    flaky = find_flakes(_chosen(records.runs, records), records, for_flakes)
    finder = BreakageFinder(records, commits, workflows, flaky, for_broken)
    followed = (workflow for workflow in workflows if records.event in ("", workflow.event))
    broken = _one_for_each_failure(each for workflow in followed for each in finder.breakages_of(workflow))
    # A later run of a commit may pass by skipping the job that failed.
    verdicts = _verdicts(workflows, query.scope)
    verdicts |= {
        each.latest.run.sha: Verdict.FAILED
        for each in broken
        if verdicts.get(each.latest.run.sha) is Verdict.PASSED
    }
    return History(
        records,
        commits,
        tuple(workflows),
        verdicts,
        tuple(sorted(broken, key=lambda each: each.first_seen.run.created_at or 0)),
        flaky,
        tuple(dict.fromkeys(disabled)),
        for_broken,
        for_commits,
        for_flakes,
    )


def _chosen(runs: Iterable[Run], records: Records) -> list[Run]:
    """Return the runs of the workflows that the query asks about."""
    wanted, scope = records.query.workflow, records.query.scope
    return [
        run
        for run in runs
        if wanted in ("", str(run.workflow_id), run.file.rpartition("/")[2])
        and scope.may_name(run.workflow, "")
    ]


def _has_job_in_scope(workflow: WorkflowResults, scope: Scope, missing: Missing) -> bool:
    """Return whether the workflow counts. Under `--only`, it must be known to have run such a job."""
    if scope.names(workflow.name, ""):
        return True
    has_skipped_it = False
    for results in workflow.runs:
        run = results.run
        if run.state in (State.PASSED, State.FAILED) and not run.jobs_loaded:
            missing.job_lists[run.id] = run
            return False
        states = {job.state for job in run.jobs if scope.names(workflow.name, job.name)}
        if states - {State.SKIPPED}:
            return True
        has_skipped_it = has_skipped_it or bool(states)
        if run.jobs_loaded and run.completed and not has_skipped_it:
            break
    return any(scope.names(workflow.name, key.name) for key in workflow.keys) and not has_skipped_it


def _one_for_each_failure(breakages: Iterable[Breakage]) -> list[Breakage]:
    """Drop what a nightly or the merge queue has in common with the pushes' runs, which come first."""
    by_failure: dict[object, Breakage] = {}
    for each in breakages:
        failure = each.failure
        by_failure.setdefault((each.workflow.workflow_id, each.key, failure.identity or failure), each)
    return list(by_failure.values())


def _verdicts(workflows: Sequence[WorkflowResults], scope: Scope) -> dict[str, Verdict]:
    states: dict[str, set[State]] = {}
    for workflow in workflows:
        for sha, positions in workflow.positions.items():
            states.setdefault(sha, set()).update(_states_in_scope(workflow.runs[positions[0]], scope))
    return {sha: _VERDICTS[worst_state(of_commit)] for sha, of_commit in states.items() if of_commit}


def _states_in_scope(results: RunResults, scope: Scope) -> set[State]:
    """Return the states of the run and of its jobs that bear on its commit's verdict."""
    run = results.run
    if not run.jobs_loaded or (run.state is State.PASSED and scope.is_everything):
        is_undecided = run.state is State.FAILED and not scope.is_everything
        return {State.UNKNOWN if is_undecided else run.state}
    states = {
        jobs[-1].state
        for key, jobs in results.executions.items()
        if (key in results.failed if key == WORKFLOW_ERROR else scope.names(run.workflow, key.name))
    }
    if run.state is State.PASSED:
        return {State.PASSED} if states - {State.SKIPPED} else set()
    is_whole = scope.is_everything or not run.completed or not results.executions
    return (states - {State.SKIPPED}) | ({run.state} if is_whole else set())


def worst_state(states: Iterable[State]) -> State:
    """Return the state that decides among these. One that has not ended, or is not known, is running."""
    known = {state if state in _VERDICTS else State.RUNNING for state in states}
    return next(state for state in _VERDICTS if state in known)

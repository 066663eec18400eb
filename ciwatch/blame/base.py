"""Finds a job's results on the base branch: at the commit that its run was merged with, and lately."""

from collections.abc import Iterator
from functools import cached_property

from ciwatch.blame.past import (
    BASE_COMMITS,
    BRANCH_RUNS,
    HISTORIES,
    PAST_FAILURES,
    PAST_JOBS,
    BasePoint,
    HistoryWanted,
    NoEvidenceError,
    PastJob,
    RunsWanted,
    evidence,
)
from ciwatch.checks.groups import JobView
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.fetched import FetchResults
from ciwatch.model.identity import keyed_like
from ciwatch.model.runs import Job, Run
from ciwatch.model.state import State
from ciwatch.model.subject import PullRequest
from ciwatch.model.values import Value

HISTORY_LENGTH = 20
# Runs in which the job was skipped or cancelled are no results, so more are asked about.
_RUNS_ASKED = 30
_RUNS_LISTED_OVER_REST = 8
_JOBS_LISTED_OVER_REST = 1200
_COMMITS_PROBED = 3
_RUNS_TRIED = 5
_RESULTS = (State.PASSED, State.FAILED)


class Result(Value):
    run: Run
    job: Job
    # A failure that this one followed, in an earlier attempt of the run.
    failed_before: Job | None = None

    @property
    def passed(self) -> bool:
        return self.job.state is State.PASSED

    @property
    def failed_job(self) -> Job | None:
        return self.failed_before if self.passed else self.job


class OnBaseBranch:
    """Each property raises `NoEvidenceError` while it cannot be told."""

    def __init__(
        self, job_view: JobView, excerpt: Excerpt | None, pull: PullRequest, fetched: FetchResults
    ) -> None:
        assert job_view.run
        self._cell, self._run, self._pull, self._fetched = job_view, job_view.run, pull, fetched
        self._merge = (
            excerpt.merge if excerpt and excerpt.merge and excerpt.merge.head == job_view.run.sha else None
        )

    @property
    def _point(self) -> BasePoint:
        run, pull = self._run, self._pull
        if self._merge:
            return BasePoint(pull.base_branch, sha=self._merge.base)
        if run.event.startswith("pull_request"):
            return BasePoint(pull.base_branch, before=run.created_at)
        # Nothing was merged in for a push's run.
        return BasePoint(pull.base_sha if pull.merged and pull.base_sha else pull.base_branch, head=run.sha)

    @cached_property
    def _commits(self) -> list[str]:
        point, wanted = self._point, RunsWanted(self._run.workflow_id, self._pull.base_branch)
        # Both are asked for at once.
        self._fetched.get(BRANCH_RUNS, wanted)
        commits = evidence(self._fetched, BASE_COMMITS, point)
        # A commit's date is when it was made, and its run's is when it came to the branch.
        late = {
            run.sha
            for run in evidence(self._fetched, BRANCH_RUNS, wanted).runs
            if point.before and run.event == "push" and (run.created_at or 0) > point.before
        }
        start = max((at + 1 for at, sha in enumerate(commits) if sha in late), default=0)
        return [sha for sha in commits[start:] if sha != self._run.sha]

    @property
    def merged_with(self) -> str:
        return self._commits[0] if self._commits else ""

    def _candidates(self) -> Iterator[Run]:
        wanted = RunsWanted(self._run.workflow_id, self._pull.base_branch)
        commits, listed = self._commits, evidence(self._fetched, BRANCH_RUNS, wanted)
        is_reached = not listed.has_older or any(run.sha in commits for run in listed.runs)
        for sha in commits if is_reached else commits[:_COMMITS_PROBED]:
            runs = (
                listed.runs
                if is_reached
                else evidence(self._fetched, BRANCH_RUNS, wanted._replace(sha=sha)).runs
            )
            yield from sorted((run for run in runs if run.sha == sha), key=lambda run: run.event != "push")

    def _twin_in(self, run: Run) -> Job | None:
        key = self._cell.key
        return keyed_like(self._run, evidence(self._fetched, PAST_JOBS, run), key.group).get(key)

    @cached_property
    def result(self) -> Result:
        """At the commit that was merged in, or else at the nearest earlier one that has a result."""
        for _, run in zip(range(_RUNS_TRIED), self._candidates(), strict=False):
            twin = self._twin_in(run)
            if twin is None and run.state is State.PASSED:
                raise NoEvidenceError(f"{self._pull.base_branch} ({run.sha[:7]}) has no such job")
            if twin and (twin.state in _RESULTS or self._has_timed_out(twin)):
                return Result(run, twin)
        raise NoEvidenceError(
            f"this job has no result on {self._pull.base_branch} at or just before the merge"
        )

    def _has_timed_out(self, job: Job) -> bool:
        """GitHub calls that cancelled. It matters only beside a timeout of our own."""
        if job.state is not State.CANCELLED or not self._cell.ending:
            return False
        return evidence(self._fetched, PAST_FAILURES, PastJob(job.id, was_cancelled=True)).timed_out

    @cached_property
    def history(self) -> tuple[Result, ...]:
        """Newest first."""
        listed = evidence(
            self._fetched, BRANCH_RUNS, RunsWanted(self._run.workflow_id, self._pull.base_branch)
        )
        runs = [run for run in listed.runs if run.state is not State.SKIPPED][:_RUNS_ASKED]
        name = self.result.job.name
        # GraphQL finds a job by its name alone.
        is_unique = sum(job.name == self._cell.job.name for job in self._run.jobs) == 1
        try:
            if not is_unique or not all(run.suite_node for run in runs):
                raise NoEvidenceError("not by name")
            suites, updated = (
                tuple(run.suite_node for run in runs),
                tuple(run.updated_at if run.completed else None for run in runs),
            )
            found = evidence(self._fetched, HISTORIES, HistoryWanted(name, suites, updated))
        except NoEvidenceError as lack:
            if not lack.reason:
                raise
            runs = runs[: min(_RUNS_LISTED_OVER_REST, max(3, _JOBS_LISTED_OVER_REST // len(self._run.jobs)))]
            for run in runs:
                self._fetched.get(PAST_JOBS, run)
            found = tuple((twin,) if (twin := self._twin_in(run)) else () for run in runs)
        results = (_result_of(run, jobs) for run, jobs in zip(runs, found, strict=True))
        return tuple(filter(None, results))[:HISTORY_LENGTH]

    @property
    def has_been_green(self) -> bool:
        """Whether the workflow's runs show without a look at their jobs that there is no flake to find."""
        listed = evidence(
            self._fetched, BRANCH_RUNS, RunsWanted(self._run.workflow_id, self._pull.base_branch)
        )
        return all(run.state is State.PASSED and run.attempt == 1 for run in listed.runs[:HISTORY_LENGTH])

    @property
    def next_result(self) -> Result | None:
        """The first after `result`, where that is of an earlier commit than the one merged in."""
        base = self.result.run
        if base.sha == self.merged_with:
            return None
        later = [each for each in self.history if (each.run.created_at or 0) > (base.created_at or 0)]
        return next((each for each in reversed(later) if each.run.sha != base.sha), None)

    @property
    def last_green(self) -> Result | None:
        return (
            self.result if self.result.passed else next((each for each in self.history if each.passed), None)
        )


def _result_of(run: Run, executions: tuple[Job, ...]) -> Result | None:
    ended = sorted(
        (job for job in executions if job.state in _RESULTS), key=lambda job: (job.started_at or 0, -job.id)
    )
    if not ended:
        return None
    # A carried-over copy has its original's times, a later id, and no log.
    last = min((job for job in ended if job.started_at == ended[-1].started_at), key=lambda job: job.id)
    failures = [job for job in ended if job.state is State.FAILED and job.started_at != last.started_at]
    return Result(run, last, min(failures, key=lambda job: job.id, default=None))

"""Turns the runs that tested a branch into each job's results, commit by commit."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import groupby

from ciwatch.blame.evidence import PastLog
from ciwatch.checks.groups import execution_key
from ciwatch.checks.timing import job_seconds
from ciwatch.model.branches import BranchCommit
from ciwatch.model.identity import JobKey, shards_of, with_keys
from ciwatch.model.runs import Job, Origin, Run
from ciwatch.model.state import State
from ciwatch.model.values import Value, replace

# It stands for the run itself, which can fail outside any job, as over an invalid workflow file.
WORKFLOW_ERROR = JobKey("", "(workflow error)", 0)
# Cancelled jobs that ran for this share of the longest one's time may have hit the same timeout.
_ALMOST_LONGEST = 0.9


def is_run_of_branch(run: Run, branch: str) -> bool:
    """Return whether the run tested the commit that it is filed under, for this branch.

    Runs of comments and of other workflows are filed under the branch's tip, whatever they check out.
    """
    if run.event == "merge_group":
        return run.branch.startswith(f"gh-readonly-queue/{branch}/")
    return run.event in ("push", "schedule") and run.branch == branch


class RunResults(Value, dict=True):
    """A run, with each job's executions in all of its attempts. It has none until its jobs are read."""

    run: Run
    # Oldest first. A job that timed out is failed here, though GitHub calls it cancelled.
    executions: Mapping[JobKey, tuple[Job, ...]]
    # The cancelled jobs that may have timed out, and whose annotations have not been read.
    possible_timeouts: tuple[Job, ...] = ()

    def latest(self, key: JobKey) -> Job | None:
        return self.executions[key][-1] if key in self.executions else None

    @cached_property
    def failed(self) -> Mapping[JobKey, Job]:
        """The jobs whose last execution failed."""
        return {key: jobs[-1] for key, jobs in self.executions.items() if jobs[-1].state is State.FAILED}

    def shards_of(self, key: JobKey) -> list[JobKey]:
        """Return the run's jobs that are other shards of this one."""
        names = shards_of(key.name, [each.name for each in self.executions])
        return [each for each in self.executions if each.name in names]

    def lacks(self, key: JobKey) -> bool:
        """Return whether the run shows that its workflow had no such job.

        A matrix or a called workflow that does not start is listed as one job, with the start of their names.
        """
        has_every_job = self.run.state in (State.PASSED, State.FAILED) and WORKFLOW_ERROR not in self.failed
        if key in self.executions or not (has_every_job and self.run.jobs_loaded):
            return False
        not_started = (job for job in self.run.jobs if job.state in (State.SKIPPED, State.CANCELLED))
        return not any(_may_expand_to(job.name, key.name) for job in not_started)


def _may_expand_to(unexpanded: str, name: str) -> bool:
    """Return whether a matrix or a called workflow that did not start would have had a job of this name."""
    start, has_expression, _ = unexpanded.partition("${{")
    if has_expression:
        return name.startswith(start) and unexpanded.rpartition("}}")[2] in name
    return name.startswith((f"{start} (", f"{start} / "))


def job_label(workflow: str, job: str) -> str:
    """Return the name by which reports know a job."""
    return f"{workflow} / {job}"


def results_of(run: Run, failures: Mapping[int, PastLog]) -> RunResults:
    """Return the results of a run whose `jobs` are those of all of its attempts."""
    if not run.jobs_loaded:
        return RunResults(run, {})
    by_key: dict[JobKey, dict[object, Job]] = defaultdict(dict)
    jobs = sorted((job for job in run.jobs if job.origin is Origin.JOB), key=lambda job: job.attempt)
    for _, of_attempt in groupby(jobs, key=lambda job: job.attempt):
        for key, job in with_keys(of_attempt):
            timed_out = job.id in failures and failures[job.id].timed_out
            by_key[key].setdefault(execution_key(job), replace(job, state=State.FAILED) if timed_out else job)
    executions = {key: tuple(of_job.values()) for key, of_job in by_key.items()}
    latest = [of_job[-1] for of_job in executions.values()]
    explains_itself = any(job.state in (State.FAILED, State.CANCELLED) for job in latest)
    is_broken = run.state is State.FAILED and not explains_itself
    if is_broken or latest:
        state = State.FAILED if is_broken else State.PASSED
        stand_in = Job(-run.id, WORKFLOW_ERROR.name, state, Origin.PLACEHOLDER, run.url, attempt=run.attempt)
        executions[WORKFLOW_ERROR] = (stand_in,)
    return RunResults(run, executions, maybe_timed_out(latest, failures))


def maybe_timed_out(jobs: Sequence[Job], failures: Mapping[int, PastLog]) -> tuple[Job, ...]:
    """Return the cancelled jobs to ask about. Each costs a request, so the longest is asked about alone."""
    stopped = [job for job in jobs if job.conclusion == "cancelled" and job.had_a_runner]
    if not stopped:
        return ()
    longest = max(stopped, key=lambda job: job_seconds(job, 0) or 0)
    if longest.id not in failures:
        return (longest,)
    if not failures[longest.id].timed_out:
        return ()
    at_least = (job_seconds(longest, 0) or 0) * _ALMOST_LONGEST
    return tuple(job for job in stopped if job.id not in failures and (job_seconds(job, 0) or 0) >= at_least)


class WorkflowResults(Value, dict=True):
    """The runs of one workflow and event on a branch, from the newest commit's back.

    Events are kept apart, since a nightly may run other tests under the name that a push's job has.
    """

    workflow_id: int
    name: str
    event: str
    runs: tuple[RunResults, ...]

    @cached_property
    def keys(self) -> tuple[JobKey, ...]:
        """Every job that a run is known to have had, the newest run's first."""
        return tuple(dict.fromkeys(key for results in self.runs for key in results.executions))

    @cached_property
    def positions(self) -> Mapping[str, Sequence[int]]:
        """By a commit's SHA, the positions of its runs in `runs`."""
        positions = defaultdict(list)
        for position, results in enumerate(self.runs):
            positions[results.run.sha].append(position)
        return dict(positions)


def workflow_results(
    runs: Iterable[Run], commits: Sequence[BranchCommit], failures: Mapping[int, PastLog]
) -> list[WorkflowResults]:
    """Group the runs of these commits. A run of any other commit was force-pushed away, or never landed."""
    positions = {commit.sha: position for position, commit in enumerate(commits)}
    landed = (run for run in runs if run.sha in positions and run.state is not State.SKIPPED)
    grouped: dict[tuple[int, str], list[RunResults]] = defaultdict(list)
    for run in sorted(landed, key=lambda run: (positions[run.sha], -(run.started_at or 0), -run.id)):
        grouped[run.workflow_id, run.event].append(results_of(run, failures))
    workflows = [
        WorkflowResults(workflow_id, members[0].run.workflow, event, tuple(members))
        for (workflow_id, event), members in grouped.items()
    ]
    return sorted(workflows, key=lambda each: (each.name, each.event != "push", each.event))

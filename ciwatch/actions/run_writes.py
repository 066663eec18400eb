"""The writes that are possible for the runs on screen, with the words that the user confirms."""

from collections.abc import Collection, Sequence
from enum import StrEnum

from ciwatch.blame.reasons import Blame
from ciwatch.checks.groups import JobView
from ciwatch.model.errors import UsageError
from ciwatch.model.identity import JobKey, jobs_by_matching_key, with_keys
from ciwatch.model.runs import Gate, Job, Origin, Run
from ciwatch.model.state import State
from ciwatch.model.text import plural
from ciwatch.model.values import Value, replace
from ciwatch.triage.board import Board
from ciwatch.triage.next_step import Action, next_step


class Verb(StrEnum):
    """The values are the last part of GitHub's URL."""

    RERUN = "rerun"
    RERUN_FAILED = "rerun-failed-jobs"
    CANCEL = "cancel"
    FORCE_CANCEL = "force-cancel"
    APPROVE = "approve"
    DEPLOY = "pending_deployments"


_RERUNS = (Verb.RERUN, Verb.RERUN_FAILED)


class RunWrite(Value):
    """A change to runs that the user can ask for, with the words that describe it."""

    verb: Verb
    runs: tuple[Run, ...]
    label: str
    effect: str
    job: Job | None = None
    debug: bool = False
    gate: Gate | None = None
    # The writes that it consists of, where it is more than one for each run.
    parts: tuple["RunWrite", ...] = ()

    @property
    def requests(self) -> list["RunWrite"]:
        """The parts of this write, one for each request to GitHub."""
        parts = self.parts or [replace(self, runs=(run,)) for run in self.runs]
        return [replace(part, debug=self.debug) for part in parts]

    @property
    def identity(self) -> list[object]:
        """A value that is equal for writes that send the same requests to the same attempts."""
        return [
            (each.verb, each.gate, each.job and each.job.id, each.runs[0].id, each.runs[0].attempt)
            for each in self.requests
        ]

    @property
    def is_rerun(self) -> bool:
        return self.verb in _RERUNS

    @property
    def is_cancel(self) -> bool:
        return self.verb in (Verb.CANCEL, Verb.FORCE_CANCEL)

    @property
    def must_wait(self) -> bool:
        """Whether it is a re-run of an unfinished run, which GitHub refuses."""
        return self.is_rerun and not all(run.completed for run in self.runs)

    @property
    def subject(self) -> str:
        return f"{self.job.name} in {name_of(*self.runs)}" if self.job else name_of(*self.runs)


def name_of(*runs: Run) -> str:
    return ", ".join(f"{run.workflow} #{run.number}" for run in runs)


def failed_jobs(run: Run) -> list[Job]:
    """Return the jobs that GitHub counts as failed for a re-run."""
    return [
        job for job in run.jobs if job.origin is Origin.JOB and job.state in (State.FAILED, State.CANCELLED)
    ]


def _count(jobs: int) -> str:
    return plural(jobs, "failed or cancelled job")


def _rerun_of(label: str, job_views: Sequence[JobView], board: Board) -> RunWrite | None:
    """Return the write that re-runs these jobs. GitHub takes one job, or all failed jobs of a run."""
    chosen = {each.job.id for each in job_views if each.job.origin is Origin.JOB}
    consequences = {each.job.id for cause in board.causes if cause.consequence for each in cause.job_views}
    parts, effects = [], []
    for run in board.runs:
        jobs, failed = [job for job in run.jobs if job.id in chosen], {job.id for job in failed_jobs(run)}
        if len(jobs) > 1 and failed - consequences <= {job.id for job in jobs} <= failed:
            parts.append(RunWrite(Verb.RERUN_FAILED, (run,), label, ""))
            effects.append(f"{name_of(run)}: all {_count(len(failed))} at once")
        elif jobs:
            parts += [RunWrite(Verb.RERUN, (run,), label, "", job) for job in jobs]
            later = (
                f", then {', '.join(job.name for job in jobs[1:])}, each when the run has ended again"
                if jobs[1:]
                else ""
            )
            effects.append(f"{name_of(run)}: {jobs[0].name}{later}")
    runs = tuple({part.runs[0].id: part.runs[0] for part in parts}.values())
    effect = f"{'; '.join(effects)}. The jobs that need them run too."
    return RunWrite(Verb.RERUN, runs, label, effect, parts=tuple(parts)) if parts else None


def rerun_of_excused(board: Board) -> RunWrite | None:
    causes = (cause for cause in board.causes if cause.blame in (Blame.FLAKY, Blame.INFRASTRUCTURE))
    return _rerun_of(
        "The flaky and infrastructure failures",
        [each for cause in causes for each in cause.job_views],
        board,
    )


def rerun_of_failed(board: Board) -> RunWrite | None:
    failed_or_cancelled = {
        each.run.id
        for group in board.deciding
        for each in group.failed_or_cancelled
        if each.run and each.counts
    }
    red = tuple(each for each in board.runs if failed_jobs(each) and each.id in failed_or_cancelled)
    total = sum(len(failed_jobs(each)) for each in red)
    effect = f"Starts a new attempt of {name_of(*red)} with {_count(total)} and the jobs that need them."
    return RunWrite(Verb.RERUN_FAILED, red, "Failed jobs of every run", effect) if red else None


def _rerun_for_step(board: Board) -> RunWrite | None:
    """Return the re-run that the next step calls for."""
    step, label = next_step(board), "What the next step calls for"
    if step.action is not Action.RERUN:
        return None
    job_views = [each for cause in step.causes for each in cause.job_views]
    of_jobs = _rerun_of(label, job_views, board)
    # A run that was cancelled before it had jobs can only be started again as a whole.
    jobless = tuple({each.run.id: each.run for each in job_views if each.run and not each.run.jobs}.values())
    if not jobless:
        return of_jobs
    whole = RunWrite(Verb.RERUN, jobless, label, f"Starts {name_of(*jobless)} again.")
    if of_jobs is None:
        return whole
    effect, parts = f"{whole.effect} {of_jobs.effect}", (*whole.requests, *of_jobs.requests)
    return RunWrite(Verb.RERUN, (*jobless, *of_jobs.runs), label, effect, parts=parts)


def rerun_choices(
    board: Board, run: Run | None, job: Job | None, marked: Collection[JobKey] = ()
) -> list[RunWrite]:
    """Return the ways to re-run: the marked jobs, what the next step calls for, and then the likeliest."""
    job_views = [each for each in board.job_views() if each.key in marked]
    of_marked = _rerun_of(f"The {plural(len(job_views), 'marked job')}", job_views, board)
    choices = _usual_reruns(board, run, job)
    if for_step := _rerun_for_step(board):
        # A choice that sends the same has a more telling label.
        same = [each for each in choices if each.identity == for_step.identity]
        choices = [*(same[:1] or [for_step]), *(each for each in choices if each not in same)]
    if not (choices or of_marked):
        raise UsageError("Nothing here has failed. To re-run a job of an Actions run, put the cursor on it.")
    return [of_marked, *choices] if of_marked else choices


def _usual_reruns(board: Board, run: Run | None, job: Job | None) -> list[RunWrite]:
    choices = []
    if run and not run.awaits_approval:
        if failed := failed_jobs(run):
            effect = (
                f"Starts attempt {run.attempt + 1} with {_count(len(failed))} and the jobs that need them."
            )
            choices.append(RunWrite(Verb.RERUN_FAILED, (run,), f"Failed jobs of {name_of(run)}", effect))
        if job and job.origin is Origin.JOB:
            effect = (
                f"Starts attempt {run.attempt + 1} of {name_of(run)} "
                f"with {job.name} and the jobs that need it."
            )
            choices.append(RunWrite(Verb.RERUN, (run,), "This job", effect, job))
        effect = f"Starts attempt {run.attempt + 1} with every job" + (
            ", the ones that passed too." if run.jobs else "."
        )
        choices.append(RunWrite(Verb.RERUN, (run,), f"All of {name_of(run)}", effect))
    if excused := rerun_of_excused(board):
        choices.append(excused)
    if (every := rerun_of_failed(board)) and every.runs != (run,):
        choices.append(every)
    return choices


def cancel_choices(board: Board, run: Run | None, ignored_cancels: set[tuple[int, int]]) -> list[RunWrite]:
    unfinished = tuple(each for each in board.runs if not each.completed)
    choices = []
    if run and not run.completed:
        if (run.id, run.attempt) in ignored_cancels:
            effect = "The cancel has had no effect. This stops every job, clean-up under always() too."
            choices.append(RunWrite(Verb.FORCE_CANCEL, (run,), f"Force-cancel {name_of(run)}", effect))
        else:
            effect = "Stops all its queued and running jobs. GitHub cannot cancel a single job."
            choices.append(RunWrite(Verb.CANCEL, (run,), f"Cancel {name_of(run)}", effect))
    if unfinished and unfinished != (run,):
        effect = f"Stops all queued and running jobs of {name_of(*unfinished)}."
        choices.append(RunWrite(Verb.CANCEL, unfinished, "Cancel every unfinished run", effect))
    if not choices:
        raise UsageError("Every run has ended, so there is nothing to cancel.")
    return choices


def approve_choices(board: Board) -> list[RunWrite]:
    waiting = tuple(run for run in board.runs if run.awaits_approval)
    repository = board.snapshot.subject.repository.full_name
    if waiting and waiting[0].head_repository.lower() == repository.lower():
        # GitHub approves only a fork's runs. Those of a bot's pull request start when they are re-run.
        effect = (
            f"This runs the code of the branch {waiting[0].branch} with your rights: {name_of(*waiting)}."
        )
        return [RunWrite(Verb.RERUN, waiting, f"Start {plural(len(waiting), 'waiting run')}", effect)]
    if waiting:
        fork = waiting[0].head_repository or "a fork"
        effect = (
            f"This runs the contributor's code from {fork} on this repository's runners: {name_of(*waiting)}."
        )
        return [RunWrite(Verb.APPROVE, waiting, f"Approve {plural(len(waiting), 'waiting run')}", effect)]
    return [
        RunWrite(
            Verb.DEPLOY,
            (run,),
            f"Deploy to {gate.environment}",
            f"{name_of(run)} goes on and deploys this commit to {gate.environment}.",
            gate=gate,
        )
        for run in board.runs
        for gate in run.gates or ()
        if gate.can_approve and gate.environment_id
    ]


def why_not_approvable(board: Board) -> str:
    """Return who can approve a deployment that waits for others, or nothing."""
    gate = next((gate for run in board.runs for gate in run.gates or () if gate.reviewers), None)
    if gate is None:
        return ""
    who = " or ".join(gate.reviewers)
    return f"The deployment to {gate.environment} can be approved only by {who}; o on its job opens its page."


def why_needless(write: RunWrite, run: Run, job: Job | None) -> str:
    """Return why a re-run has nothing left to do in the run as it is now, or nothing."""
    if write.job:
        has_run_again = job is None or (
            job.id != write.job.id and (job.started_at or 0) >= (run.started_at or 0)
        )
        if has_run_again:
            return f"{write.subject} is not re-run once more: attempt {run.attempt} took it along."
    if write.verb is Verb.RERUN_FAILED and not failed_jobs(run):
        return f"{write.subject} has no failed jobs left to re-run."
    return ""


def same_job(job: Job, then: Run, now: Run) -> Job | None:
    """Return the job as it is in a later attempt of its run."""
    key = next((key for key, each in with_keys(then.jobs) if each.id == job.id), JobKey("", job.name, 0))
    return jobs_by_matching_key(then, now).get(key)

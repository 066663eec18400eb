"""What can be ordered on GitHub for the runs on screen, in the words that the user is asked with."""

from dataclasses import dataclass
from enum import StrEnum

from ciwatch.insight.board import Board
from ciwatch.model.errors import UsageError
from ciwatch.model.runs import Job, Origin, Run
from ciwatch.model.state import State
from ciwatch.model.text import plural


class Verb(StrEnum):
    """The values are the last part of GitHub's URL."""

    RERUN = "rerun"
    RERUN_FAILED = "rerun-failed-jobs"
    CANCEL = "cancel"
    FORCE_CANCEL = "force-cancel"
    APPROVE = "approve"


_RERUNS = (Verb.RERUN, Verb.RERUN_FAILED)


@dataclass(frozen=True, slots=True)
class Order:
    verb: Verb
    runs: tuple[Run, ...]
    label: str
    effect: str
    job: Job | None = None
    debug: bool = False

    @property
    def is_rerun(self) -> bool:
        return self.verb in _RERUNS

    @property
    def is_cancel(self) -> bool:
        return self.verb in (Verb.CANCEL, Verb.FORCE_CANCEL)

    @property
    def must_wait(self) -> bool:
        """GitHub refuses a re-run while the run is unfinished."""
        return self.is_rerun and not all(run.completed for run in self.runs)

    @property
    def subject(self) -> str:
        return f"{self.job.name} in {name_of(*self.runs)}" if self.job else name_of(*self.runs)


def name_of(*runs: Run) -> str:
    return ", ".join(f"{run.workflow} #{run.number}" for run in runs)


def failed_jobs(run: Run) -> list[Job]:
    """What GitHub re-runs as failed."""
    return [
        job for job in run.jobs if job.origin is Origin.JOB and job.state in (State.FAILED, State.CANCELLED)
    ]


def _count(jobs: int) -> str:
    return plural(jobs, "failed or cancelled job")


def rerun_choices(board: Board, run: Run | None, job: Job | None) -> list[Order]:
    """The likeliest first."""
    choices = []
    if run and not run.awaits_approval:
        if failed := failed_jobs(run):
            effect = (
                f"Starts attempt {run.attempt + 1} with {_count(len(failed))} and the jobs that need them."
            )
            choices.append(Order(Verb.RERUN_FAILED, (run,), f"Failed jobs of {name_of(run)}", effect))
        if job and job.origin is Origin.JOB:
            effect = (
                f"Starts attempt {run.attempt + 1} of {name_of(run)} "
                f"with {job.name} and the jobs that need it."
            )
            choices.append(Order(Verb.RERUN, (run,), "This job", effect, job))
        effect = f"Starts attempt {run.attempt + 1} with every job" + (
            ", the ones that passed too." if run.jobs else "."
        )
        choices.append(Order(Verb.RERUN, (run,), f"All of {name_of(run)}", effect))
    troubled = {
        cell.run.id for group in board.deciding for cell in group.troubled if cell.run and cell.counts
    }
    red = tuple(each for each in board.runs if failed_jobs(each) and each.id in troubled)
    if red and red != (run,):
        total = sum(len(failed_jobs(each)) for each in red)
        effect = f"Starts a new attempt of {name_of(*red)} with {_count(total)} and the jobs that need them."
        choices.append(Order(Verb.RERUN_FAILED, red, "Failed jobs of every run", effect))
    if not choices:
        raise UsageError("There is nothing to re-run here; put the cursor on a job of an Actions run.")
    return choices


def cancel_choices(board: Board, run: Run | None, ignored_cancels: set[tuple[int, int]]) -> list[Order]:
    unfinished = tuple(each for each in board.runs if not each.completed)
    choices = []
    if run and not run.completed:
        if (run.id, run.attempt) in ignored_cancels:
            effect = "The cancel has had no effect. This stops every job, clean-up under always() too."
            choices.append(Order(Verb.FORCE_CANCEL, (run,), f"Force-cancel {name_of(run)}", effect))
        else:
            effect = "Stops all its queued and running jobs. GitHub cannot cancel a single job."
            choices.append(Order(Verb.CANCEL, (run,), f"Cancel {name_of(run)}", effect))
    if unfinished and unfinished != (run,):
        effect = f"Stops all queued and running jobs of {name_of(*unfinished)}."
        choices.append(Order(Verb.CANCEL, unfinished, "Cancel every unfinished run", effect))
    if not choices:
        raise UsageError("Every run has ended, so there is nothing to cancel.")
    return choices


def approve_choices(board: Board) -> list[Order]:
    waiting = tuple(run for run in board.runs if run.awaits_approval)
    repository = board.snapshot.subject.repository.full_name
    if waiting and waiting[0].head_repository.lower() == repository.lower():
        # GitHub approves only a fork's runs. Those of a bot's pull request start when they are re-run.
        effect = (
            f"This runs the code of the branch {waiting[0].branch} with your rights: {name_of(*waiting)}."
        )
        return [Order(Verb.RERUN, waiting, f"Start {plural(len(waiting), 'waiting run')}", effect)]
    if waiting:
        fork = waiting[0].head_repository or "a fork"
        effect = (
            f"This runs the contributor's code from {fork} on this repository's runners: {name_of(*waiting)}."
        )
        return [Order(Verb.APPROVE, waiting, f"Approve {plural(len(waiting), 'waiting run')}", effect)]
    for gate in (gate for run in board.runs for gate in run.gates or () if gate.reviewers):
        raise UsageError(
            f"The deployment to {gate.environment} is approved on GitHub, by {' or '.join(gate.reviewers)}; "
            "press o on its job to go there."
        )
    raise UsageError("No run is waiting for approval.")

"""What each key asks, and what must be read before it can."""

from collections.abc import Callable, Collection, Iterable, Sequence

from textual.binding import Binding
from textual.message import Message

from ciwatch.actions import pull_writes, run_writes
from ciwatch.actions.outcomes import OutdatedWriteError
from ciwatch.actions.pull_writes import PullWrite
from ciwatch.actions.run_writes import RunWrite
from ciwatch.model.errors import TransientError, UsageError
from ciwatch.model.fetched import AnyRequest
from ciwatch.model.identity import JobKey
from ciwatch.model.requests import MergeFactsOf, PatchesOf
from ciwatch.model.runs import Job, Run
from ciwatch.model.values import Value
from ciwatch.triage.board import Board
from ciwatch.triage.next_step import Action, next_step
from ciwatch.ui import keys
from ciwatch.watch.watch import Watch
from ciwatch.wording.marks import Span
from ciwatch.wording.pull_writes import approval_remarks, merge_remarks, update_remarks, why_no_merge

Write = RunWrite | PullWrite


class WriteTarget(Value):
    """What the user had on screen when they pressed the key."""

    watch: Watch
    sha: str
    group: str = ""
    job: JobKey | None = None
    marked: Collection[JobKey] = ()
    # It is called once the question has been declined, or the write has ended.
    release: Callable[[], None] = lambda: None

    def selection_on(self, board: Board) -> tuple[Run | None, Job | None]:
        """Return the selected run and job in their latest attempt, even while an earlier one is shown."""
        if job_view := board.job_view(self.job) if self.job else None:
            return job_view.run, job_view.job
        group = board.group(self.group)
        return group.run if group else None, None


class WriteRequested(Message):
    """The user has pressed a key that changes something on GitHub. `question` names what it asks."""

    def __init__(self, question: str, target: WriteTarget) -> None:
        super().__init__()
        self.question = question
        self.target = target


class Question(Value):
    """A choice of writes. `choices` is called for each new board, and raises why there is none."""

    title: str
    choices: Callable[[Board], Sequence[Write]]
    remarks: Callable[[Board], list[Span]] = lambda board: []
    needs: Callable[[Board], Iterable[AnyRequest]] = lambda board: ()


def missing_merge_facts(board: Board) -> list[AnyRequest]:
    """Return the request that tells whether the pull request is the user's own, unless that is known."""
    pull = board.snapshot.subject.pull
    return [MergeFactsOf(pull.number)] if pull and pull.is_open and not board.snapshot.merge_facts else []


def rerun(target: WriteTarget) -> Question:
    def choices(board: Board) -> list[RunWrite]:
        run, job = target.selection_on(board)
        return run_writes.rerun_choices(board, run, job, target.marked)

    return Question("Re-run?", choices)


def cancel(target: WriteTarget) -> Question:
    def choices(board: Board) -> list[RunWrite]:
        run, _ = target.selection_on(board)
        return run_writes.cancel_choices(board, run, target.watch.writes.ignored_cancels)

    return Question("Stop the run?", choices)


def approve(target: WriteTarget) -> Question:
    def choices(board: Board) -> list[Write]:
        if not board.fetched.are_answered(_files_of_waiting_runs(board)):
            raise TransientError("Still reading which files it changes…")
        waiting = run_writes.approve_choices(board)
        try:
            return [*waiting, *pull_writes.approval(board, target.sha)]
        except (UsageError, OutdatedWriteError) as error:
            if waiting:
                return [*waiting]
            reason = run_writes.why_not_approvable(board)
            is_pull = board.merging is not None
            raise UsageError(
                reason or (str(error) if is_pull else "No run is waiting for approval.")
            ) from None

    return Question(
        "Approve?",
        choices,
        lambda board: approval_remarks(board, target.watch.session.now()),
        lambda board: (*missing_merge_facts(board), *_files_of_waiting_runs(board)),
    )


def _files_of_waiting_runs(board: Board) -> list[AnyRequest]:
    pull = board.snapshot.subject.pull
    has_waiting_runs = any(run.awaits_approval for run in board.runs)
    return [PatchesOf(pull.number, pull.base_branch)] if pull and has_waiting_runs else []


def tell(target: WriteTarget, text: str) -> Question:
    return Question("Send the draft?", lambda board: pull_writes.ways_to_tell(board, target.sha, text))


def update(target: WriteTarget) -> Question:
    return Question(
        "Update the branch?", lambda board: pull_writes.branch_update(board, target.sha), update_remarks
    )


def merge(target: WriteTarget) -> Question:
    now = target.watch.session.now

    def choices(board: Board) -> list[PullWrite]:
        if writes := pull_writes.ways_to_merge(board, target.sha):
            return writes
        raise UsageError(why_no_merge(board, now()))

    facts = target.watch.board.snapshot.merge_facts
    title = "Auto-merge is on" if facts and facts.has_auto_merge else "Merge?"
    return Question(title, choices, lambda board: merge_remarks(board, now(), choices(board)[0].verb))


def key_for_step(board: Board) -> Binding | None:
    """Return the key that makes the next step, if there is one that the user may press."""
    step, facts = next_step(board), board.snapshot.merge_facts
    if step.action in (Action.FIX, Action.RESOLVE_CONFLICT, Action.REVIEW):
        if facts is None or facts.is_own:
            return None
        if step.action is Action.REVIEW:
            return None if facts.approved_sha == board.snapshot.subject.sha else keys.APPROVE
        return keys.TELL
    if step.action is Action.UPDATE_BRANCH and facts and facts.is_own:
        return keys.UPDATE
    if facts and facts.can_only_read and step.action is not Action.APPROVE_RUNS:
        return keys.TELL if step.action is Action.UPDATE_BRANCH else None
    return {
        Action.RERUN: keys.RERUN,
        Action.APPROVE_RUNS: keys.APPROVE,
        Action.UPDATE_BRANCH: keys.UPDATE,
        Action.MERGE: keys.MERGE,
    }.get(step.action)

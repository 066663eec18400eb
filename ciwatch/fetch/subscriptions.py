"""What each screen and report has a use for, as functions from a board to requests, most wanted first."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, zip_longest

from ciwatch.blame.reasons import Blame
from ciwatch.blame.requests import BaseHistoryOf, GreenComparisonOf
from ciwatch.checks.groups import OTHER_CHECKS, JobView
from ciwatch.checks.timing import job_seconds
from ciwatch.checks.unlisted import runs_needing_workflow, workflow_requests
from ciwatch.diagnose.endings import EndingKind
from ciwatch.fetch.base_branch import BranchRuns
from ciwatch.history.of_causes import run_with_cause
from ciwatch.model.fetched import AnyRequest
from ciwatch.model.requests import (
    AnnotationsOf,
    ArtifactsOf,
    ConversationsOf,
    DetailsOf,
    DiffOf,
    ExcerptOf,
    MergeFactsOf,
    PatchesOf,
    ReplacementOf,
    ReportsIn,
    TypicalDurationsOf,
    earlier_attempts_of,
)
from ciwatch.model.runs import Job, Origin
from ciwatch.model.snapshot import CHECKS
from ciwatch.model.state import State
from ciwatch.model.values import Value
from ciwatch.triage.board import Board
from ciwatch.triage.causes import Cause
from ciwatch.triage.forecast import SLOW_MARGIN
from ciwatch.triage.in_the_way import causes_in_the_way, needs_fix
from ciwatch.triage.merging import MergeState
from ciwatch.triage.next_step import requests_for_step
from ciwatch.triage.pushes import requests_for_last_push
from ciwatch.triage.reports import artifacts_of, may_have_more_tests
from ciwatch.triage.retried import requests_for_retried_tests
from ciwatch.workflow.definitions import WorkflowOf, WorkflowsOf

Requests = Iterator[AnyRequest]

_POLLS_A_MINUTE = 8
_MANY_JOBS = 200
_CAUSES_AT_ONCE = 2
# A row reads the usual times of its largest run, and of any whose job has run for so many seconds.
_MAY_BE_OVERDUE = 600.0


def _nothing(board: Board) -> Requests:
    yield from ()


class Subscription(Value):
    """What one screen or report wants fetched. The functions are called again for each new board."""

    # What the user is looking at. It goes first, and is dropped when a push arrives.
    in_view: tuple[AnyRequest, ...] = ()
    # What the user has asked for. No budget applies.
    foreground: Callable[[Board], Iterable[AnyRequest]] = _nothing
    # What is fetched within the budgets, on the quota that the polls leave.
    prefetch: Callable[[Board], Iterable[AnyRequest]] = _nothing
    # The job whose steps are followed.
    live_job: Job | None = None


def _may_fetch_extras(board: Board) -> bool:
    """Return whether the first poll has ended, and there is a token whose quota can pay for extras."""
    return bool(board.snapshot.polls) and not board.snapshot.rate_limit.anonymous


def _for_causes(board: Board) -> Requests:
    yield from _failures(board)
    if _may_fetch_extras(board):
        yield from _test_reports(board)
        yield from _blame(board)


def _for_wait(board: Board) -> Requests:
    yield from _for_causes(board)
    pull = board.snapshot.subject.pull
    if pull and board.unreported and not board.active and _may_fetch_extras(board):
        yield WorkflowsOf(pull.base_branch)


def _for_next_step(board: Board) -> Requests:
    yield from _for_causes(board)
    if _may_fetch_extras(board):
        yield from _merge_facts(board)
        yield from requests_for_step(board, while_running=_lacks_a_run(board))
        yield from _merge_queue(board)
        yield from requests_for_retried_tests(board)


def _lacks_a_run(board: Board) -> bool:
    """Return whether a required check is missing, and no unfinished run is known to list it later."""
    files = (WorkflowOf(run.path) for run in board.runs if not run.completed)
    others = board.group(OTHER_CHECKS)
    return board.fetched.are_answered(files) and others is not None and bool(others.counts[State.EXPECTED])


def _for_report(board: Board) -> Requests:
    yield from _for_next_step(board)
    if _may_fetch_extras(board):
        yield from _breakages(board)
        yield from _last_push(board)
        yield from _affordable_durations(board)
        yield from _workflows(board)


def _for_json(board: Board) -> Requests:
    yield from _for_report(board)
    yield from all_annotations(board)


def _for_screen(board: Board) -> Requests:
    if board.snapshot.remembered_at:
        # The cache has these, and the first screen's grids and causes must not wait behind a request.
        yield from _workflows(board)
        yield from (each for each in _failures(board) if isinstance(each, ExcerptOf))
    yield from _for_report(board)
    if _may_fetch_extras(board):
        yield from (ArtifactsOf(run.id) for run in board.runs if run.completed)


def _for_inbox_row(board: Board) -> Requests:
    yield from _failures(board)
    if _may_fetch_extras(board):
        yield from _blame_for_row(board)
        yield from requests_for_step(board)
        yield from _merge_queue(board)
        yield from requests_for_retried_tests(board)


def _blame_for_row(board: Board) -> Requests:
    """Yield blame for a few causes at a time, until one needs a fix. A row shows only that one."""
    undecided = 0
    for cause in causes_in_the_way(board) or board.causes[:1]:
        yield from cause.blame_requests
        yield from _base_runs(cause, board)
        undecided += cause.is_being_judged or needs_fix(cause)
        if cause.blame is Blame.PR or undecided == _CAUSES_AT_ONCE:
            return


def _for_inbox_report(board: Board) -> Requests:
    yield from _for_causes(board)
    if _may_fetch_extras(board):
        yield from _breakages(board)


def _for_estimate(board: Board) -> Requests:
    if _may_fetch_extras(board) and board.active and not board.causes:
        yield from _typical_durations(board)[:1]
        yield from _durations_of_long_jobs(board, State.RUNNING)


def _durations_of_long_jobs(board: Board, state: State | None = None) -> Requests:
    """Yield the usual times of the jobs that have run long enough to be slow, or of those in one state."""
    now = board.snapshot.checked_at or 0
    for each in board.job_views():
        if each.run and state in (None, each.state) and (job_seconds(each.job, now) or 0) > _MAY_BE_OVERDUE:
            yield TypicalDurationsOf(each.run.workflow_id)


def _all_evidence(board: Board) -> Requests:
    yield from _failures(board)
    yield from _blame(board)
    yield from _breakages(board)
    yield from _last_push(board)
    yield from _typical_durations(board)
    yield from _workflows(board)


def for_scope(board: Board) -> Requests:
    """Yield the workflow files that the verdict needs to tell what else its scope holds."""
    for run in runs_needing_workflow(board.snapshot):
        yield from workflow_requests(run, board.snapshot)


def for_job(job_view: JobView, board: Board) -> Requests:
    """Yield all that is shown of the job under the cursor."""
    run = job_view.run
    if job_view.original is None and run and job_view.job.id:
        yield from earlier_attempts_of(run)
    yield from _log_and_annotations(job_view, board, even_if_refused=True)
    if job_view.passed_on_retry and job_view.failed_before:
        yield ExcerptOf(job_view.failed_before.id)
    if run and not run.completed and _may_fetch_extras(board):
        yield TypicalDurationsOf(run.workflow_id)


def all_annotations(board: Board) -> Requests:
    if not board.snapshot.polls or CHECKS in board.snapshot.unreadable:
        return
    for job_view in board.job_views():
        job = job_view.original
        # A carried-over copy does not count its original's annotations.
        if job and (job.annotation_count or job is not job_view.job) and _can_have_annotations(job):
            yield AnnotationsOf(job.id)


def summary_requests(board: Board) -> Requests:
    """Yield what the summary of a pull request shows."""
    pull = board.snapshot.subject.pull
    if pull and board.snapshot.polls:
        yield DetailsOf(pull.number)
        if not board.snapshot.rate_limit.anonymous:
            yield ConversationsOf(pull.number)


def for_change(board: Board) -> Requests:
    """Yield what the Change tab shows."""
    pull = board.snapshot.subject.pull
    if pull and board.snapshot.polls:
        yield from summary_requests(board)
        yield PatchesOf(pull.number, pull.base_branch)
        yield from all_annotations(board)


def all_artifacts(board: Board) -> Requests:
    if board.snapshot.polls:
        yield from (ArtifactsOf(run.id) for run in board.runs)


def _failures(board: Board) -> Requests:
    def order(job_view: JobView) -> tuple[bool, float]:
        # A timeout hides among the cancellations, and is likeliest the one that ran longest.
        return (False, 0) if job_view.state is State.FAILED else (True, -(job_seconds(job_view.job, 0) or 0))

    for run in board.runs:
        yield from earlier_attempts_of(run)
    for job_view in sorted(chain(*(group.failed_or_cancelled for group in board.deciding)), key=order):
        yield from _log_and_annotations(job_view, board)
    for cause in board.causes:
        if cause.finding.kind is EndingKind.SUPERSEDED:
            yield from (ReplacementOf(each.run.id) for each in cause.job_views if each.run)


def _log_and_annotations(job_view: JobView, board: Board, *, even_if_refused: bool = False) -> Requests:
    job, run = job_view.original, job_view.run
    if job is None:
        return
    # The job list brings the steps, which say where in the log to look.
    if job_view.state is State.FAILED and job.origin is Origin.JOB and run and run.jobs_loaded:
        yield ExcerptOf(job.id)
    is_worthwhile = job.state is State.FAILED or (
        job.annotation_count != 0 and job.state is not State.SKIPPED
    )
    is_allowed = even_if_refused or CHECKS not in board.snapshot.unreadable
    if is_worthwhile and is_allowed and _can_have_annotations(job):
        yield AnnotationsOf(job.id)


def _can_have_annotations(job: Job) -> bool:
    return job.origin in (Origin.JOB, Origin.CHECK) and (job.ended or bool(job.annotation_count))


def _test_reports(board: Board) -> Requests:
    for job_view in chain(*(cause.job_views for cause in board.causes if cause.is_failure)):
        job, run = job_view.executed_job, job_view.run
        if run and job.origin is Origin.JOB and may_have_more_tests(job, board.fetched):
            yield ArtifactsOf(run.id)
            yield from map(ReportsIn, artifacts_of(job, run, board.fetched))


def _blame(board: Board) -> Requests:
    pull = board.snapshot.subject.pull
    # In turns, so that one cause of many jobs does not spend the others' share of a budget.
    yield from filter(None, chain(*zip_longest(*(cause.blame_requests for cause in board.causes))))
    if pull is None:
        return
    for cause in board.causes:
        if cause.blame_requests:
            yield from _base_runs(cause, board)
            yield BaseHistoryOf(cause.blame_requests[0].job)
            if cause.finding.excerpt:
                yield GreenComparisonOf(cause.blame_requests[0].job)
    if any(cause.is_failure for cause in board.causes) or board.fetched.of_type(AnnotationsOf):
        yield DiffOf(pull.number, pull.base_branch)


def _base_runs(cause: Cause, board: Board) -> Requests:
    """Yield the base branch's lists of runs. They are read again while one runs, and blame follows them."""
    if pull := board.snapshot.subject.pull:
        views = (board.job_view(each.job.key) for each in cause.blame_requests)
        workflow_ids = dict.fromkeys(each.run.workflow_id for each in views if each and each.run)
        yield from (BranchRuns(each, pull.base_branch) for each in workflow_ids)


def _breakages(board: Board) -> Requests:
    for cause in board.causes:
        if found := run_with_cause(cause, board.snapshot):
            yield found[0]


def _merge_facts(board: Board) -> Requests:
    pull, merging = board.snapshot.subject.pull, board.merging
    if pull and merging and merging.state not in (MergeState.MERGED, MergeState.CLOSED):
        yield MergeFactsOf(pull.number)


def _merge_queue(board: Board) -> Requests:
    for job_view in chain(*(group.failed_or_cancelled for group in board.queue_groups)):
        yield from _log_and_annotations(job_view, board)


def _last_push(board: Board) -> Requests:
    subject = board.snapshot.subject
    if subject.pull and not subject.run_id and board.runs:
        yield from requests_for_last_push(subject.sha, board.causes, board.fetched)
        yield from board.since_last_push.flake_requests if board.since_last_push else ()


def _typical_durations(board: Board) -> list[AnyRequest]:
    """Return a request for each run that needs an estimate or may have a slow job, the largest first."""
    runs = [
        run
        for run in board.runs
        if not run.completed or any((job_seconds(job, 0) or 0) > SLOW_MARGIN for job in run.jobs)
    ]
    runs.sort(key=lambda run: (run.completed, -len(run.jobs)))
    return [TypicalDurationsOf(run.workflow_id) for run in runs]


def _affordable_durations(board: Board) -> list[AnyRequest]:
    """Return a few workflows' requests at first and then one more a minute, since each costs four.

    Where the polls of many jobs take much of the quota, only workflows with a long job are added.
    """
    requests, is_large = _typical_durations(board), board.counts.total() > _MANY_JOBS
    at_first = 2 if is_large else 8
    later = requests[at_first:]
    if is_large:
        with_long_job = set(_durations_of_long_jobs(board))
        later = [each for each in later if each in with_long_job]
    return requests[:at_first] + later[: (board.snapshot.polls - 1) // _POLLS_A_MINUTE]


def _workflows(board: Board) -> Requests:
    return (WorkflowOf(run.path) for run in board.runs if run.has_readable_file and run.jobs)


CAUSES = Subscription(prefetch=_for_causes)
WAIT = Subscription(prefetch=_for_wait)
NEXT_STEP = Subscription(prefetch=lambda board: chain(_for_next_step(board), _workflows(board)))
REPORT = Subscription(prefetch=_for_report)
JSON_REPORT = Subscription(foreground=all_artifacts, prefetch=_for_json)
SCREEN = Subscription(prefetch=_for_screen)
INBOX_REPORT = Subscription(prefetch=_for_inbox_report)
INBOX_ROW = Subscription(prefetch=_for_inbox_row)
ESTIMATE = Subscription(prefetch=_for_estimate)
# The user asks for this: without a token at all, and with one past the budgets.
EVIDENCE = Subscription(foreground=_all_evidence)

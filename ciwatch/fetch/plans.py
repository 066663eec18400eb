"""Plans: each names the queries that a board calls for on one matter, most wanted first."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, zip_longest

from ciwatch.blame.past import BRANCH_RUNS
from ciwatch.blame.ruling import Blame
from ciwatch.checks.groups import JobView
from ciwatch.checks.timing import job_seconds
from ciwatch.checks.unlisted import called_workflows, follows_merged_file, runs_to_foresee
from ciwatch.diagnose.endings import EndingKind
from ciwatch.fetch.artifacts import ArtifactsOf, ReportsIn
from ciwatch.fetch.jobs import AnnotationsOf, ExcerptOf, JobsOfAttempt
from ciwatch.fetch.merging import MergeFactsOf, QueueRunsOf
from ciwatch.fetch.other_runs import EarlierPushesOf, ReplacementOf, UsualTimesOf
from ciwatch.fetch.past import ComparisonOf, JobsOfPastRun, RunsOnBranch, queries_for
from ciwatch.fetch.query import AnyQuery
from ciwatch.fetch.source import ChangedFilesOf
from ciwatch.fetch.workflow_file import BaseWorkflowOf, CalledWorkflowOf, WorkflowOf
from ciwatch.model.runs import Job, Origin
from ciwatch.model.snapshot import CHECKS
from ciwatch.model.state import State, Verdict
from ciwatch.model.topics import ANNOTATIONS
from ciwatch.triage.board import Board
from ciwatch.triage.forecast import SLOW_MARGIN
from ciwatch.triage.merging import MergeState
from ciwatch.triage.pushes import red_runs_of_last_push
from ciwatch.triage.reports import artifacts_of, may_have_more_tests

Plan = Callable[[Board], Iterable[AnyQuery]]

_POLLS_A_MINUTE = 8
_MANY_JOBS = 200
_BASE_PAUSE = 60
_MERGE_PAUSE = 150
_BUSY_MERGE_PAUSE = 600
_QUEUE_PAUSE = 20
_SETTLING = 60


def at_leisure(*plans: Plan) -> Plan:
    """Not before the first screen is whole, and not on the little quota that there is without a token."""

    def plan(board: Board) -> Iterator[AnyQuery]:
        if board.snapshot.polls and not board.snapshot.rate_limit.anonymous:
            for each in plans:
                yield from each(board)

    return plan


def scope(board: Board) -> Iterator[AnyQuery]:
    pull = board.snapshot.subject.pull
    for run in runs_to_foresee(board.snapshot):
        yield WorkflowOf(run)
        yield from (CalledWorkflowOf(uses, run.sha) for uses in called_workflows(run, board.fetched))
        if pull and follows_merged_file(run, board.snapshot):
            yield BaseWorkflowOf(run.path, pull.base_branch)


def failures(board: Board) -> Iterator[AnyQuery]:
    for run in board.runs:
        yield from (JobsOfAttempt(run.id, each) for each in range(1, run.attempt))
    failed_or_cancelled = [job_view for group in board.deciding for job_view in group.failed_or_cancelled]
    # A timeout hides among the cancellations, and is likeliest the one that ran longest.
    failed_or_cancelled.sort(
        key=lambda job_view: (
            (False, 0) if job_view.state is State.FAILED else (True, -(job_seconds(job_view.job, 0) or 0))
        )
    )
    for job_view in failed_or_cancelled:
        yield from _account_of(job_view, board)
    for cause in board.causes:
        if cause.finding.kind is EndingKind.SUPERSEDED:
            yield from map(
                ReplacementOf,
                {job_view.run.id: job_view.run for job_view in cause.job_views if job_view.run}.values(),
            )


def one_job(job_view: JobView, board: Board) -> Iterator[AnyQuery]:
    """All that is shown of the job under the cursor."""
    if job_view.original is None and job_view.run and job_view.job.id:
        yield from (JobsOfAttempt(job_view.run.id, each) for each in range(1, job_view.run.attempt))
    yield from _account_of(job_view, board, insists=True)
    if job_view.passed_on_retry and job_view.failed_before:
        yield ExcerptOf(job_view.failed_before)
    if job_view.run and not job_view.run.completed:
        run = job_view.run
        yield from at_leisure(lambda _: [UsualTimesOf(run)])(board)


def _account_of(job_view: JobView, board: Board, *, insists: bool = False) -> Iterator[AnyQuery]:
    job = job_view.original
    if job is None:
        return
    # The job list brings the steps, which say where in the log to look.
    if (
        job_view.state is State.FAILED
        and job.origin is Origin.JOB
        and job_view.run
        and job_view.run.jobs_loaded
    ):
        yield ExcerptOf(job)
    if job.state is State.FAILED or (job.annotation_count != 0 and job.state is not State.SKIPPED):
        yield from _annotations_of(job, board, insists=insists)


def _annotations_of(job: Job, board: Board, *, insists: bool = False) -> Iterator[AnyQuery]:
    may_have_some = job.origin in (Origin.JOB, Origin.CHECK) and (job.ended or job.annotation_count)
    if may_have_some and (insists or CHECKS not in board.snapshot.unreadable):
        known = board.fetched.found(ANNOTATIONS, job.id)
        yield AnnotationsOf(job, None if known is None else len(known))


def all_annotations(board: Board) -> Iterator[AnyQuery]:
    for job_view in board.job_views() if board.snapshot.polls else ():
        if job_view.original and (job_view.job.annotation_count or job_view.original is not job_view.job):
            yield from _annotations_of(job_view.original, board)


def reports(board: Board) -> Iterator[AnyQuery]:
    for job_view in (job_view for cause in board.causes if cause.is_failure for job_view in cause.job_views):
        if (
            job_view.run
            and job_view.job.origin is Origin.JOB
            and may_have_more_tests(job_view.ran, board.fetched)
        ):
            yield ArtifactsOf(job_view.run)
            yield from map(ReportsIn, artifacts_of(job_view.ran, job_view.run, board.fetched))


def blame(board: Board) -> Iterator[AnyQuery]:
    subject = board.snapshot.subject
    needs = [queries_for(cause.evidence.slots) for cause in board.causes if cause.evidence]
    # In turns, so that one cause of many jobs does not spend the others' share of a budget.
    yield from filter(None, chain.from_iterable(zip_longest(*needs)))
    yield from _unfinished_on_base(board)
    if subject.pull and (needs or board.fetched.table(ANNOTATIONS)):
        yield ChangedFilesOf(subject.pull.number, subject.sha)


def _unfinished_on_base(board: Board) -> Iterator[AnyQuery]:
    """An earlier commit stands in for one whose run goes on, and must give way when that run has ended."""
    ours = max((run.created_at or 0 for run in board.runs), default=0)
    for wanted, listed in board.fetched.table(BRANCH_RUNS).items():
        if listed.value and any(
            not run.completed and (run.created_at or 0) <= ours for run in listed.value.runs
        ):
            yield RunsOnBranch(wanted, (board.snapshot.checked_at or 0) // _BASE_PAUSE)


def blame_in_brief(board: Board) -> Iterator[AnyQuery]:
    """Only until the leading cause is judged, for a row of the inbox."""
    yield from _unfinished_on_base(board)
    for cause in board.causes[:2]:
        if cause.evidence and cause.blame is Blame.PR:
            return
        if cause.evidence and cause.blame is Blame.UNKNOWN:
            yield from (
                each for each in queries_for(cause.evidence.slots) if not isinstance(each, ComparisonOf)
            )


def merge_facts(board: Board) -> Iterator[AnyQuery]:
    """Nothing that is polled tells of a review, so they are asked for by the clock too."""
    subject, now = board.snapshot.subject, board.snapshot.checked_at or 0
    if not subject.pull or subject.run_id or not subject.pull.is_open or not board.merging:
        return
    if board.merging.state not in (MergeState.MERGED, MergeState.CLOSED):
        # GitHub takes a moment to notice that the checks have ended.
        ended = max((run.updated_at or 0 for run in board.runs), default=0)
        is_moving = board.merging.state is MergeState.QUEUED or (not board.active and now - ended < _SETTLING)
        # While checks run, they are in the way whatever a review says.
        period = now // (_QUEUE_PAUSE if is_moving else _BUSY_MERGE_PAUSE if board.active else _MERGE_PAUSE)
        # An answer about another commit, base or merge state is out of date.
        polled = subject.pull.sha, subject.pull.base_branch, subject.pull.merge_status
        occasion = board.verdict is Verdict.PASSED, polled, period
        yield MergeFactsOf(subject.repository, subject.pull.number, occasion)


def merge_queue(board: Board) -> Iterator[AnyQuery]:
    facts, state = board.snapshot.merge_facts, board.merging.state if board.merging else None
    if facts and facts.queue_sha and state in (MergeState.QUEUED, MergeState.EJECTED):
        period = (board.snapshot.checked_at or 0) // _QUEUE_PAUSE if state is MergeState.QUEUED else 0
        yield QueueRunsOf(facts, (state, facts.queue_sha, period))
        for job_view in (job_view for group in board.queue_groups for job_view in group.failed_or_cancelled):
            yield from _account_of(job_view, board)


def last_push(board: Board) -> Iterator[AnyQuery]:
    subject = board.snapshot.subject
    if subject.pull and not subject.run_id and board.runs:
        yield EarlierPushesOf(subject.pull, subject.sha, min(run.created_at or 0 for run in board.runs))
        yield from map(JobsOfPastRun, red_runs_of_last_push(subject.sha, board.fetched)[1])


def all_usual_times(board: Board) -> list[AnyQuery]:
    """A run whose jobs have all ended soon has neither an estimate to give nor a slow job to show."""
    runs = (
        run
        for run in board.runs
        if not run.completed or any((job_seconds(job, 0) or 0) > SLOW_MARGIN for job in run.jobs)
    )
    return [UsualTimesOf(run) for run in sorted(runs, key=lambda run: (run.completed, -len(run.jobs)))]


def usual_times(board: Board) -> list[AnyQuery]:
    """Each costs four requests, so the largest workflows go first, and then one a minute."""
    at_first = 2 if board.counts.total() > _MANY_JOBS else 8
    return all_usual_times(board)[: at_first + (board.snapshot.polls - 1) // _POLLS_A_MINUTE]


def estimate(board: Board) -> list[AnyQuery]:
    return all_usual_times(board)[:1] if board.active and not board.causes else []


def workflows(board: Board) -> Iterator[AnyQuery]:
    return (
        WorkflowOf(run, board.merge_commit if run.event == "pull_request" else None)
        for run in board.runs
        if run.has_readable_file and run.jobs
    )


def all_artifacts(board: Board) -> Iterator[AnyQuery]:
    closely = not board.snapshot.rate_limit.anonymous
    return (ArtifactsOf(run, closely) for run in board.runs if board.snapshot.polls)


def artifacts_of_ended_runs(board: Board) -> Iterator[AnyQuery]:
    return (ArtifactsOf(run) for run in board.runs if run.completed)

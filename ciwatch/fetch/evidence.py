"""Gathers the evidence that blame rests on, and has `blame/rules.py` judge it."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing, suppress
from functools import partial

from ciwatch.blame.changes import is_in_changed_file
from ciwatch.blame.evidence import JobEvidence, PastLog, earlier_executions, failed_jobs_of
from ciwatch.blame.failure import failures_of
from ciwatch.blame.judgement import JobBlame
from ciwatch.blame.requests import BaseHistoryOf, BlameOf, Comparison, FailureOf, GreenComparisonOf
from ciwatch.blame.rules import FailedJob, judge_job
from ciwatch.checks.groups import JobView
from ciwatch.diagnose.finding import Finding
from ciwatch.fetch.base_branch import BaseBranch
from ciwatch.fetch.context import FetchContext
from ciwatch.fetch.downloads import cache_key
from ciwatch.fetch.files import ChangesBetween
from ciwatch.fetch.jobs import known_job
from ciwatch.fetch.log_reading import comparison_of
from ciwatch.fetch.other_branches import other_branches
from ciwatch.model.diff import ChangedFile, Diff
from ciwatch.model.errors import ForbiddenError, GoneError, NotFoundError, RefusedError
from ciwatch.model.excerpt import Outage
from ciwatch.model.fetched import Request
from ciwatch.model.requests import AnnotationsOf, DiffOf, ExcerptOf, earlier_attempts_of
from ciwatch.model.runs import Job, Run
from ciwatch.model.state import State
from ciwatch.model.subject import PullRequest
from ciwatch.model.tasks import gather
from ciwatch.model.values import replace
from ciwatch.triage.findings import explain

_ATTEMPTS_READ = 3
# What GitHub will not give, however often it is asked.
_NEVER_GIVEN = (NotFoundError, ForbiddenError, RefusedError)
_UNKNOWN_DIFF = Diff({}, is_complete=False)


class LogComparison(Request[Comparison]):
    """A failed job's log beside that of a job that passed."""

    failed_id: int
    passed_id: int


async def blame(context: FetchContext, request: BlameOf) -> JobBlame:
    """Gather a failed job's evidence until each of its failures is decided, and return their blame.

    What is known so far is published after each step, and stays if a later one fails.
    """
    job_view = context.board.job_view(request.job.key)
    if job_view is None or job_view.run is None:
        raise NotFoundError("GitHub no longer lists this job.")
    finding = explain(job_view, context.board.fetched)
    async with aclosing(_gather(context, request, job_view, job_view.run, finding)) as steps:
        async for evidence in steps:
            result = await context.downloads.in_thread(
                judge_job, FailedJob(job_view.executed_job, finding, evidence)
            )
            # How the job does on the base commit is shown whatever its blame is.
            if evidence.base and not result.is_waiting:
                break
            context.publish(result)
    return result


async def _gather(
    context: FetchContext, request: BlameOf, job_view: JobView, run: Run, finding: Finding
) -> AsyncGenerator[JobEvidence, None]:
    """Yield more and more evidence: of this commit, the base commit, its history, and other branches."""
    pull, job = context.board.snapshot.subject.pull, job_view.executed_job
    attempts = earlier_executions(job_view, await gather(map(context.fetch, earlier_attempts_of(run))))
    failed_attempts = [each for each in attempts if each.state is State.FAILED][-_ATTEMPTS_READ:]
    evidence = JobEvidence(attempts, await _lost_runner(context, job, finding), await _diff(context, pull))
    # After one failed attempt and no pass, its log can only keep history from excusing the failure.
    if len(attempts) > 1:
        evidence = await _with_failures(context, evidence, failed_attempts)
    # Only an outage or another attempt's pass is decided this early, and a failed test is never an outage.
    may_be_decided = bool(attempts) or not finding.tests.failed
    if pull is None or may_be_decided:
        yield evidence
    if pull is None:
        return

    branch = BaseBranch(context, request.job)
    base = await branch.results_around_merge()
    evidence = replace(evidence, base=base)
    around_merge = base.around_merge
    if await context.downloads.in_thread(_fails_in_changed_file, job, finding, evidence.diff):
        evidence = replace(
            evidence, base_diff=await _base_diff(context, run, pull, request.job.merged_with, base.sha)
        )
    evidence = await _with_failures(
        context, evidence, filter(None, (each.failed_job for each in around_merge))
    )
    yield evidence

    if any(each.shards for each in around_merge):
        evidence = await _with_failures(context, evidence, failed_jobs_of(around_merge))
        yield evidence

    history = await branch.history_with_shards()
    evidence = await _with_failures(
        context, replace(evidence, history=history), (*failed_attempts, *failed_jobs_of(history))
    )
    if history:
        yield evidence

    others = await other_branches(context, branch, base, history)
    failed = failed_jobs_of((*others.other_jobs_on_base, *others.retried, *others.failing))
    # A green job may have skipped the test, which only its log shows.
    passed = (each.job for each in (*around_merge, others.passing) if each and each.passed)
    yield await _with_failures(context, replace(evidence, others=others), (*failed, *passed))


def _fails_in_changed_file(job: Job, finding: Finding, diff: Diff | None) -> bool:
    return any(is_in_changed_file(each, diff) for each in failures_of(job, finding))


async def _with_failures(context: FetchContext, evidence: JobEvidence, jobs: Iterable[Job]) -> JobEvidence:
    """Add what the logs of these jobs show."""
    unread = {job.id: job for job in jobs if job.id not in evidence.failures}
    read: list[PastLog] = await gather(context.fetch(FailureOf(job)) for job in unread.values())
    return replace(evidence, failures={**evidence.failures, **dict(zip(unread, read, strict=True))})


async def _lost_runner(context: FetchContext, job: Job, finding: Finding) -> Outage | None:
    # The rule table takes a while to compile, and a green run never needs it.
    from ciwatch.diagnose.infrastructure import just_stops, lost_runner

    log = context.board.fetched.get(ExcerptOf(job.id))
    # A lost runner leaves no log. One that is there but was not read may hold a failed test.
    was_never_written = log and isinstance(log.error, NotFoundError) and not isinstance(log.error, GoneError)
    if finding.tests.failed or not (was_never_written or (finding.excerpt and just_stops(finding.excerpt))):
        return None
    with suppress(*_NEVER_GIVEN):
        annotations = await context.fetch(AnnotationsOf(job.id))
        return lost_runner(finding.excerpt, [each.message for each in annotations if each.path is None])
    return None


async def _diff(context: FetchContext, pull: PullRequest | None) -> Diff | None:
    with suppress(*_NEVER_GIVEN):
        return await context.fetch(DiffOf(pull.number, pull.base_branch)) if pull else None
    return _UNKNOWN_DIFF


async def _base_diff(
    context: FetchContext, run: Run, pull: PullRequest, merged_with: str, base_sha: str
) -> Diff:
    """Return what the base added to the code that the run tested. Its line numbers shift the log's."""
    if run.sha != pull.sha or (run.event == "pull_request_target" and not merged_with):
        return _UNKNOWN_DIFF
    if not (merged_with or run.event == "pull_request"):
        return Diff({})
    with suppress(*_NEVER_GIVEN):
        diff = await context.fetch(ChangesBetween(run.sha, base_sha))
        # Without the checkout's word the job may have tested the head, so only unshifted lines are sure.
        return diff if merged_with else replace(diff, files=dict.fromkeys(diff.files, ChangedFile()))
    return _UNKNOWN_DIFF


async def log_comparison(context: FetchContext, request: LogComparison) -> Comparison:
    failed, passed = known_job(context.board, request.failed_id), Job(request.passed_id, "", State.PASSED)
    read = partial(context.downloads.read_logs, comparison_of, failed, passed)
    return await context.api.once(cache_key(failed, passed), Comparison, read)


async def compare(context: FetchContext, request: GreenComparisonOf) -> Comparison:
    nearest = await BaseBranch(context, request.job).nearest_result()
    if nearest:
        results = (nearest,) if nearest.passed else await context.fetch(BaseHistoryOf(request.job))
        if green := next((each for each in results if each.passed), None):
            return await context.fetch(LogComparison(request.job.job_id, green.job.id))
    raise NotFoundError("This job has not passed on the base branch lately.")

"""Gathers the evidence that blame rests on. `blame/rules.py` judges it."""

from collections.abc import Iterable
from contextlib import aclosing
from functools import partial
from typing import Any

from ciwatch.blame.evidence import (
    BaseHistoryOf,
    Comparison,
    EvidenceFor,
    FailedJobRequest,
    GreenComparisonOf,
    JobEvidence,
    PastFailure,
    PastResult,
    earlier_executions,
)
from ciwatch.blame.reasons import Reason, ReasonKind
from ciwatch.blame.scatter import could_be_flaky
from ciwatch.fetch.base_branch import BaseBranch
from ciwatch.fetch.context import FetchContext
from ciwatch.fetch.downloads import cache_key
from ciwatch.fetch.jobs import known_job
from ciwatch.fetch.log_reading import comparison_of
from ciwatch.fetch.past_logs import read_failure
from ciwatch.model.errors import CiwatchError, NotFoundError
from ciwatch.model.fetched import Request
from ciwatch.model.requests import earlier_attempts_of
from ciwatch.model.runs import Job
from ciwatch.model.state import State
from ciwatch.model.tasks import gather
from ciwatch.model.values import replace

_FAILED_LOGS_OF_A_HISTORY = 8


class FailureOf(Request[PastFailure]):
    """How a job of another commit or attempt failed."""

    job: Job


class LogComparison(Request[Comparison]):
    """A failed job's log beside that of a job that passed."""

    failed_id: int
    passed_id: int


async def past_failure(context: FetchContext, request: FailureOf) -> PastFailure:
    return await read_failure(context.api, context.history, context.downloads, request.job)


async def log_comparison(context: FetchContext, request: LogComparison) -> Comparison:
    failed, passed = known_job(context.board, request.failed_id), Job(request.passed_id, "", State.PASSED)
    read = partial(context.downloads.read_logs, comparison_of, failed, passed)
    return await context.api.once(cache_key(failed, passed), Comparison, read)


async def gather_evidence(context: FetchContext, request: EvidenceFor) -> JobEvidence:
    """Gather a failed job's evidence: its earlier attempts, the base commit, and the base's history.

    Each part is published as it comes, since the first ones often decide. After an error those stay.
    """
    job_view = context.board.job_view(request.key)
    if job_view is None or job_view.run is None:
        raise NotFoundError("GitHub no longer lists this job.")
    attempts = await gather(map(context.fetch, earlier_attempts_of(job_view.run)))
    tries = earlier_executions(job_view, attempts)
    failed_executions = [job for job in tries if job.state is State.FAILED]
    has_passed = any(job.state is State.PASSED for job in tries)
    may_repeat_an_outage = len(failed_executions) > 1 and not request.has_failed_tests
    failures = await _failures(context, failed_executions if has_passed or may_repeat_an_outage else [])
    evidence = JobEvidence(failures)
    if context.board.snapshot.subject.pull is None:
        return evidence
    context.publish(evidence)

    branch = BaseBranch(context, request)
    base = await _result_at_merge(context, request, branch)
    if isinstance(base, Reason):
        return replace(evidence, why_no_base=base)
    after_base = await _result_after(context, request, branch, base)
    failed = [each.job for each in (base, after_base) if each and not each.passed]
    failures = failures | await _failures(context, failed)
    evidence = replace(evidence, failures=failures, base=base, after_base=after_base)
    if await branch.has_been_green():
        return replace(evidence, history=())
    context.publish(evidence)

    history = await context.fetch(request.for_history())
    if not could_be_flaky(history):
        return replace(evidence, history=history)
    failures = failures | await _failures(context, failed_executions)
    return await _with_failed_logs(context, replace(evidence, failures=failures, history=history))


async def _with_failed_logs(context: FetchContext, evidence: JobEvidence) -> JobEvidence:
    """Add the history's failed logs. Those that cannot be read are left out, and an error is raised last."""
    failures, errors = dict(evidence.failures), []

    async def read(job: Job) -> None:
        try:
            failures[job.id] = await context.fetch(FailureOf(job))
        except CiwatchError as error:
            errors.append(error)

    failed = [result.failed_job for result in evidence.history or () if result.failed_job]
    await gather(map(read, failed[:_FAILED_LOGS_OF_A_HISTORY]))
    evidence = replace(evidence, failures=failures)
    if errors:
        context.publish(evidence)
        raise errors[0]
    return evidence


async def _failures(context: FetchContext, jobs: Iterable[Job]) -> dict[int, PastFailure]:
    requests = [FailureOf(job) for job in jobs]
    failures = await gather(map(context.fetch, requests))
    return {request.job.id: failure for request, failure in zip(requests, failures, strict=True)}


async def _result_at_merge(
    context: FetchContext, request: FailedJobRequest[Any], branch: BaseBranch
) -> PastResult | Reason:
    """Return the job's result at the merged commit or the nearest earlier one, or why there is none."""
    async with aclosing(branch.recent_executions()) as executions:
        async for run, job in executions:
            if job is None:
                if run.state is State.PASSED:
                    return Reason(ReasonKind.NO_SUCH_JOB, sha=run.sha)
            elif job.state in (State.PASSED, State.FAILED):
                return PastResult(run, job)
            # GitHub calls a timeout cancelled. That matters only beside an ending of our own.
            elif job.state is State.CANCELLED and request.has_stop_reason:
                failure = await context.fetch(FailureOf(job))
                if failure.timed_out:
                    return PastResult(run, job)
    return Reason(ReasonKind.NO_RESULT_ON_BASE)


async def _result_after(
    context: FetchContext, request: EvidenceFor, branch: BaseBranch, base: PastResult
) -> PastResult | None:
    """Return the first result after `base`, where that is of an earlier commit than the one merged in."""
    if base.run.sha == (await branch.merged_commits())[0]:
        return None
    for result in reversed(await context.fetch(request.for_history())):
        if (result.run.created_at or 0) > (base.run.created_at or 0) and result.run.sha != base.run.sha:
            return result
    return None


async def base_history(context: FetchContext, request: BaseHistoryOf) -> tuple[PastResult, ...]:
    branch = BaseBranch(context, request)
    base = await _result_at_merge(context, request, branch)
    return () if isinstance(base, Reason) else await branch.history(base.job.name)


async def compare(context: FetchContext, request: GreenComparisonOf) -> Comparison:
    base = await _result_at_merge(context, request, BaseBranch(context, request))
    if isinstance(base, PastResult):
        results = (base,) if base.passed else await context.fetch(request.for_history())
        if green := next((each for each in results if each.passed), None):
            return await context.fetch(LogComparison(request.job_id, green.job.id))
    raise NotFoundError("This job has not passed on the base branch lately.")

"""What points away from the pull request, even where the failure is known to pass without it."""

from collections.abc import Iterable

from ciwatch.blame.changes import change_that_may_explain, is_in_changed_file
from ciwatch.blame.evidence import JobEvidence, PastResult, count_branches, links_to_failures, with_shards
from ciwatch.blame.failure import Failure
from ciwatch.blame.reasons import Reason, ReasonKind
from ciwatch.blame.sameness import is_alike
from ciwatch.blame.scatter import is_scattered, marks_of
from ciwatch.diagnose.endings import EndingKind
from ciwatch.model.clock import DAY
from ciwatch.model.excerpt import OutageKind
from ciwatch.model.runs import Job
from ciwatch.model.state import State

# One other branch may have the same mistake, or be built on this one.
OTHER_BRANCHES_NEEDED = 2
# An outage may well outlast one retry. What so many earlier attempts had too is the job's own doing.
_REPEATS_THAT_RULE_OUT_AN_OUTAGE = 2


def was_repeated_twice(failure: Failure, evidence: JobEvidence) -> bool:
    """Return whether several earlier attempts had the same error."""
    repeats = sum(is_alike(failure, evidence.log_of(job)) for job in evidence.attempts)
    return bool(failure.signature) and repeats >= _REPEATS_THAT_RULE_OUT_AN_OUTAGE


def objection_in_the_failure(failure: Failure, evidence: JobEvidence) -> Reason | None:
    """Return what the failure itself shows that points elsewhere."""
    if objection := _looks_like_outage(failure, evidence):
        return objection
    if failure.ending is EndingKind.RUNNER:
        return Reason(ReasonKind.LOST_RUNNER)
    if failure.step is None and failure.test is None:
        return Reason(ReasonKind.NO_LOG)
    return Reason(ReasonKind.BEFORE_CHECKOUT) if failure.is_before_checkout else None


def _looks_like_outage(failure: Failure, evidence: JobEvidence) -> Reason | None:
    outage = evidence.lost_runner or failure.outage
    if outage is None:
        return None
    if was_repeated_twice(failure, evidence):
        if outage.kind is OutageKind.RUNNER:
            # A disk that is full in every attempt is filled by the job.
            return None
        return Reason(ReasonKind.OUTAGE_IN_EVERY_ATTEMPT, text=outage.text)
    if evidence.diff and (path := change_that_may_explain(failure, outage, evidence.diff)):
        return Reason(ReasonKind.OUTAGE_THAT_CHANGE_MAY_EXPLAIN, text=outage.text, path=path)
    return Reason(ReasonKind.LOOKS_LIKE_OUTAGE, text=outage.text)


def objection_in_other_runs(failure: Failure, evidence: JobEvidence) -> Reason | None:
    """Return what the base branch's history and other branches show of a failure like this one."""

    def alike_in(results: Iterable[PastResult]) -> list[PastResult]:
        return [each for each in with_shards(results) if is_alike(failure, evidence.log_of(each.failed_job))]

    def may_be_alike(job: Job) -> bool:
        past = evidence.log_of(job)
        return past.excerpt is None or is_alike(failure, past)

    history, base, others = evidence.history or (), evidence.base, evidence.others
    around_merge = base.around_merge if base else ()
    if seen := alike_in((*history, *around_merge, *(others.other_jobs_on_base if others else ()))):
        runs = {each.run.id for each in seen}
        return Reason(ReasonKind.SEEN_ON_BASE, seen[0].run.sha, len(runs), links=links_to_failures(seen))
    if is_scattered(marks_of(history, may_be_alike)):
        return Reason(ReasonKind.SCATTERED_IN_UNREAD_LOGS)
    for kind, results in (
        (ReasonKind.FAILS_ON_OTHER_PULLS, alike_in(others.failing if others else ())),
        (ReasonKind.RETRIED_ELSEWHERE, alike_in(others.retried if others else ())),
    ):
        # A failure that went away on a re-run came without any mistake, so one is enough to cast doubt.
        needed = 1 if kind is ReasonKind.RETRIED_ELSEWHERE else OTHER_BRANCHES_NEEDED
        if count_branches(results) >= needed:
            return Reason(kind, number=count_branches(results), links=links_to_failures(results))
    return None


def objection_to_the_pass(
    failure: Failure, job: Job, passing: PastResult, evidence: JobEvidence
) -> Reason | None:
    """Return why a pass without the pull request does not show that the pull request is at fault."""
    step, diff = failure.step, evidence.diff
    if step is None or diff is None or is_in_changed_file(failure, diff):
        return None
    failed_there = {each.name for each in passing.job.steps if each.state is State.FAILED}
    for earlier in failure.earlier_steps:
        may_follow_from_it = failure.test is None or earlier.outage is not None
        if may_follow_from_it and earlier.name not in failed_there:
            return Reason(ReasonKind.AFTER_FAILED_STEP, text=earlier.name)
    if change_that_may_explain(failure, None, diff):
        return None
    if step.lacks_access:
        return Reason(ReasonKind.LACKS_ACCESS, links=(passing.link,))
    is_pass_old = (job.started_at or 0) - (passing.job.started_at or 0) > DAY
    if step.reports_advisory or step.is_download_missing or (step.only_fetches and is_pass_old):
        return Reason(ReasonKind.DEPENDS_ON_OUTSIDE, passing.run.sha, links=(passing.link,))
    return None

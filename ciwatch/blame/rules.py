"""The rules that give each failure of a job its blame: one pure function for each blame.

Each returns None where its evidence is not there, and `WAITING` while that has not been gathered.
"""

from collections.abc import Iterable, Iterator, Sequence

from ciwatch.blame import objections
from ciwatch.blame.changes import (
    change_that_may_explain,
    changed_place,
    changed_test_file,
    in_diff,
    is_in_changed_file,
)
from ciwatch.blame.evidence import (
    JobEvidence,
    PastResult,
    count_branches,
    failed_jobs_of,
    links_to_failures,
    with_shards,
)
from ciwatch.blame.failure import Failure, failures_of
from ciwatch.blame.judgement import JobBlame, nearest_to_diff
from ciwatch.blame.passes import KnownPass, known_pass, why_no_known_pass
from ciwatch.blame.reasons import WAITING, Blame, BlameResult, Link, Reason, ReasonKind, unknown_because
from ciwatch.blame.sameness import errors_are_subset_of, is_same_failure, is_same_step, may_have_had
from ciwatch.blame.scatter import is_scattered, marks_of
from ciwatch.diagnose.endings import EndingKind
from ciwatch.diagnose.finding import Finding
from ciwatch.model.excerpt import FailedStep, OutageKind
from ciwatch.model.runs import Job
from ciwatch.model.state import State
from ciwatch.model.values import Value, replace


class FailedJob(Value):
    """One failed job, with all that is known of it."""

    job: Job
    finding: Finding
    evidence: JobEvidence


def judge_job(job: FailedJob) -> JobBlame:
    """Return the blame of each of the job's failures."""
    results = [(failure, _judge(failure, job)) for failure in failures_of(job.job, job.finding)]
    others = [(result, failure.step) for failure, result in results if failure.test is None]
    if objection := _why_more_may_have_failed(results, job):
        others.append((objection, None))
    return JobBlame(
        {failure.test.name: result for failure, result in results if failure.test},
        tuple(others),
        nearest_to_diff(in_diff(failure, job.evidence) for failure, _ in results),
        job.evidence.base.nearest if job.evidence.base else None,
    )


def _judge(failure: Failure, job: FailedJob) -> BlameResult:
    for rule in (infrastructure, base, flaky, pull_request):
        if result := rule(failure, job):
            return result
    return unknown(failure, job)


def infrastructure(failure: Failure, job: FailedJob) -> BlameResult | None:
    """Blame an outage that the log or GitHub shows for certain, and that the change cannot explain."""
    evidence, diff = job.evidence, job.evidence.diff
    if failure.test or failure.ending is EndingKind.TIMEOUT:
        return None
    outage = evidence.lost_runner or failure.outage
    if (
        outage is None
        or outage.kind is OutageKind.SUSPECTED
        or objections.was_repeated_twice(failure, evidence)
    ):
        return None
    if diff and (not diff.is_complete or change_that_may_explain(failure, outage, diff)):
        return None
    if is_in_changed_file(failure, diff):
        return None
    return BlameResult(Blame.INFRASTRUCTURE, Reason(ReasonKind.OUTAGE, text=outage.text))


def base(failure: Failure, job: FailedJob) -> BlameResult | None:
    """Blame the base branch for a failure that its commit has too, or that it had on both sides of that."""
    evidence = job.evidence
    if evidence.diff is None or _attempt_that_passed(failure, evidence):
        return None
    results = evidence.base
    if results is None:
        return WAITING
    after = results.after or results.later_pass
    if results.at_merge:
        same = _with_same_failure(failure, results.at_merge, evidence)
        same = [each for each in same if not _is_at_another_line(failure, each, evidence)]
    elif results.before is None or (after and not _with_same_failure(failure, [after], evidence)):
        same = []
    else:
        same = _with_same_failure(failure, [results.before], evidence)
    if not same:
        has_unread = any(each.id not in evidence.failures for each in failed_jobs_of(results.at_merge))
        return WAITING if has_unread else None
    return BlameResult(Blame.BASE, Reason(ReasonKind.FAILS_ON_BASE, same[0].run.sha, links=(same[0].link,)))


def flaky(failure: Failure, job: FailedJob) -> BlameResult | None:
    """Blame a flake for what passed in another attempt, or comes and goes without the pull request."""
    evidence = job.evidence
    if passed := _attempt_that_passed(failure, evidence):
        reason = Reason(ReasonKind.PASSED_IN_ATTEMPT, number=passed.attempt, links=(Link(passed.url),))
        return BlameResult(Blame.FLAKY, reason)
    if evidence.diff is None or changed_place(failure, evidence):
        return None
    known = _known_flake(failure, evidence)
    if known is None:
        return WAITING if evidence.others is None else None
    is_excused = evidence.diff.is_complete and not _why_flake_is_no_excuse(failure, evidence, known)
    return BlameResult(Blame.FLAKY, known) if is_excused else None


def pull_request(failure: Failure, job: FailedJob) -> BlameResult | None:
    """Blame the pull request for an error on a line that it changed, or for what passes without it."""
    evidence = job.evidence
    if place := changed_place(failure, evidence):
        return BlameResult(Blame.PR, Reason(ReasonKind.ON_CHANGED_LINE, text=f"{place.path}:{place.line}"))
    found = known_pass(failure, job.finding.tests, evidence)
    if found is None or _objection(failure, job, found):
        return None
    run = found.result.run
    return BlameResult(Blame.PR, Reason(found.kind, run.sha, text=run.branch, links=(found.result.link,)))


def unknown(failure: Failure, job: FailedJob) -> BlameResult:
    """Return what an undecided failure looks like, or which evidence is missing."""
    evidence = job.evidence
    if objection := objections.objection_in_the_failure(failure, evidence):
        return BlameResult(Blame.UNKNOWN, objection)
    if evidence.base is None:
        return unknown_because(ReasonKind.NO_BASE_BRANCH)
    flake = _known_flake(failure, evidence)
    if flake and (objection := _why_flake_is_no_excuse(failure, evidence, flake)):
        return BlameResult(Blame.UNKNOWN, objection)
    gap = why_no_known_pass(failure, evidence.base, evidence)
    if gap.kind is ReasonKind.FAILS_ON_BASE_DIFFERENTLY:
        return BlameResult(Blame.UNKNOWN, gap)
    found = known_pass(failure, job.finding.tests, evidence)
    return BlameResult(Blame.UNKNOWN, _objection(failure, job, found) or gap)


def _objection(failure: Failure, job: FailedJob, found: KnownPass | None) -> Reason | None:
    """Return the first thing that points away from the pull request."""
    evidence = job.evidence
    return (
        objections.objection_in_the_failure(failure, evidence)
        or objections.objection_in_other_runs(failure, evidence)
        or (objections.objection_to_the_pass(failure, job.job, found.result, evidence) if found else None)
    )


def _is_at_another_line(failure: Failure, at_merge: PastResult, evidence: JobEvidence) -> bool:
    """Return whether the base fails this test elsewhere in a file that is the same in both."""
    ours, theirs = failure.test, evidence.log_of(at_merge.job).excerpt
    if ours is None or theirs is None or evidence.diff is None or not (ours.path and ours.line):
        return False
    twin, name = theirs.tests.failed[ours.name], ours.path.rpartition("/")[2]
    if twin.line in (None, ours.line) or not evidence.diff.is_complete:
        return False
    return not any(path.rpartition("/")[2] == name for path in evidence.diff.files)


def _with_same_failure(
    failure: Failure, results: Iterable[PastResult], evidence: JobEvidence
) -> list[PastResult]:
    """Return those of the results, and of their shards, that ended with this very failure."""
    members = (each for each in with_shards(results) if not each.passed)
    return [each for each in members if is_same_failure(failure, evidence.log_of(each.job))]


def _attempt_that_passed(failure: Failure, evidence: JobEvidence) -> Job | None:
    passes = [
        job
        for job in evidence.attempts
        if job.state is State.PASSED and not job.skipped_any(failure.step_names)
    ]
    return passes[-1] if passes and not _was_repeated(failure, evidence) else None


def _was_repeated(failure: Failure, evidence: JobEvidence) -> bool:
    """Return whether an earlier attempt may have had this failure."""
    failed = (job for job in evidence.attempts if job.state is State.FAILED)
    return any(may_have_had(failure, evidence.log_of(job)) for job in failed)


def _known_flake(failure: Failure, evidence: JobEvidence) -> Reason | None:
    """Return the evidence that this very failure comes and goes, on the base branch or on others."""

    def is_same(job: Job | None) -> bool:
        return is_same_failure(failure, evidence.log_of(job))

    history = evidence.history or ()
    if is_scattered(marks_of(history, is_same)):
        same = [each for each in with_shards(history) if is_same(each.failed_job)]
        count = len({each.run.id for each in same})
        return Reason(
            ReasonKind.SCATTERED_ON_BASE, number=count, total=len(history), links=links_to_failures(same)
        )
    retried = [
        each for each in (evidence.others.retried if evidence.others else ()) if is_same(each.failed_before)
    ]
    branches = count_branches(retried)
    if branches >= objections.OTHER_BRANCHES_NEEDED:
        return Reason(ReasonKind.FLAKES_ON_OTHER_BRANCHES, number=branches, links=links_to_failures(retried))
    return None


def _why_flake_is_no_excuse(failure: Failure, evidence: JobEvidence, flake: Reason) -> Reason | None:
    """Return what keeps a known flake from being excused. `judgement.py` looks at the commit's other jobs."""
    if _was_repeated(failure, evidence):
        return replace(flake, kind=ReasonKind.FLAKE_REPEATED)
    if evidence.diff and (path := changed_test_file(failure, evidence.diff)):
        return replace(flake, kind=ReasonKind.FLAKE_IN_CHANGED_FILE, path=path)
    return None


def _why_more_may_have_failed(
    results: Sequence[tuple[Failure, BlameResult]], job: FailedJob
) -> BlameResult | None:
    """Return why the job is not excused even if each failure that is known of it is."""
    tests, excerpt = job.finding.tests, job.finding.excerpt
    if tests.unnamed:
        return BlameResult(Blame.UNKNOWN, Reason(ReasonKind.UNNAMED_TESTS, number=tests.unnamed))
    if tests.failed and tests.counted is None:
        return unknown_because(ReasonKind.UNCOUNTED_TESTS)
    if excerpt and excerpt.steps_not_found:
        return unknown_because(ReasonKind.STEP_NOT_FOUND)
    if not all(result.blame.is_excuse for _, result in results):
        return None
    compared = [
        failure
        for failure, result in results
        if failure.test and result.reason.kind is not ReasonKind.PASSED_IN_ATTEMPT
    ]
    if compared and excerpt is None:
        return unknown_because(ReasonKind.NO_LOG)
    for step in excerpt.failed_steps if excerpt else ():
        of_step = [failure for failure in compared if failure.step is step]
        if of_step and not errors_are_subset_of(step, list(_steps_that_excuse(of_step, step, job.evidence))):
            return unknown_because(ReasonKind.MORE_ERRORS_THAN_BASE)
    return None


def _steps_that_excuse(
    failures: list[Failure], step: FailedStep, evidence: JobEvidence
) -> Iterator[FailedStep]:
    """Yield this step of each past job that had one of these failed tests."""
    for past in evidence.failures.values():
        is_own_attempt = any(past is evidence.log_of(job) for job in evidence.attempts)
        if past.excerpt and not is_own_attempt and any(is_same_failure(each, past) for each in failures):
            steps = past.excerpt.failed_steps
            yield from (each for each in steps if len(steps) == 1 or is_same_step(step, each))

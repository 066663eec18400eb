"""The rules that give each failure of one job its blame. They are pure functions of a `FailedJob`.

A failure is a test, or None for the error of a job that names no test or did not get to its end.
"""

from collections.abc import Mapping
from functools import cached_property

from ciwatch.blame.evidence import EvidenceFor, JobEvidence, PastFailure, PastResult, earlier_executions
from ciwatch.blame.reasons import Blame, BlameResult, Reason, ReasonKind, unknown
from ciwatch.blame.sameness import has_nothing_beyond, is_same_failure, may_have_had, passes_in
from ciwatch.blame.scatter import could_be_flaky, is_scattered, marks_of
from ciwatch.checks.groups import JobView
from ciwatch.diagnose.endings import EndingKind
from ciwatch.diagnose.finding import Finding
from ciwatch.model.errors import GoneError, NotFoundError, SkippedError
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.fetched import FetchResult
from ciwatch.model.requests import AnnotationsOf, ExcerptOf, earlier_attempts_of
from ciwatch.model.runs import Annotation, Job, Origin
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import State
from ciwatch.model.values import Value

# An outage may well outlast one retry. What so many earlier attempts had too is the job's own doing.
_REPEATS_OF_NO_OUTAGE = 2


class FailedJob(Value, dict=True):
    """One failed job, with all that is known of it."""

    job_view: JobView
    finding: Finding
    has_base_branch: bool
    log: FetchResult[Excerpt] | None = None
    annotations: tuple[Annotation, ...] = ()
    # The job in its run's earlier attempts, oldest first. None until those have been listed.
    earlier_executions: tuple[Job, ...] | None = ()
    gathered: FetchResult[JobEvidence] | None = None

    @cached_property
    def evidence(self) -> JobEvidence:
        return (self.gathered.value if self.gathered else None) or JobEvidence()

    @cached_property
    def outage(self) -> str | None:
        """What the log or GitHub says of a lost runner, a full disk or a service that was down."""
        # The rule table takes a while to compile, and a green run never needs it.
        from ciwatch.diagnose.infrastructure import infrastructure_reason

        log = self.log
        if not is_actions_job(self.job_view) or self.finding.tests.failed or log is None or log.retrying:
            return None
        # A lost runner leaves no log. One that is there but was not read may hold a failed test.
        was_never_written = isinstance(log.error, NotFoundError) and not isinstance(log.error, GoneError)
        if log.error and not was_never_written:
            return None
        from_github = [each.message for each in self.annotations if each.path is None]
        return infrastructure_reason(log.value, from_github)


class JobBlame(Value):
    """The blame of each failure of one job."""

    of_tests: Mapping[str, BlameResult]
    # For the job's own error, and for what keeps the job from being excused though its tests are.
    others: tuple[BlameResult, ...]


def is_actions_job(job_view: JobView) -> bool:
    """Return whether it is a job of a run, and not a check that an app or a script has posted."""
    return job_view.run is not None and job_view.job.origin is Origin.JOB


def evidence_request(job_view: JobView, finding: Finding, snapshot: Snapshot) -> EvidenceFor | None:
    """Return the request for the job's evidence, or None if it has none or its own log must come first."""
    is_read = not finding.loading and not (finding.excerpt and finding.excerpt.is_partial)
    return (
        EvidenceFor.of(job_view, finding.excerpt, snapshot) if is_read and is_actions_job(job_view) else None
    )


def failed_job(job_view: JobView, finding: Finding, snapshot: Snapshot) -> FailedJob:
    """Return the job with all that has been fetched about it."""
    fetched, run, job_id = snapshot.fetched, job_view.run, job_view.executed_job.id
    tries: tuple[Job, ...] | None = ()
    if run and is_actions_job(job_view):
        attempts = [fetched.value(each) for each in earlier_attempts_of(run)]
        tries = None if None in attempts else earlier_executions(job_view, filter(None, attempts))
    request = evidence_request(job_view, finding, snapshot)
    return FailedJob(
        job_view,
        finding,
        has_base_branch=snapshot.subject.pull is not None,
        log=fetched.get(ExcerptOf(job_id)),
        annotations=fetched.value(AnnotationsOf(job_id)) or (),
        earlier_executions=tries,
        gathered=fetched.get(request) if request else None,
    )


def judge_job(job: FailedJob) -> JobBlame:
    """Return the blame of each of the job's failures."""
    tests = job.finding.tests.failed
    of_tests = {name: _judge_failure(job, test) for name, test in tests.items()}
    has_own_error = not tests or job.finding.kind is not EndingKind.ERROR
    others = [_judge_failure(job, None)] if has_own_error else []
    if doubt := _doubt_beside_the_tests(job, of_tests):
        others.append(doubt)
    return JobBlame(of_tests, tuple(others))


def _judge_failure(job: FailedJob, test: FailedTest | None) -> BlameResult:
    """Apply the rules in order. The first that has something to say decides."""
    for rule in (_own_log_is_unread, _outage, _passed_in_another_attempt):
        if result := rule(job, test):
            return result
    base = job.evidence.base
    if base is None:
        return _no_base_result(job)
    return _fails_on_base(job, test, base) or _flaky_on_base(job, test) or _passes_on_base(job, test, base)


def _missing_evidence(job: FailedJob) -> BlameResult:
    """Return `unknown`, with the reason why the gathering has not got further."""
    gathered = job.gathered
    if gathered and gathered.loading:
        return unknown(ReasonKind.LOADING)
    if gathered and gathered.error and not isinstance(gathered.error, SkippedError):
        return BlameResult(Blame.UNKNOWN, Reason(ReasonKind.FETCH_FAILED, text=gathered.reason))
    return unknown(ReasonKind.NOT_FETCHED)


def _no_base_result(job: FailedJob) -> BlameResult:
    if not is_actions_job(job.job_view):
        return unknown(ReasonKind.NOT_AN_ACTIONS_JOB)
    if not job.has_base_branch:
        return unknown(ReasonKind.NO_BASE_BRANCH)
    reason = job.evidence.why_no_base
    return BlameResult(Blame.UNKNOWN, reason) if reason else _missing_evidence(job)


def _own_log_is_unread(job: FailedJob, test: FailedTest | None) -> BlameResult | None:
    finding = job.finding
    if finding.loading:
        return unknown(ReasonKind.LOADING)
    if finding.excerpt and finding.excerpt.is_partial:
        return unknown(ReasonKind.PARTIAL_LOG)
    if test is None and finding.kind is EndingKind.RUNNER and not (job.outage or finding.excerpt):
        return unknown(ReasonKind.LOST_RUNNER_WITHOUT_LOG)
    return None


def _outage(job: FailedJob, test: FailedTest | None) -> BlameResult | None:
    if test is not None or not job.outage:
        return None
    failed_executions = [each for each in job.earlier_executions or () if each.state is State.FAILED]
    if (
        job.earlier_executions is None
        and job.job_view.run
        and job.job_view.run.attempt > _REPEATS_OF_NO_OUTAGE
    ):
        return _missing_evidence(job)
    if len(failed_executions) >= _REPEATS_OF_NO_OUTAGE:
        if any(each.id not in job.evidence.failures for each in failed_executions):
            return _missing_evidence(job)
        # A disk that is full in every attempt is filled by the job.
        signatures = [each.excerpt.signature for each in _earlier_failures(job) if each.excerpt]
        if job.finding.signature and signatures.count(job.finding.signature) >= _REPEATS_OF_NO_OUTAGE:
            return None
    return BlameResult(Blame.INFRASTRUCTURE, Reason(ReasonKind.OUTAGE, text=job.outage))


def _passed_in_another_attempt(job: FailedJob, test: FailedTest | None) -> BlameResult | None:
    if job.earlier_executions is None:
        return _missing_evidence(job)
    passes = [each for each in job.earlier_executions if each.state is State.PASSED]
    if passes and not _was_repeated(job, test):
        return BlameResult(Blame.FLAKY, Reason(ReasonKind.PASSED_IN_ATTEMPT, number=passes[-1].attempt))
    return None


def _fails_on_base(job: FailedJob, test: FailedTest | None, base: PastResult) -> BlameResult | None:
    if not _fails_alike(job, test, base):
        return None
    after = job.evidence.after_base
    if after and not _fails_alike(job, test, after):
        return unknown(ReasonKind.MAYBE_FIXED_BEFORE_MERGE, base.run.sha)
    return BlameResult(Blame.BASE, Reason(ReasonKind.FAILS_ON_BASE, base.run.sha))


def _flaky_on_base(job: FailedJob, test: FailedTest | None) -> BlameResult | None:
    history = job.evidence.history
    if history is None:
        return _missing_evidence(job)
    if not could_be_flaky(history) or _was_repeated(job, test):
        return None
    if test is None and job.finding.excerpt is None:
        # Without our own log, no past failure could be found to be the same.
        return unknown(ReasonKind.SCATTERED_IN_UNREAD_LOGS)
    read = _read_failures_of_history(job)
    is_same = {job_id: is_same_failure(job.finding, test, past) for job_id, past in read.items()}
    if is_scattered(marks_of(history, lambda job_id: is_same.get(job_id, False))):
        reason = Reason(ReasonKind.SCATTERED_ON_BASE, number=sum(is_same.values()), total=len(history))
        return BlameResult(Blame.FLAKY, reason)
    if is_scattered(marks_of(history, lambda job_id: is_same.get(job_id, True))):
        return unknown(ReasonKind.SCATTERED_IN_UNREAD_LOGS)
    return None


def _passes_on_base(job: FailedJob, test: FailedTest | None, base: PastResult) -> BlameResult:
    if not base.passed:
        theirs = job.evidence.failures[base.job.id].excerpt
        if not (test and theirs and passes_in(job.finding, test, theirs)):
            return unknown(ReasonKind.FAILS_ON_BASE_DIFFERENTLY, base.run.sha)
    after = job.evidence.after_base
    if after and _fails_alike(job, test, after):
        return unknown(ReasonKind.MAYBE_BROKEN_BEFORE_MERGE, base.run.sha)
    kind = ReasonKind.PASSES_ON_BASE if base.passed else ReasonKind.BASE_FAILS_OTHER_TESTS
    return BlameResult(Blame.PR, Reason(kind, base.run.sha))


def _doubt_beside_the_tests(job: FailedJob, of_tests: Mapping[str, BlameResult]) -> BlameResult | None:
    """Return why the job is not excused even if each of its named tests is."""
    tests = job.finding.tests
    if tests.unnamed:
        return unknown(ReasonKind.UNNAMED_TESTS, number=tests.unnamed)
    if tests.failed and tests.counted is None:
        return unknown(ReasonKind.UNCOUNTED_TESTS)
    precedents = _precedents(job, of_tests)
    if precedents and not has_nothing_beyond(job.finding, precedents):
        return unknown(ReasonKind.MORE_ERRORS_THAN_BASE)
    return None


def _precedents(job: FailedJob, of_tests: Mapping[str, BlameResult]) -> list[PastFailure]:
    """Return the past failures that the excuses of the job's tests rest on."""
    finding, evidence = job.finding, job.evidence
    kinds = {name: result.reason.kind for name, result in of_tests.items()}
    flaky = [finding.tests.failed[name] for name in kinds if kinds[name] is ReasonKind.SCATTERED_ON_BASE]
    precedents = [
        past
        for past in _read_failures_of_history(job).values()
        if any(is_same_failure(finding, test, past) for test in flaky)
    ]
    if evidence.base and ReasonKind.FAILS_ON_BASE in kinds.values():
        precedents.append(evidence.failures[evidence.base.job.id])
    return precedents


def _fails_alike(job: FailedJob, test: FailedTest | None, result: PastResult) -> bool:
    return not result.passed and is_same_failure(job.finding, test, job.evidence.failures[result.job.id])


def _was_repeated(job: FailedJob, test: FailedTest | None) -> bool:
    """Return whether an earlier attempt may have had this failure."""
    return any(may_have_had(job.finding, test, past) for past in _earlier_failures(job))


def _earlier_failures(job: FailedJob) -> list[PastFailure]:
    failed = (each for each in job.earlier_executions or () if each.state is State.FAILED)
    return [job.evidence.failures.get(each.id, PastFailure()) for each in failed]


def _read_failures_of_history(job: FailedJob) -> dict[int, PastFailure]:
    """Return the failures in the history whose logs were read, by job id."""
    ids = {result.failed_job.id for result in job.evidence.history or () if result.failed_job}
    return {job_id: past for job_id, past in job.evidence.failures.items() if job_id in ids and past.excerpt}

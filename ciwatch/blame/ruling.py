"""Rules on each failure of one job."""

from collections import Counter
from enum import StrEnum
from functools import cached_property, lru_cache

from ciwatch.blame.base import OnBaseBranch, Result
from ciwatch.blame.past import PAST_FAILURES, NoEvidenceError, PastFailure, PastJob, evidence
from ciwatch.blame.scatter import Mark, is_scattered
from ciwatch.checks.groups import JobView, execution
from ciwatch.diagnose.endings import EndingKind
from ciwatch.diagnose.finding import Finding
from ciwatch.diagnose.signature import strip_run_noise
from ciwatch.model.errors import GoneError, NotFoundError
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.fetched import FetchResults
from ciwatch.model.identity import keyed
from ciwatch.model.runs import Job, Origin
from ciwatch.model.state import State
from ciwatch.model.subject import PullRequest
from ciwatch.model.topics import ANNOTATIONS, ATTEMPTS, EXCERPTS
from ciwatch.model.values import Value

_RED_LOGS_READ = 8
# An outage may well outlast one retry.
_REPEATS_OF_NO_OUTAGE = 2


class Blame(StrEnum):
    """Worst first."""

    PR = "pr"
    UNKNOWN = "unknown"
    BASE = "base"
    FLAKY = "flaky"
    INFRASTRUCTURE = "infrastructure"

    @property
    def is_excuse(self) -> bool:
        return self not in (Blame.PR, Blame.UNKNOWN)

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {blame: rank for rank, blame in enumerate(Blame)}


class BlameResult(Value):
    blame: Blame
    why: str
    loading: bool = False


class FailedJob:
    """A failure is a test, or None for the error of a job that names none or did not get to its end."""

    def __init__(
        self, job_view: JobView, finding: Finding, pull: PullRequest | None, fetched: FetchResults
    ) -> None:
        self._cell, self._finding, self._fetched = job_view, finding, fetched
        is_comparable = pull and job_view.run and job_view.job.origin is Origin.JOB
        self.on_base = (
            OnBaseBranch(job_view, finding.excerpt, pull, fetched) if pull and is_comparable else None
        )
        self._branch = pull.base_branch if pull else ""
        # The past failures that a test's excuse rests on.
        self._precedents: list[PastFailure] = []

    @property
    def has_error_of_its_own(self) -> bool:
        finding = self._finding
        return not finding.tests.failed or finding.kind is not EndingKind.ERROR

    def rule(self, test: FailedTest | None) -> BlameResult:
        try:
            if self._finding.loading:
                raise NoEvidenceError(loading=True)
            if self._finding.excerpt and self._finding.excerpt.is_partial:
                raise NoEvidenceError("only the end of its log was read")
            if test is None and self._outage and not self._keeps_happening():
                return BlameResult(Blame.INFRASTRUCTURE, self._outage)
            if (
                test is None
                and self._finding.kind is EndingKind.RUNNER
                and not (self._outage or self._finding.excerpt)
            ):
                raise NoEvidenceError("the runner was lost, and the log could not be read")
            return self._rule(test)
        except NoEvidenceError as lack:
            subject = f"comparing with {self._branch}" if self._branch else "reading the log"
            why = lack.reason or (
                f"still {subject}" if lack.loading else f"not compared with {self._branch} yet"
            )
            return BlameResult(Blame.UNKNOWN, why, lack.loading)

    def doubt_beside_the_tests(self) -> str:
        """Why the job is not excused though each of its named tests is."""
        tests = self._finding.tests
        if tests.unnamed:
            return f"{tests.unnamed:,} of its failed tests are not named"
        if tests.failed and tests.counted is None:
            return "its log has no count of the failed tests, so there may be more"
        if self._precedents and not self._has_nothing_beyond(self._precedents):
            return f"its log tells of trouble that {self._branch}'s does not"
        return ""

    @cached_property
    def _outage(self) -> str | None:
        # The rule table takes a while to compile, and a green run never needs it.
        from ciwatch.diagnose.infrastructure import infrastructure_reason

        job = self._cell.ran
        log = self._fetched.get(EXCERPTS, job.id)
        if job.origin is not Origin.JOB or self._finding.tests.failed or log is None or log.retrying:
            return None
        # A lost runner leaves no log. One that is there but was not read may hold a failed test.
        if log.error and (isinstance(log.error, GoneError) or not isinstance(log.error, NotFoundError)):
            return None
        annotations = self._fetched.found(ANNOTATIONS, job.id) or ()
        return infrastructure_reason(log.value, [each.message for each in annotations if each.path is None])

    def _keeps_happening(self) -> bool:
        """A disk that is full in every attempt is filled by the job."""
        if not self._cell.run or self._cell.run.attempt <= _REPEATS_OF_NO_OUTAGE:
            return False
        failures = [self._failure_of(job) for job in self._earlier_tries if job.state is State.FAILED]
        signatures = [each.excerpt.signature for each in failures if each.excerpt and each.excerpt.signature]
        return signatures.count(self._finding.signature or "") >= _REPEATS_OF_NO_OUTAGE

    def _rule(self, test: FailedTest | None) -> BlameResult:
        passes = [job for job in self._earlier_tries if job.state is State.PASSED]
        if passes and not self._was_repeated(test):
            return BlameResult(Blame.FLAKY, f"passed in attempt {passes[-1].attempt} of this commit")
        if self.on_base is None:
            is_job = self._cell.job.origin is Origin.JOB
            raise NoEvidenceError(
                "there is no base branch to compare with" if is_job else "only Actions jobs are compared"
            )
        base = self.on_base.result
        where = f"{self._branch} ({base.run.sha[:7]})"
        theirs = PastFailure() if base.passed else self._failure_of(base.job)
        after = self.on_base.next_result
        if self._is_same(test, theirs):
            if after and not (not after.passed and self._is_same(test, self._failure_of(after.job))):
                raise NoEvidenceError(f"it failed on {where}, but may have been mended before the merge")
            self._precedents += [theirs] if test and theirs not in self._precedents else []
            return BlameResult(Blame.BASE, f"also fails on {where}")
        if not self.on_base.has_been_green and (flake := self._as_flake(test, self.on_base.history)):
            return flake
        if not base.passed and not (test and theirs.excerpt and self._passes_in(test, theirs.excerpt)):
            raise NoEvidenceError(f"the job fails on {where} too, but not provably in the same way")
        if after and not after.passed and self._is_same(test, self._failure_of(after.job)):
            raise NoEvidenceError(f"it passed on {where}, but may have broken there before the merge")
        return BlameResult(
            Blame.PR, f"the job passes on {where}" if base.passed else f"{where} fails only other tests"
        )

    def _failure_of(self, job: Job) -> PastFailure:
        return evidence(self._fetched, PAST_FAILURES, _past(job))

    def _is_same(self, test: FailedTest | None, past: PastFailure) -> bool:
        ours, theirs = self._finding, past.excerpt
        if theirs is None:
            return False
        if test:
            twin = theirs.tests.failed.get(test.name)
            return bool(twin and twin.outcome is test.outcome and _say_the_same(test.message, twin.message))
        # Two timeouts look alike whatever hung, so only an error's own text can match.
        if ours.kind is not EndingKind.ERROR or not ours.excerpt or not ours.signature:
            return False
        return (
            ours.signature == theirs.signature
            and (
                not ours.excerpt.script
                or not theirs.script
                or _say_the_same(ours.excerpt.script, theirs.script)
            )
            and _say_the_same(ours.excerpt.whole_line, theirs.whole_line)
            and self._has_nothing_beyond([past])
        )

    def _has_nothing_beyond(self, past: list[PastFailure]) -> bool:
        ours = self._finding.excerpt
        return (
            ours is not None
            and any(each.excerpt and Counter(ours.errors) <= Counter(each.excerpt.errors) for each in past)
            and all(any(each.lines and each.lines.has(key) for each in past) for key in ours.telling_lines)
        )

    def _passes_in(self, test: FailedTest, theirs: Excerpt) -> bool:
        # A report may spell a name otherwise than a log does.
        is_comparable = theirs.tests.are_all_named and not self._finding.tests_are_from_reports
        return is_comparable and test.name not in theirs.tests.failed and not _has_unloaded(theirs)

    @cached_property
    def _earlier_tries(self) -> list[Job]:
        """A re-run keeps its merge, which another run on the commit may not."""
        job_view = self._cell
        tries: dict[object, Job] = {}
        for attempt in (
            range(1, job_view.run.attempt) if job_view.run and job_view.job.origin is Origin.JOB else ()
        ):
            assert job_view.run
            jobs = evidence(self._fetched, ATTEMPTS, (job_view.run.id, attempt))
            if job := dict(keyed(jobs, job_view.key.group)).get(job_view.key):
                tries.setdefault(execution(job), job)
        tries.pop(execution(job_view.job), None)
        return list(tries.values())

    def _was_repeated(self, test: FailedTest | None) -> bool:
        """Or may have been: only a whole list without the test, or another error, shows otherwise."""
        for job in (each for each in self._earlier_tries if each.state is State.FAILED):
            theirs = self._failure_of(job).excerpt
            if theirs is None or (test is None and theirs.signature in (None, self._finding.signature)):
                return True
            if test and (
                test.name in theirs.tests.failed
                or theirs.tests.unnamed
                or self._finding.tests_are_from_reports
            ):
                return True
        return False

    def _as_flake(self, test: FailedTest | None, history: tuple[Result, ...]) -> BlameResult | None:
        def marks(is_same: dict[int, bool], unread: bool) -> list[Mark]:
            def mark(result: Result) -> Mark:
                if result.failed_job and is_same.get(result.failed_job.id, unread):
                    return Mark.SAME_THEN_PASSED if result.passed else Mark.SAME
                return Mark.PASSED if result.passed else Mark.OTHER

            return [mark(result) for result in history]

        if not is_scattered(marks({}, unread=True)) or self._was_repeated(test):
            return None
        reds = [result.failed_job for result in history if result.failed_job][:_RED_LOGS_READ]
        lookups = {job.id: self._fetched.get(PAST_FAILURES, _past(job)) for job in reds}
        read = {
            id_: each.value for id_, each in lookups.items() if each and each.value and each.value.excerpt
        }
        is_same = {id_: self._is_same(test, theirs) for id_, theirs in read.items()}
        if any(each and each.loading for each in lookups.values()):
            raise NoEvidenceError(loading=True)
        if is_scattered(marks(is_same, unread=False)):
            self._precedents += [
                read[id_] for id_ in read if test and is_same[id_] and read[id_] not in self._precedents
            ]
            return BlameResult(
                Blame.FLAKY, f"failed {sum(is_same.values())} of {len(history)} on {self._branch}"
            )
        if is_scattered(marks(is_same, unread=True)):
            raise NoEvidenceError(f"the job fails now and then on {self._branch}, in logs that were not read")
        return None


def _past(job: Job) -> PastJob:
    return (
        PastJob(job.id, was_cancelled=True)
        if job.state is State.CANCELLED
        else PastJob(job.id, steps=job.current_steps)
    )


def _has_unloaded(excerpt: Excerpt) -> bool:
    return any(test.outcome is Outcome.NOT_LOADED for test in excerpt.tests.tests[:1000])


@lru_cache(maxsize=32_768)
def _say_the_same(ours: str, theirs: str) -> bool:
    return ours == theirs or strip_run_noise(ours) == strip_run_noise(theirs)

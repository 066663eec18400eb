"""Sums the blame of a cause's failures over all of its jobs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from functools import cached_property

from ciwatch.blame.changes import InDiff
from ciwatch.blame.evidence import PastResult
from ciwatch.blame.reasons import Blame, BlameResult, ReasonKind, unknown_because
from ciwatch.model.excerpt import FailedStep
from ciwatch.model.values import Value, field, replace

_EXCUSED_BY_HISTORY = (ReasonKind.SCATTERED_ON_BASE, ReasonKind.FLAKES_ON_OTHER_BRANCHES)


class OnBase(StrEnum):
    """How a cause's jobs do on the base commit."""

    SAME_FAILURE = "same_failure"
    ALSO_FAILS = "also_fails"
    PASSES = "passes"
    UNKNOWN = "unknown"


class JobBlame(Value, dict=True):
    """The blame of each failure of one job."""

    of_tests: Mapping[str, BlameResult] = field(default_factory=dict)
    # For the error of each step that names no test, and for what else keeps the job from being excused.
    others: tuple[tuple[BlameResult, FailedStep | None], ...] = ()
    in_diff: InDiff | None = None
    # The job's result on the base commit, or else the nearest earlier one.
    base_result: PastResult | None = None

    @cached_property
    def results(self) -> frozenset[BlameResult]:
        return frozenset((*self.of_tests.values(), *(result for result, _ in self.others)))

    @property
    def is_waiting(self) -> bool:
        return any(result.loading for result in self.results)

    def changed(self, change: Callable[[str | None, BlameResult], BlameResult]) -> "JobBlame":
        """Return a copy with each result passed through a function, with its test's name or its signature."""
        of_tests = {name: change(name, result) for name, result in self.of_tests.items()}
        others = tuple(
            (change(step.signature if step else None, result), step) for result, step in self.others
        )
        return replace(self, of_tests=of_tests, others=others)


def not_judged(result: BlameResult) -> JobBlame:
    """Return a blame that holds only the reason why the job was not judged."""
    return JobBlame(others=((result, None),))


class Judgement(Value, dict=True):
    """The blame of a cause: that of its worst failure, and that of each test."""

    worst: BlameResult = field(default_factory=lambda: unknown_because(ReasonKind.NOT_FETCHED))
    # By a test's name, the worst over the jobs.
    of_tests: Mapping[str, BlameResult] = field(default_factory=dict)
    # The results of the first job's steps that name no test, worst first.
    of_steps: tuple[tuple[BlameResult, FailedStep], ...] = ()
    base: OnBase = OnBase.UNKNOWN
    in_diff: InDiff | None = None
    base_result: PastResult | None = None

    @property
    def blame(self) -> Blame:
        return self.worst.blame

    @cached_property
    def worst_test(self) -> str | None:
        return min(self.of_tests, key=lambda name: self.of_tests[name].blame.rank, default=None)

    @cached_property
    def blames_of_tests(self) -> frozenset[Blame]:
        return frozenset(each.blame for each in self.of_tests.values())

    @property
    def is_mixed(self) -> bool:
        """Whether its tests have different blames."""
        return len(self.blames_of_tests) > 1

    @property
    def is_final(self) -> bool:
        """Whether the evidence of more jobs could not change it, since all of it is the pull request's."""
        return {self.blame, *self.blames_of_tests} == {Blame.PR} and self.base is OnBase.PASSES


def judge(jobs: Sequence[JobBlame], is_in_several_jobs: Callable[[str | None], bool]) -> Judgement:
    """Return the judgement of a cause that these jobs share.

    `is_in_several_jobs` tells that of a test's name, or of an error's signature.
    """

    def without_widespread_flake(name: str | None, result: BlameResult) -> BlameResult:
        if result.reason.kind in _EXCUSED_BY_HISTORY and is_in_several_jobs(name):
            return BlameResult(Blame.UNKNOWN, replace(result.reason, kind=ReasonKind.FLAKE_IN_SEVERAL_JOBS))
        return result

    jobs = [
        job.changed(without_widespread_flake)
        if any(each.reason.kind in _EXCUSED_BY_HISTORY for each in job.results)
        else job
        for job in jobs
    ]
    first = _summed(jobs[:1])
    return first if first.is_final or len(jobs) == 1 else _summed(jobs)


def _worst_by_test(jobs: Sequence[JobBlame]) -> Mapping[str, BlameResult]:
    """Return each test's worst result. The jobs of one cause have failed the same tests."""
    of_tests = next((job.of_tests for job in jobs if job.of_tests), {})
    mildest_rank = max((each.blame.rank for each in of_tests.values()), default=0)
    for job in jobs:
        worst = _worst(job.results)
        # Most often no test can be worse in one job than in another, which spares a pass over thousands.
        if job.of_tests is of_tests or worst.blame.rank >= mildest_rank:
            continue
        # A job that has not been judged leaves each of its tests undecided.
        of_tests = {name: _worst((each, job.of_tests.get(name, worst))) for name, each in of_tests.items()}
        mildest_rank = max(each.blame.rank for each in of_tests.values())
    return of_tests


def _summed(jobs: Sequence[JobBlame]) -> Judgement:
    of_tests = _worst_by_test(jobs)
    results = [*of_tests.values(), *(result for job in jobs for result, _ in job.others)]
    of_steps = [(result, step) for result, step in jobs[0].others if step]
    is_all_base = all(each.blame is Blame.BASE for each in results)
    return Judgement(
        _worst(results),
        of_tests,
        tuple(sorted(of_steps, key=lambda each: each[0].blame.rank)),
        OnBase.SAME_FAILURE if is_all_base else _on_base(jobs),
        nearest_to_diff(job.in_diff for job in jobs),
        jobs[0].base_result,
    )


def _worst(results: Iterable[BlameResult]) -> BlameResult:
    return min(results, key=lambda result: (result.blame.rank, not result.loading))


def _on_base(jobs: Sequence[JobBlame]) -> OnBase:
    results = [job.base_result for job in jobs if job.base_result]
    # One job that passes there shows that the cause is new, whatever is wrong there with another.
    if any(result.passed for result in results):
        return OnBase.PASSES
    return OnBase.ALSO_FAILS if results else OnBase.UNKNOWN


def nearest_to_diff(values: Iterable[InDiff | None]) -> InDiff | None:
    found = set(values)
    return next((each for each in InDiff if each in found), None)

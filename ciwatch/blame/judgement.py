"""Sums the blame of a cause's failures over all of its jobs."""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum

from ciwatch.blame.reasons import Blame, BlameResult, ReasonKind, unknown
from ciwatch.blame.rules import FailedJob, judge_job
from ciwatch.model.values import Value, field


class OnBase(StrEnum):
    """How a cause's jobs do on the base commit."""

    SAME_FAILURE = "same_failure"
    ALSO_FAILS = "also_fails"
    PASSES = "passes"
    UNKNOWN = "unknown"


class Judgement(Value):
    """The blame of a cause: that of its worst failure, and that of each test."""

    worst: BlameResult = field(default_factory=lambda: unknown(ReasonKind.NOT_FETCHED))
    # By a test's name, the worst over the jobs.
    of_tests: Mapping[str, BlameResult] = field(default_factory=dict)
    base: OnBase = OnBase.UNKNOWN

    @property
    def blame(self) -> Blame:
        return self.worst.blame

    @property
    def worst_test(self) -> str | None:
        return min(self.of_tests, key=lambda name: self.of_tests[name].blame.rank, default=None)

    @property
    def is_mixed(self) -> bool:
        """Whether its tests have different blames."""
        return len({each.blame for each in self.of_tests.values()}) > 1

    @property
    def is_final(self) -> bool:
        """Whether the evidence of more jobs could not change it, since all of it is the pull request's."""
        blames = {self.blame, *(each.blame for each in self.of_tests.values())}
        return blames == {Blame.PR} and self.base is OnBase.PASSES


def judge(jobs: Sequence[FailedJob]) -> Judgement:
    """Return the judgement of a cause that these jobs share."""
    of_tests: dict[str, BlameResult] = {}
    others: list[BlameResult] = []
    for job in jobs:
        blamed = judge_job(job)
        for name, result in blamed.of_tests.items():
            of_tests[name] = _worst((of_tests.get(name, result), result))
        others += blamed.others
        # This spares judging each test again in hundreds of jobs.
        so_far = Judgement(_worst((*of_tests.values(), *others)), of_tests, _on_base([job]))
        if so_far.is_final:
            return so_far
    results = [*of_tests.values(), *others]
    is_all_base = all(each.blame is Blame.BASE for each in results)
    return Judgement(_worst(results), of_tests, OnBase.SAME_FAILURE if is_all_base else _on_base(jobs))


def _worst(results: Iterable[BlameResult]) -> BlameResult:
    return min(results, key=lambda result: (result.blame.rank, not result.loading))


def _on_base(jobs: Sequence[FailedJob]) -> OnBase:
    results = [job.evidence.base for job in jobs if job.evidence.base]
    # One job that passes there shows that the cause is new, whatever is wrong there with another.
    if any(result.passed for result in results):
        return OnBase.PASSES
    return OnBase.ALSO_FAILS if results else OnBase.UNKNOWN

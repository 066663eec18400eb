"""Sums the rulings on a cause's failures, over all its jobs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from itertools import takewhile

from ciwatch.blame.base import OnBaseBranch, Result
from ciwatch.blame.past import COMPARISONS, Comparison, NoEvidenceError, Pair
from ciwatch.blame.ruling import Blame, BlameResult, FailedJob
from ciwatch.checks.groups import JobView
from ciwatch.diagnose.finding import Finding
from ciwatch.model.fetched import FetchResults
from ciwatch.model.subject import PullRequest
from ciwatch.model.values import Value, field


class OnBase(StrEnum):
    SAME_FAILURE = "same_failure"
    ALSO_FAILS = "also_fails"
    PASSES = "passes"
    UNKNOWN = "unknown"


class Judgement(Value):
    ruling: BlameResult = field(default_factory=lambda: BlameResult(Blame.UNKNOWN, ""))
    # By a test's name, the worst over the jobs.
    of_tests: Mapping[str, BlameResult] = field(default_factory=dict)
    base: OnBase = OnBase.UNKNOWN
    # These are of the first job. Its results on the base branch come newest first.
    history: tuple[Result, ...] = ()
    comparison: Comparison | None = None

    @property
    def blame(self) -> Blame:
        return self.ruling.blame

    @property
    def worst_test(self) -> str | None:
        return min(self.of_tests, key=lambda name: self.of_tests[name].blame.rank, default=None)

    @property
    def is_mixed(self) -> bool:
        return len({each.blame for each in self.of_tests.values()}) > 1

    @property
    def red_since(self) -> Result | None:
        """The first of the failures that the base branch's results end with."""
        streak = list(takewhile(lambda result: not result.passed, self.history))
        return streak[-1] if streak else None


def _worst(*rulings: BlameResult) -> BlameResult:
    return min(rulings, key=lambda ruling: (ruling.blame.rank, not ruling.loading))


def judge(
    jobs: Sequence[tuple[JobView, Finding]], pull: PullRequest | None, fetched: FetchResults
) -> Judgement:
    trials = [FailedJob(job_view, finding, pull, fetched) for job_view, finding in jobs]
    of_tests: dict[str, BlameResult] = {}
    others: list[BlameResult] = []
    for trial, (_, finding) in zip(trials, jobs, strict=True):
        # One job in which a failure is this PR's settles it, and spares the requests for the others.
        for name, test in finding.tests.failed.items():
            known = of_tests.get(name)
            if known is None or known.blame is not Blame.PR:
                of_tests[name] = _worst(trial.rule(test), known) if known else trial.rule(test)
        if trial.has_error_of_its_own and not any(each.blame is Blame.PR for each in others):
            others.append(trial.rule(None))
        if doubt := trial.doubt_beside_the_tests():
            others.append(BlameResult(Blame.UNKNOWN, doubt))
    rulings = [*of_tests.values(), *others]
    history: tuple[Result, ...] = ()
    comparison = None
    if (on_base := trials[0].on_base) and not jobs[0][1].loading:
        with suppress(NoEvidenceError):
            history = on_base.history
        with suppress(NoEvidenceError):
            pair = pair_of(jobs[0][0], on_base) if jobs[0][1].excerpt else None
            comparison = fetched.found(COMPARISONS, pair) if pair else None
    base = (
        OnBase.SAME_FAILURE if all(each.blame is Blame.BASE for each in rulings) else _on_base(trials, jobs)
    )
    return Judgement(_worst(*rulings), of_tests, base, history, comparison)


def pair_of(job_view: JobView, on_base: OnBaseBranch) -> Pair | None:
    green = on_base.last_green
    return Pair(job_view.ran, green.job.id) if green else None


def _on_base(trials: Sequence[FailedJob], jobs: Sequence[tuple[JobView, Finding]]) -> OnBase:
    """One job that passes there shows that the cause is new, whatever is wrong there with another."""
    found = OnBase.UNKNOWN
    for trial, (_, finding) in zip(trials, jobs, strict=True):
        with suppress(NoEvidenceError):
            if trial.on_base and not finding.loading:
                if trial.on_base.result.passed:
                    return OnBase.PASSES
                found = OnBase.ALSO_FAILS
    return found

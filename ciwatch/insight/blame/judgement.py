"""Sums the rulings on a cause's failures, over all its jobs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from itertools import takewhile

from ciwatch.insight.blame.base import OnBaseBranch, Result
from ciwatch.insight.blame.ruling import Blame, FailedJob, Ruling
from ciwatch.insight.findings import Finding
from ciwatch.insight.groups import Cell
from ciwatch.insight.past import COMPARISONS, Comparison, NoEvidenceError, Pair
from ciwatch.model.details import Details
from ciwatch.model.subject import PullRequest
from ciwatch.model.values import Value, field


class OnBase(StrEnum):
    SAME_FAILURE = "same_failure"
    ALSO_FAILS = "also_fails"
    PASSES = "passes"
    UNKNOWN = "unknown"


class Judgement(Value):
    ruling: Ruling = field(default_factory=lambda: Ruling(Blame.UNKNOWN, ""))
    # By a test's name, the worst over the jobs.
    of_tests: Mapping[str, Ruling] = field(default_factory=dict)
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


def _worst(*rulings: Ruling) -> Ruling:
    return min(rulings, key=lambda ruling: (ruling.blame.rank, not ruling.loading))


def judge(jobs: Sequence[tuple[Cell, Finding]], pull: PullRequest | None, details: Details) -> Judgement:
    trials = [FailedJob(cell, finding, pull, details) for cell, finding in jobs]
    of_tests: dict[str, Ruling] = {}
    others: list[Ruling] = []
    for trial, (_, finding) in zip(trials, jobs, strict=True):
        # One job in which a failure is this PR's settles it, and spares the requests for the others.
        for name, test in finding.tests.failed.items():
            known = of_tests.get(name)
            if known is None or known.blame is not Blame.PR:
                of_tests[name] = _worst(trial.rule(test), known) if known else trial.rule(test)
        if trial.has_error_of_its_own and not any(each.blame is Blame.PR for each in others):
            others.append(trial.rule(None))
        if doubt := trial.doubt_beside_the_tests():
            others.append(Ruling(Blame.UNKNOWN, doubt))
    rulings = [*of_tests.values(), *others]
    history: tuple[Result, ...] = ()
    comparison = None
    if (on_base := trials[0].on_base) and not jobs[0][1].loading:
        with suppress(NoEvidenceError):
            history = on_base.history
        with suppress(NoEvidenceError):
            pair = pair_of(jobs[0][0], on_base) if jobs[0][1].excerpt else None
            comparison = details.found(COMPARISONS, pair) if pair else None
    base = (
        OnBase.SAME_FAILURE if all(each.blame is Blame.BASE for each in rulings) else _on_base(trials, jobs)
    )
    return Judgement(_worst(*rulings), of_tests, base, history, comparison)


def pair_of(cell: Cell, on_base: OnBaseBranch) -> Pair | None:
    green = on_base.last_green
    return Pair(cell.ran, green.job.id) if green else None


def _on_base(trials: Sequence[FailedJob], jobs: Sequence[tuple[Cell, Finding]]) -> OnBase:
    """One job that passes there shows that the cause is new, whatever is wrong there with another."""
    found = OnBase.UNKNOWN
    for trial, (_, finding) in zip(trials, jobs, strict=True):
        with suppress(NoEvidenceError):
            if trial.on_base and not finding.loading:
                if trial.on_base.result.passed:
                    return OnBase.PASSES
                found = OnBase.ALSO_FAILS
    return found

"""Merges the failed tests of all jobs, each once."""

from collections.abc import Sequence

from ciwatch.insight.blame.ruling import Blame
from ciwatch.insight.causes import Cause
from ciwatch.insight.groups import Cell
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.values import Value


class BrokenTest(Value):
    # As the first of its jobs has it.
    test: FailedTest
    cells: tuple[Cell, ...]
    blame: Blame


def blame_of(test: FailedTest, cause: Cause | None) -> Blame:
    if test.outcome is Outcome.FLAKY:
        return Blame.FLAKY
    ruling = cause.judgement.of_tests.get(test.name) if cause else None
    return ruling.blame if ruling else Blame.UNKNOWN


def broken_tests(causes: Sequence[Cause]) -> tuple[BrokenTest, ...]:
    """This pull request's first, and last those that passed when the runner retried them."""
    merged: dict[tuple[str, bool], BrokenTest] = {}
    for cause in causes:
        for test in cause.finding.tests.tests:
            is_flaky = test.outcome is Outcome.FLAKY
            # The jobs of a cause share their failed tests, and not their retried ones.
            found = BrokenTest(test, cause.cells[:1] if is_flaky else cause.cells, blame_of(test, cause))
            if known := merged.get((test.name, is_flaky)):
                worst = min(known.blame, found.blame, key=lambda blame: blame.rank)
                found = BrokenTest(known.test, known.cells + found.cells, worst)
            merged[test.name, is_flaky] = found
    kept = (each for (name, is_flaky), each in merged.items() if not (is_flaky and (name, False) in merged))
    return tuple(sorted(kept, key=lambda each: (each.test.outcome is Outcome.FLAKY, each.blame.rank)))

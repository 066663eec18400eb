"""Merges the failed tests of all jobs, each once."""

from collections.abc import Sequence

from ciwatch.blame.reasons import Blame
from ciwatch.checks.groups import JobView
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.values import Value
from ciwatch.triage.causes import Cause


class BrokenTest(Value):
    """A failed test, with all the jobs in which it failed and its worst blame."""

    # As the first of its jobs has it.
    test: FailedTest
    job_views: tuple[JobView, ...]
    blame: Blame


def blame_of(test: FailedTest, cause: Cause | None) -> Blame:
    if test.outcome is Outcome.FLAKY:
        return Blame.FLAKY
    result = cause.judgement.of_tests.get(test.name) if cause else None
    return result.blame if result else Blame.UNKNOWN


def shown_blame_of(test: FailedTest, cause: Cause | None) -> Blame | None:
    """Return the test's blame, or None while it is being worked out."""
    blame = blame_of(test, cause)
    return None if cause and cause.is_being_judged and blame is Blame.UNKNOWN else blame


def broken_tests(causes: Sequence[Cause]) -> tuple[BrokenTest, ...]:
    """Return each failed test once: the pull request's first, and last those that passed on a retry."""
    merged: dict[tuple[str, bool], BrokenTest] = {}
    for cause in causes:
        for test in cause.finding.tests.tests:
            is_flaky = test.outcome is Outcome.FLAKY
            # The jobs of a cause share their failed tests, and not their retried ones.
            found = BrokenTest(
                test, cause.job_views[:1] if is_flaky else cause.job_views, blame_of(test, cause)
            )
            if known := merged.get((test.name, is_flaky)):
                worst = min(known.blame, found.blame, key=lambda blame: blame.rank)
                found = BrokenTest(known.test, known.job_views + found.job_views, worst)
            merged[test.name, is_flaky] = found
    kept = (each for (name, is_flaky), each in merged.items() if not (is_flaky and (name, False) in merged))
    return tuple(sorted(kept, key=lambda each: (each.test.outcome is Outcome.FLAKY, each.blame.rank)))

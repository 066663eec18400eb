"""What makes two failures the same. A `test` of None stands for the job's own error."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from ciwatch.blame.evidence import PastFailure
from ciwatch.diagnose.endings import EndingKind
from ciwatch.diagnose.finding import Finding
from ciwatch.diagnose.signature import strip_run_noise
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.failed_tests import FailedTest, Outcome


def is_same_failure(ours: Finding, test: FailedTest | None, past: PastFailure) -> bool:
    """Return whether the past job had this very failure."""
    theirs = past.excerpt
    if theirs is None:
        return False
    if test:
        twin = theirs.tests.failed.get(test.name)
        return bool(twin and twin.outcome is test.outcome and _is_same_text(test.message, twin.message))
    # Two timeouts look alike whatever hung, so only an error's own text can match.
    if ours.kind is not EndingKind.ERROR or not ours.excerpt or not ours.signature:
        return False
    script = ours.excerpt.script
    may_be_same_step = not script or not theirs.script or _is_same_text(script, theirs.script)
    return (
        ours.signature == theirs.signature
        and may_be_same_step
        and _is_same_text(ours.excerpt.whole_line, theirs.whole_line)
        and has_nothing_beyond(ours, [past])
    )


def has_nothing_beyond(ours: Finding, past: Sequence[PastFailure]) -> bool:
    """Return whether every error in our log, as often as it is there, is in the past logs too."""
    if ours.excerpt is None:
        return False
    errors = Counter(ours.excerpt.errors)
    if not any(each.excerpt and errors <= Counter(each.excerpt.errors) for each in past):
        return False
    return all(
        any(each.lines and each.lines.has(key) for each in past) for key in ours.excerpt.failure_line_keys
    )


def passes_in(ours: Finding, test: FailedTest, theirs: Excerpt) -> bool:
    """Return whether a job that failed has shown that this test was not among its failures."""
    # A report may spell a name otherwise than a log does.
    is_comparable = theirs.tests.are_all_named and not ours.tests_are_from_reports
    return is_comparable and test.name not in theirs.tests.failed and not _has_unloaded(theirs)


def may_have_had(ours: Finding, test: FailedTest | None, past: PastFailure) -> bool:
    """Return whether the past job may have had this failure.

    Only another error, or a complete list of failed tests without this one, shows that it did not.
    """
    theirs = past.excerpt
    if theirs is None:
        return True
    if test is None:
        return theirs.signature in (None, ours.signature)
    return test.name in theirs.tests.failed or bool(theirs.tests.unnamed) or ours.tests_are_from_reports


def _has_unloaded(excerpt: Excerpt) -> bool:
    return any(test.outcome is Outcome.NOT_LOADED for test in excerpt.tests.tests[:1000])


@lru_cache(maxsize=32_768)
def _is_same_text(ours: str, theirs: str) -> bool:
    return ours == theirs or strip_run_noise(ours) == strip_run_noise(theirs)

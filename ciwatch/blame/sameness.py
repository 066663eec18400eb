"""When two failures are the same, which can excuse one, and when they are alike, which only casts doubt."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from ciwatch.blame.evidence import PastLog
from ciwatch.blame.failure import Failure
from ciwatch.diagnose.endings import EndingKind
from ciwatch.diagnose.noise import mask_noise
from ciwatch.diagnose.signature import stable_form
from ciwatch.model.excerpt import FailedStep
from ciwatch.model.failed_tests import FailedTest, Outcome

_NUMBER = re.compile(r"[\d#](?:[.,]?[\d#])*")
_NUMBER_OF_ITS_OWN = re.compile(r"(?<![\w.])\d+(?![\w.])")


def is_same_failure(failure: Failure, past: PastLog) -> bool:
    """Return whether the past job had this very failure, with nothing but noise between them."""
    theirs, ours = past.excerpt, failure.step
    if theirs is None:
        return False
    if failure.test:
        twin = theirs.tests.failed.get(failure.test.name)
        return twin is not None and _is_same_test(failure.test, twin)
    # Two timeouts look alike whatever hung, so only an error's own text can match.
    if ours is None or failure.ending is not EndingKind.ERROR or not failure.signature:
        return False
    return any(
        is_same_step(ours, step)
        and _has_error(step, failure.signature)
        and errors_are_subset_of(ours, [step])
        for step in theirs.failed_steps
    )


def _is_same_test(ours: FailedTest, theirs: FailedTest) -> bool:
    if ours.outcome is not theirs.outcome or ours.times > theirs.times:
        return False
    if ours.message != theirs.message and mask_noise(ours.message) != mask_noise(theirs.message):
        return False
    return ours.occurrences == theirs.occurrences or Counter(ours.occurrences) <= Counter(theirs.occurrences)


def is_same_step(ours: FailedStep, theirs: FailedStep) -> bool:
    """Return whether two steps have one name or one command, but for numbers such as a shard's."""
    pairs = ((ours.name, theirs.name), (ours.script or ours.action, theirs.script or theirs.action))
    return (
        any(
            _NUMBER_OF_ITS_OWN.sub("", one) == _NUMBER_OF_ITS_OWN.sub("", other)
            for one, other in pairs
            if one
        )
        or not ours.name
    )


def _has_error(step: FailedStep, signature: str) -> bool:
    return any(error.signature == signature for error in step.errors)


def errors_are_subset_of(ours: FailedStep, past_steps: Sequence[FailedStep]) -> bool:
    """Return whether each line that tells of our step's failure is in a past step too, and as often."""
    theirs: Counter[int] = Counter()
    for step in past_steps:
        theirs |= Counter(memoryview(step.checksums).cast("I"))
    return Counter(memoryview(ours.required_checksums).cast("I")) <= theirs


def is_alike(failure: Failure, past: PastLog) -> bool:
    """Return whether the past job had this failure, perhaps with other numbers, times or paths."""
    theirs = past.excerpt
    if failure.ending is EndingKind.TIMEOUT:
        return past.timed_out or bool(theirs and "timed out after" in theirs.headline)
    if theirs is None:
        return False
    if failure.test:
        twin = theirs.tests.by_name.get(failure.test.name)
        # A test that its runner retried often has no message.
        return twin is not None and (
            twin.outcome is Outcome.FLAKY or _shape(twin.message) == _shape(failure.test.message)
        )
    steps = [step for step in theirs.failed_steps if failure.step and is_same_step(failure.step, step)]
    return any(
        _shape(error.signature) == _shape(failure.signature) for step in steps for error in step.errors
    )


@lru_cache(maxsize=4096)
def _shape(text: str | None) -> str:
    return "".join(_NUMBER.sub("", stable_form(text or "")).split())


def may_have_had(failure: Failure, past: PastLog) -> bool:
    """Return whether the past job may have had this failure.

    Only another error, or a complete list of failed tests without this one, shows that it did not.
    """
    theirs = past.excerpt
    if theirs is None:
        return True
    if failure.test is None:
        return theirs.signature is None or is_alike(failure, past)
    # A report file may spell a name otherwise than a log does.
    return (
        failure.test.name in theirs.tests.failed
        or bool(theirs.tests.unnamed)
        or failure.test.log_line is None
    )

"""Splits a failed job into its failures, and tells what another result of the job shows of each."""

from collections.abc import Collection
from enum import Enum, auto

from ciwatch.blame.evidence import PastFailure
from ciwatch.diagnose.signature import is_gate_text, strip_run_noise
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.runs import Job, Origin
from ciwatch.model.state import State
from ciwatch.model.values import Value

MAX_TESTS_FOLLOWED = 100


class FailureKind(Enum):
    """What is known of a failure, which decides how it is recognised in another run."""

    TEST = auto()
    ERROR = auto()
    TIMEOUT = auto()
    WORKFLOW_ERROR = auto()
    # Only that a step or the job failed, and not why.
    UNEXPLAINED = auto()


class Failure(Value):
    """One reason for which a job is red."""

    kind: FailureKind
    # A test's name, or an error's text without noise. It is equal for the same failure.
    identity: str = ""
    # The failed steps that it may be in.
    steps: tuple[str, ...] = ()
    test: FailedTest | None = None
    # The error's headline. Other kinds have none.
    headline: str = ""


class Evidence(Enum):
    """What one result of a job shows of a failure."""

    PRESENT = auto()
    ABSENT = auto()
    # The job did not get that far, or its log has not been read.
    NOTHING = auto()
    # The step failed in another way, which may or may not have hidden it.
    OTHER_FAILURE = auto()


def failures_of(job: Job, past: PastFailure | None) -> list[Failure]:
    """Return a failed job's failures. `past` is None while its log has not been read."""
    if job.origin is Origin.PLACEHOLDER:
        return [Failure(FailureKind.WORKFLOW_ERROR)]
    if _timed_out(job, past):
        return [Failure(FailureKind.TIMEOUT)]
    steps = job.failed_step_names
    excerpt = past.excerpt if past else None
    if excerpt is None:
        return [Failure(FailureKind.UNEXPLAINED, steps=steps)]
    tests = list(excerpt.tests.failed.values())[:MAX_TESTS_FOLLOWED]
    failures = [Failure(FailureKind.TEST, test.name, steps, test) for test in tests] or [
        Failure(FailureKind.ERROR, _identity_of_error(excerpt), steps, headline=excerpt.headline)
    ]
    # The excerpt explains one step. Another one that ran in spite of it is a failure of its own.
    explained = excerpt.step if excerpt.step in steps else next(iter(steps), "")
    return failures + [Failure(FailureKind.UNEXPLAINED, steps=(step,)) for step in steps if step != explained]


def evidence_of(
    failure: Failure, job: Job, past: PastFailure | None, failed_with_it: Collection[frozenset[str]] = ()
) -> Evidence:
    """Return what a failed job shows of a failure. `failed_with_it` has the tests of each log that has it."""
    if failure.kind is FailureKind.WORKFLOW_ERROR:
        return Evidence.PRESENT
    if failure.kind is FailureKind.TIMEOUT:
        return Evidence.PRESENT if _timed_out(job, past) else Evidence.OTHER_FAILURE
    excerpt = past.excerpt if past else None
    if excerpt and _is_in(failure, excerpt):
        return Evidence.PRESENT
    states = {step.state for step in job.steps if step.name in failure.steps}
    if states == {State.PASSED}:
        return Evidence.ABSENT
    if states and State.FAILED not in states:
        return Evidence.NOTHING
    if failure.kind is FailureKind.UNEXPLAINED:
        failed_elsewhere = not failure.steps and job.failed_step_names
        return Evidence.OTHER_FAILURE if failed_elsewhere else Evidence.PRESENT
    if excerpt is None:
        return Evidence.NOTHING
    if failure.test and _lists_every_failure(excerpt, failed_with_it):
        return Evidence.ABSENT
    return Evidence.OTHER_FAILURE


def has_failure(job: Job, past: PastFailure | None, failure: Failure) -> bool:
    """Return whether a failed job is known to have had this failure."""
    return evidence_of(failure, job, past) is Evidence.PRESENT


def only_relays_failure(past: PastFailure | None) -> bool:
    """Return whether the job's log says only that a job which it needs has failed."""
    excerpt = past.excerpt if past else None
    return excerpt is not None and not excerpt.tests.failed and is_gate_text("\n".join(excerpt.lines))


def _is_in(failure: Failure, excerpt: Excerpt) -> bool:
    if failure.kind is FailureKind.TEST:
        return failure.identity in excerpt.tests.failed
    return failure.kind is FailureKind.ERROR and failure.identity == _identity_of_error(excerpt)


def _lists_every_failure(excerpt: Excerpt, failed_with_it: Collection[frozenset[str]]) -> bool:
    """Return whether a test that this log does not list would have been listed, had it failed.

    A runner may stop at its first failure, and a script at its first red suite. So the list must be complete,
    and all of it must once have failed beside that test without hiding it.
    """
    tests = excerpt.tests
    return tests.are_all_named and any(tests.names <= names for names in failed_with_it)


def _identity_of_error(excerpt: Excerpt) -> str:
    return excerpt.signature or strip_run_noise(excerpt.headline)


def _timed_out(job: Job, past: PastFailure | None) -> bool:
    return job.conclusion == "timed_out" or bool(past and past.timed_out)

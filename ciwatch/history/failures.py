"""Splits a failed job into its failures, and tells what another result of the job shows of each."""

from collections.abc import Collection
from enum import Enum, auto

from ciwatch.blame.evidence import PastLog
from ciwatch.diagnose.noise import mask_noise
from ciwatch.diagnose.signature import is_gate_text
from ciwatch.model.excerpt import Excerpt, FailedStep, StepError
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


class TrackedFailure(Value):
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


def tracked_failures_of(job: Job, past: PastLog | None) -> list[TrackedFailure]:
    """Return a failed job's failures. `past` is None while its log has not been read."""
    if job.origin is Origin.PLACEHOLDER:
        return [TrackedFailure(FailureKind.WORKFLOW_ERROR)]
    if _timed_out(job, past):
        return [TrackedFailure(FailureKind.TIMEOUT)]
    steps = job.failed_step_names
    excerpt = past.excerpt if past else None
    if excerpt is None:
        return [TrackedFailure(FailureKind.UNEXPLAINED, steps=steps)]
    tests = list(excerpt.tests.failed.values())[:MAX_TESTS_FOLLOWED]
    failures = [TrackedFailure(FailureKind.TEST, test.name, steps, test) for test in tests]
    untold = set(steps[len(excerpt.failed_steps) :]) - {step.name for step in excerpt.failed_steps}
    for step in _steps_without_tests(excerpt):
        names = (step.name,) if step.name in steps else steps
        failures += [
            TrackedFailure(FailureKind.ERROR, _identity_of(each), names, headline=each.headline)
            for each in step.errors
        ]
    failures += [
        TrackedFailure(FailureKind.UNEXPLAINED, steps=(step,))
        for step in steps
        if step in untold and excerpt.steps_not_found
    ]
    return failures or [TrackedFailure(FailureKind.UNEXPLAINED, steps=steps)]


def _steps_without_tests(excerpt: Excerpt) -> list[FailedStep]:
    lines = [test.log_line or 0 for test in excerpt.tests.failed.values()]
    return [
        step for step in excerpt.failed_steps if not any(step.start <= line < step.stop for line in lines)
    ]


def outage_of(failure: TrackedFailure, past: PastLog | None) -> str:
    """Return what a log that has this failure shows or suggests of an outage in it, or nothing."""
    if past is None or past.excerpt is None:
        return ""
    if test := past.excerpt.tests.failed.get(failure.identity):
        return test.network_trouble
    steps = (step for step in past.excerpt.failed_steps if failure.identity in map(_identity_of, step.errors))
    return next((step.outage.text for step in steps if step.outage), "")


def evidence_of(
    failure: TrackedFailure, job: Job, past: PastLog | None, failed_with_it: Collection[frozenset[str]] = ()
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


def has_failure(job: Job, past: PastLog | None, failure: TrackedFailure) -> bool:
    """Return whether a failed job is known to have had this failure."""
    return evidence_of(failure, job, past) is Evidence.PRESENT


def only_relays_failure(past: PastLog | None) -> bool:
    """Return whether the job's log says only that a job which it needs has failed."""
    excerpt = past.excerpt if past else None
    return excerpt is not None and not excerpt.tests.failed and is_gate_text("\n".join(excerpt.lines))


def _is_in(failure: TrackedFailure, excerpt: Excerpt) -> bool:
    if failure.kind is FailureKind.TEST:
        return failure.identity in excerpt.tests.failed
    errors = (error for step in excerpt.failed_steps for error in step.errors)
    return failure.kind is FailureKind.ERROR and failure.identity in map(_identity_of, errors)


def _lists_every_failure(excerpt: Excerpt, failed_with_it: Collection[frozenset[str]]) -> bool:
    """Return whether a test that this log does not list would have been listed, had it failed.

    A runner may stop at its first failure, and a script at its first red suite. So the list must be complete,
    and all of it must once have failed beside that test without hiding it.
    """
    tests = excerpt.tests
    if any(step.stopped_early for step in excerpt.failed_steps):
        return False
    return tests.are_all_named and any(tests.names <= names for names in failed_with_it)


def _identity_of(error: StepError) -> str:
    return error.signature or mask_noise(error.headline)


def _timed_out(job: Job, past: PastLog | None) -> bool:
    return job.conclusion == "timed_out" or bool(past and past.timed_out)

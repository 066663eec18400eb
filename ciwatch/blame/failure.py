"""Splits a failed job into the failures that are judged one by one."""

import re

from ciwatch.diagnose.endings import EndingKind
from ciwatch.diagnose.finding import Finding
from ciwatch.diagnose.network import outside_trouble_in
from ciwatch.logs.outline import FIRST_STEPS
from ciwatch.model.excerpt import FailedStep, Location, Outage, OutageKind
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.runs import Job
from ciwatch.model.values import Value, replace

_CHECKOUT = re.compile(r"(?i)^(?!Post ).*\bcheck(?:ing)?[ -]?out\b")


class Failure(Value):
    """A failed test, the error of a step that names no test, or a job's timeout or lost runner."""

    test: FailedTest | None = None
    # None where the log could not be read.
    step: FailedStep | None = None
    ending: EndingKind = EndingKind.ERROR
    # What GitHub calls its step. Where the log does not tell which step it is, all that failed are here.
    step_names: tuple[str, ...] = ()
    places: tuple[Location, ...] = ()
    # The steps that failed before its own, which ran all the same.
    earlier_steps: tuple[FailedStep, ...] = ()
    is_before_checkout: bool = False

    @property
    def signature(self) -> str | None:
        """The signature of the step's leading error."""
        return self.step.signature if self.step else None

    @property
    def outage(self) -> Outage | None:
        """What its own lines show or suggest of trouble outside the project."""
        if self.test is None:
            return self.step.outage if self.step else None
        trouble = (
            self.test.network_trouble if self.test.occurrences else outside_trouble_in([self.test.message])
        )
        return Outage(OutageKind.SUSPECTED, trouble) if trouble else None


def failures_of(job: Job, finding: Finding) -> list[Failure]:
    """Return each failure of a job."""
    steps = finding.failed_steps
    of_steps = [_failure_of_step(job, step, steps[:position]) for position, step in enumerate(steps)]
    of_steps = of_steps or [Failure(step_names=job.failed_step_names, places=finding.locations[:1])]
    failures, without_tests = [], dict(enumerate(of_steps))
    for test in finding.tests.failed.values():
        position = _position_of(test, steps, finding.step)
        without_tests.pop(position, None)
        places = (Location(test.path, test.line or 0),) if test.path else ()
        failures.append(replace(of_steps[position], test=test, places=places, is_before_checkout=False))
    if finding.kind is not EndingKind.ERROR:
        without_tests[len(of_steps) - 1] = replace(of_steps[-1], ending=finding.kind, places=())
    return [*failures, *without_tests.values()]


def _failure_of_step(job: Job, step: FailedStep, earlier: tuple[FailedStep, ...]) -> Failure:
    is_listed = step.name in job.failed_step_names or not job.failed_step_names
    names = (step.name,) if is_listed else job.failed_step_names
    is_early = "/checkout@" in step.action or _is_before_checkout(job, names)
    return Failure(None, step, EndingKind.ERROR, names, step.places, earlier, is_early)


def _is_before_checkout(job: Job, names: tuple[str, ...]) -> bool:
    listed = [step.name for step in job.steps]
    checkout = next((position for position, name in enumerate(listed) if _CHECKOUT.match(name)), -1)
    return all(name in (*FIRST_STEPS, *listed[: checkout + 1]) for name in names)


def _position_of(test: FailedTest, steps: tuple[FailedStep, ...], explaining_step: str) -> int:
    """Return the position of the step that ran the test. A test from a report file has no line in the log."""
    for position, step in enumerate(steps):
        if test.log_line is not None and step.start <= test.log_line < step.stop:
            return position
    return next((position for position, step in enumerate(steps) if step.name == explaining_step), 0)

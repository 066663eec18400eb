"""What differs between a job's last passing run and a failed one."""

from ciwatch.model.failed_tests import FailedTests
from ciwatch.model.values import Value, field

RUNNER_IMAGE = "runner image"


class Change(Value):
    """A version that changed. `what` is `RUNNER_IMAGE`, or the name of an action, a tool or a package."""

    what: str
    was: str
    now: str


class LogDifferences(Value, weakref=True):
    """What a failed job's log shows beside an earlier one. `changes` is None if one of the logs is gone."""

    changes: tuple[Change, ...] | None = None
    # A runner may have retried tests even in a job that passed.
    earlier_tests: FailedTests = field(default_factory=FailedTests)

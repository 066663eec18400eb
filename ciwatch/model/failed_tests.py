"""The tests that a job failed, as its log or its reports name them."""

from dataclasses import dataclass
from enum import StrEnum

MAX_MESSAGE_CHARACTERS = 200


class Outcome(StrEnum):
    FAILED = "failed"  # An error in its set-up too.
    FLAKY = "flaky"  # Passed when the runner retried it.
    NOT_LOADED = "not_loaded"  # A file or package that did not import or compile.


@dataclass(frozen=True, slots=True)
class FailedTest:
    """`name` is unique within a job and the same on every system.

    `log_line` is the zero-based line of the test's report, else of its mention. `selector` is whatever
    else the runner needs to select the test, such as a package or a file.
    """

    name: str
    outcome: Outcome
    message: str = ""
    runner: str = ""
    path: str | None = None
    line: int | None = None
    log_line: int | None = None
    selector: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class FailedTests:
    """`counted` is how many failed or did not load, by the runner's count. None when that is not known."""

    tests: tuple[FailedTest, ...] = ()
    counted: int | None = None

    @property
    def named(self) -> int:
        """How many of the tests the count covers, which flaky ones it does not."""
        return sum(test.outcome is not Outcome.FLAKY for test in self.tests)

    @property
    def unnamed(self) -> int:
        return max((self.counted or 0) - self.named, 0)

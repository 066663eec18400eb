"""The tests that a job failed, as its log or its reports name them."""

import re
from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property

from ciwatch.model.values import Value, replace

MAX_MESSAGE_CHARACTERS = 200
_EXCEPTION = re.compile(r"(?:\w{1,80}\.){0,12}(\w{1,80}(?:Error|Exception))\b")


class Outcome(StrEnum):
    """How a listed test ended."""

    FAILED = "failed"  # An error in its set-up too.
    FLAKY = "flaky"  # Passed when the runner or the step's script retried it.
    NOT_LOADED = "not_loaded"  # A file or package that did not import or compile.


# A commit may have 100,000, which would make each garbage collection a visible pause.
class FailedTest(Value, gc=False):
    """A test that failed or was flaky. Its `name` is unique within a job and the same on every system.

    `log_line` is the zero-based line of the test's report, else of its mention. `selector` is whatever else
    the runner needs to select the test, such as a package or a file. The runner counted it `times` times, as
    for each subtest or worker, and called `errors` of those errors.
    """

    name: str
    outcome: Outcome
    message: str = ""
    runner: str = ""
    path: str | None = None
    line: int | None = None
    log_line: int | None = None
    selector: tuple[str, ...] = ()
    times: int = 1
    errors: int = 0
    # A checksum of the report of each time that it failed. A test from a report file has none.
    occurrences: tuple[int, ...] = ()
    # What its report says of a service that may be outside the project.
    network_trouble: str = ""
    # The start of `name` that gives its package in a monorepo, and that the runner does not know.
    package_prefix: str = ""

    @property
    def name_in_package(self) -> str:
        return self.name.removeprefix(self.package_prefix)


class FailedTests(Value, dict=True):
    """The failed and flaky tests of a job.

    `counted` is how many failed or did not load, named or not, each once. It is None when not known.
    """

    tests: tuple[FailedTest, ...] = ()
    counted: int | None = None

    @cached_property
    def failed(self) -> dict[str, FailedTest]:
        """Return the tests by name, without the flaky ones, which the count does not cover."""
        return {test.name: test for test in self.tests if test.outcome is not Outcome.FLAKY}

    @cached_property
    def first_by_name(self) -> FailedTest:
        """Return the failed test that is the first whatever order they ran in. There must be one."""
        return self.failed[min(self.failed)]

    @cached_property
    def error_types(self) -> frozenset[str]:
        """Return the exceptions that the failed tests' messages begin with, other than assertions."""
        found = (_EXCEPTION.match(test.message) for test in self.failed.values())
        return frozenset(each[1] for each in found if each) - {"AssertionError"}

    @cached_property
    def by_name(self) -> dict[str, FailedTest]:
        return {test.name: test for test in self.tests}

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(self.failed)

    @cached_property
    def not_loaded(self) -> tuple[FailedTest, ...]:
        return tuple(test for test in self.failed.values() if test.outcome is Outcome.NOT_LOADED)

    @property
    def named(self) -> int:
        return len(self.failed)

    @property
    def are_all_named(self) -> bool:
        return bool(self.failed) and self.counted is not None and not self.unnamed

    @property
    def unnamed(self) -> int:
        """Return how many failures were counted but not named."""
        return max((self.counted or 0) - self.named, 0)

    @cached_property
    def repeats(self) -> int:
        return sum(test.times - 1 for test in self.failed.values())

    @property
    def runner_count(self) -> int | None:
        """Return the figure in the runner's summary, which may count a test more than once."""
        return None if self.counted is None else self.counted + self.repeats


def merge_failed_tests(lists: Sequence[FailedTests]) -> FailedTests:
    """Merge lists so that each test appears once, and as failed if it failed in any of them."""
    failed = {name: test for each in lists for name, test in each.failed.items()}
    flaky = {test.name: test for each in lists for test in each.tests if test.name not in failed}
    found = FailedTests((*failed.values(), *flaky.values()))
    is_counted = bool(lists) and all(each.counted is not None for each in lists)
    return replace(found, counted=found.named + sum(each.unnamed for each in lists)) if is_counted else found

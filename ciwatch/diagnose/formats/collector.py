"""Collects a report's failed cases into a list that has each test once."""

from ciwatch.diagnose.tests import MAX_TESTS
from ciwatch.model.failed_tests import MAX_MESSAGE_CHARACTERS, FailedTest, FailedTests, Outcome
from ciwatch.model.text import clean, shorten
from ciwatch.model.values import Value, replace

MAX_NAME_CHARACTERS = 500

# What distinguishes a case from the others, such as its suite, class and name.
Key = tuple[str, ...]


class Report(Value):
    """The failed tests of one report. `cases` also counts those that passed or were skipped."""

    failed: FailedTests
    cases: int


class FailureCollector:
    """The failed tests and the number of cases that have been read from a report so far."""

    def __init__(self) -> None:
        self.cases = 0
        self.tests: dict[Key, FailedTest] = {}
        self._unlisted = 0

    def should_list(self, key: Key, outcome: Outcome) -> bool:
        """Return whether to list a failure, which holds for a test's first. Past the cap, only count it."""
        if known := self.tests.get(key):
            return known.outcome is Outcome.FLAKY and outcome is not Outcome.FLAKY
        if len(self.tests) >= MAX_TESTS:
            self._unlisted += outcome is not Outcome.FLAKY
        return len(self.tests) < MAX_TESTS

    def add(self, key: Key, test: FailedTest) -> None:
        self.tests[key] = _bounded(test)

    def report(self) -> Report:
        """Return the report. Tests of one name get the first part of their key that differs as a suffix."""
        named: dict[str, tuple[Key, FailedTest]] = {}
        for key, test in sorted(self.tests.items(), key=lambda item: item[1].outcome is Outcome.FLAKY):
            name = test.name
            if name in named:
                parts = zip(key, named[name][0], strict=False)
                name += f" ({_line(next((own for own, other in parts if own != other), ''))})"
            named.setdefault(name, (key, replace(test, name=name)))
        found = FailedTests(tuple(test for _, test in named.values()))
        return Report(replace(found, counted=found.named + self._unlisted), self.cases)


def _bounded(test: FailedTest) -> FailedTest:
    return replace(
        test,
        name=_line(test.name) or "(no name)",
        message=shorten(" ".join(test.message.split()), MAX_MESSAGE_CHARACTERS),
        path=_line(test.path or "") or None,
        selector=tuple(map(_line, test.selector)),
    )


def _line(text: str) -> str:
    return shorten(clean(text).strip(), MAX_NAME_CHARACTERS)

"""What a runner's module provides, and the helpers that those modules share for reading output."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from ciwatch.diagnose.locations import is_library
from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.model.failed_tests import MAX_MESSAGE_CHARACTERS, FailedTest, Outcome
from ciwatch.model.text import shorten
from ciwatch.model.values import field, replace

_CHECKOUT = re.compile(
    r"(?:file://)?/?(?:(?:/home/runner/work|/Users/runner/work|/__w|[A-Za-z]:/a|\S{0,200}?/_work)"
    r"/[^/\s]+/[^/\s]+|/github/workspace)/"
)

Place = tuple[str, int | None]


class Batch(Struct):
    """The result of one invocation of a runner.

    `tests` has an entry for each failure that `counted` covers, even where two share a name. `counted` is
    None when the runner did not get to its summary, and `line` is where that is. In `quoted` lines, any other
    runner's output is what a test printed. One that `is_cut` stands for lines that were not read.
    """

    tests: list[FailedTest] = field(default_factory=list)
    counted: int | None = None
    line: int | None = None
    quoted: list[range] = field(default_factory=list)
    is_cut: bool = False


class Runner(NamedTuple):
    """How to read one test runner's output, and how to run its tests again.

    `triggers` are expressions for the lines that `read` wants as candidates: see `triggers.py`. `command`
    gives the arguments of the commands that run these tests, and `broad_command` of shorter ones that run at
    least these.
    """

    name: str
    triggers: tuple[str, ...]
    read: Callable[[Output], Iterable[Batch]]
    command: Callable[[Sequence[FailedTest]], Iterable[list[str]]]
    broad_command: Callable[[Sequence[FailedTest]], Iterable[list[str]]]


def with_repeat_counts(runner: Runner) -> Runner:
    """Return the same runner, with each test's `times` and `errors` filled in."""
    return runner._replace(read=lambda output: map(_with_times, runner.read(output)))


def _with_times(batch: Batch) -> Batch:
    failed = [test for test in batch.tests if test.outcome is not Outcome.FLAKY]
    times = Counter(test.name for test in failed)
    # More entries than the count were printed twice, not counted twice.
    if len(times) == len(failed) or len(failed) > (batch.counted or 0):
        return batch
    errors = Counter(test.name for test in failed if test.errors)
    tests = [replace(test, times=times[test.name] or 1, errors=errors[test.name]) for test in batch.tests]
    return replace(batch, tests=tests)


def failure(
    name: str,
    row: OutputLine,
    message: str = "",
    place: Place | None = None,
    selector: Iterable[str] = (),
    outcome: Outcome = Outcome.FAILED,
) -> FailedTest:
    """Return a `FailedTest` that is reported at `row`, with its path and message tidied."""
    path, line = (relative(place[0]), place[1]) if place else (None, None)
    message = shorten(" ".join(message.split()), MAX_MESSAGE_CHARACTERS)
    return FailedTest(name.strip(), outcome, message, "", path, line, row.number, tuple(selector))


def with_prefix(test: FailedTest, package_prefix: str) -> FailedTest:
    """Return the test with its package before its name."""
    return replace(test, name=package_prefix + test.name, package_prefix=package_prefix)


def disambiguate(tests: Sequence[FailedTest], label: Callable[[FailedTest], str]) -> list[FailedTest]:
    """Add its label to the name of each test that shares the name with one of another label."""
    labels = Counter(name for name, _ in {(test.name, label(test)) for test in tests})
    return [replace(t, name=f"{t.name} ({label(t)})") if labels[t.name] > 1 else t for t in tests]


def numbered(tests: Iterable[FailedTest]) -> list[FailedTest]:
    """Add "(2)", "(3)" and so on to each test that has the name of an earlier one."""
    turns: Counter[str] = Counter()
    distinct = []
    for test in tests:
        turns[test.name] += 1
        turn = turns[test.name]
        distinct.append(replace(test, name=f"{test.name} ({turn})") if turn > 1 else test)
    return distinct


def relative(path: str) -> str:
    """Return a path as it is in the repository, whichever system printed it."""
    path = path.replace("\\", "/")
    checkout = _CHECKOUT.match(path)
    return (path[checkout.end() :] if checkout else path).removeprefix("./")


def place_in(rows: Iterable[OutputLine], pattern: re.Pattern[str], file: str = "") -> Place | None:
    """Return the first place in `file`, else the first in the project. The groups are a path and a line."""
    first = None
    for row in rows:
        if found := pattern.search(row.text):
            path = relative(found[1])
            if file and (path.endswith(file) or file.endswith(path)):
                return (file if len(file) > len(path) or path.startswith("/") else path), int(found[2])
            if not first and not is_library(row.text):
                first = path, int(found[2])
                if not file:
                    break
    return first


def statement(rows: Iterable[OutputLine], limit: int = 3) -> str:
    """Return the first row's text, joined with the next ones where it only introduces them."""
    parts: list[str] = []
    for row in rows:
        if parts and row.text.lstrip().startswith("at "):
            break
        parts.append(row.text.strip())
        if not parts[0].endswith(":") or len(parts) == limit:
            break
    return " ".join(parts)


def with_values(message: str, rows: Iterable[OutputLine], labels: tuple[str, ...]) -> str:
    """Add the expected and actual values to a message, where an assertion prints them below it."""
    values = (text for row in rows if (text := row.text.strip()).startswith(labels) and text not in message)
    return ", ".join([message, *values])


def indent(row: OutputLine) -> int:
    return len(row.text) - len(row.text.lstrip())


def total(text: str, words: str) -> int:
    """Return the sum of the numbers before these words, as in `2 failed, 1 error`."""
    return sum(map(int, re.findall(rf"(?<!\d)(\d{{1,9}}) (?:{words})\b", text)))


def labelled_total(text: str, words: str) -> int:
    """Return the sum of the numbers after these words, as in `Failures: 2, Errors: 1`."""
    return sum(map(int, re.findall(rf"(?<![a-z] )\b(?:{words})[:=] *(\d{{1,9}})", text)))

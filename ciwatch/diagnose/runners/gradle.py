"""Gradle's test tasks. A test is shown by its display names, which need not be its class and method."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import islice

from ciwatch.diagnose.runners.jvm import simple, trace
from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Runner, failure
from ciwatch.diagnose.runners.selecting import grouped, part
from ciwatch.diagnose.runners.triggers import SOME_FAILED
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.values import replace

_FAILED = re.compile(r"(?!> )((?>\S.*? > ).+|[\w.$]+\.[\w$]+(?:\[.*\])?) FAILED(?: \([\d.ms ]+\))?$")
# The test-logger plugin prints the class once, above its tests.
_LOGGED = re.compile(r" +Test (.+) FAILED(?: \([\d.ms ]+\))?$")
_LOGGED_CLASS = re.compile(r"(?:[a-z_]\w*\.)+[A-Z][\w$]*$")
_COUNT = re.compile(r"\d+ tests? completed, (\d{1,9}) failed")
_TASK = re.compile(r"> Task (:[\w:.-]+)")
_WORKERS = re.compile(r"^(?:Gradle (?:Test (?:Executor|Run) \S+|suite|test) > )+")
_SHORT_PLACE = re.compile(r" at ([\w$]+\.\w+):(\d{1,7})$")
_METHOD = re.compile(r"([a-z_][\w$]*)(\(.*\))?(\[.*\])?$")
_REPORT_END = re.compile(r"\S| +Test .+ (?:PASSED|FAILED|SKIPPED)")
_NOT_METHODS = ("classMethod", "initializationError", "executionError")


def _read(output: Output) -> Iterator[Batch]:
    """Yield one batch. A retry is shown and counted as a further failure, so the entries match the count."""
    counts = [(row, int(found[1])) for row, found in output.matches(_COUNT)]
    failed = [(row, name) for row in output.candidates if (name := _name(output, row))]
    # With the plugin and Gradle's own logging both on, a test is shown twice.
    plain = {_short(name) for row, name in failed if not _LOGGED.match(row.text)}
    failed = [(row, name) for row, name in failed if not (_LOGGED.match(row.text) and _short(name) in plain)]
    if not counts and not any(" > " in name for _, name in failed):
        return
    tasks = [(row.number, found[1]) for row, found in output.search_matches(rb"> Task :", _TASK)]
    tests = []
    for row, name in failed:
        index = bisect_right(tasks, (row.number, ""))
        tests.append(_test(output, row, name, tasks[index - 1][1] if index else ""))
    batch = Batch(
        tests, sum(count for _, count in counts) if counts else None, counts[-1][0].number if counts else None
    )
    yield _with_flakes(output, batch)


def _short(name: str) -> tuple[str, str]:
    return simple(name.partition(" > ")[0]), name.rpartition(" > ")[2]


def _name(output: Output, row: OutputLine) -> str:
    if found := _FAILED.match(row.text):
        return _WORKERS.sub("", found[1])
    if found := _LOGGED.match(row.text):
        owners = (above.text for above in output.before(row, 500) if _LOGGED_CLASS.match(above.text))
        return " > ".join([*islice(owners, 1), found[1]])
    return ""


def _test(output: Output, row: OutputLine, name: str, task: str) -> FailedTest:
    owner, *levels = name.split(" > ")
    if not levels:
        owner, _, method = owner.partition("[")[0].rpartition(".")
        levels = [method]
    report = list(output.after(row, 200, _REPORT_END))
    message, place = trace(report, owner)
    if short := _SHORT_PLACE.search(message):
        message, place = message[: short.start()], (short[1], int(short[2]))
    return failure(name, row, message, place, [task, _pattern(owner, levels)])


def _pattern(owner: str, levels: list[str]) -> str:
    """Return the filter for a test, or for its class where a display name hides the method."""
    if not re.fullmatch(r"[\w.$]+", owner):
        return ""
    method = next(filter(None, map(_METHOD.match, levels)), None)
    if not method or method[1] in _NOT_METHODS:
        return f"{owner}*"
    if _METHOD.match(levels[0]) or levels[0].startswith("["):
        return f"{owner}.{method[1]}{'[*]' if method[3] else ''}"
    # A nested class may be shown by any name, and only a method is shown with brackets.
    return f"{owner}*.{method[1]}" if method[2] else f"{owner}*"


def _with_flakes(output: Output, batch: Batch) -> Batch:
    """Mark the tests that passed on a retry as flaky. Only a build that logs passes shows them."""
    last = {(test.name, test.selector[0]): test.log_line or 0 for test in batch.tests}
    if not last or len({name for name, _ in last}) != len(last):
        return batch
    failed_at = {name: (number, task) for (name, task), number in last.items()}
    flaky, task = set(), None
    first = min(last.values())
    for row in merge(output.search(rb"PASSED", first), output.search(rb"> Task :", first)):
        name = row.text.rpartition(" PASSED")[0]
        if started := _TASK.match(row.text):
            task = started[1]
        elif name in failed_at and failed_at[name][0] < row.number and task in (None, failed_at[name][1]):
            flaky.add(name)
    if not flaky:
        return batch
    # Gradle's figure is one of tries, those of flaky tests too, so no part of it can be quoted as its count.
    firsts = {test.name: test for test in reversed(batch.tests)}
    tests = [replace(test, outcome=Outcome.FLAKY) if name in flaky else test for name, test in firsts.items()]
    retried = len(batch.tests) - len(firsts) + len(flaky)
    return replace(batch, tests=tests, counted=batch.counted and batch.counted - retried)


def _command(tests: Sequence[FailedTest], *, whole_classes: bool = False) -> Iterator[list[str]]:
    for task, group in (
        grouped(list(map(_with_task, tests)), lambda test: part(test, 0)) or {"": []}
    ).items():
        patterns = [part(test, 1) for test in group]
        if whole_classes:
            patterns = [each if each.endswith("*") else each.rpartition(".")[0] for each in patterns]
        filters = [f"--tests={pattern}" for pattern in dict.fromkeys(patterns)] if all(patterns) else []
        yield ["./gradlew", task if task.startswith(":") else "test", *filters]


def _with_task(test: FailedTest) -> FailedTest:
    """Convert a report's selector, which is a class and a method, to a log's: a task and a filter."""
    if part(test, 0)[:1] in ("", ":"):
        return test
    return replace(test, selector=("", _pattern(part(test, 0), [part(test, 1)])))


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    return _command(tests, whole_classes=True)


RUNNER = Runner("gradle", ("FAIL", *SOME_FAILED), _read, _command, _broad_command)

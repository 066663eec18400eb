"""Maven's Surefire and Failsafe. Each version and provider words a test's heading in its own way."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from ciwatch.diagnose.runners.jvm import simple, trace
from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Runner, failure, labelled_total
from ciwatch.diagnose.runners.selecting import grouped, part
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.values import replace

_CLASS = re.compile(r"Tests run: \d+, .* <<< (?:FAILURE|ERROR)!(?: -+ in (.+))?$")
_HEADING = re.compile(
    r"(?!Tests run: )(\S.*?) (?:--| ) ?Time elapsed: [\d.,]+ s(?:ec)? +<<< (?:FAILURE|ERROR)!"
)
_END = re.compile(r"Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+(?:, Flakes: \d+)?$")
_OWNER_LAST = re.compile(r"(.+)\(((?:[a-z_]\w*\.)*[A-Z][\w$]*)\)$")
_OWNER_FIRST = re.compile(r"((?:[a-z_]\w*\.)*[A-Z][\w$]*|(?:[a-z_]\w*\.)+[\w$]+(?=\.))(?:\.(.+))?$")
_RESULTS = re.compile(r"Results ?:$")
_SECTION = re.compile(r"(Failures|Errors|Flakes|Failed tests|Tests in error|Flaked tests):")
_RESULT = re.compile(
    r" {0,2}([\w.$]+?)(?:>[\w$>]+)?\.([\w$]+(?:\[[^\]]*\])?)(?:\(\S*\))?(?::(\d{1,7})\S*)?(?: (?:» )?(.*))?$"
)
_OLD_RESULT = re.compile(r" {2,3}([\w$]+(?:\[.*?\])?)\(([\w.$]+)\)(?:: (.*))?$")
_REPORT_END = re.compile(r".{0,1000}Time elapsed: |Running |Results ?:")
_RUNNING = re.compile(r"Running (\S+)$")
_CRASHED = re.compile(r"Crashed tests:$")
_CRASH_MESSAGE = "The forked JVM crashed"
_NAME = re.compile(r"[\w.$]+$")
_GOAL = re.compile(r"--- (?:maven-)?(surefire|failsafe)(?:-plugin)?:")
_FAILED_GOAL = re.compile(r"Failed to execute goal [\w.]+:maven-(surefire|failsafe)-plugin:")
# The last part of the selector of an integration test.
_FAILSAFE = "failsafe"


def _read(output: Output) -> Iterator[Batch]:
    for batch in _batches(output):
        yield replace(batch, tests=list(_with_plugin(output, batch.tests))) if batch.tests else batch


def _with_plugin(output: Output, tests: list[FailedTest]) -> Iterator[FailedTest]:
    """Mark the tests that Failsafe ran. The plugins print alike, so Maven's lines tell them apart."""
    goals = list(output.search_matches(rb"failsafe(?:-plugin)?:\d", _GOAL))
    failed = {found[1] for _, found in output.matches(_FAILED_GOAL)}
    # A parallel build mixes the headings of its modules' goals, and a quiet one prints none.
    if goals and not (len(failed) == 1 and any(output.search(rb"MultiThreadedBuilder"))):
        goals += output.search_matches(rb"surefire(?:-plugin)?:\d", _GOAL)
        goals.sort(key=lambda goal: goal[0].number)
    else:
        goals = []
    for test in tests:
        above = bisect_left(goals, test.log_line or 0, key=lambda goal: goal[0].number)
        plugins = {goals[above - 1][1][1]} if above else failed
        is_failsafe = plugins == {_FAILSAFE}
        yield replace(test, selector=(part(test, 0), part(test, 1), _FAILSAFE)) if is_failsafe else test


def _batches(output: Output) -> Iterator[Batch]:
    """Yield the finished modules as one batch, since a parallel build mixes their lines."""
    batch = Batch()
    for rows, end, start, _ in output.invocations(_END):
        tests = _from_headings(output, rows)
        if end:
            counted = labelled_total(end.text, "Failures|Errors")
            batch.counted, batch.line = (batch.counted or 0) + counted, end.number
            results = _results(output, start, end) if "Flakes" in end.text or (counted and not tests) else []
            tests = _with_flakes(tests, results) if tests else results
        elif tests:
            yield Batch(tests)
            continue
        batch.tests += tests
    yield batch
    if any("Failed to execute goal" in row.text for row in output.candidates):
        for row, _ in islice(output.search_matches(rb"Crashed tests:", _CRASHED), 1):
            names = takewhile(lambda below: _NAME.match(below.text), output.after(row, 100))
            yield Batch([failure(name.text, name, _CRASH_MESSAGE, selector=[name.text]) for name in names])


def _from_headings(output: Output, rows: list[OutputLine]) -> list[FailedTest]:
    tests: dict[str, FailedTest] = {}
    running = ""
    for row in rows:
        if found := _CLASS.match(row.text):
            above = (_RUNNING.match(above.text) for above in output.before(row, 2000))
            running = found[1] or next((started[1] for started in above if started), "")
        elif heading := _HEADING.match(row.text):
            owner, method = _parts(heading[1].strip(), running)
            name = ".".join(filter(None, (owner, method)))
            if name not in tests:
                message, place = trace(output.after(row, 200, _REPORT_END), owner)
                tests[name] = failure(name, row, message, place, [owner, method])
    return list(tests.values())


def _parts(title: str, running: str) -> tuple[str, str]:
    """Split a heading's title into the class and the method."""
    if title == running or title.startswith(f"{running}."):
        return running, title[len(running) + 1 :]
    if (found := _OWNER_LAST.match(title)) and ("." in found[2] or found[2] == running):
        if found[1] == found[2]:
            return found[2], ""
        if not _OWNER_FIRST.match(found[1]) or "." not in found[1].partition("[")[0]:
            return found[2], found[1]
    if (found := _OWNER_FIRST.match(title)) and "." in title:
        return found[1], found[2] or ""
    return running, title


def _results(output: Output, start: int, end: OutputLine) -> list[FailedTest]:
    """Return the tests listed above the count. That list has short names, and alone shows what was flaky."""
    tests = []
    outcome = None
    for heading, _ in list(output.search_matches(rb"Results ?:", _RESULTS, start, end.number))[-1:]:
        for row in output.after(heading, end.number - heading.number - 1):
            if section := _SECTION.match(row.text):
                outcome = Outcome.FLAKY if section[1].startswith("Flake") else Outcome.FAILED
            if outcome and (found := _OLD_RESULT.match(row.text[section.end() if section else 0 :])):
                name = f"{found[2]}.{found[1]}"
                tests.append(failure(name, row, found[3] or "", None, [found[2], found[1]], outcome))
            elif outcome and (found := _RESULT.match(row.text)) and simple(found[1])[:1].isupper():
                # With reruns the line is the test's whole name.
                name = row.text if "(" in row.text and " " not in row.text else f"{found[1]}.{found[2]}"
                tests.append(failure(name, row, found[4] or "", None, [found[1], found[2]], outcome))
    return tests


def _with_flakes(tests: list[FailedTest], results: list[FailedTest]) -> list[FailedTest]:
    def key(test: FailedTest) -> tuple[str, str]:
        return simple(test.selector[0]), _method(test)

    flaky = {key(test) for test in results if test.outcome is Outcome.FLAKY}
    flaky -= {key(test) for test in results if test.outcome is Outcome.FAILED}
    names = {test.name for test in results if test.outcome is Outcome.FLAKY}
    return [replace(t, outcome=Outcome.FLAKY) if key(t) in flaky or t.name in names else t for t in tests]


def _method(test: FailedTest) -> str:
    return re.split(r"[\[({:]", part(test, 1))[0]


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    for is_failsafe, group in grouped(tests, _is_failsafe).items():
        yield _maven(_choices(group), is_failsafe=is_failsafe)


def _is_failsafe(test: FailedTest) -> bool:
    return part(test, 2) == _FAILSAFE


def _choices(tests: Sequence[FailedTest]) -> list[tuple[str, str]]:
    """Return each class with its methods. The filter has no escapes, so an odd name selects its class."""
    choices = []
    for owner, group in grouped(tests, lambda test: part(test, 0)).items():
        methods = dict.fromkeys(
            _method(test) + ("[*]" if re.match(r"\w+\[", part(test, 1)) else "") for test in group
        )
        is_plain = all(re.fullmatch(r"\w+(?:\[\*\])?", method) for method in methods)
        choices.append((owner, f"#{'+'.join(methods)}" if is_plain else ""))
    return choices


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    for is_failsafe, group in (grouped(tests, _is_failsafe) or {False: []}).items():
        yield _maven([(part(test, 0), "") for test in group], is_failsafe=is_failsafe)


def _maven(choices: list[tuple[str, str]], *, is_failsafe: bool) -> list[str]:
    if not choices or not all(_NAME.match(owner) for owner, _ in choices):
        return ["mvn", "verify" if is_failsafe else "test"]
    names = ",".join(dict.fromkeys(owner + methods for owner, methods in choices))
    if not is_failsafe:
        return ["mvn", "test", f"-Dtest={names}", "-Dsurefire.failIfNoSpecifiedTests=false"]
    # A failing unit test would end the build first. Failsafe 2 reads `it.`, and Failsafe 3 `failsafe.`.
    lenient = (f"-D{prefix}.failIfNoSpecifiedTests=false" for prefix in ("surefire", "failsafe", "it"))
    return ["mvn", "verify", f"-Dit.test={names}", "-Dtest=none", *lenient]


_TRIGGERS = (
    "FAIL",
    "<<< ERROR!",
    r"Failures: [1-9]",
    r"Failures: 0, Errors: (?:[1-9]|.{0,30}Flakes)",
    "Failed to execute goal",
)
RUNNER = Runner("surefire", _TRIGGERS, _read, _command, _broad_command)

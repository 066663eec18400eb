"""CTest. A test that is a GoogleTest program is listed by its cases, where the log shows them."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, takewhile

from ciwatch.diagnose.runners import googletest
from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Runner, failure, statement
from ciwatch.diagnose.runners.selecting import exactly, part, words
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.values import replace

_END = re.compile(r" *\d+% tests passed, ([1-9]\d{0,8}) tests? failed out of ")
_LIST = re.compile(r" *The following tests FAILED:")
_ENTRY = re.compile(r" +(\d+) - (.+) \(([A-Z][\w ]+|Subprocess \w+|Child \w+)\)(?: [\w -]+)?$")
_RESULT = re.compile(
    r" *(?:\d+/\d+ +)?Test +#(\d+): (?>(.+?) \.*(?:\*\*\*|   )?"
    r"(?=Passed|Failed|Timeout|Exception|Not Run|Skipped|Subprocess))(.*?\S) +[\d.]+ sec$"
)
_REPORT_END = re.compile(r" *(?:Start +\d+: |(?:\d+/\d+ +)?Test +#\d+: |\d+% tests passed)")
_FAILURE_WORD = re.compile(r"(?i)\b(?:error|fail(?:ed|ure)?|assert\w*|exception)\b")


def _read(output: Output) -> Iterator[Batch]:
    if not any(_END.match(row.text) or _RESULT.match(row.text) for row in output.candidates):
        return
    results = list(output.search_matches(rb"Test +#", _RESULT))
    targets: dict[str, list[FailedTest]] = {}
    passed = set()
    numbered = _by_number(output.candidates)
    for row, found in results:
        name, verdict = found[2], found[3]
        if verdict == "Passed":
            passed.add(name)
        elif not verdict.startswith(("Skipped", "Not Run (Disabled)")):
            passed.discard(name)
            tests = _tests(output, row, name, verdict, numbered.get(found[1], []))
            # `--rerun-failed` often shows the output that the first run did not.
            if name not in targets or tests[0].message != verdict:
                targets[name] = tests
    ends = list(output.matches(_END))
    lists = [_listed(output, row) for row, _ in output.matches(_LIST)]
    for listed in lists:
        for name, test in listed.items():
            targets.setdefault(name, [test])
    unnamed = sum(int(found[1]) for _, found in ends) - sum(map(len, lists))
    tests = [
        replace(t, outcome=Outcome.FLAKY) if name in passed else t
        for name, own in targets.items()
        for t in own
    ]
    counted = sum(test.outcome is Outcome.FAILED for test in tests) + max(unnamed, 0)
    quoted = [range(results[0][0].number, ends[-1][0].number if ends else output.stop)] if results else []
    yield Batch(tests, counted if ends else None, quoted=quoted)


def _by_number(rows: list[OutputLine]) -> dict[str, list[OutputLine]]:
    """Group rows by the test number that `ctest -V` puts before each line of a test's output."""
    numbered: dict[str, list[OutputLine]] = {}
    for row in rows:
        numbered.setdefault(row.text.partition(": ")[0], []).append(row)
    return numbered


def _listed(output: Output, heading: OutputLine) -> dict[str, FailedTest]:
    listed = {}
    for row in output.after(heading, output.stop):
        if not (found := _ENTRY.match(row.text)):
            break
        listed[found[2]] = failure(found[2], row, found[3], selector=[found[2]])
    return listed


def _tests(
    output: Output, row: OutputLine, name: str, verdict: str, numbered: list[OutputLine]
) -> list[FailedTest]:
    report = numbered or list(output.after(row, 20_000, _REPORT_END))
    if verdict == "Failed" and (cases := googletest.cases(output, report)):
        return googletest.within(name, cases)
    printed = chain(report, _verbose(output, row)) if verdict == "Failed" else ()
    message = statement(below for below in printed if _FAILURE_WORD.search(below.text))
    return [failure(name, row, message or verdict, selector=[name])]


def _verbose(output: Output, result: OutputLine) -> Iterator[OutputLine]:
    label = result.text.partition("#")[2].partition(":")[0] + ": "
    own = (row for row in output.before(result, 200) if row.text.startswith(label))
    for row in reversed(list(takewhile(lambda row: "Test timeout computed" not in row.text, own))):
        yield row._replace(text=row.text.removeprefix(label))


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    cases = words(part(test, 1) for test in tests) if all(part(test, 1) for test in tests) else []
    for command in _broad_command(tests):
        yield [*(["env", f"GTEST_FILTER={':'.join(cases)}"] if cases else []), *command]


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    yield [
        "ctest",
        "--output-on-failure",
        *(["-R", exactly(part(t, 0, t.name) for t in tests)] if tests else []),
    ]


RUNNER = Runner("ctest", ("FAIL", r"\*\*\*Failed", r"[ts] failed out of"), _read, _command, _broad_command)

"""GoogleTest, alone or as the cases of a CTest or Bazel test."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Runner, failure, total
from ciwatch.diagnose.runners.selecting import words
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.values import replace

# `ctest -V` puts the number of its test before each line.
_NUMBER = r"(?:\d+: )?"
_FAILED = re.compile(rf"{_NUMBER}\[  FAILED  \] ([\w/]+\.[\w/]+)(?:, where .*?)?( \(\d+ ms\))?$")
_END = re.compile(rf"{_NUMBER} ?(\d{{1,9}}) FAILED TESTS?$")
_BOUNDARY = re.compile(rf"{_NUMBER}\[ +(?:RUN|FAILED) +\] ")
_FAILURE = re.compile(
    rf"{_NUMBER}(?:(.+?)(?::(\d{{1,7}})|\((\d{{1,7}})\))|unknown file): (?:Failure$|error: (.*))"
)


def _read(output: Output) -> Iterator[Batch]:
    for rows, end, _, _ in output.invocations(_END):
        tests = cases(output, [row for row in rows if row.text.startswith("[")])
        if end and not re.match(r"\d+: ", end.text):
            yield Batch(tests, total(end.text, "FAILED"), end.number)
        elif tests:
            yield Batch(tests)


def cases(output: Output, rows: Sequence[OutputLine]) -> list[FailedTest]:
    """Return the GoogleTest cases that these rows report as failed."""
    tests: dict[str, FailedTest] = {}
    for row in rows:
        if (found := _FAILED.match(row.text)) and found[1] not in tests:
            report = list(output.before(row, 300, _BOUNDARY))[::-1] if found[2] else []
            tests[found[1]] = _test(found[1], row, report)
    return list(tests.values())


def _test(name: str, row: OutputLine, report: list[OutputLine]) -> FailedTest:
    for index, above in enumerate(report):
        if found := _FAILURE.match(above.text):
            message_rows = takewhile(
                lambda below: not _FAILURE.match(below.text), report[index + 1 : index + 6]
            )
            message = " ".join(
                [found[4] or "", *(re.sub(r"^\d+:", "", below.text) for below in message_rows)]
            )
            return failure(name, above, message, (found[1], int(found[2] or found[3])) if found[1] else None)
    return failure(name, row)


def within(target: str, tests: list[FailedTest]) -> list[FailedTest]:
    """Return the cases as failures of the test that ran them, which may be named after its only case."""
    if len(tests) == 1 and tests[0].name.partition("/")[0] in target:
        return [replace(tests[0], name=target, selector=(target,))]
    return [replace(test, name=f"{target} › {test.name}", selector=(target, test.name)) for test in tests]


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    """Yield the command with a placeholder for the program, whose name GoogleTest does not print."""
    yield ["./TEST_PROGRAM", f"--gtest_filter={':'.join(words(test.name for test in tests))}"]


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    suites = ":".join(words(f"{test.name.partition('.')[0]}.*" for test in tests))
    yield ["./TEST_PROGRAM", *([f"--gtest_filter={suites}"] if suites else [])]


RUNNER = Runner("googletest", ("FAIL",), _read, _command, _broad_command)

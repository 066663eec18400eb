"""GoogleTest, alone or as the cases of a CTest or Bazel test."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile

from ciwatch.diagnose.runners.described import Description, Heading, Report, summary_text
from ciwatch.diagnose.runners.runner import Runner, total
from ciwatch.diagnose.runners.selecting import words
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.values import replace

# `ctest -V` puts the number of its test before each line.
_NUMBER = r"(?:\d+: )?"
_FAILED = r"\[  FAILED  \] (?P<case>[\w/]+\.[\w/]+)(?:, where .*| \(\d+ ms\))?$"
_FAILURE = re.compile(
    rf"{_NUMBER}(?:(?P<file>.+?)[:(](?P<line>\d{{1,7}})\)?|unknown file): (?:Failure$|error: (?P<message>.*))"
)


def _message(report: Report) -> str:
    rows = list(dropwhile(lambda row: not _FAILURE.match(row.text), report.above))
    first_failure = takewhile(lambda row: not _FAILURE.match(row.text), rows[1:6])
    texts = (re.sub(r"^\d+:", "", row.text) for row in first_failure)
    return " ".join([report.fields.get("message", ""), *texts])


_CASE = Heading(
    re.compile(_FAILED),
    name=("case",),
    since=re.compile(rf"{_NUMBER}\[ +(?:RUN|FAILED) +\] "),
    details=(_FAILURE,),
    message=_message,
)
_ALONE = Description(
    (_CASE,),
    summary=re.compile(r" ?\d{1,9} FAILED TESTS?$"),
    failures=lambda run: total(summary_text(run), "FAILED"),
    repeats_headings=True,
)
# CTest and Bazel find the cases in the output of each of their tests.
cases = _ALONE._replace(headings=(_CASE._replace(pattern=re.compile(_NUMBER + _FAILED)),)).tests_in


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


RUNNER = Runner("googletest", ("FAIL",), _ALONE.read, _command, _broad_command)

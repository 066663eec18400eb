"""PHPUnit. It numbers its errors and its failures, and in the same way its warnings and risky tests."""

import re
from collections.abc import Iterator, Sequence
from heapq import merge

from ciwatch.diagnose.runners.output import NUMBERED, Output
from ciwatch.diagnose.runners.runner import Batch, Runner, failure, labelled_total, place_in, statement
from ciwatch.diagnose.runners.selecting import any_of, grouped, literal, paths
from ciwatch.model.failed_tests import FailedTest

_END = re.compile(r"(?:FAILURES|ERRORS)!$")
_COUNTS = re.compile(r"Tests: \d+, Assertions: ")
_SECTION = re.compile(r"There (?:was|were) \d+ (.+):$|\d+ tests? triggered ")
_ENTRY = re.compile(
    r"\d+\) ([\w\\]+(?:::\w+)?|\S+\.phpt)"
    r"(?: with data set (#\d+|\".*?\")(?: \(.*)?|([#@].*?)(?: with data .*)?)?$"
)
_TESTDOX = re.compile(r" ✘ (.+?)(?: +\[?[\d.]+ ms\]?)?$")
_TESTDOX_CLASS = re.compile(r"\S.*?(?: \(([\w\\]+)\))?$")
_REPORT_END = re.compile(r"\d+\) |--$|(?:FAILURES|ERRORS)!| [✘✔☢↩∅] ")
_FRAME = re.compile(r"^[ │]*(\S+\.phpt?):(\d{1,7})$")


def _read(output: Output) -> Iterator[Batch]:
    start = output.start
    for end, _ in output.matches(_END):
        counts = next((row.text for row in output.after(end, 2) if _COUNTS.match(row.text)), None)
        if counts:
            tests = list(_numbered(output, start, end.number))
            tests = tests or list(_from_testdox(output, start, end.number))
            yield Batch(tests, labelled_total(counts, "Errors|Failures"), end.number)
        start = end.number


def _numbered(output: Output, start: int, stop: int) -> Iterator[FailedTest]:
    is_failure = False
    for row in merge(*(output.search(key, start, stop) for key in (rb"There w", rb" triggered ", NUMBERED))):
        if section := _SECTION.match(row.text):
            is_failure = section[1] in ("error", "errors", "failure", "failures")
        elif is_failure and (found := _ENTRY.match(row.text)):
            report = list(output.after(row, 200, _REPORT_END))
            data = found[2] or re.sub(r"^@(.*)", r'"\1"', found[3] or "")
            name = f"{found[1]} with data set {data}" if data else found[1]
            file = found[1].partition("::")[0].rpartition("\\")[2] + ".php"
            yield failure(name, row, statement(report), place_in(report, _FRAME, file), [name])


def _from_testdox(output: Output, start: int, stop: int) -> Iterator[FailedTest]:
    for row, found in output.search_matches("✘".encode(), _TESTDOX, start, stop):
        report = list(output.after(row, 200, _REPORT_END))
        message_rows = [below._replace(text=text) for below in report if (text := below.text.strip(" │┐├╵┴"))]
        heading = next(
            filter(None, (_TESTDOX_CLASS.match(above.text) for above in output.before(row, 2000))), None
        )
        name = f"{heading[1] or heading[0]} › {found[1]}" if heading else found[1]
        yield failure(name, row, statement(message_rows), place_in(report, _FRAME))


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    """Yield the commands for these tests. TestDox rewords a name, so such a test is run by its file."""
    if named := [test.name for test in tests if " › " not in test.name]:
        choices = (literal(name).replace("/", r"\/") + ("$" if "::" in name else "::") for name in named)
        yield ["vendor/bin/phpunit", "--filter", f"/^{any_of(choices)}/"]
    for file in grouped([test for test in tests if " › " in test.name], lambda test: test.path or ""):
        yield ["vendor/bin/phpunit", *paths([file])]


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    owners = [test.name.partition("::")[0] for test in tests]
    is_named = bool(tests) and all(re.fullmatch(r"[\w\\]+", owner) for owner in owners)
    yield ["vendor/bin/phpunit", *(["--filter", f"/^{any_of(map(literal, owners))}::/"] if is_named else [])]


RUNNER = Runner("phpunit", ("FAIL", "ERRORS!"), _read, _command, _broad_command)

"""PHPUnit. It numbers its errors and its failures, and in the same way its warnings and risky tests."""

import re
from collections.abc import Iterator, Sequence
from heapq import merge

from ciwatch.diagnose.runners.output import NUMBERED, Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Runner, failure, labelled_total, place_in, statement
from ciwatch.diagnose.runners.selecting import any_of, grouped, literal, part, paths
from ciwatch.model.failed_tests import FailedTest

_NONE_RAN = "No tests executed!"
_END = re.compile(rf"(?:FAILURES!|ERRORS!|{_NONE_RAN})$")
_COUNTS = re.compile(r"Tests: \d+, Assertions: ")
_SECTION = re.compile(r"There (?:was|were) \d+ (.+):$|\d+ tests? triggered ")
_FAILING_SECTION = re.compile(r"(?:PHPUnit )?errors?|failures?")
_ENTRY = re.compile(
    r"\d+\) ([\w\\]+(?:::\w+)?|\S+\.phpt)"
    r"(?: with data set (#\d+|\".*?\")(?: \(.*)?|([#@].*?)(?: with data \(.*)?)?$"
)
_PROVIDER = re.compile(r"The data provider (?:\S+ )?specified for ([\w\\]+::\w+) is invalid")
_EVERY_DATA_SET = "every data set"
_TESTDOX = re.compile(r" ✘ (.+?)(?:(?<! ) ++\[?[\d.]+ ms\]?)?$")
_TESTDOX_CLASS = re.compile(r"\S.*?(?: \(([\w\\]+)\))?$")
_REPORT_END = re.compile(r"\d+\) |--$|(?:FAILURES|ERRORS)!|No tests executed!| [✘✔☢↩∅] ")
_FRAME = re.compile(r"^[ │]*+(\S+\.phpt?):(\d{1,7})$")


def _read(output: Output) -> Iterator[Batch]:
    start = output.start
    for end, _ in output.matches(_END):
        counts = next((row.text for row in output.after(end, 2) if _COUNTS.match(row.text)), None)
        if counts:
            tests = list(_numbered(output, start, end.number))
            # TestDox numbers nothing but the broken data providers.
            if all(map(_has_broken_provider, tests)):
                tests += _from_testdox(output, start, end.number)
            yield Batch(tests, labelled_total(counts, "Errors|Failures"), end.number)
        elif end.text == _NONE_RAN and (tests := list(_numbered(output, start, end.number))):
            yield Batch(tests, len(tests), end.number)
        start = end.number


def _numbered(output: Output, start: int, stop: int) -> Iterator[FailedTest]:
    is_failure = False
    for row in merge(*(output.search(key, start, stop) for key in (rb"There w", rb" triggered ", NUMBERED))):
        if section := _SECTION.match(row.text):
            is_failure = bool(_FAILING_SECTION.fullmatch(section[1] or ""))
        elif is_failure and (found := _ENTRY.match(row.text)):
            yield _test(row, found, list(output.after(row, 200, _REPORT_END)))


def _test(row: OutputLine, entry: re.Match[str], report: list[OutputLine]) -> FailedTest:
    # Version 9 heads a broken data provider with "Error", and names the test only in the message.
    if provider := _PROVIDER.match(report[0].text) if report else None:
        name = provider[1]
        message = f"The data provider is invalid: {statement(report[1:])}"
        selector = [name, _EVERY_DATA_SET]
    else:
        data = entry[2] or re.sub(r"^@(.*)", r'"\1"', entry[3] or "")
        name = f"{entry[1]} with data set {data}" if data else entry[1]
        message = statement(report)
        selector = [name]
    file = name.partition("::")[0].rpartition("\\")[2] + ".php"
    return failure(name, row, message, place_in(report, _FRAME, file), selector)


def _has_broken_provider(test: FailedTest) -> bool:
    return part(test, 1) == _EVERY_DATA_SET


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
    if named := [test for test in tests if " › " not in test.name]:
        yield ["vendor/bin/phpunit", "--filter", f"/^{any_of(map(_pattern, named))}/"]
    for file in grouped([test for test in tests if " › " in test.name], lambda test: test.path or ""):
        yield ["vendor/bin/phpunit", *paths([file])]


def _pattern(test: FailedTest) -> str:
    pattern = literal(test.name).replace("/", r"\/")
    if "::" not in test.name:
        return f"{pattern}::"
    if _has_broken_provider(test):
        # Version 9 matches the filter against the error's message, "… specified for NAME is invalid".
        return rf"(.* for )?{pattern}\b"
    # Some revisions of version 12 match the filter against a data set's name with "@" before it.
    return pattern.replace(' with data set "', ' with data set "@?', 1) + "$"


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    owners = [test.name.partition("::")[0] for test in tests]
    is_named = bool(tests) and all(re.fullmatch(r"[\w\\]+", owner) for owner in owners)
    yield ["vendor/bin/phpunit", *(["--filter", f"/^{any_of(map(literal, owners))}::/"] if is_named else [])]


RUNNER = Runner("phpunit", ("FAIL", "ERRORS!", _NONE_RAN), _read, _command, _broad_command)

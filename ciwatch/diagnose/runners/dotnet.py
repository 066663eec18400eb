"""dotnet test, through VSTest and through the Microsoft Testing Platform."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Runner, failure, place_in, statement, with_values
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.values import replace

_DURATION = r" \((?:\d+[dhms]+ ?)+\)"
_FAILED = re.compile(
    r" *(?:Failed|X) +(\S.*?) \[(?:< )?\d[\d hms.,]*\]$"
    rf"|failed(?: \((?:canceled|try \d+)\)){{1,2}} (\S.*?)(?:{_DURATION})?$"
    rf"|failed (\S.*?){_DURATION}$"
)
_TRY = re.compile(r"failed(?: \(canceled\))? \(try (\d{1,9})\) ")
_RETRIED = re.compile(r" *total: \d+ \(\+\d+ retried\)")
_UNTIMED = re.compile(r" *Failed +(\S.*)")
_XUNIT = re.compile(r"(?: *\[xUnit\.net [\d:.]+\])? +(\S.*) \[FAIL\]$")
_COUNT = re.compile(r" *Failed! +- Failed: +(\d{1,9}),|Total tests: \d+\. Passed: \d+\. Failed: (\d{1,9})")
_LISTED_COUNT = re.compile(r" +[Ff]ailed: (\d{1,9})$")
_TOTAL = re.compile(r" *(?:Total tests|total): ")
_REPORT_END = re.compile(r" *(?:Failed|Passed|Skipped)[ !]|(?:failed|passed|skipped) |Test [Rr]un ")
_FRAME = re.compile(r"^ +at .{1,600}? in (.{1,300}):(?:line )?(\d{1,7})$")
_LABEL = re.compile(r" *(?:Error Message:|from \S+\.dll)")


class _Try(NamedTuple):
    """One failure of a test that the Testing Platform may have run again."""

    title: str
    turn: int
    test: FailedTest


def _read(output: Output) -> Iterator[Batch]:
    """Yield a single batch, since test projects run at once and their lines are mixed."""
    batch = Batch()
    mentions: dict[str, OutputLine] = {}
    tries: list[_Try] = []
    for row in output.candidates:
        if found := _FAILED.match(row.text) or _untimed(output, row):
            title = found[found.lastindex or 0]
            if turn := _TRY.match(row.text):
                tries.append(_Try(title, int(turn[1]), _test(output, row, title)))
            else:
                batch.tests.append(_test(output, row, title))
        elif found := _XUNIT.match(row.text):
            mentions.setdefault(found[1], row)
        elif count := _COUNT.match(row.text) or _listed_count(output, row):
            batch.counted, batch.line = (batch.counted or 0) + int(count[count.lastindex or 0]), row.number
    batch.tests += _after_retries(output, tries) if tries else []
    named = {test.name for test in batch.tests}
    batch.tests += [failure(name, row) for name, row in mentions.items() if name not in named and "." in name]
    yield batch


def _after_retries(output: Output, tries: list[_Try]) -> list[FailedTest]:
    """Return each test's last failure, as flaky where the summary, which counts last results, omits it."""
    last_turns = {each.title: each.turn for each in tries}
    latest = [each for each in tries if each.turn == last_turns[each.title]]
    final_turn = max(last_turns.values())
    summaries = [row for row, _ in output.search_matches(rb" retried\)", _RETRIED)]
    is_summed_up = len(summaries) == 1 and summaries[0].number > (tries[-1].test.log_line or 0)
    below = output.after(summaries[0], 2) if is_summed_up else ()
    counted = next((int(found[1]) for row in below if (found := _LISTED_COUNT.match(row.text))), None)
    if counted not in (0, sum(each.turn == final_turn for each in latest)):
        return [each.test for each in latest]
    return [
        each.test if counted and each.turn == final_turn else replace(each.test, outcome=Outcome.FLAKY)
        for each in latest
    ]


def _untimed(output: Output, row: OutputLine) -> re.Match[str] | None:
    found = _UNTIMED.match(row.text)
    return found if found and any(_LABEL.match(below.text) for below in output.after(row, 1)) else None


def _listed_count(output: Output, row: OutputLine) -> re.Match[str] | None:
    found = _LISTED_COUNT.match(row.text)
    return found if found and any(_TOTAL.match(above.text) for above in output.before(row, 3)) else None


def _test(output: Output, row: OutputLine, name: str) -> FailedTest:
    report = [below for below in output.after(row, 200, _REPORT_END) if not _LABEL.match(below.text)]
    message_rows = list(
        takewhile(lambda below: not below.text.lstrip().startswith(("Stack Trace:", "at ")), report)
    )
    method = name.partition("(")[0].strip()
    if method.isidentifier():
        # NUnit and MSTest show the method alone, and its class only in the stack.
        frames = (below.text.strip().partition("(")[0] for below in report)
        frame = next((text for text in frames if text.startswith("at ") and text.endswith(f".{method}")), "")
        name = frame[len("at ") : -len(method)] + name
    message = with_values(statement(message_rows), message_rows[1:4], ("Expected", "Actual", "But was"))
    return failure(name, row, message, place_in(report, _FRAME))


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    choices = []
    for test in tests:
        method, bracket, _ = test.name.partition("(")
        # NUnit's qualified name holds the arguments, and xUnit's does not.
        operator = "=" if "." in method and not bracket else "~"
        field = "DisplayName" if " " in method.strip() else "FullyQualifiedName"
        choices.append(f"{field}{operator}{_escaped(method.strip())}")
    yield ["dotnet", "test", "--filter", "|".join(dict.fromkeys(choices))]


def _escaped(name: str) -> str:
    return (
        re.sub(r"[\\()&|=!~]", r"\\\g<0>", name).replace(",", "%2C").replace('"', "%22").replace(";", "%3B")
    )


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    owners = dict.fromkeys(test.name.partition("(")[0].rpartition(".")[0] for test in tests)
    choices = "|".join(f"FullyQualifiedName~{_escaped(owner)}" for owner in owners)
    yield ["dotnet", "test", *(["--filter", choices] if owners and all(owners) else [])]


_TRIGGERS = (
    "FAIL",
    r"Failed(?:!|: +[1-9]| .{1,900}s\]|   \S| [\w.]+\n)",
    r"failed(?:\x1b\[\d*m)? \((?:canceled|try \d+)\)",
    r"failed(?:: [1-9]|[ \x1b].{1,900}\dm?s\))",
)
RUNNER = Runner("dotnet", _TRIGGERS, _read, _command, _broad_command)

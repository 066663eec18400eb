"""Pest and Laravel's `artisan test`, which share Collision's printer. It cuts names to fit 80 columns."""

import re
from collections.abc import Iterator, Sequence
from heapq import merge

from ciwatch.diagnose.runners.described import Description, Heading, Report, summary_text
from ciwatch.diagnose.runners.output import Invocation, Output
from ciwatch.diagnose.runners.runner import Runner, numbered, statement, total
from ciwatch.diagnose.runners.selecting import any_of, literal, part
from ciwatch.diagnose.runners.triggers import SOME_FAILED
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.values import replace

_CUT = "…"
_CLASS = re.compile(r" {2,3}FAIL  ([\w\\]+)")
_LISTED = re.compile(r"  ⨯ (.+?)(?:(?<! ) ++\d+\.\d\ds)?$")
_DATA_SET = re.compile(r" with (?:data ?set |\().*")
# The output does not say which program ran. `artisan test` runs either kind of test, but only in Laravel.
_LARAVEL = re.compile(r".*?(?P<laravel>vendor/laravel/|Illuminate\\|at app/|public function test|#\[Test\])")


def _message(report: Report) -> str:
    rows = report.below
    error = report.fields.get("error")
    # Before version 7, the class of an exception has a line to itself.
    if not error and len(rows) > 1 and re.fullmatch(r"   [\w\\]+", rows[0].text):
        error, rows = rows[0].text.strip(), rows[1:]
    return ": ".join(filter(None, (error, statement(rows))))


_FAILED = Heading(
    re.compile(r" {2,3}FAILED  (?P<test>[\w\\]++(?: ?…| >).*?)(?:(?<! ) {2,}+(?P<error>\w+))?$"),
    name=("test",),
    selector=("laravel",),
    until=re.compile(r"  ─{20}|   FAILED  |  • |  Tests: "),
    details=(_LARAVEL,),
    frame=re.compile(r"^  (?:at|\d+) ++(\S+\.php):(\d{1,7})$"),
    message=_message,
)
_FAILED_BEFORE_7 = _FAILED._replace(pattern=re.compile(r"  • (?P<test>[\w\\]+ > .+)"), key="• ".encode())


def _with_whole_names(output: Output, run: Invocation, tests: list[FailedTest]) -> list[FailedTest]:
    """Complete the names that were cut from the list of results, which has more room and the same order."""
    # Pest puts backticks around the title of a `describe`, which the list leaves out.
    tests = [replace(test, name=test.name.replace("`", "")) for test in tests]
    listed = list(_listed(output, run)) if any(test.name.endswith(_CUT) for test in tests) else []
    if len(listed) == len(tests):
        tests = [
            replace(test, name=name) if name.startswith(test.name.removesuffix(_CUT)) else test
            for test, name in zip(tests, listed, strict=True)
        ]
    # The name goes into the selector before namesakes are numbered.
    return numbered(replace(test, selector=(test.name, *test.selector)) for test in tests)


def _listed(output: Output, run: Invocation) -> Iterator[str]:
    owner = ""
    for row in merge(run.rows, output.search("⨯".encode(), run.start, run.stop)):
        if found := _CLASS.match(row.text):
            owner = found[1]
        elif found := _LISTED.match(row.text):
            yield f"{owner} > {found[1]}"


def _pattern(name: str) -> str:
    """Return the filter for every data set of a test.

    The printer turns `test_adds_tax` and `testAddsTax` into "adds tax", so only the words can be matched.
    """
    name = _DATA_SET.sub("", name)
    owner, _, title = name.partition(" >")
    words = re.findall(r"[A-Za-z0-9]+", title)
    if not words:
        return literal(owner.rstrip(f" {_CUT}")).replace("/", r"\/")
    ending = "" if name.endswith(_CUT) else r"\W*(with |$)"
    return literal(owner).replace("/", r"\/") + r"::(test)?[\W_]*" + r"[\W_]*".join(words) + ending


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    yield [*_program(tests), f"--filter=/{any_of(_pattern(part(test, 0)) for test in tests)}/i"]


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    owners = any_of(_pattern(part(test, 0).partition(" >")[0]) for test in tests)
    yield [*_program(tests), *([f"--filter=/{owners}/"] if tests else [])]


def _program(tests: Sequence[FailedTest]) -> list[str]:
    return ["php", "artisan", "test"] if any(part(test, 1) for test in tests) else ["vendor/bin/pest"]


_OUTPUT = Description(
    (_FAILED, _FAILED_BEFORE_7),
    summary=re.compile(r"  Tests: {2,4}(?:\d+ deprecated, )?\d+ failed"),
    failures=lambda run: total(summary_text(run), "failed"),
    finish=_with_whole_names,
)
RUNNER = Runner("pest", ("FAIL", *SOME_FAILED), _OUTPUT.read, _command, _broad_command)

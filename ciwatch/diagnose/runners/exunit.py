"""Elixir's ExUnit. A test's file and line, which select it, stand below its heading."""

import re
from collections.abc import Iterator, Sequence

from ciwatch.diagnose.runners.described import Description, Heading, Report, summary_text
from ciwatch.diagnose.runners.output import NUMBERED, Invocation
from ciwatch.diagnose.runners.runner import Runner, statement, total, with_values
from ciwatch.diagnose.runners.selecting import grouped, part, paths
from ciwatch.diagnose.runners.triggers import SOME_FAILED
from ciwatch.model.failed_tests import FailedTest, Outcome

_KINDS = r"(?:doctest|test|feature)s?|propert(?:y|ies)"
_NUMBER = r" {0,2}\d+\) "
_MODULE = r"(?P<module>[A-Z][\w.]*)"
_LOCATION = re.compile(r" {5}(?P<file>\S+\.exs):(?P<line>\d{1,7})$")
# Version 1.20 counts the failures of each kind, on a line of their own.
_SUMMARY = re.compile(
    rf"(?:\d+ (?:{_KINDS}), )+\d+ failures?(?:$|, \d+ (?:invalid|excluded|skipped)| \()"
    rf"|Failed: \d+ (?:{_KINDS})|Result: \d+ (?:passed|tests).*\d invalid"
)


def _message(report: Report) -> str:
    rows = [row for row in report.below if not _LOCATION.match(row.text) and "Parameters: " not in row.text]
    return with_values(statement(rows).removeprefix("** "), rows[1:12], ("left: ", "right: "))


_FAILED = Heading(
    re.compile(rf"{_NUMBER}(?:test |(?=(?:{_KINDS}) ))(?P<title>.+) \({_MODULE}\)$"),
    name=("module", "title"),
    selector=("file", "line"),
    key=NUMBERED,
    until=re.compile(r" {0,4}\S"),
    details=(_LOCATION,),
    frame=re.compile(r"^ {7}(?:\([^)]*\) )?(\S+\.exs?):(\d{1,7}): "),
    message=_message,
)
_SETUP_FAILED = _FAILED._replace(
    pattern=re.compile(rf"{_NUMBER}{_MODULE}: failure on (?P<title>setup_all) callback"),
    details=(re.compile(r" {7}(?P<file>\S+_test\.exs):\d+: "),),
)
_NOT_LOADED = Heading(
    re.compile(r"== Compilation error in file (?P<file>\S+_test\.exs) ==$"),
    name=("file",),
    selector=("file",),
    since=re.compile(r"Running ExUnit|Generated |Compiling "),
    until=re.compile(r"== "),
    # Newer versions give the reason above the heading, and below it only say that there was one.
    details=(re.compile(r" {4}error: (?P<message>.+)"), re.compile(r"\*\* (?P<message>.+)")),
    outcome=Outcome.NOT_LOADED,
)


def _count(run: Invocation) -> int:
    text = summary_text(run)
    return total(text, _KINDS if text.startswith("Failed: ") else "failures?")


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    """Yield a command for each file, since version 1.14 takes lines only with a single file."""
    for file, group in grouped(tests, lambda test: part(test, 0)).items():
        lines = dict.fromkeys(part(test, 1) for test in group)
        yield ["mix", "test", *paths([file if "" in lines else ":".join([file, *lines])])]


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    yield ["mix", "test", *paths(part(test, 0) for test in tests)]


_OUTPUT = Description((_FAILED, _SETUP_FAILED, _NOT_LOADED), _SUMMARY, _count)
_TRIGGERS = (*SOME_FAILED, r"Failed: \d", r", \d+ invalid", "== Compilation error in file")
RUNNER = Runner("exunit", _TRIGGERS, _OUTPUT.read, _command, _broad_command)

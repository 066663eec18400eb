"""Marks as flaky the tests that passed when a step's script ran their suite again.

A false excuse is worse than none, so it takes both a later run of the same suite that shows the test to
have passed, and a sign that this run was a retry.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from ciwatch.diagnose.runners.output import Output, OutputLines
from ciwatch.diagnose.runners.packages import Packages
from ciwatch.diagnose.runners.retries import Script, is_notice, read_script
from ciwatch.diagnose.runners.runner import Batch
from ciwatch.diagnose.runners.tallies import NAME_THEIR_SUITES, TALLIES, Tally
from ciwatch.model.failed_tests import Outcome
from ciwatch.model.values import replace

# A runner's lines of counts are this near to one another.
_SUMMARY_LINES = 3
# A script's notice follows a summary within so many lines, which leaves room for npm's error.
_NOTICE_LINES = 40
_MAX_TRIES = 20
_MAX_FAILED_RUNS = 200


class _Run(NamedTuple):
    """A run that reached its summary, with its turn among the runner's runs and its failures, if any."""

    tally: Tally
    package: str
    turn: int
    batch: Batch | None


def with_reruns(
    batches: list[Batch], output: Output, rows: OutputLines, packages: Packages, script: Sequence[str]
) -> list[Batch]:
    """Return the batches with each test flaky that passed in a retry."""
    passed: dict[int, set[str]] = {}
    for runner in {test.runner for batch in batches for test in batch.tests} & TALLIES.keys():
        own = [batch for batch in batches if batch.tests and batch.tests[0].runner == runner]
        if len(own) <= _MAX_FAILED_RUNS and _runs_again(output, runner, own):
            runs = list(_runs(output, runner, own, packages))
            passed |= _Reruns(output, rows, runner, runs, read_script(script)).passed()
    return [_excused(batch, passed[id(batch)]) if id(batch) in passed else batch for batch in batches]


def _runs_again(output: Output, runner: str, batches: list[Batch]) -> bool:
    """Return whether a summary follows the first failed run's. Most logs end there, so this is quick."""
    ends = [batch.line for batch in batches if batch.line is not None]
    return bool(ends) and any(TALLIES[runner](output, min(ends) + _SUMMARY_LINES))


def _runs(output: Output, runner: str, batches: list[Batch], packages: Packages) -> Iterator[_Run]:
    quoted = [span for batch in batches for span in batch.quoted]
    by_line = {batch.line: batch for batch in batches if batch.counted is not None}
    tallies = (
        each for each in TALLIES[runner](output, output.start) if not any(each.line in s for s in quoted)
    )
    for turn, tally in enumerate(tallies):
        near = range(tally.line - _SUMMARY_LINES, tally.line + _SUMMARY_LINES + 1) if tally.failed else ()
        line = min(
            (line for line in near if line in by_line), key=lambda n: abs(n - tally.line), default=None
        )
        package = "" if runner in NAME_THEIR_SUITES and tally.suite else packages.at(tally.line)
        yield _Run(tally, package, turn, None if line is None else by_line[line])


def _excused(batch: Batch, names: set[str]) -> Batch:
    passed = [test.outcome is Outcome.FAILED and test.name in names for test in batch.tests]
    tests = [
        replace(test, outcome=Outcome.FLAKY) if has_passed else test
        for test, has_passed in zip(batch.tests, passed, strict=True)
    ]
    return replace(batch, tests=tests, counted=max((batch.counted or 0) - sum(passed), 0))


def _failed_names(run: _Run) -> set[str]:
    return (
        {test.name for test in run.batch.tests if test.outcome is not Outcome.FLAKY} if run.batch else set()
    )


def _lists_every_failure(run: _Run) -> bool:
    """Return whether each test that a run does not list has passed in it."""
    if not run.tally.failed:
        return True
    # Go gives no count, so a panic may have kept a test from running. So may a hook that failed.
    if not run.batch or not run.tally.ran or run.tally.stopped_early:
        return False
    failed = [test for test in run.batch.tests if test.outcome is not Outcome.FLAKY]
    are_tests = all(test.outcome is Outcome.FAILED and '" hook' not in test.name for test in failed)
    return are_tests and len(failed) == run.batch.counted == run.tally.failed


def _has_same_tests(first: Tally, later: Tally) -> bool:
    if later.repeats_failures and (later.ran, later.skipped) == (first.failed, 0):
        return True
    return (later.ran, later.skipped) == (first.ran, first.skipped)


class _Reruns:
    """The runs of one runner in a step, of which some may be retries."""

    def __init__(
        self, output: Output, rows: OutputLines, runner: str, runs: list[_Run], script: Script
    ) -> None:
        self._output, self._rows, self._runs, self._script = output, rows, runs, script
        self._names_suites = runner in NAME_THEIR_SUITES

    def passed(self) -> dict[int, set[str]]:
        """Return the names of the tests that passed in a retry, by the identity of their batch."""
        passed: dict[int, set[str]] = {}
        for tries in [] if self._script.varies else self._suites():
            if 1 < len(tries) <= _MAX_TRIES and tries[0].batch and self._are_retries(tries):
                passed |= {id(run.batch): _passed_in_the_end(tries) for run in tries if run.batch}
        return passed

    def _suites(self) -> Iterator[list[_Run]]:
        """Yield the runs of each suite: those with one package, header and number of tests."""
        suites: dict[tuple[str, str, int, int], list[_Run]] = {}
        latest: dict[tuple[str, str], list[_Run]] = {}
        for run in self._runs:
            header = run.package, run.tally.suite
            if header not in latest or not _has_same_tests(latest[header][-1].tally, run.tally):
                latest[header] = suites.setdefault((*header, run.tally.ran, run.tally.skipped), [])
            latest[header].append(run)
        return iter(suites.values())

    def _are_retries(self, tries: list[_Run]) -> bool:
        """Return whether each run but the first is a retry. If one is not, the suite has configurations."""
        is_scripted = self._script.tries is None or len(tries) <= self._script.tries
        for earlier, later in pairwise(tries):
            if not self._is_next(earlier, later) or not _lists_every_failure(later):
                return False
            is_announced = later.tally.repeats_failures or self._has_notice(earlier, later)
            if not earlier.tally.failed or not (is_scripted or is_announced):
                return False
        return True

    def _is_next(self, earlier: _Run, later: _Run) -> bool:
        """Return whether no other suite ran between two runs, where only their size shows them to be one."""
        if self._names_suites and earlier.tally.suite:
            return True
        return all(run.package != earlier.package for run in self._runs[earlier.turn + 1 : later.turn])

    def _has_notice(self, earlier: _Run, later: _Run) -> bool:
        index = bisect_left(self._notices, earlier.tally.line)
        return index < len(self._notices) and self._notices[index] < later.tally.line

    @cached_property
    def _notices(self) -> list[int]:
        """Return the lines on which the script announces a retry, soon after a run's summary."""
        notices = []
        for run, following in pairwise(self._runs):
            lines = range(run.tally.line + 1, min(run.tally.line + _NOTICE_LINES, following.tally.line))
            for row in map(self._rows.at, lines):
                # A script's own lines are not indented, as a test's title and what it logs are.
                is_own = row.source in ("", self._output.source) and not row.text.startswith(" ")
                if is_own and is_notice(row.text, self._script) and row.text not in self._printed_by_tests:
                    notices.append(row.number)
        return notices

    @cached_property
    def _printed_by_tests(self) -> set[str]:
        """Return the lines like a notice that came before any run had ended, and so announce no retry."""
        rows = self._output.search(rb"(?i)retry|re-?run|again|attempt", stop=self._runs[0].tally.line)
        return {row.text for row in rows}


def _passed_in_the_end(tries: Sequence[_Run]) -> set[str]:
    """Return the tests that failed in some try and not in the last."""
    return set[str]().union(*map(_failed_names, tries[:-1])) - _failed_names(tries[-1])

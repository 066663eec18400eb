"""Finds the tests in a pull request's own files that passed only when their job was re-run."""

from collections.abc import Iterator
from itertools import islice

from ciwatch.blame.changes import changed_file_of_test
from ciwatch.blame.requests import FailureOf
from ciwatch.model.fetched import AnyRequest
from ciwatch.model.requests import DiffOf
from ciwatch.triage.board import Board

_LOGS_READ = 5


def requests_for_retried_tests(board: Board) -> Iterator[AnyRequest]:
    pull = board.snapshot.subject.pull
    if pull and (logs := _failed_attempts(board)):
        yield DiffOf(pull.number, pull.base_branch)
        yield from logs


def _failed_attempts(board: Board) -> list[FailureOf]:
    if all(run.attempt == 1 for run in board.runs):
        return []
    failed = (each.failed_before for each in board.job_views() if each.passed_on_retry)
    return [FailureOf(job) for job in islice(filter(None, failed), _LOGS_READ)]


def retried_own_tests(board: Board) -> list[str]:
    """Return the names of the tests that failed before a re-run, and are in files that the diff changes."""
    pull = board.snapshot.subject.pull
    diff = board.fetched.value(DiffOf(pull.number, pull.base_branch)) if pull else None
    logs = map(board.fetched.value, _failed_attempts(board))
    tests = (test for log in logs if log and log.excerpt for test in log.excerpt.tests.failed.values())
    return list(dict.fromkeys(test.name for test in tests if diff and changed_file_of_test(test, diff)))

"""Finds the causes in what `--log` is given: one job's log, several, a run's zip, or test reports."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from ciwatch.diagnose.changes import changes_between
from ciwatch.diagnose.endings import EndingKind
from ciwatch.diagnose.excerpt import find_excerpt
from ciwatch.diagnose.finding import Finding, finding_in
from ciwatch.diagnose.known import line_set_of
from ciwatch.diagnose.reports import read_reports
from ciwatch.diagnose.saved import SavedFile, SavedJob
from ciwatch.logs.file import LogFile
from ciwatch.logs.opening import job_logs
from ciwatch.model.errors import UsageError
from ciwatch.model.failed_tests import FailedTests


def read_saved(
    path: Path, name: str, folder: Path, greens: dict[str, LogFile], stack: ExitStack
) -> SavedFile:
    """Diagnose a file, compared with the passing logs in `greens`, which are by job name.

    Copies go into `folder`, and the logs can be read until `stack` is closed.
    """
    tests = read_reports(path, name)
    if tests.counted is not None or tests.tests:
        return SavedFile(name, (_from_report(tests),))
    jobs = tuple(_from_logs(job_logs(path, name, folder), greens, stack))
    if not jobs:
        raise UsageError(f"{name} holds no log and no test report; give the zip of a run's logs.")
    return SavedFile(name, jobs)


def _from_report(tests: FailedTests) -> SavedJob:
    finding = Finding(EndingKind.ERROR, "", tests=tests, tests_are_from_reports=True)
    first = next(iter(tests.failed.values()), tests.tests[0] if tests.tests else None)
    return SavedJob("", None, finding.with_leading_test(first) if first else None)


def _from_logs(
    logs: Iterator[tuple[str, LogFile]], greens: dict[str, LogFile], stack: ExitStack
) -> Iterator[SavedJob]:
    for position, (name, log) in enumerate(logs):
        stack.enter_context(log)
        green = greens.get(name) or (next(iter(greens.values())) if len(greens) == 1 else None)
        known = line_set_of(green) if green else None
        excerpt = find_excerpt(log, known=known)
        if excerpt or not position:
            changes = changes_between(green, log) if green else ()
            yield SavedJob(name, log, finding_in(excerpt) if excerpt else None, changes, known)
        log.release()
        if green:
            green.release()

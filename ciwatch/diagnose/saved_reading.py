"""Finds the causes in what `--log` is given: one job's log, several, a run's zip, or test reports."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ciwatch.diagnose.changes import changes_between
from ciwatch.diagnose.endings import EndingKind
from ciwatch.diagnose.excerpt import find_excerpt
from ciwatch.diagnose.finding import Finding, finding_in
from ciwatch.diagnose.known import known_lines
from ciwatch.diagnose.reports import read_reports
from ciwatch.diagnose.saved import Saved, SavedJob
from ciwatch.logs.file import LogFile
from ciwatch.logs.opening import as_file, job_logs, naming_failures
from ciwatch.model.errors import UsageError
from ciwatch.model.failed_tests import FailedTests
from ciwatch.model.files import no_temporary_space
from ciwatch.model.text import clean


@contextmanager
def open_saved(argument: str, against: str | None) -> Iterator[Saved]:
    """Open and diagnose the file `argument`, compared with the passing logs in `against`. "-" is stdin."""
    if argument == against == "-":
        raise UsageError("Only one of --log and --against can be standard input; name a file for the other.")
    with ExitStack() as stack:
        greens = {}
        if against is not None:
            name, path, folder = _prepared(against, stack)
            with naming_failures(name):
                greens = {job: stack.enter_context(log) for job, log in job_logs(path, name, folder)}
        name, path, folder = _prepared(argument, stack)
        with naming_failures(name):
            tests = read_reports(path, name)
            is_report = tests.counted is not None or bool(tests.tests)
            jobs = (
                [_from_report(tests)]
                if is_report
                else list(_from_logs(job_logs(path, name, folder), greens, stack))
            )
        if not jobs:
            raise UsageError(f"{name} holds no log and no test report; give the zip of a run's logs.")
        yield Saved(name, tuple(jobs))


def _prepared(argument: str, stack: ExitStack) -> tuple[str, Path, Path]:
    name = "standard input" if argument == "-" else clean(argument)
    try:
        folder = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="ciwatch-", ignore_cleanup_errors=True))
        )
    except OSError as error:
        raise no_temporary_space(error) from None
    with naming_failures(name):
        return name, as_file(argument, name, folder), folder


def _from_report(tests: FailedTests) -> SavedJob:
    finding = Finding(EndingKind.ERROR, "", tests=tests, tests_are_from_reports=True)
    first = next(iter(tests.failed.values()), tests.tests[0] if tests.tests else None)
    return SavedJob("", None, finding.led_by(first) if first else None)


def _from_logs(
    logs: Iterator[tuple[str, LogFile]], greens: dict[str, LogFile], stack: ExitStack
) -> Iterator[SavedJob]:
    for position, (name, log) in enumerate(logs):
        stack.enter_context(log)
        green = greens.get(name) or (next(iter(greens.values())) if len(greens) == 1 else None)
        known = known_lines(green) if green else None
        excerpt = find_excerpt(log, known=known)
        if excerpt or not position:
            changes = changes_between(green, log) if green else ()
            yield SavedJob(name, log, finding_in(excerpt) if excerpt else None, changes, known)
        else:
            # A run's zip may hold more logs than a process may have open.
            log.close()

"""What a downloaded log says. All of it is slow, so it is run in a thread."""

from pathlib import Path

from ciwatch.blame.evidence import PastLog
from ciwatch.blame.requests import Comparison
from ciwatch.diagnose.provenance import merge_in
from ciwatch.logs.file import LogFile
from ciwatch.logs.outline import outline_of
from ciwatch.model.changes import LogDifferences
from ciwatch.model.errors import NotFoundError
from ciwatch.model.excerpt import Excerpt, Merge
from ciwatch.model.runs import Job
from ciwatch.model.state import State


def read_log(path: Path, job: Job, known: Excerpt | None = None) -> tuple[LogFile, Excerpt | None]:
    """Open a job's log and find its excerpt, unless that is `known`. The caller closes the log."""
    # The rule table takes a while to compile, and a green run never needs it.
    from ciwatch.diagnose.excerpt import find_excerpt

    log = LogFile(path)
    if known and not known.is_partial:
        return log, known
    is_red = job.state in (State.FAILED, State.CANCELLED)
    return log, find_excerpt(log, job.current_steps) if is_red else None


def excerpt_of(path: Path, job: Job) -> Excerpt:
    log, excerpt = read_log(path, job)
    log.close()
    if excerpt is None:
        raise NotFoundError("Its log shows no error.")
    return excerpt


def past_failure_of(path: Path, job: Job) -> PastLog:
    from ciwatch.diagnose.excerpt import find_excerpt
    from ciwatch.diagnose.skips import has_run_no_tests, words_of_skips
    from ciwatch.diagnose.tests import find_tests

    with LogFile(path) as log:
        if job.state is not State.PASSED:
            return PastLog(find_excerpt(log, job.current_steps))
        # A step may have failed under continue-on-error, and a test may have been retried.
        survived = find_excerpt(log) if outline_of(log).errors else None
        excerpt = survived or Excerpt("", (), (), 0, None, tests=find_tests(log))
        return PastLog(excerpt, skipped=words_of_skips(log), ran_no_tests=has_run_no_tests(log))


def merge_of(path: Path, job: Job) -> Merge:
    with LogFile(path) as log:
        if merge := merge_in(log):
            return merge
    raise NotFoundError("Its log names no merge commit.")


def differences_of(red_path: Path, green_path: Path, job: Job) -> LogDifferences:
    from ciwatch.diagnose.changes import changes_between
    from ciwatch.diagnose.tests import find_tests

    with LogFile(red_path) as red, LogFile(green_path) as green:
        return LogDifferences(changes_between(green, red), find_tests(green))


def comparison_of(red_path: Path, green_path: Path, job: Job) -> Comparison:
    from ciwatch.diagnose.changes import changes_between
    from ciwatch.diagnose.excerpt import find_excerpt
    from ciwatch.diagnose.known import line_set_of

    with LogFile(red_path) as red, LogFile(green_path) as green:
        known = line_set_of(green)
        return Comparison(
            changes_between(green, red), known, find_excerpt(red, job.current_steps, known=known)
        )

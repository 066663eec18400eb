"""The requests about a failed job: its blame, its history on the base branch, and what has changed."""

from ciwatch.blame.evidence import PastLog, PastResult
from ciwatch.blame.judgement import JobBlame
from ciwatch.checks.groups import JobView
from ciwatch.diagnose.endings import EndingKind
from ciwatch.diagnose.finding import Finding
from ciwatch.diagnose.known import LineSet
from ciwatch.model.changes import Change
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.fetched import Request, V
from ciwatch.model.identity import JobKey
from ciwatch.model.requests import ExcerptOf
from ciwatch.model.runs import Job, Origin
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.values import Value


class JobToCompare(Value):
    """A failed job of the watched commit, with what decides where on the base branch to look."""

    key: JobKey
    job_id: int
    base_branch: str
    # The base commit that the job's checkout names as merged in, if it does.
    merged_with: str
    # GitHub has said why it stopped the job, as it does for a timeout.
    has_stop_reason: bool


def job_to_compare(job_view: JobView, excerpt: Excerpt | None, snapshot: Snapshot) -> JobToCompare:
    """Return the `JobToCompare` of a failed job whose log gave this excerpt."""
    pull = snapshot.subject.pull
    merge = excerpt.merge if excerpt else None
    is_of_this_run = merge is not None and job_view.run is not None and merge.head == job_view.run.sha
    return JobToCompare(
        job_view.key,
        job_view.executed_job.id,
        pull.base_branch if pull else "",
        merge.base if merge and is_of_this_run else "",
        job_view.ending is not None,
    )


class FailedJobRequest(Request[V]):
    """A request about one failed job."""

    job: JobToCompare


class BlameOf(FailedJobRequest[JobBlame]):
    """The blame of each of a job's failures."""

    # These are only part of the key, so that the job is judged anew when more is learnt of how it failed.
    ending: EndingKind
    failed_tests: int
    log_error: str


class BaseHistoryOf(FailedJobRequest[tuple[PastResult, ...]]):
    """A job's latest results on the base branch, newest first."""


class FailureOf(Request[PastLog]):
    """How a job of another commit or attempt failed."""

    job: Job


class KnownFlakesOf(Request[frozenset[str]]):
    """The names of the tests that have lately flaked in a workflow."""

    workflow_id: int


class Comparison(Value):
    """What differs between a failed log and a passing one."""

    changes: tuple[Change, ...]
    passing_lines: LineSet
    # The failed log's excerpt. In choosing it, lines that are also in the passing log score lower.
    excerpt: Excerpt | None


class GreenComparisonOf(FailedJobRequest[Comparison]):
    """A failed job's log, compared with its last passing one on the base branch."""


def is_actions_job(job_view: JobView) -> bool:
    """Return whether it is a job of a run, and not a check that an app or a script has posted."""
    return job_view.run is not None and job_view.job.origin is Origin.JOB


def blame_request(job_view: JobView, finding: Finding, snapshot: Snapshot) -> BlameOf | None:
    """Return the request for the job's blame, or None if it gets none or its own log must come first."""
    is_read = not finding.loading and not (finding.excerpt and finding.excerpt.is_partial)
    log = snapshot.fetched.get(ExcerptOf(job_view.executed_job.id))
    if not (is_read and log and is_actions_job(job_view)):
        return None
    job = job_to_compare(job_view, finding.excerpt, snapshot)
    return BlameOf(job, finding.kind, finding.tests.named, log.reason)

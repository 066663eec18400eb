"""What is known of a failed job's past, and the requests for it."""

from collections.abc import Iterable, Mapping
from typing import Self

from msgspec.structs import astuple

from ciwatch.blame.reasons import Reason
from ciwatch.checks.groups import JobView, execution_key
from ciwatch.diagnose.known import LineSet
from ciwatch.model.changes import Change
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.fetched import Request, V
from ciwatch.model.identity import JobKey, with_keys
from ciwatch.model.runs import Job, Run
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import State
from ciwatch.model.values import Value, field


class PastResult(Value):
    """A job's result in one run of the base branch."""

    run: Run
    job: Job
    # A failure that this result followed, in an earlier attempt of the run.
    failed_before: Job | None = None

    @property
    def passed(self) -> bool:
        return self.job.state is State.PASSED

    @property
    def failed_job(self) -> Job | None:
        """The execution that failed in this run, even if a retry then passed."""
        return self.failed_before if self.passed else self.job


class PastFailure(Value, weakref=True):
    """How a job of another commit or attempt failed. It has no excerpt if its log is gone."""

    excerpt: Excerpt | None = None
    lines: LineSet | None = None
    timed_out: bool = False


class JobEvidence(Value):
    """All that the rules may know of one failed job beyond its own log. None means not gathered."""

    # The failures of earlier attempts, `base`, `after_base` and `history` whose logs were read, by job id.
    failures: Mapping[int, PastFailure] = field(default_factory=dict)
    # Its result at the base commit that was merged in, or else at the nearest earlier one.
    base: PastResult | None = None
    why_no_base: Reason | None = None
    # The next result after `base`. It is set only if `base` is older than the base commit that was merged in.
    after_base: PastResult | None = None
    # Its latest results on the base branch, newest first. Empty where the workflow has been green.
    history: tuple[PastResult, ...] | None = None


class Comparison(Value):
    """What differs between a failed log and a passing one."""

    changes: tuple[Change, ...]
    passing_lines: LineSet
    # The failed log's excerpt. In choosing it, lines that are also in the passing log score lower.
    excerpt: Excerpt | None


class FailedJobRequest(Request[V]):
    """A request about one failed job of the watched commit."""

    key: JobKey
    job_id: int
    base_branch: str
    # The base commit that the job's checkout names as merged in, if it does.
    merged_with: str
    # GitHub has said why it stopped the job, as it does for a timeout.
    has_stop_reason: bool
    has_failed_tests: bool

    @classmethod
    def of(cls, job_view: JobView, excerpt: Excerpt | None, snapshot: Snapshot) -> Self:
        """Return the request for a job whose log gave this excerpt."""
        pull = snapshot.subject.pull
        merge = excerpt.merge if excerpt else None
        is_of_this_run = merge is not None and job_view.run is not None and merge.head == job_view.run.sha
        return cls(
            job_view.key,
            job_view.executed_job.id,
            pull.base_branch if pull else "",
            merge.base if merge and is_of_this_run else "",
            job_view.ending is not None,
            bool(excerpt and excerpt.tests.failed),
        )

    def for_history(self) -> "BaseHistoryOf":
        """Return the request for the same job's history."""
        return BaseHistoryOf(*astuple(self))


class EvidenceFor(FailedJobRequest[JobEvidence]):
    """The evidence for a failed job's blame."""


class BaseHistoryOf(FailedJobRequest[tuple[PastResult, ...]]):
    """A job's latest results on the base branch, newest first."""


class GreenComparisonOf(FailedJobRequest[Comparison]):
    """A failed job's log, compared with its last passing one on the base branch."""


def earlier_executions(job_view: JobView, attempts: Iterable[tuple[Job, ...]]) -> tuple[Job, ...]:
    """Return the job's executions among the jobs of its run's earlier attempts.

    A job that a re-run only carried over counts once.
    Only these show a flake: a re-run tests the same merge, and another run of the commit may not.
    """
    tries: dict[object, Job] = {}
    for jobs in attempts:
        if job := dict(with_keys(jobs, job_view.key.group)).get(job_view.key):
            tries.setdefault(execution_key(job), job)
    tries.pop(execution_key(job_view.job), None)
    return tuple(tries.values())

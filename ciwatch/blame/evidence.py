"""What is known of a failed job beyond its own log."""

from collections.abc import Iterable, Iterator, Mapping

from ciwatch.blame.reasons import Link, ReasonKind
from ciwatch.checks.groups import JobView, execution_key
from ciwatch.model.diff import Diff
from ciwatch.model.excerpt import Excerpt, Outage
from ciwatch.model.identity import with_keys
from ciwatch.model.runs import Job, Run
from ciwatch.model.state import State
from ciwatch.model.values import Value, field

_LINKS = 3


class PastResult(Value):
    """A job's result in one run of another commit."""

    run: Run
    job: Job
    # A failure that this result followed, in an earlier attempt of the run.
    failed_before: Job | None = None
    # The results of the job's other shards in that run, where they were looked up.
    shards: tuple["PastResult", ...] = ()

    @property
    def passed(self) -> bool:
        return self.job.state is State.PASSED

    @property
    def failed_job(self) -> Job | None:
        """The execution that failed in this run, even if a retry then passed."""
        if self.passed:
            return self.failed_before
        return self.job if self.job.state in (State.FAILED, State.CANCELLED) else None

    @property
    def with_shards(self) -> tuple["PastResult", ...]:
        return (self, *self.shards)

    @property
    def link(self) -> Link:
        return Link(self.job.url or self.run.url, self.run.branch, self.run.sha)

    @property
    def link_to_failure(self) -> Link:
        return Link((self.failed_job or self.job).url or self.run.url, self.run.branch, self.run.sha)


def with_shards(results: Iterable[PastResult]) -> list[PastResult]:
    return [each for result in results for each in result.with_shards]


def count_branches(results: Iterable[PastResult]) -> int:
    return len({(each.run.head_repository, each.run.branch) for each in results})


def links_to_failures(results: Iterable[PastResult]) -> tuple[Link, ...]:
    return tuple(dict.fromkeys(each.link_to_failure for each in results))[:_LINKS]


def failed_jobs_of(results: Iterable[PastResult]) -> Iterator[Job]:
    """Yield each execution that failed in these results, or in their shards."""
    for result in results:
        yield from filter(None, [result.failed_job])
        # A cancelled shard was most likely stopped by fail-fast, and asking would cost a request.
        yield from (each.job for each in result.shards if each.job.state is State.FAILED)


class PastLog(Value, weakref=True):
    """What the log of another commit's or attempt's job shows. It has no excerpt if it is gone."""

    excerpt: Excerpt | None = None
    timed_out: bool = False
    # These two are read only of a job that passed. The first has the words of each line that tells of a skip.
    skipped: frozenset[str] = frozenset()
    ran_no_tests: bool = False


class BaseResults(Value):
    """A job's results on the base branch, around the commit that the pull request's run was merged with."""

    sha: str
    # One for each run of that commit.
    at_merge: tuple[PastResult, ...] = ()
    # Why there is none, and then the nearest result before it.
    gap: ReasonKind = ReasonKind.BASE_HAS_NO_RUN
    before: PastResult | None = None
    # The branch's commits since, the nearest result among them, and their latest pass. These are looked up
    # only where the job has not passed at the merge.
    later_shas: frozenset[str] = frozenset()
    after: PastResult | None = None
    later_pass: PastResult | None = None

    @property
    def around_merge(self) -> list[PastResult]:
        return [each for each in (*self.at_merge, self.before, self.after, self.later_pass) if each]

    @property
    def nearest(self) -> PastResult | None:
        return self.at_merge[0] if self.at_merge else self.before


class OtherBranches(Value):
    """What the workflow has done lately on branches other than the pull request's."""

    # Other jobs than ours that have failed on the base branch.
    other_jobs_on_base: tuple[PastResult, ...] = ()

    # Jobs that failed, and then passed on a re-run.
    retried: tuple[PastResult, ...] = ()
    # Jobs of other pull requests that have failed since the base branch last passed.
    failing: tuple[PastResult, ...] = ()
    # A pass on another pull request that was merged with the base commit, or with a later one.
    passing: PastResult | None = None


class JobEvidence(Value):
    """All that the rules may know of one failed job beyond its own log. None means not gathered yet."""

    # The job in its run's earlier attempts, oldest first.
    attempts: tuple[Job, ...] = ()
    # What GitHub says of a runner whose log just stops.
    lost_runner: Outage | None = None
    # The pull request's changes. A job of a branch has none.
    diff: Diff | None = None
    # What the base had changed by the merge, which shifts the log's line numbers against the pull request's.
    base_diff: Diff = field(default_factory=lambda: Diff({}, is_complete=False))
    base: BaseResults | None = None
    # Its latest results on the base branch, newest first. Empty where the workflow has been green.
    history: tuple[PastResult, ...] | None = None
    others: OtherBranches | None = None
    # By a job's id, how each of the jobs above failed.
    failures: Mapping[int, PastLog] = field(default_factory=dict)

    def log_of(self, job: Job | None) -> PastLog:
        return self.failures.get(job.id, _UNREAD) if job else _UNREAD


_UNREAD = PastLog()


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

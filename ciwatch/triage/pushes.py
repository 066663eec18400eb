"""What the last push fixed and broke."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ciwatch.blame.passes import STOP_AT_FIRST_RED_SUITE
from ciwatch.blame.requests import FailureOf, KnownFlakesOf
from ciwatch.checks.groups import JobGroup, JobView
from ciwatch.checks.series import run_series
from ciwatch.diagnose.finding import Finding
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.fetched import AnyRequest, FetchResults
from ciwatch.model.identity import JobKey, with_keys
from ciwatch.model.requests import EarlierPushesOf, ExcerptOf, RunWithJobs
from ciwatch.model.runs import Job, Origin, Run
from ciwatch.model.state import State
from ciwatch.model.values import Value, replace
from ciwatch.triage.causes import Cause

_LOGS_READ = 20


class SincePush(Value):
    """How the failures compare with those of the push before."""

    sha: str
    fixed: tuple[JobView, ...]
    still_failing: tuple[JobView, ...]
    newly_failing: tuple[JobView, ...]
    # How many of its failures have no result on this commit.
    undecided: int
    tests_fixed: tuple[str, ...] = ()
    tests_new: tuple[str, ...] = ()
    # These failed then and pass now, which a flake does with no fix.
    flakes_passing: tuple[str, ...] = ()
    # What must be fetched to tell them from the fixed ones.
    flake_requests: tuple[KnownFlakesOf, ...] = ()
    # The jobs whose news is told by their tests, and those that fail again with another error.
    told_by_tests: frozenset[JobKey] = frozenset()
    failing_differently: frozenset[JobKey] = frozenset()


class _Pair(Value):
    """A job of this commit with its finding if it has failed, and the same job of the last push."""

    job_view: JobView
    finding: Finding | None
    # None if it did not fail then.
    failed_job: Job | None
    excerpt: Excerpt | None
    had_passed: bool


def _runs_of_last_push(head: str, fetched: FetchResults) -> tuple[str, list[Run]]:
    """Return the last push's commit, and its latest run of each workflow.

    A push whose runs were all cancelled, as by the next one, is passed over.
    """
    earlier = fetched.value(EarlierPushesOf(head)) or ()
    with_results = (run.sha for run in earlier if run.state in (State.PASSED, State.FAILED))
    sha = next(with_results, earlier[0].sha if earlier else "")
    return sha, [series.run for series in run_series(run for run in earlier if run.sha == sha)]


def red_runs_of_last_push(head: str, fetched: FetchResults) -> tuple[str, list[Run]]:
    """Return the last push's commit, and its runs that did not pass."""
    sha, latest = _runs_of_last_push(head, fetched)
    return sha, [run for run in latest if run.state not in (State.PASSED, State.SKIPPED)]


def requests_for_last_push(head: str, causes: Sequence[Cause], fetched: FetchResults) -> Iterator[AnyRequest]:
    """Yield the requests for the last push's failures, each once the one before it has been answered."""
    yield EarlierPushesOf(head)
    yield from map(RunWithJobs, _green_runs_that_fail_tests_now(head, causes, fetched))
    logs_left = _LOGS_READ
    for run in red_runs_of_last_push(head, fetched)[1]:
        yield RunWithJobs(run)
        listed = fetched.value(RunWithJobs(run))
        failed = [job for job in listed.jobs if _has_failed(job)][:logs_left] if listed else []
        logs_left -= len(failed)
        yield from (FailureOf(job) for job in failed if not _as_watched(job, fetched))


def _green_runs_that_fail_tests_now(head: str, causes: Sequence[Cause], fetched: FetchResults) -> list[Run]:
    _, latest = _runs_of_last_push(head, fetched)
    with_tests = (cause for cause in causes if cause.finding.tests.failed)
    failing = {each.run.workflow_id for cause in with_tests for each in cause.job_views if each.run}
    return [run for run in latest if run.state is State.PASSED and run.workflow_id in failing]


def _has_failed(job: Job) -> bool:
    return job.state is State.FAILED and job.origin is Origin.JOB


def _excerpt_of(job: Job, fetched: FetchResults) -> Excerpt | None:
    log = fetched.value(FailureOf(job))
    return log.excerpt if log else _as_watched(job, fetched)


def _as_watched(job: Job, fetched: FetchResults) -> Excerpt | None:
    """Return the excerpt that was read while the job's own commit was watched."""
    excerpt = fetched.value(ExcerptOf(job.id))
    return excerpt if excerpt and not excerpt.is_partial else None


def since_last_push(
    groups: Sequence[JobGroup], causes: Sequence[Cause], head: str, fetched: FetchResults
) -> SincePush | None:
    """Return how the failures compare with the last push's, once the jobs of its red runs are known."""
    sha, red = red_runs_of_last_push(head, fetched)
    red_runs = _with_jobs(red, fetched)
    if not sha or len(red_runs) < len(red):
        return None
    green_runs = _with_jobs(_green_runs_that_fail_tests_now(head, causes, fetched), fetched)
    runs_then = {(run.workflow_id, run.event): run for run in (*green_runs, *red_runs)}
    findings = {each.key: cause.finding for cause in causes if cause.is_failure for each in cause.job_views}
    pairs = [pair for group in groups for pair in _pairs(group, runs_then, findings, fetched)]
    failed_then = [job for run in red_runs for job in run.jobs if job.state is State.FAILED]
    failures_then = _failed_tests_of(failed_then, fetched)

    passing = _tests_that_pass_everywhere(failures_then, pairs, causes)
    flake_requests = tuple(KnownFlakesOf(run.workflow_id) for run in red_runs) if passing else ()
    # Until all is read, a test that passes is not called fixed.
    if not fetched.are_answered((*requests_for_last_push(head, causes, fetched), *flake_requests)):
        passing = []
    flakes = {name for each in flake_requests for name in fetched.value(each) or ()}
    tests_new = _tests_new_in_any(pairs, failures_then)
    told = {*passing, *tests_new}
    return replace(
        _compare_jobs(sha, pairs, len(failed_then)),
        tests_fixed=tuple(name for name in passing if name not in flakes),
        tests_new=tests_new,
        flake_requests=flake_requests,
        flakes_passing=tuple(name for name in passing if name in flakes),
        told_by_tests=frozenset(each.job_view.key for each in pairs if _is_told_by(told, each)),
    )


def _with_jobs(runs: Iterable[Run], fetched: FetchResults) -> list[Run]:
    """Return those of the runs whose jobs have been fetched, with their jobs."""
    return [run for each in runs if (run := fetched.value(RunWithJobs(each)))]


def _compare_jobs(sha: str, pairs: Sequence[_Pair], failed_then: int) -> SincePush:
    """Return the comparison of the jobs alone. `failed_then` is how many failed on the last push."""
    failing = [each for each in pairs if each.job_view.state is State.FAILED]
    fixed = [each for each in pairs if each.failed_job and each.job_view.state is State.PASSED]
    still = [each for each in failing if each.failed_job]
    return SincePush(
        sha,
        fixed=tuple(each.job_view for each in fixed),
        still_failing=tuple(each.job_view for each in still),
        newly_failing=tuple(each.job_view for each in failing if not each.failed_job),
        undecided=failed_then - len(fixed) - len(still),
        failing_differently=frozenset(each.job_view.key for each in still if _fails_differently(each)),
    )


def _failed_tests_of(jobs: Iterable[Job], fetched: FetchResults) -> Counter[str]:
    """Return each test that these jobs failed, with the number of jobs that failed it."""
    excerpts = filter(None, (_excerpt_of(job, fetched) for job in jobs))
    return Counter(name for excerpt in excerpts for name in excerpt.tests.failed)


def _tests_that_pass_everywhere(
    failures_then: Counter[str], pairs: Sequence[_Pair], causes: Sequence[Cause]
) -> list[str]:
    """Return the tests that now pass in every job that failed them, and fail in no other."""
    failing_now = {name for cause in causes for name in cause.finding.tests.failed}
    decided = (each for each in pairs if each.job_view.state in (State.PASSED, State.FAILED))
    passes = Counter(name for each in decided for name in _tests_that_pass_now(each))
    return [
        name for name, count in failures_then.items() if passes[name] == count and name not in failing_now
    ]


def _tests_new_in_any(pairs: Sequence[_Pair], failures_then: Collection[str]) -> tuple[str, ...]:
    """Return the failing tests that their job passed on the last push, and that no job failed then."""
    failing = (each for each in pairs if each.job_view.state is State.FAILED)
    names = (name for each in failing for name in _tests_that_are_new(each))
    return tuple(name for name in dict.fromkeys(names) if name not in failures_then)


def _pairs(
    group: JobGroup,
    runs_then: Mapping[tuple[int, str], Run],
    findings: Mapping[JobKey, Finding],
    fetched: FetchResults,
) -> Iterator[_Pair]:
    """Yield the group's jobs that failed on either push."""
    run = runs_then.get((group.run.workflow_id, group.run.event)) if group.run else None
    jobs_then = dict(with_keys(run.jobs, group.key)) if run else {}
    for job_view in group.job_views if jobs_then else group.failed_or_cancelled:
        then = jobs_then.get(job_view.key)
        was_red = run is not None and run.state is not State.PASSED
        failed_job = then if was_red and then and then.state is State.FAILED else None
        is_counted = job_view.counts and job_view.job.origin is Origin.JOB
        if is_counted and (failed_job or job_view.state is State.FAILED):
            # After a re-run, the same test may have failed in the first attempt.
            had_passed = bool(run and then and then.state is State.PASSED and run.attempt == 1)
            excerpt = _excerpt_of(failed_job, fetched) if failed_job else None
            yield _Pair(job_view, findings.get(job_view.key), failed_job, excerpt, had_passed)


def _ran_all_tests(excerpt: Excerpt | None) -> bool:
    """Return whether a failed log's list of tests is whole, so that one which it lacks has not failed."""
    if excerpt is None or not excerpt.tests.are_all_named or excerpt.tests.not_loaded:
        return False
    if any(test.runner in STOP_AT_FIRST_RED_SUITE for test in excerpt.tests.tests):
        return False
    return not any(step.stopped_early for step in excerpt.failed_steps)


def _fails_in_same_steps(pair: _Pair) -> bool:
    steps_now = pair.job_view.executed_job.failed_step_names
    return pair.failed_job is not None and pair.failed_job.failed_step_names == steps_now


def _tests_that_pass_now(pair: _Pair) -> Collection[str]:
    if pair.excerpt is None or pair.failed_job is None:
        return ()
    if pair.job_view.state is State.PASSED:
        has_skipped_them = pair.job_view.executed_job.skipped_any(pair.failed_job.failed_step_names)
        return () if has_skipped_them else pair.excerpt.tests.names
    if pair.finding and _ran_all_tests(pair.finding.excerpt) and _fails_in_same_steps(pair):
        return pair.excerpt.tests.names - pair.finding.tests.names
    return ()


def _tests_that_are_new(pair: _Pair) -> Collection[str]:
    is_known = pair.had_passed or (_ran_all_tests(pair.excerpt) and _fails_in_same_steps(pair))
    return pair.finding.tests.failed if pair.finding and is_known else ()


def _is_told_by(tests: set[str], pair: _Pair) -> bool:
    """Return whether these tests are all that the job fails, or all that it failed if it passes now."""
    source = pair.finding if pair.job_view.state is State.FAILED else pair.excerpt
    return source is not None and bool(source.tests.names) and source.tests.names <= tests


def _fails_differently(pair: _Pair) -> bool:
    now, then = pair.finding.excerpt if pair.finding else None, pair.excerpt
    if now is None or then is None:
        return False
    if now.tests.names or then.tests.names:
        return now.tests.names.isdisjoint(then.tests.names)
    return bool(now.signature and then.signature) and now.signature != then.signature

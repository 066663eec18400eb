"""Finds the tests and jobs that failed and then passed on one commit, on any branch."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

from ciwatch.blame.evidence import PastResult
from ciwatch.checks.timing import job_seconds
from ciwatch.history.failures import only_relays_failure
from ciwatch.history.records import Missing, Records
from ciwatch.history.results import job_label, maybe_timed_out, results_of
from ciwatch.model.failed_tests import FailedTest, FailedTests, Outcome
from ciwatch.model.identity import JobKey
from ciwatch.model.runs import Job, Origin, Run
from ciwatch.model.state import State
from ciwatch.model.values import Value

# So many tests that fail at once have one cause between them, so their job is listed in their place.
MANY_TESTS = 5
# Runs of other events, such as a comment's, may check out other code each time.
_EVENTS = ("push", "schedule", "merge_group", "pull_request", "pull_request_target")


class FlakyFailure(Value):
    """One failure of a test or a job that was followed by a pass."""

    result: PastResult
    # None where the job is listed: no test is named, or many are.
    test: FailedTest | None = None
    # Its share of the failed job's time. It is 0 where the test runner retried the test by itself.
    lost_seconds: float = 0

    @property
    def job_label(self) -> str:
        return job_label(self.result.run.workflow, self.result.job.name)

    @property
    def time(self) -> float:
        return self.result.job.completed_at or self.result.run.created_at or 0


class Flake(Value):
    """A test or a job that flakes."""

    name: str
    is_test: bool
    # Newest first.
    failures: tuple[FlakyFailure, ...]
    # The number of runs of its workflows.
    runs: int

    @property
    def times(self) -> int:
        """The number of commits on which it failed and then passed."""
        return len({each.result.run.sha for each in self.failures})

    @property
    def jobs(self) -> list[str]:
        return [label for label, _ in Counter(each.job_label for each in self.failures).most_common()]

    @property
    def lost_seconds(self) -> float:
        return sum(each.lost_seconds for each in self.failures)


def find_flakes(runs: Sequence[Run], records: Records, missing: Missing) -> tuple[Flake, ...]:
    """Return the flakes in these runs, most frequent first, and note in `missing` what may show more."""
    failures = [each for group in _runs_of_same_code(runs) for each in _retried(group, records, missing)]
    failures += _retried_by_the_runner(runs, records)
    by_name: dict[tuple[str, bool], list[FlakyFailure]] = defaultdict(list)
    for failure in sorted(failures, key=lambda each: -each.time):
        by_name[failure.test.name if failure.test else failure.job_label, bool(failure.test)].append(failure)
    run_counts = Counter(run.workflow_id for run in runs)
    flakes = []
    for (name, is_test), members in by_name.items():
        workflow_ids = {each.result.run.workflow_id for each in members}
        flakes.append(Flake(name, is_test, tuple(members), sum(run_counts[each] for each in workflow_ids)))
    return tuple(sorted(flakes, key=lambda flake: (-flake.times, -flake.lost_seconds, flake.name)))


def _runs_of_same_code(runs: Sequence[Run]) -> Iterator[list[Run]]:
    """Yield the runs, oldest first, of each piece of code that was tested again after a failure.

    A pull request's other runs of one commit may have been merged with another base, so each stands alone.
    """
    grouped: dict[Hashable, list[Run]] = defaultdict(list)
    for run in runs:
        if run.event in _EVENTS and (run.completed or run.attempt > 1):
            can_repeat = run.event in ("push", "schedule")
            grouped[(run.workflow_id, run.event, run.branch, run.sha) if can_repeat else run.id].append(run)
    for same_code in grouped.values():
        same_code.sort(key=lambda run: run.started_at or 0)
        retested_ids = {run.id for run in same_code if run.attempt > 1}
        for before, after in pairwise(run for run in same_code if run.state in (State.PASSED, State.FAILED)):
            if before.state is State.FAILED and after.state is State.PASSED:
                retested_ids |= {before.id, after.id}
        if retested_ids:
            yield [run for run in same_code if run.id in retested_ids]


def _retried(runs: Sequence[Run], records: Records, missing: Missing) -> Iterator[FlakyFailure]:
    """Yield the failures in these runs of the same code that a later execution did not repeat."""
    missing.job_lists |= {run.id: run for run in runs if not run.jobs_loaded}
    executions: dict[JobKey, list[PastResult]] = defaultdict(list)
    for run in runs:
        missing.failures |= {job.id: job for job in _possible_timeouts(run, records)}
        for key, jobs in results_of(run, records.failures).executions.items():
            if records.query.scope.names(run.workflow, key.name):
                ended = (job for job in jobs if job.state in (State.PASSED, State.FAILED))
                executions[key] += [PastResult(run, job) for job in ended if job.origin is Origin.JOB]
    for results in executions.values():
        for position, result in enumerate(results[:-1]):
            if not result.passed:
                yield from _not_repeated(
                    result, [each.job for each in results[position + 1 :]], records, missing
                )


def _possible_timeouts(run: Run, records: Records) -> Iterator[Job]:
    """Yield the cancelled jobs of earlier attempts that may have timed out, and have not been asked about."""
    for attempt in range(1, run.attempt):
        jobs = [job for job in run.jobs if job.attempt == attempt]
        # Beside a failed job, a cancelled one was most likely stopped by fail-fast.
        if not any(job.state is State.FAILED for job in jobs):
            yield from maybe_timed_out(jobs, records.failures)


def _not_repeated(
    result: PastResult, later: Sequence[Job], records: Records, missing: Missing
) -> Iterator[FlakyFailure]:
    job = result.job
    later = [each for each in later if not each.skipped_any(job.failed_step_names)]
    if not later:
        return
    has_passed = any(each.state is State.PASSED for each in later)
    needed = [job] if has_passed else [job, later[-1]]
    if unread := [each for each in needed if each.id not in records.failures]:
        missing.failures |= {each.id: each for each in unread}
        return
    past = records.failures[job.id]
    if only_relays_failure(past):
        return
    tests, seconds = _tests_of(job, records), job_seconds(job, 0) or 0
    if has_passed:
        passed, count = list(tests.failed.values()), tests.named + tests.unnamed
    else:
        # A runner may stop early, so a test is known to have passed only if no new failure came before it.
        again = _tests_of(later[-1], records)
        is_comparable = (
            again.are_all_named and again.names <= tests.names and not _stopped_early(later[-1], records)
        )
        passed = [test for name, test in tests.failed.items() if is_comparable and name not in again.names]
        # The job had to fail anyway.
        count, seconds = len(passed), 0
    if passed and count < MANY_TESTS:
        yield from (FlakyFailure(result, test, seconds / len(passed)) for test in passed)
    elif passed or has_passed:
        yield FlakyFailure(result, None, seconds)


def _retried_by_the_runner(runs: Sequence[Run], records: Records) -> Iterator[FlakyFailure]:
    """Yield the tests that passed when their runner retried them, in the logs that were read anyway."""
    logged = {job_id: past.excerpt.tests for job_id, past in records.failures.items() if past.excerpt}
    logged |= {earlier_id: each.earlier_tests for (_, earlier_id), each in records.differences.items()}
    for run in runs:
        for job in run.jobs:
            if job.id in logged and records.query.scope.names(run.workflow, job.name):
                retried = [test for test in logged[job.id].tests if test.outcome is Outcome.FLAKY]
                tests = [None] if len(retried) >= MANY_TESTS else retried
                yield from (FlakyFailure(PastResult(run, job), test) for test in tests)


def _stopped_early(job: Job, records: Records) -> bool:
    excerpt = records.failures[job.id].excerpt
    return excerpt is not None and any(step.stopped_early for step in excerpt.failed_steps)


def _tests_of(job: Job, records: Records) -> FailedTests:
    excerpt = records.failures[job.id].excerpt
    return excerpt.tests if excerpt else FailedTests()

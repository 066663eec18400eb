"""Finds where each present failure of a branch began, and which commits may have caused it.

A commit is cleared only by a run in which that very failure is shown to be absent. Whatever is not known
widens the list of suspects, or leaves it empty.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cache, partial
from itertools import takewhile

from ciwatch.blame.evidence import PastResult
from ciwatch.history.commits import shas_between
from ciwatch.history.failures import (
    Evidence,
    FailureKind,
    TrackedFailure,
    evidence_of,
    has_failure,
    only_relays_failure,
    outage_of,
    tracked_failures_of,
)
from ciwatch.history.flakes import Flake
from ciwatch.history.records import Missing, Records
from ciwatch.history.results import WORKFLOW_ERROR, RunResults, WorkflowResults, job_label
from ciwatch.history.streaks import Streak, StreakStart, red_jobs, streak_from
from ciwatch.model.branches import BranchCommit
from ciwatch.model.changes import Change
from ciwatch.model.identity import JobKey
from ciwatch.model.runs import Job, Origin
from ciwatch.model.state import State
from ciwatch.model.values import Value, replace

# Logs are bisected to find where a failure began. For the first job that has it, the logs that bisection
# skips are read too, since it may have been fixed and broken again: this many at once, and the rest after.
_LOGS_READ_AT_ONCE = 20
_OTHER_JOBS_TRIED = 5
_MOST_COMPARISONS = 10
_PULLS_LOOKED_UP = 5
# What is known to flake is taken to be broken once it has failed this many times in a row.
_FAILURES_TO_CALL_FLAKE_BROKEN = 3


class NoSuspectReason(Enum):
    """Why no commit is suspected, though the failure began between two known ones."""

    KNOWN_FLAKE = auto()
    OUTAGE = auto()
    # No step failed and there is no log, as when the runner is lost.
    NO_TRACE = auto()
    # Tests move between shards, and another shard does not show that it lacked this one.
    OTHER_SHARD = auto()
    # Another run or job has had the failure without the commits in question.
    FAILS_WITHOUT_THEM = auto()


class Breakage(Value):
    """One failure that a job of the branch has now, and where it began."""

    workflow: WorkflowResults
    key: JobKey
    failure: TrackedFailure
    latest: PastResult
    # The failures, for any reason, of the job in which it began. It may have moved from there to `key`.
    streak: Streak
    # The oldest of the results that have had this failure ever since, and how many those are.
    first_seen: PastResult
    times_seen: int
    last_good: PastResult | None = None
    # Newest first. Empty where there is no last good result, or no commit has come since that.
    suspects: tuple[BranchCommit, ...] = ()
    why_no_suspect: NoSuspectReason | None = None
    # What the log says of an outage.
    outage: str = ""
    # None while the two logs have not been compared.
    changes: tuple[Change, ...] | None = None
    # Runs or logs that may change the above have not been read.
    has_unread: bool = False

    @property
    def red_since(self) -> PastResult:
        """The job's first failure since it last passed, whatever its reason was."""
        return self.streak.failures[-1]

    @property
    def first_bad(self) -> PastResult | None:
        """Where the failure began, or None if it goes back as far as the history does."""
        has_start = self.streak.start in (StreakStart.PASS, StreakStart.NO_SUCH_JOB)
        return self.first_seen if self.last_good or has_start or self.first_seen != self.red_since else None


class BreakageFinder:
    """Finds the breakages in one set of records, and notes in `missing` what would narrow them."""

    def __init__(
        self,
        records: Records,
        commits: Sequence[BranchCommit],
        workflows: Sequence[WorkflowResults],
        flakes: Sequence[Flake],
        missing: Missing,
    ) -> None:
        self._records = records
        self._commits = commits
        self._workflows = workflows
        self._flakes = {flake.name: flake for flake in flakes}
        self._missing = missing
        self._followed: set[tuple[FailureKind, str]] = set()
        self._compared: set[tuple[int, int]] = set()
        self._suspects = cache(self._commits_between)

    def breakages_of(self, workflow: WorkflowResults) -> Iterator[Breakage]:
        """Yield a breakage for each failure of each of the workflow's jobs that is red now."""
        for number, (key, position) in enumerate(red_jobs(workflow, self._missing)):
            results = workflow.runs[position]
            job = results.failed[key]
            past = self._records.failures.get(job.id)
            is_in_scope = key == WORKFLOW_ERROR or self._records.query.scope.names(workflow.name, key.name)
            if not is_in_scope or (len(results.failed) > 1 and only_relays_failure(past)):
                continue
            for failure in tracked_failures_of(job, past):
                # Until the logs tell the failures apart, the workflow's first red job stands for all.
                is_first = (failure.kind, failure.identity) not in self._followed if past else number == 0
                self._followed.add((failure.kind, failure.identity))
                missing = Missing()
                breakage = self._follow(workflow, key, position, failure, missing, in_full=is_first)
                yield self._with_suspects(replace(breakage, has_unread=bool(missing)))
                self._missing.add(missing)

    def _follow(
        self,
        workflow: WorkflowResults,
        key: JobKey,
        position: int,
        failure: TrackedFailure,
        missing: Missing,
        *,
        in_full: bool,
    ) -> Breakage:
        """Follow a failure back through its job's streak, and on into a job that it has moved from."""
        streak = streak_from(workflow, key, position, failure.steps, missing)
        present, last_good = self._occurrences(failure, streak)
        self._note_logs(failure, streak, present[-1], last_good, missing, in_full=in_full)
        breakage = Breakage(workflow, key, failure, present[0], streak, present[-1], len(present), last_good)
        if moved_from := self._moved_from(breakage, missing):
            earlier = self._follow(workflow, *moved_from, failure, missing, in_full=in_full)
            times_seen = breakage.times_seen + earlier.times_seen
            return replace(earlier, key=key, latest=breakage.latest, times_seen=times_seen)
        if self._may_be_of_other_shard(breakage, missing):
            return replace(breakage, why_no_suspect=NoSuspectReason.OTHER_SHARD)
        if self._fails_without_the_suspects(breakage, missing):
            return replace(breakage, why_no_suspect=NoSuspectReason.FAILS_WITHOUT_THEM)
        return breakage

    def _occurrences(
        self, failure: TrackedFailure, streak: Streak
    ) -> tuple[list[PastResult], PastResult | None]:
        """Return the results that have had the failure without a break, and the last one without it."""
        present: list[PastResult] = []
        failed_with_it: set[frozenset[str]] = set()
        is_unbroken = True
        for result in streak.failures:
            past = self._records.failures.get(result.job.id)
            evidence = evidence_of(failure, result.job, past, failed_with_it)
            if evidence is Evidence.ABSENT:
                return present, result
            if evidence is Evidence.PRESENT:
                if is_unbroken:
                    present.append(result)
                if past and past.excerpt:
                    failed_with_it.add(past.excerpt.tests.names)
            elif evidence is Evidence.OTHER_FAILURE:
                is_unbroken = False
        return present, streak.last_pass

    def _note_logs(
        self,
        failure: TrackedFailure,
        streak: Streak,
        first_seen: PastResult,
        last_good: PastResult | None,
        missing: Missing,
        *,
        in_full: bool,
    ) -> None:
        """Note the logs to read next: the newest, and those that bisect what lies before `first_seen`."""
        jobs = [result.job for result in streak.failures]
        if last_good and last_good.job in jobs:
            jobs = jobs[: jobs.index(last_good.job)]
        newest, oldest = jobs[0], jobs[-1]
        if newest.id not in self._records.failures:
            self._note_failures([newest, oldest, *(jobs[:_LOGS_READ_AT_ONCE] if in_full else ())], missing)
            return
        if failure.kind not in (FailureKind.TEST, FailureKind.ERROR):
            return
        first_position = jobs.index(first_seen.job)
        unread: list[Job] = []
        for job in jobs[first_position + 1 :]:
            past = self._records.failures.get(job.id)
            if past is None:
                unread.append(job)
            elif evidence_of(failure, job, past) is Evidence.OTHER_FAILURE:
                break
        if unread:
            oldest_unread, middle_unread = unread[-1], unread[len(unread) // 2]
            self._note_failures([oldest_unread, middle_unread], missing)
        if in_full:
            self._note_failures(jobs[:_LOGS_READ_AT_ONCE], missing)
            missing.skipped_logs |= self._unread(jobs[:first_position])

    def _note_failures(self, jobs: Sequence[Job], missing: Missing) -> None:
        missing.failures |= self._unread(jobs)

    def _unread(self, jobs: Sequence[Job]) -> dict[int, Job]:
        read = self._records.failures
        return {job.id: job for job in jobs if job.origin is Origin.JOB and job.id not in read}

    def _moved_from(self, breakage: Breakage, missing: Missing) -> tuple[JobKey, int] | None:
        """Return the job and run that had the failure just before, as after a rename or a new sharding."""
        workflow, failure = breakage.workflow, breakage.failure
        if failure.kind not in (FailureKind.TEST, FailureKind.ERROR):
            return None

        def has_it(job: Job | None) -> bool:
            return job is not None and has_failure(job, self._records.failures.get(job.id), failure)

        def may_have_passed_it_on(key: JobKey, results: RunResults) -> bool:
            # In any other job, as on another system, the same test is a failure of its own.
            return workflow.runs[first].lacks(key) or key in results.shards_of(breakage.key)

        position_of = partial(_position_of, workflow)
        first = position_of(breakage.first_seen)
        last = position_of(breakage.last_good) if breakage.last_good else breakage.streak.stopped_at
        failed_after = workflow.runs[first].failed
        for position in range(first + 1, min(last + 1, len(workflow.runs))):
            results = workflow.runs[position]
            failed = {} if results.run.state is State.PASSED else results.failed
            others = {key: job for key, job in failed.items() if may_have_passed_it_on(key, results)}
            no_longer_red = [job for key, job in others.items() if key not in failed_after]
            self._note_failures(no_longer_red[:_OTHER_JOBS_TRIED], missing)
            for key, job in others.items():
                if has_it(job) and not has_it(failed_after.get(key)):
                    return key, position
        return None

    def _may_be_of_other_shard(self, breakage: Breakage, missing: Missing) -> bool:
        """Return whether the test may have been failing, unseen, in another shard of the last good run."""
        failure = breakage.failure
        if breakage.last_good is None or failure.kind not in (FailureKind.TEST, FailureKind.UNEXPLAINED):
            return False
        results = breakage.workflow.runs[_position_of(breakage.workflow, breakage.last_good)]
        shards = (results.executions[key][-1] for key in results.shards_of(breakage.key))
        not_passed = [job for job in shards if job.state is not State.PASSED]
        self._note_failures([job for job in not_passed if job.state is State.FAILED], missing)
        logs = [self._records.failures.get(job.id) for job in not_passed]
        excerpts = [past.excerpt if past else None for past in logs]
        return not all(
            failure.test
            and each
            and each.tests.are_all_named
            and not any(step.stopped_early for step in each.failed_steps)
            for each in excerpts
        )

    def _fails_without_the_suspects(self, breakage: Breakage, missing: Missing) -> bool:
        """Return whether any job had the failure on the last good commit, or since then on an older one."""
        good, failure = breakage.last_good, breakage.failure
        if good is None or failure.kind not in (FailureKind.TEST, FailureKind.ERROR):
            return False
        later_shas = set(takewhile(good.run.sha.__ne__, (commit.sha for commit in self._commits)))
        jobs: list[Job] = []
        for results in (each for workflow in self._workflows for each in workflow.runs):
            run = results.run
            is_recent = run.sha == good.run.sha or (run.started_at or 0) > (good.run.started_at or 0)
            if run.state is State.FAILED and is_recent and run.sha not in later_shas:
                jobs += [job for job in results.failed.values() if job != breakage.first_seen.job]
                if not run.jobs_loaded:
                    missing.job_lists[run.id] = run
        self._note_failures(jobs[:_OTHER_JOBS_TRIED], missing)
        is_same_commit = breakage.first_seen.run.sha == good.run.sha
        return not is_same_commit and any(
            has_failure(job, self._records.failures.get(job.id), failure) for job in jobs
        )

    def _with_suspects(self, breakage: Breakage) -> Breakage:
        first, last_good = breakage.first_seen, breakage.last_good
        self._note_pulls([self._records.commits[first.run.sha]])
        if last_good is None:
            return breakage
        breakage = self._with_reason_for_no_suspect(self._with_changes(breakage, last_good))
        if breakage.why_no_suspect:
            return breakage
        # Where the reason is not known, it may have changed at any time since the job turned red.
        newest = breakage.latest if breakage.failure.kind is FailureKind.UNEXPLAINED else first
        suspects = self._suspects(last_good.run.sha, newest.run.sha)
        self._note_pulls(suspects[:_PULLS_LOOKED_UP])
        return replace(breakage, suspects=suspects)

    def _commits_between(self, good: str, bad: str) -> tuple[BranchCommit, ...]:
        between = shas_between(self._records.commits, good, bad)
        return tuple(commit for commit in self._commits if commit.sha in between)

    def _note_pulls(self, commits: Sequence[BranchCommit]) -> None:
        self._missing.pulls |= {commit.sha: commit for commit in commits if not commit.is_pull_known}

    def _with_changes(self, breakage: Breakage, last_good: PastResult) -> Breakage:
        failed = breakage.first_seen.job
        pair = (failed.id, last_good.job.id)
        if differences := self._records.differences.get(pair):
            self._compared.add(pair)
            return replace(breakage, changes=differences.changes)
        past = self._records.failures.get(failed.id)
        if past and past.excerpt and not breakage.has_unread and len(self._compared) < _MOST_COMPARISONS:
            self._compared.add(pair)
            self._missing.differences[pair] = (failed, last_good.job)
        return breakage

    def _with_reason_for_no_suspect(self, breakage: Breakage) -> Breakage:
        failure, past = breakage.failure, self._records.failures.get(breakage.first_seen.job.id)
        if failure.kind is FailureKind.UNEXPLAINED and not failure.steps:
            return replace(breakage, why_no_suspect=NoSuspectReason.NO_TRACE)
        if outage := outage_of(failure, past):
            return replace(breakage, why_no_suspect=NoSuspectReason.OUTAGE, outage=outage)
        if breakage.times_seen < _FAILURES_TO_CALL_FLAKE_BROKEN and self._is_known_to_flake(breakage):
            return replace(breakage, why_no_suspect=NoSuspectReason.KNOWN_FLAKE)
        return breakage

    def _is_known_to_flake(self, breakage: Breakage) -> bool:
        failure = breakage.failure
        if failure.test:
            return failure.identity in self._flakes
        flake = self._flakes.get(job_label(breakage.workflow.name, breakage.key.name))
        jobs = [each.result.job for each in flake.failures] if flake else []
        return any(has_failure(job, self._records.failures.get(job.id), failure) for job in jobs)


def _position_of(workflow: WorkflowResults, result: PastResult) -> int:
    return next(at for at in workflow.positions[result.run.sha] if workflow.runs[at].run is result.run)

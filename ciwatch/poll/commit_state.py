"""What the poller has learnt about one commit, and what it has reason to ask again."""

from collections.abc import Iterable, Mapping

from msgspec import Struct, field

from ciwatch.checks.series import RunSeries, is_review_by_copilot, is_unrelated_event, run_series
from ciwatch.model.runs import ACTIONS_APP, CheckCounts, Gate, Job, Origin, Run
from ciwatch.model.state import ACTIVE, GREEN, State
from ciwatch.model.values import replace

_PROGRESS = {State.QUEUED: 0, State.BLOCKED: 0, State.RUNNING: 1}
_RECENT_IN_A_SERIES = 4
_SUSPECTS_AT_ONCE = 10


def _progress(job: Job) -> int:
    return 2 if job.conclusion else _PROGRESS.get(job.state, 2)


def _steps_back(job: Job, known: Job) -> bool:
    """Return whether the news would take a job back to an earlier state, as a late answer does.

    A script may reopen its check run, so this holds only for Actions jobs.
    """
    in_order = known.origin is Origin.JOB and known.state is not State.UNKNOWN
    return in_order and _progress(job) < _progress(known)


def _with_output_of(check: Job, job: Job) -> Job:
    """Return the job with the fields that only its check run has."""
    return replace(
        job,
        annotation_count=check.annotation_count,
        app_id=check.app_id,
        title=check.title,
        summary=check.summary,
    )


class TrackedRun(Struct):
    """One run with its jobs, put together from several sources."""

    run: Run
    jobs: dict[int, Job] = field(default_factory=dict)
    gates: tuple[Gate, ...] | None = None
    # A run's own name is its `run-name`, where the workflow sets one.
    workflow_name: str = ""
    # When its jobs were last listed, by the monotonic clock, and whether it had ended by then.
    listed_at: float | None = None
    listed_complete: bool = False
    needs_listing: bool = False
    # Lists of runs come from a search index that can be stale, so the run itself has the last word.
    confirmed: bool = False
    needs_confirming: bool = False
    # Since when neither the list nor the run's own address has had it.
    missing_since: float | None = None
    # Check runs of its suite that its job list has not shown.
    unlisted_checks: dict[int, Job] = field(default_factory=dict)
    _frozen: Run | None = None

    def take_run(self, run: Run, *, confirmed: bool) -> None:
        self.missing_since = None
        if run.attempt < self.run.attempt:
            self.needs_confirming = not confirmed
            return
        if run.attempt == self.run.attempt and self.confirmed and not confirmed:
            self.needs_confirming = self.needs_confirming or run.state is not self.run.state
            return
        if run.attempt > self.run.attempt:
            self.jobs, self.unlisted_checks, self.listed_at, self.listed_complete = {}, {}, None, False
        self.confirmed = confirmed and run.completed
        self.needs_confirming = self.needs_confirming and not confirmed
        self.listed_complete = self.listed_complete and run.completed
        if run != self.run:
            self.run, self._frozen = run, None

    def take_gates(self, gates: tuple[Gate, ...] | None) -> None:
        if gates != self.gates:
            self.gates, self._frozen = gates, None

    def take_workflow_name(self, name: str) -> None:
        if name != self.workflow_name:
            self.workflow_name, self._frozen = name, None

    def take_job(self, job: Job) -> None:
        """Take a job as a job list or its own endpoint gives it."""
        known = self.jobs.get(job.id)
        if known and _steps_back(job, known):
            return
        self._put(_with_output_of(known, job) if known else job)

    def take_check(self, check: Job) -> None:
        known = self.jobs.get(check.id)
        if known is None:
            created = check.started_at if check.state is State.QUEUED else None
            self._put(replace(check, run_id=self.run.id, attempt=self.run.attempt, created_at=created))
            return
        job = _with_output_of(check, known)
        if check.state is not known.state and not _steps_back(check, known):
            job = replace(
                job,
                state=check.state,
                conclusion=check.conclusion,
                started_at=check.started_at,
                completed_at=check.completed_at,
                steps_outdated=known.origin is Origin.JOB and check.state is not State.SKIPPED,
            )
        self._put(job)

    def _put(self, job: Job) -> None:
        self.unlisted_checks.pop(job.id, None)
        if self.jobs.get(job.id) != job:
            self.jobs[job.id], self._frozen = job, None

    def mark_listed(self, at: float, *, complete: bool) -> None:
        if self.listed_at is None:
            self._frozen = None
        self.listed_at, self.listed_complete = at, complete

    def frozen(self) -> Run:
        """Return the run as a value. It is the same object until it changes, which saves work downstream."""
        if self._frozen is None:
            jobs = tuple(self.jobs[job_id] for job_id in sorted(self.jobs))
            self._frozen = replace(
                self.run,
                workflow=self.workflow_name or self.run.workflow,
                jobs=jobs,
                jobs_loaded=self.listed_at is not None,
                gates=self.gates,
            )
        return self._frozen


class CommitState:
    """One commit's runs, check runs and statuses. The "feed" is its list of check runs."""

    def __init__(self, sha: str) -> None:
        self.sha = sha
        self.runs: dict[int, TrackedRun] = {}
        self.feed: dict[int, Job] = {}
        # Runs that only the check runs have told us of.
        self.unlisted_runs: set[int] = set()
        # The list of runs passes its limit, so most check runs are of runs that it will never show.
        self.overflows = False
        # Those that GitHub says do not exist, or are of another commit.
        self._absent_runs: set[int] = set()
        self._in_last_feed: set[int] = set()
        self._statuses: dict[str, Job] = {}
        # Check runs of attempts later than a pinned one.
        self.ignored: set[int] = set()
        self._other_checks: tuple[Job, ...] = ()
        self._applied: dict[int, Job] = {}

    def take_run(self, run: Run, *, confirmed: bool = False) -> None:
        self.unlisted_runs.discard(run.id)
        if run.sha == self.sha:
            self._absent_runs.discard(run.id)
            self.runs.setdefault(run.id, TrackedRun(run)).take_run(run, confirmed=confirmed)
        elif run.id not in self.runs:
            self._absent_runs.add(run.id)

    def take_run_list(self, runs: Iterable[Run]) -> set[int]:
        listed = set()
        for run in runs:
            self.take_run(run)
            listed.add(run.id)
        for tracked in self.followed():
            tracked.needs_confirming = tracked.needs_confirming or tracked.run.id not in listed
        return listed

    def drop_run(self, run_id: int) -> None:
        self.runs.pop(run_id, None)
        self.unlisted_runs.discard(run_id)
        self._absent_runs.add(run_id)

    def followed(self) -> list[TrackedRun]:
        """Return the runs whose jobs may decide, or are shown."""
        return [self.runs[run.id] for series in self._series() for run in series.contributors]

    def minor_run_ids(self) -> set[int]:
        """Return the followed runs that are unlikely to matter: they decide nothing, or are old."""
        all_series = self._series()
        has_own = not all(is_unrelated_event(series.run) for series in all_series)
        return {
            run.id
            for series in all_series
            for run in series.contributors[
                0 if has_own and is_unrelated_event(series.run) else _RECENT_IN_A_SERIES :
            ]
        }

    def _series(self) -> list[RunSeries]:
        return run_series(each.frozen() for each in self.runs.values())

    def take_feed(self, checks: Iterable[Job]) -> None:
        # Check runs are never deleted one by one, so one that a shifting page hid is kept.
        by_id = {check.id: check for check in checks}
        self.feed.update(by_id)
        self._in_last_feed = set(by_id)

    def take_statuses(self, statuses: Iterable[Job]) -> None:
        """Keep the latest status of each name. GitHub ignores the case of the name."""
        for status in statuses:
            known = self._statuses.get(status.name.casefold())
            if known is None or known.id <= status.id:
                self._statuses[status.name.casefold()] = status

    def apply_feed(self) -> None:
        """Hand each check run to its run, and keep the rest as other checks."""
        followed = {each.run.id for each in self.followed()}
        of_runs, others, of_unlisted_runs = self._sort_feed()
        for tracked, check in of_runs:
            if check.id not in tracked.jobs and tracked.run.id in followed and check.id not in self.ignored:
                _add_unlisted_check(tracked, check)
        if self.overflows:
            unrelated = {check.name for tracked, check in of_runs if is_unrelated_event(tracked.run)}
            of_unlisted_runs = _suspects(of_unlisted_runs, unrelated)
        self.unlisted_runs = {check.run_id for check in of_unlisted_runs if check.run_id}
        jobs = (job for each in self.runs.values() for job in each.jobs.values())
        posted = [job for job in jobs if job.origin is Origin.CHECK and job.id not in self.feed]
        self._other_checks = _latest_of_each([*others, *posted])

    def _sort_feed(self) -> tuple[list[tuple[TrackedRun, Job]], list[Job], list[Job]]:
        """Update the known jobs from their check runs, and sort the check runs into three lists.

        They are the jobs of known runs, the other checks, and the jobs of runs that are not listed.
        """
        by_suite = {each.run.suite_id: each for each in self.runs.values() if each.run.suite_id}
        # Where no check run links to a job's page, a job's differs from a script's only in having no output.
        has_job_pages = any(check.origin is Origin.JOB for check in self.feed.values())
        of_runs, others, of_unlisted_runs = [], [], []
        for check in self.feed.values():
            tracked = self._run_of(check, by_suite)
            if tracked and check.id in tracked.jobs and self._applied.get(check.id) is not check:
                self._applied[check.id] = check
                tracked.take_check(check)
            is_job = check.origin is Origin.JOB or not (has_job_pages or check.title or check.summary)
            if tracked and is_job:
                of_runs.append((tracked, check))
            elif check.run_id and check.run_id not in self._absent_runs:
                of_unlisted_runs.append(check)
            elif not check.run_id or check.id in self._in_last_feed:
                others.append(check)
        return of_runs, others, of_unlisted_runs

    def _run_of(self, check: Job, by_suite: Mapping[int, TrackedRun]) -> TrackedRun | None:
        if check.app != ACTIONS_APP:
            return None
        return self.runs.get(check.run_id or 0) or by_suite.get(check.suite_id or 0)

    def checks(self) -> tuple[Job, ...]:
        return tuple(
            sorted(
                (*self._other_checks, *self._statuses.values()),
                key=lambda each: (each.name, each.app, each.id),
            )
        )

    def counts(self) -> CheckCounts:
        """Count what is not green as GitHub's rollup does, over every status and check run but Copilot's."""
        checks = (*self.feed.values(), *self._statuses.values())
        reviews = {run_id for run_id, tracked in self.runs.items() if is_review_by_copilot(tracked.run)}
        not_green = [each for each in checks if each.state not in GREEN and each.run_id not in reviews]
        # Only a check run that has ended has a conclusion. A pending status has one too.
        unfinished = sum(each.state in ACTIVE or not each.conclusion for each in not_green)
        return CheckCounts(len(not_green) - unfinished, unfinished)

    def find_job(self, job_id: int) -> tuple[TrackedRun, Job] | None:
        return next(((each, each.jobs[job_id]) for each in self.runs.values() if job_id in each.jobs), None)


def _suspects(checks: Iterable[Job], unrelated_names: set[str]) -> list[Job]:
    """Return one check run for each name that is not green, and that no schedule or the like accounts for."""
    by_name = {
        each.name: each for each in checks if each.state not in GREEN and each.name not in unrelated_names
    }
    return list(by_name.values())[:_SUSPECTS_AT_ONCE]


def _latest_of_each(checks: Iterable[Job]) -> tuple[Job, ...]:
    def identity(check: Job) -> tuple[str, int | None, str]:
        # Scripts post into whichever suite of Actions comes first, even one that decides nothing.
        by_script = check.app == ACTIONS_APP and check.origin is Origin.CHECK
        return check.app, None if by_script else check.suite_id, check.name

    return tuple({identity(check): check for check in sorted(checks, key=lambda check: check.id)}.values())


def _add_unlisted_check(tracked: TrackedRun, check: Job) -> None:
    """Add a check run that the run's job list has not shown: a new job, or one of another attempt."""
    run = tracked.run
    if run.attempt > 1 and (check.started_at or 0) < (run.started_at or 0):
        return
    if run.attempt == 1 and not run.completed and check.origin is Origin.JOB:
        tracked.take_check(check)
    else:
        tracked.unlisted_checks[check.id] = check

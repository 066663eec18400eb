"""One poll of one commit. Check runs are the change feed, and job lists the fallback."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from ciwatch.github.api import Api
from ciwatch.github.connection import MAX_IN_FLIGHT
from ciwatch.model.errors import CiwatchError, ForbiddenError, NotFoundError, TooLargeError, TransientError
from ciwatch.model.runs import Origin
from ciwatch.model.snapshot import CHECKS, JOBS, RUNS, STATUSES
from ciwatch.model.state import ENDED, GREEN, State
from ciwatch.model.subject import Subject
from ciwatch.model.tasks import gather
from ciwatch.poll.commit_state import CommitState, TrackedRun
from ciwatch.poll.mode import PollMode
from ciwatch.poll.run_list import list_runs
from ciwatch.poll.sources import Sources

_RELIST_PAUSE = 20.0
_DELETED_AFTER = 60.0
_FEW_RUNS = 4
# Without a token, listing the jobs of more runs than this would use up too much of the hour.
_RUNS_LISTED_ANONYMOUSLY = 6
# Each run costs a job list and a confirmation, and GitHub's secondary limit punishes a burst.
_RUNS_LISTED_AT_MOST = 100
# Past this many failed jobs with unknown steps, the run's job list is the cheaper way to get them.
_JOBS_FETCHED_SINGLY = 3
# The check runs' pages show every job sooner than the job lists do, so some connections are left to them.
_JOB_LISTS_AT_ONCE = MAX_IN_FLIGHT - 3
# For so many seconds the first screen waits for the jobs of every run, so that it is drawn once and whole.
_WAIT_FOR_ALL_JOBS = 0.8

_Errors = dict[int, CiwatchError]


class CommitReader:
    """Polls one commit's runs, jobs, check runs and statuses into its `commit_state`."""

    def __init__(
        self,
        api: Api,
        subject: Subject,
        on_progress: Callable[[], None],
        sources: Sources,
        workflow_names: dict[int, str],
    ) -> None:
        self._api = api
        self._clock = api.session.clock
        self._publish_progress = on_progress
        self._waits_for_all_jobs = True
        self._has_feed_answered = False
        self._mode = PollMode.FULL
        self._pinned, self._pinned_attempt = subject.run_id, subject.attempt
        self._listed_runs: set[int] = set()
        self.commit_state = CommitState(subject.sha)
        self.sources = sources
        self._subject = subject
        self._workflow_names = workflow_names
        self._minor_runs: set[int] = set()
        self._job_list_slots = asyncio.Semaphore(_JOB_LISTS_AT_ONCE)

    def _on_progress(self) -> None:
        if self._waits_for_all_jobs and self._has_feed_answered:
            self._waits_for_all_jobs = not all(each.jobs for each in self.commit_state.followed())
        if not self._waits_for_all_jobs:
            self._publish_progress()

    async def _stop_waiting_for_all_jobs(self) -> None:
        await self._clock.sleep(_WAIT_FOR_ALL_JOBS)
        self._waits_for_all_jobs = False
        self._publish_progress()

    def _choose_mode(self) -> PollMode:
        session, runs = self._api.session, len(self.commit_state.followed())
        if self._api.client.low_priority:
            return PollMode.BACKGROUND
        if runs > _RUNS_LISTED_AT_MOST or isinstance(self.sources.failing.get(RUNS), TooLargeError):
            return PollMode.SAVING
        if session.anonymous:
            return PollMode.ANONYMOUS
        return PollMode.FULL if session.quota.allows_full_poll(runs) else PollMode.SAVING

    def _set_mode(self, mode: PollMode) -> None:
        if self._mode is PollMode.BACKGROUND and mode is not PollMode.BACKGROUND:
            # Check runs have stood in for the job lists, and have no steps, runners or queue times.
            for tracked in self.commit_state.followed():
                tracked.needs_listing = True
        self._mode = mode

    async def poll(self) -> None:
        timer = asyncio.create_task(self._stop_waiting_for_all_jobs())
        try:
            await self._poll()
        finally:
            timer.cancel()

    async def _poll(self) -> None:
        began = self._clock.monotonic()
        errors: _Errors = {}

        async def runs_then_jobs() -> None:
            await self.sources.read_source(RUNS, self._read_runs)
            self._set_mode(self._choose_mode())
            self._minor_runs = self.commit_state.minor_run_ids()
            if self.commit_state.runs:
                if self._waits_for_all_jobs:
                    self.commit_state.apply_feed()
                self._on_progress()
            # The first job lists need not wait for the check runs.
            await self._follow_up(
                began, errors, lambda each: each.listed_at is None and not self._feed_replaces_list(each)
            )

        reads = [runs_then_jobs()]
        if CHECKS not in self.sources.unreadable:
            reads.append(self.sources.read_source(CHECKS, self._read_feed, (ForbiddenError,)))
        if STATUSES not in self.sources.unreadable and not self._pinned:
            reads.append(self.sources.read_source(STATUSES, self._read_statuses, (ForbiddenError,)))
        await gather(reads)
        self.commit_state.apply_feed()
        await self._discover_runs(errors)
        await self._follow_up(began, errors, lambda each: each.run.id not in errors)
        self.commit_state.apply_feed()
        for each in self.commit_state.runs.values():
            may_be_a_title = each.run.workflow == each.run.title
            each.take_workflow_name(
                self._workflow_names.get(each.run.workflow_id, "") if may_be_a_title else ""
            )
        self.sources.record(JOBS, next(iter(errors.values()), None))
        if not errors and self._is_catching_up():
            self.sources.mark_unread(JOBS)

    def _is_catching_up(self) -> bool:
        """Return whether a run or a job is known to be missing, so that the rest is not the whole."""
        unlisted = bool(self.commit_state.unlisted_runs) and not self._pinned
        return unlisted or any(
            each.listed_at is None
            or (each.run.completed and (each.needs_confirming or bool(each.unlisted_checks)))
            for each in self.commit_state.followed()
        )

    async def _read_runs(self) -> CiwatchError | None:
        if self._pinned:
            try:
                self.commit_state.take_run(
                    await self._api.run(self._pinned, self._pinned_attempt), confirmed=True
                )
            except NotFoundError:
                return NotFoundError(f"Run {self._pinned} has been deleted; watch its pull request instead.")
            return None
        try:
            listing, self.commit_state.overflows = await list_runs(self._api, self._subject)
        except NotFoundError:
            return NotFoundError(
                "GitHub does not show this repository's runs; check the token and that Actions is on."
            )
        self._listed_runs = self.commit_state.take_run_list(listing.items)
        return listing.error

    async def _read_feed(self) -> CiwatchError | None:
        listing = await self._api.checks(self.commit_state.sha)
        self._has_feed_answered = True
        self.commit_state.take_feed(listing.items)
        # The first screen need not wait for the last page of a large run's job list.
        if JOBS not in self.sources.read and RUNS in self.sources.read:
            self.commit_state.apply_feed()
            self._on_progress()
        return listing.error

    async def _read_statuses(self) -> CiwatchError | None:
        listing = await self._api.statuses(self.commit_state.sha)
        self.commit_state.take_statuses(listing.items)
        return listing.error

    async def _discover_runs(self, errors: _Errors) -> None:
        if self.commit_state.unlisted_runs and not self._pinned:
            await gather(
                _recording_error(errors, each, partial(self._confirm, each))
                for each in list(self.commit_state.unlisted_runs)
            )
            self.commit_state.apply_feed()

    async def _confirm(self, run_id: int) -> None:
        try:
            run = await self._api.run(run_id, self._pinned_attempt)
        except NotFoundError:
            if not self._is_deleted(run_id):
                raise TransientError("GitHub does not serve a run that it listed; try again.") from None
            self.commit_state.drop_run(run_id)
            return
        self.commit_state.take_run(run, confirmed=True)

    def _is_deleted(self, run_id: int) -> bool:
        """Return whether a run that answered 404 is gone.

        Forgetting a red run turns the verdict green, so the list of runs must agree for a while.
        """
        if run_id in self._listed_runs or RUNS not in self.sources.read or self._pinned:
            return False
        tracked, now = self.commit_state.runs.get(run_id), self._clock.monotonic()
        if tracked is None:
            return True
        if tracked.missing_since is None:
            tracked.missing_since = now
        return now - tracked.missing_since >= _DELETED_AFTER

    async def _follow_up(self, began: float, errors: _Errors, is_due: Callable[[TrackedRun], bool]) -> None:
        """Update the runs that are due, in a loop: a deleted or skipped one brings an older one back."""
        done: set[int] = set()
        while due := [
            each for each in self.commit_state.followed() if each.run.id not in done and is_due(each)
        ]:
            done.update(each.run.id for each in due)
            await gather(
                _recording_error(errors, each.run.id, partial(self._update, each, began)) for each in due
            )

    def _feed_replaces_list(self, tracked: TrackedRun) -> bool:
        """Return whether the run's check runs may stand in for its job list."""
        has_few_runs = len(self.commit_state.runs) <= _RUNS_LISTED_ANONYMOUSLY
        reads_lists = self._mode is PollMode.FULL or (self._mode is PollMode.ANONYMOUS and has_few_runs)
        spares_a_list = not reads_lists or self._is_unlikely_to_matter(tracked)
        # A check run that contradicts a green run may be of a re-run that the list of runs has missed.
        is_contradicted = tracked.run.state in GREEN and any(
            each.state not in GREEN for each in tracked.unlisted_checks.values()
        )
        return (
            spares_a_list
            and tracked.run.attempt == 1
            and not is_contradicted
            and not self.sources.was_refused(CHECKS)
        )

    def _is_unlikely_to_matter(self, tracked: TrackedRun) -> bool:
        return tracked.run.id in self._minor_runs and tracked.run.state in GREEN and tracked.run.attempt == 1

    async def _update(self, tracked: TrackedRun, began: float) -> None:
        if self._feed_replaces_list(tracked) and tracked.listed_at is None and CHECKS in self.sources.read:
            self._adopt_unlisted_checks(tracked)
            # GitHub lists the check runs of the newest 1,000 runs alone, and a red run must show why.
            is_red = tracked.run.state in (State.FAILED, State.CANCELLED)
            if not is_red or any(job.state not in GREEN for job in tracked.jobs.values()):
                tracked.mark_listed(began, complete=tracked.run.completed)
        if tracked.listed_at is None:
            await self._list_jobs(tracked)
        if tracked.run.id in self.commit_state.runs and self._needs_confirming(tracked):
            await self._confirm(tracked.run.id)
        if tracked.run.id not in self.commit_state.runs:
            return
        if self._needs_listing(tracked, began):
            await self._list_jobs(tracked)
            self._adopt_unlisted_checks(tracked)
        await self._read_failed_steps(tracked)
        await self._read_gates(tracked)
        await self._read_workflow_name(tracked)

    def _needs_confirming(self, tracked: TrackedRun) -> bool:
        if tracked.needs_confirming or (tracked.unlisted_checks and tracked.run.completed):
            return True
        if self._pinned or (self._feed_replaces_list(tracked) and self._is_unlikely_to_matter(tracked)):
            return False
        is_cheap = self._mode is PollMode.SAVING and len(self.commit_state.runs) <= _FEW_RUNS
        if self._mode is not PollMode.FULL and not is_cheap:
            return False
        if tracked.run.completed:
            # Without check runs, nothing else would show a re-run that a stale list hides.
            return not tracked.confirmed or self.sources.was_refused(CHECKS)
        return bool(tracked.jobs) and all(job.ended for job in tracked.jobs.values())

    def _needs_listing(self, tracked: TrackedRun, began: float) -> bool:
        if tracked.listed_at is None or tracked.unlisted_checks or tracked.needs_listing:
            return True
        unfinished = [job for job in tracked.jobs.values() if job.state not in ENDED]
        followed = CHECKS in self.sources.read and all(job.id in self.commit_state.feed for job in unfinished)
        feed_suffices = followed and self._mode is not PollMode.FULL
        is_old = began - tracked.listed_at >= _RELIST_PAUSE
        if tracked.run.completed:
            if not tracked.listed_complete:
                return not feed_suffices
            # The list can lag behind the end of its run.
            return is_old and not followed and any(job.state is State.RUNNING for job in unfinished)
        if tracked.listed_at >= began or feed_suffices or (followed and unfinished):
            return False
        return is_old or self._pages_of_unfinished_runs() <= _FEW_RUNS

    def _pages_of_unfinished_runs(self) -> int:
        return sum(
            1 + len(each.jobs) // 100 for each in self.commit_state.runs.values() if not each.run.completed
        )

    async def _list_jobs(self, tracked: TrackedRun) -> None:
        run = tracked.run
        try:
            # ETags are worth their memory only where the list will be asked for again and again.
            repeated = tracked.listed_at is not None and (tracked.listed_complete or not run.completed)
            async with self._job_list_slots:
                listing = await self._api.jobs(run.id, run.attempt, polled=repeated)
        except NotFoundError:
            await self._confirm(run.id)
            if run.id in self.commit_state.runs:
                raise TransientError("GitHub does not list a run's jobs yet; try again.") from None
            return
        for job in listing.items:
            tracked.take_job(job)
        tracked.needs_listing = listing.error is not None
        tracked.mark_listed(self._clock.monotonic(), complete=run.completed)
        self._on_progress()
        if listing.error:
            raise listing.error

    def _adopt_unlisted_checks(self, tracked: TrackedRun) -> None:
        """Take the check runs as jobs. The run and its list were read later, so they are of this attempt."""
        if self._pinned_attempt:
            self.commit_state.ignored.update(tracked.unlisted_checks)
            tracked.unlisted_checks.clear()
        for check in list(tracked.unlisted_checks.values()):
            tracked.take_check(check)

    async def _read_failed_steps(self, tracked: TrackedRun) -> None:
        failed = [
            job
            for job in tracked.jobs.values()
            if job.steps_outdated and job.state is State.FAILED and job.origin is Origin.JOB
        ]
        if self._mode is not PollMode.FULL or not failed or tracked.run.id in self._minor_runs:
            return
        if len(failed) > _JOBS_FETCHED_SINGLY:
            await self._list_jobs(tracked)
            return
        await gather(self.read_steps(job.id) for job in failed)

    async def read_steps(self, job_id: int) -> None:
        # Steps are a nicety: the job's state comes by other ways.
        with suppress(CiwatchError):
            job = await self._api.job(job_id)
            if known := self.commit_state.find_job(job_id):
                known[0].take_job(job)

    async def _read_gates(self, tracked: TrackedRun) -> None:
        waits = State.BLOCKED in (tracked.run.state, *(job.state for job in tracked.jobs.values()))
        if tracked.run.completed or not waits:
            tracked.take_gates(None)
        elif self._mode is PollMode.FULL or not tracked.gates:
            try:
                tracked.take_gates(await self._api.gates(tracked.run.id))
            except (ForbiddenError, NotFoundError):
                tracked.take_gates(None)

    async def _read_workflow_name(self, tracked: TrackedRun) -> None:
        """Read the workflow's own name where the run's name is its title too, and so may be a `run-name`."""
        run, names = tracked.run, self._workflow_names
        is_affordable = self._mode is PollMode.FULL or len(self.commit_state.runs) <= _RUNS_LISTED_ANONYMOUSLY
        if run.workflow == run.title and run.workflow_id not in names and is_affordable:
            # The other runs of the workflow need not ask as well.
            names[run.workflow_id] = ""
            try:
                names[run.workflow_id] = (await self._api.workflow(run.workflow_id)).name
            except (ForbiddenError, NotFoundError):
                return
            except BaseException:
                del names[run.workflow_id]
                raise


async def _recording_error(errors: _Errors, run_id: int, reading: Callable[[], Awaitable[None]]) -> None:
    """Run the reading and record its error, so that one run's failure does not stop the others."""
    try:
        await reading()
    except CiwatchError as error:
        errors[run_id] = error

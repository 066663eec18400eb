"""The polling service: follows a subject from commit to commit, at a pace that the quota can bear."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from ciwatch.checks.confirmation import (
    awaits_merge_state,
    lacks_pull_request_run,
    may_hide_a_conflict,
    unconfirmed_sources,
)
from ciwatch.checks.series import is_unrelated_event
from ciwatch.github.api import Api
from ciwatch.model.errors import CiwatchError, RefusedError
from ciwatch.model.runs import Job, Origin
from ciwatch.model.scope import Scope
from ciwatch.model.snapshot import CHECKS, HEAD, STATUSES, RateLimitStatus, Snapshot
from ciwatch.model.state import ACTIVE, GREEN, State
from ciwatch.model.subject import Subject
from ciwatch.model.tasks import gather
from ciwatch.model.values import replace
from ciwatch.poll.commit import CommitReader
from ciwatch.poll.head import HeadReader, HeadReading
from ciwatch.poll.rules import RulesReader
from ciwatch.poll.sources import Sources

BUSY_PAUSE = 8.0
IDLE_PAUSE = 25.0
_HURRIED_PAUSE = 2.0
_HURRY_FOR = 30.0
# Runs are listed some seconds after a push, so a commit is not taken for idle at once.
_YOUNG_FOR = 60.0
_RULES_PAUSE = 300.0
_ANONYMOUS_RULES_PAUSE = 1800.0
_STEPS_PAUSE = 5.0
_CURSOR_REST = 0.25
_POLLS_TO_LEARN_OF_A_CONFLICT = 4
_SMALLEST_ANONYMOUS_POLL = 4.0
# What wants a second answer gets it sooner, in a commit's first polls.
_PROMPT_POLLS = 2
_STEPS_SHOWN_SINGLY = 16


class Poller:
    """Polls a subject, and passes each new snapshot to `publish`."""

    def __init__(
        self,
        api: Api,
        subject: Subject,
        publish: Callable[[Snapshot], None],
        *,
        scope: Scope,
        interval: float | None = None,
    ) -> None:
        self._api = api
        self._session = api.session
        self._quota = api.session.quota
        self._clock = api.session.clock
        self._publish = publish
        self._interval = interval
        self._scope = scope
        self._head = HeadReader(api)
        self._rules = RulesReader(api)
        self._workflow_names: dict[int, str] = {}
        self._one_at_a_time = asyncio.Lock()
        self._woken = asyncio.Event()
        self._live_job_changed = asyncio.Event()
        self._live_job: Job | None = None
        self._thorough = False
        self._hurry_until = 0.0
        self._resumes_at: float | None = None
        self._cost = _SMALLEST_ANONYMOUS_POLL if api.session.anonymous else 1.0
        self._sent = 0
        self._begin(subject, Sources())

    def start_over(self, subject: Subject) -> None:
        """Follow another subject. It may be called only before the first poll."""
        self._begin(subject, Sources())

    def _begin(self, subject: Subject, sources: Sources) -> None:
        self._subject, self._sources = subject, sources
        self._reader = CommitReader(
            self._api,
            subject,
            self._on_progress,
            sources,
            self._workflow_names,
        )
        self._rules.start_over()
        self._conflicting_head_sha = ""
        self._is_pull_fresh = self._is_rollup_green = False
        # What the pull request and its checks were when the rules were last confirmed, and when that was.
        self._rules_confirmed: tuple[object, float] | None = None
        self._polls = self._progress = self._publishes_at = 0
        self._checked_at: float | None = None
        self._began = self._clock.monotonic()

    def snapshot(self) -> Snapshot:
        commit_state, sources, session = self._reader.commit_state, self._sources, self._session
        pinned = self._subject.run_id
        return Snapshot(
            subject=self._subject,
            runs=tuple(each.frozen() for each in commit_state.runs.values()),
            checks=() if pinned else commit_state.checks(),
            rules=self._rules.rules,
            read=frozenset(sources.read),
            # For one run, check runs are only the cheaper way to follow its jobs.
            failing={
                name: error for name, error in sources.failing.items() if not (pinned and name == CHECKS)
            },
            unreadable=tuple(sorted(sources.unreadable)),
            conflicting_head_sha=self._conflicting_head_sha,
            crowded=commit_state.overflows,
            scope=self._scope,
            is_pull_fresh=self._is_pull_fresh,
            is_rollup_green=self._is_rollup_green,
            seen_counts=commit_state.counts(),
            polls=self._polls,
            checked_at=self._checked_at,
            rate_limit=RateLimitStatus(
                session.credentials.advice if session.anonymous else "",
                self._quota.remaining,
                self._quota.limit,
                self._resumes_at,
            ),
        )

    def _on_progress(self) -> None:
        # Later polls are published whole, so that no half-read state flickers past.
        if not self._polls:
            self._progress += 1
            # A snapshot after each of a thousand lists would take quadratic time.
            if self._progress >= self._publishes_at:
                self._publishes_at = self._progress + 1 + self._progress // _STEPS_SHOWN_SINGLY
                self._publish(self.snapshot())

    def _publish_between_polls(self) -> None:
        """Publish a snapshot, unless a poll is under way: its state is half read until it publishes."""
        if not self._one_at_a_time.locked():
            self._publish(self.snapshot())

    async def poll(self) -> Snapshot:
        async with self._one_at_a_time:
            sent, charged = self._api.client.sent, self._api.client.charged
            self._quota.poll_interval = 0
            began = self._clock.monotonic()
            thorough, self._thorough = self._thorough, False
            self._is_pull_fresh = self._is_rollup_green = False
            head, *_ = await asyncio.gather(self._read_head(thorough), self._read_commit(thorough))
            if head and head.subject.sha != self._subject.sha:
                # The new head stays unconfirmed until the next poll names it too.
                self._api.client.clear_etags()
                self._begin(head.subject, self._sources.for_next_commit())
                self._publish(self.snapshot())
                await self._read_commit(thorough)
            elif head:
                await self._take_head(head)
                await self._confirm_good_news(head, has_read_rules=thorough or not self._polls)
            self._polls += 1
            if not self._sources.failing:
                # The wall clock may have jumped before this poll's answers gave GitHub's time.
                self._checked_at = self._quota.now() - (self._clock.monotonic() - began)
            if self._polls > 1:
                self._sent = self._api.client.sent - sent
                self._cost = (self._cost + self._api.client.charged - charged) / 2
            snapshot = self.snapshot()
            self._publish(snapshot)
            return snapshot

    async def _read_commit(self, thorough: bool) -> None:
        await gather([self._reader.poll(), self._read_rules(thorough)])

    async def _read_rules(self, force: bool) -> None:
        if branch := self._subject.rules_branch:
            await self._rules.read(branch, self._sources, force=force)

    async def _read_head(self, thorough: bool) -> HeadReading | None:
        if self._subject.run_id:
            return None
        if self._polls and not thorough:
            # Whether it can merge is computed late, and a conflict is why no run starts.
            known = self.snapshot()
            is_young = self._polls < _POLLS_TO_LEARN_OF_A_CONFLICT
            thorough = may_hide_a_conflict(known) or (is_young and lacks_pull_request_run(known))
        try:
            return await self._head.read(self._subject, thorough=thorough)
        except CiwatchError as error:
            self._sources.record(HEAD, error)
            return None

    async def _take_head(self, head: HeadReading) -> None:
        self._sources.mark_unread(HEAD)
        self._subject, self._conflicting_head_sha = head.subject, head.conflicting_sha
        if not self._rules.is_for_branch(head.subject.rules_branch):
            await self._read_rules(force=True)
        if head.confirmed:
            self._sources.record(HEAD, None)

    async def _confirm_good_news(self, head: HeadReading, *, has_read_rules: bool) -> None:
        """Read what only good news needs: the pull request, its rules, and unreadable checks' rollup."""
        if not head.confirmed or not self._may_pass():
            return
        try:
            pull = self._subject.pull
            if pull and pull.is_open:
                # The merge state vouches for unreadable checks only if it is no older than the other results.
                if not head.has_read_pull or self._sources.unreadable:
                    pull = await self._head.read_pull(pull.number)
                if pull.sha != self._subject.sha:
                    self._sources.mark_unread(HEAD)
                    self._thorough = True
                    return
                self._subject, self._is_pull_fresh = replace(self._subject, pull=pull), True
                await self._confirm_rules(has_read_rules)
            if unconfirmed_sources(self.snapshot()) & {CHECKS, STATUSES}:
                with suppress(RefusedError):
                    self._is_rollup_green = await self._api.is_rollup_green(self._subject.sha)
        except CiwatchError as error:
            self._sources.record(HEAD, error)

    def _may_pass(self) -> bool:
        """Return False where it surely neither passes nor may merge. It only saves requests."""
        commit_state = self._reader.commit_state
        if self._sources.failing or not self._scope.is_everything:
            return not self._sources.failing
        own_runs = [each.run for each in commit_state.followed() if not is_unrelated_event(each.run)]
        runs_by_workflow = Counter(run.workflow_id for run in own_runs)
        # Another run of its workflow may make up for a failed one.
        states = {
            run.state for run in own_runs if not run.completed or runs_by_workflow[run.workflow_id] == 1
        }
        states |= {check.state for check in commit_state.checks()}
        return states.isdisjoint(ACTIVE) and (State.FAILED not in states or self._are_failures_optional())

    def _are_failures_optional(self) -> bool:
        rules, known = self._rules.rules, self.snapshot()
        jobs = (*known.checks, *(job for run in known.runs for job in run.jobs))
        passed = {job.name for job in jobs if job.state in GREEN}
        return bool(rules and rules.require_anything and all(each.name in passed for each in rules.checks))

    async def _confirm_rules(self, has_read_rules: bool) -> None:
        """Read the rules again if anything has changed since they were confirmed, or that was long ago."""
        known, now = self.snapshot(), self._clock.monotonic()
        state = known.subject, known.runs, known.checks
        if (
            self._rules_confirmed
            and self._rules_confirmed[0] == state
            and now - self._rules_confirmed[1] < self._rules_pause
        ):
            return
        if not (has_read_rules and self._rules.is_for_branch(self._subject.rules_branch)):
            await self._read_rules(force=True)
        self._rules_confirmed = state, now

    @property
    def _rules_pause(self) -> float:
        return _ANONYMOUS_RULES_PAUSE if self._session.anonymous else _RULES_PAUSE

    async def run(self) -> None:
        """Poll until cancelled, since re-runs and pushes follow a finished run."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._poll_steps())
            while True:
                self._woken.clear()
                began = self._clock.monotonic()
                snapshot = await self.poll()
                await self._wait_for_next_poll(snapshot, self._clock.monotonic() - began)

    async def _wait_for_next_poll(self, snapshot: Snapshot, spent: float) -> None:
        usual = self._usual_pause(snapshot)
        affordable = self._quota.seconds_to_afford(self._cost)
        resumes_at = self._quota.now() + affordable if affordable > max(usual, IDLE_PAUSE) else None
        if resumes_at != self._resumes_at:
            self._resumes_at = resumes_at
            self._publish_between_polls()
        pause = max(usual - spent, affordable, self._interval or 1.0)
        # The monotonic clock may stand still while a laptop sleeps, and the wall clock may be set back.
        deadline, wall_deadline = self._clock.monotonic() + pause, self._clock.now() + pause
        while not self._woken.is_set():
            left = min(deadline - self._clock.monotonic(), wall_deadline - self._clock.now())
            if left < 0.01:
                break
            await self._clock.wait(self._woken, min(left, IDLE_PAUSE))

    def _usual_pause(self, snapshot: Snapshot) -> float:
        now = self._clock.monotonic()
        is_unsettled = snapshot.loading or awaits_merge_state(snapshot)
        if now < self._hurry_until or (is_unsettled and self._polls <= _PROMPT_POLLS):
            return max(_HURRIED_PAUSE, self._quota.seconds_to_spread(self._sent) / 2)
        runs = [each.run for each in self._reader.commit_state.followed()]
        busy = (
            any(each.state in ACTIVE for each in runs)
            or any(each.state in ACTIVE for each in snapshot.checks)
            or bool(snapshot.failing or snapshot.loading)
            or now - self._began < _YOUNG_FOR
        )
        busy_pause = self._interval or BUSY_PAUSE
        is_hurried_by_user = self._interval and self._interval < BUSY_PAUSE
        spread = 0.0 if is_hurried_by_user else self._quota.seconds_to_spread(self._sent)
        return max(busy_pause if busy else max(IDLE_PAUSE, busy_pause), spread, self._quota.poll_interval)

    async def refresh(self) -> None:
        """Poll now and thoroughly, because the user asks for it and may have logged in again."""
        if (self._sources.failing or self._session.anonymous) and await self._session.renew_token():
            self._sources.forget_refusals()
            self._rules.forget_refusals()
        self._session.retry_refused_token()
        self._thorough = True
        self._woken.set()

    def read_pull_next(self) -> None:
        """Have the next poll read the pull request itself, and the rules."""
        self._thorough = True

    def hurry(self, *, on: bool = True) -> None:
        """Poll fast for a while, so that the effect of a write shows promptly, or stop doing so."""
        self._hurry_until = self._clock.monotonic() + _HURRY_FOR if on else 0.0
        if on:
            self._woken.set()

    def follow_steps(self, job: Job | None) -> None:
        """Keep this job's steps up to date, since they are on screen."""
        before, self._live_job = self._live_job, job
        if (before and (before.id, before.state)) != (job and (job.id, job.state)):
            self._live_job_changed.set()

    async def _poll_steps(self) -> None:
        while True:
            await self._live_job_changed.wait()
            while self._live_job_changed.is_set():
                self._live_job_changed.clear()
                await self._clock.sleep(_CURSOR_REST)
            while not self._live_job_changed.is_set() and self._wants_steps():
                await self._reader.read_steps(self._live_job.id if self._live_job else 0)
                self._publish_between_polls()
                pause = max(_STEPS_PAUSE, self._interval or 0, 4 * self._quota.seconds_to_afford(1))
                await self._clock.wait(self._live_job_changed, pause)

    def _wants_steps(self) -> bool:
        known = self._reader.commit_state.find_job(self._live_job.id) if self._live_job else None
        if (
            not known
            or known[1].origin is not Origin.JOB
            or not self._quota.allows_following_steps(self._cost)
        ):
            return False
        tracked, job = known
        live = job.state is State.RUNNING and not tracked.run.completed and not self._session.anonymous
        return live or (job.steps_outdated and job.state is not State.QUEUED)

"""The polling service: follows a subject from commit to commit, at a pace that the quota can bear."""

import asyncio
from collections.abc import Callable, Iterable
from functools import partial

from ciwatch.github.api import Api
from ciwatch.github.paging import gather
from ciwatch.model.clock import Clock
from ciwatch.model.runs import Origin
from ciwatch.model.snapshot import CHECKS, HEAD, JOBS, RULES, Allowance, Snapshot
from ciwatch.model.state import ACTIVE, State
from ciwatch.model.subject import Requirement, Subject
from ciwatch.poll.commit import CommitReader
from ciwatch.poll.head import HeadReader
from ciwatch.poll.rules import read_rules

BUSY_PAUSE = 8.0
IDLE_PAUSE = 25.0
_HURRIED_PAUSE = 2.0
_HURRY_FOR = 30.0
# Runs are listed some seconds after a push, so a commit is not taken for idle at once.
_YOUNG_FOR = 60.0
_STEPS_PAUSE = 5.0
_CURSOR_REST = 0.25
# 304s count here too, since GitHub's secondary limit may count them.
_REQUESTS_A_MINUTE = 80
_POLLS_TO_LEARN_OF_A_CONFLICT = 4
_SMALLEST_ANONYMOUS_POLL = 4.0


class Poller:
    def __init__(
        self,
        api: Api,
        subject: Subject,
        clock: Clock,
        publish: Callable[[Snapshot], None],
        *,
        interval: float | None = None,
        glance: bool = False,
    ) -> None:
        self._api = api
        self._quota = api.client.quota
        self._clock = clock
        self._publish = publish
        self._interval = interval
        self._glance = glance
        self._head = HeadReader(api, clock)
        self._one_at_a_time = asyncio.Lock()
        self._woken = asyncio.Event()
        self._focus_moved = asyncio.Event()
        self._focus: int | None = None
        self._thorough = False
        self._hurry_until = 0.0
        self._resumes_at: float | None = None
        self._cost = _SMALLEST_ANONYMOUS_POLL if api.client.anonymous else 1.0
        self._sent = 0
        self._begin(subject)

    def _begin(self, subject: Subject, ever_read: Iterable[str] = ()) -> None:
        self._subject = subject
        self._reader = CommitReader(
            self._api, subject, self._clock, self._progressed, glance=self._glance, ever_read=ever_read
        )
        self._requirements: frozenset[Requirement] | None = None
        self._rules_of: str | None = None
        self._polls = 0
        self._checked_at: float | None = None
        self._began = self._clock.monotonic()

    @property
    def _ruling_branch(self) -> str | None:
        """The branch whose required checks count. One run on its own answers to none."""
        pull = self._subject.pull
        return pull.base_branch if pull and not self._subject.run_id else None

    @property
    def _has_unread_rules(self) -> bool:
        return self._ruling_branch not in (None, self._rules_of)

    def snapshot(self) -> Snapshot:
        reader, pinned, client = self._reader, self._subject.run_id, self._api.client
        sources = reader.sources
        loading = set(sources.loading)
        if reader.is_catching_up():
            loading.add(JOBS)
        if self._has_unread_rules and RULES not in sources.failing:
            loading.add(RULES)
        return Snapshot(
            subject=self._subject,
            runs=tuple(each.frozen() for each in reader.ledger.runs.values()),
            checks=() if pinned else reader.ledger.checks(),
            requirements=self._requirements,
            loading=frozenset(loading),
            # For one run, check runs are only the cheaper way to follow its jobs.
            failing={
                name: error for name, error in sources.failing.items() if not (pinned and name == CHECKS)
            },
            unreadable=tuple(sorted(sources.unreadable)),
            polls=self._polls,
            checked_at=self._checked_at,
            allowance=Allowance(
                client.credentials.advice if client.anonymous else "",
                self._quota.remaining,
                self._quota.limit,
                self._resumes_at,
            ),
        )

    def _progressed(self) -> None:
        # Later polls are published whole, so that no half-read state flickers past.
        if not self._polls:
            self._publish(self.snapshot())

    async def poll(self) -> Snapshot:
        async with self._one_at_a_time:
            sent, charged = self._quota.sent, self._quota.charged
            self._quota.poll_interval = 0
            while (moved := await self._poll_commit()) is not None:
                self._api.client.forget()
                self._begin(moved, self._reader.sources.ever_read)
                self._publish(self.snapshot())
            if self._polls > 1:
                self._sent = self._quota.sent - sent
                self._cost = (self._cost + self._quota.charged - charged) / 2
            snapshot = self.snapshot()
            self._publish(snapshot)
            return snapshot

    async def _poll_commit(self) -> Subject | None:
        """The new subject, if there has been a push."""
        sources, subject, began = self._reader.sources, self._subject, self._clock.now()
        latest = subject
        thorough, self._thorough = self._thorough, False

        async def read_head() -> None:
            nonlocal latest
            # Whether it can merge is computed late, and a conflict is why no run starts.
            silent = not self._reader.ledger.runs and self._polls < _POLLS_TO_LEARN_OF_A_CONFLICT
            latest = await self._head.read(subject, thorough=thorough or silent)

        reads = [self._reader.poll()]
        if self._polls and HEAD not in sources.unreadable:
            reads.append(sources.read(HEAD, read_head, optional=True))
        if self._ruling_branch and (thorough or self._has_unread_rules or RULES in sources.failing):
            reads.append(sources.read(RULES, partial(self._read_rules, self._ruling_branch)))
        await gather(reads)
        if latest.sha != subject.sha:
            return latest
        self._subject = latest
        self._polls += 1
        if not sources.failing:
            self._checked_at = began + self._quota.skew
        return None

    async def _read_rules(self, branch: str) -> None:
        self._requirements, whole = await read_rules(self._api, branch)
        self._rules_of = branch
        if whole:
            self._reader.sources.unreadable.discard(RULES)
        else:
            self._reader.sources.unreadable.add(RULES)

    async def run(self) -> None:
        """Never ends: re-runs and pushes follow a finished run."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._follow_steps())
            while True:
                self._woken.clear()
                began = self._clock.monotonic()
                snapshot = await self.poll()
                await self._rest(snapshot, self._clock.monotonic() - began)

    async def _rest(self, snapshot: Snapshot, spent: float) -> None:
        usual = self._usual_pause(snapshot)
        affordable = self._quota.seconds_to_afford(self._cost)
        resumes_at = self._quota.now() + affordable if affordable > max(usual, IDLE_PAUSE) else None
        if resumes_at != self._resumes_at:
            self._resumes_at = resumes_at
            self._publish(self.snapshot())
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
        if now < self._hurry_until:
            return max(_HURRIED_PAUSE, self._sent * 30 / _REQUESTS_A_MINUTE)
        runs = [each.run for each in self._reader.ledger.standing()]
        busy = (
            any(each.state in ACTIVE for each in runs)
            or any(each.state in ACTIVE for each in snapshot.checks)
            or bool(snapshot.failing or snapshot.loading)
            or now - self._began < _YOUNG_FOR
        )
        busy_pause = self._interval or BUSY_PAUSE
        crowded = (
            0.0 if self._interval and self._interval < BUSY_PAUSE else self._sent * 60 / _REQUESTS_A_MINUTE
        )
        return max(busy_pause if busy else max(IDLE_PAUSE, busy_pause), crowded, self._quota.poll_interval)

    async def refresh(self) -> None:
        """The user asks for it, perhaps having logged in again."""
        client = self._api.client
        if (self._reader.sources.failing or client.anonymous) and await client.renew_token():
            self._reader.sources.unreadable.clear()
            self._rules_of = None
        client.retry_refused_token()
        self._thorough = True
        self._woken.set()

    def hurry(self, *, on: bool = True) -> None:
        """An order was sent, and its effect should show promptly."""
        self._hurry_until = self._clock.monotonic() + _HURRY_FOR if on else 0.0
        if on:
            self._woken.set()

    def focus(self, job_id: int | None) -> None:
        """The job whose steps are on screen."""
        self._focus = job_id
        self._focus_moved.set()

    async def _follow_steps(self) -> None:
        while True:
            await self._focus_moved.wait()
            while self._focus_moved.is_set():
                self._focus_moved.clear()
                await self._clock.sleep(_CURSOR_REST)
            while not self._focus_moved.is_set() and self._wants_steps():
                await self._reader.read_steps(self._focus or 0)
                # A poll under way has a half-read state, and will publish these steps with the whole.
                if not self._one_at_a_time.locked():
                    self._publish(self.snapshot())
                pause = max(_STEPS_PAUSE, self._interval or 0, 4 * self._quota.seconds_to_afford(1))
                await self._clock.wait(self._focus_moved, pause)

    def _wants_steps(self) -> bool:
        known = self._reader.ledger.find_job(self._focus) if self._focus else None
        if not known or known[1].origin is not Origin.JOB or self._quota.spendable() < 2 * self._cost:
            return False
        tracked, job = known
        live = job.state is State.RUNNING and not tracked.run.completed and not self._api.client.anonymous
        return live or (job.steps_outdated and job.state is not State.QUEUED)

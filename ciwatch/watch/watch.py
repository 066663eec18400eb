"""One target's life: joins polling, look-ups and orders, and yields each board."""

import asyncio
import math
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Hashable,
    Iterable,
    Mapping,
    Sequence,
)
from functools import reduce
from itertools import chain, repeat
from operator import or_
from pathlib import Path
from typing import Any, Self
from weakref import WeakSet

from ciwatch.actions.dispatcher import Dispatcher, OutdatedWriteError, WriteOutcome
from ciwatch.actions.writes import WriteRequest
from ciwatch.checks.groups import JobView
from ciwatch.fetch import plans
from ciwatch.fetch.interest import Subscription
from ciwatch.fetch.query import AnyQuery, FetchContext, Lifetime, Query
from ciwatch.fetch.queue import LookupQueue
from ciwatch.github.download import SavedArtifact, save_artifact
from ciwatch.model.clock import Clock
from ciwatch.model.errors import AuthError, NotFoundError, TransientError, UsageError
from ciwatch.model.fetched import K, V
from ciwatch.model.runs import Artifact, CheckCounts
from ciwatch.model.scope import Scope
from ciwatch.model.snapshot import RUNS, Push, Snapshot
from ciwatch.model.state import Verdict
from ciwatch.model.subject import Repository, Subject
from ciwatch.model.topics import MERGE_FACTS
from ciwatch.model.values import Value, field, replace
from ciwatch.poll.poller import Poller
from ciwatch.poll.sources import REFUSALS_TO_BELIEVE
from ciwatch.triage.board import Board, assess
from ciwatch.watch.searching import LogSearch
from ciwatch.watch.snapshot_cache import SnapshotCache

_FINDING_PAUSES = (1.0, 2.0, 4.0, 8.0)
# A pass that nothing confirms expires after this many seconds. Without a token, polls are minutes apart.
_PASS_LASTS = 180.0
_ANONYMOUS_PASS_LASTS = 1200.0


class Options(Value):
    interval: float | None = None
    read_only: bool = False
    scope: Scope = field(default_factory=Scope)


class Watch:
    """While it is open it polls by itself. Behind a row of the inbox it polls when told, and cheaply."""

    def __init__(
        self,
        subject: Subject,
        context: FetchContext,
        clock: Clock,
        options: Options,
        subscription: Subscription,
        snapshot_cache: SnapshotCache,
        remembered: Snapshot | None = None,
    ) -> None:
        """What is `remembered` of this commit stands in until a poll has read its runs."""
        self.clock = clock
        self.options = options
        self.checkout = context.checkout
        self.tell: Callable[[Sequence[WriteOutcome]], None] = lambda outcomes: None
        # By commit, what the inbox's list last said of its checks.
        self.listed_counts: Mapping[str, CheckCounts] = {}
        self._means = context
        self._client = context.api.client
        self._interests: dict[Hashable, Subscription] = {
            self: Subscription(asked=(plans.scope,)) | subscription
        }
        self._changed = asyncio.Event()
        self._published = asyncio.Event()
        self._failure: BaseException | None = None
        self._push: Push | None = None
        # When the last poll was made or confirmed, by GitHub's clock and by the monotonic one.
        self._confirmed_at = (-math.inf, -math.inf)
        self._tasks: set[asyncio.Task[None]] = set()
        # Those of the tasks that write to GitHub.
        self._orders: WeakSet[asyncio.Task[None]] = WeakSet()
        self._poller = Poller(
            context.api, subject, clock, self._take, scope=options.scope, interval=options.interval
        )
        self._polled = self._poller.snapshot()
        self._lookups = LookupQueue(context, clock, self._changed.set)
        self.dispatcher = Dispatcher(
            context.api, clock, self._poller.poll, lambda outcomes: self.tell(outcomes)
        )
        self._snapshot_cache = snapshot_cache
        self._remembered = remembered
        self.board = assess(self._to_show(self._polled))
        self._polling: asyncio.Task[None] | None = None
        self._spawn(self._make_boards())

    def set_open(self, is_open: bool) -> None:
        self._client.is_behind = not is_open
        self._poller.set_glance(not is_open)
        if is_open and not self._polling:
            if self._remembered:
                self._poller.reconsider_pull()
            self._polling = self._spawn(self._poller.run())
        elif self._polling and not is_open:
            self._polling.cancel()
            self._polling = None

    def open_once_found(self, find: Callable[[], Awaitable[Subject]]) -> None:
        """The target may have come to mean another pull request since it was remembered."""

        async def keep_trying() -> None:
            for pause in chain(_FINDING_PAUSES, repeat(_FINDING_PAUSES[-1])):
                try:
                    subject = await find()
                    break
                except TransientError as error:
                    self._take(replace(self._poller.snapshot(), failing={RUNS: error}))
                    await self.clock.sleep(pause)
            self._means.api.full_name = subject.repository.full_name
            self._poller.aim_at(subject)
            self._take(self._poller.snapshot())
            self.set_open(True)

        self._client.is_behind = False
        self._changed.set()
        self._spawn(keep_trying())

    @property
    def is_open(self) -> bool:
        return self._polling is not None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(self._lookups.close(), *self._tasks, return_exceptions=True)
        self._means.logs.clear()
        self._snapshot_cache.write()

    @property
    def repository(self) -> Repository:
        return self.board.snapshot.subject.repository

    def now(self) -> float:
        """By GitHub's clock."""
        return self._client.quota.now()

    async def boards(self) -> AsyncIterator[Board]:
        """The present board, then each new one. A slow reader skips to the latest."""
        while True:
            published = self._published
            if self._failure:
                raise self._failure
            yield self.board
            await published.wait()

    def want(self, who: Hashable, subscription: Subscription | None) -> None:
        """Replaces what `who` wanted before. The answers arrive in later boards."""
        if subscription == self._interests.get(who):
            return
        before = self._interest.live_job
        if subscription is None:
            del self._interests[who]
        else:
            self._interests[who] = subscription
        after = self._interest.live_job
        if (before and (before.id, before.state)) != (after and (after.id, after.state)):
            self._poller.focus(after.id if after else None)
        self._changed.set()

    @property
    def _interest(self) -> Subscription:
        """The latest comer's first, as that is the screen on top."""
        return reduce(or_, reversed(self._interests.values()))

    async def answer(self, query: Query[K, V]) -> V:
        """For a caller that cannot go on without it."""
        asking = object()
        self.want(asking, Subscription(in_view=(query,)))
        try:
            return await self._lookups.answer(query)
        finally:
            self.want(asking, None)

    async def look_up(self, queries: Iterable[AnyQuery]) -> None:
        """When it returns, the board has each one's answer or its failure."""
        await asyncio.gather(*map(self.answer, queries), return_exceptions=True)
        await self._catch_up()

    def is_looking_up(self, retries: int = 0) -> bool:
        return self._changed.is_set() or self._lookups.is_busy(retries)

    def log_progress(self, job_id: int) -> tuple[int, int | None] | None:
        """Bytes so far and in all, while it is being fetched."""
        return self._means.logs.progress.get(job_id)

    def preview_progress(self, artifact_id: int) -> int:
        return self._means.received.get(artifact_id, 0)

    async def refresh(self) -> None:
        await self._poller.refresh()
        self._lookups.retry_unavailable(MERGE_FACTS)

    async def poll(self, *, with_pull: bool = False) -> None:
        """At once, whatever the pace. When it returns, the board shows what was read."""
        if with_pull:
            self._poller.reconsider_pull()
        await self._poller.poll()
        await self._catch_up()

    async def _catch_up(self) -> None:
        while self._changed.is_set() and self._tasks and not self._failure:
            await self._published.wait()

    def check_may_act(self) -> None:
        if self.options.read_only:
            raise UsageError("ciwatch was started with --read-only.")
        if self._remembered:
            raise TransientError("GitHub has not confirmed what is shown; try again when it has.")
        if self._client.anonymous:
            raise AuthError(f"That needs a token; {self._client.credentials.advice}.")

    async def submit(self, order: WriteRequest, seen: Snapshot) -> None:
        """`seen` is what the user was asked about."""
        self.check_may_act()
        task = asyncio.create_task(self.dispatcher.submit(order, seen))
        # An order does not outlive its watch, where nobody would hear what became of it.
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        self._orders.add(task)
        try:
            await task
        except OutdatedWriteError:
            # Whoever asks again needs the board that made the order outdated.
            await self._catch_up()
            raise
        self._poller.hurry(on=self.dispatcher.awaits_effect(self._polled))
        self._changed.set()

    async def stop_sending(self) -> str:
        """Stop the orders under way, which `tell` hears of, and return the names of the held re-runs."""
        for task in self._orders:
            task.cancel()
        await asyncio.gather(*self._orders, return_exceptions=True)
        return self.dispatcher.withdraw_held()

    def search_logs(self, job_views: Iterable[JobView], text: str) -> LogSearch:
        self._means.logs.check_token()
        return LogSearch(self._means.logs, self._client.quota, job_views, text)

    async def download(
        self, artifact: Artifact, folder: Path, progress: Callable[[int], None]
    ) -> SavedArtifact:
        return await save_artifact(self._means.api, artifact, folder, progress)

    def confirm_unchanged(self) -> None:
        """Renew the last poll, since the inbox's list says that nothing has changed."""
        self._confirmed_at = self.now(), self.clock.monotonic()
        if self.board.snapshot.is_expired:
            self._changed.set()

    def expire(self) -> None:
        """Withdraw any good news at once, until the next poll."""
        self._confirmed_at = (-math.inf, -math.inf)
        if not self.board.snapshot.is_expired:
            self.board = assess(replace(self.board.snapshot, is_expired=True), self.board)
            self._changed.set()

    def _seconds_until_expiry(self) -> float:
        lasts = _ANONYMOUS_PASS_LASTS if self._client.anonymous else _PASS_LASTS
        # The monotonic clock may stand still while a laptop sleeps, and the wall clock may be set back.
        age = max(self.now() - self._confirmed_at[0], self.clock.monotonic() - self._confirmed_at[1])
        return lasts + (self.options.interval or 0) - age

    def _take(self, snapshot: Snapshot) -> None:
        is_new_poll = (snapshot.polls, snapshot.checked_at) != (self._polled.polls, self._polled.checked_at)
        if is_new_poll and snapshot.polls and not snapshot.failing:
            self._confirmed_at = self.now(), self.clock.monotonic()
        self._polled = snapshot
        self._snapshot_cache.note(snapshot)
        self._changed.set()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and task.exception():
                self._failure = task.exception()
                self._published.set()

        task = asyncio.create_task(work)
        task.add_done_callback(ended)
        self._tasks.add(task)
        return task

    async def _make_boards(self) -> None:
        assessed = self._polled
        while True:
            if self.board.verdict is Verdict.PASSED:
                await self.clock.wait(self._changed, max(self._seconds_until_expiry(), 1.0))
            else:
                await self._changed.wait()
            if self._polled.subject.sha != assessed.subject.sha:
                self._leave_commit()
            self._changed.clear()
            is_expired = self._seconds_until_expiry() <= 0
            has_news = self._polled is not assessed or self._lookups.fetched is not self.board.fetched
            if has_news or is_expired != self.board.snapshot.is_expired:
                assessed = self._polled
                self._check_access(assessed)
                snapshot = replace(
                    self._to_show(assessed),
                    fetched=self._lookups.fetched,
                    push=self._push,
                    is_expired=is_expired,
                    listed_counts=self._listed_counts_of(assessed),
                )
                self.board = assess(snapshot, self.board)
                self._follow_orders(assessed)
            self._look_up(self._interest, self.board)
            published, self._published = self._published, asyncio.Event()
            published.set()

    def _listed_counts_of(self, polled: Snapshot) -> CheckCounts:
        counts = self.listed_counts.get(polled.subject.sha, CheckCounts())
        # An open watch sees checks end well before the next list does.
        return CheckCounts(counts.red) if self.is_open else counts

    def _to_show(self, polled: Snapshot) -> Snapshot:
        old = self._remembered
        is_unanswered = not polled.polls or isinstance(polled.failing.get(RUNS), TransientError)
        if old and old.subject.sha == polled.subject.sha and is_unanswered:
            return replace(old, failing=polled.failing, scope=polled.scope, rate_limit=polled.rate_limit)
        self._remembered = None
        return polled

    def _look_up(self, subscription: Subscription, board: Board) -> None:
        if self._remembered and self._client.is_behind:
            return
        self._lookups.offer(
            chain(subscription.in_view, *(plan(board) for plan in subscription.asked)),
            chain.from_iterable(plan(board) for plan in subscription.unasked),
        )

    def _check_access(self, snapshot: Snapshot) -> None:
        """A refusal before anything was ever read ends the watch. Later ones are shown and outlasted."""
        error = snapshot.failing.get(RUNS)
        was_ever_read = snapshot.runs or snapshot.checked_at or self._push
        if (
            isinstance(error, AuthError | NotFoundError)
            and not was_ever_read
            and snapshot.polls >= REFUSALS_TO_BELIEVE
        ):
            raise error

    def _leave_commit(self) -> None:
        if not self._remembered:
            self._push = Push(self.board.snapshot.subject.sha, self.now())
        # What is in view is still of the old commit, until the screens have seen the new board.
        for who, subscription in self._interests.items():
            lasting = tuple(query for query in subscription.in_view if query.lifetime is not Lifetime.COMMIT)
            self._interests[who] = replace(subscription, in_view=lasting, live_job=None)
        self._poller.focus(None)
        self._lookups.leave_commit()
        self._means.logs.clear()

    def _follow_orders(self, snapshot: Snapshot) -> None:
        if not self.dispatcher.awaits_effect(snapshot):
            self._poller.hurry(on=False)
        if self.dispatcher.has_due(snapshot):
            self._orders.add(self._spawn(self._send_held(snapshot)))

    async def _send_held(self, snapshot: Snapshot) -> None:
        await self.dispatcher.send_due(snapshot)
        self._poller.hurry(on=self.dispatcher.awaits_effect(self._polled))
        self._changed.set()

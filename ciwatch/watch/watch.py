"""One target's life: joins the poller, the fetcher and the writes, and publishes each new board."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Hashable
from contextlib import suppress
from itertools import chain
from typing import Any, Self

from ciwatch.actions.dispatcher import Dispatcher
from ciwatch.fetch.downloads import Downloads
from ciwatch.fetch.fetcher import Fetcher
from ciwatch.fetch.handlers import HANDLERS
from ciwatch.fetch.subscriptions import Subscription, for_scope
from ciwatch.github.api import Api
from ciwatch.github.pulls import ListedPull
from ciwatch.github.retry import with_retries
from ciwatch.github.session import Stopwatch
from ciwatch.history.store import HistoryStores
from ciwatch.model.errors import AuthError, CiwatchError, NotFoundError, TransientError, UsageError
from ciwatch.model.fetched import Request, V
from ciwatch.model.requests import ConversationsOf, DetailsOf, MergeFactsOf, PullsBelow
from ciwatch.model.runs import CheckCounts
from ciwatch.model.scope import Scope
from ciwatch.model.snapshot import HEAD, RUNS, Push, Snapshot
from ciwatch.model.subject import Subject
from ciwatch.model.values import Value, field, replace
from ciwatch.poll.poller import Poller
from ciwatch.poll.sources import REFUSALS_TO_BELIEVE
from ciwatch.target.git import Checkout
from ciwatch.triage.board import Board, assess
from ciwatch.triage.causes import known_blames
from ciwatch.triage.next_step import has_good_news, requests_for_step
from ciwatch.watch.snapshot_cache import SnapshotCache
from ciwatch.workflow.definitions import WorkflowOf

# A pass that nothing confirms expires after this many seconds. Without a token, polls are minutes apart.
_PASS_LASTS = 180.0
_ANONYMOUS_PASS_LASTS = 1200.0
_CACHE_PATIENCE = 0.3


class Options(Value):
    """The command line's settings that apply to every watch."""

    interval: float | None = None
    read_only: bool = False
    scope: Scope = field(default_factory=Scope)


class Watch:
    """Keeps `board` up to date for one subject.

    It starts in the background, where it polls cheaply and only when asked, as for a row of the inbox.
    Once it is open it polls by itself. `writes` and `downloads` are its services.
    """

    def __init__(
        self,
        subject: Subject,
        api: Api,
        checkout: Checkout,
        stores: HistoryStores,
        options: Options,
        subscription: Subscription,
        snapshot_cache: SnapshotCache,
        remembered: Snapshot | None = None,
    ) -> None:
        """The snapshot that is `remembered` from the cache is shown until a poll has read the runs."""
        self.session = api.session
        self.checkout = checkout
        self.is_open = False
        self._api = api
        self._options = options
        self._snapshot_cache = snapshot_cache
        self._remembered = remembered
        self._last_blames = remembered.last_blames if remembered else {}
        self._subscriptions: dict[Hashable, Subscription] = {
            self: subscription,
            for_scope: Subscription(foreground=for_scope),
        }
        self._changed = asyncio.Event()
        self._published = asyncio.Event()
        self._failure: BaseException | None = None
        self._push: Push | None = None
        self._listed: ListedPull | None = None
        # It is reset when a poll ends, or the inbox's list confirms the last one.
        self._since_confirmed = Stopwatch(self.session)
        self._tasks: set[asyncio.Task[None]] = set()
        self._polling: asyncio.Task[None] | None = None
        self._poller = Poller(api, subject, self._on_snapshot, scope=options.scope, interval=options.interval)
        self._polled = self._poller.snapshot()
        self.board = assess(self._to_show(self._polled))
        self.downloads = Downloads(api)
        self.writes = Dispatcher(
            api, self.poll, self.reread, self._why_no_writes, self._after_write, self._spawn
        )
        self._fetcher = Fetcher(
            HANDLERS, api, checkout, self.downloads, stores, lambda: self.board, self._changed.set
        )
        api.client.low_priority = True
        self._spawn(self._publish_boards())

    def open(self, resolve: Callable[[], Awaitable[Subject]] | None = None) -> None:
        """Start polling. With `resolve`, first find out what a remembered target means by now."""
        if not self.is_open:
            self.is_open, self._api.client.low_priority = True, False
            self._polling = self._spawn(self._keep_polling(resolve))
            self._changed.set()

    def move_to_background(self) -> None:
        """Stop polling, and leave the quota and the connections to the watches that are open."""
        self.is_open, self._api.client.low_priority = False, True
        if self._polling:
            self._polling.cancel()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(self.writes.stop(), self._fetcher.close(), *self._tasks, return_exceptions=True)
        self.downloads.clear()
        self._snapshot_cache.write()

    async def boards(self) -> AsyncIterator[Board]:
        """Yield the present board, and then each new one. A slow reader skips to the latest."""
        while True:
            published = self._published
            if self._failure:
                raise self._failure
            yield self.board
            await published.wait()

    async def wait_for_remembered(self) -> None:
        """Wait a moment for the cached logs and workflow files that give a remembered board its causes."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_CACHE_PATIENCE):
                while self._remembered:
                    board = await self._current_board()
                    awaits_file = any(each.loading for each in board.fetched.of_type(WorkflowOf))
                    if not awaits_file and not any(cause.finding.unread for cause in board.causes):
                        return
                    await self._published.wait()

    def subscribe(self, subscriber: Hashable, subscription: Subscription | None) -> None:
        """Replace the subscriber's subscription, or end it with None. The results arrive in later boards."""
        if subscription == self._subscriptions.get(subscriber):
            return
        if subscription is None:
            del self._subscriptions[subscriber]
        else:
            self._subscriptions[subscriber] = subscription
        live_jobs = (each.live_job for each in reversed(self._subscriptions.values()))
        self._poller.follow_steps(next(filter(None, live_jobs), None))
        self._changed.set()

    async def fetch(self, request: Request[V]) -> V:
        """Fetch the request now and return its value, or raise its error."""
        return await self._fetcher.fetch(request)

    def is_fetching(self, retries: int = 0) -> bool:
        """Return whether more results are on their way, counting the first `retries` retries of each."""
        return not self._failure and (self._changed.is_set() or self._fetcher.is_busy(retries))

    async def poll(self, *, with_pull: bool = False) -> Snapshot:
        """Poll at once, whatever the pace. When it returns, the board shows what was read."""
        if with_pull:
            self._poller.read_pull_next()
        snapshot = await self._poller.poll()
        await self._current_board()
        return snapshot

    async def reread(self) -> Board:
        """Read anew all that a write to the pull request depends on, and return the board that shows it."""
        snapshot = await self.poll(with_pull=True)
        if HEAD in snapshot.loading:
            # A head that has moved is believed at the second poll.
            snapshot = await self.poll(with_pull=True)
        pull = snapshot.subject.pull
        if pull and pull.is_open:
            await self._fetcher.fetch_anew(MergeFactsOf(pull.number))
            for request in requests_for_step(await self._current_board()):
                is_changing = isinstance(request, ConversationsOf | PullsBelow)
                # The board shows the error, and what needs this value is then not offered.
                with suppress(CiwatchError):
                    await (self._fetcher.fetch_anew if is_changing else self._fetcher.fetch)(request)
        self._fetcher.mark_stale(DetailsOf)
        return await self._current_board()

    async def _current_board(self) -> Board:
        while self._changed.is_set() and self._tasks and not self._failure:
            await self._published.wait()
        return self.board

    async def refresh(self) -> None:
        """Read everything again that may have changed or has failed, because the user asks for it."""
        await self._poller.refresh()
        self._fetcher.mark_stale(MergeFactsOf, ConversationsOf, DetailsOf)

    def take_listing(self, listed: ListedPull, *, confirms_poll: bool) -> None:
        """Take what the inbox's list says of the pull request, which may be that nothing has changed."""
        self._listed = listed
        if not self.is_open:
            self._fetcher.provide(MergeFactsOf(listed.facts.pull.number), listed.facts)
        if confirms_poll:
            self._since_confirmed.reset()
            if self.board.snapshot.is_expired:
                self._changed.set()

    def expire(self) -> None:
        """Withdraw any good news at once, until the next poll."""
        self._since_confirmed = Stopwatch(self.session)
        if not self.board.snapshot.is_expired:
            self.board = assess(replace(self.board.snapshot, is_expired=True), self.board)
            self._changed.set()

    async def _keep_polling(self, resolve: Callable[[], Awaitable[Subject]] | None) -> None:
        def show_error(error: TransientError) -> None:
            self._on_snapshot(replace(self._poller.snapshot(), failing={RUNS: error}))

        if resolve:
            subject = await with_retries(self.session, resolve, show_error)
            self._api.full_name = subject.repository.full_name
            self._poller.start_over(subject)
            self._on_snapshot(self._poller.snapshot())
        if self._remembered:
            self._poller.read_pull_next()
        await self._poller.run()

    def _on_snapshot(self, snapshot: Snapshot) -> None:
        is_new_poll = (snapshot.polls, snapshot.checked_at) != (self._polled.polls, self._polled.checked_at)
        if is_new_poll and snapshot.polls and not snapshot.failing:
            self._since_confirmed.reset()
        self._polled = snapshot
        self._changed.set()

    def _seconds_until_expiry(self) -> float:
        lasts = _ANONYMOUS_PASS_LASTS if self.session.anonymous else _PASS_LASTS
        return lasts + (self._options.interval or 0) - self._since_confirmed.elapsed()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run work until the watch is closed. If it fails, `boards` raises its error."""

        def on_done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and task.exception():
                self._failure = task.exception()
                self._published.set()

        task = asyncio.create_task(work)
        task.add_done_callback(on_done)
        self._tasks.add(task)
        return task

    async def _publish_boards(self) -> None:
        assessed = self._polled
        while True:
            if has_good_news(self.board):
                await self.session.clock.wait(self._changed, max(self._seconds_until_expiry(), 1.0))
            else:
                await self._changed.wait()
            if self._polled.subject.sha != assessed.subject.sha:
                self._leave_commit()
            self._changed.clear()
            is_expired = self._seconds_until_expiry() <= 0
            has_news = self._polled is not assessed or self._fetcher.results is not self.board.fetched
            if has_news or is_expired != self.board.snapshot.is_expired:
                assessed = self._polled
                self._assess(assessed, is_expired)
            self._schedule_fetches()
            published, self._published = self._published, asyncio.Event()
            published.set()

    def _assess(self, polled: Snapshot, is_expired: bool) -> None:
        self._raise_if_never_readable(polled)
        snapshot = replace(
            self._to_show(polled),
            fetched=self._fetcher.results,
            push=self._push,
            last_blames=self._last_blames,
            is_expired=is_expired,
            listed_counts=self._listed_counts(polled.subject.sha),
        )
        self.board = assess(snapshot, self.board)
        self._last_blames = {**self._last_blames, **known_blames(self.board.causes)}
        self._snapshot_cache.note(polled, self._last_blames)
        if not self.writes.follow(polled):
            self._poller.hurry(on=False)

    def _listed_counts(self, sha: str) -> CheckCounts:
        if self._listed is None or self._listed.facts.pull.sha != sha:
            return CheckCounts()
        # An open watch sees checks end well before the next list does.
        return CheckCounts(self._listed.counts.red) if self.is_open else self._listed.counts

    def _to_show(self, polled: Snapshot) -> Snapshot:
        """Return the remembered snapshot until GitHub has answered, and the polled one from then on."""
        old = self._remembered
        is_unanswered = not polled.polls or isinstance(polled.failing.get(RUNS), TransientError)
        if old and old.subject.sha == polled.subject.sha and is_unanswered:
            return replace(old, failing=polled.failing, scope=polled.scope, rate_limit=polled.rate_limit)
        self._remembered = None
        return polled

    def _schedule_fetches(self) -> None:
        if self._remembered and not self.is_open:
            return
        # The latest subscriber is the screen on top, so its requests go first.
        subscriptions = list(reversed(self._subscriptions.values()))
        in_view = [each.in_view for each in subscriptions]
        self._fetcher.schedule(
            foreground=chain(*in_view, *(each.foreground(self.board) for each in subscriptions)),
            prefetch=chain(*(each.prefetch(self.board) for each in subscriptions)),
        )

    def _raise_if_never_readable(self, snapshot: Snapshot) -> None:
        """End the watch on a refusal before anything was read. Later refusals are only shown."""
        error = snapshot.failing.get(RUNS)
        was_ever_read = snapshot.runs or snapshot.checked_at or self._push
        is_refusal = isinstance(error, AuthError | NotFoundError)
        if error and is_refusal and not was_ever_read and snapshot.polls >= REFUSALS_TO_BELIEVE:
            raise error

    def _leave_commit(self) -> None:
        if not self._remembered:
            self._push = Push(self.board.snapshot.subject.sha, self.session.now())
        # What is in view is still of the old commit, until the screens have seen the new board.
        for subscriber, subscription in self._subscriptions.items():
            self._subscriptions[subscriber] = replace(subscription, in_view=(), live_job=None)
        self._poller.follow_steps(None)
        self._fetcher.leave_commit()
        self._last_blames = {}
        self.downloads.clear()
        if self._listed:
            self.take_listing(self._listed, confirms_poll=False)

    def _why_no_writes(self) -> CiwatchError | None:
        if self._options.read_only:
            return UsageError("ciwatch was started with --read-only.")
        if self._remembered:
            return TransientError("GitHub has not confirmed what is shown; try again when it has.")
        if self.session.anonymous:
            return AuthError(f"That needs a token; {self.session.credentials.advice}.")
        return None

    def _after_write(self) -> None:
        self._poller.hurry(on=self.writes.follow(self._polled))
        self._changed.set()

"""One target's life: resolves it, joins polling, look-ups and actions, and yields what is known."""

import asyncio
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from ciwatch.actions.dispatcher import Dispatcher, Outcome, OutdatedOrderError
from ciwatch.actions.download import Saved, save_artifact
from ciwatch.actions.orders import Order
from ciwatch.enrich.logs import LogStore
from ciwatch.enrich.planner import UNASKED_LIMITS, Interest, Planner
from ciwatch.enrich.queue import LookupQueue
from ciwatch.enrich.source import read_source
from ciwatch.github.api import Api
from ciwatch.github.auth import Credentials
from ciwatch.github.client import Client
from ciwatch.github.connection import Transport
from ciwatch.github.paging import gather
from ciwatch.insight.board import Board, assess
from ciwatch.insight.evidence import doubts
from ciwatch.model.clock import Clock
from ciwatch.model.details import Source, found
from ciwatch.model.errors import AuthError, CiwatchError, NotFoundError, UsageError
from ciwatch.model.excerpt import Location
from ciwatch.model.files import no_temporary_space
from ciwatch.model.runs import Artifact
from ciwatch.model.scope import Scope
from ciwatch.model.snapshot import RUNS, Push, Snapshot
from ciwatch.model.state import State, Verdict
from ciwatch.model.subject import PullRequest, Repository, Subject
from ciwatch.poll.poller import Poller
from ciwatch.poll.resolve import resolve, subject_of
from ciwatch.poll.sources import REFUSALS_TO_BELIEVE
from ciwatch.target.git import Checkout
from ciwatch.target.hosts import api_url, is_cloud
from ciwatch.target.parse import Target

MAX_PULLS = 300
# Looking at other pull requests must leave enough quota to keep watching this one.
_GLANCE_RESERVE = 20


class Access:
    """What outlives a switch of target: the client with its quota, the checkout and the temporary folder."""

    def __init__(
        self,
        target: Target,
        env: Mapping[str, str],
        checkout: Checkout,
        clock: Clock,
        *,
        transport: Transport | None = None,
        interval: float | None = None,
        read_only: bool = False,
        scope: Scope | None = None,
    ) -> None:
        assert target.repository
        host = target.repository.host
        credentials = Credentials(host, env, is_cloud(host), target.trusted)
        self.client = Client(api_url(host, env), credentials, clock, transport)
        self.checkout = checkout
        self.clock = clock
        self.interval = interval
        self.read_only = read_only
        self.scope = scope or Scope()
        self._folder: Path | None = None

    def folder(self) -> Path:
        """Only this user can read it, and it goes at exit."""
        # Systems clean old temporary files away, and ciwatch may be open for days.
        if self._folder is None or not self._folder.is_dir():
            try:
                self._folder = Path(tempfile.mkdtemp(prefix="ciwatch-"))
            except OSError as error:
                raise no_temporary_space(error) from None
        return self._folder

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
        await self.client.close()

    async def watch(self, target: Target, interest: Interest) -> "Watch":
        subject = await resolve(self.client, target, self.checkout)
        # Those of an earlier target would only take up memory.
        self.client.forget()
        return Watch(self, subject, interest)


class Watch:
    """It starts at once, and is dropped whole on a switch."""

    def __init__(self, access: Access, subject: Subject, interest: Interest) -> None:
        self.access = access
        self.tell: Callable[[Outcome], None] = lambda outcome: None
        self._api = Api(access.client, subject.repository.full_name)
        self._interest = interest
        self._changed = asyncio.Event()
        self._published = asyncio.Event()
        self._failure: BaseException | None = None
        self._push: Push | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._poller = Poller(
            self._api, subject, access.clock, self._take, scope=access.scope, interval=access.interval
        )
        self._polled = self._poller.snapshot()
        self.logs = LogStore(self._api, access.folder)
        self._planner = Planner(self._api, access.checkout, self.logs)
        self._lookups = self._new_queue()
        self.dispatcher = Dispatcher(
            self._api, access.clock, self._poller.poll, lambda outcome: self.tell(outcome)
        )
        self.board = assess(self._polled)
        self._spawn(self._poller.run())
        self._spawn(self._pump())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(self._lookups.close(), *self._tasks, return_exceptions=True)
        self.logs.clear()

    def now(self) -> float:
        """By GitHub's clock."""
        return self.access.client.quota.now()

    async def boards(self) -> AsyncIterator[Board]:
        """The present board, then each new one. A slow reader skips to the latest."""
        while True:
            published = self._published
            if self._failure:
                raise self._failure
            yield self.board
            await published.wait()

    def is_looking_up(self, retries: int = 0) -> bool:
        return self._changed.is_set() or self._lookups.is_busy(retries)

    def attend(self, interest: Interest) -> None:
        if interest == self._interest:
            return
        before, after = (each.focus.job if each.focus else None for each in (self._interest, interest))
        if (before and (before.id, before.state)) != (after and (after.id, after.state)):
            self._poller.focus(after.id if after else None)
        self._interest = interest
        self._changed.set()

    async def refresh(self) -> None:
        await self._poller.refresh()
        self._lookups.retry_unavailable()

    async def poll(self) -> None:
        """At once, whatever the pace. When it returns, the board shows what was read."""
        await self._poller.poll()
        await self._catch_up()

    async def _catch_up(self) -> None:
        while self._changed.is_set() and self._tasks and not self._failure:
            await self._published.wait()

    def check_may_act(self) -> None:
        if self.access.read_only:
            raise UsageError("ciwatch was started with --read-only.")
        if self.access.client.anonymous:
            raise AuthError(f"That needs a token; {self.access.client.credentials.advice}.")

    async def give(self, order: Order, seen: Snapshot) -> None:
        """`seen` is what the user was asked about."""
        self.check_may_act()
        task = asyncio.create_task(self.dispatcher.give(order, seen))
        # An order does not outlive its watch, where nobody would hear what became of it.
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        try:
            await task
        except OutdatedOrderError:
            # Whoever asks again needs the board that made the order outdated.
            await self._catch_up()
            raise
        self._poller.hurry(on=self.dispatcher.awaits_effect(self._polled))

    async def download(
        self, artifact: Artifact, folder: Path | None, progress: Callable[[int], None]
    ) -> Saved:
        """With no folder it goes into a temporary one, for a preview."""
        return await save_artifact(
            self._api, artifact, folder or self.access.folder() / secrets.token_hex(4), progress
        )

    async def source(self, location: Location) -> Source:
        details, sha = self.board.details, self.board.snapshot.subject.sha
        changed = found(details.changed_files, sha) or ()
        return found(details.sources, location) or await read_source(
            self._api, self.access.checkout, sha, location, changed
        )

    async def artifacts(self) -> list[Artifact]:
        """Those of the deciding runs, read now."""
        listings = await gather(self._api.artifacts(run.id) for run in self.board.runs)
        return [artifact for artifacts in listings for artifact in artifacts]

    async def open_pulls(self) -> tuple[list[PullRequest], str]:
        """Those awaiting the user's review first, and the user's login if it can be had."""
        pulls = await self._api.pulls({"state": "open"}, MAX_PULLS)
        try:
            login = "" if self.access.client.anonymous else await self._api.login()
        except CiwatchError:
            login = ""
        return sorted(pulls, key=lambda pull: login not in pull.reviewers), login

    async def glance_at(self, pull: PullRequest) -> Verdict | None:
        """Another pull request's verdict, or None when it cannot be afforded or told."""
        if self.access.client.quota.spendable() < _GLANCE_RESERVE:
            return None
        subject = subject_of(self.repository, pull)
        poller = Poller(
            self._api, subject, self.access.clock, lambda _: None, scope=self.access.scope, glance=True
        )
        snapshot = await poller.poll()
        if any(doubts(snapshot)):
            snapshot = await poller.poll()
        return None if snapshot.failing else assess(snapshot).verdict

    @property
    def repository(self) -> Repository:
        return self.board.snapshot.subject.repository

    def _new_queue(self) -> LookupQueue:
        return LookupQueue(self.access.clock, self.access.client.quota, UNASKED_LIMITS, self._changed.set)

    def _take(self, snapshot: Snapshot) -> None:
        self._polled = snapshot
        self._changed.set()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and task.exception():
                self._failure = task.exception()
                self._published.set()

        task = asyncio.create_task(work)
        task.add_done_callback(ended)
        self._tasks.add(task)

    async def _pump(self) -> None:
        assessed = self._polled
        while True:
            await self._changed.wait()
            if self._polled.subject.sha != assessed.subject.sha:
                await self._leave_commit()
            self._changed.clear()
            if self._polled is not assessed or self._lookups.details is not self.board.details:
                assessed = self._polled
                self._check_access(assessed)
                self.board = assess(
                    replace(assessed, details=self._lookups.details, push=self._push), self.board
                )
                self._follow_orders(assessed)
            self._lookups.offer(self._planner.wants(self.board, self._interest))
            published, self._published = self._published, asyncio.Event()
            published.set()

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

    async def _leave_commit(self) -> None:
        failures = frozenset(
            cell.key for cell in self.board.cells() if cell.state is State.FAILED and cell.counts
        )
        self._push = Push(self.board.snapshot.subject.sha, self.now(), failures)
        old, self._lookups = self._lookups, self._new_queue()
        self._lookups.keep_history_of(old)
        self._interest = replace(self._interest, focus=None, location=None, attempt=None)
        await old.close()
        self.logs.clear()

    def _follow_orders(self, snapshot: Snapshot) -> None:
        if not self.dispatcher.awaits_effect(snapshot):
            self._poller.hurry(on=False)
        if self.dispatcher.has_due(snapshot):
            self._spawn(self._send_held(snapshot))

    async def _send_held(self, snapshot: Snapshot) -> None:
        await self.dispatcher.send_due(snapshot)
        self._poller.hurry(on=self.dispatcher.awaits_effect(self._polled))
        self._changed.set()

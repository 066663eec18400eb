"""Opens watches, and holds what outlives each: the link with its quota, and the temporary folder."""

import asyncio
import shutil
import tempfile
from collections.abc import Awaitable
from pathlib import Path
from typing import Self

from ciwatch.fetch.interest import Subscription
from ciwatch.fetch.log_store import LogStore
from ciwatch.fetch.query import FetchContext
from ciwatch.github.api import Api
from ciwatch.github.auth import Credentials
from ciwatch.github.cache import Cache
from ciwatch.github.client import Client
from ciwatch.github.connection import Transport
from ciwatch.github.session import Session
from ciwatch.model.clock import Clock
from ciwatch.model.errors import AuthError, NotFoundError
from ciwatch.model.files import no_temporary_space
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.subject import Subject
from ciwatch.target.git import Checkout
from ciwatch.target.hosts import api_url
from ciwatch.target.parse import Target
from ciwatch.target.resolve import resolve
from ciwatch.watch.snapshot_cache import SnapshotCache
from ciwatch.watch.watch import Options, Watch


class Watcher:
    def __init__(
        self,
        credentials: Credentials,
        checkout: Checkout,
        clock: Clock,
        options: Options,
        transport: Transport | None = None,
        *,
        cache_folder: Path | None = None,
    ) -> None:
        self.host = credentials.host
        url = api_url(self.host, credentials.env)
        self.session = Session(url, credentials, clock, Cache(cache_folder, clock), transport)
        self.clock = clock
        self._checkout = checkout
        self.options = options
        self._folder: Path | None = None
        # What a warm start waits for before it asks, since reading answers would delay its first picture.
        self.screen_loading: Awaitable[object] | None = None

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
        await self.session.close()

    async def watch(self, target: Target, subscription: Subscription) -> Watch:
        client = Client(self.session)
        subject = await self._resolve(client, target)
        watch = self._new(subject, subscription, client, SnapshotCache(self.session, target), None)
        watch.set_open(True)
        return watch

    async def watch_warm(self, target: Target, subscription: Subscription) -> Watch:
        """At once where the target is remembered. That is for a screen, which can say so."""
        client, snapshot_cache = Client(self.session), SnapshotCache(self.session, target)
        remembered = snapshot_cache.recall()
        if remembered is None:
            return await self.watch(target, subscription)
        watch = self._new(remembered.subject, subscription, client, snapshot_cache, remembered)

        async def find() -> Subject:
            if self.screen_loading:
                await asyncio.shield(self.screen_loading)
            return await self._resolve(client, target)

        watch.open_once_found(find)
        return watch

    async def _resolve(self, client: Client, target: Target) -> Subject:
        try:
            return await resolve(client, target, self._checkout)
        except (NotFoundError, AuthError):
            SnapshotCache(self.session, target).forget()
            raise

    def behind(self, subject: Subject, subscription: Subscription, *, warm: bool) -> Watch:
        """A pull request's watch that is not open."""
        snapshot_cache = SnapshotCache(
            self.session, Target(subject.repository, subject.pull.number if subject.pull else None)
        )
        return self._new(
            subject,
            subscription,
            Client(self.session),
            snapshot_cache,
            snapshot_cache.recall() if warm else None,
        )

    def _new(
        self,
        subject: Subject,
        subscription: Subscription,
        client: Client,
        snapshot_cache: SnapshotCache,
        remembered: Snapshot | None,
    ) -> Watch:
        api = Api(client, subject.repository.full_name)
        context = FetchContext(api, self._checkout, LogStore(api, self.folder), self.folder)
        watch = Watch(subject, context, self.clock, self.options, subscription, snapshot_cache, remembered)
        watch.set_open(False)
        return watch

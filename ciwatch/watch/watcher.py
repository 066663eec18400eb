"""Opens watches on the process's one session."""

import asyncio
from collections.abc import Awaitable
from typing import Self

from ciwatch.fetch.subscriptions import Subscription
from ciwatch.github.api import Api
from ciwatch.github.client import Client
from ciwatch.github.session import Session
from ciwatch.history.store import HistoryStores
from ciwatch.model.branches import HistoryQuery
from ciwatch.model.errors import AuthError, NotFoundError
from ciwatch.model.scope import Scope
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.subject import Subject
from ciwatch.model.values import replace
from ciwatch.target.git import Checkout
from ciwatch.target.parse import Target, target_of
from ciwatch.target.resolve import read_repository, resolve
from ciwatch.watch.history import HistoryWatch
from ciwatch.watch.seen import SeenPulls
from ciwatch.watch.snapshot_cache import SnapshotCache
from ciwatch.watch.watch import Options, Watch


class Watcher:
    """Makes the watch for a target, an inbox's row or a history. Leaving its context closes the session."""

    def __init__(self, session: Session, checkout: Checkout, options: Options) -> None:
        self.session = session
        self._checkout = checkout
        self.options = options
        self.seen = SeenPulls(session)
        self._stores = HistoryStores()
        # A warm start sends no request before this is done, since reading answers would delay the screen.
        self.screen_loading: Awaitable[object] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.session.close()

    async def watch(self, target: Target, subscription: Subscription) -> Watch:
        """Find out what the target means, and return its open watch."""
        client = Client(self.session)
        subject = await self._resolve(client, target)
        watch = self._new_watch(subject, subscription, client, SnapshotCache(self.session, target), None)
        watch.open()
        return watch

    async def watch_warm(self, target: Target, subscription: Subscription) -> Watch:
        """Return the target's open watch, at once if the cache has a snapshot to show meanwhile."""
        client, snapshot_cache = Client(self.session), SnapshotCache(self.session, target)
        remembered = snapshot_cache.read()
        if remembered is None:
            return await self.watch(target, subscription)

        async def resolve_again() -> Subject:
            if self.screen_loading:
                await asyncio.shield(self.screen_loading)
            return await self._resolve(client, target)

        watch = self._new_watch(remembered.subject, subscription, client, snapshot_cache, remembered)
        watch.open(resolve_again)
        return watch

    def watch_in_background(self, subject: Subject, subscription: Subscription, *, warm: bool) -> Watch:
        """Return a pull request's watch that is not open. If `warm`, it starts with what the cache has."""
        target = Target(subject.repository, subject.pull.number if subject.pull else None)
        snapshot_cache = SnapshotCache(self.session, target)
        remembered = snapshot_cache.read() if warm else None
        return self._new_watch(subject, subscription, Client(self.session), snapshot_cache, remembered)

    def watch_subject(self, subject: Subject, subscription: Subscription) -> Watch:
        """Return the open watch of a subject that needs no looking up."""
        snapshot_cache = SnapshotCache(self.session, target_of(subject))
        watch = self._new_watch(subject, subscription, Client(self.session), snapshot_cache, None)
        watch.open()
        return watch

    async def history(self, query: HistoryQuery) -> HistoryWatch:
        """Return the watch of a branch's history, once the branch has been found."""
        api = Api(Client(self.session), query.repository.full_name)
        repository, default_branch = await read_repository(api, query.repository)
        api.full_name = repository.full_name
        scope = Scope(only=self.options.scope.only, ignore=self.options.scope.ignore)
        query = replace(query, repository=repository, branch=query.branch or default_branch, scope=scope)
        return await HistoryWatch(query, api, self._stores.of(api), self.options.interval).start()

    async def _resolve(self, client: Client, target: Target) -> Subject:
        try:
            return await resolve(client, target, self._checkout)
        except (NotFoundError, AuthError):
            SnapshotCache(self.session, target).forget()
            raise

    def _new_watch(
        self,
        subject: Subject,
        subscription: Subscription,
        client: Client,
        snapshot_cache: SnapshotCache,
        remembered: Snapshot | None,
    ) -> Watch:
        api = Api(client, subject.repository.full_name)
        return Watch(
            subject, api, self._checkout, self._stores, self.options, subscription, snapshot_cache, remembered
        )

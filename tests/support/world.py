"""A scene, its simulator and a clock, with the real client wired to them in process."""

import json
from contextlib import asynccontextmanager
from pathlib import Path

from ciwatch.cli import waiting
from ciwatch.cli.history_report import read_whole
from ciwatch.fetch.subscriptions import JSON_REPORT, SCREEN
from ciwatch.github.auth import Credentials
from ciwatch.github.cache import Cache
from ciwatch.github.session import Session
from ciwatch.model.branches import HistoryQuery
from ciwatch.model.subject import Repository
from ciwatch.report.as_json import json_report
from ciwatch.report.history import json_history
from ciwatch.simulator.transport import SimulatedTransport
from ciwatch.target.git import Checkout
from ciwatch.target.hosts import api_url, is_cloud
from ciwatch.target.locate import locate
from ciwatch.watch.inbox import Inbox
from ciwatch.watch.watch import Options
from ciwatch.watch.watcher import Watcher
from tests.support.clock import FakeClock
from tests.support.simulator import Simulator

REPORT = JSON_REPORT
LIVE = SCREEN


class World:
    def __init__(self, scene, *, token="demo", latency=0.0, checkout=None, cache=None, **simulator):
        self.cache = cache
        self.scene = scene
        self.clock = FakeClock()
        self.github = Simulator(scene, self.clock, **simulator)
        self.transport = SimulatedTransport(self.github, latency)
        # With no PATH there is no gh to ask for a token.
        self.env = {"PATH": "", **({"GH_TOKEN": token} if token else {})}
        self.checkout = checkout or Checkout(Path(), {"PATH": ""})

    def target(self, text=None):
        return locate(self.checkout, self.env, text or self.scene.target)

    def watcher(self, target, **options):
        host = target.repository.host
        credentials = Credentials(host, self.env, is_cloud(host), target.trusted)
        cache = Cache(self.cache, self.clock)
        session = Session(api_url(host, self.env), credentials, self.clock, cache, self.transport)
        return Watcher(session, self.checkout, Options(**options))

    @asynccontextmanager
    async def watching(self, text=None, subscription=LIVE, **options):
        """A watch whose first poll has ended. Time moves only through `self.clock`."""
        target = self.target(text)
        async with (
            self.watcher(target, **options) as watcher,
            await self.clock.run(watcher.watch(target, subscription)) as watch,
        ):
            self.opened_by = watcher
            await self.clock.until(lambda: watch.board.snapshot.polls)
            yield watch

    @asynccontextmanager
    async def inbox(self, repository=None):
        """One whose rows have all been read."""
        async with self.watcher(self.target()) as watcher:
            inbox = await self.clock.run(
                Inbox(watcher, repository and Repository("github.com", *repository.split("/"))).start()
            )
            try:
                await self.clock.until(lambda: inbox.is_settled)
                yield inbox
            finally:
                await inbox.close()

    @asynccontextmanager
    async def watching_history(self, branch="", days=14, workflow="", **options):
        """A history whose first read has ended."""
        target = self.target(f"https://github.com/{self.scene.repository}")
        query = HistoryQuery(target.repository, branch, days, workflow=workflow)
        async with self.watcher(target, **options) as watcher:
            watch = await self.clock.run(watcher.history(query))
            try:
                await self.clock.run(read_whole(watch))
                yield watch
            finally:
                await watch.close()

    async def history(self, *arguments, **options):
        """The JSON of --history."""
        async with self.watching_history(*arguments, **options) as watch:
            return json.loads(json_history(watch.history, self.clock.now()))

    async def board(self, text=None, **options):
        """What a report would be made from."""
        async with self.watching(text, REPORT, **options) as watch:
            return (await self.clock.run(waiting.read_now(watch, REPORT))).board

    async def report(self, text=None):
        return json.loads(json_report(await self.board(text), self.clock.now()))

    def requests(self, fragment="", method="GET"):
        """GraphQL only reads here, so it counts as a GET."""
        asked = (each for each in self.github.requests if fragment in each.path)
        return [each for each in asked if method == ("GET" if each.path == "/graphql" else each.method)]

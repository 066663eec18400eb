"""Queries about the repository's other pull requests."""

from contextlib import suppress
from dataclasses import dataclass

from ciwatch.insight.board import assess
from ciwatch.insight.evidence import doubts
from ciwatch.lookups.query import Lifetime, Means, Query
from ciwatch.model.clock import Clock
from ciwatch.model.details import Topic
from ciwatch.model.errors import CiwatchError, RefusedError
from ciwatch.model.scope import Scope
from ciwatch.model.state import Verdict
from ciwatch.model.subject import PullRequest, Repository
from ciwatch.poll.poller import Poller
from ciwatch.poll.resolve import subject_of

MAX_PULLS = 300
# Looking at other pull requests must leave enough quota to keep watching this one.
_GLANCE_RESERVE = 20


@dataclass(frozen=True)
class Pulls:
    # Those that await the user's review first.
    listed: tuple[PullRequest, ...]
    login: str


@dataclass(frozen=True)
class OpenPulls(Query[None, Pulls]):
    topic = Topic[None, Pulls]("the open pull requests")
    lifetime = Lifetime.WHILE_WANTED

    @property
    def key(self) -> None:
        return None

    async def fetch(self, means: Means) -> Pulls:
        pulls, login = await means.api.pulls({"state": "open"}, MAX_PULLS), ""
        with suppress(CiwatchError):
            login = "" if means.api.client.anonymous else await means.api.login()
        return Pulls(tuple(sorted(pulls, key=lambda pull: login not in pull.reviewers)), login)


@dataclass(frozen=True)
class VerdictOf(Query[int, Verdict]):
    repository: Repository
    pull: PullRequest
    scope: Scope
    clock: Clock

    topic = Topic[int, Verdict]("a pull request's verdict, by its number")
    lifetime = Lifetime.WHILE_WANTED

    @property
    def key(self) -> int:
        return self.pull.number

    async def fetch(self, means: Means) -> Verdict:
        if means.api.client.quota.spendable() < _GLANCE_RESERVE:
            raise RefusedError("The quota is kept for the pull request that is open.")
        subject = subject_of(self.repository, self.pull)
        poller = Poller(means.api, subject, self.clock, lambda _: None, scope=self.scope, glance=True)
        snapshot = await poller.poll()
        if any(doubts(snapshot)):
            snapshot = await poller.poll()
        for error in snapshot.failing.values():
            raise error
        return assess(snapshot).verdict

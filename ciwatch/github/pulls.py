"""Lists of pull requests across repositories, and what GitHub says of merging each."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from typing import Any

from ciwatch.github import graphql, parsing
from ciwatch.github.api import Api
from ciwatch.github.client import Client
from ciwatch.github.fields import Fields
from ciwatch.model.errors import CiwatchError, ForbiddenError, NotFoundError, RefusedError, TransientError
from ciwatch.model.runs import CheckCounts
from ciwatch.model.subject import MergeFacts, PullRequest, Repository
from ciwatch.model.text import plural
from ciwatch.model.values import Value, field

MAX_PULLS = 100
_OPEN = "is:pr is:open archived:false sort:updated-desc"
_UNKNOWN_FIELD = re.compile(
    r"doesn't exist on type|Cannot query field|invalid value|can't be a fragment|No such type"
)
_RED_STATES = ("FAILURE", "ERROR", "TIMED_OUT", "CANCELLED", "ACTION_REQUIRED")
_UNFINISHED_STATES = ("QUEUED", "PENDING", "IN_PROGRESS", "WAITING")
_FULL_NAME = re.compile(r"[\w.-]+/[\w.-]+", re.ASCII)


class Role(StrEnum):
    AUTHOR = "author"
    REVIEWER = "reviewer"
    OTHER = "other"


class Listed(Value):
    facts: MergeFacts
    role: Role
    updated_at: float = 0.0
    # It changes when the checks do. None where GitHub does not tell.
    checks_fingerprint: str | None = None
    counts: CheckCounts = field(default_factory=CheckCounts)

    @property
    def key(self) -> tuple[str, int]:
        return self.facts.pull.base_repository, self.facts.pull.number


class PullList(Value):
    listed: tuple[Listed, ...] = ()
    # What the list lacks, in sentences.
    notices: tuple[str, ...] = ()


class PullReader:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._version = 0

    async def _ask(
        self, versions: Sequence[str], variables: Mapping[str, Any]
    ) -> tuple[Fields, list[Fields]]:
        while True:
            data, errors = await self._client.graphql(versions[self._version], variables)
            message = errors[0].text("message") if errors else "no reason was given"
            if data:
                return data, errors
            if not _UNKNOWN_FIELD.search(message):
                raise TransientError(f"GitHub's GraphQL gave no answer: {message.rstrip('.')}.")
            if self._version == len(versions) - 1:
                raise RefusedError(f"This server's GraphQL is too old: {message.rstrip('.')}.")
            self._version += 1

    async def merge_facts(self, repository: Repository, number: int) -> MergeFacts:
        variables = {"owner": repository.owner, "name": repository.name, "number": number}
        with suppress(RefusedError, TransientError, ValueError):
            data, _ = await self._ask(graphql.ONE_PULL, variables)
            if (facts := _facts(data.child("repository").child("pullRequest"))).pull.merge_status:
                return facts
        return MergeFacts(await Api(self._client, repository.full_name).pull(number))

    async def own(self) -> PullList:
        data, errors = await self._ask(
            graphql.OWN_PULLS, {"yours": f"{_OPEN} author:@me", "asked": f"{_OPEN} review-requested:@me"}
        )
        lists = {Role.AUTHOR: data.child("listed"), Role.REVIEWER: data.child("asked")}
        if not any(lists.values()):
            raise TransientError(
                f"GitHub's search gave no answer. {errors[0].text('message') if errors else ''}".strip()
            )
        nodes = [(node, role) for role, found in lists.items() for node in found.children("nodes")]
        return self._list(nodes, sum(found.number("total") or 0 for found in lists.values()), errors)

    async def of_repository(self, repository: Repository) -> PullList:
        variables = {"owner": repository.owner, "name": repository.name}
        asked = f"{_OPEN} review-requested:@me repo:{repository.full_name}"
        try:
            data, errors = await self._ask(graphql.PULLS_OF_REPOSITORY, {**variables, "asked": asked})
        except RefusedError:
            return await self._over_rest(repository)
        if not (found := data.child("repository").child("listed")):
            self._client.session.token_cache.forget(repository.full_name)
            why = errors[0].text("message") if errors else ""
            raise NotFoundError(
                f"{repository.full_name} was not found; check its name and the token. {why}".strip()
            )
        login = data.child("viewer").text("login")
        awaiting = {node.number("number") for node in data.child("asked").children("nodes")}
        nodes = [
            (node, _role(node.child("author").text("login") == login, node.number("number") in awaiting))
            for node in found.children("nodes")
        ]
        return self._list(nodes, found.number("total") or 0, errors)

    async def _over_rest(self, repository: Repository) -> PullList:
        api, login = Api(self._client, repository.full_name), ""
        pulls = await api.pulls({"state": "open", "sort": "updated", "direction": "desc"}, MAX_PULLS)
        with suppress(CiwatchError):
            login = "" if self._client.anonymous else await api.login()
        listed = (
            Listed(MergeFacts(pull), _role(pull.author == login, login in pull.reviewers)) for pull in pulls
        )
        cut = [f"Only the {MAX_PULLS} most recently updated are shown."] if len(pulls) >= MAX_PULLS else []
        return PullList(tuple(listed), ("Without GraphQL, reviews and merge states are not shown.", *cut))

    def _list(self, nodes: list[tuple[Fields, Role]], total: int, errors: list[Fields]) -> PullList:
        read: dict[tuple[str, int], Listed] = {}
        for node, role in nodes:
            with suppress(ValueError):
                updated_at = node.time("updatedAt") or 0
                listed = Listed(
                    _facts(node), role, updated_at, _checks_fingerprint(node), _check_counts(node)
                )
                read.setdefault(listed.key, listed)
        shown = sorted(read.values(), key=lambda each: -each.updated_at)[:MAX_PULLS]
        if total and errors and not shown:
            kind = ForbiddenError if errors[0].text("type") == "FORBIDDEN" else TransientError
            raise kind(f"None of the pull requests could be read. GitHub says: {errors[0].text('message')}")
        notices = []
        if total > MAX_PULLS:
            notices.append(f"Only the {len(shown)} most recently updated of {total:,} are shown.")
        elif total > len(shown) and errors:
            notices.append(f"{plural(total - len(shown), 'pull request')} could not be read.")
        if self._version:
            notices.append("This server is too old to tell of merge queues.")
        notices += list(
            dict.fromkeys(f"GitHub left something out: {each.text('message')}" for each in errors)
        )[:2]
        return PullList(tuple(shown), tuple(notices))


def _role(is_author: bool, is_asked: bool) -> Role:
    return Role.AUTHOR if is_author else Role.REVIEWER if is_asked else Role.OTHER


def _head_commit(node: Fields) -> Fields:
    return next((each.child("commit") for each in node.child("commits").children("nodes")), Fields(None))


def _check_counts(node: Fields) -> CheckCounts:
    rollup = _head_commit(node).child("statusCheckRollup")
    contexts = rollup.child("contexts")
    red = unfinished = 0
    for entry in (
        *contexts.children("checkRunCountsByState"),
        *contexts.children("statusContextCountsByState"),
    ):
        if entry.text("state") in _RED_STATES:
            red += entry.number("count") or 0
        elif entry.text("state") in _UNFINISHED_STATES:
            unfinished += entry.number("count") or 0
    # A partial answer may have the state without the counts.
    return CheckCounts(max(red, int(rollup.text("state") in _RED_STATES)), unfinished)


def _checks_fingerprint(node: Fields) -> str | None:
    commit = _head_commit(node)
    rollup = commit.raw("statusCheckRollup")
    return json.dumps([node.raw("headRefOid"), commit.raw("checkSuites"), rollup]) if rollup else None


def _facts(node: Fields) -> MergeFacts:
    home, mergeable = node.child("repository"), node.text("mergeable")
    if not _FULL_NAME.fullmatch(home.text("nameWithOwner")):
        raise ValueError("no repository")
    pull = PullRequest(
        number=node.identity("number"),
        title=node.text("title"),
        author=node.child("author").text("login"),
        url=node.session("url"),
        sha=parsing.parse_sha(node.text("headRefOid")),
        branch=node.text("headRefName"),
        head_repository=node.child("headRepository").text("nameWithOwner"),
        base_branch=node.text("baseRefName"),
        base_repository=home.text("nameWithOwner"),
        base_sha=node.text("baseRefOid"),
        default_branch=home.child("defaultBranchRef").text("name"),
        is_open=node.text("state") == "OPEN",
        merged=node.text("state") == "MERGED",
        draft=node.flag("isDraft"),
        mergeable={"MERGEABLE": True, "CONFLICTING": False}.get(mergeable),
        merge_status=node.text("mergeStateStatus").lower(),
        created_at=node.time("createdAt"),
    )
    left = next(iter(node.child("timelineItems").children("nodes")), Fields(None))
    entry = node.child("mergeQueueEntry")
    position = (entry.number("position") or 0) if entry else None
    return MergeFacts(
        pull,
        node.text("reviewDecision").lower(),
        position,
        left.time("createdAt"),
        left.text("reason").lower(),
        (entry.child("headCommit") if entry else left.child("beforeCommit")).text("oid"),
    )

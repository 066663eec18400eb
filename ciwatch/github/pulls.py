"""Lists of pull requests across repositories, and what GitHub says of one of them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from typing import Any

from ciwatch.github import graphql
from ciwatch.github.api import Api
from ciwatch.github.client import Client
from ciwatch.github.fields import Fields
from ciwatch.github.paging import Pager
from ciwatch.github.parsing import parse_file_patch
from ciwatch.github.pull_nodes import (
    FULL_NAME,
    checks_fingerprint,
    parse_check_counts,
    parse_conversation,
    parse_details,
    parse_merge_facts,
)
from ciwatch.github.refusals import ServerError
from ciwatch.github.session import Reply
from ciwatch.model.errors import (
    CiwatchError,
    ForbiddenError,
    NotFoundError,
    RateLimitError,
    RefusedError,
    TransientError,
)
from ciwatch.model.pull_details import Conversation, Patches, PullDetails
from ciwatch.model.runs import CheckCounts
from ciwatch.model.subject import MergeFacts, Repository
from ciwatch.model.text import plural
from ciwatch.model.values import Value, field, replace

MAX_PULLS = 100
# GitHub's list of a pull request's files ends here.
MAX_FILES = 3000
_OPEN = "is:pr is:open archived:false sort:updated-desc"
# GitHub gives up on a query after 10 s. The list is then asked for in the next of these shapes, each a
# page size and whether it has all fields.
_LIST_SHAPES = ((100, True), (20, True), (20, False))
# Seconds until the first shape is tried again. The wait doubles each time that it fails.
_LIGHTER_AT_FIRST, _LIGHTER_AT_MOST = 60.0, 1800.0
# A rate limit that ends within so many seconds is waited out, since the list from REST makes rows costly.
_SHORT_LIMIT = 150.0
_MAX_CONVERSATION_PAGES = 10
_NAMES_A_STATE = re.compile(r"(?<!\S)-?(?:state:\w+|is:(?:open|closed|merged)|(?:merged|closed):\S+)(?!\S)")


PullKey = tuple[str, int]


class Role(StrEnum):
    """What the user is to a pull request."""

    AUTHOR = "author"
    REVIEWER = "reviewer"
    OTHER = "other"


class ListedPull(Value):
    """A pull request as the inbox's list has it."""

    facts: MergeFacts
    role: Role
    # It changes when the checks do. None where GitHub does not tell.
    checks_fingerprint: str | None = None
    counts: CheckCounts = field(default_factory=CheckCounts)
    # The user's review is no longer asked for, since they have just given it.
    has_been_reviewed: bool = False

    @property
    def is_review_asked(self) -> bool:
        return self.role is Role.REVIEWER and not self.has_been_reviewed

    @property
    def key(self) -> PullKey:
        return self.facts.pull.base_repository, self.facts.pull.number


class PullList(Value):
    """The inbox's pull requests."""

    listed: tuple[ListedPull, ...] = ()
    # What the list lacks, in sentences.
    notices: tuple[str, ...] = ()


class _Pages(Value):
    """All pages of a list query, joined. The nodes and totals are by the list's alias in the query."""

    login: str
    nodes: Mapping[str, list[Fields]]
    totals: Mapping[str, int]
    errors: list[Fields]


class PullReader:
    """Reads pull requests over GraphQL, and over REST where that cannot be used."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._session = client.session
        self._shape = 0
        self._lighter_until = self._lighter_for = 0.0
        self._has_read_list = False
        self._present_names: dict[Repository, str] = {}

    async def _query(self, query: str, variables: Mapping[str, Any]) -> tuple[Fields, list[Fields]]:
        data, errors = await self._client.graphql(query, variables)
        if not data:
            message = errors[0].text("message") if errors else "no reason was given"
            raise TransientError(f"GitHub's GraphQL gave no answer: {message.rstrip('.')}.")
        return data, errors

    async def _read_list(self, query: graphql.ListQuery, variables: Mapping[str, Any]) -> _Pages:
        """Read the list, in smaller pages and then with fewer fields if GitHub gives up on it."""
        now = self._session.clock.monotonic()
        first_shape = self._shape if now < self._lighter_until else 0
        for shape, (size, is_full) in list(enumerate(_LIST_SHAPES))[first_shape:]:
            try:
                pages = await self._read_pages(query.full if is_full else query.light, variables, size)
                break
            except ServerError as error:
                if error.status not in (502, 504) or shape == len(_LIST_SHAPES) - 1:
                    raise
        if shape == 0:
            self._lighter_for = 0.0
        elif shape != first_shape:
            self._lighter_for = min(max(2 * self._lighter_for, _LIGHTER_AT_FIRST), _LIGHTER_AT_MOST)
            self._lighter_until = self._session.clock.monotonic() + self._lighter_for
        self._shape, self._has_read_list = shape, True
        return pages

    async def _read_pages(self, query: str, variables: Mapping[str, Any], size: int) -> _Pages:
        nodes: dict[str, list[Fields]] = defaultdict(list)
        totals: dict[str, int] = {}
        errors: list[Fields] = []
        cursors: dict[str, str] = {}
        for _ in range(MAX_PULLS // size):
            data, page_errors = await self._query(query, {**variables, "first": size, **cursors})
            errors += page_errors
            listed = data.child("listed") or data.child("repository").child("listed")
            lists = {
                alias: each for alias, each in (("listed", listed), ("asked", data.child("asked"))) if each
            }
            for alias, found in lists.items():
                nodes[alias] += found.children("nodes")
                totals[alias] = found.number("total") or 0
                if cursor := found.child("pageInfo").text("endCursor"):
                    cursors[f"{alias}After"] = cursor
            if not any(found.child("pageInfo").flag("hasNextPage") for found in lists.values()):
                break
        return _Pages(data.child("viewer").text("login"), nodes, totals, errors)

    async def merge_facts(self, repository: Repository, number: int) -> MergeFacts:
        """Return what GitHub says of merging the pull request. REST does not tell of reviews or the queue."""
        variables = {"owner": repository.owner, "name": repository.name, "number": number}
        with suppress(RefusedError, TransientError, ValueError):
            data, _ = await self._query(graphql.ONE_PULL, variables)
            if (facts := parse_merge_facts(data.child("repository").child("pullRequest"))).pull.merge_status:
                return facts
        return MergeFacts(await Api(self._client, repository.full_name).pull(number))

    async def reviewed(self, repository: Repository, number: int) -> ListedPull:
        """Return a pull request that the user has reviewed, as a list would have it."""
        variables = {"owner": repository.owner, "name": repository.name, "number": number}
        data, _ = await self._query(graphql.ONE_PULL, variables)
        with suppress(ValueError):
            listed = _listed(data.child("repository").child("pullRequest"), Role.REVIEWER)
            return replace(listed, has_been_reviewed=True)
        raise NotFoundError(f"GitHub no longer shows {repository.full_name} #{number}.")

    async def details(self, repository: Repository, number: int) -> PullDetails:
        """Return the pull request's description, size and reviewers. REST is not asked for the reviewers."""

        def parse_rest(reply: Reply) -> PullDetails:
            pull = Fields.decode(reply.body)
            additions, deletions = pull.identity("additions"), pull.identity("deletions")
            return PullDetails(pull.block("body"), pull.identity("changed_files"), additions, deletions)

        variables = {"owner": repository.owner, "name": repository.name, "number": number}
        with suppress(RefusedError, TransientError, ValueError):
            data, _ = await self._query(graphql.PULL_DETAILS, variables)
            return parse_details(data.child("repository").child("pullRequest"))
        return await self._client.get(f"/repos/{repository.full_name}/pulls/{number}", parse_rest)

    async def patches(self, repository: Repository, number: int) -> Patches:
        path = f"/repos/{repository.full_name}/pulls/{number}/files"
        listing = await Pager(self._client).read(path, parse_file_patch, limit=MAX_FILES)
        return Patches(listing.items, listing.error is None and len(listing.items) < MAX_FILES)

    async def unresolved_conversations(self, repository: Repository, number: int) -> tuple[Conversation, ...]:
        variables = {"owner": repository.owner, "name": repository.name, "number": number}
        threads: list[Fields] = []
        for _ in range(_MAX_CONVERSATION_PAGES):
            data, _ = await self._query(graphql.CONVERSATIONS, variables)
            page = data.child("repository").child("pullRequest").child("reviewThreads")
            if not page:
                raise TransientError("GitHub's GraphQL did not give the conversations; try again.")
            threads += page.children("nodes")
            if not page.child("pageInfo").flag("hasNextPage"):
                break
            variables["after"] = page.child("pageInfo").text("endCursor")
        return tuple(parse_conversation(each) for each in threads if not each.flag("isResolved"))

    async def search(self, query: str, repository: Repository | None) -> PullList:
        """Return the pull requests that a search finds. They are open ones, unless it names a state."""
        terms = [query, "is:pr"]
        terms += [] if _NAMES_A_STATE.search(query) else ["is:open"]
        terms += [] if "sort:" in query else ["sort:updated-desc"]
        terms += [f"repo:{repository.full_name}"] if repository else []
        wanted = " ".join(terms)
        pages = await self._search(wanted, f"{wanted} review-requested:@me")
        awaiting = {node.text("url") for node in pages.nodes["asked"]}
        nodes = [
            (node, _role(node.child("author").text("login") == pages.login, node.text("url") in awaiting))
            for node in pages.nodes["listed"]
        ]
        return self._pull_list(nodes, pages.totals.get("listed", 0), pages.errors)

    async def _search(self, listed: str, asked: str) -> _Pages:
        pages = await self._read_list(graphql.OWN_PULLS, {"yours": listed, "asked": asked})
        if not pages.totals:
            raise TransientError(f"GitHub's search gave no answer. {_first_message(pages.errors)}".strip())
        return pages

    async def own(self) -> PullList:
        """Return the user's open pull requests, and those that await the user's review."""
        pages = await self._search(f"{_OPEN} author:@me", f"{_OPEN} review-requested:@me")
        nodes = [(node, Role.AUTHOR) for node in pages.nodes["listed"]]
        nodes += [(node, Role.REVIEWER) for node in pages.nodes["asked"]]
        return self._pull_list(nodes, sum(pages.totals.values()), pages.errors)

    async def of_repository(self, repository: Repository) -> PullList:
        """Return all of a repository's open pull requests."""
        name = self._present_names.get(repository, repository.full_name)
        asked = f"{_OPEN} review-requested:@me repo:{name}"
        variables = {"owner": repository.owner, "name": repository.name, "asked": asked}
        try:
            pages = await self._read_list(graphql.PULLS_OF_REPOSITORY, variables)
        except RefusedError:
            return await self._over_rest(repository)
        except RateLimitError:
            if self._has_read_list and self._session.graphql_quota.pause() <= _SHORT_LIMIT:
                raise
            return await self._over_rest(repository)
        if "listed" not in pages.totals:
            self._session.token_cache.forget(repository.full_name)
            why = _first_message(pages.errors)
            raise NotFoundError(
                f"{repository.full_name} was not found; check its name and the token. {why}".strip()
            )
        names = (node.child("repository").text("nameWithOwner") for node in pages.nodes["listed"])
        present = next(filter(FULL_NAME.fullmatch, names), name)
        if present.lower() != name.lower() and repository not in self._present_names:
            # A search does not follow a repository's rename.
            self._present_names[repository] = present
            return await self.of_repository(repository)
        awaiting = {node.number("number") for node in pages.nodes["asked"]}
        nodes = [
            (
                node,
                _role(node.child("author").text("login") == pages.login, node.number("number") in awaiting),
            )
            for node in pages.nodes["listed"]
        ]
        return self._pull_list(nodes, pages.totals["listed"], pages.errors)

    async def _over_rest(self, repository: Repository) -> PullList:
        api, login = Api(self._client, repository.full_name), ""
        pulls = await api.pulls({"state": "open", "sort": "updated", "direction": "desc"}, MAX_PULLS)
        with suppress(CiwatchError):
            login = "" if self._session.anonymous else await api.login()
        listed = (
            ListedPull(MergeFacts(pull), _role(pull.author == login, login in pull.reviewers))
            for pull in pulls
        )
        cut = [f"Only the {MAX_PULLS} most recently updated are shown."] if len(pulls) >= MAX_PULLS else []
        return PullList(tuple(listed), ("Without GraphQL, reviews and merge states are not shown.", *cut))

    def _pull_list(self, nodes: list[tuple[Fields, Role]], total: int, errors: list[Fields]) -> PullList:
        read: dict[tuple[str, int], ListedPull] = {}
        for node, role in nodes:
            with suppress(ValueError):
                listed = _listed(node, role)
                read.setdefault(listed.key, listed)
        shown = sorted(read.values(), key=lambda each: -each.facts.updated_at)[:MAX_PULLS]
        if total and errors and not shown:
            kind = ForbiddenError if errors[0].text("type") == "FORBIDDEN" else TransientError
            raise kind(f"None of the pull requests could be read. GitHub says: {_first_message(errors)}")
        notices = []
        if total > MAX_PULLS:
            notices.append(f"Only the {len(shown)} most recently updated of {total:,} are shown.")
        elif total > len(shown) and errors:
            notices.append(f"{plural(total - len(shown), 'pull request')} could not be read.")
        if not _LIST_SHAPES[self._shape][1]:
            notices.append("GitHub took too long over the full list, so merge states are not shown.")
        notices += list(
            dict.fromkeys(f"GitHub left something out: {each.text('message')}" for each in errors)
        )[:2]
        return PullList(tuple(shown), tuple(notices))


def _listed(node: Fields, role: Role) -> ListedPull:
    return ListedPull(parse_merge_facts(node), role, checks_fingerprint(node), parse_check_counts(node))


def _first_message(errors: Sequence[Fields]) -> str:
    return errors[0].text("message") if errors else ""


def _role(is_author: bool, is_asked: bool) -> Role:
    return Role.AUTHOR if is_author else Role.REVIEWER if is_asked else Role.OTHER

"""One watch's requests: its own ETags and its own count of what they cost, over the shared link."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, nullcontext, suppress
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar
from urllib.parse import unquote, urlencode

import httpx

from ciwatch.github.cache import ANY_REPOSITORY, without_clone_tokens
from ciwatch.github.connection import network_failure
from ciwatch.github.fields import Fields
from ciwatch.github.refusals import message_of
from ciwatch.github.session import MAX_BODY, NETWORK_ERRORS, Reply, Session
from ciwatch.model.errors import (
    AuthError,
    NotFoundError,
    RateLimitError,
    RefusedError,
    TransientError,
)
from ciwatch.model.values import Value

T = TypeVar("T")
Query = Mapping[str, str | int]


JSON = "application/vnd.github+json"
_RETRY_PAUSE = 0.5

log = logging.getLogger(__name__)


class Blob(Value):
    """A download under way."""

    size: int | None
    chunks: AsyncIterator[bytes]
    disposition: str = ""
    # Fetches so many bytes of its end beside it. That gives None where the storage serves no ranges.
    end: Callable[[int], Awaitable[bytes | None]] | None = None


class _Stored(NamedTuple):
    """An answer on disk. It is used only once GitHub has said that it still holds."""

    etag: str
    has_next_page: bool
    body: bytes

    @classmethod
    def of(cls, reply: Reply) -> Self:
        has_next_page = 'rel="next"' in reply.headers.get("link", "")
        return cls(reply.headers["etag"], has_next_page, without_clone_tokens(reply.body))

    def as_reply(self) -> Reply:
        session = '<>; rel="next"' if self.has_next_page else ""
        return Reply(200, httpx.Headers({"etag": self.etag, "link": session}), self.body)


class Client:
    def __init__(self, session: Session, *, is_behind: bool = False) -> None:
        """One that `is_behind` leaves room for those that are not."""
        self.session = session
        self.quota = session.quota
        self.credentials = session.credentials
        self.is_behind = is_behind
        self.sent = self.charged = 0
        # Parsed values and not bodies, so that a 304 costs no parsing and little memory.
        self._cache: dict[tuple[str, str], tuple[str, Any]] = {}

    @property
    def anonymous(self) -> bool:
        return self.session.anonymous

    def forget(self) -> None:
        """Drop the ETags of a commit that is no longer watched."""
        self._cache.clear()

    async def get(
        self,
        path: str,
        parse: Callable[[Reply], T],
        query: Query | None = None,
        *,
        accept: str = JSON,
        polled: bool = False,
        max_bytes: int = MAX_BODY,
    ) -> T:
        """`polled` keeps the answer and its ETag for next time."""
        target = f"{path}?{urlencode(query)}" if query else path

        async def attempt() -> T:
            token_cache, key = self.session.token_cache, (target, accept)
            known: tuple[str, T] | None = self._cache.get(key) if polled else None
            stored = None if known else token_cache.get(key, _Stored, is_derived=False)
            etag = known[0] if known else stored.etag if stored else ""
            headers = {"Accept": accept, **({"If-None-Match": etag} if etag else {})}
            # With an ETag and a token the answer is most often free.
            is_free = known and not self.anonymous
            try:
                with nullcontext() if is_free else self.quota.spending(self.session.rate_limited):
                    reply = await self._request("GET", target, headers, max_bytes=max_bytes)
            except (NotFoundError, AuthError):
                # GitHub refuses what it once served.
                if etag:
                    token_cache.forget(_repository_of(path))
                raise
            if polled:
                self.quota.record_poll_interval(reply.headers)
            if known and reply.status == 304:
                return known[1]
            is_fresh = reply.status == 200
            if stored and reply.status == 304:
                reply = stored.as_reply()
            if reply.status != 200:
                raise self.session.not_the_api()
            try:
                value = parse(reply)
            except (ValueError, RecursionError):
                raise self.session.not_the_api() from None
            if etag := reply.headers.get("etag", ""):
                if polled:
                    self._cache[key] = (etag, value)
                if is_fresh:
                    token_cache.put(key, _Stored.of(reply), _repository_of(path), is_derived=False)
            return value

        try:
            return await attempt()
        except RateLimitError:
            raise
        except TransientError:
            await self.session.clock.sleep(_RETRY_PAUSE)
            return await attempt()

    async def post(self, path: str, body: Mapping[str, Any] | None = None) -> None:
        """Sent once: after a failure nobody knows whether it took effect."""
        reply = await self._request("POST", path, {"Accept": JSON}, body)
        if reply.status not in (200, 201, 202, 204):
            raise self.session.not_the_api()

    async def graphql(self, query: str, variables: Mapping[str, Any]) -> tuple[Fields, list[Fields]]:
        """The data, which may be partial or absent, and the errors beside it.

        It has a quota of its own, so its limits do not pause the polls.
        """
        if self.anonymous or self.session.lacks_graphql:
            raise RefusedError("GitHub's GraphQL is not open to this token.")
        url, body = (
            f"{self.session.api_url.removesuffix('/v3')}/graphql",
            {"query": query, "variables": variables},
        )
        reply, token = await self.session.exchange("POST", url, {"Accept": JSON}, body, MAX_BODY)
        while reply.status == 401 and message_of(reply.body, reply.headers):
            await self.session.handle_bad_token(token)
            reply, token = await self.session.exchange("POST", url, {"Accept": JSON}, body, MAX_BODY)
        self.session.lacks_graphql = reply.status == 404 and bool(message_of(reply.body, reply.headers))
        if reply.status >= 400:
            kind = RefusedError if self.session.lacks_graphql else TransientError
            raise kind(f"GitHub's GraphQL answered with HTTP {reply.status}; try again later.")
        try:
            answer = Fields.decode(reply.body)
        except (ValueError, RecursionError):
            raise self.session.not_the_api() from None
        return answer.child("data"), answer.children("errors")

    @asynccontextmanager
    async def download(self, path: str, *, may_be_html: bool) -> AsyncIterator[Blob]:
        """Follows GitHub's redirect to the storage host, which gets no token."""
        reply = await self._request("GET", path, {"Accept": JSON})
        if "location" not in reply.headers:
            yield Blob(len(reply.body), _once(reply.body))
            return
        try:
            url = self.session.api.join(reply.headers["location"])
            if url.scheme not in ("https", self.session.api.scheme):
                raise self.session.not_the_api()
            async with aclosing(await self._from_storage(url)) as response:
                log.debug("GET (storage) %d", response.status_code)
                is_html = response.headers.get("content-type", "").lower().startswith("text/html")
                if is_html and not (may_be_html and response.status_code == 200):
                    raise _web_page_error(url)
                if response.status_code == 404:
                    raise NotFoundError("GitHub's storage does not have it.")
                if response.status_code != 200:
                    raise TransientError(
                        f"GitHub's storage answered with HTTP {response.status_code}; try again."
                    )
                length = response.headers.get("content-length", "")
                exact = length.isdecimal() and "content-encoding" not in response.headers
                disposition = unquote(response.headers.get("content-disposition", ""))
                end = partial(self._end_of, url, int(length)) if exact else None
                chunks = response.aiter_bytes() if may_be_html else _unless_web_page(response, url)
                yield Blob(int(length) if exact else None, chunks, disposition, end)
        except NETWORK_ERRORS as error:
            raise network_failure(error, "GitHub's storage") from None

    async def _from_storage(self, url: httpx.URL, headers: Mapping[str, str] | None = None) -> httpx.Response:
        """It counts as in flight until it is answered, since a long download must not hold up the polls."""
        http = self.session.http
        async with self.session.slots:
            return await http.send(
                http.build_request("GET", url, headers=headers), stream=True, follow_redirects=True
            )

    async def _end_of(self, url: httpx.URL, size: int, count: int) -> bytes | None:
        # The storage answers a suffix range with the whole body.
        span = f"{max(size - count, 0)}-{size - 1}"
        with suppress(*NETWORK_ERRORS):
            headers = {"Range": f"bytes={span}", "Accept-Encoding": "identity"}
            async with aclosing(await self._from_storage(url, headers)) as response:
                is_that_range = response.headers.get("content-range") == f"bytes {span}/{size}"
                if response.status_code == 206 and is_that_range:
                    return await response.aread()
        return None

    async def _request(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: Mapping[str, Any] | None = None,
        max_bytes: int = MAX_BODY,
    ) -> Reply:
        async with self.session.slots_behind if self.is_behind else nullcontext():
            self.sent += 1
            self.charged += 1
            reply = await self.session.request(method, target, headers, body, max_bytes)
        self.charged -= reply.status == 304 and not self.anonymous
        return reply


def _repository_of(path: str) -> str:
    return "/".join(path.split("/")[2:4]) if path.startswith("/repos/") else ANY_REPOSITORY


async def _once(body: bytes) -> AsyncIterator[bytes]:
    yield body


def _web_page_error(url: httpx.URL) -> TransientError:
    return TransientError(
        "A web page came in place of the download from GitHub's storage; "
        f"check any proxy, and that it allows {url.host}."
    )


async def _unless_web_page(response: httpx.Response, url: httpx.URL) -> AsyncIterator[bytes]:
    """Yield the body, unless it is a proxy's page under another content type."""
    is_first = True
    async for chunk in response.aiter_bytes():
        if is_first and chunk[:100].lstrip().lower().startswith((b"<!doctype html", b"<html")):
            raise _web_page_error(url)
        is_first = False
        yield chunk

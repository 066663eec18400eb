"""One watch's requests: its own ETags and its own count of what they cost, over the shared session."""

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
from ciwatch.github.retry import QUICK_PAUSE
from ciwatch.github.session import MAX_BODY, NETWORK_ERRORS, Reply, Session
from ciwatch.model.errors import (
    AuthError,
    NotFoundError,
    RateLimitError,
    TransientError,
)
from ciwatch.model.values import Value

T = TypeVar("T")
Query = Mapping[str, str | int]


JSON = "application/vnd.github+json"
# How often a low-priority request looks whether the secondary limit has room for it.
_ROOM_CHECK_PAUSE = 0.5

log = logging.getLogger(__name__)


class DownloadStream(Value):
    """A download under way."""

    size: int | None
    chunks: AsyncIterator[bytes]
    content_disposition: str = ""
    # Fetches its last N bytes in a separate request, or returns None if the storage serves no ranges.
    read_tail: Callable[[int], Awaitable[bytes | None]] | None = None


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
        link = '<>; rel="next"' if self.has_next_page else ""
        return Reply(200, httpx.Headers({"etag": self.etag, "link": link}), self.body)


class Client:
    """Sends one watch's requests, with ETags from its memory or from the cache."""

    def __init__(self, session: Session) -> None:
        self.session = session
        # If set, requests use only the low-priority slots, and wait when the secondary limit is near.
        self.low_priority = False
        self.sent = self.charged = 0
        # Parsed values and not bodies, so that a 304 costs no parsing and little memory.
        self._cache: dict[tuple[str, str], tuple[str, Any]] = {}

    def clear_etags(self) -> None:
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
        """Return the parsed answer, trying twice. If it is `polled`, keep it and its ETag in memory."""
        target = f"{path}?{urlencode(query)}" if query else path

        async def attempt() -> T:
            token_cache, key = self.session.token_cache, (target, accept)
            in_memory: tuple[str, T] | None = self._cache.get(key) if polled else None
            on_disk = None if in_memory else token_cache.get(key, _Stored, expires_with_code=False)
            etag = in_memory[0] if in_memory else on_disk.etag if on_disk else ""
            reply = await self._get_once(target, accept, etag, is_polled=bool(in_memory), max_bytes=max_bytes)
            if polled:
                self.session.quota.record_poll_interval(reply.headers)
            if in_memory and reply.status == 304:
                return in_memory[1]
            is_fresh = reply.status == 200
            if on_disk and reply.status == 304:
                reply = on_disk.as_reply()
            value = self._parse(reply, parse)
            if etag := reply.headers.get("etag", ""):
                if polled:
                    self._cache[key] = (etag, value)
                if is_fresh:
                    token_cache.put(key, _Stored.of(reply), _repository_of(path), expires_with_code=False)
            return value

        return await self._try_twice(attempt)

    async def get_if_changed(
        self, path: str, parse: Callable[[Reply], T], query: Query, etag: str
    ) -> T | None:
        """Return the parsed answer, or None if the ETag still holds. The caller does the caching."""

        async def attempt() -> T | None:
            reply = await self._get_once(f"{path}?{urlencode(query)}", JSON, etag)
            return None if etag and reply.status == 304 else self._parse(reply, parse)

        return await self._try_twice(attempt)

    async def _get_once(
        self, target: str, accept: str, etag: str, *, is_polled: bool = False, max_bytes: int = MAX_BODY
    ) -> Reply:
        headers = {"Accept": accept, **({"If-None-Match": etag} if etag else {})}
        # With an ETag and a token, the answer to a poll is most often free.
        is_free = is_polled and not self.session.anonymous
        try:
            with nullcontext() if is_free else self.session.quota.spending(self.session.rate_limited):
                return await self._request("GET", target, headers, max_bytes=max_bytes)
        except (NotFoundError, AuthError):
            # Access has been lost, so what was cached of this repository must go.
            if etag:
                self.session.token_cache.forget(_repository_of(target.partition("?")[0]))
            raise

    def _parse(self, reply: Reply, parse: Callable[[Reply], T]) -> T:
        if reply.status != 200:
            raise self.session.unexpected_reply()
        try:
            return parse(reply)
        except (ValueError, RecursionError):
            raise self.session.unexpected_reply() from None

    async def _try_twice(self, attempt: Callable[[], Awaitable[T]]) -> T:
        try:
            return await attempt()
        except RateLimitError:
            raise
        except TransientError:
            await self.session.clock.sleep(QUICK_PAUSE)
            return await attempt()

    async def write(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Reply:
        """Send a write. It is never repeated, since one that failed may have taken effect."""
        reply = await self._request(method, path, {"Accept": JSON}, body)
        if reply.status not in (200, 201, 202, 204):
            raise self.session.unexpected_reply()
        return reply

    async def graphql(self, query: str, variables: Mapping[str, Any]) -> tuple[Fields, list[Fields]]:
        """Return the data, which may be partial or absent, and the errors beside it."""
        async with self._priority_slot():
            return await self.session.graphql({"query": query, "variables": variables}, {"Accept": JSON})

    @asynccontextmanager
    async def download(self, path: str, *, may_be_html: bool) -> AsyncIterator[DownloadStream]:
        """Start a download, following GitHub's redirect to the storage host, which gets no token."""
        reply = await self._request("GET", path, {"Accept": JSON})
        if "location" not in reply.headers:
            yield DownloadStream(len(reply.body), _once(reply.body))
            return
        try:
            url = self.session.api.join(reply.headers["location"])
            if url.scheme not in ("https", self.session.api.scheme):
                raise self.session.unexpected_reply()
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
                content_disposition = unquote(response.headers.get("content-disposition", ""))
                read_tail = partial(self._read_tail, url, int(length)) if exact else None
                chunks = response.aiter_bytes() if may_be_html else _unless_web_page(response, url)
                yield DownloadStream(int(length) if exact else None, chunks, content_disposition, read_tail)
        except NETWORK_ERRORS as error:
            raise network_failure(error, "GitHub's storage") from None

    async def _from_storage(self, url: httpx.URL, headers: Mapping[str, str] | None = None) -> httpx.Response:
        """Send a request to the storage. It holds a slot only until its headers come, to spare the polls."""
        http = self.session.http
        async with self.session.slots:
            return await http.send(
                http.build_request("GET", url, headers=headers), stream=True, follow_redirects=True
            )

    async def _read_tail(self, url: httpx.URL, size: int, count: int) -> bytes | None:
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
        async with self._priority_slot():
            self.sent += 1
            self.charged += 1
            reply = await self.session.request(method, target, headers, body, max_bytes)
        if reply.status == 304 and not self.session.anonymous:
            # With a token, an unchanged answer is free.
            self.charged -= 1
        return reply

    @asynccontextmanager
    async def _priority_slot(self) -> AsyncIterator[None]:
        """Wait until a request of this client's priority may go. The priority can change meanwhile."""
        while self.low_priority:
            async with self.session.low_priority_slots:
                if self.session.quota.allows_background_work():
                    yield
                    return
            await self.session.clock.sleep(_ROOM_CHECK_PAUSE)
        yield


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

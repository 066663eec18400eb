"""Sends requests: the token, ETags, redirects, limits and the one retry policy."""

import asyncio
import logging
import re
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import unquote, urlencode

import httpx

from ciwatch.github.auth import Credentials, Token
from ciwatch.github.connection import MAX_IN_FLIGHT, Transport, api_address, network_failure, open_connection
from ciwatch.github.fields import Fields
from ciwatch.github.quota import Quota
from ciwatch.github.refusals import is_rate_limit, message_of, refusal
from ciwatch.model.clock import Clock
from ciwatch.model.errors import (
    AuthError,
    NotFoundError,
    RateLimitError,
    RefusedError,
    TooLargeError,
    TransientError,
)

T = TypeVar("T")
Query = Mapping[str, str | int]

JSON = "application/vnd.github+json"
_API_VERSION = "2022-11-28"
_DEADLINE = 40.0
_RETRY_PAUSE = 0.5
_MAX_REDIRECTS = 5
_MAX_BODY = 64 * 1024 * 1024
# httpx lets a TLS error through when it comes after the handshake.
_NETWORK_ERRORS = (httpx.RequestError, httpx.InvalidURL, TimeoutError, ssl.SSLError)

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: httpx.Headers
    body: bytes


@dataclass(frozen=True, slots=True)
class Blob:
    """A download under way."""

    size: int | None
    chunks: AsyncIterator[bytes]
    disposition: str = ""


class Client:
    def __init__(
        self, api_url: str, credentials: Credentials, clock: Clock, transport: Transport | None = None
    ) -> None:
        self.quota = Quota(clock)
        self.credentials = credentials
        self._clock = clock
        self._api_url = api_url
        self._api = api_address(api_url)
        self._token: Token | None = credentials.read()
        self._http = open_connection(self._api, credentials.env, transport)
        self._slots = asyncio.Semaphore(MAX_IN_FLIGHT)
        self._token_lock = asyncio.Lock()
        self._token_is_untried = False
        self._lockout: str | None = None
        self._lacks_graphql = False
        self._moved: dict[str, str] = {}
        # Parsed values and not bodies, so that a 304 costs no parsing and little memory.
        self._cache: dict[tuple[str, str], tuple[str, Any]] = {}

    @property
    def anonymous(self) -> bool:
        return self._token is None

    async def close(self) -> None:
        await self._http.aclose()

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
        max_bytes: int = _MAX_BODY,
    ) -> T:
        """`polled` keeps the answer and its ETag for next time."""
        target = f"{path}?{urlencode(query)}" if query else path

        async def attempt() -> T:
            known: tuple[str, T] | None = self._cache.get((target, accept)) if polled else None
            headers = {"Accept": accept, **({"If-None-Match": known[0]} if known else {})}
            # With an ETag and a token the answer is most often free.
            with nullcontext() if known and self._token else self.quota.spending(self._rate_limited):
                reply = await self._request("GET", target, headers, max_bytes=max_bytes)
            if polled:
                self.quota.record_poll_interval(reply.headers)
            if known and reply.status == 304:
                return known[1]
            if reply.status != 200:
                raise self._not_the_api()
            try:
                value = parse(reply)
            except (ValueError, RecursionError):
                raise self._not_the_api() from None
            if polled and "etag" in reply.headers:
                self._cache[target, accept] = (reply.headers["etag"], value)
            return value

        try:
            return await attempt()
        except RateLimitError:
            raise
        except TransientError:
            await self._clock.sleep(_RETRY_PAUSE)
            return await attempt()

    async def post(self, path: str, body: Mapping[str, Any] | None = None) -> None:
        """Sent once: after a failure nobody knows whether it took effect."""
        reply = await self._request("POST", path, {"Accept": JSON}, body)
        if reply.status not in (201, 202, 204):
            raise self._not_the_api()

    async def graphql(self, query: str, variables: Mapping[str, Any]) -> Fields:
        """The data, which may be partial. It has a quota of its own, so its limits do not pause the polls."""
        if self.anonymous or self._lacks_graphql:
            raise RefusedError("GitHub's GraphQL is not open to this token.")
        url = f"{self._api_url.removesuffix('/v3')}/graphql"
        body = {"query": query, "variables": variables}
        reply, _ = await self._exchange("POST", url, {"Accept": JSON}, body, _MAX_BODY)
        try:
            data = Fields.decode(reply.body).child("data") if reply.status == 200 else None
        except (ValueError, RecursionError):
            data = None
        if not data:
            self._lacks_graphql = reply.status < 500
            raise RefusedError("GitHub's GraphQL gave no answer.")
        return data

    @asynccontextmanager
    async def download(self, path: str) -> AsyncIterator[Blob]:
        """Follows GitHub's redirect to the storage host, which gets no token."""
        reply = await self._request("GET", path, {"Accept": JSON})
        if "location" not in reply.headers:
            yield Blob(len(reply.body), _once(reply.body))
            return
        try:
            url = self._api.join(reply.headers["location"])
            if url.scheme not in ("https", self._api.scheme):
                raise self._not_the_api()
            async with self._http.stream("GET", url, follow_redirects=True) as response:
                log.debug("GET (storage) %d", response.status_code)
                if response.status_code == 404:
                    raise NotFoundError("GitHub's storage does not have it.")
                if response.status_code != 200:
                    raise TransientError(
                        f"GitHub's storage answered with HTTP {response.status_code}; try again."
                    )
                length = response.headers.get("content-length", "")
                exact = length.isdecimal() and "content-encoding" not in response.headers
                disposition = unquote(response.headers.get("content-disposition", ""))
                yield Blob(int(length) if exact else None, response.aiter_bytes(), disposition)
        except _NETWORK_ERRORS as error:
            raise network_failure(error, "GitHub's storage") from None

    async def renew_token(self) -> bool:
        """Read the token again; true if it is another one."""
        token = await asyncio.to_thread(self.credentials.read)
        if token is None or token == self._token:
            return False
        self._token, self._lockout, self._token_is_untried = token, None, True
        self.quota.start_over()
        return True

    def retry_refused_token(self) -> None:
        """GitHub now and then refuses a good token. Only the user may ask for another try."""
        self._lockout, self._lacks_graphql = None, False

    async def _request(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: Mapping[str, Any] | None = None,
        max_bytes: int = _MAX_BODY,
    ) -> Reply:
        home = re.match(r"/repos/[^/]+/[^/?]+", target)
        if home and home[0] in self._moved:
            target = self._moved[home[0]] + target[home.end() :]
        url = self._api_url + target
        for _ in range(_MAX_REDIRECTS):
            reply, token = await self._exchange(method, url, headers, body, max_bytes)
            location = reply.headers.get("location", "")
            if reply.status == 401 and message_of(reply.body, reply.headers):
                await self._handle_bad_token(token)
                if method != "GET":
                    raise AuthError(
                        "The token had expired and has been read again; give the order once more."
                    )
            elif reply.status in (307, 308) or (reply.status == 301 and method == "GET"):
                if not location.startswith(self._api_url + "/"):
                    raise self._not_the_api()
                url = location
                if home and (moved := re.match(r"/repositories/\d+", url[len(self._api_url) :])):
                    self._moved[home[0]] = moved[0]
            elif reply.status >= 400:
                raise self._refusal(reply)
            elif reply.status == 200 and reply.headers.get("content-type", "").startswith("text/html"):
                # A network's login page must not pass for a log or a file.
                raise self._not_the_api()
            else:
                return reply
        raise self._not_the_api()

    async def _exchange(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: Mapping[str, Any] | None,
        max_bytes: int,
    ) -> tuple[Reply, Token | None]:
        async with self._slots:
            # While the token is being read again, the outcome is worth waiting for.
            async with self._token_lock:
                if self._lockout:
                    raise AuthError(self._lockout)
            if self.quota.pause():
                raise self._rate_limited()
            token = self._token
            headers = {**headers, "X-GitHub-Api-Version": _API_VERSION}
            if token:
                headers["Authorization"] = f"Bearer {token.secret}"
            content = bytearray()
            try:
                async with (
                    asyncio.timeout(_DEADLINE),
                    self._http.stream(method, url, headers=headers, json=body) as response,
                ):
                    if not url.endswith("/graphql"):
                        self._record(response, token)
                    async for chunk in response.aiter_bytes():
                        content += chunk
                        if len(content) > max_bytes:
                            raise TooLargeError("It is too large to read here; open it in the browser.")
            except _NETWORK_ERRORS as error:
                log.debug("%s %s %s", method, url.removeprefix(self._api_url), type(error).__name__)
                raise network_failure(error, self._api.host) from None
        log.debug("%s %s %d", method, url.removeprefix(self._api_url), response.status_code)
        return Reply(response.status_code, response.headers, bytes(content)), token

    def _record(self, response: httpx.Response, token: Token | None) -> None:
        with suppress(ValueError, OverflowError):
            skew = parsedate_to_datetime(response.headers.get("date", "")).timestamp() - self._clock.now()
            # The header has whole seconds, and following each wobble would make durations stutter.
            if abs(skew - self.quota.skew) > 3:
                self.quota.skew = skew
        status = response.status_code
        self.quota.record(response.headers, charged=status != 304 or token is None, succeeded=status < 400)
        if status < 400 and token == self._token:
            self._token_is_untried = False

    async def _handle_bad_token(self, sent: Token | None) -> None:
        """Returns if there is another token to try. Repeating a bad one locks the user out of GitHub."""
        async with self._token_lock:
            if sent != self._token:
                return
            if self._lockout is None:
                self._lockout = (
                    f"GitHub refused the token from {sent.source}; replace it, or run gh auth login."
                    if sent
                    else f"{self._api.host} wants a token; {self.credentials.advice}."
                )
                if not self._token_is_untried:
                    await self.renew_token()
            if self._lockout:
                raise AuthError(self._lockout)

    def _refusal(self, reply: Reply) -> Exception:
        message = message_of(reply.body, reply.headers)
        if is_rate_limit(reply.status, reply.headers, message):
            self.quota.record_limit(reply.headers)
            return self._rate_limited()
        return refusal(
            reply.status, reply.headers, message, self.credentials.advice if self.anonymous else ""
        )

    def _rate_limited(self) -> RateLimitError:
        if self.anonymous:
            return RateLimitError(
                f"GitHub's rate limit without a token is used up; {self.credentials.advice}."
            )
        minutes = int((self.quota.pause() or self.quota.until_reset()) // 60) + 1
        return RateLimitError(f"GitHub's rate limit is reached; try again in {minutes} min.")

    def _not_the_api(self) -> TransientError:
        return TransientError(
            f"The reply from {self._api.host} is not the JSON of GitHub's API; "
            "check the host, any proxy, and whether the network wants a login."
        )


async def _once(body: bytes) -> AsyncIterator[bytes]:
    yield body

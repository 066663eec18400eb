"""The process's one session with GitHub: its token, quota, cache and clock."""

import asyncio
import logging
import math
import re
import shutil
import ssl
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

import httpx

from ciwatch.github.auth import Credentials, Token
from ciwatch.github.cache import Cache, TokenCache
from ciwatch.github.connection import MAX_IN_FLIGHT, Transport, api_address, network_failure, open_connection
from ciwatch.github.fields import Fields
from ciwatch.github.quota import Quota
from ciwatch.github.refusals import ServerError, is_rate_limit, message_of, refusal
from ciwatch.model.clock import Clock
from ciwatch.model.errors import (
    AuthError,
    CiwatchError,
    RateLimitError,
    RefusedError,
    TooLargeError,
    TransientError,
)
from ciwatch.model.files import no_temporary_space
from ciwatch.model.values import Value

_API_VERSION = "2022-11-28"
_DEADLINE = 40.0
_MAX_REDIRECTS = 5
_CONFIRM_AGAIN = "The token had expired and has been read again; confirm it once more."
# What is left is kept for the pull request that is open.
_LOW_PRIORITY_IN_FLIGHT = MAX_IN_FLIGHT - 2
MAX_BODY = 64 * 1024 * 1024
# httpx lets a TLS error through when it comes after the handshake.
NETWORK_ERRORS = (httpx.RequestError, httpx.InvalidURL, TimeoutError, ssl.SSLError)

log = logging.getLogger(__name__)


class Reply(Value):
    """An HTTP response with its whole body."""

    status: int
    headers: httpx.Headers
    body: bytes


class Session:
    """What all of the process's requests share. It follows redirects and obeys rate limits."""

    def __init__(
        self,
        api_url: str,
        credentials: Credentials,
        clock: Clock,
        cache: Cache,
        transport: Transport | None = None,
    ) -> None:
        self.quota = Quota(clock)
        self.graphql_quota = Quota(clock)
        self._folder: Path | None = None
        self.credentials = credentials
        self.clock = clock
        self.api_url = api_url
        self.api = api_address(api_url)
        self.http = open_connection(self.api, credentials.env, transport)
        self._lacks_graphql = False
        self.low_priority_slots = asyncio.Semaphore(_LOW_PRIORITY_IN_FLIGHT)
        self._token: Token | None = credentials.read()
        self._cache = cache
        self.token_cache = self._new_token_cache()
        self.slots = asyncio.Semaphore(MAX_IN_FLIGHT)
        self._token_lock = asyncio.Lock()
        self._token_is_untried = False
        self._lockout: str | None = None
        self._moved: dict[str, str] = {}

    @property
    def anonymous(self) -> bool:
        return self._token is None

    def _new_token_cache(self) -> TokenCache:
        return TokenCache(self._cache, self.api_url, self._token.secret if self._token else "")

    def now(self) -> float:
        """Return the time by GitHub's clock."""
        return self.quota.now()

    def require_token(self, what: str) -> None:
        """Raise AuthError if there is no token. `what` names the things that need one."""
        if self.anonymous:
            raise AuthError(f"GitHub serves {what} only with a token; {self.credentials.advice}.")

    def temporary_folder(self) -> Path:
        """Return a folder that only this user can read, and that is deleted when the session is closed."""
        # Systems clean old temporary files away, and ciwatch may be open for days.
        if self._folder is None or not self._folder.is_dir():
            try:
                self._folder = Path(tempfile.mkdtemp(prefix="ciwatch-"))
            except OSError as error:
                raise no_temporary_space(error) from None
        return self._folder

    async def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
        self._cache.close()
        await self.http.aclose()

    async def renew_token(self) -> bool:
        """Read the token again, and return whether it is another one."""
        token = await asyncio.to_thread(self.credentials.read)
        if token is None or token == self._token:
            return False
        self._token, self._lockout, self._token_is_untried = token, None, True
        self.token_cache.is_closed, self.token_cache = True, self._new_token_cache()
        self.quota.start_over()
        self.graphql_quota.start_over()
        return True

    def raise_if_token_refused(self) -> None:
        """Raise AuthError if GitHub has refused the token, and no other has been found."""
        if self._lockout:
            raise AuthError(self._lockout)

    def retry_refused_token(self) -> None:
        """Allow one more try with a refused token. Only the user may ask for that."""
        self._lockout, self._lacks_graphql = None, False

    async def request(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str],
        body: Mapping[str, Any] | None = None,
        max_bytes: int = MAX_BODY,
    ) -> Reply:
        """Send a REST request, and return its reply or raise the error that it means."""
        home = re.match(r"/repos/[^/]+/[^/?]+", target)
        if home and home[0] in self._moved:
            target = self._moved[home[0]] + target[home.end() :]
        url = self.api_url + target
        for _ in range(_MAX_REDIRECTS):
            reply, token = await self._exchange(method, url, headers, body, max_bytes)
            location = reply.headers.get("location", "")
            if reply.status == 401 and message_of(reply.body, reply.headers):
                await self._handle_bad_token(token)
                if method != "GET":
                    raise AuthError(_CONFIRM_AGAIN)
            elif reply.status in (307, 308) or (reply.status == 301 and method == "GET"):
                if not location.startswith(self.api_url + "/"):
                    raise self.unexpected_reply()
                url = location
                if home and (moved := re.match(r"/repositories/\d+", url[len(self.api_url) :])):
                    self._moved[home[0]] = moved[0]
            elif reply.status >= 400:
                raise self._refusal(reply)
            elif reply.status == 200 and reply.headers.get("content-type", "").startswith("text/html"):
                # A network's login page must not pass for a log or a file.
                raise self.unexpected_reply()
            else:
                return reply
        raise self.unexpected_reply()

    async def graphql(
        self, body: Mapping[str, Any], headers: Mapping[str, str]
    ) -> tuple[Fields, list[Fields]]:
        """Send a GraphQL query. Return its data, which may be partial or absent, and the errors beside it.

        GraphQL has a quota of its own, so its limits do not pause the polls.
        """
        if self.anonymous or self._lacks_graphql:
            raise RefusedError("GitHub's GraphQL is not open to this token.")
        quota, url = self.graphql_quota, f"{self.api_url.removesuffix('/v3')}/graphql"
        if quota.pause():
            raise self.rate_limited(quota)
        reply, token = await self._exchange("POST", url, headers, body, MAX_BODY)
        while reply.status == 401 and message_of(reply.body, reply.headers):
            await self._handle_bad_token(token)
            if body["query"].lstrip().startswith("mutation"):
                raise AuthError(_CONFIRM_AGAIN)
            reply, token = await self._exchange("POST", url, headers, body, MAX_BODY)
        quota.record(reply.headers, charged=True, succeeded=False)
        if reply.status >= 400:
            raise self._graphql_refusal(reply)
        try:
            answer = Fields.decode(reply.body)
        except (ValueError, RecursionError):
            raise self.unexpected_reply() from None
        errors = answer.children("errors")
        if any(each.text("type").startswith("RATE_LIMIT") for each in errors):
            quota.record_limit(reply.headers)
            raise self.rate_limited(quota)
        return answer.child("data"), errors

    def _graphql_refusal(self, reply: Reply) -> CiwatchError:
        message = message_of(reply.body, reply.headers)
        if is_rate_limit(reply.status, reply.headers, message):
            self.graphql_quota.record_limit(reply.headers)
            return self.rate_limited(self.graphql_quota)
        if reply.status >= 500:
            return ServerError(reply.status)
        self._lacks_graphql = reply.status == 404 and bool(message)
        kind = RefusedError if self._lacks_graphql else TransientError
        return kind(f"GitHub's GraphQL answered with HTTP {reply.status}; try again later.")

    async def _exchange(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: Mapping[str, Any] | None,
        max_bytes: int,
    ) -> tuple[Reply, Token | None]:
        async with self.slots:
            # While the token is being read again, the outcome is worth waiting for.
            async with self._token_lock:
                self.raise_if_token_refused()
            if self.quota.pause():
                raise self.rate_limited()
            token = self._token
            headers = {**headers, "X-GitHub-Api-Version": _API_VERSION}
            if token:
                headers["Authorization"] = f"Bearer {token.secret}"
            content, began = bytearray(), self.clock.monotonic()
            try:
                async with (
                    asyncio.timeout(_DEADLINE),
                    self.http.stream(method, url, headers=headers, json=body) as response,
                ):
                    if not url.endswith("/graphql"):
                        self._record(response, token)
                    async for chunk in response.aiter_bytes():
                        content += chunk
                        if len(content) > max_bytes:
                            raise TooLargeError("It is too large to read here; open it in the browser.")
            except NETWORK_ERRORS as error:
                log.debug("%s %s %s", method, url.removeprefix(self.api_url), type(error).__name__)
                raise network_failure(error, self.api.host) from None
        self.quota.record_response_time(self.clock.monotonic() - began)
        log.debug("%s %s %d", method, url.removeprefix(self.api_url), response.status_code)
        return Reply(response.status_code, response.headers, bytes(content)), token

    def _record(self, response: httpx.Response, token: Token | None) -> None:
        with suppress(ValueError, OverflowError):
            skew = parsedate_to_datetime(response.headers.get("date", "")).timestamp() - self.clock.now()
            # The header has whole seconds, and following each wobble would make durations stutter.
            if abs(skew - self.quota.skew) > 3:
                self.quota.skew = skew
        status = response.status_code
        self.quota.record(response.headers, charged=status != 304 or token is None, succeeded=status < 400)
        if status < 400 and token == self._token:
            self._token_is_untried = False

    async def _handle_bad_token(self, sent: Token | None) -> None:
        """Return if there is another token to try, and else raise. Repeating a bad one locks the user out."""
        async with self._token_lock:
            if sent != self._token:
                return
            if self._lockout is None:
                self._lockout = (
                    f"GitHub refused the token from {sent.source}; replace it, or run gh auth login."
                    if sent
                    else f"{self.api.host} wants a token; {self.credentials.advice}."
                )
                self.token_cache.forget_token()
                if not self._token_is_untried:
                    await self.renew_token()
            self.raise_if_token_refused()

    def _refusal(self, reply: Reply) -> Exception:
        message = message_of(reply.body, reply.headers)
        if is_rate_limit(reply.status, reply.headers, message):
            self.quota.record_limit(reply.headers)
            return self.rate_limited()
        return refusal(
            reply.status, reply.headers, message, self.credentials.advice if self.anonymous else ""
        )

    def rate_limited(self, quota: Quota | None = None) -> RateLimitError:
        """Return the error for a quota that is used up, by default that of REST."""
        quota = quota or self.quota
        if self.anonymous:
            return RateLimitError(
                f"GitHub's rate limit without a token is used up; {self.credentials.advice}."
            )
        minutes = int((quota.pause() or quota.until_reset()) // 60) + 1
        return RateLimitError(f"GitHub's rate limit is reached; try again in {minutes} min.")

    def unexpected_reply(self) -> TransientError:
        """Return the error for a reply that cannot be GitHub's."""
        return TransientError(
            f"The reply from {self.api.host} is not the JSON of GitHub's API; "
            "check the host, any proxy, and whether the network wants a login."
        )


class Stopwatch:
    """Measures the time since its last reset, whether the laptop sleeps or the wall clock is set back."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._reset_at = (-math.inf, -math.inf)

    def reset(self) -> None:
        self._reset_at = self._session.now(), self._session.clock.monotonic()

    def elapsed(self) -> float:
        """Return the seconds since the last reset, which is infinite before the first."""
        by_github, monotonic = self._reset_at
        return max(self._session.now() - by_github, self._session.clock.monotonic() - monotonic)

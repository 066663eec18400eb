"""Answers HTTP requests as GitHub would, from a scene and a clock."""

import hashlib
import re
import threading
import zlib
from collections.abc import Callable
from dataclasses import replace
from email.utils import formatdate
from urllib.parse import unquote, urlencode

from ciwatch.model.clock import Clock
from ciwatch.simulator.api import graphql, merge_writes, repository, storage
from ciwatch.simulator.api.call import Call
from ciwatch.simulator.api.routes import dispatch
from ciwatch.simulator.messages import HttpRequest, HttpResponse, RefusalError, error_response, json_response
from ciwatch.simulator.quota import SimulatedQuota
from ciwatch.simulator.scene import Scene, SimulatedToken, stable_id
from ciwatch.simulator.timeline import SceneTimeline

_REPOSITORY = re.compile(r"/(?:repos/([^/]+/[^/]+)|repositories/(\d+))(.*)")
_VERSIONS = ("2022-11-28", "2026-03-10")


class Simulator:
    """A GitHub that serves a scene, with rate limits and ETags.

    `limit=None` turns rate limits and their headers off. `skew` is how far GitHub's clock is ahead, and
    `start` is the scene's time at first.
    """

    def __init__(
        self,
        scene: Scene,
        clock: Clock | None = None,
        *,
        limit: int | None = 5000,
        anonymous_limit: int = 60,
        skew: float = 0,
        start: float = 0,
    ) -> None:
        self.scene = scene
        self.clock = clock or Clock()
        self.limit = limit
        self.anonymous_limit = anonymous_limit
        # Endpoints by path that count as charged but spend none of REST's quota.
        self.extensions: dict[str, Callable[[Call], HttpResponse]] = dict.fromkeys(
            ("/graphql", "/api/graphql"), graphql.answer
        )
        # The wall clock, since GitHub carries on while a laptop sleeps.
        self._started = self.clock.now() - start
        self._timeline = SceneTimeline(int(self._started + skew))
        self._neighbour_timelines: dict[int, SceneTimeline] = {}
        self._quotas: dict[str | None, SimulatedQuota] = {}
        self._lock = threading.RLock()

    @property
    def now(self) -> float:
        """Return the scene's time."""
        return self.clock.now() - self._started

    @property
    def epoch(self) -> int:
        """Return the scene's time 0 on GitHub's clock."""
        return self._timeline.epoch

    def quota(self, token: str | None = "demo") -> SimulatedQuota:
        """Return the quota of the token's user. Raise its `used` to stand in for their other tools."""
        return self._quota(None if token is None else self.scene.tokens[token])

    def handle(self, request: HttpRequest) -> HttpResponse:
        with self._lock:
            self._timeline.move_to(self.now)
            self._carry_out_merges(request)
            response, _ = self._respond(request)
            date = formatdate(self.epoch + self._timeline.now, usegmt=True)
            return replace(response, headers={"date": date, **response.headers})

    def _carry_out_merges(self, request: HttpRequest) -> None:
        """Make the merges that were asked for and have become due, before anything is answered."""
        for scene in (self.scene, *self.scene.neighbours):
            for pull in filter(merge_writes.is_waiting, scene.pulls):
                merge_writes.carry_out(self._call(replace(request, as_of=None), scene), pull)
                self._timeline.move_to(self.now)

    def _call(self, request: HttpRequest, scene: Scene | None = None) -> Call:
        scene = scene or self._scene_of(request)
        timeline = self._timeline
        if request.as_of is not None:
            timeline = SceneTimeline(self.epoch)
            timeline.move_to(request.as_of)
        elif scene is not self.scene:
            timeline = self._neighbour_timelines.setdefault(scene.id, SceneTimeline(self.epoch))
            timeline.move_to(self._timeline.now)
        prefix = "/api/v3" if request.path.startswith("/api/v3/") else ""
        token = scene.tokens.get(request.headers.get("authorization", "").partition(" ")[2])

        def for_each_repository() -> list[Call]:
            return [self._call(request, each) for each in (self.scene, *self.scene.neighbours)]

        route = request.path.removeprefix(prefix)
        return Call(scene, timeline, request, token, request.origin + prefix, route, for_each_repository)

    def _scene_of(self, request: HttpRequest) -> Scene:
        named = _REPOSITORY.search(request.path)
        names = (named and (named[1] or "").lower(), request.query.get("scene"))
        for neighbour in self.scene.neighbours:
            if neighbour.repository.lower() in names or str(neighbour.id) in names:
                return neighbour
        return self.scene

    def _quota(self, token: SimulatedToken | None) -> SimulatedQuota:
        limit = (self.limit or 0) if token else self.anonymous_limit
        quota = self._quotas.setdefault(token.login if token else None, SimulatedQuota(limit))
        quota.limit = limit
        quota.renew(self.now)
        return quota

    def _respond(self, request: HttpRequest) -> tuple[HttpResponse, bool]:
        """Return the response, and whether it is charged to the quota."""
        call = self._call(request)
        blob = storage.BLOB_PATH.fullmatch(request.path)
        quota = None if blob or self.limit is None else self._quota(call.token)
        if blob:
            return self._altered(request, storage.blob(call, *blob.groups())), False
        if refusal := _refuse_headers(call):
            return refusal, False
        if extension := self.extensions.get(call.route):
            return extension(call), True
        if call.route == "/rate_limit":
            return self._with_quota(self._rate_limit(quota), quota), False
        if quota and not quota.remaining:
            who = f"user ID {stable_id(call.token.login)}" if call.token else "203.0.113.7"
            return self._with_quota(error_response(403, f"API rate limit exceeded for {who}."), quota), False
        response = self._conditional_answer(request)
        charged = response.status != 304 or call.token is None
        if quota and charged:
            quota.used += 1
        return self._with_quota(response, quota), charged

    def _with_quota(self, response: HttpResponse, quota: SimulatedQuota | None) -> HttpResponse:
        return replace(response, headers=response.headers | quota.headers(self.epoch)) if quota else response

    def _rate_limit(self, quota: SimulatedQuota | None) -> HttpResponse:
        if quota is None:
            return error_response(404, "Rate limiting is not enabled.")
        core, search = quota.figures(self.epoch), SimulatedQuota(30, reset=self.now + 60).figures(self.epoch)
        return json_response({"resources": {"core": core, "search": search}, "rate": core})

    def _conditional_answer(self, request: HttpRequest) -> HttpResponse:
        if request.method == "GET":
            credentials = request.headers.get("accept"), request.headers.get("authorization")
            key = (request.origin, request.path, *request.query.items(), credentials)
            response = self._call(request).timeline.cached(
                key, lambda: tagged(request, self._answer(request))
            )
        else:
            response = self._answer(request)
        response = self._altered(request, response)
        etag = response.headers.get("etag")
        if etag and etag == request.headers.get("if-none-match") and response.delivery == "whole":
            # Nothing promises a Link on a 304, so there is none.
            return HttpResponse(
                304, {name: response.headers[name] for name in ("etag", "cache-control", "vary")}
            )
        return response

    def _altered(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        """Return the response as it is. A subclass may change it, before ETags are compared."""
        return response

    def _answer(self, request: HttpRequest) -> HttpResponse:
        try:
            return _route(self._call(request))
        except RefusalError as refusal:
            return refusal.response


def _refuse_headers(call: Call) -> HttpResponse | None:
    headers = call.request.headers
    if not headers.get("user-agent"):
        text = b"Request forbidden by administrative rules. Please send a User-Agent header."
        return HttpResponse(403, {"content-type": "text/html; charset=utf-8"}, text)
    if "authorization" in headers and call.token is None:
        return error_response(401, "Bad credentials")
    if (version := headers.get("x-github-api-version", _VERSIONS[0])) not in _VERSIONS:
        return error_response(400, f"API version {version} is not supported.")
    return None


def _route(call: Call) -> HttpResponse:
    scene, request, token = call.scene, call.request, call.token
    if call.route == "/user" and request.method == "GET":
        return repository.viewer(call)
    match = _REPOSITORY.fullmatch(call.route)
    if not match or (scene.private and not (token and token.private)):
        raise RefusalError
    name, call.route = (match[1] or "").lower(), match[3]
    if _is_fork(scene, name) and call.accept.endswith(".sha"):
        ref = unquote(call.route.removeprefix("/commits/"))
        return repository.fork_branch(call, name.partition("/")[0], ref)
    if name != scene.repository.lower() and match[2] != str(scene.id):
        if name not in (former.lower() for former in scene.former_names):
            raise RefusalError
        url = f"{call.api}/repositories/{scene.id}{call.route}?{urlencode(request.query)}".removesuffix("?")
        status = 301 if request.method == "GET" else 307
        return json_response({"message": "Moved Permanently", "url": url}, status, {"location": url})
    if token and token.saml:
        link = f"required; url={call.web}/orgs/{scene.owner}/sso?authorization_request=A5F0C3"
        message = (
            "Resource protected by organization SAML enforcement. "
            "You must grant your Personal Access token access to this organization."
        )
        raise RefusalError(403, message, {"x-github-sso": link})
    return dispatch(call)


def _is_fork(scene: Scene, full_name: str) -> bool:
    owner, _, name = full_name.partition("/")
    fork_owners = {pull.fork.lower() for pull in scene.pulls if pull.fork}
    return owner in fork_owners and scene.repository.lower().endswith(f"/{name}")


def tagged(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """Return the response with an ETag and caching headers, if it can be cached."""
    if request.method != "GET" or response.status != 200 or not isinstance(response.body, bytes):
        return response
    # A checksum of the body is cheaper than its hash, and pages are large.
    checksum = zlib.crc32(response.body), len(response.body)
    varying = [request.headers.get(name) for name in ("accept", "authorization", "cookie")]
    scope = "private" if "authorization" in request.headers else "public"
    caching = {
        "etag": f'W/"{hashlib.sha256(repr((checksum, varying)).encode()).hexdigest()}"',
        "cache-control": f"{scope}, max-age=60, s-maxage=60",
        "vary": "Accept, Authorization, Cookie, X-GitHub-OTP",
    }
    return replace(response, headers=response.headers | caching)

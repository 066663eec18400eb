"""Things that go wrong. Append them to `simulator.faults`; several can strike one request."""

import random
import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from ciwatch.simulator.messages import HttpRequest, HttpResponse, encode, error_response, json_response
from ciwatch.simulator.timeline import NEVER

Answer = Callable[[HttpRequest], HttpResponse]

_HTML = {"content-type": "text/html; charset=utf-8"}
_LISTS = ("workflow_runs", "jobs", "check_runs", "artifacts", "statuses", "workflows")


@dataclass(kw_only=True, eq=False)
class Fault:
    """Strikes the requests that meet every limit given."""

    path: str = ""  # a regular expression, searched for in the path
    method: str | None = None
    start: float = -NEVER
    end: float = NEVER
    times: float = NEVER
    probability: float = 1
    seed: int = 0
    struck: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self._random = random.Random(self.seed)

    def concerns(self, request: HttpRequest) -> bool:
        return True

    def strikes(self, request: HttpRequest, now: float) -> bool:
        strikes = (
            self.start <= now < self.end
            and self.struck < self.times
            and self.method in (None, request.method)
            and re.search(self.path, request.path) is not None
            and self.concerns(request)
            and self._random.random() < self.probability
        )
        self.struck += strikes
        return strikes

    def intercept(self, request: HttpRequest) -> HttpResponse | None:
        """An answer in place of GitHub's, which then never sees the request."""
        return None

    def alter(self, request: HttpRequest, response: HttpResponse, answer: Answer) -> HttpResponse:
        """A change to GitHub's answer, made before its ETag is worked out."""
        return response


@dataclass(eq=False)
class HttpStatus(Fault):
    status: int = 502
    message: str = "Server Error"
    _: KW_ONLY
    per_page: int | None = None  # only at this page size
    headers: dict[str, str] = field(default_factory=dict)

    def concerns(self, request: HttpRequest) -> bool:
        return self.per_page is None or request.query.get("per_page") == str(self.per_page)

    def intercept(self, request: HttpRequest) -> HttpResponse:
        return error_response(self.status, self.message, self.headers)


class Unauthorized(Fault):
    def concerns(self, request: HttpRequest) -> bool:
        return "authorization" in request.headers

    def intercept(self, request: HttpRequest) -> HttpResponse:
        return error_response(401, "Bad credentials")


@dataclass(eq=False)
class SecondaryLimit(Fault):
    retry_after: int | None = None
    status: int = 403

    def concerns(self, request: HttpRequest) -> bool:
        return not request.path.startswith("/blobs/")

    def intercept(self, request: HttpRequest) -> HttpResponse:
        message = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
        headers = {} if self.retry_after is None else {"retry-after": str(self.retry_after)}
        return error_response(self.status, message, headers)


@dataclass(eq=False)
class HtmlBody(Fault):
    """A proxy or a captive portal answers."""

    status: int = 200
    content_type: str = ""

    def intercept(self, request: HttpRequest) -> HttpResponse:
        headers = {"content-type": self.content_type} if self.content_type else _HTML
        return HttpResponse(
            self.status, headers, b"<!DOCTYPE html><html><body><h1>Please sign in</h1></body></html>"
        )


class Offline(Fault):
    def intercept(self, request: HttpRequest) -> HttpResponse:
        return HttpResponse(0, delivery="offline")


class Hang(Fault):
    def intercept(self, request: HttpRequest) -> HttpResponse:
        return HttpResponse(0, delivery="hang")


@dataclass(eq=False)
class Reset(Fault):
    handled: bool = False  # GitHub acted on the request, and only the answer was lost

    def intercept(self, request: HttpRequest) -> HttpResponse | None:
        return None if self.handled else HttpResponse(0, delivery="reset")

    def alter(self, request: HttpRequest, response: HttpResponse, answer: Answer) -> HttpResponse:
        return replace(response, delivery="reset")


class CutBody(Fault):
    """The connection ends half way through the body."""

    def alter(self, request: HttpRequest, response: HttpResponse, answer: Answer) -> HttpResponse:
        return replace(response, delivery="cut") if response.size != 0 else response


def _is_json(response: HttpResponse) -> bool:
    is_whole = response.status == 200 and response.delivery == "whole"
    return is_whole and response.headers.get("content-type", "").startswith("application/json")


def _items(body: Any) -> list[Any]:
    return body if isinstance(body, list) else next((body[key] for key in _LISTS if key in body), [])


class _ListFault(Fault):
    def edit(self, items: list[Any], request: HttpRequest, answer: Answer) -> int:
        """Change a page's items in place, and return the change to `total_count`."""
        raise NotImplementedError

    def alter(self, request: HttpRequest, response: HttpResponse, answer: Answer) -> HttpResponse:
        if not _is_json(response):
            return response
        body = response.json()
        growth = self.edit(_items(body), request, answer)
        if isinstance(body, dict) and "total_count" in body:
            body["total_count"] += growth
        return replace(response, body=encode(body))


@dataclass(eq=False)
class ShiftingPage(_ListFault):
    """Page 1 gained an item after it was read, so a later page repeats one; or lost one, so it skips one."""

    skips: bool = False

    def concerns(self, request: HttpRequest) -> bool:
        return request.query.get("page", "1") != "1"

    def edit(self, items: list[Any], request: HttpRequest, answer: Answer) -> int:
        def neighbour(offset: int) -> list[Any]:
            query = {**request.query, "page": str(int(request.query["page"]) + offset)}
            return _items(answer(replace(request, query=query)).json())

        if self.skips:
            items[:] = items[1:] + neighbour(1)[:1]
            return -1
        items[:] = neighbour(-1)[-1:] + (items[:-1] if neighbour(1) else items)
        return 1


class _RunListFault(_ListFault):
    def concerns(self, request: HttpRequest) -> bool:
        return request.path.endswith("/runs")


@dataclass(eq=False)
class DroppedRun(_RunListFault):
    run_id: int | None = None  # by default the newest

    def edit(self, items: list[Any], request: HttpRequest, answer: Answer) -> int:
        before = len(items)
        items[:] = [run for run in items if run["id"] != self.run_id] if self.run_id else items[1:]
        return len(items) - before


class EmptyRunList(_RunListFault):
    def alter(self, request: HttpRequest, response: HttpResponse, answer: Answer) -> HttpResponse:
        if not _is_json(response):
            return response
        headers = {name: value for name, value in response.headers.items() if name != "link"}
        return replace(response, headers=headers, body=encode({"total_count": 0, "workflow_runs": []}))


@dataclass(eq=False)
class StaleRunList(Fault):
    """The search index serves the run list as it was at an earlier time of the scene."""

    as_of: float = 0

    def concerns(self, request: HttpRequest) -> bool:
        return request.path.endswith("/runs")

    def alter(self, request: HttpRequest, response: HttpResponse, answer: Answer) -> HttpResponse:
        return answer(replace(request, as_of=self.as_of)) if _is_json(response) else response


@dataclass(eq=False)
class StaleAnswer(Fault):
    """A replica or a cache serves what was true at an earlier time of the scene."""

    as_of: float = 0

    def alter(self, request: HttpRequest, response: HttpResponse, answer: Answer) -> HttpResponse:
        is_read = request.method == "GET" and response.status == 200 and response.delivery == "whole"
        return answer(replace(request, as_of=self.as_of)) if is_read else response


@dataclass(eq=False)
class ShortList(_ListFault):
    """A page lacks the entries that are not green. Its total gives that away, or else only its summary."""

    total_agrees: bool = False

    def edit(self, items: list[Any], request: HttpRequest, answer: Answer) -> int:
        before = len(items)
        items[:] = [
            each for each in items if each.get("conclusion", each.get("state", "success")) == "success"
        ]
        return len(items) - before if self.total_agrees else 0


@dataclass(eq=False)
class GatewayJson(Fault):
    """A gateway refuses in JSON of its own."""

    status: int = 403

    def intercept(self, request: HttpRequest) -> HttpResponse:
        return json_response({"message": "Forbidden"}, self.status)


@dataclass(eq=False)
class MalformedJob(_ListFault):
    """One entry of each page of jobs or check runs is unusable."""

    job_id: int | None = None  # by default the page's first
    fields: dict[str, Any] = field(
        default_factory=lambda: {"id": None, "name": 7, "steps": "?", "status": []}
    )

    def concerns(self, request: HttpRequest) -> bool:
        return request.path.endswith(("/jobs", "/check-runs"))

    def edit(self, items: list[Any], request: HttpRequest, answer: Answer) -> int:
        for job in [job for job in items if job["id"] == self.job_id] if self.job_id else items[:1]:
            job.update(self.fields)
        return 0


@dataclass(eq=False)
class ChangedHeaders(Fault):
    """Headers are added to GitHub's answer, or with None taken from it."""

    headers: dict[str, str | None]

    def alter(self, request: HttpRequest, response: HttpResponse, answer: Answer) -> HttpResponse:
        merged = {**response.headers, **self.headers}
        return replace(response, headers={name: value for name, value in merged.items() if value is not None})


class LinkLoop(Fault):
    """Every page names itself as the next."""

    def alter(self, request: HttpRequest, response: HttpResponse, answer: Answer) -> HttpResponse:
        return _with_next(response, request.url)


@dataclass(eq=False)
class ForeignLink(Fault):
    """The next page is said to be on another host."""

    origin: str = "https://elsewhere.invalid"

    def alter(self, request: HttpRequest, response: HttpResponse, answer: Answer) -> HttpResponse:
        query = {**request.query, "page": str(int(request.query.get("page", "1")) + 1)}
        if request.origin == self.origin:
            return response
        return _with_next(response, replace(request, origin=self.origin, query=query).url)


def _with_next(response: HttpResponse, url: str) -> HttpResponse:
    if not _is_json(response):
        return response
    return replace(response, headers={**response.headers, "link": f'<{url}>; rel="next"'})

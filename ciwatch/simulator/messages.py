"""HTTP requests and responses as plain values, and GitHub's form of a refusal."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import parse_qsl, urlencode, urlsplit

JSON_TYPE = "application/json; charset=utf-8"
STORAGE_ORIGIN = "https://results.storage.invalid"
_CHUNK = 64 * 1024

Delivery = Literal["whole", "cut", "reset", "hang", "offline"]


@dataclass(frozen=True)
class HttpRequest:
    """An HTTP request to the simulator."""

    method: str
    origin: str
    path: str  # still percent-encoded
    query: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)  # lower-case names
    body: bytes = b""
    storage_origin: str = STORAGE_ORIGIN  # where redirects to logs and artifacts lead
    as_of: float | None = None  # a fault asks for the answer of an earlier time

    @property
    def url(self) -> str:
        return f"{self.origin}{self.path}?{urlencode(self.query)}".removesuffix("?")

    @classmethod
    def to(
        cls,
        url: str,
        method: str = "GET",
        headers: Iterable[tuple[str, str]] = (),
        body: bytes = b"",
        storage_origin: str = STORAGE_ORIGIN,
    ) -> "HttpRequest":
        """Build a request from a URL."""
        parts = urlsplit(url)
        query = dict(parse_qsl(parts.query, keep_blank_values=True))
        lowered = {name.lower(): value for name, value in headers}
        origin = f"{parts.scheme}://{parts.netloc}"
        return cls(method, origin, parts.path, query, lowered, body, storage_origin)


@dataclass(frozen=True)
class Stream:
    """A body that is made while it is sent."""

    chunks: Callable[[], Iterable[bytes]]
    size: int | None = None


@dataclass(frozen=True)
class HttpResponse:
    """An HTTP response. `delivery` says how the connection breaks, if it does."""

    status: int
    headers: dict[str, str] = field(default_factory=dict)  # lower-case names
    body: bytes | Stream = b""
    delivery: Delivery = "whole"

    @property
    def size(self) -> int | None:
        return len(self.body) if isinstance(self.body, bytes) else self.body.size

    def chunks(self) -> Iterator[bytes]:
        """Yield what reaches the client, which is half of the body when it is cut."""
        source = [self.body] if isinstance(self.body, bytes) else self.body.chunks()
        left = (self.size or 2 * _CHUNK) // 2 if self.delivery == "cut" else None
        for block in source:
            if left is not None:
                block = block[:left]
                left -= len(block)
            for offset in range(0, len(block), _CHUNK):
                yield block[offset : offset + _CHUNK]
            if left == 0:
                return

    def read(self) -> bytes:
        return b"".join(self.chunks())

    def json(self) -> Any:
        return json.loads(self.read())


def encode(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def json_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> HttpResponse:
    return HttpResponse(status, {"content-type": JSON_TYPE, **(headers or {})}, encode(value))


def error_response(
    status: int, message: str, headers: dict[str, str] | None = None, errors: Sequence[object] = ()
) -> HttpResponse:
    body = {"message": message, "documentation_url": "https://docs.github.com/rest", "status": str(status)}
    return json_response({**body, **({"errors": errors} if errors else {})}, status, headers)


class RefusalError(Exception):
    """Raised by an endpoint to answer with one of GitHub's errors, by default 404."""

    def __init__(
        self, status: int = 404, message: str = "Not Found", headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.response = error_response(status, message, headers)

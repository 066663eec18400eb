"""Reads an error reply for what it means."""

from collections.abc import Mapping

from ciwatch.github.fields import Fields
from ciwatch.model.errors import (
    AuthError,
    CiwatchError,
    ConflictError,
    ForbiddenError,
    GoneError,
    NotFoundError,
    RefusedError,
    TransientError,
)
from ciwatch.model.text import clean, shorten


class ServerError(TransientError):
    """GitHub has failed with a status of 500 or above, or has timed out."""

    def __init__(self, status: int) -> None:
        super().__init__(f"GitHub answered with HTTP {status}; try again in a moment.")
        self.status = status


class SingleSignOnError(AuthError):
    """Unlike a missing permission, this hides everything, and the user can mend it while we wait."""


def message_of(body: bytes, headers: Mapping[str, str]) -> str:
    """Return GitHub's explanation of an error. There is none if a proxy or a gateway has answered."""
    try:
        fields = Fields.decode(body)
    except (ValueError, RecursionError):
        return ""
    # A gateway may send a JSON message too.
    is_githubs = fields.text("documentation_url") or any(
        name.startswith(("x-github-", "x-ratelimit-")) for name in headers
    )
    # The entries of `errors` are strings at some endpoints, and objects at others.
    reasons = [*fields.words("errors"), *(each.text("message") for each in fields.children("errors"))]
    # An asynchronous merge has its message in `details`.
    message = (
        "; ".join(filter(None, reasons)) or fields.text("message") or fields.child("details").text("message")
    )
    return shorten(message, 300).rstrip(".") if is_githubs else ""


def is_rate_limit(status: int, headers: Mapping[str, str], message: str) -> bool:
    used_up = headers.get("x-ratelimit-remaining") == "0"
    worded = "rate limit" in message.lower() or "abuse" in message.lower()
    return status == 429 or "retry-after" in headers or (status == 403 and (used_up or worded))


def refusal(status: int, headers: Mapping[str, str], message: str, advice: str) -> CiwatchError:
    """Return the error that a reply means. `advice` says how to get a token, if none was sent."""
    if status >= 500 or status == 408:
        return ServerError(status)
    if headers.get("x-github-sso", "").startswith("required") or (status == 403 and "SAML" in message):
        # The link in the header is a credential for an hour, so it is not shown.
        return SingleSignOnError(
            "This organisation requires SAML single sign-on; "
            "authorise the token for it in GitHub's token settings, or run gh auth refresh."
        )
    if not message:
        return TransientError(
            f"Something other than GitHub's API answered with HTTP {status}; check the host and any proxy."
        )
    if status == 404:
        return NotFoundError("GitHub did not find it, or hides it from this token.")
    if status == 410:
        return GoneError(f"GitHub no longer has it ({message}).")
    if status == 403 and advice:
        return ForbiddenError(f"GitHub wants a token for this; {advice}.")
    if status == 403:
        needed = clean(headers.get("x-accepted-github-permissions", ""))
        hint = f"; the token needs {needed}" if needed and "not accessible" in message else ""
        return ForbiddenError(f"GitHub refused: {message}{hint}.")
    return (ConflictError if status == 409 else RefusedError)(f"GitHub refused: {message}.")

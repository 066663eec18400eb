"""Reads an error reply for what it means."""

import json
from collections.abc import Mapping

from ciwatch.model.errors import (
    AuthError,
    CiwatchError,
    ForbiddenError,
    GoneError,
    NotFoundError,
    RefusedError,
    TransientError,
)
from ciwatch.model.text import clean, shorten


class ServerError(TransientError):
    def __init__(self, status: int) -> None:
        super().__init__(f"GitHub answered with HTTP {status}; try again in a moment.")
        self.status = status


class SingleSignOnError(AuthError):
    """Unlike a missing permission, this hides everything, and the user can mend it while we wait."""


def message_of(body: bytes) -> str:
    try:
        message = json.loads(body).get("message")
    except (ValueError, AttributeError, RecursionError):
        return ""
    return shorten(clean(message), 300).rstrip(".") if isinstance(message, str) else ""


def is_rate_limit(status: int, headers: Mapping[str, str], message: str) -> bool:
    used_up = headers.get("x-ratelimit-remaining") == "0"
    worded = "rate limit" in message.lower() or "abuse" in message.lower()
    return status == 429 or "retry-after" in headers or (status == 403 and (used_up or worded))


def refusal(status: int, headers: Mapping[str, str], message: str, advice: str) -> CiwatchError:
    """`advice` says how to get a token, and is empty when one was sent."""
    if status >= 500 or status == 408:
        return ServerError(status)
    if headers.get("x-github-sso", "").startswith("required") or (status == 403 and "SAML" in message):
        # The link in the header is a credential for an hour, so it is not shown.
        return SingleSignOnError(
            "This organisation requires SAML single sign-on; "
            "authorise the token for it in GitHub's token settings, or run gh auth refresh."
        )
    if status == 404:
        return NotFoundError("GitHub has no such thing, or hides it from this token.")
    if status == 410:
        return GoneError(f"GitHub no longer has it{f' ({message})' if message else ''}.")
    if not message:
        # GitHub always explains itself in JSON, so this came from something in between and may pass.
        return TransientError(
            f"Something other than GitHub's API answered with HTTP {status}; check the host and any proxy."
        )
    if status == 403 and advice:
        return ForbiddenError(f"GitHub wants a token for this; {advice}.")
    if status == 403:
        needed = clean(headers.get("x-accepted-github-permissions", ""))
        hint = f"; the token needs {needed}" if needed and "not accessible" in message else ""
        return ForbiddenError(f"GitHub refused: {message}{hint}.")
    return RefusedError(f"GitHub refused: {message}.")

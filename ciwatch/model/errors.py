"""Expected failures. Each message names the cause and the next step, and holds no secret."""


class CiwatchError(Exception):
    exit_code = 2


class UsageError(CiwatchError):
    """The arguments, the environment or a local file cannot be used."""


class NotFoundError(CiwatchError):
    """GitHub has no such thing, or hides it from this token."""


class GoneError(NotFoundError):
    """It existed, and has expired."""


class TransientError(CiwatchError):
    """The network or GitHub failed, and asking again may work."""


class RateLimitError(TransientError):
    """GitHub wants no requests for a while."""


class AuthError(CiwatchError):
    """A token is needed, or this one was refused."""

    exit_code = 4


class ForbiddenError(AuthError):
    """The token is good, and may not do this."""


class RefusedError(CiwatchError):
    """GitHub understood the request and declined it."""


class TooLargeError(CiwatchError):
    """Past one of the limits that the manual states."""

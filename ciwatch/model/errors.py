"""Expected failures. Each message names the cause and the next step, and holds no secret."""


class CiwatchError(Exception):
    """The base of all errors that are shown as a sentence, with no traceback."""

    exit_code = 2


class UsageError(CiwatchError):
    """The arguments, the environment or a local file cannot be used."""


class NoRepositoryError(UsageError):
    """Nothing says which repository is meant."""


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


class ConflictError(RefusedError):
    """GitHub declined the request because of another request, or of the present state."""


class TooLargeError(CiwatchError):
    """Past one of the limits that the manual states."""


class SkippedError(CiwatchError):
    """ciwatch has not fetched it, since nobody asked and it is past a budget."""


class LowQuotaError(SkippedError, TransientError):
    """ciwatch has not fetched it for now, to leave the rest of the quota to the polls."""


def from_os_error(error: OSError) -> UsageError:
    """Return a general error for an OSError that no caller has better words for."""
    place = f" on {error.filename}" if isinstance(error.filename, str) else ""
    return UsageError(
        f"The system refused an operation{place} ({error.strerror or type(error).__name__}); "
        "check the disk, the current folder, TMPDIR and the terminal."
    )

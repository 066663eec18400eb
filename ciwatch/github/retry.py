"""The one retry policy: a TransientError is tried again after a growing pause, and no other error is."""

from collections.abc import Awaitable, Callable
from itertools import count
from typing import TypeVar

from ciwatch.github.session import Session
from ciwatch.model.errors import TransientError

T = TypeVar("T")

# The client sends a failed request again after the first. Work that fails even so waits for the others.
QUICK_PAUSE, *_PAUSES = (0.5, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0)


def retry_pause(session: Session, failures: int) -> float:
    """Return the seconds to wait after so many failures in a row, or until a rate limit ends."""
    return max(_PAUSES[min(failures, len(_PAUSES)) - 1], session.quota.pause())


async def with_retries(
    session: Session, work: Callable[[], Awaitable[T]], on_error: Callable[[TransientError], None]
) -> T:
    """Repeat the work for as long as it fails with a temporary error. `on_error` may raise to give up."""
    for failures in count(1):
        try:
            return await work()
        except TransientError as error:
            on_error(error)
        await session.clock.sleep(retry_pause(session, failures))
    raise AssertionError("count() has no end")

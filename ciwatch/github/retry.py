"""The one retry policy: a TransientError is tried again after a growing pause, and no other error is."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from ciwatch.github.session import Session
from ciwatch.model.errors import TransientError

T = TypeVar("T")

# Seconds before the client sends a failed request a second time.
QUICK_PAUSE = 0.5
# Seconds before work is repeated that has failed even so. The last pause repeats.
_PAUSES = (2.0, 4.0, 8.0, 15.0, 30.0, 60.0)


def retry_pause(session: Session, failures: int) -> float:
    """Return the seconds to wait after so many failures in a row, or until a rate limit ends."""
    return max(_PAUSES[min(failures, len(_PAUSES)) - 1], session.quota.pause())


async def with_retries(
    session: Session, work: Callable[[], Awaitable[T]], on_error: Callable[[TransientError], None]
) -> T:
    """Repeat the work for as long as it fails with a temporary error. `on_error` may raise to give up."""
    failures = 0
    while True:
        try:
            return await work()
        except TransientError as error:
            on_error(error)
        failures += 1
        await session.clock.sleep(retry_pause(session, failures))

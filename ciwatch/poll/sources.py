"""Keeps account of which sources have been read, are failing, or are closed to this token."""

from collections import Counter
from collections.abc import Awaitable, Callable

from ciwatch.model.errors import CiwatchError

# GitHub now and then refuses what the token may read.
REFUSALS_TO_BELIEVE = 2


class Sources:
    """The state of each source of a verdict, such as the runs or the statuses."""

    def __init__(self) -> None:
        self.read: set[str] = set()
        self.failing: dict[str, CiwatchError] = {}
        self.unreadable: set[str] = set()
        self._ever_read: set[str] = set()
        self._refusals: Counter[str] = Counter()

    def for_next_commit(self) -> "Sources":
        """Return the state for a new commit. What was refused is tried once more."""
        following = Sources()
        following._ever_read, following._refusals = self._ever_read, self._refusals
        return following

    def forget_refusals(self) -> None:
        self.unreadable.clear()
        self._refusals.clear()

    async def read_source(
        self,
        name: str,
        reading: Callable[[], Awaitable[CiwatchError | None]],
        closed_by: tuple[type[CiwatchError], ...] = (),
    ) -> None:
        """Read a source and record the outcome.

        `reading` returns an error if what it read is incomplete. The errors in `closed_by` mean that the
        token may not read it.
        """
        try:
            error = await reading()
            self._ever_read.add(name)
        except CiwatchError as failure:
            error = failure
        # A refusal of what could be read before is no reason to do without it.
        if isinstance(error, closed_by) and name not in self._ever_read:
            self.mark_unread(name)
            self._refusals[name] += 1
            if self._refusals[name] >= REFUSALS_TO_BELIEVE:
                self.unreadable.add(name)
        else:
            self.record(name, error)

    def record(self, name: str, error: CiwatchError | None) -> None:
        self.mark_unread(name)
        if error:
            self.failing[name] = error
        else:
            self.read.add(name)

    def mark_unread(self, name: str) -> None:
        self.read.discard(name)
        self.failing.pop(name, None)
        self.unreadable.discard(name)

    def was_refused(self, name: str) -> bool:
        return bool(self._refusals[name]) and name not in self._ever_read

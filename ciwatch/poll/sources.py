"""Keeps account of which sources have been read, are failing, or are closed to this token."""

from collections.abc import Awaitable, Callable, Iterable

from ciwatch.model.errors import CiwatchError, ForbiddenError


class Sources:
    def __init__(self, names: Iterable[str], ever_read: Iterable[str] = ()) -> None:
        """`ever_read` are those that this token could read on an earlier commit."""
        self.loading = set(names)
        self.failing: dict[str, CiwatchError] = {}
        self.unreadable: set[str] = set()
        self.ever_read = set(ever_read)

    async def read(
        self, name: str, reading: Callable[[], Awaitable[CiwatchError | None]], *, optional: bool = False
    ) -> None:
        """`reading` gives the flaw in what it read, if any. An optional source may be closed to a token."""
        try:
            flaw = await reading()
            self.ever_read.add(name)
        except CiwatchError as error:
            flaw = error
        self.record(name, flaw, optional=optional)

    def record(self, name: str, flaw: CiwatchError | None, *, optional: bool = False) -> None:
        self.loading.discard(name)
        self.failing.pop(name, None)
        # A refusal of what could be read before is no reason to do without it.
        if optional and isinstance(flaw, ForbiddenError) and name not in self.ever_read:
            self.unreadable.add(name)
        elif flaw:
            self.failing[name] = flaw

    def is_good(self, name: str) -> bool:
        return name in self.ever_read and name not in self.loading and name not in self.failing

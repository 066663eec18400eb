"""A scene's present time, and a cache that knows how long each answer stays true."""

import math
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from ciwatch.simulator.tracking import Edits

T = TypeVar("T")

NEVER = math.inf
_CACHE_ENTRIES = 100_000


class SceneTimeline:
    """A scene's present time, with a cache of answers.

    Everything that depends on time asks `reached`, which is how the cache learns when an answer expires.
    """

    def __init__(self, epoch: int) -> None:
        self.epoch = epoch
        self.now = 0.0
        self._next_change = NEVER
        self._edits = -1
        self._cache: dict[Hashable, tuple[float, Any]] = {}

    def move_to(self, now: float) -> None:
        """Set the time, and clear the cache if the scene was edited or the time went back."""
        if self._edits != Edits.count or now < self.now or len(self._cache) > _CACHE_ENTRIES:
            self._edits = Edits.count
            self._cache.clear()
        self.now = now

    def reached(self, when: float) -> bool:
        """Return whether that time has come. If not, the answer being computed expires then."""
        if when <= self.now:
            return True
        if when < self._next_change:
            self._next_change = when
        return False

    def never_cache(self) -> None:
        """Keep the answer being computed out of the cache."""
        self._next_change = -NEVER

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the value under this key, computing it if it is missing or has expired."""
        entry = self._cache.get(key)
        if entry is None or entry[0] <= self.now:
            outer, self._next_change = self._next_change, NEVER
            try:
                value = compute()
                entry = self._cache[key] = (self._next_change, value)
            finally:
                self._next_change = min(outer, self._next_change)
        self._next_change = min(self._next_change, entry[0])
        return cast(T, entry[1])

    def stamp(self, when: float) -> str:
        """Return a time of the scene as a timestamp in GitHub's format."""
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.epoch + math.floor(when)))

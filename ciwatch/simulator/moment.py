"""One instant of a scene, and a cache that knows how long each answer stays true."""

import math
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from ciwatch.simulator.tracking import Edits

T = TypeVar("T")

NEVER = math.inf
_CACHE_ENTRIES = 100_000


class Moment:
    """Everything that depends on time asks `reached`, which reveals when the answer will next change."""

    def __init__(self, epoch: int) -> None:
        self.epoch = epoch
        self.now = 0.0
        self._next_change = NEVER
        self._edits = -1
        self._cache: dict[Hashable, tuple[float, Any]] = {}

    def move_to(self, now: float) -> None:
        if self._edits != Edits.count or now < self.now or len(self._cache) > _CACHE_ENTRIES:
            self._edits = Edits.count
            self._cache.clear()
        self.now = now

    def reached(self, when: float) -> bool:
        if when <= self.now:
            return True
        if when < self._next_change:
            self._next_change = when
        return False

    def never_cache(self) -> None:
        self._next_change = -NEVER

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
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
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.epoch + math.floor(when)))

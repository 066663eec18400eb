"""Runs look-ups a few at a time, most wanted first, and keeps their results."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ciwatch.github.quota import Quota
from ciwatch.model.clock import Clock
from ciwatch.model.details import Details, Lookup
from ciwatch.model.errors import CiwatchError, TransientError

_AT_ONCE = 4
# Kept free for what the user is looking at.
_EXTRA_FOR_ASKED = 2
_RETRY_PAUSES = (2.0, 4.0, 8.0, 16.0, 30.0, 60.0)
# Left for the polls, which matter more.
_QUOTA_MARGIN = 12
_SHORT_PAUSE = 5.0


def retry_pause(failures: int) -> float:
    return _RETRY_PAUSES[min(failures, len(_RETRY_PAUSES) - 1)]


@dataclass(frozen=True, slots=True)
class Want:
    """A look-up whose result goes into `Details.<table>[key]`."""

    table: str
    key: Hashable
    fetch: Callable[[], Awaitable[Any]]
    asked: bool = False
    # It is fetched again when this changes to another value than None.
    version: Hashable = None
    # The limit that it counts against when unasked, if not its table's.
    allowance: str = ""


class LookupQueue:
    def __init__(
        self, clock: Clock, quota: Quota, unasked_limits: Mapping[str, int], changed: Callable[[], None]
    ) -> None:
        self.details = Details()
        self._clock = clock
        self._quota = quota
        self._unasked_limits = unasked_limits
        self._changed = changed
        self._versions: dict[tuple[str, Hashable], Hashable] = {}
        self._running: dict[tuple[str, Hashable], asyncio.Task[None]] = {}
        self._resting: dict[tuple[str, Hashable], asyncio.Task[None]] = {}
        self._failures: Counter[tuple[str, Hashable]] = Counter()
        self._unasked: Counter[str] = Counter()
        self._crash: BaseException | None = None

    def is_busy(self, retries: int = 0) -> bool:
        """Counting those that wait to be tried again, up to so many times."""
        worth_a_wait = self._quota.pause() <= _SHORT_PAUSE and self._quota.spendable() >= _QUOTA_MARGIN
        return bool(self._running) or (
            worth_a_wait and any(self._failures[slot] <= retries for slot in self._resting)
        )

    def offer(self, wants: Iterable[Want]) -> None:
        """Starts what there is room for. The rest are offered again at the next change."""
        if self._crash:
            raise self._crash
        for want in wants:
            slot = (want.table, want.key)
            if slot in self._running or (
                slot in self._versions and want.version in (None, self._versions[slot])
            ):
                continue
            if len(self._running) >= _AT_ONCE + _EXTRA_FOR_ASKED * want.asked:
                return
            if want.asked or self._may_start_unasked(want):
                self._start(want)

    def _may_start_unasked(self, want: Want) -> bool:
        allowance = want.allowance or want.table
        is_retry = want.key in getattr(self.details, want.table)
        within_limit = is_retry or self._unasked[allowance] < self._unasked_limits.get(allowance, 50)
        if not within_limit or self._quota.spendable() < _QUOTA_MARGIN or self._quota.pause():
            return False
        self._unasked[allowance] += not is_retry
        return True

    def _start(self, want: Want) -> None:
        slot = (want.table, want.key)
        self._versions[slot] = want.version
        if want.key not in getattr(self.details, want.table):
            self._store(want, Lookup(loading=True))
        self._running[slot] = asyncio.create_task(self._run(want))

    async def _run(self, want: Want) -> None:
        slot = (want.table, want.key)
        try:
            self._store(want, Lookup(await want.fetch()))
            self._failures.pop(slot, None)
        except CiwatchError as error:
            earlier = getattr(self.details, want.table)[want.key]
            self._store(want, Lookup(earlier.value, str(error), retrying=isinstance(error, TransientError)))
            if isinstance(error, TransientError) and slot not in self._resting:
                self._resting[slot] = asyncio.create_task(self._rest(slot))
        except Exception as error:
            # Raised again by the next offer, where it ends the watch and does not vanish with this task.
            self._crash = error
            self._changed()
        finally:
            self._running.pop(slot, None)

    async def _rest(self, slot: tuple[str, Hashable]) -> None:
        pause = retry_pause(self._failures[slot])
        self._failures[slot] += 1
        await self._clock.sleep(max(pause, self._quota.pause()))
        del self._resting[slot]
        self._versions.pop(slot, None)
        self._changed()

    def _store(self, want: Want, lookup: Lookup[Any]) -> None:
        table: Any = {**getattr(self.details, want.table), want.key: lookup}
        self.details = replace(self.details, **{want.table: table})
        self._changed()

    def keep_history_of(self, other: "LookupQueue") -> None:
        """Usual durations hold from one commit to the next."""
        history = {key: lookup for key, lookup in other.details.history.items() if lookup.value}
        self.details = replace(self.details, history=history)
        self._versions.update((("history", key), None) for key in history)

    def retry_unavailable(self) -> None:
        for table, key in list(self._versions):
            if getattr(self.details, table)[key].reason:
                del self._versions[table, key]
        self._changed()

    async def close(self) -> None:
        tasks = [*self._running.values(), *self._resting.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

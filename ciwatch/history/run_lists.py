"""Lists a repository's runs by ranges of time, and keeps each range with its ETags.

A range is always asked for with the bounds that it first had, so reading it again is free until it changes.
A range that has ended still changes when one of its runs is re-run.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from ciwatch.github.api import MAX_RUNS, Api
from ciwatch.github.session import Session
from ciwatch.model.branches import RunFilter, RunPage, TimeRange
from ciwatch.model.clock import DAY
from ciwatch.model.runs import Run
from ciwatch.model.tasks import gather
from ciwatch.model.values import Value

_PAGE_SIZE = 100
# A range past GitHub's cap is split into parts of about this size, which leaves room for busy hours.
_RUNS_IN_A_PART = 700
# Seconds for which a range is not asked about again. Re-runs are mostly of the last two days.
_RECENT_RANGE_TTL = 10.0
_OLD_RANGE_TTL = 600.0
_RECENT = 2 * DAY
_KEPT_FOR = 45 * DAY


class _ListedRange(Value):
    """The pages of one range that have been read, and when GitHub last confirmed them."""

    pages: tuple[RunPage, ...]
    checked_at: float = -math.inf
    has_more_pages: bool = False

    @property
    def runs(self) -> list[Run]:
        # A new run pushes the last one of a page onto the next.
        return list({run.id: run for page in self.pages for run in page.runs}.values())

    @property
    def has_gaps(self) -> bool:
        return not self.has_more_pages and len(self.runs) < max(page.total for page in self.pages)


class ListedRuns(Value):
    """The runs of one filter, from now back to `reach`, newest first."""

    runs: tuple[Run, ...] = ()
    reach: float = math.inf
    # A list had fewer runs than GitHub counted in it.
    has_gaps: bool = False


class RunLists:
    """One repository's lists of runs. Those on disk are used only once GitHub has confirmed them."""

    def __init__(self, session: Session, full_name: str) -> None:
        self._session = session
        self._cache = session.token_cache
        self._full_name = full_name
        # Each filter's ranges come newest first, and leave no gaps.
        self._ranges: dict[RunFilter, list[TimeRange]] = {}
        self._listed: dict[tuple[RunFilter, TimeRange], _ListedRange] = {}
        self._locks: dict[RunFilter, asyncio.Lock] = defaultdict(asyncio.Lock)

    def known(self, run_filter: RunFilter, since: float) -> ListedRuns:
        """Return the runs since that time, as far back as they have been read without a break."""
        runs: list[Run] = []
        reach, has_gaps = math.inf, False
        for time_range in self._ranges.get(run_filter, ()):
            listed = self._listed.get((run_filter, time_range))
            if listed is None or reach <= since:
                break
            runs += listed.runs
            has_gaps = has_gaps or listed.has_gaps
            if listed.has_more_pages:
                reach = min((run.created_at or 0 for run in listed.runs), default=reach) + 1
                break
            reach = time_range.start
        reach = max(reach, since)
        return ListedRuns(tuple(run for run in runs if (run.created_at or 0) >= reach), reach, has_gaps)

    def expire(self) -> None:
        """Have every range asked about again when it is next read."""
        for key, listed in self._listed.items():
            self._listed[key] = _ListedRange(listed.pages, has_more_pages=listed.has_more_pages)

    async def read(
        self,
        api: Api,
        run_filter: RunFilter,
        since: float,
        max_runs: int,
        on_progress: Callable[[], None],
        *,
        all_or_none: bool = False,
    ) -> bool:
        """Read the runs back to `since`, newest first. Stop and return False if there are over `max_runs`.

        With `all_or_none`, stop as soon as GitHub's count shows that, and not when so many have been read.
        """
        async with self._locks[run_filter]:
            ranges = self._extend_ranges(run_filter, since)
            read_range = partial(self._read_range, api, run_filter, on_progress=on_progress)
            done: set[TimeRange] = set()
            count = 0
            while waiting := [each for each in ranges if each not in done and _end_of(each) >= since]:
                if count > max_runs:
                    return False
                # The open range is short, so the next one does not wait for it.
                batch = waiting[:2] if waiting[0].end is None else waiting[:1]
                totals = await gather(map(read_range, batch))
                if all_or_none and max(totals) > max_runs:
                    return False
                done.update(batch)
                # A range that was split is no longer in `ranges`, and its parts will be counted.
                count += sum(total for each, total in zip(batch, totals, strict=True) if each in ranges)
            return True

    async def past_runs(
        self, api: Api, run_filter: RunFilter, since: float, max_runs: int
    ) -> tuple[Run, ...]:
        """Read and return the runs back to `since`, for a reader that can do without the last moment's.

        That saves a request the first time, when the open range has only just begun.
        """
        newest = self._extend_ranges(run_filter, since)[0]
        if self._session.now() - newest.start < _RECENT_RANGE_TTL:
            empty = _ListedRange((RunPage((), 0),), self._session.clock.monotonic())
            self._listed.setdefault((run_filter, newest), empty)
        await self.read(api, run_filter, since, max_runs, lambda: None)
        return self.known(run_filter, since).runs

    def _extend_ranges(self, run_filter: RunFilter, since: float) -> list[TimeRange]:
        """Return the filter's ranges, with one added if they do not reach back to `since`."""
        now = self._session.now()
        if run_filter not in self._ranges:
            stored = self._cache.get(self._key(run_filter), list[TimeRange]) or []
            kept = [each for each in stored if _end_of(each) > now - _KEPT_FOR]
            # An open range from long ago would list far more than is wanted.
            is_usable = kept and kept[0].start > since
            self._ranges[run_filter] = kept if is_usable else [TimeRange(int(now))]
        ranges = self._ranges[run_filter]
        if ranges[-1].start > since:
            ranges.append(TimeRange(int(since), ranges[-1].start - 1))
            self._cache.put(self._key(run_filter), ranges, self._full_name)
        return ranges

    async def _read_range(
        self, api: Api, run_filter: RunFilter, time_range: TimeRange, on_progress: Callable[[], None]
    ) -> int:
        """Read the range, or split it if it is too long. Return the number of its runs."""
        key = (run_filter, time_range)
        listed = self._listed.get(key)
        if listed and not self._is_due(time_range, listed):
            return listed.pages[0].total
        known = listed.pages if listed else self._cache.get(self._key(*key), tuple[RunPage, ...]) or ()

        async def read_page(number: int) -> RunPage:
            self._session.quota.require_prefetch()
            earlier = known[number - 1] if number <= len(known) else None
            return await api.run_page(run_filter, time_range, _PAGE_SIZE, number, earlier)

        began = self._session.clock.monotonic()
        first = await read_page(1)
        if parts := _split(time_range, first.total, int(self._session.now())):
            self._replace_range(run_filter, time_range, parts)
            return first.total
        numbers = range(2, math.ceil(min(first.total, MAX_RUNS) / _PAGE_SIZE) + 1)
        if numbers and listed is None:
            self._listed[key] = _ListedRange((first,), has_more_pages=True)
            on_progress()
        pages = (first, *await gather(map(read_page, numbers)))
        self._listed[key] = _ListedRange(pages, began)
        if pages != known:
            self._cache.put(self._key(*key), pages, self._full_name)
        on_progress()
        return first.total

    def _is_due(self, time_range: TimeRange, listed: _ListedRange) -> bool:
        is_recent = _end_of(time_range) > self._session.now() - _RECENT
        ttl = _RECENT_RANGE_TTL if is_recent else _OLD_RANGE_TTL
        return listed.has_gaps or self._session.clock.monotonic() - listed.checked_at >= ttl

    def _replace_range(self, run_filter: RunFilter, time_range: TimeRange, parts: list[TimeRange]) -> None:
        ranges = self._ranges[run_filter]
        position = ranges.index(time_range)
        ranges[position : position + 1] = parts
        self._cache.put(self._key(run_filter), ranges, self._full_name)
        # What was known stays on screen until the parts have been read.
        listed = self._listed.pop((run_filter, time_range), None)
        if listed is None or listed.has_more_pages:
            return
        for part in parts:
            runs = tuple(run for run in listed.runs if part.start <= (run.created_at or 0) <= _end_of(part))
            self._listed[run_filter, part] = _ListedRange((RunPage(runs, len(runs)),))

    def _key(self, *parts: object) -> object:
        return ("runs", self._full_name, *parts)


def _end_of(time_range: TimeRange) -> float:
    return math.inf if time_range.end is None else time_range.end


def _split(time_range: TimeRange, total: int, now: int) -> list[TimeRange]:
    """Return the parts of a range that has too many runs, newest first, or none if it may stay."""
    start, end = time_range
    if end is None:
        # Each new run would shift, and so be charged for, every page of an open range.
        must_close = total > _PAGE_SIZE and now > start
        return [TimeRange(now), TimeRange(start, now - 1)] if must_close else []
    if total <= MAX_RUNS or start == end:
        return []
    count = math.ceil(total / _RUNS_IN_A_PART)
    bounds = sorted({start + (end + 1 - start) * number // count for number in range(count + 1)})
    return [TimeRange(first, after - 1) for first, after in pairwise(bounds)][::-1]

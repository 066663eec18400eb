"""Accounts for the request quota, which the user's other tools share."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from ciwatch.model.clock import Clock
from ciwatch.model.errors import LowQuotaError

_HOUR = 3600.0
_SECONDARY_PAUSE = 60.0
_LONGEST_SECONDARY_PAUSE = 900.0
_RESET_WOBBLE = 60.0
# Never spent by polling, however many copies run.
_RESERVE_SHARE = 0.1
# Requests that prefetching leaves for the polls, and that the inbox's rows leave for an open pull request.
_KEPT_FROM_PREFETCH = 12
_KEPT_FROM_BACKGROUND_POLLS = 60
# A poll does without job lists when less is left than this and three requests for each run.
_KEPT_FROM_FULL_POLLS = 200
# GitHub allows 90 s of work a minute, which is roughly the sum of the response times.
_BACKGROUND_WORK_A_MINUTE = 85.0
# One watch's polls stay below this. 304s count too, since the secondary limit may count them.
_POLL_REQUESTS_A_MINUTE = 75


def _number(headers: Mapping[str, str], name: str) -> int | None:
    text = headers.get(name, "").strip()
    return int(text) if text.isascii() and text.isdigit() and len(text) < 12 else None


class Quota:
    """What is left of one of GitHub's request quotas, and every limit on spending it."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.charged = 0
        self.poll_interval = 0
        self._under_way = 0
        # When each request of the last minute ended and how long it took, and the sum of the latter.
        self._work: deque[tuple[float, float]] = deque()
        self._work_seconds = 0.0
        # GitHub's clock minus ours.
        self.skew = 0.0
        self.start_over()

    def start_over(self) -> None:
        """Forget what is known of the quota, since another token has another."""
        self.remaining: int | None = None
        self.limit: int | None = None
        self._reset = 0.0
        self._remaining_at_start = 0
        self._charged_at_start = 0
        self._paused_until = 0.0
        self._paused_until_monotonic = 0.0
        self._strikes = 0

    def now(self) -> float:
        """Return the time by GitHub's clock."""
        return self._clock.now() + self.skew

    def record(self, headers: Mapping[str, str], *, charged: bool, succeeded: bool) -> None:
        self.charged += charged
        if succeeded and not self.pause():
            self._strikes = 0
        remaining, reset = _number(headers, "x-ratelimit-remaining"), _number(headers, "x-ratelimit-reset")
        if remaining is None or reset is None:
            return
        self.limit = _number(headers, "x-ratelimit-limit")
        # Our idea of GitHub's time is seconds off, so a later reset is the surer sign of a new window.
        if self.remaining is None or self.now() >= self._reset or reset > self._reset + _RESET_WOBBLE:
            self._remaining_at_start = remaining + charged
            self._charged_at_start = self.charged - charged
            self.remaining = remaining
        # Answers overtake each other, so inside one window the lowest count is the latest.
        self.remaining = min(self.remaining, remaining) if reset == self._reset else remaining
        self._reset = reset
        if remaining == 0:
            self._pause_for(reset - self.now() + 1)

    def record_poll_interval(self, headers: Mapping[str, str]) -> None:
        """Note the pace that GitHub asks for. Only the answers of polled endpoints count."""
        self.poll_interval = max(self.poll_interval, _number(headers, "x-poll-interval") or 0)

    def record_limit(self, headers: Mapping[str, str]) -> None:
        """Pause, because GitHub has answered that a limit was passed."""
        if (seconds := _number(headers, "retry-after")) is not None:
            self._pause_for(seconds)
        elif not self.pause():
            self._pause_for(min(_SECONDARY_PAUSE * 2**self._strikes, _LONGEST_SECONDARY_PAUSE))
            self._strikes += 1

    def _pause_for(self, seconds: float) -> None:
        seconds = max(self.pause(), min(seconds, _HOUR))
        self._paused_until = self.now() + seconds
        self._paused_until_monotonic = self._clock.monotonic() + seconds

    def pause(self) -> float:
        """Return the seconds until GitHub will take a request again."""
        # The monotonic clock may stand still while a laptop sleeps, and the wall clock may be set back.
        left = min(self._paused_until - self.now(), self._paused_until_monotonic - self._clock.monotonic())
        return max(0.0, left)

    def until_reset(self) -> float:
        """Return the seconds until the quota is refilled."""
        return min(max(0.0, self._reset - self.now()), _HOUR)

    @contextmanager
    def spending(self, refusal: Callable[[], Exception]) -> Iterator[None]:
        """Count a charged request while it is in flight, or raise if it would spend the reserve."""
        reserve = int(self._remaining_at_start * _RESERVE_SHARE)
        if self.remaining is not None and self.until_reset() and self.remaining - self._under_way <= reserve:
            raise refusal()
        self._under_way += 1
        try:
            yield
        finally:
            self._under_way -= 1

    def spendable(self) -> float:
        """Return the requests left to us before the reset: half of what there was, less as others spend."""
        if self.remaining is None:
            return float("inf")
        if self.now() >= self._reset:
            return (self.limit or self._remaining_at_start) / 2
        ours = self._remaining_at_start / 2 - (self.charged - self._charged_at_start)
        shared = (self.remaining - self._remaining_at_start * _RESERVE_SHARE) / 2
        return max(0.0, min(ours, shared))

    def allows_prefetch(self) -> bool:
        return self.spendable() >= _KEPT_FROM_PREFETCH

    def require_prefetch(self) -> None:
        """Raise LowQuotaError unless there is room for a prefetch."""
        if not self.allows_prefetch():
            raise LowQuotaError("Too little of GitHub's quota is left to read more.")

    def allows_background_poll(self) -> bool:
        return self.spendable() >= _KEPT_FROM_BACKGROUND_POLLS

    def allows_full_poll(self, runs: int) -> bool:
        return self.spendable() >= _KEPT_FROM_FULL_POLLS + 3 * runs

    def allows_following_steps(self, poll_cost: float) -> bool:
        return self.spendable() >= 2 * poll_cost

    def seconds_to_spread(self, requests: int) -> float:
        """Return the pause between polls of so many requests that keeps them under the secondary limit."""
        return requests * 60 / _POLL_REQUESTS_A_MINUTE

    def record_response_time(self, seconds: float) -> None:
        self._work.append((self._clock.monotonic(), seconds))
        self._work_seconds += seconds
        self._forget_old_work()

    def allows_background_work(self) -> bool:
        """Return whether the last minute's requests leave room under GitHub's secondary limit."""
        self._forget_old_work()
        return self._work_seconds < _BACKGROUND_WORK_A_MINUTE

    def _forget_old_work(self) -> None:
        while self._work and self._work[0][0] < self._clock.monotonic() - 60:
            self._work_seconds -= self._work.popleft()[1]

    def seconds_to_afford(self, cost: float) -> float:
        """Return the pause between polls of this cost that makes the quota last until its reset."""
        until_reset, spendable = self.until_reset(), self.spendable()
        if spendable < max(cost, 1):
            return max(self.pause(), until_reset + 1)
        return max(self.pause(), until_reset * cost / spendable)

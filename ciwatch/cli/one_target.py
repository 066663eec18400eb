"""What the modes without a screen share: they open one target, and read it now or when it has ended."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from ciwatch.cli import waiting
from ciwatch.cli.connect import connect
from ciwatch.cli.options import Source, Wait
from ciwatch.cli.streams import print_error
from ciwatch.cli.ticker import ticker
from ciwatch.fetch.subscriptions import Subscription
from ciwatch.model.state import Verdict
from ciwatch.watch.watch import Watch

EXIT_CODES = {
    Verdict.PASSED: 0,
    Verdict.FAILED: 1,
    Verdict.CANCELLED: 1,
    Verdict.PENDING: 8,
    Verdict.BLOCKED: 8,
}


class TargetReader:
    """Reads a watch as `--wait` says. Its timeout covers all reads together, and the opening."""

    def __init__(self, watch: Watch, wait: Wait | None, began: float, *, only_ascii: bool) -> None:
        self.watch = watch
        self._wait = wait
        self._began = began
        self._only_ascii = only_ascii

    def time_left(self) -> float | None:
        if self._wait is None or self._wait.timeout is None:
            return None
        return self._wait.timeout - (self.watch.session.clock.monotonic() - self._began)

    async def read(self, subscription: Subscription, *, until_step: bool = False) -> waiting.Reading:
        """Return the board once the subscription's requests have been fetched.

        With `until_step`, a wait for a pull request lasts until its next step is not to wait.
        """
        if self._wait is None:
            return await waiting.read_now(self.watch, subscription)
        async with ticker(self.watch, only_ascii=self._only_ascii):
            return await waiting.read_at_end(
                self.watch,
                subscription,
                fail_fast=self._wait.fail_fast,
                timeout=self.time_left(),
                until_step=until_step,
            )

    async def read_last(self, subscription: Subscription, *, until_step: bool = False) -> waiting.Reading:
        """Read as `read` does, and print why if the wait has ended without a result."""
        reading = await self.read(subscription, until_step=until_step)
        if reading.unfinished:
            print_error(reading.unfinished)
        return reading


@asynccontextmanager
async def open_target(
    source: Source, wait: Wait | None, subscription: Subscription, *, only_ascii: bool
) -> AsyncIterator[TargetReader]:
    """Open the source's target. With `wait`, temporary errors are outlasted here too."""
    async with connect(source, waits=wait is not None) as (watcher, launch_target):
        assert launch_target.target, "only the screen falls back to an inbox"
        began = watcher.session.clock.monotonic()
        opening = partial(watcher.watch, launch_target.target, subscription)
        if wait:
            watch = await waiting.open_with_retries(opening, watcher.session, wait.timeout, print_error)
        else:
            watch = await opening()
        async with watch:
            yield TargetReader(watch, wait, began, only_ascii=only_ascii)

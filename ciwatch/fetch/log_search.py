"""Searches the logs of many jobs, a few at a time."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from ciwatch.checks.groups import JobView
from ciwatch.fetch.downloads import Downloads
from ciwatch.logs.file import LogFile
from ciwatch.logs.scanning import scan
from ciwatch.logs.search import search
from ciwatch.model.errors import CiwatchError, RateLimitError, from_os_error
from ciwatch.model.runs import Origin
from ciwatch.model.state import State
from ciwatch.model.values import Value

# Two of the requests in flight stay free for the polls.
_AT_ONCE = 6
_LARGE = 50


class SearchResult(Value):
    """One job's result. Its log stays open until the next result is asked for."""

    job_view: JobView
    log: LogFile | None = None
    numbers: Sequence[int] = ()
    error: CiwatchError | None = None

    def lines(self, most: int | None = None) -> Iterator[tuple[int, str]]:
        for number in islice(self.numbers, most):
            assert self.log
            yield number, self.log.line(number, colours=False).text


def _has_log(job_view: JobView) -> bool:
    job = job_view.executed_job
    return job.origin is Origin.JOB and job.ended and job.state is not State.SKIPPED and job.had_a_runner


class LogSearch:
    """A search for one text in the logs of some jobs."""

    def __init__(self, downloads: Downloads, job_views: Iterable[JobView], text: str) -> None:
        downloads.session.require_token("logs")
        jobs = [each for each in job_views if each.job.origin is Origin.JOB]
        self.job_views = [each for each in jobs if _has_log(each)]
        self.unfinished = sum(not each.job.ended for each in jobs)
        self.text = text
        self._downloads = downloads
        self._quota = downloads.session.quota
        # Several threads would only take turns, and starve the screen between them.
        self._reading = asyncio.Lock()

    @property
    def requests(self) -> int:
        return sum(not self._downloads.has_log(each.executed_job) for each in self.job_views)

    @property
    def is_large(self) -> bool:
        """Whether it costs so many requests that the user should be warned first."""
        return self.requests > _LARGE

    @property
    def requests_left(self) -> int | None:
        return self._quota.remaining

    async def results(self, *, in_order: bool) -> AsyncGenerator[SearchResult, None]:
        waiting = iter(self.job_views)
        tasks: list[asyncio.Task[SearchResult]] = []
        try:
            while tasks := [
                *tasks,
                *(asyncio.create_task(self._search(each)) for each in islice(waiting, _AT_ONCE - len(tasks))),
            ]:
                done, _ = await asyncio.wait(
                    tasks[:1] if in_order else tasks, return_when=asyncio.FIRST_COMPLETED
                )
                task = next(each for each in tasks if each in done)
                yield task.result()
                tasks.remove(task)
                _close(task.result())
        finally:
            for task in tasks:
                task.cancel()
            for result in await asyncio.gather(*tasks, return_exceptions=True):
                if isinstance(result, SearchResult):
                    _close(result)

    async def _search(self, job_view: JobView) -> SearchResult:
        try:
            if not self._quota.allows_prefetch() and not self._downloads.has_log(job_view.executed_job):
                raise RateLimitError("Too little of GitHub's quota is left; search fewer jobs, or later.")
            path = await self._downloads.log(job_view.executed_job)
            async with self._reading:
                return await scan(_search_in, path, job_view, self.text)
        except (CiwatchError, OSError) as error:
            return SearchResult(job_view, error=from_os_error(error) if isinstance(error, OSError) else error)


def _search_in(path: Path, job_view: JobView, text: str) -> SearchResult:
    log = LogFile(path)
    try:
        return SearchResult(job_view, log, search(log, text))
    except BaseException:
        log.close()
        raise


def _close(result: SearchResult) -> None:
    if result.log:
        result.log.close()

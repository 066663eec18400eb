"""Fetches job logs into a private folder, and says why when there is none."""

import asyncio
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ciwatch.blame.past import Comparison, PastFailure
from ciwatch.fetch.log_reading import comparison_of, excerpt_of, past_failure_of
from ciwatch.github.api import Api
from ciwatch.github.client import Blob
from ciwatch.logs.file import MAX_BYTES, too_large
from ciwatch.logs.scanning import scan
from ciwatch.model.errors import (
    AuthError,
    GoneError,
    NotFoundError,
    TooLargeError,
    TransientError,
)
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.files import no_temporary_space
from ciwatch.model.runs import Job
from ciwatch.model.state import State
from ciwatch.model.values import replace

T = TypeVar("T")

MAX_UNASKED_BYTES = 200_000_000
_BIG_BYTES = 5_000_000
_END_BYTES = 250_000
_KEPT_BYTES = 500_000_000
_MAY_BE_LATE_FOR = 120.0


class LogStore:
    def __init__(self, api: Api, folder: Callable[[], Path]) -> None:
        self._api = api
        # Two watches may hold the same job's log in one folder.
        self._name = secrets.token_hex(4)
        self._folder = folder
        self._locks: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._kept: dict[int, tuple[Path, int]] = {}
        self._reading = asyncio.Lock()
        self._in_use: Counter[int] = Counter()
        self._awaiting_end: dict[int, Callable[[Excerpt], None]] = {}
        # By job id: bytes so far, and the total if it is known.
        self.progress: dict[int, tuple[int, int | None]] = {}

    async def _read(self, kind: type[T], work: Callable[..., T], *jobs: Job) -> T:
        """`work` gets the path of each job's log, and then the first job."""

        async def read() -> T:
            self._in_use.update(job.id for job in jobs)
            try:
                paths = [await self.fetch(job, MAX_UNASKED_BYTES) for job in jobs]
                # One at a time: several threads would only take turns, and starve the screen between them.
                async with self._reading:
                    return await scan(work, *paths, jobs[0])
            finally:
                self._in_use -= Counter(job.id for job in jobs)

        return await self._api.once(_cache_key(*jobs), kind, read)

    async def compare(self, red: Job, green: Job) -> Comparison:
        return await self._read(Comparison, comparison_of, red, green)

    async def past_failure(self, job: Job) -> PastFailure:
        return await self._read(PastFailure, past_failure_of, job)

    async def excerpt(self, job: Job, show_early: Callable[[Excerpt], None]) -> Excerpt:
        """While a big log is on its way, `show_early` gets what its end says."""
        self._awaiting_end[job.id] = show_early
        try:
            return await self._read(Excerpt, excerpt_of, job)
        finally:
            self._awaiting_end.pop(job.id, None)

    async def _read_end(self, blob: Blob, job: Job, path: Path) -> None:
        show = self._awaiting_end.get(job.id)
        if show and blob.end and (blob.size or 0) > _BIG_BYTES and (end := await blob.end(_END_BYTES)):
            path.write_bytes(end.partition(b"\n")[2])
            with suppress(NotFoundError):
                # The steps' times would place lines that are not there.
                excerpt = await scan(excerpt_of, path, Job(job.id, job.name, job.state))
                show(replace(excerpt, is_partial=True, step="", script=""))

    def holds(self, job: Job) -> bool:
        return job.id in self._kept and self._kept[job.id][0].exists()

    def check_token(self) -> None:
        if self._api.client.anonymous:
            raise AuthError(f"GitHub serves logs only with a token; {self._api.client.credentials.advice}.")

    async def fetch(self, job: Job, limit: int = MAX_BYTES) -> Path:
        self.check_token()
        async with self._locks[job.id]:
            if not self.holds(job):
                path = await self._download(job, limit)
                self._make_room(_KEPT_BYTES)
                self._kept[job.id] = (path, path.stat().st_size)
            return self._kept[job.id][0]

    async def _download(self, job: Job, limit: int) -> Path:
        path = None
        try:
            path = self._folder() / f"{self._name}-{job.id}.log"
            async with self._api.log(job.id) as blob:
                await self._read_end(blob, job, path)
                _check_size(blob.size or 0, limit)
                with path.open("wb") as file:
                    async for chunk in blob.chunks:
                        file.write(chunk)
                        self.progress[job.id] = (file.tell(), blob.size)
                        _check_size(file.tell(), limit)
            return path
        except BaseException as error:
            if path:
                path.unlink(missing_ok=True)
            if isinstance(error, NotFoundError):
                # People delete a log when it has leaked a secret.
                self._api.forget_if_kept(_cache_key(job), Excerpt)
                raise self._why_missing(job, error) from None
            if isinstance(error, OSError):
                raise no_temporary_space(error) from None
            raise
        finally:
            self.progress.pop(job.id, None)

    def _why_missing(self, job: Job, error: NotFoundError) -> Exception:
        if isinstance(error, GoneError):
            return GoneError(
                "The log has expired: GitHub keeps logs only for the repository's retention period."
            )
        if job.state is State.SKIPPED or not job.had_a_runner:
            return NotFoundError("No log was written, since the job never started.")
        if self._api.client.quota.now() - (job.completed_at or 0) < _MAY_BE_LATE_FOR:
            return TransientError("The log is late: GitHub has not stored it yet.")
        return NotFoundError("GitHub has no log for this job: it was never written, or has been deleted.")

    def _make_room(self, size: int) -> None:
        for job_id in [each for each in self._kept if each not in self._in_use]:
            if sum(each for _, each in self._kept.values()) <= size:
                break
            path, _ = self._kept.pop(job_id)
            # Windows will not delete a file that the viewer has open; the folder goes at exit.
            with suppress(OSError):
                path.unlink()

    def clear(self) -> None:
        self._make_room(-1)
        self._locks.clear()


def _cache_key(*jobs: Job) -> object:
    return [(job.id, job.completed_at, job.current_steps) for job in jobs]


def _check_size(size: int, limit: int) -> None:
    if size > MAX_BYTES:
        raise too_large("The log")
    if size > limit:
        raise TooLargeError(f"The log is over {limit // 10**6} MB, so it is fetched only when it is opened.")

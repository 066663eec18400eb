"""Downloads logs and artifacts into a private folder, and says why when there is none."""

import asyncio
import secrets
import shutil
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from ciwatch.fetch.log_reading import excerpt_of
from ciwatch.github.api import Api
from ciwatch.github.client import DownloadStream
from ciwatch.github.download import SavedArtifact, save_artifact
from ciwatch.github.retry import with_retries
from ciwatch.logs.file import MAX_BYTES, too_large
from ciwatch.logs.scanning import scan
from ciwatch.model.errors import (
    GoneError,
    NotFoundError,
    TooLargeError,
    TransientError,
)
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.files import no_temporary_space
from ciwatch.model.runs import Artifact, Job
from ciwatch.model.state import State
from ciwatch.model.values import replace

T = TypeVar("T")

MAX_PREFETCH_BYTES = 200_000_000
_BIG_BYTES = 5_000_000
_END_BYTES = 250_000
_KEPT_BYTES = 500_000_000
_MAY_BE_LATE_FOR = 120.0


class Downloads:
    """One watch's logs on disk, and its way to artifacts."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.session = api.session
        # Two watches may hold the same job's log in one folder.
        self._name = secrets.token_hex(4)
        self._locks: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._kept: dict[int, tuple[Path, int]] = {}
        self._reading = asyncio.Lock()
        self._in_use: Counter[int] = Counter()
        self._awaiting_end: dict[int, Callable[[Excerpt], None]] = {}
        # For each log that is on its way, by job id: the bytes so far, and the total if it is known.
        self.log_progress: dict[int, tuple[int, int | None]] = {}

    async def save_artifact(
        self, artifact: Artifact, folder: Path, progress: Callable[[int], None] = lambda done: None
    ) -> SavedArtifact:
        """Download the artifact into the folder and verify it. `progress` gets the bytes so far."""
        return await save_artifact(self._api, artifact, folder, progress)

    @asynccontextmanager
    async def temporary_artifact(
        self, artifact: Artifact, progress: Callable[[int], None] = lambda done: None
    ) -> AsyncIterator[Path]:
        """Download the artifact into a folder of its own, which is deleted on leaving the context."""
        folder = self.session.temporary_folder() / secrets.token_hex(4)
        try:
            yield (await self.save_artifact(artifact, folder, progress)).path
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    async def read_logs(self, read: Callable[..., T], *jobs: Job) -> T:
        """Return what `read` makes of the jobs' logs.

        It is called in a thread, with the path of each log and then the first job.
        """
        self._in_use.update(job.id for job in jobs)
        try:
            paths = [await self.log(job, MAX_PREFETCH_BYTES) for job in jobs]
            return await self.in_thread(read, *paths, jobs[0])
        finally:
            self._in_use -= Counter(job.id for job in jobs)

    async def in_thread(self, work: Callable[..., T], *arguments: object) -> T:
        """Run slow work on logs, or on what they said, off the event loop."""
        # One at a time: several threads would only take turns, and starve the screen between them.
        async with self._reading:
            return await scan(work, *arguments)

    async def excerpt(self, job: Job, on_partial: Callable[[Excerpt], None]) -> Excerpt:
        """Return the excerpt of the job's log. While a big log is on its way, its end gives a partial one."""
        self._awaiting_end[job.id] = on_partial
        try:
            return await self._api.once(cache_key(job), Excerpt, partial(self.read_logs, excerpt_of, job))
        finally:
            self._awaiting_end.pop(job.id, None)

    async def _read_end(self, stream: DownloadStream, job: Job, path: Path) -> None:
        show = self._awaiting_end.get(job.id)
        if (
            show
            and stream.read_tail
            and (stream.size or 0) > _BIG_BYTES
            and (end := await stream.read_tail(_END_BYTES))
        ):
            path.write_bytes(end.partition(b"\n")[2])
            with suppress(NotFoundError):
                # The steps' times would place lines that are not there.
                excerpt = await scan(excerpt_of, path, Job(job.id, job.name, job.state))
                show(replace(excerpt, is_partial=True, step="", script=""))

    def has_log(self, job: Job) -> bool:
        """Return whether the job's log is on disk already."""
        return job.id in self._kept and self._kept[job.id][0].exists()

    async def log(self, job: Job, limit: int = MAX_BYTES) -> Path:
        """Return the path of the job's log, which is downloaded unless it is on disk."""
        self.session.require_token("logs")
        async with self._locks[job.id]:
            if not self.has_log(job):
                path = await self._download(job, limit)
                self._make_room(_KEPT_BYTES)
                self._kept[job.id] = (path, path.stat().st_size)
            return self._kept[job.id][0]

    async def log_with_retries(self, job: Job, on_error: Callable[[TransientError], None]) -> Path:
        """Return the path of the job's log, waiting for one that is late or cannot be reached for now."""
        return await with_retries(self.session, partial(self.log, job), on_error)

    async def _download(self, job: Job, limit: int) -> Path:
        path = None
        try:
            path = self.session.temporary_folder() / f"{self._name}-{job.id}.log"
            async with self._api.log(job.id) as stream:
                await self._read_end(stream, job, path)
                _check_size(stream.size or 0, limit)
                with path.open("wb") as file:
                    async for chunk in stream.chunks:
                        file.write(chunk)
                        self.log_progress[job.id] = (file.tell(), stream.size)
                        _check_size(file.tell(), limit)
            return path
        except BaseException as error:
            if path:
                path.unlink(missing_ok=True)
            if isinstance(error, NotFoundError):
                # People delete a log when it has leaked a secret.
                self._api.forget_if_kept(cache_key(job), Excerpt)
                raise self._why_missing(job, error) from None
            if isinstance(error, OSError):
                raise no_temporary_space(error) from None
            raise
        finally:
            self.log_progress.pop(job.id, None)

    def _why_missing(self, job: Job, error: NotFoundError) -> Exception:
        if isinstance(error, GoneError):
            return GoneError(
                "The log has expired: GitHub keeps logs only for the repository's retention period."
            )
        if job.state is State.SKIPPED or not job.had_a_runner:
            return NotFoundError("No log was written, since the job never started.")
        if self.session.now() - (job.completed_at or 0) < _MAY_BE_LATE_FOR:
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
        """Delete the logs that are not being read."""
        self._make_room(-1)
        self._locks.clear()


def cache_key(*jobs: Job) -> Hashable:
    """Return the key of what is read from these jobs' logs, which depends on their steps too."""
    return tuple((job.id, job.completed_at, job.current_steps) for job in jobs)


def _check_size(size: int, limit: int) -> None:
    if size > MAX_BYTES:
        raise too_large("The log")
    if size > limit:
        raise TooLargeError(f"The log is over {limit // 10**6} MB, so it is fetched only when it is opened.")

"""Reads the logs of past jobs into the repository's store. A log that is gone is not asked for again."""

from ciwatch.blame.evidence import PastFailure
from ciwatch.diagnose.endings import EndingKind, read_ending
from ciwatch.fetch.context import FetchContext
from ciwatch.fetch.downloads import Downloads, cache_key
from ciwatch.fetch.log_reading import differences_of, past_failure_of
from ciwatch.github.api import Api
from ciwatch.history.store import HistoryStore
from ciwatch.model.changes import LogDifferences
from ciwatch.model.errors import NotFoundError, TooLargeError
from ciwatch.model.fetched import Request
from ciwatch.model.runs import Job
from ciwatch.model.state import State


class FailureOf(Request[PastFailure]):
    """How a job of another commit or attempt failed."""

    job: Job


async def past_failure(context: FetchContext, request: FailureOf) -> PastFailure:
    return await read_failure(context.api, context.history, context.downloads, request.job)


async def read_failure(api: Api, store: HistoryStore, downloads: Downloads, job: Job) -> PastFailure:
    """Return how a job failed. Of a cancelled job, return only whether it timed out."""

    async def read() -> PastFailure:
        if job.state is State.CANCELLED:
            ending = read_ending(await api.annotations(job.id))
            return PastFailure(timed_out=bool(ending and ending.kind is EndingKind.TIMEOUT))
        try:
            return await downloads.read_logs(past_failure_of, job)
        except (NotFoundError, TooLargeError):
            return PastFailure()

    return await store.once(api, cache_key(job), PastFailure, read)


async def read_differences(
    api: Api, store: HistoryStore, downloads: Downloads, failed: Job, earlier: Job
) -> LogDifferences:
    """Return the versions that differ between a failed job's log and an earlier one."""

    async def read() -> LogDifferences:
        try:
            return await downloads.read_logs(differences_of, failed, earlier)
        except (NotFoundError, TooLargeError):
            return LogDifferences()

    return await store.once(api, (failed.id, earlier.id), LogDifferences, read)

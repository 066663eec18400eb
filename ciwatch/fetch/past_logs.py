"""Reads the logs of past jobs into the repository's store. A log that is gone is not asked for again."""

from ciwatch.blame.evidence import PastLog
from ciwatch.blame.requests import FailureOf
from ciwatch.diagnose.endings import EndingKind, read_ending
from ciwatch.fetch.context import FetchContext
from ciwatch.fetch.downloads import Downloads, cache_key
from ciwatch.fetch.log_reading import differences_of, past_failure_of
from ciwatch.github.api import Api
from ciwatch.history.store import HistoryStore
from ciwatch.model.changes import LogDifferences
from ciwatch.model.errors import NotFoundError, TooLargeError
from ciwatch.model.runs import Job
from ciwatch.model.state import State


async def past_failure(context: FetchContext, request: FailureOf) -> PastLog:
    return await read_failure(context.api, context.history, context.downloads, request.job)


async def read_failure(api: Api, store: HistoryStore, downloads: Downloads, job: Job) -> PastLog:
    """Return how a job failed. Of a cancelled job, return only whether it timed out."""

    async def read() -> PastLog:
        if job.state is State.CANCELLED:
            ending = read_ending(await api.annotations(job.id))
            return PastLog(timed_out=bool(ending and ending.kind is EndingKind.TIMEOUT))
        try:
            return await downloads.read_logs(past_failure_of, job)
        except (NotFoundError, TooLargeError):
            return PastLog()

    return await store.once(api, cache_key(job), PastLog, read)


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

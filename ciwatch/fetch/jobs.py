"""Fetches what a job left behind: its annotations, the excerpt of its log, and its test reports."""

from pathlib import Path

from ciwatch.fetch.context import FetchContext
from ciwatch.logs.scanning import scan
from ciwatch.model.errors import NotFoundError
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.failed_tests import FailedTests
from ciwatch.model.requests import AnnotationsOf, ExcerptOf, ReportsIn
from ciwatch.model.runs import Annotation, Job
from ciwatch.triage.board import Board


def known_job(board: Board, job_id: int) -> Job:
    """Return the job with this id, or raise NotFoundError if the board no longer has it."""
    if job := board.jobs_by_id.get(job_id):
        return job
    raise NotFoundError("GitHub no longer lists this job.")


async def annotations(context: FetchContext, request: AnnotationsOf) -> tuple[Annotation, ...]:
    return await context.api.annotations(request.job_id)


def unread_annotation_count(board: Board, request: AnnotationsOf) -> int | None:
    """Return the job's count of annotations if fewer have been read. Other apps add them as they go."""
    read = board.fetched.value(request)
    job = board.jobs_by_id.get(request.job_id) if read is not None else None
    count = (job.annotation_count or 0) if job else 0
    return count if len(read or ()) < count else None


async def excerpt(context: FetchContext, request: ExcerptOf) -> Excerpt:
    return await context.downloads.excerpt(known_job(context.board, request.job_id), context.publish)


async def reports(context: FetchContext, request: ReportsIn) -> FailedTests:
    async def download_and_read() -> FailedTests:
        async with context.downloads.temporary_artifact(request.artifact) as path:
            return await scan(_read_reports, path, request.artifact.name)

    return await context.api.once(request.artifact, FailedTests, download_and_read)


def _read_reports(path: Path, name: str) -> FailedTests:
    # The parsers take a while to import, and most runs never need them.
    from ciwatch.diagnose.reports import read_reports

    return read_reports(path, name)

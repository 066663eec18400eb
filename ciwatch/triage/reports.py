"""Ties a run's test reports to the job that wrote them, where that is sure."""

import re
from functools import lru_cache

from ciwatch.model.excerpt import Excerpt
from ciwatch.model.failed_tests import FailedTests, merge_failed_tests
from ciwatch.model.fetched import FetchResult, FetchResults
from ciwatch.model.requests import ArtifactsOf, ExcerptOf, ReportsIn
from ciwatch.model.runs import Artifact, Job, Origin, Run
from ciwatch.model.state import State
from ciwatch.model.values import replace

MAX_REPORT_BYTES = 10 * 1024 * 1024
_SOUNDS_LIKE_REPORTS = re.compile(r"test|junit|xunit|report|result|surefire|spec|trx|xml", re.IGNORECASE)
_WORD = re.compile(r"\d+(?:\.\d+)+|[^\W_]+")


def may_have_more_tests(job: Job, fetched: FetchResults) -> bool:
    log = fetched.get(ExcerptOf(job.id))
    return bool(log and not log.loading and not (log.value and log.value.tests.are_all_named))


def artifacts_of(job: Job, run: Run, fetched: FetchResults) -> list[Artifact]:
    """Return the artifacts that are surely the job's and may hold its reports."""
    excerpt = fetched.value(ExcerptOf(job.id))
    return [
        each
        for each in fetched.value(ArtifactsOf(run.id)) or ()
        if not each.expired and each.size <= MAX_REPORT_BYTES and _SOUNDS_LIKE_REPORTS.search(each.name)
        if _is_from(each, job, run, excerpt)
    ]


def _is_from(artifact: Artifact, job: Job, run: Run, excerpt: Excerpt | None) -> bool:
    # Those of earlier attempts stay listed, under the same name.
    if run.attempt > 1 and (artifact.created_at or 0) < (job.started_at or 0):
        return False
    if excerpt and excerpt.uploads:
        return artifact.name in excerpt.uploads
    jobs = [each for each in run.jobs if each.origin is Origin.JOB and each.state is not State.SKIPPED]
    if named := _jobs_named_by(artifact.name, tuple(each.name for each in jobs)):
        return named == (job.name,)
    if len(jobs) > 1 and excerpt and _failed_outside_tests(job, excerpt):
        return False
    return all(each.name == job.name or each.state is State.PASSED for each in jobs) and run.completed


def _failed_outside_tests(job: Job, excerpt: Excerpt) -> bool:
    """Return whether the job shows another error and no sign of tests, so that a report is not its own."""
    has_other_error = excerpt.signature and not (excerpt.tests.tests or excerpt.tests.counted)
    return bool(has_other_error) and not _SOUNDS_LIKE_REPORTS.search(f"{job.name} {excerpt.script}")


@lru_cache(maxsize=1024)
def _jobs_named_by(artifact: str, jobs: tuple[str, ...]) -> tuple[str, ...]:
    """Return the jobs whose names have the most words in common with the artifact's."""
    words = _words(artifact)
    shared = [len(words & _words(job)) for job in jobs]
    most = max(shared, default=0)
    return tuple(job for job, count in zip(jobs, shared, strict=True) if most and count == most)


@lru_cache(maxsize=8192)
def _words(name: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in _WORD.findall(name.casefold()))


def reported_tests(job: Job, run: Run, fetched: FetchResults) -> tuple[FailedTests | None, str]:
    """Return the job's tests if its reports name more than its log, and any error in reading them."""
    if not may_have_more_tests(job, fetched):
        return None, ""
    asked = (fetched.get(ReportsIn(each)) for each in artifacts_of(job, run, fetched))
    reports = tuple(each for each in asked if each)
    error_text = next((each.reason for each in reports if each.error), "")
    return _combined(fetched.get(ExcerptOf(job.id)), reports) if reports else None, error_text


@lru_cache(maxsize=32)
def _combined(
    log: FetchResult[Excerpt] | None, reports: tuple[FetchResult[FailedTests], ...]
) -> FailedTests | None:
    logged = log.value.tests if log and log.value else FailedTests()
    reported = merge_failed_tests([each.value for each in reports if each.value and each.value.tests])
    if reported.named <= logged.named:
        return None
    tests = (
        replace(test, log_line=logged.failed[test.name].log_line) if test.name in logged.failed else test
        for test in reported.tests
    )
    counts = [each.counted for each in (logged, reported) if each.counted is not None]
    is_whole = all(each.value for each in reports)
    return FailedTests(tuple(tests), max(counts) if counts and (is_whole or logged.counted) else None)

"""Ties a run's test reports to the job that wrote them, where that is sure."""

import re
from functools import lru_cache

from ciwatch.model.excerpt import Excerpt
from ciwatch.model.failed_tests import FailedTests, joined
from ciwatch.model.fetched import FetchResults, Lookup
from ciwatch.model.runs import Artifact, Job, Origin, Run
from ciwatch.model.state import State
from ciwatch.model.topics import ARTIFACTS, EXCERPTS, REPORTS
from ciwatch.model.values import replace

MAX_REPORT_BYTES = 10 * 1024 * 1024
_SOUNDS_LIKE_REPORTS = re.compile(r"test|junit|xunit|report|result|surefire|spec|trx|xml", re.IGNORECASE)
_WORD = re.compile(r"\d+(?:\.\d+)+|[^\W_]+")


def may_have_more_tests(job: Job, fetched: FetchResults) -> bool:
    log = fetched.get(EXCERPTS, job.id)
    return bool(log and not log.loading and not (log.value and log.value.tests.are_all_named))


def artifacts_of(job: Job, run: Run, fetched: FetchResults) -> list[Artifact]:
    """Those that are surely the job's and may hold its reports."""
    excerpt = fetched.found(EXCERPTS, job.id)
    return [
        each
        for each in fetched.found(ARTIFACTS, run.id) or ()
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
    # A job that passed may have failed tests too, so one that has told of other trouble is not given them.
    has_other_trouble = excerpt and excerpt.signature and not (excerpt.tests.tests or excerpt.tests.counted)
    if (
        has_other_trouble
        and len(jobs) > 1
        and not _SOUNDS_LIKE_REPORTS.search(f"{job.name} {excerpt and excerpt.script}")
    ):
        return False
    return all(each.name == job.name or each.state is State.PASSED for each in jobs) and run.completed


@lru_cache(maxsize=1024)
def _jobs_named_by(artifact: str, jobs: tuple[str, ...]) -> tuple[str, ...]:
    """Those that have the most words in common with it."""
    words = _words(artifact)
    shared = [len(words & _words(job)) for job in jobs]
    most = max(shared, default=0)
    return tuple(job for job, count in zip(jobs, shared, strict=True) if most and count == most)


@lru_cache(maxsize=8192)
def _words(name: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in _WORD.findall(name.casefold()))


def reported_tests(job: Job, run: Run, fetched: FetchResults) -> tuple[FailedTests | None, str]:
    """The job's tests where its reports name more than its log does, and why a report could not be read."""
    if not may_have_more_tests(job, fetched):
        return None, ""
    asked = (fetched.get(REPORTS, each.id) for each in artifacts_of(job, run, fetched))
    reports = tuple(each for each in asked if each)
    trouble = next((each.reason for each in reports if each.error), "")
    return _combined(fetched.get(EXCERPTS, job.id), reports) if reports else None, trouble


@lru_cache(maxsize=32)
def _combined(log: Lookup[Excerpt] | None, reports: tuple[Lookup[FailedTests], ...]) -> FailedTests | None:
    logged = log.value.tests if log and log.value else FailedTests()
    reported = joined([each.value for each in reports if each.value and each.value.tests])
    if reported.named <= logged.named:
        return None
    tests = (
        replace(test, log_line=logged.failed[test.name].log_line) if test.name in logged.failed else test
        for test in reported.tests
    )
    counts = [each.counted for each in (logged, reported) if each.counted is not None]
    is_whole = all(each.value for each in reports)
    return FailedTests(tuple(tests), max(counts) if counts and (is_whole or logged.counted) else None)

"""The best account of one failed or cancelled job, from its log, its annotations or its check's output."""

from ciwatch.checks.groups import JobView
from ciwatch.diagnose.endings import EndingKind, is_generic_annotation, read_ending
from ciwatch.diagnose.finding import Finding, clipped_lines, finding_in
from ciwatch.diagnose.locations import locations_in
from ciwatch.diagnose.signature import signature_of
from ciwatch.model.excerpt import MAX_LINE_LENGTH, Location
from ciwatch.model.failed_tests import FailedTests
from ciwatch.model.fetched import FetchResults, once_per_result
from ciwatch.model.requests import AnnotationsOf, ExcerptOf
from ciwatch.model.runs import Annotation, Job, Origin, Step
from ciwatch.model.state import State
from ciwatch.model.text import shorten, without_markup
from ciwatch.model.values import Value, replace
from ciwatch.triage.reports import reported_tests

_NO_REASON_IN_THE_API = (
    "The run failed outside any job, most often over an invalid workflow file. "
    "GitHub gives the reason only on the run's page."
)


def failed_step(job: Job) -> Step | None:
    return next((step for step in job.steps if step.state is State.FAILED), None)


def explain(job_view: JobView, fetched: FetchResults) -> Finding:
    job = job_view.executed_job
    if job.origin is Origin.PLACEHOLDER:
        if job_view.state is State.CANCELLED:
            return Finding(EndingKind.CANCELLED, "Cancelled")
        workflow = job_view.run.workflow if job_view.run else ""
        return Finding(EndingKind.ERROR, f"{workflow} failed outside any job", remark=_NO_REASON_IN_THE_API)
    ending = job_view.ending
    if job_view.state is State.CANCELLED:
        annotations = fetched.get(AnnotationsOf(job.id))
        if ending:
            return Finding(ending.kind, ending.headline, signature=ending.headline)
        return Finding(EndingKind.CANCELLED, "Cancelled", loading=bool(annotations and annotations.loading))
    finding = explain_failure(job, fetched)
    if job_view.run and job.origin is Origin.JOB:
        finding = _with_reports(finding, *reported_tests(job, job_view.run, fetched))
    if ending and ending.kind in (EndingKind.TIMEOUT, EndingKind.RUNNER):
        lines = finding.lines or clipped_lines(ending.message)
        return replace(
            finding,
            kind=ending.kind,
            headline=ending.headline,
            lines=lines,
            signature=ending.headline,
            unread=False,
        )
    return replace(finding, loading=True) if job_view.original is None else finding


def _with_reports(finding: Finding, tests: FailedTests | None, error_text: str) -> Finding:
    if tests and not finding.tests.failed and finding.kind is EndingKind.ERROR:
        finding = finding.with_leading_test(next(iter(tests.failed.values())))
    finding = replace(finding, tests=tests, tests_are_from_reports=True, remark="") if tests else finding
    return replace(finding, remark=f"{finding.remark} {error_text}".strip()) if error_text else finding


_finding_of_log = once_per_result(finding_in)


def explain_failure(job: Job, fetched: FetchResults) -> Finding:
    log, annotations = fetched.get(ExcerptOf(job.id)), fetched.get(AnnotationsOf(job.id))
    excerpt = log.value if log else None
    summary = _summarise_annotations(annotations) or _AnnotationSummary()
    logged = _finding_of_log(log)
    if excerpt and logged and (excerpt.signature or not summary.finding):
        finding = logged
    elif summary.finding:
        finding = summary.finding
    elif job.title or job.summary:
        finding = replace(
            _from_text(without_markup(job.summary), ""),
            headline=f"{job.name}: {job.title or 'failed'}",
            signature=None,
        )
    else:
        step = failed_step(job)
        headline = f'Step "{step.name}" failed' if step else f"{job.name} failed"
        finding = Finding(EndingKind.ERROR, headline, summary.first_message)
    return replace(
        finding,
        tests=excerpt.tests if excerpt else finding.tests,
        excerpt=excerpt,
        headline=shorten(finding.headline, MAX_LINE_LENGTH),
        locations=tuple(dict.fromkeys((*summary.places, *finding.locations))),
        loading=any(result and result.loading for result in (log, None if excerpt else annotations)),
        unread=log is None and job.origin is Origin.JOB and finding.signature is None,
        remark=log.reason if log else "",
    )


class _AnnotationSummary(Value):
    """What a job's annotations say of its failure."""

    finding: Finding | None = None
    places: tuple[Location, ...] = ()
    first_message: tuple[str, ...] = ()


@once_per_result
def _summarise_annotations(annotations: tuple[Annotation, ...]) -> _AnnotationSummary:
    failures = [each for each in annotations if each.level == "failure"]
    specific = [each for each in failures if not is_generic_annotation(each) and not read_ending((each,))]
    in_files = [each for each in specific if each.path] or specific
    best = next((each for each in in_files if signature_of(each.message)), in_files[0] if specific else None)
    places = (
        Location(each.path, each.line) for each in (best, *specific) if each and each.path and each.line
    )
    return _AnnotationSummary(
        _from_text(best.message, best.title) if best else None,
        tuple(dict.fromkeys(places))[:3],
        clipped_lines(failures[0].message) if failures else (),
    )


def _from_text(text: str, title: str) -> Finding:
    lines = clipped_lines(text)
    # A first line that is only a place, as test frameworks write it, makes a poor headline.
    worded = next((line.strip() for line in lines if " " in line.strip()), lines[0] if lines else title)
    return Finding(EndingKind.ERROR, worded, lines, signature_of(text), locations_in(text))

"""The best account of one failed or cancelled job, from its log, its annotations or its check's output."""

from ciwatch.checks.groups import JobView
from ciwatch.diagnose.endings import EndingKind, read_ending, says_little
from ciwatch.diagnose.finding import Finding, clipped_lines, finding_in
from ciwatch.diagnose.locations import locations_in
from ciwatch.diagnose.signature import signature_of
from ciwatch.model.excerpt import MAX_LINE_LENGTH, Location
from ciwatch.model.failed_tests import FailedTests
from ciwatch.model.fetched import FetchResults, once_per_answer
from ciwatch.model.runs import Annotation, Job, Origin, Step
from ciwatch.model.state import State
from ciwatch.model.text import shorten, without_markup
from ciwatch.model.topics import ANNOTATIONS, EXCERPTS
from ciwatch.model.values import Value, replace
from ciwatch.triage.reports import reported_tests


def failed_step(job: Job) -> Step | None:
    return next((step for step in job.steps if step.state is State.FAILED), None)


def explain(job_view: JobView, fetched: FetchResults) -> Finding:
    job = job_view.ran
    if job.origin is Origin.PLACEHOLDER:
        headline = (
            "Cancelled"
            if job_view.state is State.CANCELLED
            else f"{job_view.run and job_view.run.workflow} failed outside any job"
        )
        kind = EndingKind.CANCELLED if job_view.state is State.CANCELLED else EndingKind.ERROR
        return Finding(kind, headline, remark=job_view.note)
    ending = job_view.ending
    if job_view.state is State.CANCELLED:
        annotations = fetched.get(ANNOTATIONS, job.id)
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


def _with_reports(finding: Finding, tests: FailedTests | None, trouble: str) -> Finding:
    if tests and not finding.tests.failed and finding.kind is EndingKind.ERROR:
        finding = finding.led_by(next(iter(tests.failed.values())))
    finding = replace(finding, tests=tests, tests_are_from_reports=True, remark="") if tests else finding
    return replace(finding, remark=f"{finding.remark} {trouble}".strip()) if trouble else finding


_told_by_log = once_per_answer(finding_in)


def explain_failure(job: Job, fetched: FetchResults) -> Finding:
    log, annotations = fetched.get(EXCERPTS, job.id), fetched.get(ANNOTATIONS, job.id)
    excerpt = log.value if log else None
    told = _told_by(annotations) or _Told()
    logged = _told_by_log(log)
    if excerpt and logged and (excerpt.signature or not told.finding):
        finding = logged
    elif told.finding:
        finding = told.finding
    elif job.title or job.summary:
        finding = replace(
            _from_text(without_markup(job.summary), ""),
            headline=f"{job.name}: {job.title or 'failed'}",
            signature=None,
        )
    else:
        step = failed_step(job)
        headline = f'Step "{step.name}" failed' if step else f"{job.name} failed"
        finding = Finding(EndingKind.ERROR, headline, told.first_message)
    return replace(
        finding,
        tests=excerpt.tests if excerpt else finding.tests,
        excerpt=excerpt,
        headline=shorten(finding.headline, MAX_LINE_LENGTH),
        locations=tuple(dict.fromkeys((*told.places, *finding.locations))),
        loading=any(lookup and lookup.loading for lookup in (log, None if excerpt else annotations)),
        unread=log is None and job.origin is Origin.JOB and finding.signature is None,
        remark=log.reason if log else "",
    )


class _Told(Value):
    """What a job's annotations say of its failure."""

    finding: Finding | None = None
    places: tuple[Location, ...] = ()
    first_message: tuple[str, ...] = ()


@once_per_answer
def _told_by(annotations: tuple[Annotation, ...]) -> _Told:
    failures = [each for each in annotations if each.level == "failure"]
    telling = [each for each in failures if not says_little(each) and not read_ending((each,))]
    in_files = [each for each in telling if each.path] or telling
    best = next((each for each in in_files if signature_of(each.message)), in_files[0] if telling else None)
    places = (Location(each.path, each.line) for each in (best, *telling) if each and each.path and each.line)
    return _Told(
        _from_text(best.message, best.title) if best else None,
        tuple(dict.fromkeys(places))[:3],
        clipped_lines(failures[0].message) if failures else (),
    )


def _from_text(text: str, title: str) -> Finding:
    lines = clipped_lines(text)
    # A first line that is only a place, as test frameworks write it, makes a poor headline.
    worded = next((line.strip() for line in lines if " " in line.strip()), lines[0] if lines else title)
    return Finding(EndingKind.ERROR, worded, lines, signature_of(text), locations_in(text))

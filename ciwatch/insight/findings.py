"""The best account of one failed or cancelled job, from its log, its annotations or its check's output."""

from collections.abc import Hashable

from ciwatch.failures.locations import locations_in
from ciwatch.failures.signature import short_name, signature_of
from ciwatch.insight.endings import Kind, read_ending, says_little
from ciwatch.insight.groups import Cell
from ciwatch.insight.reports import reported_tests
from ciwatch.model.details import Details, once_per_answer
from ciwatch.model.excerpt import MAX_LINE_LENGTH, MAX_LINES, Excerpt, Location
from ciwatch.model.failed_tests import FailedTest, FailedTests
from ciwatch.model.runs import Annotation, Job, Origin, Step
from ciwatch.model.state import State
from ciwatch.model.text import shorten, without_markup
from ciwatch.model.topics import ANNOTATIONS, EXCERPTS
from ciwatch.model.values import Value, field, replace


class Finding(Value):
    kind: Kind
    headline: str
    lines: tuple[str, ...] = ()
    # Equal for the same failure. None when all that is known is generic.
    signature: str | None = None
    locations: tuple[Location, ...] = ()
    # Something better may still come.
    loading: bool = False
    # Its log has not been asked for, and nothing else tells it from other failures.
    unread: bool = False
    # Why the log adds nothing.
    remark: str = ""
    tests: FailedTests = field(default_factory=FailedTests)
    tests_are_from_reports: bool = False
    excerpt: Excerpt | None = None

    @property
    def identity(self) -> Hashable:
        """Equal for the same failures, in any order. None when all that is known is generic."""
        if self.tests.failed:
            return self.kind, self.tests.names, self.tests.unnamed
        return (self.kind, self.signature) if self.signature else None

    @property
    def step(self) -> str:
        return self.excerpt.step if self.excerpt else ""

    @property
    def script(self) -> str:
        return self.excerpt.script if self.excerpt else ""

    def led_by(self, test: FailedTest) -> "Finding":
        """For a test that the log's excerpt is not about."""
        place = (Location(test.path, test.line),) if test.path and test.line else ()
        said = (
            f"{test.message} · {short_name(test.name)}" if test.message else f"{short_name(test.name)} failed"
        )
        return replace(
            self,
            headline=shorten(said, MAX_LINE_LENGTH),
            lines=_clipped(f"{test.name}\n{test.message}"),
            locations=place,
        )


def failed_step(job: Job) -> Step | None:
    return next((step for step in job.steps if step.state is State.FAILED), None)


def explain(cell: Cell, details: Details) -> Finding:
    job = cell.ran
    if job.origin is Origin.PLACEHOLDER:
        headline = (
            "Cancelled"
            if cell.state is State.CANCELLED
            else f"{cell.run and cell.run.workflow} failed outside any job"
        )
        kind = Kind.CANCELLED if cell.state is State.CANCELLED else Kind.ERROR
        return Finding(kind, headline, remark=cell.note)
    ending = cell.ending
    if cell.state is State.CANCELLED:
        annotations = details.get(ANNOTATIONS, job.id)
        if ending:
            return Finding(ending.kind, ending.headline, signature=ending.headline)
        return Finding(Kind.CANCELLED, "Cancelled", loading=bool(annotations and annotations.loading))
    finding = explain_failure(job, details)
    if cell.run and job.origin is Origin.JOB:
        finding = _with_reports(finding, *reported_tests(job, cell.run, details))
    if ending and ending.kind in (Kind.TIMEOUT, Kind.RUNNER):
        lines = finding.lines or _clipped(ending.message)
        return replace(
            finding,
            kind=ending.kind,
            headline=ending.headline,
            lines=lines,
            signature=ending.headline,
            unread=False,
        )
    return replace(finding, loading=True) if cell.original is None else finding


def _with_reports(finding: Finding, tests: FailedTests | None, trouble: str) -> Finding:
    if tests and not finding.tests.failed and finding.kind is Kind.ERROR:
        finding = finding.led_by(next(iter(tests.failed.values())))
    finding = replace(finding, tests=tests, tests_are_from_reports=True, remark="") if tests else finding
    return replace(finding, remark=f"{finding.remark} {trouble}".strip()) if trouble else finding


def finding_in(excerpt: Excerpt) -> Finding:
    finding = Finding(Kind.ERROR, excerpt.headline, excerpt.lines, excerpt.signature, excerpt.locations)
    # A runner that is shut down may say so in the log alone.
    ending = read_ending((Annotation("failure", excerpt.headline),))
    if ending and ending.kind in (Kind.TIMEOUT, Kind.RUNNER):
        finding = replace(finding, kind=ending.kind, headline=ending.headline, signature=ending.headline)
    return replace(finding, tests=excerpt.tests, excerpt=excerpt)


_told_by_log = once_per_answer(finding_in)


def explain_failure(job: Job, details: Details) -> Finding:
    log, annotations = details.get(EXCERPTS, job.id), details.get(ANNOTATIONS, job.id)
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
        finding = Finding(Kind.ERROR, headline, told.first_message)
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
        _clipped(failures[0].message) if failures else (),
    )


def _from_text(text: str, title: str) -> Finding:
    lines = _clipped(text)
    # A first line that is only a place, as test frameworks write it, makes a poor headline.
    worded = next((line.strip() for line in lines if " " in line.strip()), lines[0] if lines else title)
    return Finding(Kind.ERROR, worded, lines, signature_of(text), locations_in(text))


def _clipped(text: str) -> tuple[str, ...]:
    return tuple(shorten(line, MAX_LINE_LENGTH) for line in text.split("\n") if line.strip())[:MAX_LINES]

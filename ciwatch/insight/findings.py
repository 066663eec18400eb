"""The best account of one failed or cancelled job, from its log, its annotations or its check's output."""

from dataclasses import dataclass, replace

from ciwatch.failures.locations import locations_in
from ciwatch.failures.signature import signature_of
from ciwatch.insight.endings import Kind, read_ending, says_little
from ciwatch.insight.groups import Cell
from ciwatch.model.details import Details, once_per_answer
from ciwatch.model.excerpt import MAX_LINE_LENGTH, MAX_LINES, Location
from ciwatch.model.runs import Annotation, Job, Origin, Step
from ciwatch.model.state import State
from ciwatch.model.text import shorten, without_markup
from ciwatch.model.topics import ANNOTATIONS, EXCERPTS


@dataclass(frozen=True, slots=True)
class Finding:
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


def explain_failure(job: Job, details: Details) -> Finding:
    log, annotations = details.get(EXCERPTS, job.id), details.get(ANNOTATIONS, job.id)
    excerpt = log.value if log else None
    told = _told_by(annotations) or _Told()
    if excerpt and (excerpt.signature or not told.finding):
        finding = Finding(Kind.ERROR, excerpt.headline, excerpt.lines, excerpt.signature, excerpt.locations)
        # A runner that is shut down may say so in the log alone.
        ending = read_ending((Annotation("failure", excerpt.headline),))
        if ending and ending.kind in (Kind.TIMEOUT, Kind.RUNNER):
            finding = replace(finding, kind=ending.kind, headline=ending.headline, signature=ending.headline)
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
        headline=shorten(finding.headline, MAX_LINE_LENGTH),
        locations=tuple(dict.fromkeys((*told.places, *finding.locations))),
        loading=any(lookup and lookup.loading for lookup in (log, None if excerpt else annotations)),
        unread=log is None and job.origin is Origin.JOB and finding.signature is None,
        remark=log.reason if log else "",
    )


@dataclass(frozen=True, slots=True)
class _Told:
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

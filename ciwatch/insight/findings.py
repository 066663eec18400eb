"""The best account of one failed or cancelled job, from its log, its annotations or its check's output."""

from dataclasses import dataclass, replace

from ciwatch.failures.locations import locations_in
from ciwatch.failures.signature import signature_of
from ciwatch.insight.endings import Kind, read_ending, says_little
from ciwatch.insight.groups import Cell
from ciwatch.model.details import Details, found
from ciwatch.model.excerpt import MAX_LINE_LENGTH, MAX_LINES, Location
from ciwatch.model.runs import Annotation, Job, Origin, Step
from ciwatch.model.state import State
from ciwatch.model.text import shorten, without_markup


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
    job = cell.source or cell.job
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
        annotations = details.annotations.get(job.id)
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
    return replace(finding, loading=True) if cell.source is None else finding


def explain_failure(job: Job, details: Details) -> Finding:
    log, annotations = details.excerpts.get(job.id), details.annotations.get(job.id)
    excerpt = log.value if log else None
    failures = [each for each in found(details.annotations, job.id) or () if each.level == "failure"]
    telling = [each for each in failures if not says_little(each) and not read_ending([each])]
    telling.sort(key=lambda each: (each.path is None, signature_of(each.message) is None))
    places = tuple(Location(each.path, each.line) for each in telling if each.path and each.line)
    if excerpt and (excerpt.signature or not telling):
        finding = Finding(Kind.ERROR, excerpt.headline, excerpt.lines, excerpt.signature, excerpt.locations)
        # A runner that is shut down may say so in the log alone.
        ending = read_ending([Annotation("failure", excerpt.headline)])
        if ending and ending.kind in (Kind.TIMEOUT, Kind.RUNNER):
            finding = replace(finding, kind=ending.kind, headline=ending.headline, signature=ending.headline)
    elif telling:
        finding = _from_text(telling[0].message, telling[0].title)
    elif job.title or job.summary:
        finding = replace(
            _from_text(without_markup(job.summary), ""),
            headline=f"{job.name}: {job.title or 'failed'}",
            signature=None,
        )
    else:
        step = failed_step(job)
        headline = f'Step "{step.name}" failed' if step else f"{job.name} failed"
        finding = Finding(Kind.ERROR, headline, _clipped(failures[0].message) if failures else ())
    return replace(
        finding,
        headline=shorten(finding.headline, MAX_LINE_LENGTH),
        locations=tuple(dict.fromkeys((*places[:3], *finding.locations))),
        loading=any(lookup and lookup.loading for lookup in (log, None if excerpt else annotations)),
        unread=log is None and job.origin is Origin.JOB and finding.signature is None,
        remark=log.reason if log else "",
    )


def _from_text(text: str, title: str) -> Finding:
    lines = _clipped(text)
    # A first line that is only a place, as test frameworks write it, makes a poor headline.
    worded = next((line.strip() for line in lines if " " in line.strip()), lines[0] if lines else title)
    return Finding(Kind.ERROR, worded, lines, signature_of(text), locations_in(text))


def _clipped(text: str) -> tuple[str, ...]:
    return tuple(shorten(line, MAX_LINE_LENGTH) for line in text.split("\n") if line.strip())[:MAX_LINES]

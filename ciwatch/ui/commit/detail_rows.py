"""Rows that describe a job, a cause or a run, for the detail pane and for a job with no log."""

from itertools import groupby, islice

from ciwatch.checks.groups import JobGroup, JobView, run_state
from ciwatch.checks.series import is_unrelated_event
from ciwatch.checks.timing import job_seconds, queue_seconds, step_seconds, totals
from ciwatch.diagnose.endings import is_generic_annotation
from ciwatch.diagnose.finding import Finding
from ciwatch.model.excerpt import Location
from ciwatch.model.requests import AnnotationsOf, SnippetAt
from ciwatch.model.runs import Annotation, Job, Origin, Run
from ciwatch.model.state import GREEN, State
from ciwatch.model.text import plural, without_markup
from ciwatch.model.values import replace
from ciwatch.triage.annotations import Merged, annotations_of, may_be_cut
from ciwatch.triage.board import Board, versions
from ciwatch.triage.broken_tests import BrokenTest, shown_blame_of
from ciwatch.triage.causes import Cause
from ciwatch.triage.forecast import forecast, is_late, slowness, typical_duration
from ciwatch.ui.commit.failure_rows import Rows, command_rows, finding_rows
from ciwatch.ui.commit.selection import Selection, finding_of, first_location, location_of
from ciwatch.ui.lines import cut_middle, meter, spread, wrap
from ciwatch.ui.widgets.rows import GAP, Row, paragraph
from ciwatch.wording import failures
from ciwatch.wording.blame import blame_label, blame_sentence
from ciwatch.wording.checks import notes_text
from ciwatch.wording.failures import job_label, slow_sentence
from ciwatch.wording.grid import count_glyphs
from ciwatch.wording.marks import (
    LEVEL_MARKS,
    NOTICE_MARK,
    STATE_MARKS,
    STATE_NAMES,
    aligned_duration,
    duration,
    mark_of,
    rough_duration,
)
from ciwatch.wording.unstarted import why_not_started

_SOURCE_LINES_AROUND = 2
_ANNOTATION_LINES = 6
_JOBS_LISTED = 200


def job_rows(job_view: JobView, group: JobGroup, board: Board, now: float, width: int) -> Rows:
    """Describe a job: its state, failure, source, annotations, steps and other facts."""
    job, finding = job_view.job, finding_of(job_view, board)
    yield from paragraph(job.name, "strong", width)
    yield from _state_rows(job_view, board, now, width)
    if finding:
        cause = board.cause_of.get(job_view.key) if group.deciding else None
        yield from _failure_rows(job_view, finding, cause, board, width)
    elif job.origin is not Origin.JOB:
        yield from _check_output(job, width)
    if location := first_location(job_view, board):
        yield from source_rows(location, board, width)
    annotations = _new_annotations(job_view, finding, board)
    urgent = [each for each in annotations if each.level == "failure" or each.path]
    yield from _annotation_list(urgent, width)
    if job.steps:
        yield GAP
        yield from _folded_step_rows(job, now, width)
    yield from _annotation_list([each for each in annotations if each not in urgent], width)
    yield from paragraph(_missing_annotations(job_view, board), "muted", width)
    if facts := _facts(job_view, group, now):
        yield GAP
        yield from (row for fact in facts for row in paragraph(fact, "muted", width, hang=2))


def _failure_rows(job_view: JobView, finding: Finding, cause: Cause | None, board: Board, width: int) -> Rows:
    if job_view.passed_on_retry and job_view.failed_before:
        text = f"Failed in attempt {job_view.failed_before.attempt}; F opens that log."
        yield from paragraph(text, "warning", width)
    if cause and not cause.finding.unread:
        describes_this_job = cause.consequence or cause.job_views[0].key == job_view.key
        finding = cause.finding if describes_this_job else finding
    yield from finding_rows(finding, cause, board, width)


def _missing_annotations(job_view: JobView, board: Board) -> str:
    result = board.fetched.get(AnnotationsOf(job_view.executed_job.id))
    notes = []
    if result and may_be_cut(result.value or ()):
        notes.append("GitHub keeps ten errors and ten warnings of a step; the log has the rest.")
    if result and result.reason:
        notes.append(f"No annotations. {result.reason}")
    return "\n".join(notes)


def _state_in_words(job_view: JobView) -> str:
    job, state = job_view.job, job_view.state
    words = "neutral" if job.conclusion == "neutral" else STATE_NAMES[state]
    if job_view.passed_on_retry:
        words = "passed on retry"
    step = next((each for each in job.steps if each.state is state), None)
    if step and state in (State.FAILED, State.RUNNING) and not job.steps_outdated:
        words += f' in "{step.name}"' if state is State.FAILED else f' "{step.name}"'
    return words


def _state_rows(job_view: JobView, board: Board, now: float, width: int) -> Rows:
    job, late = job_view.job, is_late(job_view, board.fetched, now)
    glyph, role = mark_of(job_view, late=late)
    seconds = queue_seconds(job, now) if job_view.state is State.QUEUED else job_seconds(job, now)
    tail = "" if seconds is None else f" · {duration(seconds)}"
    if job_view.required:
        tail += " · required"
    *first, last = wrap(f"{glyph} {_state_in_words(job_view)}", width, hang=2)
    yield from (Row([(line, role)]) for line in first)
    if len(last) + len(tail) <= width:
        yield Row([(last, role), (tail, "muted")])
    else:
        yield from (Row([(last, role)]), Row([(f"  {tail.removeprefix(' · ')}", "muted")]))
    if job_view.state is State.RUNNING and (usual := typical_duration(job_view, board.fetched)):
        label = f" usually {duration(usual.seconds)}"
        share = (seconds or 0) / max(usual.seconds, 1)
        yield Row([*meter(share, min(20, width - len(label)), role), (label, "muted")])
    if late:
        slow = slowness(job_view, board.fetched, now)
        text = slow_sentence(slow).removeprefix(job.name) if slow else " has been queued for long."
        yield from paragraph(f"It{text}", "warning", width)
    if job_view.notes and not (job.origin is Origin.PLACEHOLDER and job_view.state is State.FAILED):
        yield from paragraph(notes_text(job_view), "", width)
    if job_view.state in (State.EXPECTED, State.QUEUED) and (why := why_not_started(job.name, board)):
        yield from paragraph(f"It has not started: {why}.", "warning", width)
    if job_view.run and job_view.state is State.BLOCKED:
        yield from _approval_rows(job_view.run, width)


def _approval_rows(run: Run, width: int) -> Rows:
    if run.awaits_approval:
        yield from paragraph("Press A to approve the runs.", "accent", width)
    for gate in run.gates or ():
        who = f"approval by {' or '.join(gate.reviewers)}" if gate.reviewers else "its protection rules"
        yield from paragraph(f"The deployment to {gate.environment} waits for {who}.", "", width)
        advice = "Press A to approve it." if gate.can_approve else "You cannot approve it; o opens its page."
        yield from paragraph(advice, "accent", width)


def source_rows(location: Location, board: Board, width: int) -> Rows:
    source = board.fetched.value(SnippetAt(location))
    if source is None:
        return
    yield GAP
    title = cut_middle(f"{source.path}:{source.line}", width)
    yield Row(spread([(title, "accent")], [], width), "source", Selection(location=location))
    numbers = range(source.line - _SOURCE_LINES_AROUND, source.line + _SOURCE_LINES_AROUND + 1)
    shown = {
        number: source.lines[number - source.first_line]
        for number in numbers
        if 0 <= number - source.first_line < len(source.lines)
    }
    margin = min((len(text) - len(text.lstrip()) for text in shown.values() if text.strip()), default=0)
    for number, text in shown.items():
        here = number == source.line
        gutter = f"{number:>{len(str(numbers[-1]))}}{'>' if here else ' '} "
        yield Row(
            [(gutter, "failed" if here else "muted"), (text[margin:], "" if here else "muted")],
            fill="marked" if here else "",
        )


def annotation_rows(annotation: Annotation, width: int, limit: int | None) -> Rows:
    glyph, role = LEVEL_MARKS.get(annotation.level, NOTICE_MARK)
    location = location_of(annotation)
    place = [cut_middle(f"{location.path}:{location.line}", width - 2)] if location else []
    titled = annotation.title and annotation.title not in annotation.message
    message = f"{annotation.title}: {annotation.message}" if titled else annotation.message
    first, *rest = [*place, *wrap(message, width - 2)]
    spans = [(f"{glyph} ", role), (first, "accent" if location else "")]
    yield Row(spans, annotation, Selection(annotation=annotation, location=location))
    yield from (Row([(f"  {line}", "")]) for line in rest[:limit])
    if limit and len(rest) > limit:
        yield Row([(f"  … {plural(len(rest) - limit, 'more line')}", "muted")])


def _annotation_list(annotations: list[Annotation], width: int) -> Rows:
    if annotations:
        yield GAP
    for annotation in annotations:
        yield from annotation_rows(annotation, width, _ANNOTATION_LINES)


def _new_annotations(job_view: JobView, finding: Finding | None, board: Board) -> list[Annotation]:
    """Return the job's annotations, less those that only repeat the excerpt."""
    annotations = annotations_of(job_view, board.snapshot)
    if finding is None:
        return annotations
    ending = job_view.ending.message if job_view.ending else ""
    shown = " ".join(" ".join((ending, *finding.lines)).split())
    useful = (each for each in annotations if not is_generic_annotation(each))
    return [each for each in useful if " ".join(each.message.split()) not in shown]


def _check_output(job: Job, width: int) -> Rows:
    if job.title or job.summary:
        yield GAP
        yield from paragraph(job.title, "strong", width)
        yield from paragraph(without_markup(job.summary), "", width)


def _folded_step_rows(job: Job, now: float, width: int) -> Rows:
    """List the steps, with one line for each stretch that passed or was skipped."""
    for is_green, alike in groupby(job.steps, key=lambda step: step.state in GREEN):
        steps = tuple(alike)
        passed = [step for step in steps if step.state is State.PASSED]
        if not is_green or len(steps) == 1:
            yield from step_rows(replace(job, steps=steps), now, width)
            continue
        counts = {"passed": len(passed), "skipped": len(steps) - len(passed)}
        words = ", ".join(f"{plural(count, 'step')} {state}" for state, count in counts.items() if count)
        glyph, role = STATE_MARKS[State.PASSED if passed else State.SKIPPED]
        seconds = aligned_duration(sum(step_seconds(step, now) or 0 for step in passed) if passed else None)
        yield Row(spread([(f"{glyph} ", role), (words, "muted")], [(seconds, "muted")], width))


def step_rows(job: Job, now: float, width: int, *, slowest_first: bool = False) -> Rows:
    steps = (
        sorted(job.steps, key=lambda step: -(step_seconds(step, now) or 0)) if slowest_first else job.steps
    )
    for step in steps:
        # GitHub can still list a step as running after its job has ended, and its time must not tick on.
        state = State.QUEUED if job.ended and step.state is State.RUNNING else step.state
        glyph, role = STATE_MARKS[state]
        stands_out = state in (State.FAILED, State.RUNNING)
        seconds = aligned_duration(step_seconds(step, now) if state is step.state else None)
        left = [(f"{glyph} ", role), (step.name, role if stands_out else "muted")]
        yield Row(spread(left, [(seconds, "muted")], width))


def _facts(job_view: JobView, group: JobGroup, now: float) -> list[str]:
    job, facts = job_view.job, []
    index = group.positions.get(job_view.key)
    for family in group.families:
        for member in (each for each in family.members if each.index == index):
            axes = zip(family.axes, member.values, strict=True)
            facts.append(", ".join(f"{axis.name} = {value}" for axis, value in axes if axis.name and value))
    queued = queue_seconds(job_view.original or job, now)
    if queued is not None and job_view.state is not State.QUEUED:
        facts.append(f"Queued for {duration(queued)}")
    if job.labels:
        facts.append(f"Runner: {', '.join(job.labels)}")
    if job_view.original and job_view.original.id != job.id:
        facts.append(f"Carried over from attempt {job_view.original.attempt}")
    if job.origin is not Origin.JOB and job.app:
        facts.append(f"Posted by {job.app}")
    return [fact for fact in facts if fact]


def job_list_rows(job_views: tuple[JobView, ...], width: int) -> Rows:
    in_one_run = len({each.key.group for each in job_views}) == 1
    for job_view in job_views[:_JOBS_LISTED]:
        glyph, role = mark_of(job_view)
        first, *rest = wrap(job_view.job.name if in_one_run else job_label(job_view), width - 2)
        yield Row([(f"{glyph} ", role), (first, "")], job_view.key, Selection(job_view=job_view))
        yield from (Row([(f"  {line}", "")]) for line in rest)
    if len(job_views) > _JOBS_LISTED:
        yield Row([(f"  and {len(job_views) - _JOBS_LISTED} more", "muted")])


def cause_rows(cause: Cause, board: Board, width: int) -> Rows:
    rows = finding_rows(cause.finding, cause, board, width)
    yield from islice(rows, 1, None)
    if cause.is_failure and (location := first_location(cause.job_views[0], board)):
        yield from source_rows(location, board, width)
    yield GAP
    yield from job_list_rows(cause.job_views, width)


def broken_test_rows(broken: BrokenTest, board: Board, width: int) -> Rows:
    test, cause = broken.test, board.cause_of.get(broken.job_views[0].key)
    yield from paragraph(test.name, "strong", width)
    if result := cause.judgement.of_tests.get(test.name) if cause else None:
        yield from paragraph(
            blame_sentence(result, board.snapshot),
            blame_label(shown_blame_of(test, cause), board.snapshot)[1],
            width,
        )
    yield from paragraph(failures.message_of(test), "failed", width)
    yield from command_rows(failures.command_of([test]), width)
    if test.path and test.line:
        yield from source_rows(Location(test.path, test.line), board, width)
    yield GAP
    yield from job_list_rows(broken.job_views, width)


def merged_rows(merged: Merged, board: Board, width: int) -> Rows:
    yield from annotation_rows(merged.annotation, width, limit=None)
    if location := location_of(merged.annotation):
        yield from source_rows(location, board, width)
    yield GAP
    yield from job_list_rows(merged.job_views, width)


def group_rows(group: JobGroup, board: Board, now: float, width: int) -> Rows:
    yield from paragraph(group.title, "strong", width)
    marks = count_glyphs(group.job_views, board.fetched, now)
    run = group.run
    if run is None:
        yield Row(marks)
        yield from paragraph(
            "Other apps' checks, commit statuses, and required checks still to come.", "muted", width
        )
        return
    glyph, role = STATE_MARKS[run_state(run)]
    yield Row([(f"{glyph} {run_state(run)}   ", role), *marks])
    yield GAP
    time = totals([run], board.fetched, now)
    facts = [
        run.path,
        f"Branch {run.branch}" if run.branch else "",
        f"{duration(time.wall)} in all, {duration(time.job)} of job time",
    ]
    latest = board.group(group.key)
    if latest and len(versions(board, latest)) > 1:
        facts.append(f"{len(versions(board, latest))} attempts, runs or pushes; a moves between them.")
    if latest in board.queue_groups:
        facts.append("It tests the merge queue's commit, so it does not decide the verdict.")
    elif latest and not latest.deciding:
        why = (
            "is not among the commit's checks"
            if is_unrelated_event(run)
            else "was superseded by a run of all its jobs"
        )
        facts.append(f"This {run.event} run {why}, so it does not decide the verdict.")
    yield from (row for fact in facts for row in paragraph(fact, "muted", width, hang=2))
    yield from _approval_rows(run, width)


def outlook_rows(board: Board, now: float, width: int) -> Rows:
    outlook = forecast(board, now) if board.active else None
    if outlook and outlook.seconds >= 1:
        yield GAP
        text = f"Likely last to finish: {outlook.last_job}, in about {rough_duration(outlook.seconds)}."
        yield from paragraph(text, "muted", width)

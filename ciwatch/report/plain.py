"""The report for people, as plain text."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from rich.cells import cell_len, set_cell_size

from ciwatch.diagnose.finding import Finding
from ciwatch.diagnose.saved import SavedFile
from ciwatch.grid import Density, lay_out
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.text import plural, shorten
from ciwatch.triage.annotations import merge_annotations
from ciwatch.triage.board import Board
from ciwatch.triage.broken_tests import blame_of
from ciwatch.triage.causes import Cause
from ciwatch.triage.forecast import slow_jobs
from ciwatch.triage.next_step import causes_behind_step
from ciwatch.watch.inbox import Inbox
from ciwatch.wording import failures, summary
from ciwatch.wording.blame import blame_label, evidence_links, evidence_sentences
from ciwatch.wording.failures import job_label
from ciwatch.wording.grid import paint, section_of
from ciwatch.wording.inbox import CHANGED_MARK, lines_of, nothing_listed, notices_of, title_of
from ciwatch.wording.marks import LEVEL_MARKS, NOTICE_MARK, mark_of, text_of
from ciwatch.wording.next_step import step_command, step_line

_WIDTH = 100
_TITLE_WIDTH = 36
_JOBS_NAMED = 5
_TESTS_NAMED = 20
_LONGEST_COMMAND = 600
_CAUSES_AT_EXIT = 3
_ANNOTATIONS_SHOWN = 10


def plain_report(board: Board, now: float, *, only_ascii: bool = False) -> str:
    lines = [*_head(board, now)]
    for cause in board.causes:
        lines += ["", *_cause(cause, board, only_ascii)]
    if board.groups:
        sheet = lay_out([section_of(group) for group in board.groups], _WIDTH, Density.FULL)
        lines += ["", *(text_of(paint(line, board.groups, board.fetched, now)) for line in sheet.lines)]
    if len(slow := slow_jobs(board, now)) > 1:
        lines += ["", "Slow", *(f"  {failures.slow_sentence(each)}" for each in slow[:_ANNOTATIONS_SHOWN])]
    in_files = [each for each in merge_annotations(board) if each.annotation.path]
    lines += ["", "Annotations"] if in_files else []
    for each in in_files[:_ANNOTATIONS_SHOWN]:
        annotation = each.annotation
        glyph, _ = LEVEL_MARKS.get(annotation.level, NOTICE_MARK)
        message = shorten(" ".join(annotation.message.split()), 160)
        times = f" (×{each.count})" if each.count > 1 else ""
        lines.append(f"  {glyph} {annotation.path}:{annotation.line or 1} {message}{times}")
    if len(in_files) > _ANNOTATIONS_SHOWN:
        lines.append(f"  and {len(in_files) - _ANNOTATIONS_SHOWN} more; see --json")
    return "\n".join(lines)


def exit_summary_text(board: Board, now: float) -> str:
    """Return the summary that stays in the terminal when the screen has closed."""
    causes = [cause for cause in board.causes if cause.is_failure]
    lines = [
        f"  {blame_label(cause.blame, board.snapshot)[0]}: "
        f"{shorten(failures.brief(cause.finding), _WIDTH - 24)} ({plural(len(cause.job_views), 'job')})"
        for cause in causes[:_CAUSES_AT_EXIT]
    ]
    return "\n".join([*_head(board, now), *lines, summary.subject_url(board.snapshot)])


def plain_inbox(inbox: Inbox) -> str:
    listed = lines_of(inbox)
    name_width = max((len(line.name) for line in listed), default=0)
    title_width = min(max((cell_len(line.title) for line in listed), default=0), _TITLE_WIDTH)
    lines = [title_of(inbox, listed), *(text for text, _ in notices_of(inbox))]
    origin_width = max((len(line.origin) for line in listed), default=0)
    for section, alike in groupby(listed, key=lambda line: line.section):
        lines += ["", section]
        for line in alike:
            title = set_cell_size(shorten(line.title, title_width), title_width)
            marks = line.mark[0] + (CHANGED_MARK if line.has_changed else " ")
            why = shorten(text_of(list(line.why)), 2 * _WIDTH) + line.extent
            lines.append(f"{marks} {line.name:{name_width}}  {title}  {line.origin:{origin_width}}  {why}")
    return "\n".join(lines if listed else [*lines, nothing_listed(inbox)])


def plain_next(board: Board, now: float, *, only_ascii: bool = False) -> str:
    """Return the next step, its command and the causes behind it."""
    command = step_command(board)
    lines = [*_verdict_and_step(board, now), *([f"$ {command}"] if command else [])]
    for cause in causes_behind_step(board):
        lines += ["", *_cause(cause, board, only_ascii)]
    return "\n".join(lines)


def plain_saved(saved: SavedFile, *, only_ascii: bool = False) -> str:
    lines = []
    for finding, jobs in saved.causes:
        lines += ["", f"✗ {failures.brief(finding)}"]
        lines += [f"  {failures.changes_sentence(jobs[0].changes)}"] if jobs[0].changes else []
        lines += _finding_lines(finding, lambda test: "", only_ascii)
        lines += [f"  in {job.name}" for job in jobs if len(saved.jobs) > 1]
    return "\n".join(lines[1:])


def _finding_lines(
    finding: Finding, label_of: Callable[[FailedTest], str], only_ascii: bool
) -> Iterator[str]:
    listed = finding.tests.tests[:_TESTS_NAMED]
    if count := failures.count_sentence(finding.tests):
        yield f"  {count}"
    if not finding.tests_are_from_reports:
        yield from _quoted(finding.lines)
    for test in listed:
        yield shorten(f"  - {label_of(test)}{test.name}  {failures.message_of(test)}", 2 * _WIDTH).rstrip()
    if more := failures.rest_of_tests(finding, len(listed)):
        yield f"  - {more}"
    command = failures.reproduction(finding, only_ascii=only_ascii)
    if command and len(command) <= _LONGEST_COMMAND:
        yield from (f"  $ {line}" for line in command.split("\n")[:_JOBS_NAMED])


def _head(board: Board, now: float) -> Iterator[str]:
    yield from _verdict_and_step(board, now)
    yield from (text for text, _ in summary.notices(board, now))


def _verdict_and_step(board: Board, now: float) -> Iterator[str]:
    subject = board.snapshot.subject
    parts = (
        summary.subject_name(subject),
        summary.subject_title(board.snapshot),
        summary.pull_status(board.snapshot),
    )
    yield "  ".join(filter(None, (*parts, subject.sha[:7])))
    yield text_of(summary.verdict_line(board))
    if line := step_line(board, now):
        yield line


def _cause(cause: Cause, board: Board, only_ascii: bool) -> Iterator[str]:
    def label_of(test: FailedTest) -> str:
        blame = blame_of(test, cause)
        return "" if blame is cause.blame else f"({blame_label(blame, board.snapshot)[0]}) "

    yield f"{mark_of(cause.job_views[0])[0]} {failures.brief(cause.finding)}"
    if cause.is_failure:
        sentences = (
            *evidence_sentences(cause, board.snapshot),
            *(f"See {label}: {url}" for url, label in evidence_links(cause).items()),
            failures.reach_sentence(cause),
            failures.changes_sentence(failures.changes_of(cause)),
            cause.finding.remark,
        )
        yield from (f"  {sentence}" for sentence in sentences if sentence)
        yield from _finding_lines(cause.finding, label_of, only_ascii)
        yield from (
            f"  in {job_label(job_view)}" + (" (required)" if job_view.required else "")
            for job_view in cause.job_views[:_JOBS_NAMED]
        )
        if len(cause.job_views) > _JOBS_NAMED:
            yield f"  and {len(cause.job_views) - _JOBS_NAMED} more"
    else:
        yield "  in " + (
            job_label(cause.job_views[0])
            if len(cause.job_views) == 1
            else plural(len(cause.job_views), "job")
        )
    if url := cause.job_views[0].job.url:
        yield f"  {url}"


def _quoted(lines: Sequence[str]) -> Iterator[str]:
    return (f"  │ {line}".rstrip() for line in lines)

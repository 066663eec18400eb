"""The report for people, as plain text."""

from collections.abc import Iterator, Sequence

from ciwatch.insight.annotations import merge_annotations
from ciwatch.insight.board import Board
from ciwatch.insight.causes import Cause
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.text import plural, shorten
from ciwatch.present import summary
from ciwatch.present.grid import paint, section_of
from ciwatch.present.layout import Density, lay_out
from ciwatch.present.marks import LEVEL_MARKS, NOTICE_MARK, mark_of, text_of
from ciwatch.present.summary import job_label

_WIDTH = 100
_JOBS_NAMED = 5
_CAUSES_AT_EXIT = 3
_ANNOTATIONS_SHOWN = 10


def plain_report(board: Board, now: float) -> str:
    lines = [*_head(board, now)]
    if board.groups:
        sheet = lay_out([section_of(group) for group in board.groups], _WIDTH, Density.FULL)
        lines += ["", *(text_of(paint(line, board.groups, board.details, now)) for line in sheet.lines)]
    for cause in board.causes:
        lines += ["", *_cause(cause, board)]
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
    return _joined(lines)


def parting_summary(board: Board, now: float) -> str:
    """What stays in the terminal when the screen has gone."""
    causes = [cause for cause in board.causes if cause.is_failure]
    lines = [
        f"  {shorten(cause.finding.headline, _WIDTH - 14)} ({plural(len(cause.cells), 'job')})"
        for cause in causes[:_CAUSES_AT_EXIT]
    ]
    return "\n".join([*_head(board, now), *lines, summary.subject_url(board.snapshot)])


def plain_excerpt(excerpt: Excerpt) -> str:
    return _joined([f"✗ {excerpt.headline}", *_quoted(excerpt.lines)])


def _joined(lines: Sequence[str]) -> str:
    # Inside a workflow, the runner would obey such a marker anywhere in a line.
    return "\n".join(lines).replace("##[", "## [")


def _head(board: Board, now: float) -> Iterator[str]:
    subject = board.snapshot.subject
    parts = (
        summary.subject_name(subject),
        summary.subject_title(board.snapshot),
        summary.pull_status(subject),
    )
    yield "  ".join(filter(None, (*parts, subject.sha[:7])))
    yield text_of(summary.verdict_line(board))
    yield from (text for text, _ in summary.notices(board, now))


def _cause(cause: Cause, board: Board) -> Iterator[str]:
    yield f"{mark_of(cause.cells[0])[0]} {cause.finding.headline}"
    if cause.is_failure:
        sentences = (
            summary.reach_sentence(cause),
            summary.base_sentence(cause, board.snapshot),
            cause.finding.remark,
        )
        if any(sentences):
            yield "  " + " ".join(filter(None, sentences))
        yield from _quoted(cause.finding.lines)
        yield from (
            f"  in {job_label(cell)}" + (" (required)" if cell.required else "")
            for cell in cause.cells[:_JOBS_NAMED]
        )
        if len(cause.cells) > _JOBS_NAMED:
            yield f"  and {len(cause.cells) - _JOBS_NAMED} more"
    else:
        yield "  in " + (
            job_label(cause.cells[0]) if len(cause.cells) == 1 else plural(len(cause.cells), "job")
        )
    if url := cause.cells[0].job.url:
        yield f"  {url}"


def _quoted(lines: Sequence[str]) -> Iterator[str]:
    # The bar also keeps a line that begins with "::" from being a command to an Actions runner.
    return (f"  │ {line}".rstrip() for line in lines)

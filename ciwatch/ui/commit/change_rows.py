"""Rows that describe a pull request: its summary, its reviews and conversations, and a file's patch."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Never

from rich.cells import cell_len, chop_cells

from ciwatch.model.diff import numbered_lines
from ciwatch.model.pull_details import Conversation, FilePatch, Reviewer
from ciwatch.model.requests import ConversationsOf, DetailsOf
from ciwatch.model.runs import Annotation
from ciwatch.model.text import clean, plural, without_markup
from ciwatch.triage.board import Board
from ciwatch.ui.commit.syntax import highlighted
from ciwatch.ui.lines import wrap
from ciwatch.ui.widgets.rows import GAP, Row, paragraph
from ciwatch.wording.marks import LEVEL_MARKS, NOTICE_MARK, Span

TextRows = Iterator[Row[Never]]

# The level of a note that stands for a review conversation.
CONVERSATION = "conversation"
_CONVERSATION_MARK = ("◆", "warning")
_CONVERSATIONS_IN_SUMMARY = 3
_NOTE_LINES = 8
# Colouring takes about a second for this many characters of some languages.
_LONGEST_COLOURED = 100_000
_REVIEWS = {
    "approved": ("✓", "passed", "approved"),
    "changes_requested": ("✗", "failed", "requested changes"),
    "commented": ("·", "muted", "commented"),
    "dismissed": ("–", "muted", "had a review dismissed"),
}
_SIGNS = {"+": ("passed", "added"), "-": ("failed", "removed")}


def summary_rows(board: Board, width: int) -> TextRows:
    """Describe the whole pull request, for the detail pane of the Jobs tab."""
    pull = board.snapshot.subject.pull
    assert pull, "only a pull request has a summary"
    yield Row([(f"#{pull.number} · press 5 for its files", "strong")])
    yield Row(origin_spans(board))
    yield from (Row(reviewer_spans(each, board)) for each in reviewers_of(board))
    conversations = board.fetched.value(ConversationsOf(pull.number)) or ()
    yield from (Row(conversation_spans(each)) for each in conversations[:_CONVERSATIONS_IN_SUMMARY])
    if more := len(conversations[_CONVERSATIONS_IN_SUMMARY:]):
        yield Row([(f"  and {plural(more, 'more unresolved conversation')}", "muted")])
    yield from unread_rows(board, width)
    yield GAP
    yield from description_rows(board, width)


def origin_spans(board: Board) -> list[Span]:
    """Return who wants to merge how much into which branch."""
    pull = board.snapshot.subject.pull
    assert pull
    spans = [(pull.author or "A deleted user", "strong"), (f" → {pull.base_branch}", "")]
    if details := board.fetched.value(DetailsOf(pull.number)):
        spans += [
            (f" · {plural(details.files, 'file')} ", ""),
            *size_spans(details.additions, details.deletions),
        ]
    is_fork = pull.head_repository != pull.base_repository
    source = f"the fork {pull.head_repository or 'that was deleted'}" if is_fork else pull.branch
    return [*spans, (f" · from {source}", "muted")]


def size_spans(additions: int, deletions: int) -> list[Span]:
    return [
        (f"+{additions:,}", "passed" if additions else "muted"),
        (f" -{deletions:,}", "failed" if deletions else "muted"),
    ]


def reviewers_of(board: Board) -> tuple[Reviewer, ...]:
    pull = board.snapshot.subject.pull
    details = board.fetched.value(DetailsOf(pull.number)) if pull else None
    return (details.reviewers if details else None) or ()


def reviewer_spans(reviewer: Reviewer, board: Board) -> list[Span]:
    glyph, role, words = _REVIEWS.get(reviewer.state, ("○", "muted", "is asked to review"))
    if reviewer.state and reviewer.sha and reviewer.sha != board.snapshot.subject.sha:
        words += f" at an earlier commit ({reviewer.sha[:7]})"
    if reviewer.state and reviewer.is_asked:
        words += ", and is asked again"
    return [(f"{glyph} ", role), (reviewer.name or "A deleted user", ""), (f" {words}", "muted")]


def conversation_spans(conversation: Conversation) -> list[Span]:
    first = conversation.comments[0]
    place = conversation.place.rpartition("/")[2]
    return [
        _CONVERSATION_MARK,
        (f" {place}", "accent"),
        (f" {first.author}: ", "muted"),
        (clean(first.text), ""),
    ]


def unread_rows(board: Board, width: int) -> TextRows:
    """Say which parts of the summary could not be read, so that they do not seem to be empty."""
    pull = board.snapshot.subject.pull
    assert pull
    details, conversations = (
        board.fetched.value(DetailsOf(pull.number)),
        board.fetched.get(ConversationsOf(pull.number)),
    )
    if board.snapshot.rate_limit.anonymous:
        yield from paragraph("Reviews and conversations need a token.", "muted", width)
        return
    if details and details.reviewers is None:
        yield from paragraph("The reviews could not be read.", "warning", width)
    if conversations and conversations.error:
        yield from paragraph(f"The conversations could not be read. {conversations.reason}", "warning", width)


def description_rows(board: Board, width: int) -> TextRows:
    pull = board.snapshot.subject.pull
    result = board.fetched.get(DetailsOf(pull.number)) if pull else None
    if result and result.value:
        text = without_markup(result.value.description)
        yield from paragraph(text or "There is no description.", "" if text else "muted", width)
    elif result and result.reason:
        yield from paragraph(result.reason, "warning", width)
    else:
        yield Row([("Loading…", "muted")])


def conversation_rows(conversation: Conversation, width: int) -> TextRows:
    yield from paragraph(
        conversation.place + ("" if conversation.line else " (no current line)"), "strong", width
    )
    for comment in conversation.comments:
        yield Row([(f"{comment.author or 'A deleted user'}:", "accent")])
        yield from paragraph(comment.text, "", width)
        yield GAP
    if conversation.unread_comments:
        yield Row(
            [(f"and {plural(conversation.unread_comments, 'more comment')}; o opens the page", "muted")]
        )


def note_rows(note: Annotation, width: int, *, with_line: bool = False) -> TextRows:
    glyph, role = {**LEVEL_MARKS, CONVERSATION: _CONVERSATION_MARK}.get(note.level, NOTICE_MARK)
    parts = (
        f"line {note.line}" if with_line and note.line else "",
        "" if note.title in note.message else note.title,
        note.message,
    )
    first, *rest = wrap(": ".join(filter(None, parts)), width - 2)
    yield Row([(f"{glyph} {first}", role)])
    yield from (Row([(f"  {line}", role)]) for line in rest[:_NOTE_LINES])
    if rest[_NOTE_LINES:]:
        yield Row([(f"  … {plural(len(rest) - _NOTE_LINES, 'more line')}", "muted")])


def why_no_patch(file: FilePatch) -> str:
    if file.additions or file.deletions:
        return "GitHub leaves out a patch of this size; o opens it in the browser."
    if file.previous_path:
        return "GitHub gives no patch: it was only moved, or is a binary file."
    return "GitHub gives no patch: it is binary, empty or too large, or only its mode has changed."


def patch_rows(file: FilePatch, notes: Sequence[Annotation], width: int) -> Iterator[Row[int]]:
    """Return a patch with its notes below their lines. A row's key is its position, and its item its line."""
    lines = list(numbered_lines(file.patch)) if file.patch else []
    by_line: dict[int | None, list[Annotation]] = defaultdict(list)
    numbers = {number for number, _ in lines if number}
    for note in notes:
        if note.line in numbers:
            by_line[note.line].append(note)
        else:
            yield from note_rows(note, width, with_line=True)
    if not lines:
        yield from paragraph(why_no_patch(file), "muted", width)
    digits = len(str(max(numbers, default=0)))
    code = tuple(text[1:].expandtabs(4) if not text.startswith(("@@", "\\")) else "" for _, text in lines)
    coloured = highlighted(file.path if len(file.patch) <= _LONGEST_COLOURED else "", code)
    for position, (number, text) in enumerate(lines):
        if text.startswith(("@@", "\\")):
            yield Row([(text.expandtabs(4), "accent" if text[0] == "@" else "muted")], position)
            continue
        role, fill = _SIGNS.get(text[:1], ("", ""))
        gutter = [(f"{number or '':>{digits}} ", "muted"), (f"{text[:1]:1} ", role)]
        room = max(width - digits - 3, 8)
        # A long line is wrapped, since what is cut off would go unreviewed.
        first, *rest = chop_cells(code[position], room) if cell_len(code[position]) > room else [""]
        yield Row([*gutter, *([(first, "")] if rest else coloured[position])], position, number, fill)
        yield from (Row([(" " * (digits + 3), ""), (part, "")], fill=fill) for part in rest)
        for note in by_line.get(number, ()):
            yield from note_rows(note, width)

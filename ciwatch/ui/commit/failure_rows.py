"""Rows that describe a failure: its blame, its tests, its lines of the log and its command."""

from collections.abc import Iterator
from functools import lru_cache, partial

from ciwatch.blame.reasons import ReasonKind
from ciwatch.diagnose.endings import EndingKind
from ciwatch.diagnose.finding import Finding
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.text import shorten
from ciwatch.triage.board import Board
from ciwatch.triage.broken_tests import blame_of, shown_blame_of
from ciwatch.triage.causes import Cause
from ciwatch.ui.commit.selection import Selection
from ciwatch.ui.lines import cut, wrap
from ciwatch.ui.widgets.failed_test import spans_of_test
from ciwatch.ui.widgets.rows import GAP, Row, paragraph
from ciwatch.wording import failures
from ciwatch.wording.blame import blame_label, evidence_links, evidence_sentences, history_strip

Rows = Iterator[Row[Selection]]

# The Problems tab has them all.
_TESTS_LISTED = 8
_COMMAND_LINES = 3
_MESSAGE_COMPARED = 40
_LINES_IN_SIGHT = 3
_ONE_LINE_TESTS_FROM = 76


def finding_rows(finding: Finding, cause: Cause | None, board: Board, width: int) -> Rows:
    yield GAP
    if cause and cause.is_failure:
        yield from blame_rows(cause, board, width)
    if finding.loading and not finding.lines:
        yield Row([("Reading the log…" if finding.kind is EndingKind.ERROR else "Finding out why…", "muted")])
        return
    has_list = len(finding.tests.tests) + finding.tests.unnamed > 1 or finding.tests_are_from_reports
    if has_list:
        yield from _test_rows(finding, cause, board, width)
    count = failures.count_sentence(finding.tests)
    yield from paragraph(count, "muted", width)
    if has_list or count:
        yield GAP
    if not finding.tests_are_from_reports:
        yield from _excerpt_rows(finding, width, is_listed=bool(cause and cause.is_failure))
    yield from paragraph(finding.remark, "muted", width)
    if finding.kind is EndingKind.SUPERSEDED:
        yield from paragraph("Press u to go to the run that replaced it.", "accent", width)
    # Compiling the runners' table would delay a warm start's first screen.
    if not board.snapshot.remembered_at:
        yield from command_rows(_command(tuple(finding.tests.failed.values())[:50], finding.script), width)
    if cause and cause.is_failure:
        yield from _background_rows(cause, board, width)


@lru_cache(maxsize=16)
def _command(tests: tuple[FailedTest, ...], script: str) -> str:
    """Return the command that reproduces a failure. Only its start is shown, so the first tests will do."""
    return (failures.command_of(tests) if tests else None) or script


def command_rows(command: str | None, width: int) -> Rows:
    lines = wrap(f"$ {shorten(command, _COMMAND_LINES * width)}", width, hang=2) if command else []
    yield from (Row([(line, "muted")], is_command=True) for line in lines[:_COMMAND_LINES])


def blame_rows(cause: Cause, board: Board, width: int) -> Rows:
    first, *_ = evidence_sentences(cause, board.snapshot)
    role = blame_label(cause.shown_blame, board.snapshot)[1].removesuffix(" strong")
    yield from paragraph(first, role, width)
    if cause.judgement.worst.reason.kind is ReasonKind.NOT_FETCHED and not cause.is_being_judged:
        yield from paragraph("Press b to compare now.", "muted", width)
    yield from paragraph(failures.reach_sentence(cause), "", width)


def _background_rows(cause: Cause, board: Board, width: int) -> Rows:
    pull, history = board.snapshot.subject.pull, cause.history
    sentences = [
        *evidence_sentences(cause, board.snapshot)[1:],
        failures.changes_sentence(failures.changes_of(cause)),
    ]
    if history or any(sentences):
        yield GAP
    if pull and history:
        branch = (f"{cut(pull.base_branch, 14)} ", "muted")
        yield Row([branch, *history_strip(history), ("  H for its history", "muted")])
    yield from (row for sentence in sentences for row in paragraph(sentence, "muted", width))
    for url, label in evidence_links(cause).items():
        yield Row([("Evidence: ", "muted"), (cut(label, width - 10), "accent")], url, Selection(url=url))


def _test_rows(finding: Finding, cause: Cause | None, board: Board, width: int) -> Rows:
    tests = finding.tests.tests
    listed = sorted(tests[:1000], key=lambda test: blame_of(test, cause).rank)[:_TESTS_LISTED]
    labels = [blame_label(shown_blame_of(test, cause), board.snapshot) for test in listed]
    label_width = max(len(text) for text, _ in labels) + 1 if len(set(labels)) > 1 else 0
    is_wide = width >= _ONE_LINE_TESTS_FROM
    room = (width - label_width) // 2 if is_wide else width - label_width
    name_width = min(room, max((len(failures.name_of(test, room)) for test in listed), default=0))
    for test, label in zip(listed, labels, strict=True):
        spans = partial(spans_of_test, test, label, label_width, name_width, with_message=is_wide)
        yield Row(spans, test.name, Selection(test=test))
        if not is_wide and (message := failures.message_of(test)):
            yield Row([(f"{'':{label_width}}  {message}", "muted")])
    if more := failures.rest_of_tests(finding, len(listed)):
        where = "; Problems has the list" if finding.tests.unnamed else "; Problems lists them"
        yield from paragraph(more + where if len(tests) > len(listed) else more, "muted", width)


def _excerpt_rows(finding: Finding, width: int, *, is_listed: bool) -> Rows:
    """Yield the excerpt with its message marked, and before it what would otherwise be out of sight."""
    headline = " ".join(finding.headline.split())
    message = (headline.partition(": ")[2] if finding.tests.failed else "") or headline
    marked = [line for line in finding.lines if _holds(" ".join(line.split()), message)]
    if not marked or finding.lines.index(marked[0]) > _LINES_IN_SIGHT or finding.kind is not EndingKind.ERROR:
        is_red = finding.kind in (EndingKind.ERROR, EndingKind.TIMEOUT, EndingKind.RUNNER)
        # A list of causes has the start of the headline already.
        yield from paragraph(message if is_listed else headline, "failed strong" if is_red else "", width)
    for line in finding.lines:
        role = "failed" if line in marked else ""
        yield from (Row([("│ ", "faint"), (part, role)]) for part in wrap(line, width - 2, hang=2))


def _holds(line: str, message: str) -> bool:
    return message[:_MESSAGE_COMPARED] in line or (len(line) > 12 and line in message)

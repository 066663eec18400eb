"""A summary to paste into a review. All text from GitHub goes inside code, where it can do nothing."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote

from ciwatch.insight.board import Board
from ciwatch.insight.causes import Cause
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.text import plural
from ciwatch.present import summary
from ciwatch.present.marks import text_of
from ciwatch.present.summary import job_label

_JOBS_LINKED = 5
_CAUSES_SHOWN = 20


def markdown_report(board: Board, now: float, causes: Sequence[Cause] | None = None) -> str:
    snapshot = board.snapshot
    subject = _link(summary.subject_name(snapshot.subject), summary.subject_url(snapshot))
    verdict, *counts = summary.verdict_line(board)
    blocks = [f"**{verdict[0]}**{text_of(counts)}", f"{subject} at {_code(snapshot.subject.sha[:7])}"]
    blocks += [f"> {_code(text)}" for text, role in summary.notices(board, now) if role != "muted"]
    causes = board.causes if causes is None else causes
    for cause in causes[:_CAUSES_SHOWN]:
        blocks += _cause(cause, board)
    if len(causes) > _CAUSES_SHOWN:
        blocks.append(f"And {plural(len(causes) - _CAUSES_SHOWN, 'more cause')}.")
    return "\n\n".join(blocks)


def _cause(cause: Cause, board: Board) -> Iterator[str]:
    yield f"### {_code(cause.finding.headline)}"
    facts = [plural(len(cause.cells), "job") + (f": {_code(cause.pattern)}." if cause.pattern else ".")]
    facts.append(summary.base_sentence(cause, board.snapshot, quote=_code))
    yield " ".join(facts).strip()
    if cause.is_failure and cause.finding.lines:
        yield _fenced(cause.finding.lines)
    links = [f"- {_link(job_label(cell), cell.job.url)}" for cell in cause.cells[:_JOBS_LINKED]]
    more = len(cause.cells) - _JOBS_LINKED
    yield "\n".join([*links, f"- and {more} more"] if more > 0 else links)


def markdown_excerpt(excerpt: Excerpt) -> str:
    return f"### {_code(excerpt.headline)}\n\n{_fenced(excerpt.lines)}"


def _fenced(lines: Sequence[str]) -> str:
    text = "\n".join(lines)
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}text\n{text}\n{fence}"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)


def _code(text: str) -> str:
    ticks = "`" * (_longest_backticks(text) + 1)
    padding = " " if "`" in text else ""
    return f"{ticks}{padding}{text.strip() or '…'}{padding}{ticks}"


def _link(text: str, url: str) -> str:
    return f"[{_code(text)}]({quote(url, safe=':/?&=#%+,~')})" if url else _code(text)

"""A summary to paste into a review. All text from GitHub goes inside code, where it can do nothing."""

import re
from collections.abc import Sequence
from itertools import groupby
from urllib.parse import quote

from ciwatch.blame.reasons import Blame
from ciwatch.diagnose.finding import Finding
from ciwatch.diagnose.saved import SavedFile
from ciwatch.model.text import plural, shorten, to_ascii
from ciwatch.model.values import Value
from ciwatch.triage.board import Board
from ciwatch.triage.causes import Cause
from ciwatch.triage.next_step import Action, causes_behind_step, next_step
from ciwatch.watch.inbox import Inbox
from ciwatch.wording import failures, summary
from ciwatch.wording.blame import blame_label, evidence_links, evidence_sentences
from ciwatch.wording.inbox import lines_of, notices_of, title_of
from ciwatch.wording.marks import text_of
from ciwatch.wording.merging import merge_words
from ciwatch.wording.next_step import step_command, step_lead, step_text

_JOBS_LINKED = 5
_CAUSES_UP_FRONT = 5
_CAUSES_SHOWN = 12
_TESTS_NAMED = 10
_LONGEST_COMMAND = 1000


class Quoter(Value):
    """Puts untrusted text inside code. It converts to ASCII first, since that can join backticks."""

    only_ascii: bool

    def code(self, text: str) -> str:
        text = self._converted(text).strip() or self._converted("…")
        ticks = "`" * (_longest_backticks(text) + 1)
        padding = " " if "`" in text else ""
        return f"{ticks}{padding}{text}{padding}{ticks}"

    def link(self, text: str, url: str) -> str:
        return f"[{self.code(text)}]({quote(url, safe=':/?&=#%+,~')})" if url else self.code(text)

    def fenced(self, lines: Sequence[str], language: str = "text") -> str:
        text = self._converted("\n".join(lines))
        fence = "`" * max(3, _longest_backticks(text) + 1)
        return f"{fence}{language}\n{text}\n{fence}"

    def _converted(self, text: str) -> str:
        return to_ascii(text) if self.only_ascii else text


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)


def markdown_report(board: Board, now: float, *, only_ascii: bool = False) -> str:
    """Return a report of some 15 lines, with the rest folded away."""
    quoter = Quoter(only_ascii)
    snapshot, causes = board.snapshot, [cause for cause in board.causes if not cause.consequence]
    subject = quoter.link(summary.subject_name(snapshot.subject), summary.subject_url(snapshot))
    verdict, *counts = summary.verdict_line(board)
    notices = [f"> {quoter.code(text)}" for text, role in summary.notices(board, now) if role != "muted"]
    items = [_item(cause, board, quoter) for cause in causes[:_CAUSES_UP_FRONT]]
    if len(causes) > _CAUSES_UP_FRONT:
        items.append(f"- and {plural(len(causes) - _CAUSES_UP_FRONT, 'more cause')}")
    # The last of the counts may name a branch.
    counts = [
        (quoter.code(text), role) if (text, role) == merge_words(board) else (text, role)
        for text, role in counts
    ]
    blocks = [f"**{verdict[0]}**{text_of(counts)} · {subject} at {quoter.code(snapshot.subject.sha[:7])}"]
    blocks += _step_blocks(board, now, quoter)
    # What qualifies the verdict is never folded away.
    blocks += filter(None, ("\n".join(items), "\\\n".join(notices)))
    folded = [markdown_cause(cause, board, only_ascii=only_ascii) for cause in causes[:_CAUSES_SHOWN]]
    if folded:
        blocks += ["<details><summary>Tests, excerpts and evidence</summary>", *folded, "</details>"]
    return "\n\n".join(blocks)


def _step_blocks(board: Board, now: float, quoter: Quoter) -> list[str]:
    step = next_step(board)
    return [] if step.action is Action.NONE else [step_lead(step) + quoter.code(step_text(board, now))]


def markdown_next(board: Board, now: float, *, only_ascii: bool = False) -> str:
    """Return the next step, its command and the causes behind it."""
    quoter, command = Quoter(only_ascii), step_command(board)
    subject = quoter.link(summary.subject_name(board.snapshot.subject), summary.subject_url(board.snapshot))
    causes = causes_behind_step(board)[:_CAUSES_SHOWN]
    verdict, _ = summary.verdict_line(board)[0]
    blocks = [
        f"**{verdict}** · {subject} at {quoter.code(board.snapshot.subject.sha[:7])}",
        *_step_blocks(board, now, quoter),
        *([quoter.fenced([command], "sh")] if command else []),
        *(markdown_cause(cause, board, only_ascii=only_ascii) for cause in causes),
    ]
    return "\n\n".join(blocks)


def _item(cause: Cause, board: Board, quoter: Quoter) -> str:
    label = blame_label(cause.blame, board.snapshot)[0]
    blame = f"**{quoter.code(label) if cause.blame is Blame.BASE else label}** " if cause.is_failure else ""
    where = quoter.link(failures.reach(cause.job_views, board), cause.job_views[0].job.url)
    return f"- {blame}{quoter.code(shorten(failures.brief(cause.finding), 120))} in {where}"


def markdown_cause(cause: Cause, board: Board, *, only_ascii: bool = False) -> str:
    quoter = Quoter(only_ascii)
    facts = (
        *evidence_sentences(cause, board.snapshot),
        failures.changes_sentence(failures.changes_of(cause)),
    )
    blocks = [
        f"### {quoter.code(failures.brief(cause.finding))}",
        " ".join(map(quoter.code, filter(None, facts))),
    ]
    cited = [quoter.link(label, url) for url, label in evidence_links(cause).items()]
    blocks += [f"See {', '.join(cited)}"] if cited else []
    blocks += _finding_blocks(cause.finding, quoter) if cause.is_failure else []
    links = [quoter.link(failures.job_label(each), each.job.url) for each in cause.job_views[:_JOBS_LINKED]]
    more = len(cause.job_views) - _JOBS_LINKED
    blocks.append(f"In {', '.join(links)}" + (f" and {more:,} more" if more > 0 else ""))
    return "\n\n".join(filter(None, blocks))


def _finding_blocks(finding: Finding, quoter: Quoter) -> list[str]:
    listed = finding.tests.tests[:_TESTS_NAMED]
    tests = [f"- {quoter.code(test.name)} {quoter.code(failures.message_of(test))}" for test in listed]
    tests += [f"- {more}"] if (more := failures.rest_of_tests(finding, len(listed))) else []
    command = failures.reproduction(finding, only_ascii=quoter.only_ascii) or ""
    return [
        failures.count_sentence(finding.tests),
        quoter.fenced(finding.lines) if finding.lines and not finding.tests_are_from_reports else "",
        "\n".join(tests),
        quoter.fenced([command], "sh") if 0 < len(command) <= _LONGEST_COMMAND else "",
    ]


def markdown_inbox(inbox: Inbox, *, only_ascii: bool = False) -> str:
    quoter = Quoter(only_ascii)
    listed = lines_of(inbox)
    blocks = [
        f"**{quoter.code(title_of(inbox, listed))}**",
        *(f"> {quoter.code(text)}" for text, _ in notices_of(inbox)),
    ]
    for section, alike in groupby(listed, key=lambda line: line.section):
        items = (
            f"- {line.mark[0]} {quoter.link(line.name, line.entry.listed.facts.pull.url)} "
            f"{quoter.code(line.title)} by {quoter.code(line.origin)}: {quoter.code(line.why_text)}"
            for line in alike
        )
        blocks += [f"### {section}", "\n".join(items)]
    return "\n\n".join(blocks)


def markdown_saved(saved: SavedFile, *, only_ascii: bool = False) -> str:
    quoter = Quoter(only_ascii)
    blocks = []
    for finding, jobs in saved.causes:
        changes = failures.changes_sentence(jobs[0].changes)
        blocks += [
            f"### {quoter.code(failures.brief(finding))}",
            changes and quoter.code(changes),
            *_finding_blocks(finding, quoter),
        ]
        blocks += [f"In {', '.join(quoter.code(job.name) for job in jobs)}"] if len(saved.jobs) > 1 else []
    return "\n\n".join(filter(None, blocks))

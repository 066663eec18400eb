"""The inbox's order and words, the same on the screen and in reports."""

from ciwatch.blame.reasons import Blame
from ciwatch.checks.confirmation import unconfirmed_sources
from ciwatch.github.pulls import Role
from ciwatch.model.state import ENDED, Verdict
from ciwatch.model.values import Value, replace
from ciwatch.triage.blockers import BlockerKind, blockers
from ciwatch.triage.board import Board
from ciwatch.triage.forecast import forecast
from ciwatch.triage.merging import MergeState, Obstacle
from ciwatch.watch.inbox import Inbox
from ciwatch.watch.inbox_row import InboxEntry
from ciwatch.wording import failures, summary
from ciwatch.wording.blame import blame_label
from ciwatch.wording.marks import VERDICT_MARKS, Span, ago, rough_duration, text_of
from ciwatch.wording.merging import merge_words, queue_failure

SECTIONS = {Role.AUTHOR: "Yours", Role.REVIEWER: "To review", Role.OTHER: "Others"}
_FOR_THE_AUTHOR = (MergeState.READY, MergeState.CONFLICT, MergeState.BEHIND, MergeState.EJECTED)
_BLOCKERS = {
    BlockerKind.APPROVAL: "its runs need approval",
    BlockerKind.DEPLOYMENT: "a deployment needs approval",
    BlockerKind.CHECK: "a check asks for action",
    BlockerKind.CONFLICT: "a conflict keeps its checks from starting",
}


class InboxLine(Value):
    """One row of the inbox, in words."""

    entry: InboxEntry
    mark: Span
    name: str
    why: tuple[Span, ...]
    needs_you: bool

    @property
    def title(self) -> str:
        return self.entry.listed.facts.pull.title

    @property
    def why_text(self) -> str:
        return "".join(text for text, _ in self.why)


def lines_of(inbox: Inbox) -> list[InboxLine]:
    """Return the rows by section, and in each what needs the user first."""
    now = inbox.session.now()
    return sorted((_line(entry, inbox, now) for entry in inbox.entries()), key=_rank)


def title_of(inbox: Inbox, lines: list[InboxLine]) -> str:
    count = sum(line.needs_you for line in lines)
    name = f"Pull requests of {inbox.repository.full_name}" if inbox.repository else "Inbox"
    return (
        f"{name} · {count or 'none'} need{'s' if count == 1 else ''} you"
        if inbox.has_polled_all or count
        else name
    )


def notices_of(inbox: Inbox) -> list[Span]:
    """Return what applies to the whole list: that it is stale, or what it lacks."""
    age = inbox.session.now() - (inbox.checked_at or 0)
    if inbox.is_remembered and not inbox.error:
        return [(summary.remembered(age), "warning")]
    notices = [(text, "warning") for text in inbox.notices]
    if inbox.error:
        return [(f"Stale, last listed {ago(age)}. {inbox.error}", "failed"), *notices]
    if error := next((entry.error for entry in inbox.entries() if entry.is_stale), ""):
        return [(f"Some rows are stale. {error}", "failed"), *notices]
    return notices


def _line(entry: InboxEntry, inbox: Inbox, now: float) -> InboxLine:
    repository, number = entry.listed.key
    mark = VERDICT_MARKS[entry.verdict] if entry.board else ("?" if entry.error else " ", "warning")
    name = f"#{number}" if inbox.repository else f"{repository} #{number}"
    why = _why(entry, now)
    if entry.is_stale:
        # The notice above the rows gives the error, once.
        before = text_of(_why(replace(entry, error=""), now)) if entry.board else "not confirmed"
        mark, why = (mark[0], "muted"), [(f"stale: {' '.join(before.split())}", "muted")]
    return InboxLine(entry, mark, name, tuple(why), _needs_you(entry))


def _needs_you(entry: InboxEntry) -> bool:
    merge = entry.board.merging if entry.board else None
    if entry.listed.role is Role.REVIEWER:
        return not entry.listed.facts.pull.draft and entry.verdict in (Verdict.PASSED, Verdict.BLOCKED)
    if entry.listed.role is not Role.AUTHOR or merge is None:
        return False
    is_stopped = entry.verdict not in (Verdict.PASSED, Verdict.PENDING)
    return is_stopped or merge.state in _FOR_THE_AUTHOR or Obstacle.CHANGES_REQUESTED in merge.obstacles


def _rank(line: InboxLine) -> tuple[int, bool, bool, int, float, tuple[str, int]]:
    listed, board = line.entry.listed, line.entry.board
    blame = board.causes[0].blame if board and board.causes else Blame.UNKNOWN
    is_red = line.entry.verdict is Verdict.FAILED
    return (
        list(SECTIONS).index(listed.role),
        not line.needs_you,
        not is_red,
        blame.rank,
        -listed.updated_at,
        listed.key,
    )


def _why(entry: InboxEntry, now: float) -> list[Span]:
    board = entry.board
    if board and board.verdict is Verdict.FAILED and board.causes:
        cause = board.causes[0]
        label, role = (
            ("…", "muted") if cause.judgement.worst.loading else blame_label(cause.blame, board.snapshot)
        )
        return [(f"{label:7}  ", role), (failures.brief(cause.finding), "")]
    if (old := entry.remembered) and not entry.error:
        return [(f"unconfirmed: {text_of(summary.verdict_line(old)[2:])}", "muted")]
    if board is None or entry.error:
        return [(entry.error or "checking…", "warning" if entry.error else "muted")]
    if failure := queue_failure(board):
        return [("queue    ", "failed strong"), (failure, "")]
    if board.active:
        return [(_progress(board, now), "muted")]
    if board.verdict is Verdict.PASSED:
        merge = merge_words(board)
        is_waiting = entry.listed.role is Role.REVIEWER and not entry.listed.facts.pull.draft
        if is_waiting and board.merging and board.merging.state is not MergeState.QUEUED:
            return [
                ("needs your review", "warning"),
                (
                    f" · updated {ago(now - entry.listed.updated_at)}" if entry.listed.updated_at else "",
                    "muted",
                ),
            ]
        return [merge or ("passed", "muted")]
    return [(_why_stopped(board), "warning")]


def _progress(board: Board, now: float) -> str:
    done = sum(count for state, count in board.counts.items() if state in ENDED)
    outlook = forecast(board, now)
    text = f"{done:,} of {board.counts.total():,}"
    if outlook and outlook.seconds >= 1:
        text += f" · {'at least' if outlook.partial else 'about'} {rough_duration(outlook.seconds)} left"
    return text


def _why_stopped(board: Board) -> str:
    if board.verdict is Verdict.BLOCKED and (found := blockers(board)):
        return _BLOCKERS[found[0].kind]
    if board.verdict is Verdict.CANCELLED and board.causes:
        return board.causes[0].finding.headline
    if board.unreported:
        return f"required, and not reported: {', '.join(board.unreported)}"
    if unreadable := unconfirmed_sources(board.snapshot):
        return f"not confirmed: this token may not read {' or '.join(sorted(unreadable))}"
    return "not confirmed" if board.counts else "no checks have reported"

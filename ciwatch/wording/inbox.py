"""The inbox's order and words, the same on the screen and in reports."""

from ciwatch.blame.reasons import Blame
from ciwatch.github.pulls import Role
from ciwatch.model.state import State, Verdict
from ciwatch.model.text import plural
from ciwatch.model.values import Value, replace
from ciwatch.triage.causes import Cause
from ciwatch.triage.merging import Obstacle
from ciwatch.triage.next_step import Action, Situation, Who
from ciwatch.watch.inbox import Inbox, Place
from ciwatch.watch.inbox_row import InboxEntry
from ciwatch.wording import failures, summary
from ciwatch.wording.blame import blame_label
from ciwatch.wording.marks import VERDICT_MARKS, Span, ago, text_of
from ciwatch.wording.merging import queue_failure
from ciwatch.wording.next_step import progress, remarks_of, step_as_news, step_role

_YOUR_MOVE = "Your move"
_SECTIONS = {
    Who.AUTHOR: "The author's move",
    Who.REVIEWER: "A reviewer's move",
    Who.MAINTAINER: "A maintainer's move",
    None: "Waiting",
}
_WITHOUT_A_TICK = (Obstacle.CONFLICT, Obstacle.BASE_CHANGED, Obstacle.SKIPPED_FOR_DRAFT)
CHANGED_MARK = "•"


class InboxLine(Value):
    """One row of the inbox, in words."""

    entry: InboxEntry
    mark: Span
    name: str
    why: tuple[Span, ...]
    # How many jobs have failed and how many further causes there are, where that is more than one job.
    extent: str
    # Its commit, verdict or next action has changed since the user last had it open.
    has_changed: bool
    place: Place

    @property
    def needs_you(self) -> bool:
        return self.entry.needs_you

    @property
    def section(self) -> str:
        return self.place.section

    @property
    def origin(self) -> str:
        """The author, and the base unless that is the default branch."""
        pull = self.entry.listed.facts.pull
        return pull.author + ("" if pull.base_branch == pull.default_branch else f" → {pull.base_branch}")

    @property
    def title(self) -> str:
        return self.entry.listed.facts.pull.title

    @property
    def why_text(self) -> str:
        return "".join(text for text, _ in self.why) + self.extent


def lines_of(inbox: Inbox) -> list[InboxLine]:
    """Return the rows by whose move it is, the user's first."""
    now = inbox.session.now()
    return sorted((_line(entry, inbox, now) for entry in inbox.entries()), key=_rank)


def title_of(inbox: Inbox, lines: list[InboxLine]) -> str:
    count = sum(line.needs_you for line in lines)
    name = f"Pull requests of {inbox.repository.full_name}" if inbox.repository else "Inbox"
    name += f" · {inbox.search}" if inbox.search else ""
    return (
        f"{name} · {count or 'none'} need{'s' if count == 1 else ''} you"
        if inbox.has_polled_all or count
        else name
    )


def nothing_listed(inbox: Inbox) -> str:
    return "The search finds no pull requests." if inbox.search else "There are no open pull requests."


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
    merging = entry.board.merging if entry.board else None
    if (
        entry.verdict is Verdict.PASSED
        and merging
        and any(each in _WITHOUT_A_TICK for each in merging.obstacles)
    ):
        mark = ("!", "warning")
    name = f"#{number}" if inbox.repository else f"{repository} #{number}"
    why = _why(entry, now)
    if entry.is_stale:
        # The notice above the rows gives the error, once.
        before = text_of(_why(replace(entry, error=""), now)) if entry.board else "not confirmed"
        mark, why = (mark[0], "muted"), [(f"stale: {' '.join(before.split())}", "muted")]
    has_changed = entry.board is not None and inbox.seen.has_changed(entry.board)
    is_known = entry.step.situation is not Situation.CHECKING or bool(entry.error)
    place = inbox.take_place(entry.listed.key, _place(entry), is_known=is_known)
    return InboxLine(entry, mark, name, tuple(why), _extent(entry), has_changed, place)


def _place(entry: InboxEntry) -> Place:
    cause = _cause_shown(entry)
    blame = (cause.shown_blame if cause else None) or Blame.UNKNOWN
    section = _YOUR_MOVE if entry.needs_you else _SECTIONS[entry.step.who]
    return Place(section, (entry.verdict is not Verdict.FAILED, blame.rank))


def _rank(line: InboxLine) -> tuple[int, tuple[bool, int], float, tuple[str, int]]:
    listed = line.entry.listed
    return (
        [_YOUR_MOVE, *_SECTIONS.values()].index(line.section),
        line.place.rank,
        -listed.facts.updated_at,
        listed.key,
    )


def _cause_shown(entry: InboxEntry) -> Cause | None:
    """Return the cause that a red row shows in place of its step, which the blame implies."""
    step, board = entry.step, entry.board
    if step.situation in (Situation.FAILURE, Situation.FLAKE_OR_OUTAGE, Situation.BASE_BROKEN):
        return step.causes[0]
    is_red = board is not None and board.verdict is Verdict.FAILED
    return (
        next(iter(board.causes), None) if board and is_red and step.situation is Situation.CHECKING else None
    )


def _extent(entry: InboxEntry) -> str:
    if entry.board is None or _cause_shown(entry) is None:
        return ""
    jobs, others = entry.board.counts[State.FAILED], sum(each.is_failure for each in entry.board.causes) - 1
    more = f", +{plural(others, 'cause')}" if others > 0 else ""
    return f" ({plural(jobs, 'job')}{more})" if jobs > 1 else ""


def _why(entry: InboxEntry, now: float) -> list[Span]:
    board, step = entry.board, entry.step
    if board and (cause := _cause_shown(entry)):
        label, role = blame_label(cause.shown_blame, board.snapshot)
        return [(f"{label:8}  ", role), (failures.brief(cause.finding), "")]
    if (old := entry.remembered) and not entry.error:
        return [(f"unconfirmed: {text_of(summary.verdict_line(old)[2:])}", "muted")]
    if board is None or entry.error:
        return [(entry.error or "checking…", "warning" if entry.error else "muted")]
    if step.situation is Situation.QUEUE_FAILURE:
        return [("queue     ", "failed strong"), (queue_failure(board), "")]
    if step.situation is Situation.RUNNING:
        return [("; ".join((progress(board, now), *remarks_of(board))), "muted")]
    if (
        entry.needs_you
        and entry.listed.role is Role.REVIEWER
        and step.action in (Action.REVIEW, Action.MERGE)
    ):
        updated_at = entry.listed.facts.updated_at
        remarks = [*remarks_of(board), *([f"updated {ago(now - updated_at)}"] if updated_at else [])]
        return [("needs your review", "warning"), ("".join(f" · {each}" for each in remarks), "muted")]
    if step.situation is Situation.CHECKING and entry.verdict is Verdict.PASSED:
        return [("passed", "muted")]
    return [(step_as_news(board, now), step_role(step))]

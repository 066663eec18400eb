"""Glyphs, durations and sizes, the same on the screen and in reports."""

from datetime import timedelta

import humanize

from ciwatch.checks.groups import JobView
from ciwatch.model.state import State, Verdict

# Text, and the role that says how to colour it.
Span = tuple[str, str]

# In the order that counts are given.
STATE_MARKS: dict[State, Span] = {
    State.FAILED: ("✗", "failed"),
    State.BLOCKED: ("◆", "warning"),
    State.RUNNING: ("●", "running"),
    State.QUEUED: ("○", "muted"),
    State.CANCELLED: ("⊘", "muted"),
    State.UNKNOWN: ("?", "warning"),
    State.EXPECTED: ("◇", "muted"),
    State.PASSED: ("✓", "passed"),
    State.SKIPPED: ("–", "muted"),
}
STATE_NAMES = {state: state.value for state in State} | {
    State.BLOCKED: "waiting for approval",
    State.EXPECTED: "not reported yet",
}
NO_RUN_MARK: Span = ("·", "muted")
ALLOWED_MARK: Span = ("!", "warning")
RETRIED_MARK: Span = ("↺", "passed")
SLOW_MARK: Span = ("◐", "warning")
WAS_SLOW_MARK: Span = ("◷", "warning")
LONG_QUEUED_MARK: Span = ("◎", "muted")
VERDICT_MARKS: dict[Verdict, Span] = {
    Verdict.FAILED: STATE_MARKS[State.FAILED],
    Verdict.PENDING: STATE_MARKS[State.RUNNING],
    Verdict.BLOCKED: STATE_MARKS[State.BLOCKED],
    Verdict.CANCELLED: (STATE_MARKS[State.CANCELLED][0], "warning"),
    Verdict.PASSED: STATE_MARKS[State.PASSED],
}
LEVEL_MARKS: dict[str, Span] = {"failure": ("✗", "failed"), "warning": ("▲", "warning")}
NOTICE_MARK: Span = ("·", "muted")


def mark_of(job_view: JobView, *, late: bool = False) -> Span:
    if job_view.allowed_to_fail:
        return ALLOWED_MARK
    if job_view.passed_on_retry:
        return RETRIED_MARK
    if late and job_view.state not in (State.FAILED, State.CANCELLED):
        return {State.QUEUED: LONG_QUEUED_MARK, State.PASSED: WAS_SLOW_MARK}.get(job_view.state, SLOW_MARK)
    return STATE_MARKS[job_view.state]


def text_of(spans: list[Span]) -> str:
    return "".join(text for text, _ in spans).rstrip()


def duration(seconds: float) -> str:
    """Return the duration as GitHub writes it, such as "6h 50m 41s"."""
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}h {minute}m {second}s" if hours else f"{minute}m {second}s" if minute else f"{second}s"


def aligned_duration(seconds: float | None, width: int = 7) -> str:
    """Return the duration for a column: its two largest units in a width of 7, and one in less."""
    if seconds is None:
        return " " * width
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    if hours > 98:
        text = f"{min(hours // 24, 99)}d"
    elif width < 7:
        text = (
            f"{round(minutes / 60)}h"
            if minutes > 98
            else f"{round(seconds / 60)}m"
            if minutes
            else f"{second}s"
        )
    else:
        text = f"{hours}h {minute:2}m" if hours else f"{minute}m {second:2}s" if minute else f"{second}s"
    return text.rjust(width)


def rough_duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 55:
        return f"{max(5, round(seconds / 5) * 5)}s"
    return f"{minutes // 60}h {minutes % 60}m" if minutes >= 60 else f"{minutes}m"


def ago(seconds: float) -> str:
    if seconds < 2:
        return "just now"
    return f"{duration(seconds) if seconds < 60 else span_of_time(seconds)} ago"


def span_of_time(seconds: float) -> str:
    return humanize.naturaldelta(timedelta(seconds=min(seconds, 1e10)), months=False)


def size(count: int) -> str:
    """Return the size as GitHub writes it: in powers of 1024, with three digits, and "KB"."""
    if count < 1024:
        return f"{count} B"
    number, _, unit = humanize.naturalsize(count, binary=True, format="%.3f").partition(" ")
    return f"{float(number):.{3 if float(number) < 999.5 else 4}g} {unit.replace('iB', 'B')}"

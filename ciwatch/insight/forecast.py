"""When will it be done? From how long each job took in recent successful runs."""

from dataclasses import dataclass

from ciwatch.insight.board import Board
from ciwatch.insight.groups import Cell, Group
from ciwatch.insight.timing import job_seconds, queue_seconds
from ciwatch.model.details import Details, Usual, found
from ciwatch.model.runs import Origin
from ciwatch.model.state import ACTIVE, State

_SLOW_FACTOR = 2.0
_SLOW_MARGIN = 120.0
_LONG_QUEUE = 600.0


@dataclass(frozen=True, slots=True)
class Forecast:
    seconds: float
    last_job: str
    # Some unfinished job has no history, so the whole may take longer.
    partial: bool


def usual_for(cell: Cell, details: Details) -> Usual | None:
    history = found(details.history, cell.run.workflow_id) if cell.run else None
    return history.get(cell.job.name) if history else None


def is_late(cell: Cell, details: Details, now: float) -> bool:
    """Running far longer than usual, or queued for long."""
    if cell.state is State.QUEUED:
        return not cell.note and (queue_seconds(cell.job, now) or 0) > _LONG_QUEUE
    usual = usual_for(cell, details) if cell.state is State.RUNNING else None
    if usual is None:
        return False
    return (job_seconds(cell.job, now) or 0) > max(usual.seconds * _SLOW_FACTOR, usual.seconds + _SLOW_MARGIN)


def forecast(board: Board, now: float) -> Forecast | None:
    remaining: list[tuple[float, str]] = []
    partial = False
    for group in board.deciding:
        if group.run and not group.run.completed:
            known, unknown = _remaining_in(group, board.details, now)
            remaining += known
            partial = partial or unknown
    return Forecast(*max(remaining), partial) if remaining else None


def _remaining_in(group: Group, details: Details, now: float) -> tuple[list[tuple[float, str]], bool]:
    history = (found(details.history, group.run.workflow_id) if group.run else None) or {}
    active = [cell for cell in group.cells if cell.state in ACTIVE and cell.job.origin is Origin.JOB]
    known = [(history[cell.job.name], cell.job) for cell in active if cell.job.name in history]
    if not known:
        return [], bool(active) or not history
    left = [max(0.0, usual.seconds - (job_seconds(job, now) or 0)) for usual, job in known]
    remaining = [(seconds, job.name) for seconds, (_, job) in zip(left, known, strict=True)]
    # Jobs that usually start later are not listed yet. They come as late as the active ones are.
    ends = [usual.offset + usual.seconds for usual, _ in known]
    delay = max(seconds - end for seconds, end in zip(left, ends, strict=True))
    listed, first_end = {cell.job.name for cell in group.cells if cell.job.id}, min(ends)
    remaining += [
        (max(0.0, usual.offset + delay) + usual.seconds, name)
        for name, usual in history.items()
        if name not in listed and usual.offset >= first_end
    ]
    return remaining, len(known) < len(active)

"""Fetches where the failures of a watched commit began on their branch."""

from collections.abc import Hashable

from ciwatch.fetch.context import FetchContext
from ciwatch.fetch.history import Budget, HistoryReader
from ciwatch.history.of_causes import BreakagesOf, run_with_cause
from ciwatch.history.overview import History
from ciwatch.model.branches import HistoryQuery
from ciwatch.model.errors import NotFoundError, TransientError
from ciwatch.model.runs import Run
from ciwatch.model.state import State
from ciwatch.model.values import replace
from ciwatch.triage.board import Board

_BUDGET_OF_A_RUN = Budget(jobs=5_000, logs=40)


async def breakages(context: FetchContext, request: BreakagesOf) -> History:
    """Follow the failures of one run back through its branch's history."""
    run, subject = _run_of(context.board, request), context.board.snapshot.subject
    if run is None:
        raise NotFoundError("GitHub no longer lists this run.")
    query, start = HistoryQuery(subject.repository, request.branch), replace(run, jobs=(), jobs_loaded=False)
    reader = HistoryReader(
        query, context.api, context.history, context.downloads, context.publish, _BUDGET_OF_A_RUN, start
    )
    history = await reader.read()
    for error in history.records.errors:
        if isinstance(error, TransientError):
            raise error
    return history


def failures_of_run(board: Board, request: BreakagesOf) -> Hashable:
    """Return a value that changes when the watched commit's run has another failure, or ends."""
    run = board.runs_by_id.get(request.run_id)
    return run and (run.attempt, run.completed, sum(job.state is State.FAILED for job in run.jobs))


def _run_of(board: Board, request: BreakagesOf) -> Run | None:
    found = filter(None, (run_with_cause(cause, board.snapshot) for cause in board.causes))
    return next((run for wanted, run in found if wanted == request), None)

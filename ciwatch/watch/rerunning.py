"""`--rerun`: orders re-runs without asking, and waits until they show."""

from collections.abc import Callable

from ciwatch.actions.dispatcher import Outcome
from ciwatch.actions.orders import rerun_of_excused, rerun_of_failed
from ciwatch.model.errors import RefusedError
from ciwatch.watch.waiting import within
from ciwatch.watch.watch import Watch


async def rerun(
    watch: Watch, which: str, say: Callable[[str], None], *, wait: bool, timeout: float | None
) -> None:
    """Without `wait`, what GitHub will not take yet is named and left."""
    board, dispatcher = watch.board, watch.dispatcher
    order = rerun_of_failed(board) if which == "failed" else rerun_of_excused(board)
    if order is None:
        say(
            "No job has failed, so nothing is re-run."
            if which == "failed"
            else "No failure is flaky or infrastructure, so nothing is re-run."
        )
        return
    refusals: list[str] = []

    def tell(outcome: Outcome) -> None:
        if wait or not outcome.is_held:
            (refusals.append if outcome.failed else say)(outcome.text)

    async def until_shown() -> None:
        async for _ in watch.boards():
            if refusals or not (dispatcher.has_reruns_to_come if wait else dispatcher.has_reruns_under_way):
                return

    watch.tell = tell
    await watch.submit(order, board.snapshot)
    await within(watch.clock, timeout, until_shown())
    if refusals:
        raise RefusedError(refusals[0])
    if names := dispatcher.unsent_names:
        advice = "Allow more time." if wait else "Add --wait."
        say(f"Not re-run, since GitHub takes that only once the run has ended: {names}. {advice}")

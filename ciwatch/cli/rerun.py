"""`--rerun`: sends re-runs without asking, and waits until they show."""

from collections.abc import Callable, Sequence

from ciwatch.actions.outcomes import WriteOutcome
from ciwatch.actions.run_writes import rerun_of_excused, rerun_of_failed
from ciwatch.model.errors import RefusedError, TransientError
from ciwatch.model.tasks import within
from ciwatch.watch.watch import Watch


async def rerun(
    watch: Watch, which: str, print_line: Callable[[str], None], *, wait: bool, timeout: float | None
) -> None:
    """Send the re-runs, and print what becomes of each as it happens, however the sending ends.

    Without `wait`, what GitHub will not take yet is named and left.
    """
    board, dispatcher = watch.board, watch.writes
    write = rerun_of_failed(board) if which == "failed" else rerun_of_excused(board)
    if write is None:
        print_line(
            "No job has failed, so nothing is re-run."
            if which == "failed"
            else "No failure is flaky or infrastructure, so nothing is re-run."
        )
        return
    printed: list[WriteOutcome] = []

    def print_new(outcomes: Sequence[WriteOutcome]) -> None:
        for outcome in outcomes:
            # By identity, since the runs of two workflows with one name give equal outcomes.
            if not any(outcome is each for each in printed) and (wait or not outcome.is_held):
                printed.append(outcome)
                print_line(outcome.text)

    def has_failed() -> bool:
        return any(outcome.failed for outcome in printed)

    async def send_and_follow() -> None:
        await dispatcher.submit(write, board.snapshot)
        async for _ in watch.boards():
            if has_failed() or not (
                dispatcher.has_reruns_to_come if wait else dispatcher.has_reruns_under_way
            ):
                return

    dispatcher.on_outcome = print_new
    try:
        is_in_time = await within(watch.session.clock, timeout, send_and_follow())
    except TransientError:
        watch.session.raise_if_token_refused()
        raise
    finally:
        if names := await dispatcher.stop():
            advice = "" if wait else " Add --wait."
            print_line(f"Not re-run, since GitHub takes that only once the run has ended: {names}.{advice}")
    if is_in_time and has_failed():
        watch.session.raise_if_token_refused()
        raise RefusedError("Not every re-run was sent; see above.")

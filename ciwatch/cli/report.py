"""A report on one target, after any wait, re-run and saving of logs. It exits by its verdict or its step."""

from ciwatch.cli.download import save_failed_logs
from ciwatch.cli.one_target import EXIT_CODES, open_target
from ciwatch.cli.options import ReportMode
from ciwatch.cli.rerun import rerun
from ciwatch.cli.streams import print_error, print_output
from ciwatch.fetch.subscriptions import CAUSES, JSON_REPORT, NEXT_STEP, REPORT, WAIT
from ciwatch.model.state import Verdict
from ciwatch.report.as_json import json_next, json_report
from ciwatch.report.markdown import markdown_next, markdown_report
from ciwatch.report.plain import plain_next, plain_report
from ciwatch.triage.board import Board
from ciwatch.triage.next_step import Action, Situation, next_step


async def run(mode: ReportMode) -> int:
    # What only the report itself needs is fetched at the end, on the commit that it is about.
    meanwhile = NEXT_STEP if mode.only_next else WAIT
    async with open_target(mode.source, mode.wait, meanwhile, only_ascii=mode.only_ascii) as reader:
        watch, session = reader.watch, reader.watch.session
        if mode.rerun:
            watch.writes.check_allowed()
            if not (await reader.read(CAUSES)).timed_out:
                await rerun(watch, mode.rerun, print_error, wait=bool(mode.wait), timeout=reader.time_left())
        at_end = JSON_REPORT if mode.format == "json" and not mode.only_next else REPORT
        board = (await reader.read_last(at_end, until_step=mode.only_next)).board
        if mode.logs_folder:
            await save_failed_logs(watch, mode.logs_folder, print_error)
        print_output(_text_of(board, mode, session.now()), only_ascii=mode.only_ascii)
        # The other reports have these among their notices.
        if mode.format == "json" or mode.only_next:
            for error in {str(each) for each in board.snapshot.failing.values()}:
                print_error(error)
        if session.quota.pause() and not board.snapshot.failing:
            print_error("GitHub's rate limit is reached, so causes and annotations may be incomplete.")
    return 0 if mode.source.demo is not None else _exit_code(board, mode)


def _text_of(board: Board, mode: ReportMode, now: float) -> str:
    if mode.format == "json":
        return (json_next if mode.only_next else json_report)(board, now)
    if mode.format == "markdown":
        return (markdown_next if mode.only_next else markdown_report)(board, now, only_ascii=mode.only_ascii)
    return (plain_next if mode.only_next else plain_report)(board, now, only_ascii=mode.only_ascii)


def _exit_code(board: Board, mode: ReportMode) -> int:
    step = next_step(board)
    if not mode.only_next or step.situation is Situation.NO_PULL_REQUEST:
        return EXIT_CODES[board.verdict]
    if step.action is Action.MERGE or step.situation is Situation.MERGED:
        return EXIT_CODES[Verdict.PASSED]
    return EXIT_CODES[Verdict.PENDING if step.action is Action.WAIT else Verdict.FAILED]

"""A report on one target, after any wait, re-run and saving of logs. The exit code is its verdict."""

from ciwatch.cli.download import save_failed_logs
from ciwatch.cli.one_target import EXIT_CODES, open_target
from ciwatch.cli.options import ReportMode
from ciwatch.cli.rerun import rerun
from ciwatch.cli.streams import print_error, print_output
from ciwatch.fetch.subscriptions import CAUSES, JSON_REPORT, REPORT
from ciwatch.report.as_json import json_report
from ciwatch.report.markdown import markdown_report
from ciwatch.report.plain import plain_report


async def run(mode: ReportMode) -> int:
    # What only the report itself needs is fetched at the end, on the commit that it is about.
    async with open_target(mode.source, mode.wait, CAUSES, only_ascii=mode.only_ascii) as reader:
        watch, session = reader.watch, reader.watch.session
        if mode.rerun:
            watch.writes.check_allowed()
            if not (await reader.read(CAUSES)).timed_out:
                await rerun(watch, mode.rerun, print_error, wait=bool(mode.wait), timeout=reader.time_left())
        board = (await reader.read_last(JSON_REPORT if mode.format == "json" else REPORT)).board
        if mode.logs_folder:
            await save_failed_logs(watch, mode.logs_folder, print_error)
        if mode.format == "json":
            print_output(json_report(board, session.now()), only_ascii=mode.only_ascii)
            for error in {str(each) for each in board.snapshot.failing.values()}:
                print_error(error)
        else:
            write = markdown_report if mode.format == "markdown" else plain_report
            print_output(write(board, session.now(), only_ascii=mode.only_ascii), only_ascii=mode.only_ascii)
        if session.quota.pause() and not board.snapshot.failing:
            print_error("GitHub's rate limit is reached, so causes and annotations may be incomplete.")
    return 0 if mode.source.demo is not None else EXIT_CODES[board.verdict]

"""`--history` without a screen: prints a branch's history once it has been read."""

from ciwatch.cli.connect import connect
from ciwatch.cli.options import HistoryReportMode
from ciwatch.cli.streams import print_output
from ciwatch.history.overview import History
from ciwatch.model.errors import LowQuotaError, RateLimitError, TransientError
from ciwatch.report.history import json_history, markdown_history, plain_history
from ciwatch.watch.history import HistoryWatch

_MOST_READS = 3


async def run(mode: HistoryReportMode) -> int:
    async with connect(mode.source) as (watcher, launch_target):
        assert launch_target.history
        watch = await watcher.history(launch_target.history)
        try:
            history = await read_whole(watch)
        finally:
            await watch.close()
        now = watcher.session.now()
        if mode.format == "markdown":
            text = markdown_history(history, now, only_ascii=mode.only_ascii)
        else:
            text = (json_history if mode.format == "json" else plain_history)(history, now)
        print_output(text, only_ascii=mode.only_ascii)
    return 0


async def read_whole(watch: HistoryWatch) -> History:
    """Return the history once a read has ended, trying again after an error that may soon pass.

    Raise the error if no run could be listed at all.
    """
    async for history in watch.histories():
        if not watch.reads or history.records.is_loading:
            continue
        errors = history.records.errors
        is_out_of_quota = any(isinstance(each, RateLimitError | LowQuotaError) for each in errors)
        may_pass = any(isinstance(each, TransientError) for each in errors) and not is_out_of_quota
        if not may_pass or watch.reads >= _MOST_READS:
            break
    if errors and not (history.workflows or history.are_runs_of_branch_listed):
        raise errors[0]
    return history

"""The modes with no screen: wait, re-run, save and report, in that order."""

import argparse
from collections.abc import Callable
from functools import partial

from ciwatch.cli import waiting
from ciwatch.cli.download import download_matching, save_failed_logs
from ciwatch.cli.grep import grep
from ciwatch.cli.rerun import rerun
from ciwatch.cli.streams import print_error
from ciwatch.cli.ticker import ticker
from ciwatch.fetch.interest import CAUSES, JSON_REPORT, REPORT, Subscription
from ciwatch.model.state import Verdict
from ciwatch.model.subject import Repository
from ciwatch.report.as_json import json_inbox, json_report
from ciwatch.report.markdown import markdown_inbox, markdown_report
from ciwatch.report.plain import plain_inbox, plain_report
from ciwatch.target.parse import Target
from ciwatch.watch.opening import open_inbox
from ciwatch.watch.watch import Watch
from ciwatch.watch.watcher import Watcher

_INBOX_MAY_TAKE = 120.0
_EXIT_CODES = {
    Verdict.PASSED: 0,
    Verdict.FAILED: 1,
    Verdict.CANCELLED: 1,
    Verdict.PENDING: 8,
    Verdict.BLOCKED: 8,
}


async def report(
    args: argparse.Namespace,
    watcher: Watcher,
    target: Target,
    output: Callable[[str], None],
    *,
    only_ascii: bool,
) -> int:
    saves_only = (
        args.grep is not None
        or args.download is not None
        or (args.save_logs and not args.format and not args.rerun)
    )
    subscription = Subscription() if saves_only else JSON_REPORT if args.format == "json" else REPORT
    began = watcher.clock.monotonic()

    def time_left() -> float | None:
        return None if args.timeout is None else args.timeout - (watcher.clock.monotonic() - began)

    async def read(watch: Watch, wanted: Subscription) -> waiting.Reading:
        if not args.wait:
            return await waiting.read_now(watch, wanted)
        async with ticker(watch, only_ascii=only_ascii):
            return await waiting.read_at_end(watch, wanted, fail_fast=args.fail_fast, timeout=time_left())

    # What only the report itself needs is looked up at the end, on the commit that it is about.
    opening = partial(watcher.watch, target, Subscription() if saves_only else CAUSES)
    patiently = partial(waiting.open_patiently, opening, watcher.clock, args.timeout, print_error)
    async with await (patiently if args.wait else opening)() as watch:
        if args.rerun:
            watch.check_may_act()
            if (await read(watch, CAUSES)).unfinished != waiting.TIMED_OUT:
                await rerun(watch, args.rerun, print_error, wait=args.wait, timeout=time_left())
        reading = await read(watch, subscription)
        if reading.unfinished:
            print_error(reading.unfinished)
        if args.grep is not None:
            return await grep(watch, args.grep, output, print_error)
        code = 0
        if args.save_logs:
            code = await save_failed_logs(watch, args.dir, output if saves_only else print_error, print_error)
        if args.download is not None:
            code = await download_matching(watch, args.download, args.dir, output, print_error) or code
        failing = reading.board.snapshot.failing
        if args.format == "json" and not saves_only:
            output(json_report(reading.board, watch.now()))
        elif not saves_only:
            write = markdown_report if args.format == "markdown" else plain_report
            output(write(reading.board, watch.now(), only_ascii=only_ascii))
        for error in {str(each) for each in failing.values()} if args.format == "json" else ():
            print_error(error)
        if watcher.session.quota.pause() and not failing:
            print_error("GitHub's rate limit is reached, so causes and annotations may be incomplete.")
    if saves_only:
        return code or (_EXIT_CODES[Verdict.PENDING] if reading.unfinished else 0)
    return 0 if args.demo is not None else _EXIT_CODES[reading.board.verdict]


async def report_inbox(
    args: argparse.Namespace,
    watcher: Watcher,
    repository: Repository | None,
    output: Callable[[str], None],
    *,
    only_ascii: bool,
) -> int:
    inbox = await open_inbox(watcher, repository)

    async def until_settled() -> None:
        async for _ in inbox.changes():
            if inbox.is_settled:
                return

    try:
        await waiting.within(watcher.clock, _INBOX_MAY_TAKE, until_settled())
        if args.format == "markdown":
            output(markdown_inbox(inbox, only_ascii=only_ascii))
        else:
            output(json_inbox(inbox) if args.format == "json" else plain_inbox(inbox))
    finally:
        await inbox.close()
    return 0

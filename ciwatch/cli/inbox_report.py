"""`--inbox` without a screen: prints the inbox once every row has been read."""

from ciwatch.cli.connect import connect
from ciwatch.cli.options import InboxReportMode
from ciwatch.cli.streams import print_output
from ciwatch.fetch.subscriptions import INBOX_REPORT
from ciwatch.model.tasks import within
from ciwatch.report.as_json import json_inbox
from ciwatch.report.markdown import markdown_inbox
from ciwatch.report.plain import plain_inbox
from ciwatch.watch.inbox import Inbox
from ciwatch.watch.opening import open_inbox

# Under GitHub's secondary limit, 100 rows can take several minutes over a slow link.
_LONGEST_WAIT = 900.0


async def run(mode: InboxReportMode) -> int:
    async with connect(mode.source) as (watcher, launch_target):
        inbox = await open_inbox(watcher, launch_target)
        try:
            await within(watcher.session.clock, _LONGEST_WAIT, _until_settled(inbox))
            if mode.format == "markdown":
                text = markdown_inbox(inbox, only_ascii=mode.only_ascii)
            else:
                text = json_inbox(inbox) if mode.format == "json" else plain_inbox(inbox)
            print_output(text, only_ascii=mode.only_ascii)
        finally:
            await inbox.close()
    return 0


async def _until_settled(inbox: Inbox) -> None:
    async for _ in inbox.changes():
        for watch in inbox.watches:
            watch.subscribe(INBOX_REPORT, INBOX_REPORT)
        if inbox.is_settled:
            return

"""`--grep`: prints each line of the finished jobs' logs that holds a text."""

from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from itertools import islice

from ciwatch.cli.one_target import open_target
from ciwatch.cli.options import GrepMode
from ciwatch.cli.streams import print_error, print_output
from ciwatch.fetch.log_search import LogSearch
from ciwatch.fetch.subscriptions import Subscription
from ciwatch.model.errors import AuthError, ForbiddenError
from ciwatch.model.snapshot import JOBS, RUNS
from ciwatch.model.text import plural
from ciwatch.watch.watch import Watch
from ciwatch.wording.failures import job_label

_LINES_A_WRITE = 1000


async def run(mode: GrepMode) -> int:
    async with open_target(mode.source, mode.wait, Subscription(), only_ascii=mode.only_ascii) as reader:
        await reader.read_last(Subscription())
        return await grep(
            reader.watch, mode.text, partial(print_output, only_ascii=mode.only_ascii), print_error
        )


async def grep(
    watch: Watch, text: str, print_line: Callable[[str], None], on_error: Callable[[str], None]
) -> int:
    """Print the matches and return the exit code, which is 1 only if every finished job's log was read."""
    failing = watch.board.snapshot.failing
    search = LogSearch(watch.downloads, watch.board.job_views(), text)
    if search.is_large:
        on_error(f"Searching {search.requests:,} logs, at one request each.")
    has_match, errors = False, [failing[source] for source in (RUNS, JOBS) if source in failing]
    for error in errors:
        on_error(f"Not all jobs were listed. {error}")
    async with aclosing(search.results(in_order=True)) as results:
        async for each in results:
            label = job_label(each.job_view)
            if isinstance(each.error, AuthError) and not isinstance(each.error, ForbiddenError):
                raise each.error
            if each.error:
                errors.append(each.error)
                on_error(f"Not searched: {label}. {each.error}")
            lines = (f"{label}:{number + 1}: {line}" for number, line in each.lines())
            while batch := list(islice(lines, _LINES_A_WRITE)):
                has_match = True
                print_line("\n".join(batch))
    if search.unfinished:
        on_error(f"Not searched: {plural(search.unfinished, 'unfinished job')}. Add --wait for those.")
    return 0 if has_match else max((each.exit_code for each in errors), default=1)

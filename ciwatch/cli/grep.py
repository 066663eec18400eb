"""`--grep`: prints each line of the finished jobs' logs that holds a text."""

from collections.abc import Callable
from contextlib import aclosing
from itertools import islice

from ciwatch.model.errors import AuthError, ForbiddenError
from ciwatch.model.snapshot import JOBS, RUNS
from ciwatch.model.text import plural
from ciwatch.watch.watch import Watch
from ciwatch.wording.failures import job_label

_LINES_A_WRITE = 1000


async def grep(
    watch: Watch, text: str, say: Callable[[str], None], print_error: Callable[[str], None]
) -> int:
    """The exit code. "No match" is said only when the log of every finished job was read."""
    failing = watch.board.snapshot.failing
    search = watch.search_logs(watch.board.job_views(), text)
    if search.is_large:
        print_error(f"Searching {search.requests:,} logs, at one request each.")
    has_match, errors = False, [failing[source] for source in (RUNS, JOBS) if source in failing]
    for error in errors:
        print_error(f"Not all jobs were listed. {error}")
    async with aclosing(search.results(in_order=True)) as results:
        async for each in results:
            label = job_label(each.job_view)
            if isinstance(each.error, AuthError) and not isinstance(each.error, ForbiddenError):
                raise each.error
            if each.error:
                errors.append(each.error)
                print_error(f"Not searched: {label}. {each.error}")
            lines = (f"{label}:{number + 1}: {line}" for number, line in each.lines())
            while batch := list(islice(lines, _LINES_A_WRITE)):
                has_match = True
                say("\n".join(batch))
    if search.unfinished:
        print_error(f"Not searched: {plural(search.unfinished, 'unfinished job')}. Add --wait for those.")
    return 0 if has_match else max((each.exit_code for each in errors), default=1)

"""`--download` and `--save-logs`: saves artifacts and logs as files."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from ciwatch.cli.one_target import EXIT_CODES, open_target
from ciwatch.cli.options import DownloadMode
from ciwatch.cli.streams import print_error, print_output
from ciwatch.fetch.subscriptions import Subscription
from ciwatch.logs.export import save_plain
from ciwatch.logs.scanning import scan
from ciwatch.model.errors import AuthError, CiwatchError, NotFoundError, RateLimitError
from ciwatch.model.requests import ArtifactsOf
from ciwatch.model.runs import Artifact, Origin
from ciwatch.model.snapshot import RUNS
from ciwatch.model.state import State, Verdict
from ciwatch.model.tasks import gather
from ciwatch.watch.watch import Watch
from ciwatch.wording.failures import job_label
from ciwatch.wording.summary import describe_saved
from ciwatch.workflow.matrix import natural_key

_NAMES_SUGGESTED = 8


async def run(mode: DownloadMode) -> int:
    print_line = partial(print_output, only_ascii=mode.only_ascii)
    async with open_target(mode.source, mode.wait, Subscription(), only_ascii=mode.only_ascii) as reader:
        reading = await reader.read_last(Subscription())
        code = await save_failed_logs(reader.watch, mode.folder, print_line) if mode.save_logs else 0
        if mode.glob is not None:
            code = await _download_matching(reader.watch, mode.glob, mode.folder, print_line) or code
    return code or (EXIT_CODES[Verdict.PENDING] if reading.unfinished else 0)


async def _download_matching(watch: Watch, glob: str, folder: Path, print_line: Callable[[str], None]) -> int:
    """Save the matching artifacts and return the exit code. One's failure does not stop the others."""
    if error := watch.board.snapshot.failing.get(RUNS):
        raise error
    listings = await gather(watch.fetch(ArtifactsOf(run.id)) for run in watch.board.runs)
    artifacts = sorted(
        (each for listing in listings for each in listing),
        key=lambda each: (natural_key(each.name), -each.id),
    )
    matching = [each for each in artifacts if each.name == glob or fnmatchcase(each.name, glob)]
    if not matching:
        names = list(dict.fromkeys(each.name for each in artifacts))
        hint = ", ".join(names[:_NAMES_SUGGESTED]) + (", …" if len(names) > _NAMES_SUGGESTED else "")
        raise NotFoundError(
            f"No artifact matches {glob}; "
            + (f"there are {hint}." if names else "this commit's runs have none yet.")
        )
    code = 0
    for artifact in matching:
        try:
            with _progress_bar(artifact) as progress:
                saved = await watch.downloads.save_artifact(artifact, folder, progress)
            print_line(describe_saved(saved, artifact))
        except (AuthError, RateLimitError):
            raise
        except CiwatchError as error:
            print_error(str(error))
            code = error.exit_code
    return code


async def save_failed_logs(watch: Watch, folder: Path, print_line: Callable[[str], None]) -> int:
    """Save the failed jobs' logs and return the exit code. One's failure does not stop the others."""
    if error := watch.board.snapshot.failing.get(RUNS):
        raise error
    failed = [
        each
        for each in watch.board.job_views()
        if each.state is State.FAILED and each.job.origin is Origin.JOB
    ]
    if not failed:
        print_error("No job has failed, so there is no log to save.")
    code = 0
    for job_view in failed:
        try:
            path = await watch.downloads.log(job_view.executed_job)
            print_line(str(await scan(save_plain, path, folder, job_label(job_view).replace(" / ", " - "))))
        except (AuthError, RateLimitError):
            raise
        except CiwatchError as error:
            print_error(f"{job_label(job_view)}: {error}")
            code = error.exit_code
    return code


@contextmanager
def _progress_bar(artifact: Artifact) -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TransferSpeedColumn

    name = TextColumn("{task.description}", markup=False)
    columns = (name, BarColumn(), DownloadColumn(binary_units=True), TransferSpeedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(artifact.name, total=artifact.size)
        yield lambda done: bar.update(task, completed=done)

"""`--log`: finds the causes in a saved file or in standard input."""

import asyncio
import select
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ciwatch.cli.options import ReportFormat, SavedLogMode
from ciwatch.cli.screen import settings_of
from ciwatch.cli.signals import exit_on_signals, until_signalled
from ciwatch.cli.streams import attach_stdin_to_terminal, print_output
from ciwatch.diagnose.saved import SavedFile
from ciwatch.diagnose.saved_reading import read_saved
from ciwatch.logs.file import MAX_BYTES, too_large
from ciwatch.logs.opening import job_logs, naming_failures
from ciwatch.model.errors import UsageError
from ciwatch.model.files import no_temporary_space
from ciwatch.model.text import clean
from ciwatch.report.as_json import json_saved
from ciwatch.report.markdown import markdown_saved
from ciwatch.report.plain import plain_saved

_STDIN = "-"
_CHUNK_BYTES = 256 * 1024
_SIGNAL_CHECK_SECONDS = 0.5


def run(mode: SavedLogMode) -> int:
    # Reading a pipe blocks, so there is no event loop yet to hear of a signal.
    exit_on_signals()
    code = 0
    with open_saved(mode.file, mode.against) as saved:
        if mode.display and attach_stdin_to_terminal():
            from ciwatch.ui.log_app import run_log_app

            settings = settings_of(mode.display, only_ascii=mode.only_ascii)
            code = asyncio.run(until_signalled(run_log_app(saved, settings)))
    print_output(saved_report(saved, mode.format, only_ascii=mode.only_ascii), only_ascii=mode.only_ascii)
    return code


def saved_report(saved: SavedFile, form: ReportFormat, *, only_ascii: bool = False) -> str:
    if form == "json":
        return json_saved(saved)
    if not saved.causes:
        return f"This {'log' if saved.jobs[0].log else 'report'} shows no failure."
    write = markdown_saved if form == "markdown" else plain_saved
    return write(saved, only_ascii=only_ascii)


@contextmanager
def open_saved(argument: str, against: str | None) -> Iterator[SavedFile]:
    """Open and diagnose the file `argument`, compared with the passing logs in the file `against`."""
    if argument == against == _STDIN:
        raise UsageError("Only one of --log and --against can be standard input; name a file for the other.")
    with ExitStack() as stack:
        passing = {}
        if against is not None:
            name, path, folder = _open_input(against, stack)
            with naming_failures(name):
                for job, log in job_logs(path, name, folder):
                    passing[job] = stack.enter_context(log)
                    log.release()
        name, path, folder = _open_input(argument, stack)
        with naming_failures(name):
            saved = read_saved(path, name, folder, passing, stack)
        yield saved


def _open_input(argument: str, stack: ExitStack) -> tuple[str, Path, Path]:
    """Return the input's name for messages, a regular file with its content, and a temporary folder."""
    if argument == _STDIN and sys.stdin.isatty():
        raise UsageError("Nothing is piped to standard input; pipe a log in, or name its file.")
    name, path = "standard input" if argument == _STDIN else clean(argument), Path(argument)
    try:
        temporary = tempfile.TemporaryDirectory(prefix="ciwatch-", ignore_cleanup_errors=True)
    except OSError as error:
        raise no_temporary_space(error) from None
    folder = Path(stack.enter_context(temporary))
    with naming_failures(name):
        if argument == _STDIN or not path.is_file():
            path = folder / "piped"
            _copy_pipe(argument, path)
        if path.stat().st_size > MAX_BYTES:
            raise too_large(name)
    return name, path, folder


def _copy_pipe(argument: str, destination: Path) -> None:
    is_stdin = argument == _STDIN
    # Unbuffered, since a buffered read of a pipe keeps a signal waiting until its buffer is full.
    with (
        open(0 if is_stdin else argument, "rb", buffering=0, closefd=not is_stdin) as source,
        destination.open("wb") as copy,
    ):
        while copy.tell() <= MAX_BYTES:
            # A signal that comes just before a blocking read would wait until the pipe has more data.
            if sys.platform != "win32" and not select.select([source], [], [], _SIGNAL_CHECK_SECONDS)[0]:
                continue
            if not (data := source.read(_CHUNK_BYTES)):
                break
            copy.write(data)

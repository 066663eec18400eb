"""Opens what the user names as a log, by way of private copies in the runner's own form."""

import errno
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from ciwatch.logs.file import LogFile
from ciwatch.logs.outline import SET_UP, outline_of
from ciwatch.logs.run_zip import unpack_run
from ciwatch.logs.saved import append_as_utf8, split_by_job
from ciwatch.model.errors import UsageError
from ciwatch.model.files import no_temporary_space

_JOB_NAME = "Complete job name: "
_SET_UP_LINES = 300


@contextmanager
def naming_failures(name: str) -> Iterator[None]:
    """Turn an `OSError` within the block into a `UsageError` that names the file."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise no_temporary_space(error) from None
        raise UsageError(
            f"Cannot read {name} ({error.strerror}); give the path of a saved job log."
        ) from None


def job_logs(path: Path, name: str, folder: Path) -> Iterator[tuple[str, LogFile]]:
    """Yield each job's name, which may be empty, and its log. The caller closes the logs."""
    if zipfile.is_zipfile(path) or name.lower().endswith(".zip"):
        files = unpack_run(path, name, folder)
    else:
        with path.open("rb") as source:
            append_as_utf8(source, folder / "saved", name)
        files = split_by_job(folder / "saved") or {"": folder / "saved"}
    for job, each in files.items():
        log = LogFile(each)
        starts = [section.start for section in outline_of(log).sections if section.name == SET_UP]
        if job or len(starts) < 2:
            yield job or _name_in(log), log
        else:
            with log:
                yield from _pieces(log, [0, *starts[1:], len(log)])


def _pieces(log: LogFile, bounds: list[int]) -> Iterator[tuple[str, LogFile]]:
    """Yield each job of a file in which several logs were joined, splitting it at `bounds`."""
    with log.path.open("rb") as source:
        for number, (start, stop) in enumerate(pairwise(bounds), 1):
            path = log.path.with_name(f"piece.{number}")
            with path.open("wb") as output:
                output.writelines(source.readline() for _ in range(start, stop))
            piece = LogFile(path)
            yield _name_in(piece) or f"job {number}", piece


def _name_in(log: LogFile) -> str:
    texts = (line.text for line in log.lines(0, _SET_UP_LINES, colours=False))
    return next((text.removeprefix(_JOB_NAME).strip() for text in texts if text.startswith(_JOB_NAME)), "")

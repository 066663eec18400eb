"""Opens a log that the user names, by way of a private copy in the runner's own form."""

import errno
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ciwatch.logs.file import MAX_BYTES, LogFile, too_large
from ciwatch.logs.saved import import_saved
from ciwatch.model.errors import UsageError
from ciwatch.model.files import no_temporary_space


@contextmanager
def open_saved(argument: str, name: str) -> Iterator[LogFile]:
    """`argument` is a path, or "-" for standard input."""
    if argument == "-" and sys.stdin.isatty():
        raise UsageError("Nothing is piped to standard input; pipe a log in, or name its file.")
    with tempfile.TemporaryDirectory(prefix="ciwatch-", ignore_cleanup_errors=True) as folder:
        copy = Path(folder, "saved.log")
        try:
            if argument != "-" and Path(argument).stat().st_size > MAX_BYTES:
                raise too_large(name)
            # Unbuffered, since a buffered read of a pipe keeps a signal waiting until its buffer is full.
            with open(
                0 if argument == "-" else argument, "rb", buffering=0, closefd=argument != "-"
            ) as source:
                import_saved(source, copy, name)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise no_temporary_space(error) from None
            raise UsageError(
                f"Cannot read {name} ({error.strerror}); give the path of a saved job log."
            ) from None
        with LogFile(copy) as log:
            yield log

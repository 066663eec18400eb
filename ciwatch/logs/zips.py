"""Opens untrusted zips. No member's name is ever used as a path to write to."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from ciwatch.model.errors import TooLargeError, UsageError
from ciwatch.model.text import clean

MAX_MEMBERS = 10_000
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, struct.error)


@contextmanager
def open_zip(path: Path, name: str) -> Iterator[zipfile.ZipFile]:
    """Open a zip, refusing one that is damaged or has too many files. Errors call it `name`."""
    try:
        archive = zipfile.ZipFile(path)
    except _BAD_ZIP:
        raise UsageError(f"{name} is a damaged zip; fetch it again.") from None
    with archive:
        if len(archive.filelist) > MAX_MEMBERS:
            raise TooLargeError(f"{name} holds more than {MAX_MEMBERS:,} files; unpack it with another tool.")
        yield archive


@contextmanager
def open_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[BinaryIO]:
    """Open one file of a zip, refusing one that is damaged, encrypted or not safe to unpack."""
    try:
        # zipfile stops at the declared size, but bounds its memory only for these two methods.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile
        with archive.open(entry) as file:
            yield cast(BinaryIO, file)
    except _BAD_ZIP:
        raise UsageError(
            f"{clean(entry.filename)} is damaged, encrypted or oddly packed; unpack it with another tool."
        ) from None


def files_in(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Return a zip's files, without those in which macOS keeps the attributes of the others."""
    return [
        each
        for each in archive.infolist()
        if not each.is_dir() and not each.filename.rpartition("/")[2].startswith("._")
    ]

"""Looks inside a downloaded artifact. No name from the archive is ever written to."""

import struct
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from ciwatch.logs.saved import import_saved
from ciwatch.model.errors import TooLargeError, UsageError
from ciwatch.model.text import clean

MAX_ARTIFACT_BYTES = 100 * 1024 * 1024
MAX_MEMBER_BYTES = 100 * 1024 * 1024
MAX_MEMBERS = 10_000
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError, struct.error)


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    size: int
    # None for an artifact that is one bare file.
    position: int | None


def list_members(path: Path, name: str) -> list[Member]:
    too_many = TooLargeError(
        f"{name} holds more than {MAX_MEMBERS:,} files, too many to preview; download it."
    )
    if not zipfile.is_zipfile(path):
        return [Member(name, path.stat().st_size, None)]
    try:
        with zipfile.ZipFile(path) as archive:
            entries = archive.infolist()
    except _BAD_ZIP:
        raise UsageError(f"{name} is a damaged zip; download it to look at it.") from None
    if len(entries) > MAX_MEMBERS:
        raise too_many
    return [
        Member(clean(entry.filename), entry.file_size, at)
        for at, entry in enumerate(entries)
        if not entry.is_dir()
    ]


def extract_text(path: Path, member: Member, destination: Path) -> None:
    if member.size > MAX_MEMBER_BYTES:
        raise TooLargeError(
            f"{member.name} is over {MAX_MEMBER_BYTES >> 20} MB, too large to preview; download it."
        )
    try:
        if member.position is None:
            with path.open("rb") as file:
                import_saved(file, destination, member.name)
            return
        with zipfile.ZipFile(path) as archive:
            entry = archive.infolist()[member.position]
            # zipfile stops at the declared size, but bounds its memory only for these two methods.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile
            with archive.open(entry) as file:
                import_saved(cast(BinaryIO, file), destination, member.name)
    except UsageError:
        problem = "is not text" if member.size else "is empty"
        raise UsageError(
            f"{member.name} {problem}, so there is nothing to preview; download the artifact."
        ) from None
    except _BAD_ZIP:
        raise UsageError(
            f"{member.name} is damaged, encrypted or oddly packed; download the artifact."
        ) from None

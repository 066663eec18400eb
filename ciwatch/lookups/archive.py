"""Looks inside a downloaded artifact."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from ciwatch.logs.saved import append_as_utf8
from ciwatch.logs.zips import open_member, open_zip
from ciwatch.model.errors import TooLargeError
from ciwatch.model.text import clean

MAX_ARTIFACT_BYTES = 100 * 1024 * 1024
MAX_MEMBER_BYTES = 100 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    size: int
    # None for an artifact that is one bare file.
    position: int | None


def list_members(path: Path, name: str) -> list[Member]:
    if not zipfile.is_zipfile(path):
        return [Member(name, path.stat().st_size, None)]
    with open_zip(path, name) as archive:
        entries = enumerate(archive.infolist())
        return [
            Member(clean(entry.filename), entry.file_size, at) for at, entry in entries if not entry.is_dir()
        ]


@contextmanager
def opened(path: Path, member: Member) -> Iterator[BinaryIO]:
    if member.size > MAX_MEMBER_BYTES:
        raise TooLargeError(f"{member.name} is over {MAX_MEMBER_BYTES >> 20} MB; download the artifact.")
    if member.position is None:
        with path.open("rb") as file:
            yield file
    else:
        with (
            open_zip(path, path.name) as archive,
            open_member(archive, archive.infolist()[member.position]) as stream,
        ):
            yield stream


def extract_text(path: Path, member: Member, destination: Path) -> None:
    destination.unlink(missing_ok=True)
    with opened(path, member) as file:
        append_as_utf8(file, destination, member.name)

"""Looks inside a downloaded artifact, and takes files out of it."""

import re
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ciwatch.logs.saved import EmptyLogError, NotTextError, append_as_utf8
from ciwatch.logs.scanning import yield_or_cancel
from ciwatch.logs.zips import open_member, open_zip
from ciwatch.model.errors import TooLargeError, UsageError
from ciwatch.model.files import claim_name, safe_name
from ciwatch.model.text import clean
from ciwatch.model.values import Value
from ciwatch.workflow.matrix.words import natural_key

MAX_ARTIFACT_BYTES = 100 * 1024 * 1024
MAX_MEMBER_BYTES = 100 * 1024 * 1024
_MAX_UNPACKED_BYTES = 2 * 1024**3
_MAX_DEPTH = 100


class ArchiveMember(Value):
    """One file inside an artifact."""

    name: str
    size: int
    # None for an artifact that is one bare file.
    position: int | None


class Archive(Value):
    """A downloaded artifact, with its files in the order that they are shown."""

    path: Path
    members: tuple[ArchiveMember, ...]


def read_archive(path: Path, name: str) -> Archive:
    return Archive(path, tuple(sorted(list_members(path, name), key=lambda member: natural_key(member.name))))


def list_members(path: Path, name: str) -> list[ArchiveMember]:
    if not zipfile.is_zipfile(path):
        return [ArchiveMember(name, path.stat().st_size, None)]
    with open_zip(path, name) as archive:
        entries = enumerate(archive.infolist())
        return [
            ArchiveMember(clean(entry.filename), entry.file_size, at)
            for at, entry in entries
            if not entry.is_dir()
        ]


@contextmanager
def opened(path: Path, member: ArchiveMember) -> Iterator[BinaryIO]:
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


def extract_text(path: Path, member: ArchiveMember, destination: Path) -> None:
    destination.unlink(missing_ok=True)
    with opened(path, member) as file:
        try:
            append_as_utf8(file, destination, member.name)
        except NotTextError:
            raise UsageError(f"{member.name} is not text, so it cannot be shown here; s saves it.") from None
        except EmptyLogError:
            raise UsageError(f"{member.name} is empty.") from None


def save_member(path: Path, member: ArchiveMember, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    saved = claim_name(folder, safe_name(re.split(r"[/\\]", member.name)[-1]))
    try:
        with opened(path, member) as file, saved.open("wb") as output:
            shutil.copyfileobj(file, output)
    except BaseException:
        saved.unlink(missing_ok=True)
        raise
    return saved


def unpack(
    path: Path, members: Sequence[ArchiveMember], folder: Path, name: str
) -> tuple[Path, dict[ArchiveMember, Path]]:
    """Unpack the archive into a new folder. Each part of a name is made safe, and a link becomes a file."""
    if sum(member.size for member in members) > _MAX_UNPACKED_BYTES:
        raise TooLargeError(f"{name} unpacks to over {_MAX_UNPACKED_BYTES >> 30} GB; download it instead.")
    if any(len(_parts(member)) > _MAX_DEPTH for member in members):
        raise TooLargeError(f"{name} nests folders over {_MAX_DEPTH} deep; download it instead.")
    folder.mkdir(parents=True, exist_ok=True)
    root = claim_name(folder, safe_name(name), is_folder=True)
    try:
        if members and members[0].position is None:
            return root, {members[0]: save_member(path, members[0], root)}
        with open_zip(path, name) as archive:
            return root, {member: _unpack_one(archive, member, root) for member in members}
    except BaseException:
        shutil.rmtree(root, ignore_errors=True)
        raise


def _parts(member: ArchiveMember) -> list[str]:
    return re.split(r"[/\\]+", member.name.lstrip("/\\"))


def _unpack_one(archive: zipfile.ZipFile, member: ArchiveMember, root: Path) -> Path:
    *folders, name = map(safe_name, _parts(member))
    root.joinpath(*folders).mkdir(parents=True, exist_ok=True)
    saved = claim_name(root.joinpath(*folders), name)
    with open_member(archive, archive.filelist[member.position or 0]) as file, saved.open("wb") as output:
        shutil.copyfileobj(file, output)
    yield_or_cancel()
    return saved

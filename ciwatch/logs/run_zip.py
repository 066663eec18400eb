"""Unpacks a run's logs, as GitHub zips them or as someone has zipped them again, into a file for each job."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ciwatch.logs.file import MAX_BYTES, too_large
from ciwatch.logs.outline import GREETING
from ciwatch.logs.saved import EmptyLogError, append_as_utf8
from ciwatch.logs.zips import files_in, open_member, open_zip
from ciwatch.model.text import clean

_NUMBERED = re.compile(r"(-?\d{1,9})_(.+)\.txt")
_HEAD_BYTES = 500

_Folders = dict[PurePosixPath, list[zipfile.ZipInfo]]


def unpack_run(path: Path, name: str, folder: Path) -> dict[str, Path]:
    """Return each job's log by the job's name. The zip has a file or a folder of steps for each, or both."""
    files: dict[str, Path] = {}
    with open_zip(path, name) as archive:
        jobs = list(_jobs_in(archive))
        if sum(each.file_size for _, entries in jobs for each in entries) > MAX_BYTES:
            raise too_large(name)
        for position, (job, entries) in enumerate(jobs, 1):
            destination = folder / f"job.{position}"
            if sum(_append(archive, entry, destination) for entry in entries):
                files[f"{job} ({position})" if job in files else job] = destination
    return files


def _append(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, destination: Path) -> bool:
    """Append a member to a job's log, and return whether it had any text."""
    try:
        with open_member(archive, entry) as source:
            append_as_utf8(source, destination, entry.filename)
    except EmptyLogError:
        return False
    return True


def _jobs_in(archive: zipfile.ZipFile) -> Iterator[tuple[str, list[zipfile.ZipInfo]]]:
    folders: _Folders = defaultdict(list)
    for entry in sorted(files_in(archive), key=_number_of):
        inside = _path_of(entry)
        if inside.suffix.lower() in (".txt", ".log") and inside.stem != "system":
            folders[inside.parent].append(entry)
    parents = {folder.parent for folder in folders}
    of_steps = {each for each in folders if each not in parents and _holds_steps(archive, folders[each])}
    whole = {folder / _job_of(entry) for folder in folders.keys() - of_steps for entry in folders[folder]}
    for folder, entries in sorted(folders.items()):
        if folder not in of_steps:
            yield from ((_job_of(entry), [entry]) for entry in entries)
        elif folder not in whole:
            yield clean(folder.name), entries


def _holds_steps(archive: zipfile.ZipFile, entries: list[zipfile.ZipInfo]) -> bool:
    """Return whether a folder's files are one job's steps. Those count from 1, and one has the greeting."""
    greetings = 0
    for entry in entries:
        with open_member(archive, entry) as source:
            greetings += GREETING.encode() in source.read(_HEAD_BYTES)
    return greetings <= 1 and all(_number_of(entry) > 0 for entry in entries)


def _path_of(entry: zipfile.ZipInfo) -> PurePosixPath:
    # Windows PowerShell writes backslashes.
    return PurePosixPath(entry.filename.replace("\\", "/"))


def _number_of(entry: zipfile.ZipInfo) -> int:
    numbered = _NUMBERED.fullmatch(_path_of(entry).name)
    return int(numbered[1]) if numbered else 0


def _job_of(entry: zipfile.ZipInfo) -> str:
    numbered = _NUMBERED.fullmatch(_path_of(entry).name)
    return clean(numbered[2] if numbered else _path_of(entry).stem)

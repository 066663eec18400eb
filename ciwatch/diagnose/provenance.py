"""Reads from a job's log what it checked out and what it uploaded."""

import re

from ciwatch.logs.file import LogFile
from ciwatch.model.excerpt import Merge
from ciwatch.model.text import clean

# The checkout comes near the start, and uploads near the end.
_LINES_SEARCHED = 20_000
_MERGE = re.compile(rb"HEAD is now at ([0-9a-f]{7,64}) Merge ([0-9a-f]{40,64}) into ([0-9a-f]{40,64})")
_UPLOAD = re.compile(rb"Artifact ([^\n]{1,300}?) has been successfully uploaded!")


def merge_in(log: LogFile) -> Merge | None:
    """Return the first merge commit that the job checked out. Its own code may print anything later."""
    for _, block in log.blocks(0, _LINES_SEARCHED):
        if found := _MERGE.search(block):
            short, head, base = found.groups()
            whole = re.compile(short + rb"[0-9a-f]{24,57}\b").search(block, found.end())
            return Merge((whole[0] if whole else short).decode(), head.decode(), base.decode())
    return None


def uploads_in(log: LogFile) -> frozenset[str]:
    """Return the names of the artifacts that the job uploaded."""
    blocks = log.blocks(max(0, len(log) - _LINES_SEARCHED))
    return frozenset(
        clean(name.decode(errors="replace")) for _, block in blocks for name in _UPLOAD.findall(block)
    )

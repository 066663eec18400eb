"""What a pull request or a branch changes: its files, and the lines in them."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ciwatch.model.values import Value

_HUNK = re.compile(r"@@ -(\d{1,9})(,0)?(?:,\d+)? \+(\d{1,9})(,0)?(?:,\d+)? @@")
_HOST_LIKE = re.compile(r"(?<![\w.-])[a-z0-9][\w-]{0,62}(?:\.[\w-]{1,63}){1,8}")


class Edit(NamedTuple):
    """Neighbouring lines that were removed, added or both. The starts are lines of the old and new file."""

    old_start: int
    removed: int
    new_start: int
    added: int


class ChangedFile(Value):
    """One file of a diff."""

    # None where GitHub gives no patch, as for a binary file or a large change.
    edits: tuple[Edit, ...] | None = None
    # Whatever its added lines hold that could be a host's name.
    added_hosts: frozenset[str] = frozenset()

    def adds_line(self, number: int, base_patch: "ChangedFile | None" = None) -> bool:
        """Return whether this line was added or changed. With `base_patch`, it is a line of the merge."""
        base_edits = (base_patch.edits if base_patch else None) or ()
        for edit in self.edits or ():
            above = (each for each in base_edits if each.old_start < edit.old_start)
            start = edit.new_start + sum(each.added - each.removed for each in above)
            if start <= number < start + edit.added:
                return True
        return False


class Diff(Value):
    """The changed files by their paths. A renamed file is there under both of its names."""

    files: Mapping[str, ChangedFile]
    # False where GitHub's list may have been cut short.
    is_complete: bool = True


def parse_patch(patch: str) -> ChangedFile:
    """Return what a file's patch changes."""
    if not patch:
        return ChangedFile()
    lines = patch.split("\n")
    added = "\n".join(line[:1000] for line in lines if line.startswith("+"))
    return ChangedFile(tuple(_edits(lines)), frozenset(_HOST_LIKE.findall(added.lower())))


def numbered_lines(patch: str) -> Iterator[tuple[int | None, str]]:
    """Yield each line of a patch with its number in the new file, which only some lines have."""
    number = 0
    for line in patch.split("\n"):
        if hunk := _HUNK.match(line):
            number = int(hunk[3])
        if hunk or line.startswith(("-", "\\")):
            yield None, line
        else:
            yield number, line
            number += 1


def _edits(lines: list[str]) -> Iterator[Edit]:
    old = new = removed = added = 0
    for line in (*lines, " "):
        if line.startswith(("+", "-", "\\")):
            added += line[0] == "+"
            removed += line[0] == "-"
            continue
        if removed or added:
            yield Edit(old, removed, new, added)
        if hunk := _HUNK.match(line):
            # An empty side is numbered by the line before it.
            old, new = int(hunk[1]) + bool(hunk[2]), int(hunk[3]) + bool(hunk[4])
        else:
            old, new = old + removed + 1, new + added + 1
        removed = added = 0

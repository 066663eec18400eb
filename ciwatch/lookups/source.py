"""Queries about the repository's files, as of the watched commit."""

import asyncio
import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass

from ciwatch.github.api import Api
from ciwatch.lookups.query import Means, Query
from ciwatch.model.errors import NotFoundError
from ciwatch.model.excerpt import Location
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.text import clean, shorten
from ciwatch.model.topics import CHANGED_FILES, SNIPPETS, Snippet
from ciwatch.target.git import Checkout

_LINES_AROUND = 40
_WORKSPACE = re.compile(r"^.*?/(?:work|_work|__w|a)/([^/]+)/\1/|^/github/workspace/|^(?:\./)+")
_GUESSES = 3
_FILES_READ = 1000


@dataclass(frozen=True)
class ChangedFilesOf(Query[str, frozenset[str]]):
    pull_number: int
    head: str

    topic = CHANGED_FILES

    @property
    def key(self) -> str:
        return self.head

    async def fetch(self, means: Means) -> frozenset[str]:
        return await means.api.changed_files(self.pull_number, _FILES_READ)


@dataclass(frozen=True)
class SnippetAt(Query[Location, Snippet]):
    location: Location
    sha: str
    # The pull request's files, which may show what a partial path means.
    changed: frozenset[str]
    is_known: bool

    topic = SNIPPETS

    @classmethod
    def of(cls, location: Location, snapshot: Snapshot) -> "SnippetAt":
        details, sha = snapshot.details, snapshot.subject.sha
        changed = details.found(CHANGED_FILES, sha) or frozenset()
        return cls(location, sha, changed, details.found(SNIPPETS, location) is not None)

    @property
    def key(self) -> Location:
        return self.location

    @property
    def version(self) -> Hashable:
        return None if self.is_known else len(self.changed)

    async def fetch(self, means: Means) -> Snippet:
        return await _read_snippet(means.api, means.checkout, self.sha, self.location, self.changed)


def candidate_paths(printed: str, known: Collection[str]) -> list[str]:
    """Paths in the repository that a tool may have meant, likeliest first."""
    path = _WORKSPACE.sub("", printed.replace("\\", "/"))
    parts = [part for part in path.split("/") if part not in ("", ".", "..") and not part.endswith(":")]
    tails = ["/".join(parts[start:]) for start in range(len(parts))]
    is_outside = bool(re.match(r"/|\w:/", path))
    # A bare name cut from an outside path would more likely be a library's file than the project's.
    tails = tails[:-1] if is_outside and len(tails) > 2 else tails
    if exact := [tail for tail in tails if tail in known]:
        return exact[:1]
    # Tools print paths relative to the folder that they ran in.
    longer = [each for each in known if tails and each.endswith("/" + tails[0])]
    return longer if len(longer) == 1 else tails[-_GUESSES:] if is_outside else tails[:1]


async def _read_snippet(
    api: Api, checkout: Checkout, sha: str, location: Location, changed: Collection[str]
) -> Snippet:
    tree = await asyncio.to_thread(checkout.files_at, sha)
    for path in candidate_paths(location.path, set(tree) or changed):
        content = await asyncio.to_thread(checkout.file_at, sha, path) if tree else None
        try:
            content = await api.file(path, sha) if content is None else content
        except NotFoundError:
            continue
        lines = content.decode(errors="replace").removesuffix("\n").split("\n")
        if b"\0" in content[:8000] or not 0 < location.line <= len(lines):
            raise NotFoundError(f"{path} has no line {location.line} at {sha[:7]}.")
        start = max(0, location.line - 1 - _LINES_AROUND)
        shown = (
            shorten(clean(line[:1000].expandtabs(4)), 300)
            for line in lines[start : location.line + _LINES_AROUND]
        )
        return Snippet(path, location.line, start + 1, tuple(shown))
    raise NotFoundError(f"{location.path} is not in the repository at {sha[:7]}.")

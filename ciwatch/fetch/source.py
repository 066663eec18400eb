"""Queries about the repository's files, as of the watched commit."""

import asyncio
import re
from collections.abc import Collection, Hashable
from contextlib import suppress

from ciwatch.fetch.query import FetchContext, Query
from ciwatch.github.api import Api
from ciwatch.model.errors import NotFoundError
from ciwatch.model.excerpt import Location
from ciwatch.model.text import clean, shorten
from ciwatch.model.topics import CHANGED_FILES, SNIPPETS, Snippet
from ciwatch.triage.board import Board

_LINES_AROUND = 40
_WORKSPACE = re.compile(r"^.*?/(?:work|_work|__w|a)/([^/]+)/\1/|^/github/workspace/|^(?:\./)+")
_GUESSES = 3
_FILES_READ = 1000


class ChangedFilesOf(Query[str, frozenset[str]]):
    pull_number: int
    head: str

    topic = CHANGED_FILES

    @property
    def key(self) -> str:
        return self.head

    async def fetch(self, context: FetchContext) -> frozenset[str]:
        return await context.api.changed_files(self.pull_number, _FILES_READ)


class SnippetAt(Query[Location, Snippet]):
    location: Location
    sha: str
    merge_commit: str | None
    # The pull request's files, which may show what a partial path means.
    changed: frozenset[str]
    is_known: bool

    topic = SNIPPETS

    @classmethod
    def of(cls, location: Location, board: Board) -> "SnippetAt":
        fetched, sha = board.fetched, board.snapshot.subject.sha
        changed = fetched.found(CHANGED_FILES, sha) or frozenset()
        return cls(location, sha, board.merge_commit, changed, fetched.found(SNIPPETS, location) is not None)

    @property
    def key(self) -> Location:
        return self.location

    @property
    def version(self) -> Hashable:
        return self.merge_commit or (None if self.is_known else len(self.changed))

    async def fetch(self, context: FetchContext) -> Snippet:
        checkout, location = context.checkout, self.location
        tree = await asyncio.to_thread(checkout.files_at, self.sha)
        for path in candidate_paths(location.path, set(tree) or self.changed):
            is_local = tree and not self.merge_commit
            content = await asyncio.to_thread(checkout.file_at, self.sha, path) if is_local else None
            with suppress(NotFoundError):
                content = content or await file_as_tested(context.api, path, self.sha, self.merge_commit)
            if content is not None:
                return _snippet_of(content, path, location.line)
        raise NotFoundError(f"{location.path} is not in the repository at {self.sha[:7]}.")


async def file_as_tested(api: Api, path: str, head: str, merge_commit: str | None, *limit: int) -> bytes:
    """GitHub drops a test merge some time after the next has replaced it."""
    if merge_commit:
        with suppress(NotFoundError):
            return await api.file(path, merge_commit, *limit)
    return await api.file(path, head, *limit)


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


def _snippet_of(content: bytes, path: str, line: int) -> Snippet:
    lines = content.decode(errors="replace").removesuffix("\n").split("\n")
    if b"\0" in content[:8000] or not 0 < line <= len(lines):
        raise NotFoundError(f"{path} has no line {line} in the commit that was tested.")
    start = max(0, line - 1 - _LINES_AROUND)
    shown = (shorten(clean(each[:1000].expandtabs(4)), 300) for each in lines[start : line + _LINES_AROUND])
    return Snippet(path, line, start + 1, tuple(shown))

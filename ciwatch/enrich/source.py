"""Finds the source lines that a location points at, as of the watched commit."""

import asyncio
import re
from collections.abc import Collection

from ciwatch.github.api import Api
from ciwatch.model.details import Source
from ciwatch.model.errors import NotFoundError
from ciwatch.model.excerpt import Location
from ciwatch.model.text import clean, shorten
from ciwatch.target.git import Checkout

_LINES_AROUND = 40
_WORKSPACE = re.compile(r"^.*?/(?:work|_work|__w|a)/([^/]+)/\1/|^/github/workspace/|^(?:\./)+")
_GUESSES = 3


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


async def read_source(
    api: Api, checkout: Checkout, sha: str, location: Location, changed: Collection[str]
) -> Source:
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
        return Source(path, location.line, start + 1, tuple(shown))
    raise NotFoundError(f"{location.path} is not in the repository at {sha[:7]}.")

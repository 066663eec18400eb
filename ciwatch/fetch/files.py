"""Fetches the repository's files as they were tested: source lines and workflow files."""

import asyncio
import re
from collections.abc import Collection, Hashable
from contextlib import suppress

from ciwatch.diagnose.locations import in_checkout
from ciwatch.fetch.context import FetchContext
from ciwatch.github.api import Api
from ciwatch.github.pulls import PullReader
from ciwatch.logs.decoding import decode
from ciwatch.model.diff import Diff
from ciwatch.model.errors import NotFoundError, TransientError
from ciwatch.model.fetched import Request
from ciwatch.model.pull_details import Patches
from ciwatch.model.requests import DiffOf, PatchesOf, Snippet, SnippetAt
from ciwatch.model.text import clean, shorten
from ciwatch.triage.board import Board
from ciwatch.workflow.definitions import BaseWorkflowOf, CalledWorkflowOf, JobDefinition, WorkflowOf
from ciwatch.workflow.parser import parse_workflow

_LINES_AROUND = 40
_GUESSES = 3
_FILES_READ = 1000
MAX_WORKFLOW_BYTES = 256 * 1024
_IN_ANOTHER_REPOSITORY = re.compile(r"(\w[\w-]*/(?!\.+/)[\w.-]+)/(.+)@(.+)", re.ASCII)


async def workflow(context: FetchContext, request: WorkflowOf) -> tuple[JobDefinition, ...]:
    head, merge = context.board.snapshot.subject.sha, tested_merge(context.board, request)
    path = request.path.partition("@")[0]
    content = await _file_as_tested(context.api, path, head, merge, MAX_WORKFLOW_BYTES)
    return await asyncio.to_thread(parse_workflow, content)


def tested_merge(board: Board, request: WorkflowOf) -> str | None:
    """Return the merge commit whose version of the workflow ran, if a log has named one."""
    if board.merge_commit is None:
        return None
    is_merged = any(run.path == request.path and run.event == "pull_request" for run in board.runs)
    return board.merge_commit if is_merged else None


async def base_workflow(context: FetchContext, request: BaseWorkflowOf) -> tuple[JobDefinition, ...]:
    try:
        content = await context.api.file(request.path.partition("@")[0], request.branch, MAX_WORKFLOW_BYTES)
    except NotFoundError:
        # The pull request adds the workflow.
        return ()
    return await asyncio.to_thread(parse_workflow, content)


async def called_workflow(context: FetchContext, request: CalledWorkflowOf) -> tuple[JobDefinition, ...]:
    api, path, ref = context.api, request.uses, context.board.snapshot.subject.sha
    if remote := _IN_ANOTHER_REPOSITORY.fullmatch(request.uses):
        repository, path, ref = remote.groups()
        api = Api(api.client, repository)
    return await asyncio.to_thread(parse_workflow, await api.file(path, ref, MAX_WORKFLOW_BYTES))


class ChangesBetween(Request[Diff]):
    """What the commit `head` has changed since it parted from the commit `base`."""

    base: str
    head: str


async def diff(context: FetchContext, request: DiffOf) -> Diff:
    return await context.api.pull_diff(request.number, _FILES_READ)


async def patches(context: FetchContext, request: PatchesOf) -> Patches:
    """Read the files of the commit on screen. GitHub lists those of whatever the head is by now."""
    subject = context.board.snapshot.subject
    before = await context.api.pull(request.number)
    listed = await PullReader(context.api.client).patches(subject.repository, request.number)
    after = await context.api.pull(request.number)
    if not before.sha == after.sha == subject.sha:
        raise TransientError("A push came while its files were being read.")
    return listed


async def changes_between(context: FetchContext, request: ChangesBetween) -> Diff:
    return await context.api.diff_between(request.base, request.head)


async def snippet(context: FetchContext, request: SnippetAt) -> Snippet:
    """Read the source from the local checkout if it has the commit that was tested, and else from GitHub."""
    board, location = context.board, request.location
    sha = board.snapshot.subject.sha
    local_files = await asyncio.to_thread(context.checkout.files_at, sha)
    is_local = bool(local_files) and not board.merge_commit
    for path in candidate_paths(location.path, set(local_files) or board.snapshot.changed_files):
        content = await asyncio.to_thread(context.checkout.file_at, sha, path) if is_local else None
        with suppress(NotFoundError):
            content = content or await _file_as_tested(context.api, path, sha, board.merge_commit)
        if content is not None:
            return _snippet_of(content, path, location.line)
    raise NotFoundError(f"{location.path} is not in the repository at {sha[:7]}.")


def snippet_version(board: Board, request: SnippetAt) -> Hashable:
    """Return a value that changes when the merge commit, or the files that a path may mean, become known."""
    if board.merge_commit or board.fetched.value(request):
        return board.merge_commit
    return len(board.snapshot.changed_files)


async def _file_as_tested(api: Api, path: str, head: str, merge_commit: str | None, *limit: int) -> bytes:
    """Return the file in the merge commit, or in the head where GitHub has dropped that commit."""
    if merge_commit:
        with suppress(NotFoundError):
            return await api.file(path, merge_commit, *limit)
    return await api.file(path, head, *limit)


def candidate_paths(printed: str, known: Collection[str]) -> list[str]:
    """Return the paths in the repository that a tool may have meant, likeliest first."""
    path = in_checkout(printed)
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
    lines = "".join(decode([content])).removesuffix("\n").split("\n")
    if "\0" in "".join(lines[:100]) or not 0 < line <= len(lines):
        raise NotFoundError(f"{path} has no line {line} in the commit that was tested.")
    start = max(0, line - 1 - _LINES_AROUND)
    shown = (shorten(clean(each[:1000].expandtabs(4)), 300) for each in lines[start : line + _LINES_AROUND])
    return Snippet(path, line, start + 1, tuple(shown))

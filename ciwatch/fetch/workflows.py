"""Reads all of a pull request's workflow files, to tell why a check does not start."""

import asyncio
from collections.abc import Mapping

from ciwatch.fetch.context import FetchContext
from ciwatch.fetch.files import MAX_WORKFLOW_BYTES
from ciwatch.github.api import Api
from ciwatch.model.diff import Diff
from ciwatch.model.errors import TooLargeError, UsageError
from ciwatch.model.requests import DiffOf
from ciwatch.model.runs import ACTIONS_APP_ID
from ciwatch.model.subject import PullRequest
from ciwatch.model.tasks import gather
from ciwatch.model.values import replace
from ciwatch.workflow.definitions import WorkflowFile, Workflows, WorkflowsOf
from ciwatch.workflow.parser import parse_workflow_file
from ciwatch.workflow.triggers import Change

_FOLDER = ".github/workflows"
_MAX_FILES = 100


async def workflows(context: FetchContext, request: WorkflowsOf) -> Workflows:
    """Return the base's files, with the pull request's versions of those that it changes."""
    api, snapshot = context.api, context.board.snapshot
    pull = snapshot.subject.pull
    assert pull, "only a pull request has required checks"
    on_base, on_head, diff, message, known = await asyncio.gather(
        api.folder(_FOLDER, request.base_branch),
        api.folder(_FOLDER, pull.sha),
        context.fetch(DiffOf(pull.number, request.base_branch)),
        api.commit_message(pull.sha),
        api.workflows(),
    )
    if len(on_base | on_head) > _MAX_FILES:
        raise TooLargeError(f"The repository has over {_MAX_FILES} workflow files.")
    changed = {path: sha for path, sha in on_head.items() if path in diff.files}
    of_base, of_head = await asyncio.gather(
        _read_all(api, on_base, request.base_branch), _read_all(api, changed, pull.sha)
    )
    merged = {path: file for path, file in of_base.items() if path not in diff.files} | of_head
    disabled = {each.path for each in known if not each.is_active}
    ran = {run.file for run in snapshot.runs if run.has_readable_file}
    has_no_checks = not (snapshot.runs or snapshot.checks)
    return Workflows(
        tuple(replace(each, is_disabled=each.path in disabled) for each in merged.values() if each),
        is_complete=diff.is_complete and all(merged.values()) and ran <= merged.keys(),
        replaced=tuple(file for path, file in of_base.items() if file and path in diff.files),
        change=_change_of(pull, snapshot.subject.rules_branch, message, diff),
        has_other_apps=has_no_checks and await _has_other_apps(api, pull),
    )


def _change_of(pull: PullRequest, rules_branch: str | None, message: str, diff: Diff) -> Change:
    return Change(
        base_branch=rules_branch or pull.base_branch,
        branch=pull.branch,
        is_from_fork=pull.head_repository.lower() != pull.base_repository.lower(),
        head_message=message,
        paths=tuple(diff.files) if diff.is_complete else None,
    )


async def _read_all(api: Api, shas: Mapping[str, str], ref: str) -> dict[str, WorkflowFile | None]:
    """Return the workflows among these files by their paths, with None for one that cannot be parsed."""

    async def read(path: str) -> WorkflowFile | None:
        async def parse() -> WorkflowFile:
            content = await api.file(path, ref, MAX_WORKFLOW_BYTES)
            return await asyncio.to_thread(parse_workflow_file, path, content)

        try:
            return await api.once((path, shas[path]), WorkflowFile, parse)
        except (UsageError, TooLargeError):
            return None

    paths = [path for path in shas if path.endswith((".yml", ".yaml"))]
    return dict(zip(paths, await gather(map(read, paths)), strict=True))


async def _has_other_apps(api: Api, pull: PullRequest) -> bool:
    listings = await gather([api.checks(pull.base_sha), api.statuses(pull.base_sha)])
    return any(check.app_id != ACTIONS_APP_ID for each in listings for check in each.items_or_raise())

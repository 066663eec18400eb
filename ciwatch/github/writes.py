"""The endpoints that change something on GitHub, and those that tell what became of a change."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

from ciwatch.github import graphql
from ciwatch.github.api import Api
from ciwatch.github.fields import Fields
from ciwatch.github.paging import Pager
from ciwatch.github.parsing import timestamp
from ciwatch.github.session import Reply
from ciwatch.model.errors import ForbiddenError, NotFoundError, RefusedError, TransientError

_REFUSALS = {"FORBIDDEN": ForbiddenError, "INSUFFICIENT_SCOPES": ForbiddenError, "NOT_FOUND": NotFoundError}


class MergeProgress(NamedTuple):
    """Where an asynchronous merge stands: "pending", "merged", "enqueued" or "failed"."""

    status: str
    message: str = ""
    uuid: str = ""


class Posted(NamedTuple):
    """A comment or a review on a pull request. Only a review has a state and a commit."""

    author: str
    text: str
    at: float
    state: str
    sha: str


class RunWrites:
    """The writes to one repository's runs."""

    def __init__(self, api: Api) -> None:
        self._api = api

    async def post_to_run(self, run_id: int, verb: str, *, debug: bool = False) -> None:
        await self._post(f"runs/{run_id}/{verb}", {"enable_debug_logging": True} if debug else None)

    async def rerun_job(self, job_id: int, *, debug: bool = False) -> None:
        await self._post(f"jobs/{job_id}/rerun", {"enable_debug_logging": True} if debug else None)

    async def approve_deployments(self, run_id: int, environment_ids: Sequence[int]) -> None:
        body = {"environment_ids": list(environment_ids), "state": "approved", "comment": ""}
        await self._post(f"runs/{run_id}/pending_deployments", body)

    async def _post(self, tail: str, body: Mapping[str, object] | None) -> None:
        await self._api.client.write("POST", f"{self._api.home}/actions/{tail}", body)


class PullWrites:
    """The writes to one pull request. Each that can names the commit `sha`, which the user has seen."""

    def __init__(self, api: Api, number: int, node_id: str, sha: str) -> None:
        self._client = api.client
        self._pull = f"{api.home}/pulls/{number}"
        self._comments = f"{api.home}/issues/{number}/comments"
        self._node_id = node_id
        self._sha = sha

    async def comment(self, text: str) -> None:
        await self._client.write("POST", self._comments, {"body": text})

    async def review(self, event: str, text: str) -> None:
        body = {"commit_id": self._sha, "event": event, **({"body": text} if text else {})}
        await self._client.write("POST", f"{self._pull}/reviews", body)

    async def update_branch(self) -> None:
        await self._client.write("PUT", f"{self._pull}/update-branch", {"expected_head_sha": self._sha})

    async def merge_async(self, method: str) -> MergeProgress:
        """Ask for a merge by this method, or with none for a place in the merge queue."""
        how = (
            {"merge_action": "direct_merge", "merge_method": method}
            if method
            else {"merge_action": "merge_queue"}
        )
        body = {"sha": self._sha, "bypass_rules": False, **how}
        reply = await self._client.write("PUT", f"{self._pull}/merge-async", body)
        with suppress(ValueError, RecursionError):
            return _progress_of(reply)
        raise self._client.session.unexpected_reply()

    async def merge_progress(self, uuid: str) -> MergeProgress:
        return await self._client.get(f"{self._pull}/merge-async/{quote(uuid, safe='')}", _progress_of)

    async def merge_at_once(self, method: str) -> None:
        """Merge on a host that lacks `merge_async`. For an administrator, this bypasses every rule."""
        await self._client.write("PUT", f"{self._pull}/merge", {"sha": self._sha, "merge_method": method})

    async def enqueue(self) -> None:
        await self._mutate(graphql.ENQUEUE, expectedHeadOid=self._sha)

    async def enable_auto_merge(self, method: str) -> None:
        """Turn auto-merge on. There is no method where a merge queue has its own."""
        how = {"mergeMethod": method.upper()} if method else {}
        await self._mutate(graphql.ENABLE_AUTO_MERGE, expectedHeadOid=self._sha, **how)

    async def disable_auto_merge(self) -> None:
        await self._mutate(graphql.DISABLE_AUTO_MERGE)

    async def _mutate(self, mutation: str, **given: str) -> None:
        data, errors = await self._client.graphql(
            mutation, {"input": {"pullRequestId": self._node_id, **given}}
        )
        if errors and errors[0].text("type"):
            kind = _REFUSALS.get(errors[0].text("type"), RefusedError)
            raise kind(f"GitHub refused: {errors[0].text('message').rstrip('.')}.")
        if errors or not data:
            # An error with no type is GraphQL's own time-out or failure, which may come after the effect.
            message = errors[0].text("message") if errors else ""
            raise TransientError(f"GitHub's GraphQL gave no answer. {message}".strip())

    async def comments_since(self, moment: float) -> tuple[Posted, ...]:
        query = {"since": timestamp(moment)}
        return (await Pager(self._client).read(self._comments, _parse_posted, query=query)).items_or_raise()

    async def reviews(self) -> tuple[Posted, ...]:
        return (await Pager(self._client).read(f"{self._pull}/reviews", _parse_posted)).items_or_raise()


def _progress_of(reply: Reply) -> MergeProgress:
    body = Fields.decode(reply.body)
    details = body.child("details")
    if body.text("status") not in ("pending", "merged", "enqueued", "failed"):
        raise ValueError("not the state of a merge")
    return MergeProgress(body.text("status"), details.text("message"), details.text("uuid"))


def _parse_posted(fields: Fields) -> Posted:
    at = fields.time("submitted_at") or fields.time("created_at") or 0
    # The text is only compared with what was sent, so it is not cleaned.
    text = str(fields.raw("body") or "")
    return Posted(
        fields.child("user").text("login"), text, at, fields.text("state"), fields.text("commit_id")
    )

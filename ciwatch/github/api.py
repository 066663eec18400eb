"""The endpoints that ciwatch reads, for one repository, in terms of the model."""

import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from functools import reduce
from operator import attrgetter, or_
from typing import NamedTuple, TypeVar
from urllib.parse import quote

from ciwatch.github import graphql, parsing
from ciwatch.github.client import Client, DownloadStream, Query
from ciwatch.github.fields import Fields
from ciwatch.github.paging import Listing, Pager
from ciwatch.github.session import Reply
from ciwatch.model.branches import BranchCommit, MergedPull, RunFilter, RunPage, TimeRange, WorkflowFacts
from ciwatch.model.diff import Diff
from ciwatch.model.errors import AuthError, NotFoundError, RefusedError, TransientError
from ciwatch.model.rules import Rules
from ciwatch.model.runs import Annotation, Artifact, Gate, Job, Run
from ciwatch.model.state import State
from ciwatch.model.subject import PullRequest
from ciwatch.model.values import replace

T = TypeVar("T")

# GitHub stops a filtered list of runs at 1,000, so a list of that length may not be all.
MAX_RUNS = 999
# A comparison lists no more, and does not say that it has left some out.
_MOST_COMPARED_FILES = 300
_MAX_FILE_BYTES = 2 * 1024 * 1024
_BY_ID = attrgetter("id")


def _segment(value: str) -> str:
    return quote(value, safe="")


def _sha_of(reply: Reply) -> str:
    text = reply.body.decode().strip()
    return parsing.parse_sha(Fields.decode(reply.body).text("sha") if text.startswith("{") else text)


def _run_page_of(reply: Reply) -> RunPage:
    body = Fields.decode(reply.body)
    if not isinstance(body.raw("workflow_runs"), list):
        raise ValueError("not a list of runs")
    runs = []
    for entry in body.children("workflow_runs"):
        with suppress(ValueError):
            runs.append(parsing.parse_run(entry))
    return RunPage(tuple(runs), body.number("total_count") or len(runs), reply.headers.get("etag", ""))


class RepositoryFacts(NamedTuple):
    """What GitHub says of a repository."""

    full_name: str
    default_branch: str
    # The repository that it is a fork of, or nothing.
    parent: str


class Api:
    """One repository's endpoints."""

    def __init__(self, client: Client, full_name: str) -> None:
        self.client = client
        self.session = client.session
        self._pager = Pager(client)
        self.full_name = full_name

    @property
    def home(self) -> str:
        """The path of the repository."""
        return f"/repos/{self.full_name}"

    async def once(self, key: object, kind: type[T], fetch: Callable[[], Awaitable[T]]) -> T:
        """Return a value that never changes, from the cache if it is there."""
        return await self.session.token_cache.once(
            (self.full_name, kind.__name__, key), kind, self.full_name, fetch
        )

    def forget_if_kept(self, key: object, kind: type[T]) -> None:
        """Forget the repository if `once` has kept this value, whose source GitHub now refuses."""
        token_cache = self.session.token_cache
        if token_cache.get((self.full_name, kind.__name__, key), kind) is not None:
            token_cache.forget(self.full_name)

    async def _object(
        self, path: str, parse: Callable[[Fields], T], query: Query | None = None, *, polled: bool = False
    ) -> T:
        return await self.client.get(
            path, lambda reply: parse(Fields.decode(reply.body)), query, polled=polled
        )

    async def login(self) -> str:
        return await self._object("/user", lambda user: user.text("login"), polled=True)

    async def repository(self) -> RepositoryFacts:
        def parse(repo: Fields) -> RepositoryFacts:
            parent = repo.child("parent").text("full_name")
            return RepositoryFacts(repo.text("full_name"), repo.text("default_branch"), parent)

        try:
            return await self._object(self.home, parse)
        except (NotFoundError, AuthError):
            self.session.token_cache.forget(self.full_name)
            raise

    async def pull(self, number: int) -> PullRequest:
        return await self._object(f"{self.home}/pulls/{number}", parsing.parse_pull, polled=True)

    async def pulls(self, query: Query, limit: int) -> tuple[PullRequest, ...]:
        path, by_number = f"{self.home}/pulls", attrgetter("number")
        listing = await self._pager.read(
            path, parsing.parse_pull, query=query, polled=True, limit=limit, identity_of=by_number
        )
        return listing.items

    async def pulls_holding(self, sha: str) -> tuple[PullRequest, ...]:
        """Return the pull requests that hold the commit. GitHub leaves out those from forks."""
        try:
            return (await self._pager.read(f"{self.home}/commits/{sha}/pulls", parsing.parse_pull)).items
        except RefusedError:
            return ()

    async def pull_diff(self, number: int, limit: int) -> Diff:
        listing = await self._pager.read(
            f"{self.home}/pulls/{number}/files", parsing.parse_changed_file, limit=limit
        )
        return Diff({path: file for paths, file in listing.items for path in paths}, listing.error is None)

    async def diff_between(self, base: str, head: str) -> Diff:
        """Return what `head` has changed since it parted from `base`."""

        def parse(compared: Fields) -> Diff:
            files = [parsing.parse_changed_file(each) for each in compared.children("files")]
            return Diff(
                {path: file for paths, file in files for path in paths}, len(files) < _MOST_COMPARED_FILES
            )

        return await self._object(
            f"{self.home}/compare/{_segment(base)}...{_segment(head)}", parse, {"per_page": 1}
        )

    async def commit_sha(self, ref: str) -> str:
        path = f"{self.home}/commits/{_segment(ref)}"
        try:
            return await self.client.get(path, _sha_of, accept="application/vnd.github.sha", polled=True)
        except RefusedError as error:
            # An unknown ref is 422, and an empty repository 409.
            raise NotFoundError(str(error)) from None

    async def branch_sha(self, branch: str) -> str:
        path = f"{self.home}/git/ref/heads/{quote(branch)}"
        return await self._object(path, lambda ref: parsing.parse_sha(ref.child("object").text("sha")))

    async def poll_branch(self, branch: str) -> str:
        """Return the branch's SHA. Unlike `branch_sha`, this may be polled often."""
        return await self.commit_sha(f"heads/{branch}")

    async def merge_base(self, base: str, head: str) -> str:
        path = f"{self.home}/compare/{_segment(base)}...{head}"
        # Only page 1 carries the patches, and every page names the merge base.
        return await self._object(
            path,
            lambda compared: parsing.parse_sha(compared.child("merge_base_commit").text("sha")),
            {"per_page": 1, "page": 2},
        )

    async def commits(self, start: str, limit: int, until: float | None = None) -> tuple[str, ...]:
        """Return the SHAs from `start` back, and only of the commits made by the time `until`."""
        query = {"sha": start, **({} if until is None else {"until": parsing.timestamp(until)})}
        listing = await self._pager.read(
            f"{self.home}/commits", parsing.parse_commit, query=query, limit=limit
        )
        return tuple(each.sha for each in listing.items if until is None or each.committed_at <= until)

    async def commit_page(self, branch: str, start: str = "") -> tuple[BranchCommit, ...]:
        """Return up to 100 of the branch's commits, from its tip or from `start` back.

        GraphQL gives their pull requests too. Where it gives nothing, REST has the commits, or says why not.
        """
        owner, _, name = self.full_name.partition("/")
        variables = {"owner": owner, "name": name, "start": start or f"refs/heads/{branch}"}
        with suppress(RefusedError, TransientError, ValueError):
            data, _ = await self.client.graphql(graphql.COMMIT_HISTORY, variables)
            if nodes := data.child("repository").child("object").child("history").children("nodes"):
                return tuple(parsing.parse_commit_node(node, branch) for node in nodes)
        # The list would take a tag or a SHA for a branch.
        query = {"sha": start or await self.poll_branch(branch)}
        listing = await self._pager.read(f"{self.home}/commits", parsing.parse_commit, query=query, limit=100)
        if not listing.items:
            raise self.session.unexpected_reply()
        return listing.items

    async def merged_pull(self, sha: str, branch: str) -> MergedPull | None:
        """Return the pull request that brought the commit to the branch, if one did."""
        merged = (
            pull for pull in await self.pulls_holding(sha) if pull.merged and pull.base_branch == branch
        )
        return next((MergedPull(pull.number, pull.title, pull.author) for pull in merged), None)

    async def file(self, path: str, sha: str, max_bytes: int = _MAX_FILE_BYTES) -> bytes:
        if {"", ".", ".."} & set(path.split("/")):
            raise NotFoundError("The path leaves the repository.")
        return await self.client.get(
            f"{self.home}/contents/{quote(path)}",
            lambda reply: reply.body,
            {"ref": sha},
            accept="application/vnd.github.raw+json",
            max_bytes=max_bytes,
        )

    async def folder(self, path: str, ref: str) -> dict[str, str]:
        """Return the SHA of each file in a folder by its path, and nothing if there is no such folder."""

        def parse(reply: Reply) -> dict[str, str]:
            entries = Fields({"entries": json.loads(reply.body)}).children("entries")
            return {each.text("path"): each.text("sha") for each in entries if each.text("type") == "file"}

        try:
            return await self.client.get(f"{self.home}/contents/{quote(path)}", parse, {"ref": ref})
        except NotFoundError:
            return {}

    async def commit_message(self, sha: str) -> str:
        def parse(commit: Fields) -> str:
            return str(commit.child("commit").raw("message") or "")

        return await self._object(f"{self.home}/commits/{sha}", parse, {"per_page": 1})

    async def runs(self, sha: str, event: str = "") -> Listing[Run]:
        """Return the commit's runs. Of a list that passes the limit, that is only the newest."""
        query = {"head_sha": parsing.parse_sha(sha), **({"event": event} if event else {})}
        return await self._pager.read(
            f"{self.home}/actions/runs",
            parsing.parse_run,
            items_field="workflow_runs",
            query=query,
            polled=True,
            limit=MAX_RUNS,
            identity_of=_BY_ID,
            all_or_first_page=True,
        )

    async def run_page(
        self, run_filter: RunFilter, created: TimeRange, size: int, number: int, known: RunPage | None
    ) -> RunPage:
        """Return a page of the runs that were created in a range. It is `known` if that still holds."""
        workflow = f"/workflows/{run_filter.workflow_id}" if run_filter.workflow_id else ""
        start = parsing.timestamp(created.start)
        query: Query = {
            "branch": run_filter.branch,
            "event": run_filter.event,
            "status": run_filter.status,
            "head_sha": run_filter.sha,
            "created": f">={start}" if created.end is None else f"{start}..{parsing.timestamp(created.end)}",
            # They change with every push to a pull request, and the page's ETag with them.
            "exclude_pull_requests": "true",
            "per_page": size,
            "page": number,
        }
        page = await self.client.get_if_changed(
            f"{self.home}/actions{workflow}/runs",
            _run_page_of,
            {name: value for name, value in query.items() if value},
            known.etag if known else "",
        )
        page = page or known
        assert page, "only a request with an ETag is answered with 304"
        return page

    async def workflow(self, workflow_id: int) -> WorkflowFacts:
        path = f"{self.home}/actions/workflows/{workflow_id}"
        return await self._object(path, parsing.parse_workflow_facts)

    async def workflows(self) -> tuple[WorkflowFacts, ...]:
        path, parse = f"{self.home}/actions/workflows", parsing.parse_workflow_facts
        return (await self._pager.read(path, parse, items_field="workflows", polled=True)).items

    async def executions(self, name: str, suite_nodes: Sequence[str]) -> tuple[tuple[Job, ...], ...]:
        """Return every attempt of the job in each of many runs, at the cost of one request."""
        data, _ = await self.client.graphql(graphql.JOB_HISTORY, {"name": name, "suites": list(suite_nodes)})
        suites = {node.text("id"): node.child("checkRuns") for node in data.children("nodes")}
        if not all(suites.get(node) for node in suite_nodes):
            raise RefusedError("GitHub's GraphQL does not show this token the check runs.")
        try:
            return tuple(
                tuple(map(parsing.parse_check_node, suites[node].children("nodes"))) for node in suite_nodes
            )
        except ValueError:
            raise RefusedError("GitHub's GraphQL gave a check run without an id.") from None

    async def is_rollup_green(self, sha: str) -> bool:
        """Return whether GitHub says that all of the commit's check runs and statuses have passed."""
        owner, _, name = self.full_name.partition("/")
        data, _ = await self.client.graphql(graphql.ROLLUP_STATE, {"owner": owner, "name": name, "sha": sha})
        return data.child("repository").child("object").child("statusCheckRollup").text("state") == "SUCCESS"

    async def run(self, run_id: int, attempt: int | None = None) -> Run:
        tail = f"/attempts/{attempt}" if attempt else ""
        return await self._object(f"{self.home}/actions/runs/{run_id}{tail}", parsing.parse_run, polled=True)

    async def jobs(self, run_id: int, attempt: int, *, polled: bool = False) -> Listing[Job]:
        try:
            # By attempt, so that a re-run cannot swap the list between two pages.
            return await self._jobs(f"{run_id}/attempts/{attempt}", {}, polled)
        except NotFoundError:
            listing = await self.jobs_of_all_attempts(run_id, polled=polled)
            return Listing(tuple(job for job in listing.items if job.attempt == attempt), listing.error)

    async def jobs_of_all_attempts(self, run_id: int, *, polled: bool = False) -> Listing[Job]:
        return await self._jobs(str(run_id), {"filter": "all"}, polled)

    async def _jobs(self, run_path: str, query: Query, polled: bool) -> Listing[Job]:
        path = f"{self.home}/actions/runs/{run_path}/jobs"
        return await self._pager.read(
            path, parsing.parse_job, items_field="jobs", query=query, polled=polled, identity_of=_BY_ID
        )

    async def job(self, job_id: int) -> Job:
        return await self._object(f"{self.home}/actions/jobs/{job_id}", parsing.parse_job, polled=True)

    async def check_sha(self, check_id: int) -> str:
        path = f"{self.home}/check-runs/{check_id}"
        return await self._object(path, lambda check: parsing.parse_sha(check.text("head_sha")))

    async def checks(self, sha: str) -> Listing[Job]:
        path = f"{self.home}/commits/{sha}/check-runs"
        # The default filter keeps one check run per name in a suite, and job names are not unique.
        return await self._pager.read(
            path,
            parsing.parse_check,
            items_field="check_runs",
            query={"filter": "all"},
            polled=True,
            identity_of=_BY_ID,
        )

    async def statuses(self, sha: str) -> Listing[Job]:
        path = f"{self.home}/commits/{sha}/status"
        listing = await self._pager.read(
            path, parsing.parse_status, items_field="statuses", polled=True, identity_of=_BY_ID
        )
        states = {status.state for status in listing.items}
        # With no statuses at all, GitHub says "pending".
        expected = (
            "failure" if State.FAILED in states else "success" if states == {State.PASSED} else "pending"
        )
        if listing.error or listing.combined_states <= {expected}:
            return listing
        error = TransientError("The list of commit statuses disagrees with its own summary; try again.")
        return replace(listing, error=error)

    async def rulesets(self, branch: str) -> Rules:
        path = f"{self.home}/rules/branches/{_segment(branch)}"
        return reduce(
            or_, (await self._pager.read(path, parsing.parse_rule, polled=True)).items_or_raise(), Rules()
        )

    async def protection(self, branch: str) -> Rules:
        path = f"{self.home}/branches/{_segment(branch)}"
        return await self._object(path, parsing.parse_protection, polled=True)

    async def gates(self, run_id: int) -> tuple[Gate, ...]:
        path = f"{self.home}/actions/runs/{run_id}/pending_deployments"
        return (await self._pager.read(path, parsing.parse_gate, polled=True)).items_or_raise()

    async def annotations(self, job_id: int) -> tuple[Annotation, ...]:
        path = f"{self.home}/check-runs/{job_id}/annotations"
        try:
            return (await self._pager.read(path, parsing.parse_annotation, limit=300)).items
        except NotFoundError:
            return ()

    async def artifacts(self, run_id: int) -> tuple[Artifact, ...]:
        listing = await self._pager.read(
            f"{self.home}/actions/runs/{run_id}/artifacts",
            lambda fields: parsing.parse_artifact(fields, run_id),
            items_field="artifacts",
            polled=True,
            identity_of=_BY_ID,
        )
        return listing.items_or_raise()

    def log(self, job_id: int) -> AbstractAsyncContextManager[DownloadStream]:
        return self.client.download(f"{self.home}/actions/jobs/{job_id}/logs", may_be_html=False)

    def artifact(self, artifact: Artifact) -> AbstractAsyncContextManager[DownloadStream]:
        # A single page can be stored as it is. Where there is a digest, that tells it from a proxy's.
        may_be_html = bool(artifact.digest) or artifact.name.lower().endswith((".html", ".htm"))
        return self.client.download(
            f"{self.home}/actions/artifacts/{artifact.id}/zip", may_be_html=may_be_html
        )

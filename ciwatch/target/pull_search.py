"""Finds the pull request behind a branch or a commit. Where it is missed, so are its required checks."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from ciwatch.github.api import Api
from ciwatch.github.refusals import SingleSignOnError
from ciwatch.model.errors import NotFoundError, UsageError
from ciwatch.model.subject import PullRequest
from ciwatch.model.tasks import gather

Heads = Sequence[tuple[str, str]]

_OPEN_PULLS_SEARCHED = 300


async def pull_from(api: Api, heads: Heads, local_sha: str | None) -> PullRequest | None:
    """Return the pull request that comes from one of the `heads`, preferring an open one.

    `heads` are (owner, branch) pairs, and the first has the local branch's name.
    """
    own_name = heads[0][1]

    def is_meant(pull: PullRequest, owner: str) -> bool:
        """Return whether the pull request is this branch's, and not that of a base which it tracks."""
        if pull.branch == own_name or pull.branch not in (pull.default_branch, pull.base_branch):
            return True
        from_fork = pull.head_repository != pull.base_repository
        # gh checks a fork's main out as OWNER/main.
        named = own_name.lower() == f"{owner}/{pull.branch}".lower()
        return from_fork and (named or pull.sha == local_sha)

    async def pulls_of(owner: str, branch: str) -> list[PullRequest]:
        pulls = await api.pulls({"head": f"{owner}:{branch}", "state": "all"}, limit=10)
        return [
            pull
            for pull in pulls
            if pull.branch == branch
            and _owner_of(pull).lower() in (owner.lower(), "")
            and is_meant(pull, owner)
            # An ended one counts only while the branch still stands where it did.
            and (pull.is_open or (pull.sha == local_sha and branch != pull.default_branch))
        ]

    pulls = [pull for each in await gather(pulls_of(*head) for head in heads) for pull in each]
    return max(pulls, key=lambda pull: (pull.is_open, pull.sha == local_sha), default=None)


async def pull_at(api: Api, sha: str) -> PullRequest | None:
    """Return the open pull request whose head is this commit, if there is exactly one."""

    def at_commit(pulls: Iterable[PullRequest]) -> list[PullRequest]:
        return list({pull.number: pull for pull in pulls if pull.is_open and pull.sha == sha}.values())

    async def from_runs() -> list[PullRequest]:
        """Find pull requests by the branches of the commit's runs, since GitHub's list omits forks."""
        runs = [run for run in (await api.runs(sha)).items if run.event.startswith("pull_request")]
        heads = {
            f"{run.head_repository.partition('/')[0]}:{run.branch}" for run in runs if run.head_repository
        }
        return [pull for head in sorted(heads) for pull in await api.pulls({"head": head}, limit=10)]

    async def containing() -> list[PullRequest]:
        return list(await api.pulls_holding(sha))

    found = at_commit(pull for pulls in await gather([containing(), from_runs()]) for pull in pulls)
    found = found or at_commit(await _recently_updated(api))
    return found[0] if len(found) == 1 else None


async def pull_of_a_forks_branch(api: Api, branch: str) -> PullRequest | None:
    """Return the open pull request from any fork's branch of this name. Several are an error."""
    found = [pull for pull in await _recently_updated(api) if pull.branch == branch]
    if len(found) > 1:
        names = ", ".join(f"{_owner_of(pull)}:{branch} (#{pull.number})" for pull in found[:5])
        raise UsageError(f"Several pull requests come from a branch {branch}: {names}; name one of them.")
    return found[0] if found else None


async def under_present_owners(api: Api, heads: Heads, name: str) -> Heads:
    """Return the heads under their repositories' present owners.

    A remote keeps working after a transfer, but GitHub matches a head by its present owner alone.
    """
    owners = {}
    for owner in dict.fromkeys(owner for owner, _ in heads):
        with suppress(NotFoundError, SingleSignOnError):
            facts = await Api(api.client, f"{owner}/{name}").repository()
            owners[owner] = facts.full_name.partition("/")[0]
    return [(owners.get(owner) or owner, branch) for owner, branch in heads]


async def _recently_updated(api: Api) -> tuple[PullRequest, ...]:
    return await api.pulls({"state": "open", "sort": "updated", "direction": "desc"}, _OPEN_PULLS_SEARCHED)


def _owner_of(pull: PullRequest) -> str:
    return pull.head_repository.partition("/")[0]

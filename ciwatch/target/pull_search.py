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
    """`heads` are (owner, branch), and the first has the branch's own name."""
    own_name = heads[0][1]

    def is_meant(pull: PullRequest, owner: str) -> bool:
        """A branch made from the base tracks it, and is not it. But gh names a fork's main OWNER/main."""
        if pull.branch == own_name or pull.branch not in (pull.default_branch, pull.base_branch):
            return True
        from_fork = pull.head_repository != pull.base_repository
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
    """The one open pull request whose head is this commit."""

    def at_commit(pulls: Iterable[PullRequest]) -> list[PullRequest]:
        return list({pull.number: pull for pull in pulls if pull.is_open and pull.sha == sha}.values())

    async def from_runs() -> list[PullRequest]:
        """A fork's is not among those that hold the commit, but its runs name its branch."""
        runs = [run for run in (await api.runs(sha)).items if run.event.startswith("pull_request")]
        heads = {
            f"{run.head_repository.partition('/')[0]}:{run.branch}" for run in runs if run.head_repository
        }
        return [pull for head in sorted(heads) for pull in await api.pulls({"head": head}, limit=10)]

    async def holding() -> list[PullRequest]:
        return list(await api.pulls_holding(sha))

    found = at_commit(pull for pulls in await gather([holding(), from_runs()]) for pull in pulls)
    found = found or at_commit(await _recently_updated(api))
    return found[0] if len(found) == 1 else None


async def pull_of_a_forks_branch(api: Api, branch: str) -> PullRequest | None:
    found = [pull for pull in await _recently_updated(api) if pull.branch == branch]
    if len(found) > 1:
        names = ", ".join(f"{_owner_of(pull)}:{branch} (#{pull.number})" for pull in found[:5])
        raise UsageError(f"Several pull requests come from a branch {branch}: {names}; name one of them.")
    return found[0] if found else None


async def under_present_owners(api: Api, heads: Heads, name: str) -> Heads:
    """A remote keeps working after a transfer, but GitHub matches a head by its present owner alone."""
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

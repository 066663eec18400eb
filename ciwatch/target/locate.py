"""Joins the arguments, the environment and the checkout into one target."""

import re
from collections.abc import Mapping

from ciwatch.model.errors import NoRepositoryError, UsageError
from ciwatch.model.subject import Repository
from ciwatch.model.values import replace
from ciwatch.target.git import Checkout
from ciwatch.target.hosts import default_host, is_known
from ciwatch.target.parse import Target, parse_branch, parse_repository, parse_target

_REMOTE_RANK = {"upstream": 0, "github": 1, "origin": 2}
_MOST_REMOTES_TRIED = 4


def locate(
    checkout: Checkout,
    env: Mapping[str, str],
    text: str | None = None,
    repo: str | None = None,
    run: int | None = None,
    branch: str | None = None,
) -> Target:
    """Return the target that the arguments name, with its repository filled in."""
    host = default_host(env)
    has_argument = bool(text and text.strip())
    if sum((has_argument, run is not None, branch is not None)) > 1:
        raise UsageError("TARGET, --run and --branch each say what to watch; give only one of them.")
    if text and has_argument:
        target = parse_target(text, host)
    else:
        target = Target(run=run) if branch is None else parse_branch(branch)
    repo = repo or env.get("GH_REPO", "").strip()
    trusted = False
    if target.repository:
        repository = target.repository
    elif repo:
        repository = parse_repository(repo, host)
        trusted = "://" not in repo
    else:
        repository = _repository_of(checkout, env)
    # GitHub would take HEAD for its default branch.
    means_checkout = target in (Target(), Target(ref="HEAD"))
    if means_checkout and (not repo or checkout.is_clone_of(repository.full_name)):
        target = _checked_out_target(checkout, repository, env)
    elif target.ref and not (target.repository or target.pull) and checkout.has_branch(target.ref):
        is_this_repository = not repo or checkout.is_clone_of(repository.full_name)
        target = _with_heads(checkout, repository, target) if is_this_repository else target
    return replace(target, repository=repository, trusted=trusted or is_known(repository.host, env))


def _repository_of(checkout: Checkout, env: Mapping[str, str]) -> Repository:
    """Return the repository that gh would choose among the checkout's remotes."""
    if checkout.root is None:
        raise NoRepositoryError(
            "This folder is not in a git repository; give a pull request's URL, -R OWNER/REPO or --inbox, "
            "or try ciwatch --demo."
        )
    remotes = {name: remote for name, remote in checkout.remotes.items() if is_known(remote.host, env)}
    if not checkout.remotes:
        raise UsageError("This git repository has no GitHub remote; add one, or give a URL or -R OWNER/REPO.")
    if not remotes:
        host = next(iter(checkout.remotes.values())).host
        raise UsageError(
            f"The remote is on {host}, which is not a known GitHub host; "
            f"set GH_HOST={host} if it is one, or give -R OWNER/REPO."
        )
    names = sorted(remotes, key=lambda name: _REMOTE_RANK.get(name, len(_REMOTE_RANK)))
    for name in names:
        if choice := checkout.config.get(f"remote.{name}.gh-resolved"):
            return remotes[name] if choice == "base" else parse_repository(choice, remotes[name].host)
    if env.get("GH_HOST"):
        names.sort(key=lambda name: remotes[name].host != default_host(env))
    return remotes[names[0]]


def _checked_out_target(checkout: Checkout, repository: Repository, env: Mapping[str, str]) -> Target:
    """Return the target for what is checked out: a pull request, a branch or a commit."""
    branch, sha = checkout.branch(), checkout.head()
    if branch is None:
        # In a pull request's workflow, HEAD is a merge that GitHub made for the run.
        merge_ref = re.fullmatch(r"refs/pull/(\d+)/merge", env.get("GITHUB_REF", ""))
        is_that_merge = merge_ref and sha == env.get("GITHUB_SHA")
        return (
            Target(pull=int(merge_ref[1])) if merge_ref and is_that_merge else Target(ref=sha, local_sha=sha)
        )
    if number := _pull_tracked_by(checkout, branch):
        return Target(pull=number, local_sha=sha)
    return Target(heads=_heads_of(checkout, repository, branch), local_sha=sha)


def _with_heads(checkout: Checkout, repository: Repository, target: Target) -> Target:
    """Return the target with the places that its local branch may have been pushed to."""
    branch = target.ref or ""
    return replace(
        target, pull=_pull_tracked_by(checkout, branch), heads=_heads_of(checkout, repository, branch)
    )


def _pull_tracked_by(checkout: Checkout, branch: str) -> int | None:
    match = re.fullmatch(r"refs/pull/(\d+)/head", checkout.config.get(f"branch.{branch}.merge", ""))
    return int(match[1]) if match else None


def _heads_of(checkout: Checkout, repository: Repository, branch: str) -> tuple[tuple[str, str], ...]:
    """Return the (owner, branch) pairs that a local branch may have been pushed as, likeliest first."""
    config = checkout.config
    merge = config.get(f"branch.{branch}.merge", "")

    def owner_of(remote: str | None) -> str | None:
        # `gh pr checkout` puts a fork's URL where a remote's name usually is.
        remote_repository = (
            (checkout.remotes.get(remote) or checkout.repository_at(remote)) if remote else None
        )
        return remote_repository.owner if remote_repository else None

    upstream = merge.removeprefix("refs/heads/")
    tracked = owner_of(config.get(f"branch.{branch}.remote"))
    pushed = owner_of(config.get(f"branch.{branch}.pushremote") or config.get("remote.pushdefault"))
    # Every fork has a "main", so other remotes count only for a branch with no upstream of its own name.
    others = [] if upstream == branch else list(checkout.remotes.values())[:_MOST_REMOTES_TRIED]
    heads = [
        (pushed, branch),
        (tracked, branch),
        (owner_of("origin"), branch),
        (tracked, upstream),
        *((remote.owner, branch) for remote in others),
        (repository.owner, branch),
    ]
    return tuple(dict.fromkeys((owner, name) for owner, name in heads if owner and name))

"""Decides between one target and an inbox."""

import re
from collections.abc import Mapping

from ciwatch.model.errors import NoRepositoryError, UsageError
from ciwatch.model.subject import Repository
from ciwatch.model.values import Value
from ciwatch.target.git import Checkout
from ciwatch.target.hosts import default_host, is_known
from ciwatch.target.locate import locate
from ciwatch.target.parse import Target, parse_repository


class LaunchTarget(Value):
    """What to open at the start: a target, or else an inbox.

    With both a target and a repository, the repository's inbox opens if the target is not found.
    """

    host: str
    trusted: bool
    target: Target | None = None
    repository: Repository | None = None


def inbox_target(env: Mapping[str, str], repo: str | None) -> LaunchTarget:
    """Return the inbox of a repository, or without one the user's own."""
    repository = parse_repository(repo, default_host(env)) if repo else None
    host = repository.host if repository else default_host(env)
    return LaunchTarget(host, is_known(host, env) or "://" not in (repo or ""), repository=repository)


def choose_target(
    checkout: Checkout,
    env: Mapping[str, str],
    text: str | None,
    repo: str | None,
    run: int | None,
    branch: str | None,
    *,
    on_screen: bool,
) -> LaunchTarget:
    """Return what the arguments ask for. On screen, OWNER/REPO or a lack of any repository means an inbox."""
    may_be_a_repository = (
        on_screen and not repo and re.fullmatch(r"[\w-]+/[\w.-]+", (text or "").strip(), re.ASCII)
    )
    try:
        target = locate(checkout, env, text, repo, run, branch)
    except UsageError as error:
        is_bare = not text and run is None and branch is None and isinstance(error, NoRepositoryError)
        if may_be_a_repository or (on_screen and is_bare):
            return inbox_target(env, text and text.strip())
        raise
    assert target.repository
    host = target.repository.host
    fallback = parse_repository(text or "", host) if may_be_a_repository else None
    return LaunchTarget(host, target.trusted, target, fallback)

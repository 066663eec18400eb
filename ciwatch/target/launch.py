"""Decides between one target, an inbox and a history."""

import re
from collections.abc import Mapping

from ciwatch.model.branches import DEFAULT_DAYS, HistoryQuery
from ciwatch.model.errors import NoRepositoryError, UsageError
from ciwatch.model.subject import Repository
from ciwatch.model.text import clean
from ciwatch.model.values import Value
from ciwatch.target.git import Checkout
from ciwatch.target.hosts import default_host, is_known
from ciwatch.target.locate import locate
from ciwatch.target.parse import ActionsPage, Target, parse_branch, parse_repository, parse_target


class LaunchTarget(Value):
    """What to open at the start: a history, a target, or else an inbox.

    With both a target and a repository, the repository's inbox opens if the target is not found.
    """

    host: str
    trusted: bool
    target: Target | None = None
    repository: Repository | None = None
    history: HistoryQuery | None = None
    search: str = ""


def inbox_target(env: Mapping[str, str], repo: str | None, search: str = "") -> LaunchTarget:
    """Return the inbox of a repository, or without one the user's own. `search` chooses others."""
    repository = parse_repository(repo, default_host(env)) if repo else None
    host = repository.host if repository else default_host(env)
    return LaunchTarget(
        host, is_known(host, env) or "://" not in (repo or ""), repository=repository, search=search
    )


def history_target(
    checkout: Checkout, env: Mapping[str, str], text: str | None, repo: str | None, branch: str, days: int
) -> LaunchTarget:
    """Return the history that `--history` asks for. `text` can be a repository's or a workflow's URL."""
    if text and parse_target(text, default_host(env)).repository is None:
        raise UsageError(f"--history takes its branch after it, as in: ciwatch --history {clean(text)}")
    target = locate(checkout, env, text, repo)
    if text and (target.pull or target.run or target.job or target.ref):
        raise UsageError(
            "--history is about a branch; give its name after --history, and the repository with -R."
        )
    return _history_of(target, branch, days)


def _history_of(target: Target, branch: str = "", days: int = DEFAULT_DAYS) -> LaunchTarget:
    assert target.repository
    page = target.actions_page or ActionsPage()
    branch = branch or page.branch
    branch = (parse_branch(branch, "--history").branch or "") if branch else ""
    query = HistoryQuery(target.repository, branch, days, workflow=page.workflow)
    return LaunchTarget(target.repository.host, target.trusted, history=query)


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
    if target.actions_page and on_screen:
        return _history_of(target)
    if target.actions_page and target.actions_page.workflow:
        raise UsageError("A workflow's page has no verdict to report; add --history for its history.")
    host = target.repository.host
    fallback = parse_repository(text or "", host) if may_be_a_repository else None
    return LaunchTarget(host, target.trusted, target, fallback)

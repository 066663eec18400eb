"""Asks GitHub what a target stands for."""

import asyncio
import re
from contextlib import suppress

from ciwatch.github.api import Api
from ciwatch.github.client import Client
from ciwatch.github.refusals import SingleSignOnError
from ciwatch.model.errors import AuthError, CiwatchError, ForbiddenError, NotFoundError
from ciwatch.model.runs import Run
from ciwatch.model.subject import PullRequest, Repository, Subject
from ciwatch.model.text import clean
from ciwatch.model.values import replace
from ciwatch.target.git import Checkout
from ciwatch.target.parse import Target
from ciwatch.target.pull_search import Heads, pull_at, pull_from, pull_of_a_forks_branch, under_present_owners

_MAX_REF_SEGMENTS = 6


async def resolve(client: Client, target: Target, checkout: Checkout) -> Subject:
    """Look the target up on GitHub, and remark on it if the local commit is not the one watched."""
    assert target.repository
    repository = target.repository
    api = Api(client, repository.full_name)
    try:
        subject = await _resolve(api, repository, target)
    except NotFoundError:
        await read_repository(api, repository)
        raise NotFoundError(_not_found_message(target, repository)) from None
    local = target.local_sha
    if local and local != subject.sha:
        state = await asyncio.to_thread(_local_state, checkout, local, subject.sha)
        subject = replace(
            subject, remark=f"Your local commit {local[:7]} {state}; this is {subject.sha[:7]}."
        )
    return subject


def _local_state(checkout: Checkout, local: str, head: str) -> str:
    if checkout.contains(head, local):
        return "is behind"
    # Someone else's push may not have been fetched.
    return "is not the latest" if checkout.is_on_a_remote(local) else "is not pushed"


async def _resolve(api: Api, repository: Repository, target: Target) -> Subject:
    if target.pull is not None:
        try:
            return replace(_subject_of(repository, await api.pull(target.pull)), job_id=target.job)
        except NotFoundError:
            if not target.ref:
                raise
    if target.run is not None or target.job is not None:
        return await _resolve_run(api, repository, target)
    if target.branch is None and (target.heads or target.ref):
        try:
            return await _resolve_ref_or_pull(api, repository, target, search=True)
        except ForbiddenError:
            # GitHub now and then refuses what the token may read, and the pull request must not be missed.
            with suppress(ForbiddenError):
                return await _resolve_ref_or_pull(api, repository, target, search=True)
        subject = await _resolve_ref_or_pull(api, repository, target, search=False)
        return replace(subject, remark="This token may not read pull requests, so none was looked for.")
    facts = await api.repository()
    branch = target.branch or facts.default_branch
    return Subject(_renamed(repository, facts.full_name), await api.branch_sha(branch), branch=branch)


async def _resolve_ref_or_pull(api: Api, repository: Repository, target: Target, *, search: bool) -> Subject:
    """Resolve a branch, a tag or a commit. With `search`, prefer the pull request that it is the head of."""
    is_checked_out = search and target.heads and target.local_sha
    if is_checked_out and (pull := await pull_from(api, target.heads, target.local_sha)):
        return await _open_pull(api, repository, pull)
    facts = await api.repository()
    present = _renamed(repository, facts.full_name)
    bases, remark = await _base_repositories(api, facts.parent) if search else ([], "")
    named = await _resolve_ref_and_tail(api, present, target) if target.ref else None
    heads = await _heads(api, present, target, named)
    names_default = named is not None and named.branch == facts.default_branch
    is_default = names_default or heads[:1] == [(present.owner, facts.default_branch)]
    if heads and (target.local_sha or not is_default):
        was_searched = is_checked_out and tuple(heads) == target.heads
        for base in bases[1:] if was_searched else bases:
            if pull := await pull_from(base, heads, target.local_sha):
                return await _open_pull(api, repository, pull)
    if pull := await _pull_without_head(bases, target, named, is_default):
        return await _open_pull(api, repository, pull)
    return replace(named or await _resolve_branch(api, present, heads, facts.default_branch), remark=remark)


async def _open_pull(api: Api, repository: Repository, pull: PullRequest) -> Subject:
    # Only the pull request's own page says whether it can merge.
    return _subject_of(repository, await Api(api.client, pull.base_repository).pull(pull.number))


async def _base_repositories(api: Api, parent_name: str | None) -> tuple[list[Api], str]:
    """Return the repository and then its parent, with a remark if the parent may not be read.

    A clone of a fork may have no remote for the repository that its pull request is in.
    """
    if not parent_name:
        return [api], ""
    parent = Api(api.client, parent_name)
    try:
        await parent.repository()
    except SingleSignOnError:
        return [api], f"{parent_name} requires SAML single sign-on, so no pull request was looked for there."
    return [api, parent], ""


async def _pull_without_head(
    bases: list[Api], target: Target, named: Subject | None, is_default: bool
) -> PullRequest | None:
    """Find a pull request by the local commit, or by a branch name that only some fork has."""
    for base in bases:
        pull = None
        if target.local_sha and not is_default:
            pull = await pull_at(base, target.local_sha)
        elif target.ref and not (named or target.local_sha):
            pull = await pull_of_a_forks_branch(base, target.ref)
        if pull:
            return pull
    return None


async def _heads(
    api: Api, repository: Repository, target: Target, named: Subject | None
) -> list[tuple[str, str]]:
    """Return the (owner, branch) pairs under which the target may be the head of a pull request."""
    if named and not named.branch:
        return []
    if target.heads:
        if all(owner == repository.owner for owner, _ in target.heads):
            return list(target.heads)
        return list(dict.fromkeys(await under_present_owners(api, target.heads, repository.name)))
    return [(repository.owner, named.branch)] if named and named.branch else []


async def _resolve_branch(api: Api, repository: Repository, heads: Heads, default_branch: str) -> Subject:
    """Return the first of the heads that exists as a branch."""
    failure: CiwatchError = NotFoundError()
    for owner, branch in heads:
        # A branch made from the default one tracks it, and is not it.
        if branch == heads[0][1] or branch != default_branch:
            is_same_owner = owner.lower() == repository.owner.lower()
            source = repository if is_same_owner else replace(repository, owner=owner)
            try:
                return Subject(
                    source, await Api(api.client, source.full_name).branch_sha(branch), branch=branch
                )
            except NotFoundError:
                continue
            except SingleSignOnError as error:
                # Another remote may have the branch too.
                failure = error
    raise failure


async def _resolve_ref_and_tail(api: Api, repository: Repository, target: Target) -> Subject | None:
    segments = (target.ref or "").split("/")
    # In a URL a path may follow the ref. Git allows only one of "a" and "a/b" to be a branch.
    lengths = range(1, min(len(segments), _MAX_REF_SEGMENTS)) if target.ref_has_tail else ()
    for length in (len(segments), *lengths):
        if subject := await _resolve_ref(api, repository, "/".join(segments[:length])):
            return subject
    return None


def _subject_of(repository: Repository, pull: PullRequest) -> Subject:
    return Subject(_renamed(repository, pull.base_repository), pull.sha, pull=pull)


def _renamed(repository: Repository, full_name: str) -> Repository:
    match = re.fullmatch(r"([\w.-]+)/([\w.-]+)", full_name, re.ASCII)
    return replace(repository, owner=match[1], name=match[2]) if match else repository


async def _resolve_run(api: Api, repository: Repository, target: Target) -> Subject:
    run_id, attempt = target.run, target.attempt
    if target.job is not None:
        try:
            job = await api.job(target.job)
            run_id, attempt = job.run_id or run_id, attempt or job.attempt
        except NotFoundError:
            if run_id is None:
                return Subject(repository, await api.check_sha(target.job), job_id=target.job)
    if run_id is None:
        raise NotFoundError
    run = await api.run(run_id, target.attempt)
    # A job of the latest attempt stays with the run through later re-runs.
    pinned = target.attempt or (attempt if attempt and attempt < run.attempt else None)
    return Subject(
        repository, run.sha, await _pull_of(api, run), run_id=run.id, attempt=pinned, job_id=target.job
    )


async def _pull_of(api: Api, run: Run) -> PullRequest | None:
    """Return the run's pull request, if it can be read. Only the header and the base comparison need it."""
    if run.event.startswith("pull_request") and len(run.pull_numbers) == 1:
        with suppress(CiwatchError):
            return await api.pull(run.pull_numbers[0])
    return None


async def _resolve_ref(api: Api, repository: Repository, ref: str) -> Subject | None:
    if not re.fullmatch(r"[0-9a-fA-F]{40}", ref):
        branch = ref.removeprefix("refs/heads/")
        with suppress(NotFoundError):
            return Subject(repository, await api.branch_sha(branch), branch=branch)
    is_hex = re.fullmatch(r"[0-9a-fA-F]{7,40}", ref)
    try:
        sha = await api.commit_sha(ref.lower() if is_hex else ref)
    except NotFoundError:
        return None
    return Subject(repository, sha, tag=None if sha.startswith(ref.lower()) else ref)


async def read_repository(api: Api, repository: Repository) -> tuple[Repository, str]:
    """Return the repository under its present name and its default branch, or say why it is not found."""
    try:
        facts = await api.repository()
        return _renamed(repository, facts.full_name), facts.default_branch
    except NotFoundError:
        if api.session.anonymous:
            raise AuthError(
                f"{repository.full_name} is private or does not exist; "
                f"check the name, or {api.session.credentials.advice}."
            ) from None
        raise NotFoundError(
            f"{repository.full_name} does not exist, or this token cannot see it; "
            "check the name and the token's access (SAML included)."
        ) from None


def _not_found_message(target: Target, repository: Repository) -> str:
    """Return the message for a target that does not exist in the repository."""
    where = repository.full_name
    if target.pull is not None:
        hint = (
            f"for a run, use --run {target.pull}"
            if target.pull > 10**7
            else "check the number, or name another repository with -R"
        )
        return f"{where} has no pull request #{target.pull}; {hint}."
    if target.run is not None:
        attempt = f" with an attempt {target.attempt}" if target.attempt else ""
        return f"{where} has no run {target.run}{attempt}; check the id, or whether it was deleted."
    if target.job is not None:
        return f"{where} has no job {target.job}; check the URL, or whether its run was deleted."
    if target.heads and not (target.local_sha or target.ref):
        name = ":".join(target.heads[0])
        return f"{where} has no open pull request from {clean(name)}, and that is no branch; check the name."
    if target.heads:
        return f"The branch {clean(target.heads[0][1])} is not pushed to {where}; push it, or name a target."
    if target.local_sha:
        return f"The local commit {target.local_sha[:7]} is not pushed to {where}; push it, or name a target."
    if target.ref:
        return f"{where} has no branch, tag or commit {clean(target.ref)}; check the name, or push it."
    return f"{where} has no branch {clean(target.branch or 'yet')}; check the name, or push it."

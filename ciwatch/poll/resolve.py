"""Asks GitHub what a target stands for."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace

from ciwatch.github.api import Api
from ciwatch.github.client import Client
from ciwatch.github.paging import gather
from ciwatch.model.errors import AuthError, CiwatchError, NotFoundError
from ciwatch.model.runs import Run
from ciwatch.model.subject import PullRequest, Repository, Subject
from ciwatch.model.text import clean
from ciwatch.target.git import Checkout
from ciwatch.target.parse import Target

_MOST_SEGMENTS_IN_A_REF = 6


async def resolve(client: Client, target: Target, checkout: Checkout) -> Subject:
    assert target.repository
    repository = target.repository
    api = Api(client, repository.full_name)
    try:
        subject = await _resolve(api, repository, target)
    except NotFoundError:
        await _check_repository(api, repository)
        raise NotFoundError(_missing(target, repository)) from None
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
            return replace(subject_of(repository, await api.pull(target.pull)), job_id=target.job)
        except NotFoundError:
            if not target.ref:
                raise
    if target.run is not None or target.job is not None:
        return await _resolve_run(api, repository, target)
    if target.heads:
        return await _resolve_current_branch(api, repository, target)
    facts = await api.repository()
    repository = _renamed(repository, facts.full_name)
    if target.ref is None:
        branch = target.branch or facts.default_branch
        return Subject(repository, await api.branch_sha(branch), branch=branch)
    segments = target.ref.split("/")
    # In a URL a path may follow the ref. Git allows only one of "a" and "a/b" to be a branch.
    lengths = range(1, min(len(segments), _MOST_SEGMENTS_IN_A_REF)) if target.ref_has_tail else ()
    for ref in (target.ref, *("/".join(segments[:length]) for length in lengths)):
        if subject := await _resolve_ref(api, repository, ref):
            return subject
    raise NotFoundError


def subject_of(repository: Repository, pull: PullRequest) -> Subject:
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
    """For the header and the comparison with its base. The run is watched all the same without it."""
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


async def _resolve_current_branch(api: Api, repository: Repository, target: Target) -> Subject:
    if pull := await _pull_from(api, target):
        return subject_of(repository, pull)
    facts = await api.repository()
    # A clone of a fork may have no remote for the repository that its pull request is in.
    if facts.parent and (pull := await _pull_from(Api(api.client, facts.parent), target)):
        return subject_of(repository, pull)
    repository = _renamed(repository, facts.full_name)
    local_branch = target.heads[0][1]
    for owner, branch in target.heads:
        # A branch made from the default one tracks it, and is not it.
        if branch == local_branch or branch != facts.default_branch:
            same_owner = owner.lower() == (target.repository or repository).owner.lower()
            home = repository if same_owner else replace(repository, owner=owner)
            with suppress(NotFoundError):
                return Subject(home, await Api(api.client, home.full_name).branch_sha(branch), branch=branch)
    raise NotFoundError


async def _pull_from(api: Api, target: Target) -> PullRequest | None:
    local_branch = target.heads[0][1]

    def is_checked_out(pull: PullRequest, owner: str) -> bool:
        """A branch made from the base tracks it, and is not it. But gh names a fork's main OWNER/main."""
        if pull.branch == local_branch or pull.branch not in (pull.default_branch, pull.base_branch):
            return True
        from_fork = pull.head_repository != pull.base_repository
        named = local_branch.lower() == f"{owner}/{pull.branch}".lower()
        return from_fork and (named or pull.sha == target.local_sha)

    async def pulls_of(owner: str, branch: str) -> list[PullRequest]:
        pulls = await api.pulls({"head": f"{owner}:{branch}", "state": "all"}, limit=10)
        return [
            pull
            for pull in pulls
            if pull.branch == branch
            and pull.head_repository.lower().partition("/")[0] in (owner.lower(), "")
            and is_checked_out(pull, owner)
            # An ended one counts only while the branch still stands where it did.
            and (pull.is_open or (pull.sha == target.local_sha and branch != pull.default_branch))
        ]

    pulls = [pull for each in await gather(pulls_of(*head) for head in target.heads) for pull in each]
    best = max(pulls, key=lambda pull: (pull.is_open, pull.sha == target.local_sha), default=None)
    # Only the pull request's own page says whether it can merge.
    return await api.pull(best.number) if best else None


async def _check_repository(api: Api, repository: Repository) -> None:
    try:
        await api.repository()
    except NotFoundError:
        if api.client.anonymous:
            raise AuthError(
                f"{repository.full_name} is private or does not exist; "
                f"check the name, or {api.client.credentials.advice}."
            ) from None
        raise NotFoundError(
            f"{repository.full_name} does not exist, or this token cannot see it; "
            "check the name and the token's access (SAML included)."
        ) from None


def _missing(target: Target, repository: Repository) -> str:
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
    if target.heads:
        return f"The branch {clean(target.heads[0][1])} is not pushed to {where}; push it, or name a target."
    if target.local_sha:
        return f"The local commit {target.local_sha[:7]} is not pushed to {where}; push it, or name a target."
    if target.ref:
        return f"{where} has no branch, tag or commit {clean(target.ref)}; check the name, or push it."
    return f"{where} has no branch {clean(target.branch or 'yet')}; check the name, or push it."

"""Reads what a person types or pastes as a target."""

import re
from urllib.parse import parse_qs, unquote, urlsplit

from ciwatch.model.errors import UsageError
from ciwatch.model.subject import Repository, Subject
from ciwatch.model.text import clean, shorten
from ciwatch.model.values import Value, replace
from ciwatch.target.hosts import normalise_host

_NAME = r"(?!\.\.?(?:/|$))[\w.-]+"
_HOST = r"[\w-]+(?:\.[\w-]+)*(?::\d{1,5})?"
_NUMBER = r"(\d{1,18})"
_PAGES = "pulls?|actions|runs|commits?|tree|releases"


class ActionsPage(Value):
    """What the URL of a repository's Actions page, or of one workflow's, is about."""

    workflow: str = ""
    branch: str = ""


class Target(Value):
    """What the user asked to watch, before it has been looked up on GitHub."""

    repository: Repository | None = None
    pull: int | None = None
    run: int | None = None
    attempt: int | None = None
    job: int | None = None
    branch: str | None = None
    # A branch, tag or SHA. From a URL, it may be followed by a path inside the tree.
    ref: str | None = None
    ref_has_tail: bool = False
    # Where the branch may be the head of a pull request, as (owner, branch), likeliest first.
    heads: tuple[tuple[str, str], ...] = ()
    local_sha: str | None = None
    # On a terminal such a page opens the history.
    actions_page: ActionsPage | None = None
    # The user named this host as GitHub, so it may have the enterprise token.
    trusted: bool = False


def target_of(subject: Subject) -> Target:
    """Return the target that would open the subject again."""
    if subject.run_id:
        return Target(subject.repository, run=subject.run_id, attempt=subject.attempt)
    if subject.pull:
        return Target(subject.repository, pull=subject.pull.number)
    return Target(
        subject.repository, branch=subject.branch or None, ref=None if subject.branch else subject.sha
    )


def parse_repository(text: str, default_host: str) -> Repository:
    """Parse [HOST/]OWNER/REPO, or a URL of the repository."""
    text = text.strip().rstrip("/")
    short = re.fullmatch(rf"(?:({_HOST})/)?({_NAME})/({_NAME})", text, re.ASCII)
    if short:
        return Repository(normalise_host(short[1] or default_host), short[2], short[3].removesuffix(".git"))
    repository = parse_remote_url(text)
    if repository is None:
        raise UsageError(f"{_quoted(text)} is not a repository; write it as [HOST/]OWNER/REPO.")
    return replace(repository, host=normalise_host(repository.host))


def parse_remote_url(url: str) -> Repository | None:
    """Parse a git URL in any of its forms. The host stays as written, since it may be an SSH alias."""
    scheme, separator, rest = url.partition("://")
    if separator:
        # An SSH or git port says nothing of where the API is.
        port = "" if "http" in scheme.lower() else r"(?::\d+)?"
        host = _HOST if "http" in scheme.lower() else r"\w[\w.-]*"
        match = re.fullmatch(rf"(?:[^/]*@)?({host}){port}/+({_NAME})/({_NAME})/*", rest, re.ASCII)
    else:
        match = re.fullmatch(rf"(?:[^/@]*@)?(\w[\w.-]*):/?({_NAME})/({_NAME})/*", url, re.ASCII)
    return Repository(match[1], match[2], match[3].removesuffix(".git")) if match else None


def parse_target(text: str, default_host: str) -> Target:
    """Parse a pull request number, a URL, OWNER:BRANCH or a ref. Raise `UsageError` for anything else."""
    text = text.strip().strip("<>\"'").strip()
    if match := re.fullmatch(rf"(#\s*)?{_NUMBER}", text, re.ASCII):
        # A short SHA can be all digits.
        return Target(pull=int(match[2]), ref=None if match[1] or len(text) < 7 else text)
    if match := re.fullmatch(rf"((?:{_HOST}/)?{_NAME}/{_NAME})\s*#\s*{_NUMBER}", text, re.ASCII):
        return Target(parse_repository(match[1], default_host), pull=int(match[2]))
    if _is_url(text, default_host):
        return _parse_url(text)
    if match := re.fullmatch(rf"(?:refs/)?pull/{_NUMBER}/(?:head|merge)", text, re.ASCII):
        return Target(pull=int(match[1]))
    if (match := re.fullmatch(r"([\w-]+):(.+)", text, re.ASCII)) and _is_ref(match[2]):
        return Target(heads=((match[1], match[2]),))
    if not _is_ref(text):
        raise UsageError(
            f"{_quoted(text)} is not a pull request number, URL, branch, tag or SHA; see ciwatch --help."
        )
    return Target(ref=text)


def parse_branch(text: str, option: str = "--branch") -> Target:
    if not _is_ref(text.strip()):
        raise UsageError(f"{_quoted(text)} is not the name of a branch; check what follows {option}.")
    return Target(branch=text.strip().removeprefix("refs/heads/"))


def _is_ref(text: str) -> bool:
    return bool(text) and not re.search(r"[\x00-\x20\x7f\ud800-\udfff~^:?*\[\\]|\.\.|^[/.]|/$", text)


def _is_url(text: str, default_host: str) -> bool:
    if "://" in text:
        return True
    host, _, path = text.partition("/")
    if normalise_host(host) in ("github.com", default_host) or host.lower().endswith(".ghe.com"):
        return bool(path)
    # A branch may have dots and slashes too, as in "release-1.2/fix/crash".
    return "." in host and bool(re.match(rf"[^/]+/[^/]+/(?:{_PAGES})/", path, re.IGNORECASE))


def _parse_url(text: str) -> Target:
    unknown = UsageError(
        f"{_quoted(text)} is not the URL of a pull request, run, "
        "job, commit or branch; copy the address of one of those pages."
    )
    try:
        url = urlsplit(text if "://" in text else f"https://{text}")
    except ValueError:
        raise unknown from None
    host = url.netloc.rpartition("@")[2]
    prefix = r"(?:/api/v3)?/repos" if host.lower().startswith("api.") or url.path.startswith("/api/") else ""
    match = re.fullmatch(rf"{prefix}/+({_NAME})/({_NAME})(?:/+(.*?))?/*", url.path, re.ASCII)
    if not match or url.scheme not in ("http", "https") or not re.fullmatch(_HOST + r"\.?", host, re.ASCII):
        raise unknown
    target = _parse_page(unquote(match[3] or ""), parse_qs(url.query))
    if target is None:
        raise unknown
    return replace(
        target, repository=Repository(normalise_host(host), match[1], match[2].removesuffix(".git"))
    )


def _parse_page(page: str, query: dict[str, list[str]]) -> Target | None:
    """Return the target for the part of a URL after OWNER/REPO, or None for an unknown page."""

    def starts(pattern: str) -> re.Match[str] | None:
        return re.match(pattern + r"(?:/|[.,;)]*$)", page, re.IGNORECASE | re.ASCII)

    if match := starts(rf"pulls?/{_NUMBER}(?:\.diff|\.patch)?"):
        check = re.fullmatch(_NUMBER, query.get("check_run_id", [""])[0], re.ASCII)
        return Target(pull=int(match[1]), job=int(check[1]) if check else None)
    # The older /jobs/N form does not hold a job's id, so it opens the run.
    if match := starts(rf"actions/runs/{_NUMBER}(?:/attempts/{_NUMBER})?(?:/job/{_NUMBER})?"):
        run, attempt, job = (int(number) if number else None for number in match.groups())
        return Target(run=run, attempt=attempt, job=job)
    if match := starts(rf"runs/{_NUMBER}"):
        return Target(job=int(match[1]))
    if match := starts(r"commit/([0-9a-f]{4,40})(?:\.diff|\.patch)?"):
        return Target(ref=match[1].lower())
    if match := starts(r"(?:tree|commits?|releases/tag)/(.+)"):
        return Target(ref=match[1], ref_has_tail=True)
    if match := re.fullmatch(r"actions(?:/workflows/(?:.*/)?([^/]+))?", page, re.IGNORECASE):
        branch = re.search(r'\bbranch:"?([^\s"]+)', query.get("query", [""])[0])
        return Target(actions_page=ActionsPage(clean(match[1] or ""), branch[1] if branch else ""))
    return Target() if page.lower() in ("", "commits") else None


def _quoted(text: str) -> str:
    """Quote the text for a message, without the parts of a URL that may hold a credential."""
    public = re.sub(r"(?<=//)[^/]*@|\?\w+=.*", "", clean(text))
    return f'"{shorten(public, 100)}"'

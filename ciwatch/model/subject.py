"""The thing being watched: a pull request, a branch, a commit or one run."""

from dataclasses import dataclass

DEFAULT_HOST = "github.com"


@dataclass(frozen=True, slots=True)
class Repository:
    host: str
    owner: str
    name: str

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def url(self) -> str:
        return f"https://{self.host}/{self.full_name}"


@dataclass(frozen=True, slots=True)
class PullRequest:
    number: int
    title: str
    author: str
    url: str
    sha: str
    branch: str
    # Empty when the fork was deleted.
    head_repository: str
    base_branch: str
    base_repository: str
    base_sha: str = ""
    default_branch: str = ""
    is_open: bool = True
    merged: bool = False
    draft: bool = False
    conflicted: bool = False
    reviewers: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Subject:
    repository: Repository
    sha: str
    pull: PullRequest | None = None
    # Followed as it moves. A tag is only a label.
    branch: str | None = None
    tag: str | None = None
    # A run's URL pins that run, and perhaps an attempt and a job to open on.
    run_id: int | None = None
    attempt: int | None = None
    job_id: int | None = None
    remark: str = ""


@dataclass(frozen=True, slots=True)
class Requirement:
    """A check that must pass before a merge, from one app or from any."""

    name: str
    app_id: int | None = None

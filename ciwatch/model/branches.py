"""What GitHub reports about a branch's past: its commits, its workflows and lists of runs."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ciwatch.model.runs import Run
from ciwatch.model.scope import Scope
from ciwatch.model.subject import Repository
from ciwatch.model.values import Value, field

DEFAULT_DAYS = 14
MAX_DAYS = 30


class HistoryQuery(Value):
    """Which history is wanted."""

    repository: Repository
    # Empty for the default branch, until that is known.
    branch: str = ""
    days: int = DEFAULT_DAYS
    scope: Scope = field(default_factory=Scope)
    # A workflow's file name or id, to leave the others out.
    workflow: str = ""


class MergedPull(Value):
    """The pull request that brought a commit to a branch."""

    number: int
    title: str
    author: str


class BranchCommit(Value):
    """A commit in a branch's history."""

    sha: str
    title: str
    # A login, or the name in the commit where GitHub knows no account for it.
    author: str
    committed_at: float
    parents: tuple[str, ...]
    pull: MergedPull | None = None
    # REST lists commits without their pull requests, so there `pull` has to be looked up.
    is_pull_known: bool = False

    @property
    def change_author(self) -> str:
        """The author of the change. That of a merge commit is only whoever pressed the button."""
        is_merge = len(self.parents) > 1
        return (self.pull.author if self.pull and is_merge else "") or self.author


def first_parents(commits: Mapping[str, BranchCommit], sha: str) -> Iterator[BranchCommit]:
    """Yield the commit, its first parent, and so on, for as long as they are known."""
    for _ in range(len(commits)):
        if sha not in commits:
            return
        yield commits[sha]
        sha = next(iter(commits[sha].parents), "")


class WorkflowFacts(Value):
    """What GitHub says of a workflow."""

    id: int
    name: str
    path: str
    # False once it is disabled or deleted.
    is_active: bool

    def is_called(self, name: str) -> bool:
        """Return whether a workflow's URL may end in this name, which is a file's name or an id."""
        return name in (str(self.id), self.path.rpartition("/")[2])


class RunFilter(Value):
    """Which runs a list holds. The default is all of the repository's."""

    workflow_id: int | None = None
    branch: str = ""
    event: str = ""
    status: str = ""
    sha: str = ""


class TimeRange(NamedTuple):
    """A range of whole seconds that includes both ends. With no end it stays open."""

    start: int
    end: int | None = None


class RunPage(Value):
    """One page of a list of runs, newest first."""

    runs: tuple[Run, ...]
    # The length of the whole list. GitHub stops counting at 2,500.
    total: int
    etag: str = ""

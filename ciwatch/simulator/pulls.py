"""A scene's commits and pull requests, with what is said on them and the requests to merge them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ciwatch.simulator.timeline import SceneTimeline
from ciwatch.simulator.tracking import Tracked


@dataclass(frozen=True)
class Comment:
    """A comment on a pull request."""

    login: str
    body: str
    at: float = 0


@dataclass(frozen=True)
class Review:
    """A review of one commit. Its state is APPROVED, CHANGES_REQUESTED, COMMENTED or PENDING."""

    login: str
    state: str
    sha: str = ""
    body: str = ""
    at: float = 0


@dataclass(eq=False)
class MergeRequest(Tracked):
    """A merge that GitHub has accepted, and that it tries at the time `due`."""

    sha: str
    method: str
    action: str  # "direct_merge" or "merge_queue"
    due: float
    skips_classic_rules: bool = False
    status: str = "pending"  # or "merged", "enqueued" or "failed"
    message: str = "The merge request was accepted."


@dataclass(eq=False)
class Commit(Tracked):
    """A commit, pushed to a branch at the time `at`."""

    sha: str
    message: str
    at: float
    parent: str | None = None
    branch: str = "main"
    author: str = "mona"
    merged_parent: str | None = None  # the second parent of a merge commit
    pull: "Pull | None" = None  # the pull request that brought it to its branch
    files: dict[str, str | bytes] = field(default_factory=dict)  # these differ from the scene's
    patches: dict[str, str] = field(default_factory=dict)  # by path; a pull request's are its `files`

    @property
    def parents(self) -> list[str]:
        return [sha for sha in (self.parent, self.merged_parent) if sha]


@dataclass(eq=False)
class Pull(Tracked):
    """A pull request, with every commit that is or will be pushed to it."""

    number: int
    title: str
    branch: str
    base: str
    author: str = "mona"
    fork: str | None = None  # the owner of the head repository
    state: str = "open"  # or "closed", or "merged"
    draft: bool = False
    mergeable: bool | None = True  # false is a conflict; None is still being computed
    review: str | None = None  # GitHub's decision: "approved", "review_required" or "changes_requested"
    behind: bool = False
    queue_position: int | None = None  # its place in the merge queue
    left_queue: tuple[float, str] | None = None  # when and why
    stack_base: str | None = None  # the branch at the bottom of its stack
    lag: float = 0  # it names a pushed commit this much later than its branch does
    reviewers: Sequence[str] = ()  # those whose review is asked for
    changes_requested_by: Sequence[str] = ()
    # The unresolved ones: a path, a line, and then the author and the text of each comment.
    conversations: Sequence[tuple[Any, ...]] = ()
    auto_merge: bool = False
    lacks_signatures: bool = False  # classic protection requires them
    base_changed_at: float | None = None
    left_draft_at: float | None = None
    files: Sequence[str] | Mapping[str, str] = ()  # changed paths, or paths with their patches
    file_fields: dict[str, dict[str, Any]] = field(default_factory=dict)  # laid over a file's served body
    body: str | None = None
    maintainer_can_modify: bool = True
    commits: list[Commit] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    merge_requests: list[MergeRequest] = field(default_factory=list)
    # The API sets these two, and the merge then follows by itself: auto-merge's method, and the queue's end.
    auto_merge_method: str | None = None
    leaves_queue_at: float | None = None
    # It is called once, with the time, when someone comments or requests changes.
    on_feedback: Callable[[float], None] | None = None
    raw: dict[str, Any] = field(default_factory=dict)

    @property
    def sha(self) -> str:
        """Return the last commit pushed, even when that push is still to come."""
        return self.commits[-1].sha

    @property
    def patches(self) -> Mapping[str, str]:
        """Return each changed file's patch by its path. It is empty where the scene gives none."""
        return self.files if isinstance(self.files, Mapping) else dict.fromkeys(self.files, "")

    def count_lines(self, sign: str) -> int:
        """Return how many lines its patches add, with the sign "+", or remove, with "-"."""
        return sum(patch.count(f"\n{sign}") for patch in self.patches.values())

    def head_at(self, timeline: SceneTimeline) -> Commit:
        """Return the commit that the pull request names now, which may lag behind its branch."""
        return self.tip_at(timeline, self.lag)

    def tip_at(self, timeline: SceneTimeline, lag: float = 0) -> Commit:
        """Return the commit that the branch had `lag` seconds ago."""
        return next(
            (each for each in reversed(self.commits) if timeline.reached(each.at + lag)), self.commits[0]
        )

"""The thing being watched: a pull request, a branch, a commit or one run."""

from ciwatch.model.values import Value

DEFAULT_HOST = "github.com"


class Repository(Value):
    """A repository on github.com or on an Enterprise host."""

    host: str
    owner: str
    name: str

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def url(self) -> str:
        return f"https://{self.host}/{self.full_name}"


class PullRequest(Value):
    """A pull request as GitHub last described it."""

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
    # None while GitHub works it out.
    mergeable: bool | None = None
    # GitHub's own word, such as "clean" or "behind". Lists of pull requests lack it.
    merge_status: str = ""
    # The branch at the bottom of its stack, if it is in one.
    stack_base: str = ""
    reviewers: tuple[str, ...] = ()
    created_at: float | None = None

    @property
    def conflicted(self) -> bool:
        return self.is_open and self.mergeable is False

    @property
    def is_clean(self) -> bool:
        """Whether GitHub would merge it, and says that no check is red or pending."""
        return self.is_open and self.merge_status in ("clean", "has_hooks")

    @property
    def can_merge(self) -> bool:
        """Whether GitHub would merge it. "unstable" means in spite of a check that is not required."""
        return self.is_clean or (self.is_open and self.merge_status == "unstable")

    @property
    def is_merge_status_unknown(self) -> bool:
        """Whether GitHub is still working out if it can merge."""
        return self.is_open and self.merge_status in ("", "unknown")


class Subject(Value):
    """The commit that is watched, and the pull request, branch or run by which it was named."""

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

    @property
    def rules_branch(self) -> str | None:
        """The branch whose required checks count. One run on its own answers to none."""
        return (self.pull.stack_base or self.pull.base_branch) if self.pull and not self.run_id else None


class MergeFacts(Value):
    """What GitHub says of merging a pull request, as of the commit that `pull` names."""

    pull: PullRequest
    # In lower case: "approved", "changes_requested", "review_required", or nothing.
    review: str = ""
    queue_position: int | None = None
    # When and why it last left the merge queue, unless it has entered it again.
    left_queue_at: float | None = None
    left_queue_for: str = ""
    # The commit that the merge queue is testing, or was testing when the pull request left it.
    queue_sha: str = ""
    updated_at: float = 0.0
    base_changed_at: float | None = None
    left_draft_at: float | None = None
    # The logins of those whose latest review requests changes.
    changes_requested_by: tuple[str, ...] = ()
    has_auto_merge: bool = False
    # Classic branch protection requires that. A ruleset's wish is in `Rules`.
    must_resolve_conversations: bool = False
    has_queue: bool = False
    # The methods that the repository and classic protection allow, the user's usual one first.
    merge_methods: tuple[str, ...] = ()
    allows_auto_merge: bool = False
    # The user's role in the repository, such as "read" or "write". An app has none.
    permission: str = ""
    is_own: bool = False
    # The commit that the user's latest review has approved.
    approved_sha: str = ""
    # The pull request's id in GraphQL. It is empty where only REST has answered.
    node_id: str = ""

    @property
    def can_write(self) -> bool:
        return self.permission in ("write", "maintain", "admin")

    @property
    def can_only_read(self) -> bool:
        """Whether the user is known to lack write access."""
        return bool(self.permission) and not self.can_write

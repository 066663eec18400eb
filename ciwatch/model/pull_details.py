"""What a reviewer reads of a pull request: its description, reviews, conversations and patches."""

from ciwatch.model.values import Value


class Reviewer(Value):
    """Someone who has reviewed the pull request, or is asked to."""

    name: str
    # Of their latest review: "approved", "changes_requested", "commented" or "dismissed", or else nothing.
    state: str = ""
    sha: str = ""
    text: str = ""
    is_asked: bool = False


class PullDetails(Value):
    """A pull request's description, size and reviewers."""

    description: str
    files: int
    additions: int
    deletions: int
    # None where only REST has answered.
    reviewers: tuple[Reviewer, ...] | None = None


class Comment(Value):
    """One comment of a conversation."""

    author: str
    text: str


class Conversation(Value):
    """An unresolved review conversation. It has no line if that has been changed since."""

    path: str
    line: int | None
    # There is at least one.
    comments: tuple[Comment, ...]
    unread_comments: int = 0

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


class FilePatch(Value):
    """One file that a pull request changes. GitHub gives no patch for a binary file or a large change."""

    path: str
    previous_path: str
    # GitHub's word, such as "added", "modified", "removed" or "renamed".
    status: str
    additions: int
    deletions: int
    patch: str


class Patches(Value):
    """The files that a pull request changes."""

    files: tuple[FilePatch, ...]
    # False where GitHub's list may have been cut short.
    is_complete: bool

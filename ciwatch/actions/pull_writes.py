"""The writes that are possible for a pull request. `wording/pull_writes.py` has the words for them."""

from collections.abc import Hashable
from enum import Enum, auto

from ciwatch.actions.outcomes import OutdatedWriteError
from ciwatch.model.errors import UsageError
from ciwatch.model.subject import PullRequest
from ciwatch.model.values import Value, replace
from ciwatch.triage.board import Board
from ciwatch.triage.mergeable import may_merge_later, may_merge_now, red_checks, unfinished_checks
from ciwatch.triage.merging import merge_methods, pulls_below

LONGEST_COMMENT = 65_536


class PullVerb(Enum):
    """What a write does to a pull request."""

    APPROVE = auto()
    COMMENT = auto()
    REQUEST_CHANGES = auto()
    UPDATE_BRANCH = auto()
    MERGE = auto()
    ENQUEUE = auto()
    ENABLE_AUTO_MERGE = auto()
    DISABLE_AUTO_MERGE = auto()


MERGING_VERBS = (PullVerb.MERGE, PullVerb.ENQUEUE, PullVerb.ENABLE_AUTO_MERGE, PullVerb.DISABLE_AUTO_MERGE)


class PullWrite(Value):
    """A write to a pull request, with all that the user is told of it before they agree."""

    verb: PullVerb
    sha: str
    base_branch: str
    text: str = ""
    # There is none where a merge queue has its own.
    method: str = ""
    # The pull requests that a merge takes along, by number and commit.
    below: tuple[tuple[int, str], ...] = ()
    # What the question warns of, such as each red check. The values are only compared.
    warnings: frozenset[Hashable] = frozenset()

    def covers(self, other: "PullWrite") -> bool:
        """Return whether to agree to this write is to agree to the other, which has no new warning."""
        return other.warnings <= self.warnings and self == replace(other, warnings=self.warnings)


def pull_at(board: Board, sha: str) -> PullRequest:
    """Return the board's pull request, or raise an error unless it is open and still at this commit."""
    snapshot = board.snapshot
    pull, facts = snapshot.subject.pull, snapshot.merge_facts
    if pull is None or snapshot.subject.run_id:
        raise UsageError("That needs a pull request; p lists the repository's.")
    if snapshot.subject.sha != sha:
        raise OutdatedWriteError(
            f"A push has replaced {sha[:7]}, so nothing was sent. Look at {snapshot.subject.sha[:7]} first."
        )
    for each in (pull, facts.pull if facts else pull):
        if not each.is_open:
            raise UsageError(f"#{pull.number} {'has been merged' if each.merged else 'is closed'}.")
    return pull


def approval(board: Board, sha: str) -> list[PullWrite]:
    pull, facts = pull_at(board, sha), board.snapshot.merge_facts
    if facts and facts.is_own:
        raise UsageError("You cannot approve your own pull request.")
    if facts and facts.approved_sha == sha and facts.review != "review_required":
        raise UsageError(f"You have already approved {sha[:7]}.")
    warnings = frozenset({"auto-merge"} if facts and facts.has_auto_merge else ())
    return [PullWrite(PullVerb.APPROVE, sha, pull.base_branch, warnings=warnings)]


def ways_to_tell(board: Board, sha: str, text: str) -> list[PullWrite]:
    """Return the ways to send a text to the author. Nobody can request changes of themselves."""
    pull, facts = pull_at(board, sha), board.snapshot.merge_facts
    if not text.strip():
        raise UsageError("The draft is empty.")
    if len(text) > LONGEST_COMMENT:
        raise UsageError(
            f"GitHub takes {LONGEST_COMMENT:,} characters, and this has {len(text):,}; shorten it."
        )
    verbs = [PullVerb.COMMENT] if facts and facts.is_own else [PullVerb.COMMENT, PullVerb.REQUEST_CHANGES]
    return [PullWrite(verb, sha, pull.base_branch, text) for verb in verbs]


def branch_update(board: Board, sha: str) -> list[PullWrite]:
    pull = pull_at(board, sha)
    if pull.conflicted:
        raise UsageError(
            f"It conflicts with {pull.base_branch}, which only a push can resolve; C tells the author."
        )
    return [PullWrite(PullVerb.UPDATE_BRANCH, sha, pull.base_branch)]


def ways_to_merge(board: Board, sha: str) -> list[PullWrite]:
    """Return the ways to merge that break no rule, the user's usual one first. There may be none."""
    pull, facts = pull_at(board, sha), board.snapshot.merge_facts
    if facts is None or not facts.node_id or facts.queue_position is not None:
        return []
    if facts.has_auto_merge:
        return [PullWrite(PullVerb.DISABLE_AUTO_MERGE, sha, pull.base_branch)]
    if facts.can_only_read:
        return []
    if may_merge_now(board):
        verb = PullVerb.ENQUEUE if facts.has_queue else PullVerb.MERGE
    elif may_merge_later(board):
        verb = PullVerb.ENABLE_AUTO_MERGE
    else:
        return []
    warnings: set[Hashable] = {("red", each.job.name) for each in red_checks(board)}
    warnings |= {("changes requested", login) for login in facts.changes_requested_by}
    if unfinished_checks(board) and verb is not PullVerb.ENABLE_AUTO_MERGE:
        warnings.add("unfinished checks")
    below = tuple((each.number, each.sha) for each in pulls_below(board.snapshot))
    write = PullWrite(verb, sha, pull.base_branch, below=below, warnings=frozenset(warnings))
    return (
        [write]
        if facts.has_queue
        else [replace(write, method=each) for each in merge_methods(board.snapshot)]
    )


def is_still_possible(write: PullWrite, board: Board) -> bool:
    """Return whether the board offers this write, with no bad news that the user was not told."""
    if write.verb in MERGING_VERBS:
        offered = ways_to_merge(board, write.sha)
    elif write.verb is PullVerb.APPROVE:
        offered = approval(board, write.sha)
    elif write.verb is PullVerb.UPDATE_BRANCH:
        offered = branch_update(board, write.sha)
    else:
        offered = ways_to_tell(board, write.sha, write.text)
    return any(map(write.covers, offered))

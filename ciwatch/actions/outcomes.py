"""What can become of a write, whether it is to a run or to a pull request."""

from ciwatch.model.errors import CiwatchError, RateLimitError, TransientError
from ciwatch.model.snapshot import HEAD, RUNS, Snapshot
from ciwatch.model.values import Value

# GitHub is given so many seconds to show the effect of a write.
EFFECT_TAKES = 45.0
STOPPED = "The sending was stopped."


class OutdatedWriteError(CiwatchError):
    """A push, a newer run or another change came between the question and the answer."""


class WriteOutcome(Value):
    """What became of one request."""

    text: str
    failed: bool = False
    is_held: bool = False


def reason_to_hold_back(snapshot: Snapshot) -> str:
    """Return why it is not known that the commit is still the head, or nothing."""
    if error := snapshot.failing.get(RUNS) or snapshot.failing.get(HEAD):
        return str(error)
    is_head_in_doubt = snapshot.conflicting_head_sha or HEAD in snapshot.loading
    return "A push seems to be on its way." if is_head_in_doubt else ""


def may_have_taken_effect(error: CiwatchError) -> bool:
    """Return whether GitHub may have acted on a write that ended with this error."""
    return isinstance(error, TransientError) and not isinstance(error, RateLimitError)

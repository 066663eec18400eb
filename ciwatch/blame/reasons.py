"""The blame of a failure, and the reason for it as a value. `wording/blame.py` has the sentences."""

from enum import Enum, StrEnum, auto

from ciwatch.model.values import Value


class Blame(StrEnum):
    """Whose fault a failure is. The members are in order, worst first."""

    PR = "pr"
    UNKNOWN = "unknown"
    BASE = "base"
    FLAKY = "flaky"
    INFRASTRUCTURE = "infrastructure"

    @property
    def is_excuse(self) -> bool:
        return self not in (Blame.PR, Blame.UNKNOWN)

    @property
    def rank(self) -> int:
        """Its place in the order, from 0 for the worst."""
        return _RANKS[self]


_RANKS = {blame: rank for rank, blame in enumerate(Blame)}


class ReasonKind(Enum):
    """The evidence that gave a failure its blame, or what is missing."""

    # The pull request's fault.
    PASSES_ON_BASE = auto()
    BASE_FAILS_OTHER_TESTS = auto()
    # Excuses.
    FAILS_ON_BASE = auto()
    PASSED_IN_ATTEMPT = auto()
    SCATTERED_ON_BASE = auto()
    OUTAGE = auto()
    # The evidence is not there.
    LOADING = auto()
    NOT_FETCHED = auto()
    FETCH_FAILED = auto()
    LOGS_NOT_READ = auto()
    PARTIAL_LOG = auto()
    LOST_RUNNER_WITHOUT_LOG = auto()
    NO_BASE_BRANCH = auto()
    NOT_AN_ACTIONS_JOB = auto()
    IN_MERGE_QUEUE = auto()
    NO_SUCH_JOB = auto()
    NO_RESULT_ON_BASE = auto()
    # The evidence does not decide.
    FAILS_ON_BASE_DIFFERENTLY = auto()
    MAYBE_FIXED_BEFORE_MERGE = auto()
    MAYBE_BROKEN_BEFORE_MERGE = auto()
    SCATTERED_IN_UNREAD_LOGS = auto()
    UNNAMED_TESTS = auto()
    UNCOUNTED_TESTS = auto()
    MORE_ERRORS_THAN_BASE = auto()


class Reason(Value):
    """A kind of evidence with its particulars. Each kind uses only some of the fields."""

    kind: ReasonKind
    # The base commit that it is about.
    sha: str = ""
    number: int = 0
    total: int = 0
    # An error's message, or the outage that the log shows.
    text: str = ""


class BlameResult(Value):
    """The blame of one failure, with its reason."""

    blame: Blame
    reason: Reason

    @property
    def loading(self) -> bool:
        return self.reason.kind is ReasonKind.LOADING


def unknown(kind: ReasonKind, sha: str = "", number: int = 0) -> BlameResult:
    """Return the blame `unknown` with a reason of this kind."""
    return BlameResult(Blame.UNKNOWN, Reason(kind, sha, number))

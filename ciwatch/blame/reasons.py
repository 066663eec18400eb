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
    ON_CHANGED_LINE = auto()
    PASSES_ON_BASE = auto()
    PASSES_ON_LATER_COMMIT = auto()
    PASSES_ON_OTHER_PULL = auto()
    PASSED_BEFORE_IN_CHANGED_FILE = auto()
    # Excuses.
    FAILS_ON_BASE = auto()
    PASSED_IN_ATTEMPT = auto()
    SCATTERED_ON_BASE = auto()
    FLAKES_ON_OTHER_BRANCHES = auto()
    OUTAGE = auto()
    # The evidence has not been read.
    LOADING = auto()
    NOT_FETCHED = auto()
    FETCH_FAILED = auto()
    LOGS_NOT_READ = auto()
    NO_LOG = auto()
    PARTIAL_LOG = auto()
    NO_BASE_BRANCH = auto()
    NOT_AN_ACTIONS_JOB = auto()
    IN_MERGE_QUEUE = auto()
    # It is not known to pass without the pull request.
    BASE_HAS_NO_RUN = auto()
    BASE_RUN_UNFINISHED = auto()
    BASE_JOB_SKIPPED = auto()
    BASE_JOB_CANCELLED = auto()
    BASE_HAS_NO_SUCH_JOB = auto()
    BASE_DID_NOT_REACH_IT = auto()
    FAILS_ON_BASE_DIFFERENTLY = auto()
    # Something points elsewhere.
    LOOKS_LIKE_OUTAGE = auto()
    OUTAGE_THAT_CHANGE_MAY_EXPLAIN = auto()
    OUTAGE_IN_EVERY_ATTEMPT = auto()
    LOST_RUNNER = auto()
    BEFORE_CHECKOUT = auto()
    AFTER_FAILED_STEP = auto()
    DEPENDS_ON_OUTSIDE = auto()
    LACKS_ACCESS = auto()
    SEEN_ON_BASE = auto()
    SCATTERED_IN_UNREAD_LOGS = auto()
    FAILS_ON_OTHER_PULLS = auto()
    RETRIED_ELSEWHERE = auto()
    # It is known to flake, and that does not excuse it here.
    FLAKE_REPEATED = auto()
    FLAKE_IN_SEVERAL_JOBS = auto()
    FLAKE_IN_CHANGED_FILE = auto()
    # The job may have more failures than those that are excused.
    UNNAMED_TESTS = auto()
    UNCOUNTED_TESTS = auto()
    MORE_ERRORS_THAN_BASE = auto()
    STEP_NOT_FOUND = auto()


class Link(Value):
    """The page of a job that a reason cites, with the branch and the commit that it ran on."""

    url: str
    branch: str = ""
    sha: str = ""


class Reason(Value):
    """A kind of evidence with its particulars. Each kind uses only some of the fields."""

    kind: ReasonKind
    # The base commit that it is about.
    sha: str = ""
    number: int = 0
    total: int = 0
    # An error's message, an outage, a step or a place.
    text: str = ""
    # The changed file that may explain an outage.
    path: str = ""
    links: tuple[Link, ...] = ()


class BlameResult(Value):
    """The blame of one failure, with its reason."""

    blame: Blame
    reason: Reason

    @property
    def loading(self) -> bool:
        return self.reason.kind is ReasonKind.LOADING


def unknown_because(kind: ReasonKind, text: str = "") -> BlameResult:
    """Return the blame `unknown` with a reason of this kind."""
    return BlameResult(Blame.UNKNOWN, Reason(kind, text=text))


# A rule returns this while evidence that it needs has not been gathered.
WAITING = unknown_because(ReasonKind.LOADING)

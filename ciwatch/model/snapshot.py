"""Everything known about the watched commit at one moment."""

from collections.abc import Collection, Mapping

from ciwatch.model.errors import CiwatchError
from ciwatch.model.fetched import FetchResults
from ciwatch.model.requests import DiffOf, MergeFactsOf
from ciwatch.model.rules import Rules
from ciwatch.model.runs import CheckCounts, Job, Run
from ciwatch.model.scope import Scope
from ciwatch.model.subject import MergeFacts, Subject
from ciwatch.model.values import Value, field

# The sources of a verdict, by the names that the header and `unreadable` use.
RUNS = "runs"
JOBS = "jobs"
CHECKS = "checks"
STATUSES = "statuses"
RULES = "required checks"
HEAD = "head commit"


class Push(Value):
    """The commit that was watched before this one."""

    previous_sha: str
    seen_at: float


class RateLimitStatus(Value):
    """The state of the request quota."""

    # With no token, how to get one in.
    advice: str = ""
    remaining: int | None = None
    limit: int | None = None
    # Set while the quota, and not the usual pace, decides when the next poll is.
    resumes_at: float | None = None

    @property
    def anonymous(self) -> bool:
        return bool(self.advice)


class Snapshot(Value):
    """What the polls have read of a commit, with the results of the fetches. Immutable."""

    subject: Subject
    runs: tuple[Run, ...] = ()
    checks: tuple[Job, ...] = ()
    # None while unknown, and where nothing is to be merged.
    rules: Rules | None = None
    # The sources that were read whole for this commit, when they were last asked.
    read: frozenset[str] = frozenset()
    failing: Mapping[str, CiwatchError] = field(default_factory=dict)
    unreadable: tuple[str, ...] = ()
    # Another commit that GitHub names as the head, while it is not known which is right.
    conflicting_head_sha: str = ""
    # Runs of schedules and the like bury the commit's own, so GitHub's lists do not reach them all.
    crowded: bool = False
    scope: Scope = field(default_factory=Scope)
    # The last poll read the pull request itself, so its base and its merge state are current.
    is_pull_fresh: bool = False
    # GitHub's rollup said in the last poll that every check had passed. It is asked only for unreadable ones.
    is_rollup_green: bool = False
    # Over every check run and status that was seen, those of superseded runs included.
    seen_counts: CheckCounts = field(default_factory=CheckCounts)
    # The same counts from the inbox's list. A row's polls must have seen as many before it passes.
    listed_counts: CheckCounts = field(default_factory=CheckCounts)
    # Nothing has confirmed the last poll for too long, or the inbox's list says that something has changed.
    is_expired: bool = False
    # Polls ended on this commit, and when the last one without a failure began.
    polls: int = 0
    checked_at: float | None = None
    # Set while all of it is from the cache, as GitHub had it at that time.
    remembered_at: float | None = None
    rate_limit: RateLimitStatus = field(default_factory=RateLimitStatus)
    push: Push | None = None
    # By a job's id, its blame when that was last known. It labels and sorts causes, and decides no step.
    last_blames: Mapping[int, str] = field(default_factory=dict)
    fetched: FetchResults = field(default_factory=FetchResults)

    @property
    def is_worth_remembering(self) -> bool:
        return not (self.failing or self.conflicting_head_sha or self.remembered_at)

    @property
    def merge_facts(self) -> MergeFacts | None:
        """What GitHub has said of merging, unless that was about another commit."""
        pull = self.subject.pull
        facts = self.fetched.value(MergeFactsOf(pull.number)) if pull else None
        return facts if facts and facts.pull.sha == self.subject.sha else None

    @property
    def changed_files(self) -> Collection[str]:
        """The paths that the pull request changes, once they have been fetched."""
        pull = self.subject.pull
        diff = self.fetched.value(DiffOf(pull.number, pull.base_branch)) if pull else None
        return diff.files if diff else ()

    @property
    def needed(self) -> frozenset[str]:
        """The sources that a verdict on this subject rests on."""
        if self.subject.run_id:
            return frozenset({RUNS, JOBS})
        rules = [RULES] if self.subject.pull else []
        return frozenset({RUNS, JOBS, CHECKS, STATUSES, HEAD, *rules})

    @property
    def unread(self) -> frozenset[str]:
        """The needed sources that the token may read, and that are loading or failing."""
        return self.needed - self.read - set(self.unreadable)

    @property
    def loading(self) -> frozenset[str]:
        return self.unread - self.failing.keys()

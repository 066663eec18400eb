"""What is asked about other commits. Each key holds all that its query needs."""

from typing import NamedTuple

from ciwatch.diagnose.known import KnownLines
from ciwatch.model.changes import Change
from ciwatch.model.excerpt import Excerpt
from ciwatch.model.fetched import FetchResults, K, Topic, V
from ciwatch.model.runs import Job, Run, Step
from ciwatch.model.values import Value


class BasePoint(NamedTuple):
    """A commit of a branch: the one with `sha`, else the newest before a time, else where `head` left it."""

    branch: str
    sha: str = ""
    before: float | None = None
    head: str = ""


class RunsWanted(NamedTuple):
    workflow_id: int
    branch: str
    # With none, the branch's latest.
    sha: str = ""


class BranchRuns(NamedTuple):
    # Newest first.
    runs: tuple[Run, ...]
    has_older: bool


class PastJob(NamedTuple):
    id: int
    was_cancelled: bool = False
    # Where they are known, its log is then read exactly as ours is.
    steps: tuple[Step, ...] = ()


class PastFailure(NamedTuple):
    excerpt: Excerpt | None = None
    lines: KnownLines | None = None
    timed_out: bool = False


class HistoryWanted(NamedTuple):
    name: str
    suite_nodes: tuple[str, ...]
    # When each run ended, so that a re-run makes another key. None for one that goes on.
    updated: tuple[float | None, ...]


class Pair(NamedTuple):
    red: Job
    green_id: int


class Comparison(Value):
    changes: tuple[Change, ...]
    known: KnownLines
    # With the lines that the green log has too counting for less.
    excerpt: Excerpt | None


BASE_COMMITS = Topic[BasePoint, tuple[str, ...]]("that commit and its ancestors, nearest first")
BRANCH_RUNS = Topic[RunsWanted, BranchRuns]("a workflow's runs on a branch")
PAST_JOBS = Topic[Run, Run]("a run with its jobs")
PAST_FAILURES = Topic[PastJob, PastFailure]("how a job of another commit or attempt failed")
HISTORIES = Topic[HistoryWanted, tuple[tuple[Job, ...], ...]]("a job's executions in each of some runs")
COMPARISONS = Topic[Pair, Comparison]("a failed log beside a passing one")


class NoEvidenceError(Exception):
    """With no reason, it is still to come."""

    def __init__(self, reason: str = "", *, loading: bool = False) -> None:
        self.reason = reason.rstrip(".")
        self.loading = loading


def evidence(fetched: FetchResults, topic: Topic[K, V], key: K) -> V:
    lookup = fetched.get(topic, key)
    if lookup is None or lookup.value is None:
        raise NoEvidenceError(lookup.reason if lookup else "", loading=bool(lookup and lookup.loading))
    return lookup.value

"""What has been read of a branch's history, and what the views of it still lack."""

from collections.abc import Collection, Mapping

from msgspec import Struct

from ciwatch.blame.evidence import PastLog
from ciwatch.history.run_lists import ListedRuns
from ciwatch.model.branches import BranchCommit, HistoryQuery, WorkflowFacts
from ciwatch.model.changes import LogDifferences
from ciwatch.model.errors import CiwatchError
from ciwatch.model.runs import Job, Run
from ciwatch.model.values import Value, field


class Records(Value):
    """All that has been read for a query. A run whose jobs were read has those of every attempt."""

    query: HistoryQuery
    since: float
    tip: str = ""
    commits: Mapping[str, BranchCommit] = field(default_factory=dict)
    # The runs that may have tested the branch, and those of the whole repository.
    branch_runs: ListedRuns = field(default_factory=ListedRuns)
    all_runs: ListedRuns = field(default_factory=ListedRuns)
    workflows: Mapping[int, WorkflowFacts] = field(default_factory=dict)
    # By a job's id.
    failures: Mapping[int, PastLog] = field(default_factory=dict)
    # By the ids of a failed job and of the earlier one that it is compared with.
    differences: Mapping[tuple[int, int], LogDifferences] = field(default_factory=dict)
    # More is on its way.
    is_loading: bool = False
    errors: tuple[CiwatchError, ...] = ()
    # When the branch's tip and its runs were last read without an error.
    checked_at: float | None = None
    # The last read of them has succeeded.
    is_current: bool = False
    # Set to follow only the failures of this event's runs.
    event: str = ""
    # Why a log that the user wanted to see could not be read, by its job's id.
    log_errors: Mapping[int, CiwatchError] = field(default_factory=dict)

    @property
    def runs(self) -> Collection[Run]:
        """Every run of both lists, once."""
        return {run.id: run for run in (*self.all_runs.runs, *self.branch_runs.runs)}.values()


class Missing(Struct):
    """What a view would need to say more, the most useful first."""

    job_lists: dict[int, Run] = field(default_factory=dict)
    failures: dict[int, Job] = field(default_factory=dict)
    # Logs that bisection passed over. They are read once it has ended for every failure.
    skipped_logs: dict[int, Job] = field(default_factory=dict)
    # A failed job, and the earlier one to compare it with.
    differences: dict[tuple[int, int], tuple[Job, Job]] = field(default_factory=dict)
    pulls: dict[str, BranchCommit] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.job_lists or self.failures or self.skipped_logs or self.differences or self.pulls)

    def add(self, other: "Missing") -> None:
        self.job_lists |= other.job_lists
        self.failures |= other.failures
        self.skipped_logs |= other.skipped_logs
        self.differences |= other.differences
        self.pulls |= other.pulls

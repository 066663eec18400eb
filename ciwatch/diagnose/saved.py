"""The jobs and causes of a saved file."""

from collections import defaultdict
from collections.abc import Hashable

from ciwatch.diagnose.finding import Finding
from ciwatch.diagnose.known import LineSet
from ciwatch.logs.file import LogFile
from ciwatch.model.changes import Change
from ciwatch.model.values import Value


class SavedJob(Value):
    """One job's log from a saved file, or the tests of a saved report, with its finding."""

    name: str
    # None for a test report.
    log: LogFile | None
    finding: Finding | None
    changes: tuple[Change, ...] = ()
    known: LineSet | None = None


class SavedFile(Value):
    """The jobs of a file that was given to `--log`."""

    name: str
    jobs: tuple[SavedJob, ...]

    @property
    def causes(self) -> list[tuple[Finding, list[SavedJob]]]:
        """Return each distinct finding with the jobs that share it."""
        buckets: dict[Hashable, list[SavedJob]] = defaultdict(list)
        for position, job in enumerate(self.jobs):
            if job.finding:
                buckets[job.finding.identity or position].append(job)
        return [(jobs[0].finding, jobs) for jobs in buckets.values() if jobs[0].finding]

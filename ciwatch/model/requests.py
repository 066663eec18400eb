"""The requests that several packages read. `fetch/handlers.py` says how each is fetched."""

from collections.abc import Mapping

from ciwatch.model.diff import Diff
from ciwatch.model.excerpt import Excerpt, Location
from ciwatch.model.failed_tests import FailedTests
from ciwatch.model.fetched import Request
from ciwatch.model.pull_details import Conversation, Patches, PullDetails
from ciwatch.model.runs import Annotation, Artifact, Job, Run
from ciwatch.model.subject import MergeFacts, PullRequest
from ciwatch.model.values import Value, field


class AnnotationsOf(Request[tuple[Annotation, ...]]):
    """The annotations of a job or a check run."""

    job_id: int


class ExcerptOf(Request[Excerpt]):
    """The lines of a failed job's log that explain the failure."""

    job_id: int


class JobsOfAttempt(Request[tuple[Job, ...]]):
    """The jobs of one attempt of a run."""

    run_id: int
    attempt: int


def earlier_attempts_of(run: Run) -> list[JobsOfAttempt]:
    """Return the request for the jobs of each attempt before the run's latest, oldest first."""
    return [JobsOfAttempt(run.id, attempt) for attempt in range(1, run.attempt)]


class RunWithJobs(Request[Run]):
    """A run of another commit, with its jobs added."""

    run: Run


class ArtifactsOf(Request[tuple[Artifact, ...]]):
    """The list of a run's artifacts."""

    run_id: int


class ReportsIn(Request[FailedTests]):
    """The failed tests that the reports in an artifact name."""

    artifact: Artifact


class ReplacementOf(Request[Run]):
    """The newer run that superseded a cancelled one."""

    run_id: int


class EarlierPushesOf(Request[tuple[Run, ...]]):
    """The runs of the pushes before the pull request's head, newest first."""

    head_sha: str


class MergeFactsOf(Request[MergeFacts]):
    """What GitHub says of merging a pull request."""

    number: int


class ConversationsOf(Request[tuple[Conversation, ...]]):
    """A pull request's unresolved review conversations."""

    number: int


class DetailsOf(Request[PullDetails]):
    """A pull request's description, size and reviewers."""

    number: int


class PatchesOf(Request[Patches]):
    """The files that a pull request changes against its base, with their patches."""

    number: int
    base_branch: str


class PullsBelow(Request[tuple[PullRequest, ...]]):
    """The open pull requests below one in a stack, nearest first. Merging it merges them too."""

    base_branch: str


class QueueRunsOf(Request[tuple[Run, ...]]):
    """A pull request's latest runs in the merge queue."""

    number: int


class DiffOf(Request[Diff]):
    """What a pull request changes against its base."""

    number: int
    base_branch: str


class TypicalDuration(Value):
    """How long a job took in recent successful runs, and how far into the run it started."""

    seconds: float
    offset: float
    # Seconds by a step's name.
    steps: Mapping[str, float] = field(default_factory=dict)


class TypicalDurationsOf(Request[Mapping[str, TypicalDuration]]):
    """The typical duration of each job of a workflow, by the job's name."""

    workflow_id: int


class Snippet(Value):
    """The lines of a source file around one line."""

    path: str
    line: int
    first_line: int
    lines: tuple[str, ...]


class SnippetAt(Request[Snippet]):
    """The source around a location, in the commit that was tested."""

    location: Location

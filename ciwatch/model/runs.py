"""What GitHub reports about a commit: runs, jobs, steps, annotations and artifacts."""

from collections.abc import Collection
from enum import StrEnum

from ciwatch.model.state import ENDED, State
from ciwatch.model.values import Value

ACTIONS_APP = "GitHub Actions"
# On github.com. An Enterprise Server has an id of its own.
ACTIONS_APP_ID = 15368


class Step(Value):
    """One step of an Actions job."""

    number: int
    name: str
    state: State
    started_at: float | None = None
    completed_at: float | None = None


class Origin(StrEnum):
    """What kind of check a `Job` is. Only an Actions job has steps, a log and run time."""

    JOB = "job"
    CHECK = "check"
    STATUS = "status"
    PLACEHOLDER = "placeholder"


class Job(Value):
    """An Actions job, or another check or commit status in the same shape."""

    id: int
    name: str
    state: State
    origin: Origin = Origin.JOB
    url: str = ""
    conclusion: str = ""
    run_id: int | None = None
    attempt: int = 1
    created_at: float | None = None
    started_at: float | None = None
    completed_at: float | None = None
    steps: tuple[Step, ...] = ()
    # Check runs carry no steps, so a state learnt from one leaves the steps behind.
    steps_outdated: bool = False
    labels: tuple[str, ...] = ()
    runner: str = ""
    annotation_count: int | None = None
    suite_id: int | None = None
    app: str = ""
    app_id: int | None = None
    title: str = ""
    summary: str = ""

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    @property
    def had_a_runner(self) -> bool:
        """Whether a runner took the job, as far as is known."""
        return bool(self.steps or self.runner or self.steps_outdated)

    @property
    def failed_step_names(self) -> tuple[str, ...]:
        return tuple(step.name for step in self.steps if step.state is State.FAILED)

    def skipped_any(self, step_names: Collection[str]) -> bool:
        """Return whether it skipped one of these steps, so that its pass says nothing of that step."""
        return any(step.state is State.SKIPPED and step.name in step_names for step in self.steps)

    @property
    def current_steps(self) -> tuple[Step, ...]:
        return () if self.steps_outdated else self.steps


class CheckCounts(Value):
    """How many of a commit's check runs and statuses are not green."""

    red: int = 0
    unfinished: int = 0


class Gate(Value):
    """A deployment that a run waits at."""

    environment: str
    reviewers: tuple[str, ...]
    can_approve: bool
    environment_id: int | None = None


class Run(Value, weakref=True):
    """A workflow run in its latest attempt."""

    id: int
    workflow: str
    workflow_id: int
    number: int
    event: str
    state: State
    completed: bool
    sha: str
    branch: str = ""
    # The login of whoever caused its event.
    actor: str = ""
    head_repository: str = ""
    pull_numbers: tuple[int, ...] = ()
    conclusion: str = ""
    attempt: int = 1
    title: str = ""
    path: str = ""
    url: str = ""
    suite_id: int | None = None
    # The check suite's id in GraphQL.
    suite_node: str = ""
    created_at: float | None = None
    started_at: float | None = None
    updated_at: float | None = None
    repository_id: int | None = None
    # An organisation's ruleset started it, from a file that may be in another repository.
    from_ruleset: bool = False
    jobs: tuple[Job, ...] = ()
    jobs_loaded: bool = False
    # None while they are not known.
    gates: tuple[Gate, ...] | None = None

    @property
    def awaits_approval(self) -> bool:
        return self.conclusion == "action_required"

    @property
    def file(self) -> str:
        """The workflow's path, without the ref that GitHub adds to some."""
        return self.path.partition("@")[0]

    @property
    def has_readable_file(self) -> bool:
        """Whether it follows the file at its commit, and not the base's or the organisation's."""
        is_its_own = self.event != "pull_request_target" and not self.from_ruleset
        return is_its_own and self.path.startswith(".github/")


class Annotation(Value):
    """A message that a job or a check has attached to the commit, perhaps at a line of a file."""

    level: str
    message: str
    title: str = ""
    path: str | None = None
    line: int | None = None


class Artifact(Value):
    """A file or archive that a run has uploaded."""

    id: int
    run_id: int
    name: str
    size: int
    digest: str | None
    expired: bool
    expires_at: float | None
    created_at: float | None = None

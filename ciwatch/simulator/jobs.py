"""A scene's jobs: their steps, annotations and state at a given time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from ciwatch.simulator.timeline import NEVER, SceneTimeline
from ciwatch.simulator.tracking import Tracked

if TYPE_CHECKING:
    from ciwatch.simulator.runs import Attempt

FAILED = ("failure", "timed_out")
EXIT_CODE_1 = "Process completed with exit code 1."
OPERATION_CANCELED = "The operation was canceled."


@dataclass(frozen=True)
class SimulatedAnnotation:
    """A message that a job or a check attaches to a line of a file."""

    message: str
    level: str = "failure"
    path: str = ".github"
    line: int = 1
    title: str = ""


@dataclass(frozen=True)
class SimulatedStep:
    """One step of a job, with the command and the output that its log shows."""

    name: str
    command: str = ""  # a script, or an action such as actions/checkout@v4
    output: str = ""
    weight: float = 1  # its share of the job's time
    conclusion: str | None = None  # whatever the other steps did, as its `if` may decide


@dataclass(frozen=True)
class TimedStep:
    """A step with the number, times and conclusion that it has in one job."""

    step: SimulatedStep
    number: int
    start: float
    end: float
    conclusion: str


@dataclass(frozen=True)
class SimulatedGate:
    """A deployment environment. With reviewers it holds its job until one of them approves."""

    environment: str = "production"
    reviewers: Sequence[str] = ()
    minutes: int = 0
    seconds: float = 0  # how long its other rules take, such as a branch policy


CHECKOUT = SimulatedStep("Run actions/checkout@v4", "actions/checkout@v4", "Syncing repository", weight=0.05)
SET_UP = SimulatedStep("Set up job", weight=0.02)
COMPLETE = SimulatedStep("Complete job", weight=0.01)
_DEFAULT_STEPS = (
    CHECKOUT,
    SimulatedStep("Run tests", "make test"),
    SimulatedStep("Post Run actions/checkout@v4", weight=0.01),
)


def as_annotations(given: Iterable[SimulatedAnnotation | str]) -> list[SimulatedAnnotation]:
    return [SimulatedAnnotation(item) if isinstance(item, str) else item for item in given]


@dataclass(eq=False, repr=False)
class SimulatedJob(Tracked):
    """A job in one attempt of a run. Its state follows from its times, unless `status` is set."""

    id: int
    attempt: "Attempt"
    name: str
    start: float
    end: float
    conclusion: str = "success"
    seconds: float = 30  # how long it takes when it is started later, by a re-run or an approval
    status: str | None = None  # served whatever the time
    listed: float | None = None  # by default when its needs have ended
    needs: Sequence["SimulatedJob"] = ()
    always: bool = False  # runs after failed needs, and then fails
    follows_needs: bool = False  # no conclusion was given, so its needs decide
    gate: SimulatedGate | None = None
    allowed_to_fail: bool = False
    passes_on_retry: bool = False
    got_runner: bool = True  # without one there are no steps and no log
    posted: bool = False  # a script's check run, which GitHub lists among the jobs
    labels: Sequence[str] = ("ubuntu-latest",)
    steps: Sequence[SimulatedStep | str] = _DEFAULT_STEPS  # between "Set up job" and "Complete job"
    main_step: str | None = None  # prints `log` and is the one to fail; by default the last before "Post …"
    annotations: Sequence[SimulatedAnnotation | str] | None = None  # by default the exit code, if it fails
    # Text is the main step's output. Bytes, stamped text and a function's chunks are the whole log.
    log: str | bytes | Callable[[], Iterable[bytes]] = ""
    log_padding: int = 0  # about this many bytes of filler are streamed ahead of `log`
    log_delay: float = 0
    log_state: Literal["kept", "expired", "never"] = "kept"
    raw: dict[str, Any] = field(default_factory=dict)  # laid over the served body
    recorded: dict[str, Any] | None = None  # a real response, served in place of the body
    carried_from: "SimulatedJob | None" = (
        None  # the job of an earlier attempt that this one repeats without running
    )
    uncancelled: "SimulatedJob | None" = None  # a copy from before it was cancelled

    def __repr__(self) -> str:
        return f"Job({self.name!r}, id={self.id}, {self.start}..{self.end}, {self.conclusion})"

    @property
    def ran(self) -> bool:
        return self.got_runner and not self.posted and self.conclusion != "skipped"

    @property
    def ready(self) -> float:
        """Return the time when its attempt has started and its needs have ended."""
        return max([self.attempt.start, *(need.end for need in self.needs)])

    @property
    def created(self) -> float:
        if self.listed is not None:
            return self.listed
        return max(self.attempt.start, min(self.ready, self.start))

    @property
    def needs_met(self) -> bool:
        return all(need.conclusion == "success" or need.allowed_to_fail for need in self.needs)

    def status_at(self, timeline: SceneTimeline) -> str:
        if self.status is not None:
            return self.status
        if timeline.reached(self.end):
            return "completed"
        if timeline.reached(self.start) and self.got_runner:
            return "in_progress"
        return "waiting" if self.gate else "queued"

    def final_annotations(self) -> list[SimulatedAnnotation]:
        if self.carried_from:
            return []
        if self.annotations is None:
            return [SimulatedAnnotation(EXIT_CODE_1)] if self.conclusion == "failure" and self.ran else []
        return as_annotations(self.annotations)

    def schedule(self, earliest: float = -NEVER) -> None:
        """Set the job to start as soon as its needs and its gate allow, and to end as its needs dictate."""
        ready = max(self.ready, earliest)
        if not self.needs_met and not self.always:
            self.conclusion = "skipped"
        elif self.follows_needs:
            self.conclusion = "success" if self.needs_met else "failure"
        if self.conclusion == "skipped":
            self.start = self.end = ready
            return
        if self.gate:
            ready += NEVER if self.gate.reviewers else self.gate.minutes * 60 + self.gate.seconds
        self.start = ready + 2
        self.end = self.start + self.seconds

    def cancel(self, at: float, reason: str) -> None:
        self.uncancelled = replace(self)
        self.listed = min(self.created, at)
        self.got_runner = self.ran and self.start < at
        self.annotations = [reason, OPERATION_CANCELED] if self.got_runner else [reason]
        self.start, self.end = min(self.start, at), at
        self.conclusion, self.status, self.log = "cancelled", None, ""

    def main_index(self, steps: Sequence[SimulatedStep]) -> int:
        if self.main_step:
            return [step.name for step in steps].index(self.main_step)
        return max(index for index, step in enumerate(steps) if not _is_cleanup(step))

    def timed_steps(self) -> list[TimedStep]:
        """Return all the job's steps, with its time shared out among them by weight."""
        if not self.ran:
            return []
        steps = [
            SET_UP,
            *(SimulatedStep(step) if isinstance(step, str) else step for step in self.steps),
            COMPLETE,
        ]
        main = self.main_index(steps)
        outcomes = self._step_conclusions(steps, main)
        weights = [0 if end == "skipped" else step.weight for step, end in zip(steps, outcomes, strict=True)]
        # A cancelled job keeps the pace that it had, or steps already served would move.
        length = (self.uncancelled or self).end - self.start
        pace = (60 if length == NEVER else max(length, 0)) / sum(weights)
        timed, start = [], self.start
        for index, (step, outcome) in enumerate(zip(steps, outcomes, strict=True)):
            end = NEVER if length == NEVER and index == main else start + weights[index] * pace
            if self.uncancelled and end > self.end and not _is_cleanup(step):
                outcome = "cancelled" if start < self.end else "skipped"
            end = self.end if step is COMPLETE else min(end, self.end)
            # GitHub leaves a gap in the numbers before the post steps.
            number = index + 1 + (4 if _is_cleanup(step) else 0)
            timed.append(TimedStep(step, number, start, end, outcome))
            start = end
        return timed

    def _step_conclusions(self, steps: Sequence[SimulatedStep], main: int) -> list[str]:
        conclusions = ["success"] * len(steps)
        if self.conclusion in (*FAILED, "cancelled") and not self.uncancelled:
            conclusions[main:] = ["success" if _is_cleanup(step) else "skipped" for step in steps[main:]]
            conclusions[main] = "failure" if self.conclusion == "failure" else "cancelled"
        return [step.conclusion or usual for step, usual in zip(steps, conclusions, strict=True)]


def _is_cleanup(step: SimulatedStep) -> bool:
    return step is COMPLETE or step.name.startswith("Post ")

"""A scene's workflow runs: their attempts, and what re-running, cancelling and approving do to them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ciwatch.simulator.artifacts import SimulatedArtifact
from ciwatch.simulator.jobs import FAILED, SimulatedJob, as_annotations
from ciwatch.simulator.timeline import NEVER, SceneTimeline
from ciwatch.simulator.tracking import Tracked

_STARTS_NO_JOBS = ("action_required", "startup_failure")


@dataclass(eq=False, repr=False)
class Attempt(Tracked):
    """One attempt of a run. Its state follows from its jobs, unless one is set."""

    run: "SimulatedRun"
    number: int
    start: float
    jobs: list[SimulatedJob] = field(default_factory=list)
    status: str | None = None  # served whatever the time
    conclusion: str | None = None  # served once it has ended
    end: float | None = None  # by default when its last job ends
    debug: bool = False

    def __getitem__(self, name: str) -> SimulatedJob:
        return {job.name: job for job in self.jobs}[name]

    @property
    def ends(self) -> float:
        if self.end is not None:
            return self.end
        if self.conclusion in _STARTS_NO_JOBS:
            return self.start
        without_jobs = self.start if self.conclusion or self.status == "completed" else NEVER
        return max((job.end for job in self.jobs if not job.posted), default=without_jobs)

    def jobs_at(self, timeline: SceneTimeline) -> list[SimulatedJob]:
        def listed() -> list[SimulatedJob]:
            if self.conclusion in _STARTS_NO_JOBS:
                return []
            return sorted((job for job in self.jobs if timeline.reached(job.created)), key=lambda job: job.id)

        return timeline.cached(("jobs", self), listed)

    def status_at(self, timeline: SceneTimeline) -> str:
        if self.status is not None:
            return self.status
        if timeline.reached(self.ends):
            return "completed"
        jobs = [job for job in self.jobs_at(timeline) if not job.posted and not job.carried_from]
        states = {job.status_at(timeline) for job in jobs}
        if "waiting" in states and "in_progress" not in states:
            return "waiting"
        return "in_progress" if states & {"in_progress", "completed"} else "queued"

    def conclusion_at(self, timeline: SceneTimeline) -> str | None:
        if self.status_at(timeline) != "completed":
            return None
        if self.conclusion is not None:
            return self.conclusion
        ends = {job.conclusion for job in self.jobs if not job.posted and not job.allowed_to_fail}
        if ends.intersection(FAILED):
            return "failure"
        if "cancelled" in ends:
            return "cancelled"
        return "skipped" if ends == {"skipped"} else "success"


@dataclass(eq=False, repr=False)
class SimulatedRun(Tracked):
    """A workflow run. Its `status`, `conclusion`, `jobs` and `run[name]` are those of the last attempt."""

    ids: Iterator[int]
    id: int
    suite_id: int
    workflow_id: int
    name: str
    path: str
    number: int
    sha: str
    branch: str
    event: str
    title: str
    actor: str
    run_name: str | None = None  # served in place of its name and its title
    fork: str | None = None  # the owner of the head repository
    start_is_given: bool = False  # otherwise it moves back to precede its earliest job
    listed: float = -NEVER  # run lists omit it until then
    deleted: float = NEVER
    ignores_cancel: bool = False  # only force-cancel stops it
    attempts: list[Attempt] = field(default_factory=list)
    artifacts: list[SimulatedArtifact] = field(default_factory=list)
    raw: dict[str, Any] = field(default_factory=dict)  # laid over the served body
    merged_with: str | None = None  # the base commit that its checkout step names
    recorded: dict[str, Any] | None = None  # a real response, served in place of the body

    def __repr__(self) -> str:
        return f"Run({self.name!r}, id={self.id}, {self.event}, {self.sha[:7]})"

    def __getitem__(self, name: str) -> SimulatedJob:
        return self.attempts[-1][name]

    @property
    def jobs(self) -> list[SimulatedJob]:
        return self.attempts[-1].jobs

    @property
    def created(self) -> float:
        return self.attempts[0].start

    @property
    def status(self) -> str | None:
        return self.attempts[-1].status

    @status.setter
    def status(self, value: str | None) -> None:
        self.attempts[-1].status = value

    @property
    def conclusion(self) -> str | None:
        return self.attempts[-1].conclusion

    @conclusion.setter
    def conclusion(self, value: str | None) -> None:
        self.attempts[-1].conclusion = value

    def exists_at(self, timeline: SceneTimeline) -> bool:
        return timeline.reached(self.created) and not timeline.reached(self.deleted)

    def attempts_at(self, timeline: SceneTimeline) -> list[Attempt]:
        return [attempt for attempt in self.attempts if timeline.reached(attempt.start)]

    def job(
        self,
        name: str,
        *,
        start: float | None = None,
        end: float | None = None,
        seconds: float = 30,
        conclusion: str | None = None,
        needs: Sequence[SimulatedJob | str] = (),
        **fields: Any,
    ) -> SimulatedJob:
        """Add a job. With no times it starts when it can and passes 30 s later; NEVER is a valid time."""
        attempt = self.attempts[-1]
        job = SimulatedJob(next(self.ids), attempt, name, 0, 0, conclusion or "success", seconds, **fields)
        job.needs = [attempt[need] if isinstance(need, str) else need for need in needs]
        job.follows_needs = conclusion is None
        job.schedule()
        if conclusion is not None:
            job.conclusion = conclusion
        if start is not None:
            job.start, job.end = start, start + (0 if job.conclusion == "skipped" else seconds)
        if end is not None:
            job.end = end
            if start is None and job.conclusion == "skipped":
                job.start = end
            elif start is None and job.start > end:
                job.start = end - seconds
        if job.end < NEVER and job.conclusion != "skipped":
            job.seconds = max(job.end - job.start, 0)
        if job.start < attempt.start and attempt.number == 1 and not self.start_is_given:
            attempt.start = job.start - 2
        attempt.jobs.append(job)
        return job

    def artifact(self, name: str, **fields: Any) -> SimulatedArtifact:
        artifact = SimulatedArtifact(next(self.ids), name, **{"at": self.attempts[-1].start, **fields})
        self.artifacts.append(artifact)
        return artifact

    def rerun(
        self, at: float, only: Iterable[SimulatedJob | str] | None = None, *, longest: float = NEVER
    ) -> Attempt:
        """Start an attempt of every job, or of some and their dependants with the rest carried over."""
        previous = self.attempts[-1]
        chosen = {previous[job] if isinstance(job, str) else job for job in only or ()}
        attempt = Attempt(self, previous.number + 1, at)
        successors: dict[SimulatedJob, SimulatedJob] = {}
        for job in previous.jobs:
            if job.posted:
                continue
            redone = only is None or job in chosen or not chosen.isdisjoint(job.needs)
            needs = [successors[need] for need in job.needs if need in successors]
            model = (job.uncancelled or job) if redone else job
            new = replace(model, id=next(self.ids), attempt=attempt, needs=needs, listed=None, recorded=None)
            new.raw = dict(job.raw)
            if redone:
                chosen.add(job)
                _run_again(new, longest)
            else:
                new.carried_from = job.carried_from or job
            successors[job] = new
        attempt.jobs = list(successors.values())
        self.attempts.append(attempt)
        return attempt

    def repeat_jobs_of(self, other: "SimulatedRun", fixed: Collection[str], *, longest: float) -> None:
        """Run another run's jobs anew. Those named in `fixed` pass, as do those that pass on a retry."""
        attempt = self.attempts[-1]
        copies: dict[SimulatedJob, SimulatedJob] = {}
        for job in (each for each in other.jobs if not each.posted):
            needs = [copies[need] for need in job.needs if need in copies]
            copy = copies[job] = replace(job, id=next(self.ids), attempt=attempt, needs=needs, listed=None)
            copy.passes_on_retry = job.passes_on_retry or job.name in fixed
            _run_again(copy, longest)
        attempt.jobs = list(copies.values())

    def rerun_failed(self, at: float, *, longest: float = NEVER) -> Attempt:
        return self.rerun(at, self.failed_jobs(), longest=longest)

    def failed_jobs(self) -> list[SimulatedJob]:
        return [job for job in self.jobs if job.conclusion in (*FAILED, "cancelled") and not job.posted]

    def cancel(self, at: float, reason: str = "The run was canceled by @octocat.") -> None:
        attempt = self.attempts[-1]
        if attempt.ends <= at and attempt.status in (None, "completed"):
            return
        # Dependants first, while the times of their needs still say when they were listed.
        for job in reversed(attempt.jobs):
            if job.end > at or job.status not in (None, "completed"):
                job.cancel(at, reason)
        attempt.status, attempt.conclusion, attempt.end = None, "cancelled", at

    def review_deployment(self, at: float, environment: str, *, approved: bool = True) -> None:
        """Approve or reject the jobs that wait for an environment, and reschedule their dependants."""
        moved: set[SimulatedJob] = set()
        for job in self.jobs:
            if job.gate and job.gate.environment == environment and job.start > at:
                job.gate = None
                job.schedule(earliest=at)
                if not approved:
                    job.start = job.end = at
                    job.conclusion, job.got_runner = "failure", False
                    job.annotations = [
                        "The deployment was rejected or didn't satisfy other protection rules."
                    ]
                moved.add(job)
            elif not moved.isdisjoint(job.needs):
                job.schedule()
                moved.add(job)


def _run_again(job: SimulatedJob, longest: float) -> None:
    """Reset a job's copy for a new attempt, in which it takes at most `longest` seconds."""
    job.carried_from = job.status = None
    job.got_runner, job.log_state = True, "kept"
    job.seconds = min(job.seconds, longest)
    recovers = job.passes_on_retry or job.conclusion == "cancelled"
    if recovers:
        job.conclusion = "success"
    job.schedule()
    if job.conclusion not in FAILED and (recovers or job.follows_needs):
        if recovers:
            job.log = ""
        job.annotations = [note for note in as_annotations(job.annotations or ()) if note.level != "failure"]

"""Where the time went, from the jobs' own timestamps."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct, field

from ciwatch.checks.groups import JobGroup, JobView, earlier_attempts, execution_key
from ciwatch.model.fetched import FetchResults
from ciwatch.model.identity import JobKey
from ciwatch.model.runs import Job, Origin, Run, Step
from ciwatch.model.state import State


def has_run(job: Job) -> bool:
    """Return whether the job has started. `started_at` cannot tell, since a queued job has one too."""
    if job.state is State.CANCELLED and job.origin is Origin.JOB:
        return job.had_a_runner
    return job.state in (State.RUNNING, State.PASSED, State.FAILED, State.CANCELLED)


def job_seconds(job: Job, now: float) -> float | None:
    return _elapsed(job, now) if has_run(job) else None


def step_seconds(step: Step, now: float) -> float | None:
    return None if step.state in (State.QUEUED, State.SKIPPED) else _elapsed(step, now)


def _elapsed(work: Job | Step, now: float) -> float | None:
    end = now if work.state is State.RUNNING else work.completed_at
    return None if work.started_at is None or end is None else max(0.0, end - work.started_at)


def queue_seconds(job: Job, now: float) -> float | None:
    if job.created_at is None or job.origin is not Origin.JOB:
        return None
    if job.state is State.QUEUED:
        return max(0.0, now - job.created_at)
    return max(0.0, job.started_at - job.created_at) if has_run(job) and job.started_at else None


class Totals(Struct):
    """The seconds that some runs have taken, by what they were spent on."""

    job: float = 0.0
    queued: float = 0.0
    # In jobs that were cancelled, or that ran again in a later attempt.
    lost: float = 0.0
    # What carried-over copies would add if they were counted, as GitHub's usage page does.
    copied: float = 0.0
    by_runner: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    spans: list[tuple[float, float]] = field(default_factory=list)

    @property
    def wall(self) -> float:
        """The time during which any attempt was under way."""
        total, reached = 0.0, 0.0
        for start, end in sorted(self.spans):
            total += max(0.0, end - max(start, reached))
            reached = max(reached, end)
        return total


def totals(runs: Iterable[Run], fetched: FetchResults, now: float) -> Totals:
    result = Totals()
    for run in runs:
        standing = {execution_key(job) for job in run.jobs}
        counted: Counter[tuple[str, float | None, float | None]] = Counter()
        for jobs in (*earlier_attempts(run, fetched), run.jobs):
            copies, spans = counted.copy(), []
            for job in jobs:
                seconds = job_seconds(job, now) if job.origin is Origin.JOB else None
                if not seconds or job.started_at is None or (run.completed and job.state is State.RUNNING):
                    continue
                if copies[execution_key(job)] > 0:
                    copies[execution_key(job)] -= 1
                    result.copied += seconds
                    continue
                counted[execution_key(job)] += 1
                queued = queue_seconds(job, now) or 0.0
                result.job += seconds
                result.queued += queued
                result.by_runner[", ".join(job.labels) or "unknown runner"] += seconds
                if job.state is State.CANCELLED or execution_key(job) not in standing:
                    result.lost += seconds
                spans.append((job.started_at - queued, job.started_at + seconds))
            if spans:
                result.spans.append((min(start for start, _ in spans), max(end for _, end in spans)))
    return result


def critical_path(group: JobGroup, now: float) -> set[JobKey]:
    """Return the job that ended last, the one that it waited for longest, and so on back."""
    graph = group.graph
    if graph is None or not any(graph.stages.values()):
        return set()

    def end_of(job_view: JobView) -> float:
        return (job_view.job.started_at or 0) + (job_seconds(job_view.job, now) or 0)

    placed = [each for each in group.job_views if each.job.name in graph.keys and has_run(each.job)]
    path, candidates = set(), placed
    while candidates:
        last = max(candidates, key=end_of)
        path.add(last.key)
        needs = graph.needs(graph.keys[last.job.name])
        candidates = [each for each in placed if graph.keys[each.job.name] in needs]
    return path

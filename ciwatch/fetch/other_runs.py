"""Queries about other runs of a workflow: earlier pushes, usual times, and a run's replacement."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import median

from ciwatch.checks.series import is_unrelated_event
from ciwatch.checks.timing import job_seconds, step_seconds
from ciwatch.fetch.jobs import attempt_jobs
from ciwatch.fetch.query import FetchContext, Lifetime, Query
from ciwatch.github.api import Api
from ciwatch.model.errors import NotFoundError
from ciwatch.model.identity import keyed_like
from ciwatch.model.runs import Run
from ciwatch.model.state import State
from ciwatch.model.subject import PullRequest
from ciwatch.model.tasks import gather
from ciwatch.model.topics import EARLIER_PUSHES, REPLACEMENTS, TYPICAL_DURATIONS, TypicalDuration
from ciwatch.model.values import replace

_RUNS_OF_PUSHES = 100
_RUNS_SAMPLED = 3
_JOBS_SAMPLED = 600


class EarlierPushesOf(Query[str, tuple[Run, ...]]):
    """By their runs, which a force-push leaves in place."""

    pull: PullRequest
    head: str
    # When the head's own first run was created.
    before: float

    topic = EARLIER_PUSHES

    @property
    def key(self) -> str:
        return self.head

    async def fetch(self, context: FetchContext) -> tuple[Run, ...]:
        pull = self.pull
        runs = (
            run
            for run in await context.api.branch_runs(pull.branch, _RUNS_OF_PUSHES)
            if run.sha != self.head
            and not is_unrelated_event(run)
            and run.head_repository == pull.head_repository
            # Another pull request may have come from a branch of the same name.
            if (pull.created_at or 0) <= (run.created_at or 0) <= self.before
        )
        return tuple(sorted(runs, key=lambda run: -(run.created_at or 0)))


async def with_jobs(api: Api, run: Run) -> Run:
    return replace(run, jobs=await attempt_jobs(api, run.id, run.attempt), jobs_loaded=True)


class UsualTimesOf(Query[int, Mapping[str, TypicalDuration]]):
    run: Run

    topic = TYPICAL_DURATIONS
    lifetime = Lifetime.WATCH

    @property
    def key(self) -> int:
        return self.run.workflow_id

    async def fetch(self, context: FetchContext) -> Mapping[str, TypicalDuration]:
        api, current = context.api, self.run
        count = max(1, min(_RUNS_SAMPLED, _JOBS_SAMPLED // max(1, len(current.jobs))))
        recent = await api.workflow_runs(current.workflow_id, {"status": "success"}, limit=10)
        # Other events may run other jobs, and a re-run's times say little of the order that jobs start in.
        others = (run for run in recent if run.sha != current.sha)
        runs = sorted(others, key=lambda run: (run.event != current.event, run.attempt > 1))[:count]
        samples: dict[str, list[TypicalDuration]] = defaultdict(list)
        for run in await gather(with_jobs(api, run) for run in runs):
            began = min((job.started_at for job in run.jobs if job.started_at), default=0.0)
            for key, job in keyed_like(current, run).items():
                seconds = job_seconds(job, 0)
                if job.state is State.PASSED and job.started_at and seconds is not None:
                    steps = {step.name: step_seconds(step, 0) or 0 for step in job.steps}
                    samples[key.name].append(TypicalDuration(seconds, job.started_at - began, steps))
        return {name: _median(seen) for name, seen in samples.items()}


def _median(samples: list[TypicalDuration]) -> TypicalDuration:
    """The steps are the middle sample's own, so that they add up to a real run."""
    middle = sorted(samples, key=lambda each: each.seconds)[len(samples) // 2]
    return TypicalDuration(
        median(each.seconds for each in samples), median(each.offset for each in samples), middle.steps
    )


class ReplacementOf(Query[int, Run]):
    run: Run

    topic = REPLACEMENTS

    @property
    def key(self) -> int:
        return self.run.id

    async def fetch(self, context: FetchContext) -> Run:
        old = self.run
        query = {"branch": old.branch, "event": old.event}
        runs = await context.api.workflow_runs(old.workflow_id, query, limit=30)
        newer = [
            run for run in runs if run.number > old.number and run.head_repository == old.head_repository
        ]
        if not newer:
            raise NotFoundError(
                "No newer run of this workflow was found on its branch; look on the run's page."
            )
        return min(newer, key=lambda run: run.number)

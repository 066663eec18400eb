"""Queries about other runs of a workflow: on the base branch, in its history, and a run's replacement."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import median

from ciwatch.github.api import Api
from ciwatch.insight.timing import job_seconds
from ciwatch.lookups.jobs import ExcerptOf, attempt_jobs
from ciwatch.lookups.query import Lifetime, Means, Query
from ciwatch.model.errors import NotFoundError
from ciwatch.model.identity import keyed_like
from ciwatch.model.runs import Run
from ciwatch.model.state import State
from ciwatch.model.subject import PullRequest
from ciwatch.model.tasks import gather
from ciwatch.model.topics import BASE_COMMITS, BASE_RUNS, REPLACEMENTS, USUAL_TIMES, Usual

_BASE_COMMITS = 50
_COMMITS_PROBED = 3
_RUNS_SAMPLED = 3
_JOBS_SAMPLED = 600


@dataclass(frozen=True)
class BaseCommitsOf(Query[str, tuple[str, ...]]):
    """The merge base and its ancestors, nearest first."""

    pull: PullRequest
    head: str

    topic = BASE_COMMITS

    @property
    def key(self) -> str:
        return self.head

    async def fetch(self, means: Means) -> tuple[str, ...]:
        pull = self.pull
        try:
            base = pull.base_sha if pull.merged and pull.base_sha else pull.base_branch
            start = await means.api.merge_base(base, self.head)
        except NotFoundError:
            raise NotFoundError("no merge base was found") from None
        ancestors = await means.api.commits(start, _BASE_COMMITS)
        return tuple(sha for sha in dict.fromkeys((start, *ancestors)) if sha != self.head)


@dataclass(frozen=True)
class BaseRunOf(Query[int, Run]):
    workflow_id: int
    branch: str
    commits: tuple[str, ...]

    topic = BASE_RUNS

    @property
    def key(self) -> int:
        return self.workflow_id

    async def fetch(self, means: Means) -> Run:
        return await _base_run(means.api, self.workflow_id, self.branch, self.commits)


class BaseExcerptOf(ExcerptOf):
    budget = 20


async def _base_run(api: Api, workflow_id: int, branch: str, commits: tuple[str, ...]) -> Run:
    def nearest(runs: Iterable[Run]) -> Run | None:
        finished = [
            run
            for run in runs
            if run.sha in commits
            and run.state in (State.PASSED, State.FAILED)
            # Another pull request's run may stand on the same commit, and tests a merge of it.
            and not run.event.startswith("pull_request")
        ]
        return min(
            finished, key=lambda run: (commits.index(run.sha), run.event != "push", -run.id), default=None
        )

    async def probe(sha: str) -> Run | None:
        return nearest(await api.workflow_runs(workflow_id, {"head_sha": sha}, limit=10))

    run = await probe(commits[0]) if commits else None
    run = run or nearest(
        await api.workflow_runs(workflow_id, {"branch": branch, "status": "completed"}, limit=100)
    )
    # On a busy branch the newest runs do not reach back to an old merge base.
    for sha in commits[1 : 1 + _COMMITS_PROBED]:
        run = run or await probe(sha)
    if run is None:
        raise NotFoundError("this workflow has no finished run near the merge base")
    return await _with_jobs(api, run)


async def _with_jobs(api: Api, run: Run) -> Run:
    return replace(run, jobs=await attempt_jobs(api, run.id, run.attempt), jobs_loaded=True)


@dataclass(frozen=True)
class UsualTimesOf(Query[int, Mapping[str, Usual]]):
    run: Run

    topic = USUAL_TIMES
    lifetime = Lifetime.WATCH

    @property
    def key(self) -> int:
        return self.run.workflow_id

    async def fetch(self, means: Means) -> Mapping[str, Usual]:
        api, current = means.api, self.run
        count = max(1, min(_RUNS_SAMPLED, _JOBS_SAMPLED // max(1, len(current.jobs))))
        recent = await api.workflow_runs(current.workflow_id, {"status": "success"}, limit=10)
        # Other events may run other jobs, and a re-run's times say little of the order that jobs start in.
        runs = sorted(recent, key=lambda run: (run.event != current.event, run.attempt > 1))[:count]
        samples: dict[str, list[Usual]] = defaultdict(list)
        for run in await gather(_with_jobs(api, run) for run in runs):
            began = min((job.started_at for job in run.jobs if job.started_at), default=0.0)
            for key, job in keyed_like(current, run).items():
                seconds = job_seconds(job, 0)
                if job.state is State.PASSED and job.started_at and seconds is not None:
                    samples[key.name].append(Usual(seconds, job.started_at - began))
        return {
            name: Usual(median(each.seconds for each in seen), median(each.offset for each in seen))
            for name, seen in samples.items()
        }


@dataclass(frozen=True)
class ReplacementOf(Query[int, Run]):
    run: Run

    topic = REPLACEMENTS

    @property
    def key(self) -> int:
        return self.run.id

    async def fetch(self, means: Means) -> Run:
        old = self.run
        query = {"branch": old.branch, "event": old.event}
        runs = await means.api.workflow_runs(old.workflow_id, query, limit=30)
        newer = [
            run for run in runs if run.number > old.number and run.head_repository == old.head_repository
        ]
        if not newer:
            raise NotFoundError(
                "No newer run of this workflow was found on its branch; look on the run's page."
            )
        return min(newer, key=lambda run: run.number)

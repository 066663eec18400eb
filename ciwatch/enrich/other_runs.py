"""Looks at other runs of a workflow: on the base branch, in its history, and the one that replaced it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from statistics import median

from ciwatch.github.api import Api
from ciwatch.github.paging import gather
from ciwatch.insight.timing import job_seconds
from ciwatch.model.details import Usual
from ciwatch.model.errors import NotFoundError
from ciwatch.model.runs import Job, Run
from ciwatch.model.state import State
from ciwatch.model.subject import PullRequest

_BASE_COMMITS = 50
_COMMITS_PROBED = 3
_RUNS_SAMPLED = 3
_JOBS_SAMPLED = 600


async def attempt_jobs(api: Api, run_id: int, attempt: int) -> tuple[Job, ...]:
    listing = await api.jobs(run_id, attempt)
    if listing.flaw and not listing.items:
        raise listing.flaw
    return tuple(sorted(listing.items, key=lambda job: job.id))


async def base_commits(api: Api, pull: PullRequest, head: str) -> tuple[str, ...]:
    """The merge base and its ancestors, nearest first."""
    try:
        start = await api.merge_base(
            pull.base_sha if pull.merged and pull.base_sha else pull.base_branch, head
        )
    except NotFoundError:
        raise NotFoundError("no merge base was found") from None
    ancestors = await api.commits(start, _BASE_COMMITS)
    return tuple(sha for sha in dict.fromkeys((start, *ancestors)) if sha != head)


async def base_run(api: Api, workflow_id: int, branch: str, commits: tuple[str, ...]) -> Run:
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
    return replace(run, jobs=await attempt_jobs(api, run.id, run.attempt), jobs_loaded=True)


async def history(api: Api, current: Run) -> Mapping[str, Usual]:
    count = max(1, min(_RUNS_SAMPLED, _JOBS_SAMPLED // max(1, len(current.jobs))))
    recent = await api.workflow_runs(current.workflow_id, {"status": "success"}, limit=10)
    # Other events may run other jobs, and a re-run's times say little of the order that jobs start in.
    runs = sorted(recent, key=lambda run: (run.event != current.event, run.attempt > 1))[:count]
    samples: dict[str, list[Usual]] = defaultdict(list)
    for run, jobs in zip(
        runs, await gather(attempt_jobs(api, run.id, run.attempt) for run in runs), strict=True
    ):
        began = min((job.started_at for job in jobs if job.started_at), default=0.0)
        for job in jobs:
            if job.state is State.PASSED and job.started_at and (seconds := job_seconds(job, 0)) is not None:
                # Some workflows end a job's name with the event.
                name = re.sub(rf"\b{re.escape(run.event)}$", lambda _: current.event, job.name)
                samples[name].append(Usual(seconds, job.started_at - began))
    return {
        name: Usual(median(each.seconds for each in seen), median(each.offset for each in seen))
        for name, seen in samples.items()
    }


async def replacement(api: Api, old: Run) -> Run:
    runs = await api.workflow_runs(old.workflow_id, {"branch": old.branch, "event": old.event}, limit=30)
    newer = [run for run in runs if run.number > old.number and run.head_repository == old.head_repository]
    if not newer:
        raise NotFoundError("No newer run of this workflow was found on its branch; look on the run's page.")
    return min(newer, key=lambda run: run.number)

"""Fetches what is about whole runs and the pull request: artifacts, other runs, and the merge state."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import partial
from statistics import median

from ciwatch.checks.series import is_unrelated_event, run_series
from ciwatch.checks.timing import job_seconds, step_seconds
from ciwatch.fetch.context import FetchContext
from ciwatch.github.pulls import PullReader
from ciwatch.github.retry import retry_pause
from ciwatch.model.branches import RunFilter
from ciwatch.model.errors import NotFoundError
from ciwatch.model.fetched import AnyRequest
from ciwatch.model.identity import jobs_by_matching_key
from ciwatch.model.pull_details import Conversation, PullDetails
from ciwatch.model.requests import (
    ArtifactsOf,
    ConversationsOf,
    DetailsOf,
    EarlierPushesOf,
    JobsOfAttempt,
    MergeFactsOf,
    PullsBelow,
    QueueRunsOf,
    ReplacementOf,
    RunWithJobs,
    TypicalDuration,
    TypicalDurationsOf,
)
from ciwatch.model.runs import Artifact, Job, Run
from ciwatch.model.state import State, Verdict
from ciwatch.model.subject import MergeFacts, PullRequest
from ciwatch.model.tasks import gather
from ciwatch.triage.board import Board
from ciwatch.triage.merging import MergeState

_RUNS_OF_PUSHES = 100
_RUNS_SAMPLED = 3
_JOBS_SAMPLED = 600
# Seconds between two reads of the merge state: while it moves, at rest, and while checks run.
_MOVING_PAUSE = 20
_RESTING_PAUSE = 150
_BUSY_PAUSE = 600
# GitHub's merge state takes up to this many seconds to notice that the checks have ended.
_MERGE_STATE_LAG = 60
_REREADS_OF_UNKNOWN = 3
_TALLEST_STACK = 100


async def artifacts(context: FetchContext, request: ArtifactsOf) -> tuple[Artifact, ...]:
    return await context.api.artifacts(request.run_id)


def progress_of_run(board: Board, request: ArtifactsOf) -> Hashable:
    """Return a value that changes when the run may have new artifacts."""
    run = board.runs_by_id.get(request.run_id)
    if run is None:
        return None
    # Without a token, a request after each job would use up the hour's quota.
    follows_jobs = not (run.completed or board.snapshot.rate_limit.anonymous)
    return run.attempt, run.completed, sum(job.ended for job in run.jobs) if follows_jobs else None


async def jobs_of_attempt(context: FetchContext, request: JobsOfAttempt) -> tuple[Job, ...]:
    listing = await context.api.jobs(request.run_id, request.attempt)
    if listing.error and not listing.items:
        raise listing.error
    return tuple(sorted(listing.items, key=lambda job: job.id))


async def run_with_jobs(context: FetchContext, request: RunWithJobs) -> Run:
    return await context.history.with_jobs(context.api, request.run)


async def earlier_pushes(context: FetchContext, request: EarlierPushesOf) -> tuple[Run, ...]:
    """Find the earlier pushes by their runs, which a force-push leaves in place."""
    pull = context.board.snapshot.subject.pull
    assert pull, "only a pull request has pushes"
    pushed_at = min((run.created_at or 0 for run in context.board.runs), default=0)

    def is_earlier_push(run: Run) -> bool:
        # Another pull request may have come from a branch of the same name.
        is_in_lifetime = (pull.created_at or 0) <= (run.created_at or 0) <= pushed_at
        is_ours = run.head_repository == pull.head_repository and not is_unrelated_event(run)
        return run.sha != request.head_sha and is_ours and is_in_lifetime

    runs = await context.history.latest_runs(
        context.api, RunFilter(branch=pull.branch), _RUNS_OF_PUSHES, fresh=True
    )
    return tuple(sorted(filter(is_earlier_push, runs), key=lambda run: -(run.created_at or 0)))


async def replacement(context: FetchContext, request: ReplacementOf) -> Run:
    old = context.board.runs_by_id[request.run_id]
    alike = RunFilter(old.workflow_id, old.branch, old.event)
    runs = await context.history.latest_runs(context.api, alike, limit=30, fresh=True)
    newer = [run for run in runs if run.number > old.number and run.head_repository == old.head_repository]
    if not newer:
        raise NotFoundError("No newer run of this workflow was found on its branch; look on the run's page.")
    return min(newer, key=lambda run: run.number)


async def typical_durations(
    context: FetchContext, request: TypicalDurationsOf
) -> Mapping[str, TypicalDuration]:
    """Take the median of each job's times in a few recent successful runs."""
    of_workflow = (run for run in context.board.runs_by_id.values() if run.workflow_id == request.workflow_id)
    current = max(of_workflow, key=lambda run: (not run.completed, len(run.jobs)), default=None)
    if current is None:
        raise NotFoundError("The commit has no run of this workflow.")
    count = max(1, min(_RUNS_SAMPLED, _JOBS_SAMPLED // max(1, len(current.jobs))))
    successful = RunFilter(request.workflow_id, status="success")
    recent = await context.history.latest_runs(context.api, successful, limit=10)
    others = (run for run in recent if run.sha != current.sha)
    # Other events may run other jobs, and a re-run's times say little of the order that jobs start in.
    sampled = sorted(others, key=lambda run: (run.event != current.event, run.attempt > 1))[:count]
    samples: dict[str, list[TypicalDuration]] = defaultdict(list)
    for run in await gather(context.history.with_jobs(context.api, run) for run in sampled):
        began = min((job.started_at for job in run.jobs if job.started_at), default=0.0)
        for key, job in jobs_by_matching_key(current, run).items():
            if sample := _duration_of(job, began):
                samples[key.name].append(sample)
    return {name: _median(of_job) for name, of_job in samples.items()}


def _duration_of(job: Job, run_began: float) -> TypicalDuration | None:
    seconds = job_seconds(job, 0)
    if job.state is not State.PASSED or not job.started_at or seconds is None:
        return None
    steps = {step.name: step_seconds(step, 0) or 0 for step in job.steps}
    return TypicalDuration(seconds, job.started_at - run_began, steps)


def _median(samples: list[TypicalDuration]) -> TypicalDuration:
    """Return the median times, with the middle sample's own steps so that they add up to a real run."""
    middle = sorted(samples, key=lambda each: each.seconds)[len(samples) // 2]
    return TypicalDuration(
        median(each.seconds for each in samples), median(each.offset for each in samples), middle.steps
    )


async def merge_facts(context: FetchContext, request: MergeFactsOf) -> MergeFacts:
    """Read the merge state, and again after a pause while GitHub is still working it out."""
    session, repository = context.api.session, context.board.snapshot.subject.repository
    read = partial(PullReader(context.api.client).merge_facts, repository, request.number)
    facts = await read()
    for failures in range(1, _REREADS_OF_UNKNOWN + 1):
        if not facts.pull.is_open or facts.pull.merge_status != "unknown":
            break
        context.publish(facts)
        await session.clock.sleep(retry_pause(session, failures))
        facts = await read()
    return facts


def merge_facts_version(board: Board, request: MergeFactsOf) -> Hashable:
    """Return a value that changes with the polled pull request, and by the clock.

    Nothing that is polled tells of a review.
    """
    pull, now = board.snapshot.subject.pull, board.snapshot.checked_at or 0
    if pull is None or board.merging is None:
        return None
    ended = max((run.updated_at or 0 for run in board.runs), default=0)
    has_just_ended = not board.active and now - ended < _MERGE_STATE_LAG
    if board.merging.state is MergeState.QUEUED or has_just_ended:
        pause = _MOVING_PAUSE
    else:
        # While checks run, they are in the way whatever a review says.
        pause = _BUSY_PAUSE if board.active else _RESTING_PAUSE
    return board.verdict is Verdict.PASSED, pull.sha, pull.base_branch, pull.merge_status, now // pause


async def conversations(context: FetchContext, request: ConversationsOf) -> tuple[Conversation, ...]:
    repository = context.board.snapshot.subject.repository
    return await PullReader(context.api.client).unresolved_conversations(repository, request.number)


async def details(context: FetchContext, request: DetailsOf) -> PullDetails:
    return await PullReader(context.api.client).details(
        context.board.snapshot.subject.repository, request.number
    )


async def pulls_below(context: FetchContext, request: PullsBelow) -> tuple[PullRequest, ...]:
    subject = context.board.snapshot.subject
    below: list[PullRequest] = []
    branch = request.base_branch
    while branch != subject.rules_branch and len(below) < _TALLEST_STACK:
        listed = await context.api.pulls({"state": "open", "head": f"{subject.repository.owner}:{branch}"}, 1)
        if not listed:
            break
        below.append(await context.api.pull(listed[0].number))
        branch = below[-1].base_branch
    return tuple(below)


def resting_period(board: Board, request: AnyRequest) -> Hashable:
    """Return a value that changes by the clock, for what no poll tells of."""
    return (board.snapshot.checked_at or 0) // _RESTING_PAUSE


async def queue_runs(context: FetchContext, request: QueueRunsOf) -> tuple[Run, ...]:
    facts = context.board.snapshot.merge_facts
    assert facts, "they name the commit that the queue tests"
    # A busy queue starts hundreds of runs an hour, so the latest runs may not include these.
    runs = (await context.api.runs(facts.queue_sha, "merge_group")).items_or_raise()
    return tuple(
        await gather(context.history.with_jobs(context.api, series.run) for series in run_series(runs))
    )


def queue_version(board: Board, request: QueueRunsOf) -> Hashable:
    """Return a value that changes with the queue's commit, and by the clock while that is being tested."""
    facts, merging = board.snapshot.merge_facts, board.merging
    if facts is None or merging is None:
        return None
    is_queued = merging.state is MergeState.QUEUED
    period = (board.snapshot.checked_at or 0) // _MOVING_PAUSE if is_queued else 0
    return merging.state, facts.queue_sha, period

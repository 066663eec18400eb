"""Decides which look-ups are wanted now, in order: the cursor's job, failures, then the rest."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from ciwatch.enrich import other_runs, workflow_file
from ciwatch.enrich.logs import LogStore
from ciwatch.enrich.queue import Want
from ciwatch.enrich.source import read_source
from ciwatch.github.api import Api
from ciwatch.insight.base import JOBS_COMPARED, twin_on_base
from ciwatch.insight.board import Board
from ciwatch.insight.endings import Kind
from ciwatch.insight.groups import Cell
from ciwatch.insight.scoping import runs_to_foresee
from ciwatch.insight.timing import job_seconds
from ciwatch.model.details import JobDefinition, found
from ciwatch.model.excerpt import Location
from ciwatch.model.runs import Job, Origin, Run
from ciwatch.model.snapshot import CHECKS
from ciwatch.model.state import State
from ciwatch.target.git import Checkout

# For one commit. Whatever the cursor rests on is fetched besides.
UNASKED_LIMITS = {"excerpts": 60, "base logs": 20, "annotations": 400, "attempts": 100, "artifacts": 100}
_FILES_READ = 1000
_POLLS_A_MINUTE = 8
_MANY_JOBS = 200


@dataclass(frozen=True, slots=True)
class Interest:
    """What the screen or the report has a use for."""

    focus: Cell | None = None
    location: Location | None = None
    attempt: tuple[int, int] | None = None
    causes: bool = True
    all_annotations: bool = False
    artifacts: bool = False
    workflows: bool = False
    # What only the live screen shows: usual durations, and artifacts before they are asked for.
    live: bool = False
    # Without a token, the base branch and history wait for this.
    evidence: bool = False


SCREEN = Interest(workflows=True, live=True)


def _due_for_history(board: Board, interest: Interest) -> list[Run]:
    """Each costs four requests, so the largest workflows and the cursor's go first, and then one a minute."""
    unfinished = sorted((run for run in board.runs if not run.completed), key=lambda run: -len(run.jobs))
    at_first = 3 if board.counts.total() > _MANY_JOBS else 8
    due = len(unfinished) if interest.evidence else at_first + (board.snapshot.polls - 1) // _POLLS_A_MINUTE
    focus = interest.focus.run if interest.focus else None
    return [run for at, run in enumerate(unfinished) if at < due or (focus and focus.id == run.id)]


class Planner:
    def __init__(self, api: Api, checkout: Checkout, logs: LogStore) -> None:
        self._api = api
        self._checkout = checkout
        self._logs = logs

    def wants(self, board: Board, interest: Interest) -> Iterator[Want]:
        for run in runs_to_foresee(board.snapshot):
            yield Want("workflows", run.path, partial(self._read_workflow, run), asked=True)
        if not interest.causes:
            return
        yield from self._for_cursor(board, interest)
        yield from self._for_failures(board)
        # Nothing below may delay the first screen.
        if not board.snapshot.polls:
            return
        has_token = not self._api.client.anonymous
        if has_token or interest.evidence:
            yield from self._for_blame(board, interest.evidence)
        if interest.live and (has_token or interest.evidence):
            for run in _due_for_history(board, interest):
                fetch = partial(other_runs.history, self._api, run)
                yield Want("history", run.workflow_id, fetch, interest.evidence)
        for run in board.runs:
            if interest.artifacts or (has_token and interest.live and run.completed):
                yield self._artifacts(run, interest.artifacts)
            if interest.workflows and run.has_readable_file and (has_token or interest.evidence):
                yield Want("workflows", run.path, partial(self._read_workflow, run), interest.evidence)
        if interest.all_annotations:
            for cell in board.cells():
                if cell.source and (cell.job.annotation_count or cell.source is not cell.job):
                    yield from self._annotations(board, cell.source)

    def _for_cursor(self, board: Board, interest: Interest) -> Iterator[Want]:
        if interest.attempt:
            yield self._attempt(*interest.attempt, asked=True)
        if cell := interest.focus:
            if cell.source is None and cell.run and cell.job.id:
                yield from (
                    self._attempt(cell.run.id, each, asked=True) for each in range(1, cell.run.attempt)
                )
            yield from self._for_cell(board, cell, asked=True)
            if cell.passed_on_retry and cell.failed_before:
                yield self._excerpt(cell.failed_before, asked=True)
        if location := interest.location:
            sha = board.snapshot.subject.sha
            changed = found(board.details.changed_files, sha) or ()
            fetch = partial(read_source, self._api, self._checkout, sha, location, changed)
            missing = not found(board.details.sources, location)
            yield Want("sources", location, fetch, asked=True, version=len(changed) if missing else None)

    def _for_failures(self, board: Board) -> Iterator[Want]:
        for run in board.runs:
            yield from (self._attempt(run.id, each) for each in range(1, run.attempt))
        troubled = [cell for group in board.deciding for cell in group.troubled]
        # A timeout hides among the cancellations, and is likeliest the one that ran longest.
        troubled.sort(
            key=lambda cell: (
                (False, 0) if cell.state is State.FAILED else (True, -(job_seconds(cell.job, 0) or 0))
            )
        )
        for cell in troubled:
            yield from self._for_cell(board, cell)
        for cause in board.causes:
            if cause.finding.kind is Kind.SUPERSEDED:
                for run in {cell.run.id: cell.run for cell in cause.cells if cell.run}.values():
                    yield Want("replacements", run.id, partial(other_runs.replacement, self._api, run))

    def _for_cell(self, board: Board, cell: Cell, *, asked: bool = False) -> Iterator[Want]:
        job = cell.source
        if job is None:
            return
        # The job list brings the steps, which say where in the log to look.
        if cell.state is State.FAILED and job.origin is Origin.JOB and cell.run and cell.run.jobs_loaded:
            yield self._excerpt(job, asked=asked)
        if job.state is State.FAILED or (job.annotation_count != 0 and job.state is not State.SKIPPED):
            yield from self._annotations(board, job, asked=asked)

    def _for_blame(self, board: Board, asked: bool) -> Iterator[Want]:
        pull, sha, details = board.snapshot.subject.pull, board.snapshot.subject.sha, board.details
        failures = [cause for cause in board.causes if cause.is_failure]
        if pull and (failures or details.annotations):
            yield Want(
                "changed_files", sha, partial(self._api.changed_files, pull.number, _FILES_READ), asked
            )
        if not pull or not failures:
            return
        yield Want("base_commits", sha, partial(other_runs.base_commits, self._api, pull, sha), asked)
        commits = found(details.base_commits, sha)
        for cause in failures if commits is not None else ():
            for workflow in {cell.run.workflow_id for cell in cause.cells if cell.run}:
                fetch = partial(other_runs.base_run, self._api, workflow, pull.base_branch, commits or ())
                yield Want("base_runs", workflow, fetch, asked)
            twins = (twin_on_base(cell, details) for cell in cause.cells)
            troubled = [twin for twin in twins if twin and twin.state in (State.FAILED, State.CANCELLED)]
            for twin in troubled[:JOBS_COMPARED]:
                if twin.state is State.FAILED:
                    yield replace(self._excerpt(twin, asked=asked), allowance="base logs")
                yield from self._annotations(board, twin, asked=asked)

    async def _read_workflow(self, run: Run) -> tuple[JobDefinition, ...]:
        content = await self._api.file(run.file, run.sha, workflow_file.MAX_BYTES)
        return await asyncio.to_thread(workflow_file.parse_workflow, content)

    def _attempt(self, run_id: int, attempt: int, *, asked: bool = False) -> Want:
        return Want(
            "attempts", (run_id, attempt), partial(other_runs.attempt_jobs, self._api, run_id, attempt), asked
        )

    def _excerpt(self, job: Job, *, asked: bool) -> Want:
        # Without a token this costs no request: it only says that one is needed.
        return Want("excerpts", job.id, partial(self._logs.excerpt, job), asked or self._api.client.anonymous)

    def _annotations(self, board: Board, job: Job, *, asked: bool = False) -> Iterator[Want]:
        is_check = job.origin in (Origin.JOB, Origin.CHECK)
        if (
            is_check
            and (job.ended or job.annotation_count)
            and (asked or CHECKS not in board.snapshot.unreadable)
        ):
            known = found(board.details.annotations, job.id)
            # Other apps add annotations as they go, and a job may still gain some as it ends.
            behind = (
                job.annotation_count
                if known is not None and len(known) < (job.annotation_count or 0)
                else None
            )
            yield Want("annotations", job.id, partial(self._api.annotations, job.id), asked, behind)

    def _artifacts(self, run: Run, asked: bool) -> Want:
        progress = None if run.completed or self._api.client.anonymous else sum(job.ended for job in run.jobs)
        return Want(
            "artifacts",
            run.id,
            partial(self._api.artifacts, run.id),
            asked,
            (run.attempt, run.completed, progress),
        )

"""The board: all that the screen and the reports show of a commit, worked out from one snapshot."""

from collections.abc import Mapping
from functools import cached_property
from itertools import chain

from ciwatch.blame.judgement import Judgement
from ciwatch.blame.reasons import ReasonKind, unknown_because
from ciwatch.checks.assessment import Assessment
from ciwatch.checks.groups import JobGroup, JobView, run_group
from ciwatch.model.identity import JobKey
from ciwatch.model.requests import EarlierPushesOf, JobsOfAttempt, QueueRunsOf
from ciwatch.model.runs import Job, Run
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import State
from ciwatch.model.values import field, replace
from ciwatch.triage.broken_tests import BrokenTest, broken_tests
from ciwatch.triage.causes import Cause, JudgementCache, find_causes
from ciwatch.triage.merging import Merging, merging, was_ejected
from ciwatch.triage.pushes import SincePush, since_last_push
from ciwatch.triage.unstarted import Unstarted, jobs_without_runner, unstarted_checks, unstarted_in_queue


class Board(Assessment):
    """An assessment with its causes, failed tests and merge state. Each is worked out when first read."""

    judgements: JudgementCache = field(default_factory=dict)

    @cached_property
    def groups(self) -> tuple[JobGroup, ...]:
        """Every group, in the order that they are shown."""
        return (*self.deciding, *self.queue_groups, *self.not_deciding)

    @cached_property
    def causes(self) -> tuple[Cause, ...]:
        return find_causes(self.deciding, self.snapshot, self.judgements)

    @cached_property
    def tests(self) -> tuple[BrokenTest, ...]:
        return broken_tests(self.causes)

    @cached_property
    def merge_commit(self) -> str | None:
        """The commit that the pull request's runs checked out, if a log has named it."""
        merges = (cause.finding.excerpt.merge for cause in self.causes if cause.finding.excerpt)
        return next((each.commit for each in merges if each and each.head == self.snapshot.subject.sha), None)

    @cached_property
    def since_last_push(self) -> SincePush | None:
        return since_last_push(self.deciding, self.causes, self.snapshot.subject.sha, self.fetched)

    @cached_property
    def cause_of(self) -> Mapping[JobKey, Cause]:
        return {each.key: cause for cause in (*self.causes, *self.queue_causes) for each in cause.job_views}

    @cached_property
    def merging(self) -> Merging | None:
        return merging(self)

    @cached_property
    def unstarted(self) -> tuple[Unstarted, ...]:
        """The checks that have not started, here or in the merge queue, and whose reason is known."""
        in_queue = unstarted_in_queue(self.snapshot) if self.merging and self.merging.involves_queue else ()
        return (*unstarted_checks(self), *in_queue, *jobs_without_runner(self))

    @cached_property
    def queue_groups(self) -> tuple[JobGroup, ...]:
        """The pull request's runs in the merge queue. They decide nothing."""
        facts = self.snapshot.merge_facts
        if not facts or (facts.queue_position is None and not was_ejected(facts, self.snapshot)):
            return ()
        groups = []
        for run in self.fetched.value(QueueRunsOf(facts.pull.number)) or ():
            key, title = f"merge queue {run.workflow_id}", f"Merge queue · {run.workflow} #{run.number}"
            groups.append(replace(run_group(key, title, run, self.fetched, None), deciding=False))
        return tuple(groups)

    @cached_property
    def queue_causes(self) -> tuple[Cause, ...]:
        """The failures in the merge queue. They get no blame, as the queue tests other pull requests too."""
        unjudged = Judgement(unknown_because(ReasonKind.IN_MERGE_QUEUE))
        causes = find_causes(self.queue_groups, self.snapshot, {})
        return tuple(
            replace(cause, judgement=unjudged, blame_requests=(), is_being_judged=False)
            for cause in causes
            if cause.is_failure
        )

    def group(self, key: str) -> JobGroup | None:
        return self._groups_by_key.get(key)

    @cached_property
    def _groups_by_key(self) -> Mapping[str, JobGroup]:
        return {group.key: group for group in self.groups}

    def job_view(self, key: JobKey) -> JobView | None:
        group = self.group(key.group)
        return group.job_view(key) if group else None

    @cached_property
    def runs_by_id(self) -> Mapping[int, Run]:
        """Every run of the commit and of the merge queue."""
        in_queue = (run for group in self.queue_groups for run in group.runs)
        return {run.id: run for run in (*self.snapshot.runs, *in_queue)}

    @cached_property
    def jobs_by_id(self) -> Mapping[int, Job]:
        """Every job and check that is known, those of earlier attempts and pushes included."""
        earlier = (result.value or () for result in self.fetched.of_type(JobsOfAttempt))
        present = (run.jobs for run in self.runs_by_id.values())
        return {job.id: job for job in chain(*earlier, self.snapshot.checks, *present)}


def assess(snapshot: Snapshot, previous: Board | None = None) -> Board:
    """Return the snapshot's board. `previous` only saves work."""
    board = Board.of(snapshot, previous)
    if previous and previous.snapshot.subject.sha == snapshot.subject.sha:
        return replace(board, judgements=previous.judgements)
    return board


def versions(board: Board, group: JobGroup) -> list[tuple[Run, int]]:
    """Return each attempt of the group's run, of older runs, and of earlier pushes, latest first."""
    latest = group.run
    if latest is None:
        return []
    of_pushes = board.fetched.value(EarlierPushesOf(latest.sha)) or ()
    alike = (run for run in of_pushes if (run.workflow_id, run.event) == (latest.workflow_id, latest.event))
    return [(run, attempt) for run in (latest, *group.older, *alike) for attempt in range(run.attempt, 0, -1)]


def earlier_version(board: Board, group: JobGroup, run: Run, attempt: int) -> JobGroup | None:
    """Return the group as it was in another attempt or run, once those jobs are fetched."""
    jobs = board.fetched.value(JobsOfAttempt(run.id, attempt))
    if jobs is None:
        return None
    if attempt < run.attempt:
        run = _as_of_attempt(run, attempt, jobs)
    run = replace(run, jobs=jobs, jobs_loaded=True)
    earlier = "earlier" if run.sha == board.snapshot.subject.sha else f"earlier push {run.sha[:7]}"
    title = f"{run.workflow} #{run.number} · attempt {attempt} · {earlier}"
    return replace(run_group(group.key, title, run, board.fetched, board.snapshot.rules), deciding=False)


def _as_of_attempt(run: Run, attempt: int, jobs: tuple[Job, ...]) -> Run:
    """Return the run as it ended in an earlier attempt, of which only the jobs are known."""
    # Carried-over copies were created when the attempt began.
    began = min((job.created_at for job in jobs if job.created_at), default=None)
    states = {job.state for job in jobs}
    worst = (state for state in (State.FAILED, State.CANCELLED) if state in states)
    return replace(
        run,
        attempt=attempt,
        state=next(worst, State.PASSED if jobs else State.SKIPPED),
        completed=True,
        conclusion="",
        started_at=began,
        gates=None,
        url=f"{run.url}/attempts/{attempt}",
    )

"""Finds why a required check does not start, and which jobs no runner takes."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from enum import Enum, auto

from ciwatch.checks.assessment import Assessment
from ciwatch.checks.series import PULL_EVENTS
from ciwatch.checks.timing import queue_seconds
from ciwatch.model.runs import ACTIONS_APP_ID, Job, Run
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import State
from ciwatch.model.values import Value
from ciwatch.workflow.definitions import JobDefinition, WorkflowFile, Workflows, WorkflowsOf
from ciwatch.workflow.graph import has_known_names, may_give
from ciwatch.workflow.triggers import Excluded, Exclusion, why_excluded

# Runs and other apps' checks are listed within so many seconds of a push, or of the check that they follow.
_CHECKS_COME_WITHIN = 120.0
_NO_RUNNER_AFTER = 1800.0
_HOSTED_LABEL = re.compile(r"(?:ubuntu|windows|macos)-(?:latest|slim|\d[\d.]*)(?:-\w+)*")
_RETIRED_ON = {
    "ubuntu-20.04": datetime(2025, 4, 15, tzinfo=UTC),
    "windows-2019": datetime(2025, 7, 1, tzinfo=UTC),
    "macos-13": datetime(2025, 12, 4, tzinfo=UTC),
    "macos-14": datetime(2026, 11, 2, tzinfo=UTC),
    "ubuntu-22.04": datetime(2027, 4, 17, tzinfo=UTC),
}


class Hindrance(Enum):
    """Why a check has not started. `wording/unstarted.py` has the sentences."""

    EXCLUDED = auto()
    NO_TRIGGER = auto()
    NO_MERGE_GROUP = auto()
    DISABLED = auto()
    SKIPPED_MATRIX = auto()
    SKIPPED_CALLER = auto()
    NOT_IN_RUN = auto()
    RENAMED = auto()
    UNDEFINED = auto()
    RETIRED_LABEL = auto()
    NO_RUNNER = auto()


class Unstarted(Value):
    """A check that has not started, with the evidence for why."""

    name: str
    kind: Hindrance
    # The workflow's file, and the job or the labels that the kind is about.
    path: str = ""
    names: tuple[str, ...] = ()
    excluded: Excluded | None = None
    # False where it can yet be late, as another app's check or a busy runner's job can.
    is_certain: bool = True


def workflows_of(snapshot: Snapshot) -> Workflows | None:
    pull = snapshot.subject.pull
    return snapshot.fetched.value(WorkflowsOf(pull.base_branch)) if pull else None


def has_gone_quiet(board: Assessment) -> bool:
    """Return whether nothing runs, and nothing has happened for so long that no other check is to come."""
    snapshot = board.snapshot
    facts = snapshot.merge_facts
    times = [
        *(run.updated_at for run in board.runs),
        *(check.completed_at for check in snapshot.checks),
        snapshot.push.seen_at if snapshot.push else None,
    ]
    # With no check at all, only the pull request's own time tells of its last push.
    latest = max(filter(None, times), default=facts.updated_at if facts else 0)
    return not board.active and bool(latest) and (snapshot.checked_at or 0) - latest >= _CHECKS_COME_WITHIN


def unstarted_checks(board: Assessment) -> Iterator[Unstarted]:
    """Yield each required check that has not reported and whose reason is known."""
    workflows = workflows_of(board.snapshot)
    if workflows and not board.snapshot.unread:
        yield from filter(None, (_why_unreported(name, workflows, board) for name in board.unreported))


def _sources_of(name: str, files: Sequence[WorkflowFile]) -> list[tuple[WorkflowFile, JobDefinition | None]]:
    """Return each job that may report a check, or else the file that is a required workflow."""
    # The jobs of a file that can only be called are named after their caller.
    files = [file for file in files if any(each.event != "workflow_call" for each in file.triggers)]
    return [
        *((file, None) for file in files if file.path == name),
        *((file, job) for file in files for job in file.jobs if may_give(job, name)),
    ]


def _why_unreported(name: str, workflows: Workflows, board: Assessment) -> Unstarted | None:
    rules = board.snapshot.rules
    assert rules, "they name what is required"
    if any(each.path == name for each in rules.workflows):
        # GitHub ignores the filters of a workflow that a ruleset requires.
        return None
    apps = {each.app_id for each in rules.checks if each.name == name}
    if not apps <= {None, ACTIONS_APP_ID}:
        return None
    reasons = []
    for file, job in _sources_of(name, workflows.files):
        reason = _why_not_given(name, file, job, workflows, board.runs)
        if reason is None:
            return None
        # A name that is only an expression fits every check, other apps' too.
        if job and (has_known_names(job) or not job.name.startswith("${{")):
            reasons.append(reason)
    if not workflows.is_complete:
        return None
    if reasons:
        return min(reasons, key=lambda each: (each.is_certain, each.kind is Hindrance.NO_TRIGGER))
    return _why_undefined(name, apps, workflows, board)


def _why_undefined(name: str, apps: set[int | None], workflows: Workflows, board: Assessment) -> Unstarted:
    """Return the reason for a check that no job gives. `apps` are those that the rules take it from."""
    for file, job in _sources_of(name, workflows.replaced):
        if job and has_known_names(job):
            return Unstarted(name, Hindrance.RENAMED, file.path)
    # A step of any workflow may post a check, and so may one that follows the others' end.
    has_followers = any(each.event == "workflow_run" for file in workflows.files for each in file.triggers)
    is_certain = apps == {ACTIONS_APP_ID} and bool(board.runs) and not (board.active or has_followers)
    return Unstarted(name, Hindrance.UNDEFINED, is_certain=is_certain)


def _why_not_given(
    name: str, file: WorkflowFile, job: JobDefinition | None, workflows: Workflows, runs: Sequence[Run]
) -> Unstarted | None:
    """Return why this job does not report the check, or None if it still may."""
    own_runs = [run for run in runs if run.file == file.path and run.event in PULL_EVENTS]
    if not own_runs:
        return why_no_run(name, file, workflows)
    if job is None or not all(run.completed and run.jobs_loaded for run in own_runs):
        return None
    skipped = [each.name for run in own_runs for each in run.jobs if each.state is State.SKIPPED]
    if as_skipped := next((each for each in skipped if each == job.name or may_give(job, each)), None):
        kind = Hindrance.SKIPPED_CALLER if job.calls else Hindrance.SKIPPED_MATRIX
        return Unstarted(name, kind, file.path, (as_skipped,))
    if all(run.state is State.PASSED for run in own_runs):
        return Unstarted(name, Hindrance.NOT_IN_RUN, file.path, is_certain=False)
    return None


def why_no_run(name: str, file: WorkflowFile, workflows: Workflows) -> Unstarted | None:
    """Return why the workflow does not start for the pull request, or None if it may."""
    if file.is_disabled:
        return Unstarted(name, Hindrance.DISABLED, file.path)
    events = {each.event for each in file.triggers}
    if "pull_request_target" in events and file.path in (workflows.change.paths or (file.path,)):
        # GitHub reads this event's filters from the default branch, and not from the pull request.
        return None
    triggers = sorted(
        (each for each in file.triggers if each.event in PULL_EVENTS), key=lambda each: each.event == "push"
    )
    if not triggers:
        # A workflow that follows another may post the check itself.
        return Unstarted(name, Hindrance.NO_TRIGGER, file.path, is_certain="workflow_run" not in events)
    exclusions = [each for trigger in triggers if (each := why_excluded(trigger, workflows.change))]
    if len(exclusions) < len(triggers):
        return None
    is_certain = all(map(_is_final, exclusions))
    return Unstarted(name, Hindrance.EXCLUDED, file.path, excluded=exclusions[0], is_certain=is_certain)


def _is_final(excluded: Excluded) -> bool:
    # A listed type of event may have just happened, and a push's paths are not the pull request's.
    is_path_of_push = excluded.kind is Exclusion.PATH_FILTER and excluded.event == "push"
    return not (excluded.kind is Exclusion.TYPES or is_path_of_push)


def unstarted_in_queue(snapshot: Snapshot) -> Iterator[Unstarted]:
    """Yield each required check whose workflows do not run in the merge queue."""
    workflows, rules = workflows_of(snapshot), snapshot.rules
    if not (workflows and workflows.is_complete and rules):
        return
    own = [each.path for each in rules.workflows if each.repository_id in _repository_ids(snapshot)]
    for name in sorted({*(each.name for each in rules.checks), *own}):
        # The pull request's own runs show that the check is a job's, and not another app's.
        files = [
            file
            for file, job in _sources_of(name, workflows.files)
            if job is None or any(each.name == name for run in snapshot.runs for each in run.jobs)
        ]
        if files and not any(each.event == "merge_group" for file in files for each in file.triggers):
            yield Unstarted(name, Hindrance.NO_MERGE_GROUP, files[0].path)


def _repository_ids(snapshot: Snapshot) -> set[int | None]:
    return {None, *(run.repository_id for run in snapshot.runs)}


def jobs_without_runner(board: Assessment) -> Iterator[Unstarted]:
    """Yield each queued job whose label is retired, or that has waited long for a label of its own."""
    now = board.snapshot.checked_at or 0
    job_views = list(board.job_views()) if board.counts[State.QUEUED] else []
    served = {each.job.labels for each in job_views if each.job.runner}
    for job in (each.job for each in job_views if each.state is State.QUEUED and not each.notes):
        if not job.labels or job.labels in served:
            continue
        if _has_retired_label(job, now):
            yield Unstarted(job.name, Hindrance.RETIRED_LABEL, names=job.labels)
        elif (queue_seconds(job, now) or 0) >= _NO_RUNNER_AFTER and not all(
            map(_HOSTED_LABEL.fullmatch, job.labels)
        ):
            yield Unstarted(job.name, Hindrance.NO_RUNNER, names=job.labels, is_certain=False)


def _has_retired_label(job: Job, now: float) -> bool:
    retired_on = _RETIRED_ON.get(job.labels[0]) if len(job.labels) == 1 else None
    # A runner of the repository's own may have the same label, and takes its job within seconds.
    has_waited = (queue_seconds(job, now) or 0) >= _CHECKS_COME_WITHIN
    return retired_on is not None and now >= retired_on.timestamp() and has_waited


def starts_no_check(board: Assessment) -> bool:
    """Return whether the commit has no check, and there is evidence that none is to come."""
    workflows = workflows_of(board.snapshot)
    if workflows is None or board.counts or board.runs or board.scoped.left_out or not has_gone_quiet(board):
        return False
    may_start = (why_no_run("", file, workflows) is None for file in workflows.files)
    return workflows.is_complete and not (workflows.has_other_apps or any(may_start))

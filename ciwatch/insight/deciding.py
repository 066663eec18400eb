"""Which of a commit's runs decide the verdict."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ciwatch.model.runs import Run
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import State

# Runs of these events merely share the commit. An event that is not listed decides, which errs towards red.
_BYSTANDER_EVENTS = frozenset(
    {
        "branch_protection_rule",
        "delete",
        "discussion",
        "discussion_comment",
        "fork",
        "gollum",
        "issue_comment",
        "issues",
        "label",
        "milestone",
        "public",
        "repository_dispatch",
        "schedule",
        "watch",
        "workflow_dispatch",
        "workflow_run",
    }
)


@dataclass(frozen=True, slots=True)
class Lane:
    """The runs of one workflow, event and branch: the one that stands, and its history, newest first."""

    run: Run
    older: tuple[Run, ...]


def lanes(runs: Iterable[Run]) -> list[Lane]:
    grouped: dict[tuple[int, str, str, str], list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.number, run.id), reverse=True):
        grouped[run.workflow_id, run.event, run.branch, run.head_repository].append(run)
    result = []
    for members in grouped.values():
        standing = next((run for run in members if not _skipped_whole(run)), members[0])
        result.append(Lane(standing, tuple(run for run in members if run is not standing)))
    return result


def _skipped_whole(run: Run) -> bool:
    if run.state is State.PASSED and run.jobs:
        return all(job.conclusion == "skipped" for job in run.jobs)
    return run.conclusion == "skipped"


def is_bystander(run: Run) -> bool:
    return run.event in _BYSTANDER_EVENTS


def deciding_ids(snapshot: Snapshot, standing: list[Run]) -> set[int]:
    own = {run.id for run in standing if not is_bystander(run)}
    if not own:
        return {run.id for run in standing}
    required = {requirement.name for requirement in snapshot.requirements or ()}
    return own | {
        run.id for run in standing if run.id not in own and any(job.name in required for job in run.jobs)
    }

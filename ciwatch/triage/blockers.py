"""What waits for a person, and which rules no check can answer."""

from enum import StrEnum

from ciwatch.checks.verdict import is_stopped_by_a_conflict
from ciwatch.model.state import State
from ciwatch.model.values import Value
from ciwatch.triage.board import Board


class BlockerKind(StrEnum):
    """What a blocked verdict waits for."""

    DEPLOYMENT = "deployment"
    APPROVAL = "approval"
    CHECK = "check"
    CONFLICT = "conflict"


class Blocker(Value):
    """Something that keeps checks from running or ending until a person acts."""

    kind: BlockerKind
    # Of the workflow, the check, or the branch that it conflicts with.
    name: str
    url: str
    environment: str = ""
    reviewers: tuple[str, ...] = ()


def blockers(board: Board) -> list[Blocker]:
    found = []
    for job_view in board.job_views() if board.counts[State.BLOCKED] else ():
        run = job_view.run
        if job_view.state is not State.BLOCKED:
            continue
        if run and run.awaits_approval and not run.jobs:
            found.append(Blocker(BlockerKind.APPROVAL, run.workflow, run.url))
        elif run and not job_view.job.conclusion:
            gates = [(gate.environment, gate.reviewers) for gate in run.gates or () if gate.reviewers]
            found += [
                Blocker(BlockerKind.DEPLOYMENT, run.workflow, run.url, *gate) for gate in gates or [("", ())]
            ]
        else:
            found.append(Blocker(BlockerKind.CHECK, job_view.job.name, job_view.job.url))
    if (pull := board.snapshot.subject.pull) and is_stopped_by_a_conflict(board.snapshot):
        found.append(Blocker(BlockerKind.CONFLICT, pull.base_branch, pull.url))
    return list(dict.fromkeys(found))


def unjudged_rules(board: Board) -> list[str]:
    pull, rules = board.snapshot.subject.pull, board.snapshot.rules
    if not pull or not pull.is_open or not rules:
        return []
    names = set(rules.unjudged)
    for workflow in rules.workflows:
        runs = [run for run in board.runs if workflow.is_answered_by(run)]
        if runs and not any(map(workflow.is_surely, runs)):
            names.add(f"that {workflow.path} is another repository's file")
    return sorted(names)

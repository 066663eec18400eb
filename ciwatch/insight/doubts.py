"""May this be called passed? Only on good news from every source, never for want of bad news."""

from collections.abc import Iterator

from ciwatch.insight.scoping import runs_to_foresee
from ciwatch.model.snapshot import RULES, Snapshot
from ciwatch.model.topics import WORKFLOWS


def doubts(snapshot: Snapshot) -> Iterator[str]:
    """Each reason why green checks would not be a pass yet."""
    subject = snapshot.subject
    if snapshot.rival_head:
        yield f"GitHub names both {subject.sha[:7]} and {snapshot.rival_head[:7]} as the head"
    elif unread := snapshot.needed - snapshot.read - set(snapshot.unreadable):
        yield f"not read yet: {', '.join(sorted(unread))}"
    if may_hide_a_conflict(snapshot):
        yield "GitHub has not said yet whether a merge conflict keeps the pull_request runs from starting"
    if snapshot.scope.required and RULES in snapshot.unreadable:
        yield "this token may not read all the rules that say which checks are required"
    for run in runs_to_foresee(snapshot):
        file = snapshot.details.get(WORKFLOWS, run.path)
        if file is None or file.loading or file.retrying:
            yield f"not read yet: {run.file}, which says what else the scope holds"


def lacks_pull_request_run(snapshot: Snapshot) -> bool:
    pull = snapshot.subject.pull
    return bool(pull and pull.is_open) and all(run.event != "pull_request" for run in snapshot.runs)


def may_hide_a_conflict(snapshot: Snapshot) -> bool:
    pull = snapshot.subject.pull
    return bool(
        pull and pull.mergeable is None and not snapshot.subject.run_id and lacks_pull_request_run(snapshot)
    )

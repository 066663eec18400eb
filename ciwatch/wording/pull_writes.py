"""The words of the questions that come before a write to a pull request."""

from collections.abc import Sequence

from ciwatch.actions.pull_writes import PullVerb, PullWrite
from ciwatch.model.requests import MergeFactsOf, PatchesOf
from ciwatch.model.state import Verdict
from ciwatch.model.text import plural
from ciwatch.triage.board import Board
from ciwatch.triage.mergeable import may_merge_now, may_skip_required_job, red_checks, unfinished_checks
from ciwatch.triage.merging import MergeState, Obstacle, pulls_below
from ciwatch.triage.next_step import Action, Situation, next_step
from ciwatch.triage.unstarted import starts_no_check
from ciwatch.wording.failures import first_names
from ciwatch.wording.marks import Span, ago, text_of
from ciwatch.wording.merging import obstacle_text, queue_failure
from ciwatch.wording.next_step import retried_remarks, step_text
from ciwatch.wording.summary import verdict_line

_METHODS = {
    "merge": ("Create a merge commit", "Adds its commits and a merge commit to {base}."),
    "squash": ("Squash and merge", "Adds one commit with all its changes to {base}."),
    "rebase": ("Rebase and merge", "Adds each of its commits to {base}, with no merge commit."),
    "": ("Join the merge queue", "The queue tests it with {base} again, and then merges it."),
}
_CHOICES = {
    PullVerb.APPROVE: ("Approve the pull request", "Submits an approving review of {sha}, in your name."),
    PullVerb.COMMENT: ("Comment", "Posts the draft in your name."),
    PullVerb.REQUEST_CHANGES: (
        "Request changes",
        "Submits the draft as a review, which can block the merge until you approve.",
    ),
    PullVerb.UPDATE_BRANCH: (
        "Update the branch",
        "Merges {base} into it. The checks run again on the new commit.",
    ),
    PullVerb.DISABLE_AUTO_MERGE: ("Turn auto-merge off", "It stays open until someone merges it."),
}


def describe(write: PullWrite, board: Board) -> tuple[str, str]:
    """Return a write's label, and a sentence on its effect."""
    label, effect = _CHOICES.get(write.verb) or _METHODS[write.method]
    if write.verb is PullVerb.ENABLE_AUTO_MERGE:
        label = f"Turn auto-merge on: {label.lower()}"
    # A stack is merged into the branch at its bottom.
    base = board.snapshot.subject.rules_branch if write.method else write.base_branch
    return label, effect.format(base=base, sha=write.sha[:7])


def approval_remarks(board: Board, now: float) -> list[Span]:
    """Return what a reviewer should know before approving a pull request or its runs."""
    remarks, facts = _push_remarks(board, now), board.snapshot.merge_facts
    if facts and facts.has_auto_merge:
        remarks.append(("Auto-merge is on, so your approval may merge it.", "warning"))
    if any(run.awaits_approval for run in board.runs):
        return [*remarks, _workflow_changes(board)]
    role = "muted" if board.verdict is Verdict.PASSED else "warning"
    return [*remarks, (f"Its checks: {text_of(verdict_line(board))}", role)]


def update_remarks(board: Board) -> list[Span]:
    is_queued = board.merging is not None and board.merging.state is MergeState.QUEUED
    return (
        [("It is in the merge queue, and a new commit would lose its place.", "warning")] if is_queued else []
    )


def _push_remarks(board: Board, now: float) -> list[Span]:
    push = board.snapshot.push
    if push is None:
        return []
    return [(f"This commit replaced {push.previous_sha[:7]} {ago(now - push.seen_at)}.", "warning")]


def _workflow_changes(board: Board) -> Span:
    pull = board.snapshot.subject.pull
    patches = board.fetched.value(PatchesOf(pull.number, pull.base_branch)) if pull else None
    if patches is None:
        return "Its files could not be read, so it may change a workflow.", "failed"
    paths = [
        path
        for file in patches.files
        for path in (file.path, file.previous_path)
        if path.startswith(".github/")
    ]
    paths.sort(key=lambda path: not path.startswith(".github/workflows/"))
    unlisted = not patches.is_complete
    if paths:
        return _listed(
            f"It changes {'at least ' if unlisted else ''}{plural(len(paths), 'file')} in .github/", paths
        ), "failed"
    if unlisted:
        return "GitHub lists only some of its files, so it may change a workflow.", "failed"
    return "It changes no workflow file, and nothing else in .github/.", ""


def merge_remarks(board: Board, now: float, verb: PullVerb) -> list[Span]:
    """Return what a merge would take along, and all that it would pass over. The lists come last."""
    facts, texts = board.snapshot.merge_facts, []
    if verb is PullVerb.DISABLE_AUTO_MERGE or facts is None:
        return []
    if verb is PullVerb.ENABLE_AUTO_MERGE:
        texts.append(
            f"It cannot be merged yet: {_in_the_way(board, now)}. Auto-merge also merges what someone with "
            "write access pushes later, and takes a required job that was skipped for a pass."
        )
    if facts.changes_requested_by:
        texts.append(f"Changes are requested by {first_names(facts.changes_requested_by)}.")
    if board.merging and Obstacle.EJECTED in board.merging.obstacles:
        texts.append(f"The merge queue has removed this commit before. {queue_failure(board)}".strip())
    texts += [f"Note that {each}." for each in retried_remarks(board)]
    if below := pulls_below(board.snapshot):
        lead = f"This also merges {plural(len(below), 'pull request')} below it in the stack"
        texts.append(_listed(lead, [f"#{each.number} {each.title}" for each in below]))
    of_checks = _check_remarks(board, verb)
    all_clear = (
        [] if of_checks or verb is PullVerb.ENABLE_AUTO_MERGE else [("Every check has passed.", "passed")]
    )
    return [*_push_remarks(board, now), *((text, "warning") for text in (*texts, *of_checks)), *all_clear]


def _check_remarks(board: Board, verb: PullVerb) -> list[str]:
    if not board.counts:
        return ["No check runs for it." if starts_no_check(board) else "No check has reported yet."]
    texts = []
    if red := [each.job.name for each in red_checks(board)]:
        texts.append(_listed(f"{plural(len(red), 'optional check')} did not pass", red))
    if verb is PullVerb.ENABLE_AUTO_MERGE:
        return texts
    if unfinished := [each.job.name for each in unfinished_checks(board)]:
        texts.append(_listed(f"{plural(len(unfinished), 'optional check')} still to end", unfinished))
    elif board.active:
        texts.append("A run has not ended, and may start more jobs.")
    return texts


def _listed(lead: str, names: Sequence[str]) -> str:
    """Return a list with each name on a line of its own, since names may hold commas."""
    return "\n  ".join((f"{lead}:", *names))


def _in_the_way(board: Board, now: float) -> str:
    awaited = [each.job.name for each in unfinished_checks(board) if each.required]
    if awaited and next_step(board).action is Action.WAIT:
        return f"the rules require {first_names(awaited)}, still to pass"
    lead = "" if next_step(board).action is Action.CONFIGURE else "the next step is to "
    return lead + step_text(board, now)


def why_no_merge(board: Board, now: float) -> str:
    """Return why no way to merge is on offer, and what to do instead."""
    snapshot, facts, pull = board.snapshot, board.snapshot.merge_facts, board.snapshot.subject.pull
    if facts is None or not facts.node_id:
        result = board.fetched.get(MergeFactsOf(pull.number)) if pull else None
        reason = f" {result.reason}" if result and result.reason else ""
        return f"GitHub's GraphQL has not said how it may be merged; try again.{reason}"
    if board.merging and board.merging.state is MergeState.QUEUED:
        return f"It is already {obstacle_text(Obstacle.IN_QUEUE, board)}."
    if facts.can_only_read:
        return f"Merging takes write access to {snapshot.subject.repository.full_name}; ask a maintainer."
    if may_merge_now(board):
        return "No merge method is allowed by both the repository and its rules; ask an administrator."
    if error := next(iter(snapshot.failing.values()), None):
        return f"It cannot be merged, since its {' and '.join(snapshot.failing)} could not be read. {error}"
    if facts.allows_auto_merge and may_skip_required_job(board):
        return (
            "It cannot be merged yet. Nor is auto-merge safe: if a running job fails, a required one may be "
            "skipped, which GitHub takes for a pass."
        )
    step = next_step(board)
    if step.situation is Situation.CHECKING or step.action is Action.MERGE:
        return "It is not yet known whether it may be merged; try again in a moment."
    return f"It cannot be merged yet: {_in_the_way(board, now)}."

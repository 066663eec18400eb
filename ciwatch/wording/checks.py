"""The sentences for why a verdict is not confirmed, and for the notes on jobs."""

from ciwatch.checks.confirmation import Unconfirmed, runs_awaiting_workflow, unconfirmed_sources
from ciwatch.checks.groups import JobView
from ciwatch.checks.notes import NoteKind
from ciwatch.model.snapshot import CHECKS, RULES, STATUSES, Snapshot

_PERMISSIONS = {CHECKS: "Checks", STATUSES: "Commit statuses", RULES: "Contents and Metadata"}
_UNCONFIRMED = {
    Unconfirmed.TWO_HEADS: "GitHub names both {head} and {other_head} as the head",
    Unconfirmed.SOURCES_NOT_READ: "not read yet: {sources}",
    Unconfirmed.PULL_NOT_READ_AGAIN: (
        "the pull request has not been read again, and its base may have changed"
    ),
    Unconfirmed.EXPIRED: "something may have changed since the last poll",
    Unconfirmed.BEHIND_THE_LIST: "GitHub's list of pull requests shows a check that the last poll did not",
    Unconfirmed.CONFLICT_NOT_KNOWN: (
        "GitHub has not said yet whether a merge conflict keeps the pull_request runs from starting"
    ),
    Unconfirmed.WORKFLOW_NOT_READ: "{file} is not read yet, so more jobs may match",
}
_NOTES = {
    NoteKind.NOT_REPORTED: "Has not reported yet.",
    NoteKind.ALLOWED_TO_FAIL: "Allowed to fail.",
    NoteKind.ALLOWED_TO_FAIL_BUT_REQUIRED: "Allowed to fail, but required.",
    NoteKind.NEVER_STARTED: "Never started.",
    NoteKind.RUN_ENDED_FIRST: "Its run ended before GitHub reported its result.",
    NoteKind.WAITS_FOR_TIMER: "Waits for a deployment's timer or rules, which need no person.",
    NoteKind.UNKNOWN_CONCLUSION: 'GitHub reports "{0}", which ciwatch does not count as a result.',
    NoteKind.WAITS_FOR_JOBS: "Waits for {all}.",
    NoteKind.NEED_FAILED: "Skipped because {0} failed.",
    NoteKind.NEED_CANCELLED: "Skipped because {0} was cancelled.",
    NoteKind.FROM_OLDER_RUN: "From run #{0}, the last to run this job.",
    NoteKind.NOT_REACHED_AGAIN: "It {0} in run #{1}. Run #{2} has not reached it yet.",
    NoteKind.RUN_FAILED_OUTSIDE_JOBS: "The run failed outside any job.",
    NoteKind.RUN_NEEDS_MAINTAINER: "A maintainer must approve this run.",
    NoteKind.RUN_WAITS_FOR_APPROVAL: "Waits for approval.",
    NoteKind.RUN_QUEUED: "Queued, with no jobs yet.",
    NoteKind.RUN_STARTED: "Started, with no jobs yet.",
    NoteKind.RUN_ENDED_WITHOUT_JOBS: "It ended before any job was listed.",
    NoteKind.RUN_OVERTAKEN: "This run has not ended, though a later one has run its jobs.",
}


def unconfirmed_text(reason: Unconfirmed, snapshot: Snapshot) -> str:
    """Return the reason as a clause, to follow "Not confirmed: "."""
    if reason is Unconfirmed.NO_PERMISSION:
        return _missing_permissions(snapshot)
    return _UNCONFIRMED[reason].format(
        head=snapshot.subject.sha[:7],
        other_head=snapshot.conflicting_head_sha[:7],
        sources=", ".join(sorted(snapshot.unread)),
        file=next((run.file for run in runs_awaiting_workflow(snapshot)), ""),
    )


def _missing_permissions(snapshot: Snapshot) -> str:
    sources = sorted(unconfirmed_sources(snapshot) or snapshot.unreadable)
    permissions = " and ".join(_PERMISSIONS[source] for source in sources)
    advice = "" if snapshot.scope.required else ", or name the checks that count with --only"
    return (
        f"this token may not read {' or '.join(sources)}, which may not all have passed; "
        f"use a token with the read permission for {permissions}, such as gh's own{advice}"
    )


def notes_text(job_view: JobView) -> str:
    """Return the job's notes as sentences, or nothing if it has none."""
    return " ".join(
        _NOTES[note.kind].format(*note.names, all=", ".join(note.names)) for note in job_view.notes
    )

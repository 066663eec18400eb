"""The words for why a check has not started."""

from ciwatch.triage.board import Board
from ciwatch.triage.unstarted import Hindrance, Unstarted
from ciwatch.workflow.triggers import Excluded, Exclusion

_PATTERNS_NAMED = 4
_HINDRANCES = {
    Hindrance.NO_TRIGGER: "{path} has no pull_request trigger",
    Hindrance.NO_MERGE_GROUP: "{path} has no merge_group trigger, so it does not run in the merge queue",
    Hindrance.DISABLED: "the workflow {path} is disabled",
    Hindrance.SKIPPED_MATRIX: "the job {names} of {path} was skipped, so its matrix was not expanded",
    Hindrance.SKIPPED_CALLER: "the job {names} of {path} was skipped, and with it the workflow that it calls",
    Hindrance.NOT_IN_RUN: "{path} has run, and gave no job of that name",
    Hindrance.RENAMED: "this pull request renames or removes that job in {path}",
    Hindrance.UNDEFINED: "no workflow defines a job of that name, and no app has reported it",
    Hindrance.RETIRED_LABEL: "it asks for the runner {names}, which GitHub has retired",
    Hindrance.NO_RUNNER: "no runner with the labels {names} has taken it for over half an hour",
}
_EXCLUSIONS = {
    Exclusion.FORK: "{path} runs on push, and a fork's push starts nothing here",
    Exclusion.ONLY_TAGS: "{path} runs only when a tag is pushed",
    Exclusion.TYPES: "{path} runs on {event} only for the types {patterns}",
    Exclusion.BRANCH_FILTER: "the {filter} filter of {path} ({patterns}) leaves out {text}",
    Exclusion.SKIP_MARKER: "the last commit's message says {text}, which skips {path}",
    Exclusion.PATH_FILTER: "the {filter} filter of {path} ({patterns}) leaves out every changed file",
}


def why_unstarted(unstarted: Unstarted) -> str:
    """Return the reason as a clause, which names the file and the filter."""
    if unstarted.excluded:
        return _why_excluded(unstarted.excluded, unstarted.path)
    return _HINDRANCES[unstarted.kind].format(path=unstarted.path, names=", ".join(unstarted.names))


def _why_excluded(excluded: Excluded, path: str) -> str:
    patterns = ", ".join(excluded.patterns[:_PATTERNS_NAMED])
    return _EXCLUSIONS[excluded.kind].format(
        path=path,
        event=excluded.event,
        filter=excluded.filter,
        patterns=patterns + (", …" if excluded.patterns[_PATTERNS_NAMED:] else ""),
        text=excluded.text,
    )


def why_not_started(name: str, board: Board) -> str | None:
    """Return why the check of this name has not started, if that is known."""
    return next((why_unstarted(each) for each in board.unstarted if each.name == name), None)

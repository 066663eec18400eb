"""The words for the next step, and the command that makes it."""

import shlex
from collections.abc import Callable, Sequence

from ciwatch.blame.reasons import Blame
from ciwatch.diagnose.signature import is_generic, short_name
from ciwatch.model.state import ENDED, State
from ciwatch.model.text import clean, plural, shorten
from ciwatch.triage.blockers import BlockerKind, blockers
from ciwatch.triage.board import Board
from ciwatch.triage.broken_tests import blame_of
from ciwatch.triage.causes import Cause
from ciwatch.triage.forecast import forecast, slow_jobs
from ciwatch.triage.in_the_way import optional_failures, red_outside_scope
from ciwatch.triage.merging import merge_methods, unready_below, unresolved_conversations
from ciwatch.triage.next_step import (
    Action,
    NextStep,
    Situation,
    lasting_hindrances,
    next_step,
)
from ciwatch.triage.retried import retried_own_tests
from ciwatch.triage.unstarted import starts_no_check
from ciwatch.wording.blame import blame_label
from ciwatch.wording.failures import brief, first_names, message_of
from ciwatch.wording.marks import rough_duration
from ciwatch.wording.merging import conversation_place, queue_failure
from ciwatch.wording.unstarted import why_unstarted

CHECKING_TEXT = "checking…"
STEPS_WITH_REMARKS = (Action.WAIT, Action.REVIEW, Action.MERGE)
_LONGEST_QUOTE = 120
_TEXTS = {
    Situation.NO_PULL_REQUEST: "nothing; this is not a pull request",
    Situation.MERGED: "nothing; it has been merged",
    Situation.CLOSED: "nothing; it is closed",
    Situation.CONFLICT: "resolve the conflict with {base}",
    Situation.FINISHED_DRAFT: "mark the draft as ready for review",
    Situation.BASE_FIXED: "update the branch: {base} has been fixed, and a re-run would keep the old merge",
    Situation.BEHIND: "update the branch, which must be up to date with {base}",
    Situation.BASE_CHANGED: "update the branch or push: it is untested with {base}, its new base",
    Situation.SKIPPED_FOR_DRAFT: "update the branch or push: it is untested, as the draft skipped jobs",
    Situation.TOO_LATE_TO_RERUN: "update the branch or push, since GitHub no longer allows a re-run",
    Situation.NO_PERMISSION: "use a token that may read {unreadable}",
    Situation.NO_TOKEN: "use a token, which reviews and the merge state need",
    Situation.CHECKING: CHECKING_TEXT,
    Situation.IN_QUEUE: "wait for the merge queue",
    Situation.READY: "merge it",
    Situation.NO_GRAPHQL: "wait: GitHub's GraphQL has not said whether the base has changed",
    Situation.OTHER_RULE: "wait: GitHub blocks the merge, and does not say by which rule",
}
_NAMES_ITS_BLAME = (Situation.FAILURE, Situation.FLAKE_OR_OUTAGE)


def step_text(board: Board, now: float) -> str:
    """Return the next step as a phrase, such as "resolve the conflict with main"."""
    step = next_step(board)
    if step.situation is Situation.CHECKING and board.snapshot.failing:
        return "not known until GitHub answers"
    if step.situation is Situation.RUNNING:
        text = f"wait for the checks: {progress(board, now)}"
        facts = board.snapshot.merge_facts
        text += "; auto-merge is on" if facts and facts.has_auto_merge else ""
    elif step.situation in _TEXTS:
        unreadable = " and ".join(board.snapshot.unreadable)
        text = _TEXTS[step.situation].format(base=_base(board), unreadable=unreadable)
    else:
        text = _TEXT_FUNCTIONS[step.situation](board, step)
    if step.action not in STEPS_WITH_REMARKS or step.situation is Situation.CHECKING:
        return text
    return "; ".join((text, *remarks_of(board)))


def step_role(step: NextStep) -> str:
    """Return the style of the step's text."""
    return {Action.MERGE: "passed strong", Action.WAIT: "muted", Action.NONE: "muted"}.get(
        step.action, "warning"
    )


def remarks_of(board: Board) -> list[str]:
    """Return what is not in the way, and should be known before a merge."""
    untested = ["no check runs for it, so it is untested"] if starts_no_check(board) else []
    return [*untested, *retried_remarks(board), *_optional_remarks(board)]


def step_lead(step: NextStep) -> str:
    """Return what stands before the step's text, such as "Next, for the author: "."""
    whom = {"author": "the author", "reviewer": "a reviewer", "maintainer": "a maintainer"}
    return f"Next, for {whom[step.who]}: " if step.who else "Next: "


def step_line(board: Board, now: float) -> str:
    """Return the whole line for a report, or nothing where there is no step."""
    step = next_step(board)
    return "" if step.action is Action.NONE else step_lead(step) + step_text(board, now)


def retried_remarks(board: Board) -> list[str]:
    tests = retried_own_tests(board)
    return [f"{first_names(tests)}, in a changed file, passed only on a re-run"] if tests else []


def _optional_remarks(board: Board) -> list[str]:
    names = [each.job.name for cause in optional_failures(board) for each in cause.job_views]
    names += [each.job.name for each in red_outside_scope(board)]
    verb = "are" if names[1:] else "is"
    return [f"{first_names(names)} did not pass, but {verb} optional and not in the way"] if names else []


def progress(board: Board, now: float) -> str:
    """Return how many checks have ended, and the job that is overdue or else the time that is left."""
    done = sum(count for state, count in board.counts.items() if state in ENDED)
    text = f"{done:,} of {board.counts.total():,}"
    if overdue := next(
        (each for each in slow_jobs(board, now) if each.job_view.state is State.RUNNING), None
    ):
        times = f"{rough_duration(overdue.seconds)}, against its usual {rough_duration(overdue.usual)}"
        return f"{text} · {overdue.job_view.job.name} is overdue at {times}"
    outlook = forecast(board, now)
    if outlook and outlook.seconds >= 1:
        text += f" · {'at least' if outlook.partial else 'about'} {rough_duration(outlook.seconds)} left"
    return text


def _base(board: Board) -> str:
    pull = board.snapshot.subject.pull
    return pull.base_branch if pull else ""


def _headline(causes: Sequence[Cause]) -> str:
    more = f", and {plural(len(causes) - 1, 'more cause')}" if causes[1:] else ""
    cause = causes[0]
    # Some of its tests may have a milder blame, and must not be named under this one.
    tests = [test for test in cause.finding.tests.failed.values() if blame_of(test, cause) is cause.blame]
    is_vague = is_generic(cause.finding.headline) and not tests
    what = f"the failure of {cause.job_views[0].job.name}" if is_vague else brief(cause.finding)
    text = first_names([short_name(test.name) for test in tests]) or what
    if len(tests) == 1 and tests[0].message:
        text += f" ({shorten(message_of(tests[0]), _LONGEST_QUOTE // 2)})"
    return shorten(text, 2 * _LONGEST_QUOTE) + more


def _jobs(causes: Sequence[Cause]) -> str:
    names = [each.job.name for cause in causes for each in cause.job_views]
    return plural(len(names), "job") if names[1:] else names[0]


def _approval(board: Board, step: NextStep) -> str:
    found = [each for each in blockers(board) if each.kind in (BlockerKind.APPROVAL, BlockerKind.DEPLOYMENT)]
    if any(each.kind is BlockerKind.APPROVAL for each in found):
        return "approve the waiting runs"
    return "approve the deployment " + (
        f"to {found[0].environment}" if found[0].environment else f"in {found[0].name}"
    )


def _failure(board: Board, step: NextStep) -> str:
    own = [cause for cause in step.causes if cause.blame is Blame.PR]
    # Only evidence accuses, so what is unexplained is to be looked into.
    return f"fix {_headline(own)}" if own else f"look into an unexplained failure: {_headline(step.causes)}"


def _asks_for_action(board: Board, step: NextStep) -> str:
    names = [each.name for each in blockers(board) if each.kind is BlockerKind.CHECK]
    return f"take the action that is asked for by {first_names(names)}"


def _ejected(board: Board, step: NextStep) -> str:
    facts = board.snapshot.merge_facts
    reason = f" ({facts.left_queue_for.replace('_', ' ')})" if facts and facts.left_queue_for else ""
    return f"look into why the merge queue removed it{reason}"


def _changes_requested(board: Board, step: NextStep) -> str:
    facts = board.snapshot.merge_facts
    names = [each for each in facts.changes_requested_by if each not in facts.pull.reviewers] if facts else []
    by = f" by {first_names(names)}" if any(names) else ""
    return f"make the changes requested{by}, and ask for a review again"


def _conversations(board: Board, step: NextStep) -> str:
    first = unresolved_conversations(board.snapshot)[0].comments[0]
    whose = f"{first.author}'s" if first.author else "the"
    quote = shorten(clean(first.text), _LONGEST_QUOTE)
    return f'resolve {whose} conversation on {conversation_place(board)}: "{quote}"'


def _flake_or_outage(board: Board, step: NextStep) -> str:
    words = {
        Blame.FLAKY: "a flake",
        Blame.INFRASTRUCTURE: "an outage",
        Blame.UNKNOWN: "what looks like an outage",
    }
    failures = [cause for cause in step.causes if cause.is_failure]
    kinds = " and ".join(dict.fromkeys(words[cause.blame] for cause in failures))
    return f"re-run {_jobs(failures)}, stopped by {kinds}: {_headline(failures)}"


def _will_not_start(board: Board, step: NextStep) -> str:
    first, *others = lasting_hindrances(board)
    more = f" (and {plural(len(others), 'more check')})" if others else ""
    return f"{first.name} does not start{more}: {why_unstarted(first)}"


def _not_reported(board: Board, step: NextStep) -> str:
    unknown = [each.job.name for each in board.job_views() if each.counts and each.state is State.UNKNOWN]
    names = [*board.unreported, *unknown]
    return f"wait for {first_names(names)} to report" if names else "wait for checks to report"


def _stack(board: Board, step: NextStep) -> str:
    below = unready_below(board.snapshot)
    assert below
    why = "has a check that did not pass" if below.can_merge else "is not ready"
    return f"wait for #{below.number}, which is below it in the stack and {why}"


def _auto_merge(board: Board, step: NextStep) -> str:
    facts = board.snapshot.merge_facts
    lacks_review = facts and facts.review in ("review_required", "changes_requested")
    return "wait for auto-merge" + (", which still needs a review" if lacks_review else "")


def _outside_scope(board: Board, step: NextStep) -> str:
    names = [each.job.name for each in red_outside_scope(board) if each.required]
    return f"look into the required checks that failed outside the scope: {first_names(names)}"


def _review(board: Board, step: NextStep) -> str:
    facts = board.snapshot.merge_facts
    asked = f" (requested from {first_names(facts.pull.reviewers)})" if facts and facts.pull.reviewers else ""
    return ("review it again" if facts and facts.changes_requested_by else "review it") + asked


_TEXT_FUNCTIONS: dict[Situation, Callable[[Board, NextStep], str]] = {
    Situation.NEEDS_APPROVAL: _approval,
    Situation.FAILURE: _failure,
    Situation.CHECK_ASKS_FOR_ACTION: _asks_for_action,
    Situation.QUEUE_FAILURE: lambda board, _: (
        f"look into what failed in the merge queue: {queue_failure(board)}"
    ),
    Situation.EJECTED: _ejected,
    Situation.CHANGES_REQUESTED: _changes_requested,
    Situation.CONVERSATIONS: _conversations,
    Situation.FLAKE_OR_OUTAGE: _flake_or_outage,
    Situation.CANCELLED: lambda _, step: f"re-run what was cancelled: {_jobs(step.causes)}",
    Situation.WILL_NOT_START: _will_not_start,
    Situation.NOT_REPORTED: _not_reported,
    Situation.BASE_BROKEN: lambda board, step: (
        f"wait for {_base(board)} to be fixed: {_headline(step.causes)}"
    ),
    Situation.STACK: _stack,
    Situation.AUTO_MERGE: _auto_merge,
    Situation.FAILURE_OUTSIDE_SCOPE: _outside_scope,
    Situation.NEEDS_REVIEW: _review,
}


def step_as_news(board: Board, now: float) -> str:
    """Return the step for a place that does not say whose it is, where "merge it" could mislead."""
    if next_step(board).action is Action.MERGE:
        return "; ".join(("ready to merge", *remarks_of(board)))
    return step_text(board, now)


def step_alert(board: Board, now: float) -> str:
    """Return the step for a notification, after the blame of the cause behind it."""
    step = next_step(board)
    if step.situation is Situation.MERGED:
        return "has been merged"
    label = blame_label(step.causes[0].blame, board.snapshot)[0] if step.situation in _NAMES_ITS_BLAME else ""
    return (f"[{label}] " if label else "") + step_as_news(board, now)


def step_command(board: Board) -> str | None:
    """Return a shell command that makes the next step, where there is one."""
    step, subject, facts = next_step(board), board.snapshot.subject, board.snapshot.merge_facts
    if subject.pull is None:
        return None
    url = f"{subject.repository.url}/pull/{subject.pull.number}"
    commands: list[list[str]] = []
    if step.action is Action.RERUN:
        commands = _rerun_commands(board, step, url)
    elif step.action is Action.APPROVE_RUNS:
        commands = _approval_commands(board)
    elif step.action is Action.UPDATE_BRANCH:
        commands = [["gh", "pr", "update-branch", url]]
    elif step.situation is Situation.FINISHED_DRAFT:
        commands = [["gh", "pr", "ready", url]]
    elif step.action is Action.WAIT:
        commands = [["ciwatch", url, "--next", "--wait"]]
    # gh cannot merge a pull request of a stack.
    elif step.action is Action.MERGE and not subject.pull.stack_base:
        # A merge queue has a method of its own.
        methods = [] if facts and facts.has_queue else merge_methods(board.snapshot)
        method = [f"--{each}" for each in methods[:1]]
        commands = [["gh", "pr", "merge", url, *method, "--match-head-commit", subject.sha]]
    return " && ".join(map(shlex.join, commands)) or None


def _rerun_commands(board: Board, step: NextStep, url: str) -> list[list[str]]:
    wait = ["--wait"] if board.active else []
    if all(cause.is_failure and cause.blame.is_excuse for cause in step.causes):
        return [["ciwatch", url, "--rerun", "flaky", *wait]]
    runs = {each.run.id: each.run for cause in step.causes for each in cause.job_views if each.run}
    if runs and all(run.jobs for run in runs.values()):
        return [["ciwatch", url, "--rerun", "failed", *wait]]
    # A run that was cancelled before it had jobs has no failed ones to re-run.
    repository = board.snapshot.subject.repository
    return [
        ["gh", "run", "rerun", str(each), "-R", f"{repository.host}/{repository.full_name}"] for each in runs
    ]


def _approval_commands(board: Board) -> list[list[str]]:
    repository = board.snapshot.subject.repository
    commands = []
    for run in (run for run in board.runs if run.awaits_approval):
        # GitHub approves only a fork's runs. Those of a bot's pull request start when they are re-run.
        verb = "rerun" if run.head_repository.lower() == repository.full_name.lower() else "approve"
        path = f"repos/{repository.full_name}/actions/runs/{run.id}/{verb}"
        commands.append(["gh", "api", "--hostname", repository.host, "-X", "POST", path])
    return commands

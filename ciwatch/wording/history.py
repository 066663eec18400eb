"""The words for a branch's history, the same on the screen and in reports."""

import time
from collections.abc import Sequence

from ciwatch.history.failures import MAX_TESTS_FOLLOWED
from ciwatch.history.flakes import Flake
from ciwatch.history.overview import History
from ciwatch.history.results import job_label
from ciwatch.history.rows import HistoryRow, RowResult
from ciwatch.history.streaks import StreakStart
from ciwatch.model.branches import MAX_DAYS, BranchCommit
from ciwatch.model.state import State, Verdict
from ciwatch.model.text import plural
from ciwatch.wording.breakages import leading_breakage, since_clause
from ciwatch.wording.marks import (
    ALLOWED_MARK,
    NO_RUN_MARK,
    RETRIED_MARK,
    STATE_MARKS,
    VERDICT_MARKS,
    Span,
    ago,
    rough_duration,
    span_of_time,
)

_JOBS_NAMED = 3
_EVENT_NAMES = {"schedule": "scheduled", "merge_group": "merge queue"}
_TIP_STATES = {
    Verdict.FAILED: "has failed",
    Verdict.PENDING: "is being tested",
    Verdict.BLOCKED: "waits for approval",
    Verdict.CANCELLED: "was cancelled",
}


def history_title(history: History) -> list[Span]:
    """Return the branch and the span, with figures once they are of the whole span."""
    query = history.records.query
    parts = [query.workflow, plural(query.days, "day")]
    if history.are_runs_of_branch_listed:
        ended = [each for each in history.verdicts.values() if each in (Verdict.PASSED, Verdict.FAILED)]
        # Rounded down, so that 100% means all.
        green = f", {100 * ended.count(Verdict.PASSED) // len(ended)}% green" if ended else ""
        parts.append(plural(len(history.commits), "commit") + green)
    return [
        (f"{query.repository.full_name} {query.branch}", "strong"),
        *((f" · {each}", "") for each in parts if each),
    ]


def status_line(history: History, now: float) -> list[Span]:
    """Return whether the branch is red now, and since when."""
    if history.broken:
        breakage = leading_breakage(history.broken)
        length = _length_of(now - (breakage.red_since.run.created_at or now))
        if breakage.streak.start in (StreakStart.PASS, StreakStart.NO_SUCH_JOB):
            word = f"✗ Red for {length},"
        else:
            word = "✗ Red" if history.is_checking(breakage) else f"✗ Red for at least {length},"
        return [(word, "failed strong"), (f" {since_clause(history.broken, history)}", "")]
    tip = history.commits[0] if history.commits else None
    if history.records.is_loading and not history.knows_present_failures:
        return [("Checking…", "muted")]
    if tip is None or not history.knows_present_failures or _is_stale(history):
        return [("? Not confirmed", "warning strong"), (" · no failure shows in what was read", "")]
    return _status_of_tip(history, tip)


def _length_of(seconds: float) -> str:
    hours = int(seconds // 3600)
    return f"{hours} hours" if 24 <= hours < 48 else span_of_time(seconds)


def _status_of_tip(history: History, tip: BranchCommit) -> list[Span]:
    query, verdict = history.records.query, history.verdicts.get(tip.sha)
    if verdict is Verdict.PASSED:
        return [("✓ Green", "passed strong"), (f" at {tip.sha[:7]}", "")]
    if not history.verdicts:
        is_narrowed = query.workflow or history.disabled or not query.scope.is_everything
        what = "No run of these jobs" if is_narrowed else "No run"
        hint = f" Try --days {MAX_DAYS}." if query.days < MAX_DAYS else ""
        return [
            (f"{what} was found on {query.branch} in the last {plural(query.days, 'day')}.{hint}", "warning")
        ]
    green = next((each for each in history.commits if history.verdicts.get(each.sha) is Verdict.PASSED), None)
    last_green = [(f" · last green: {green.sha[:7]}", "")] if green else []
    if verdict is None:
        return [(f"No run was found for {tip.sha[:7]}", "warning strong"), *last_green]
    glyph, role = VERDICT_MARKS[verdict]
    return [(f"{glyph} {tip.sha[:7]} {_TIP_STATES[verdict]}", f"{role} strong"), *last_green]


def _is_stale(history: History) -> bool:
    return bool(history.records.errors) and not history.records.is_current


def history_notices(history: History, now: float) -> list[Span]:
    """Return what is missing from the history or left out of it, most urgent first."""
    records = history.records
    errors = " ".join(map(str, records.errors[:2]))
    if errors and _is_stale(history) and records.checked_at:
        errors = f"Stale, last read {ago(now - records.checked_at)}. {errors}"
    warnings = [] if records.is_loading and not errors else _unread_parts(history)
    if oldest := history.oldest_run_time:
        warnings.append(
            f"No run before {day_of(oldest)} was found. GitHub may have deleted older ones, "
            "so those commits may have been tested."
        )
    if history.may_all_runs_be_gone:
        warnings.append("GitHub may have deleted the runs, so these commits may have been tested.")
    if history.dropped_while_red and not history.broken:
        jobs = ", ".join(history.dropped_while_red[:_JOBS_NAMED])
        warnings.append(f"Failed when it last ran, and is not in later runs: {jobs}.")
    wanted = records.query.workflow
    if (
        wanted
        and records.workflows
        and not any(each.is_called(wanted) for each in records.workflows.values())
    ):
        warnings.append(f"This repository has no workflow {wanted}; check the file's name.")
    if gone := history.logs_gone:
        warnings.append(f"{plural(gone, 'log')} could not be read: expired, deleted or too large.")
    if history.has_unfollowed_tests:
        warnings.append(f"Only the first {MAX_TESTS_FOLLOWED} failed tests of a job are followed.")
    notices = [(errors, "failed"), *((text, "warning") for text in warnings)]
    scope = records.query.scope
    narrowed = [
        f"{word} {', '.join(globs)}"
        for word, globs in (("only", scope.only), ("without", scope.ignore))
        if globs
    ]
    if narrowed:
        notices.append((f"Scope: {'; '.join(narrowed)}.", "accent"))
    if history.disabled:
        notices.append((f"Left out, as disabled or deleted: {', '.join(history.disabled)}.", "muted"))
    return [(text, role) for text, role in notices if text]


def _unread_parts(history: History) -> list[str]:
    records, parts = history.records, []
    if not history.are_runs_of_branch_listed:
        parts.append(f"Its runs have been read {_back_to(records.branch_runs.reach)}.")
    elif not history.knows_present_failures:
        parts.append("Some of its runs or logs have not been read.")
    if not history.knows_all_flakes:
        parts.append(flakes_reach(history))
    return parts


def flakes_reach(history: History) -> str:
    """Return the sentence that says what the list of flakes rests on."""
    records, listed = history.records, history.records.all_runs
    if history.knows_all_flakes:
        return (
            f"From {plural(len(listed.runs), 'run')} on all branches in {plural(records.query.days, 'day')}."
        )
    if listed.reach > records.since:
        return f"There may be more flakes: the runs of all branches have been read {_back_to(listed.reach)}."
    return "There may be more flakes: some runs or logs have not been read" + (
        " yet." if records.is_loading else "."
    )


def _back_to(reach: float) -> str:
    return f"back to {moment_of(reach)} only" if reach < float("inf") else "for no part of the span"


def day_of(moment: float) -> str:
    local = time.localtime(moment)
    return f"{time.strftime('%b', local)} {local.tm_mday}"


def moment_of(moment: float) -> str:
    return f"{day_of(moment)} {time.strftime('%H:%M', time.localtime(moment))}"


def row_name(row: HistoryRow, rows: Sequence[HistoryRow]) -> str:
    """Return a row's name. A job's has its workflow only where another row could be taken for it."""
    workflow = row.workflow
    event = f" ({_EVENT_NAMES[workflow.event]})" if workflow.event in _EVENT_NAMES else ""
    if row.key:
        is_ambiguous = any(
            other.key == row.key and other.workflow.workflow_id != workflow.workflow_id for other in rows
        )
        return (f"{workflow.name} / " if is_ambiguous else "") + row.key.name + event
    has_job_rows = any(other.key and other.workflow is workflow for other in rows)
    return f"{workflow.name}{event}: {plural(len(row.others), 'other job') if has_job_rows else 'all jobs'}"


def result_mark(result: RowResult | None) -> Span:
    if result is None:
        return NO_RUN_MARK
    if result.state is State.FAILED and result.results.run.state is State.PASSED:
        return ALLOWED_MARK
    return RETRIED_MARK if result.failed_before else STATE_MARKS[result.state]


def marks_of_row(row: HistoryRow, commits: Sequence[BranchCommit]) -> list[Span]:
    """Return the mark of the row's latest result at each commit."""
    return [result_mark(next(iter(row.results_at(commit.sha)), None)) for commit in commits]


def row_mark(row: HistoryRow, history: History) -> Span:
    """Return the mark that sums a row up: red now, flaky, or else its latest result."""
    if row.is_red:
        return STATE_MARKS[State.FAILED]
    if row.key and job_label(row.workflow.name, row.key.name) in history.flaky_jobs:
        return RETRIED_MARK
    results = (result for commit in history.commits for result in row.results_at(commit.sha))
    latest = next((each for each in results if each.state in (State.PASSED, State.FAILED)), None)
    is_gone = row.lifetime.start > 0
    return NO_RUN_MARK if is_gone else result_mark(latest)


def flake_figures(flake: Flake) -> str:
    lost = f", {rough_duration(flake.lost_seconds)} lost" if flake.lost_seconds else ""
    return f"{plural(flake.times, 'time')} in {plural(flake.runs, 'run')}{lost}"

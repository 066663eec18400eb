"""The sentences that sum up a board, for the header and for reports."""

from collections import Counter

from ciwatch.blame.reasons import Blame
from ciwatch.checks.confirmation import unconfirmed_reasons, unconfirmed_sources
from ciwatch.checks.groups import JobView
from ciwatch.diagnose.endings import EndingKind
from ciwatch.diagnose.signature import short_name
from ciwatch.github.download import SavedArtifact
from ciwatch.history.of_causes import breakages_of, history_of
from ciwatch.model.errors import RateLimitError
from ciwatch.model.identity import JobKey
from ciwatch.model.runs import Artifact
from ciwatch.model.snapshot import RUNS, Snapshot
from ciwatch.model.state import GREEN, State, Verdict
from ciwatch.model.subject import Subject
from ciwatch.model.text import plural
from ciwatch.triage.blockers import BlockerKind, blockers, unjudged_rules
from ciwatch.triage.board import Board
from ciwatch.triage.forecast import slow_jobs
from ciwatch.triage.next_step import Action, Situation, lasting_hindrances, next_step
from ciwatch.triage.pushes import SincePush
from ciwatch.wording.breakages import leading_breakage, since_clause
from ciwatch.wording.checks import unconfirmed_text
from ciwatch.wording.failures import first_names, slow_sentence
from ciwatch.wording.marks import STATE_MARKS, STATE_NAMES, VERDICT_MARKS, Span, ago, rough_duration, size
from ciwatch.wording.merging import merge_words, queue_failure
from ciwatch.wording.next_step import STEPS_WITH_REMARKS, retried_remarks
from ciwatch.wording.unstarted import why_unstarted

_PUSH_IS_NEWS_FOR = 120.0
_LOW_QUOTA_SHARE = 0.2
_REASONS_SHOWN = 3
_UNCONFIRMED = "? Unconfirmed"


def subject_name(subject: Subject) -> str:
    name = subject.repository.full_name
    if subject.pull:
        return f"{name} #{subject.pull.number}"
    return f"{name} {subject.branch or subject.tag}" if subject.branch or subject.tag else name


def subject_title(snapshot: Snapshot) -> str:
    pull = snapshot.subject.pull
    return pull.title if pull else next((run.title for run in snapshot.runs if run.title), "")


def subject_url(snapshot: Snapshot) -> str:
    subject = snapshot.subject
    if subject.run_id and snapshot.runs:
        return snapshot.runs[0].url
    return subject.pull.url if subject.pull else f"{subject.repository.url}/commit/{subject.sha}"


def pull_status(snapshot: Snapshot) -> str:
    facts, pull = snapshot.merge_facts, snapshot.subject.pull
    pull = facts.pull if facts and pull and pull.is_open else pull
    if not pull:
        return ""
    return "merged" if pull.merged else "closed" if not pull.is_open else "draft" if pull.draft else ""


def describe_saved(saved: SavedArtifact, artifact: Artifact) -> str:
    check = "SHA-256 verified" if saved.verified else "not verified: GitHub has no digest for it"
    return f"Saved {saved.path} ({size(artifact.size)}, {check})"


def verdict_line(board: Board) -> list[Span]:
    glyph, role = VERDICT_MARKS[board.verdict]
    word = _UNCONFIRMED if board.snapshot.remembered_at else f"{glyph} {board.verdict.capitalize()}"
    spans = [(word, f"{role} strong")]
    counts = board.counts
    superseded = sum(
        len(cause.job_views) for cause in board.causes if cause.finding.kind is EndingKind.SUPERSEDED
    )
    if superseded and board.verdict is Verdict.CANCELLED:
        cancelled = plural(counts[State.CANCELLED], "job")
        return [*spans, (f" · superseded by a newer run, {cancelled} cancelled, none failed", "")]
    spans += _counts(board)
    snapshot = board.snapshot
    if merge := merge_words(board):
        spans += [(" · ", "faint"), merge]
    if (
        board.verdict is Verdict.PENDING
        and snapshot.polls
        and not board.active
        and any(unconfirmed_reasons(snapshot))
    ):
        spans.append((" · not confirmed", "warning"))
    elif not counts and snapshot.polls and not snapshot.failing and not board.runs:
        spans.append(
            (" · no checks have reported" + ("" if snapshot.scope.is_everything else " in the scope"), "")
        )
    return spans


def unconfirmed_line(board: Board) -> list[Span]:
    """Return what a later start may say of this board: its counts, without a verdict."""
    return [(_UNCONFIRMED, ""), *_counts(board)]


def _counts(board: Board) -> list[Span]:
    spans = []
    for state in STATE_MARKS:
        if count := board.counts[state]:
            text = failures_in_words(board) if state is State.FAILED else f"{count:,} {STATE_NAMES[state]}"
            spans += [(" · ", "faint"), (text, "muted" if state in GREEN else "")]
    if allowed := sum(not each.counts for group in board.deciding for each in group.failed_or_cancelled):
        spans += [(" · ", "faint"), (f"{allowed} allowed to fail", "muted")]
    return spans


def failures_in_words(board: Board) -> str:
    """Return the count of failures, such as "6 of 80 jobs failed, 4 because of this PR"."""
    blames: Counter[Blame | None] = Counter()
    for cause in (cause for cause in board.causes if cause.is_failure):
        blames[cause.shown_blame] += len(cause.job_views)
    text = f"{board.counts[State.FAILED]:,} of {plural(board.counts.total(), 'job')} failed"
    if not board.snapshot.subject.pull or set(blames) <= {Blame.UNKNOWN, None}:
        return text
    is_being_judged = any(cause.is_being_judged for cause in board.causes)
    doubt = f", {blames[Blame.UNKNOWN]:,} unknown" if blames[Blame.UNKNOWN] else ""
    if blames[Blame.PR]:
        return f"{text}, {blames[Blame.PR]:,} because of this PR{doubt}"
    return f"{text}{doubt}" if doubt or is_being_judged else f"{text}, none because of this PR"


def notices(board: Board, now: float) -> list[Span]:
    """Return what the counts leave unsaid, most urgent first."""
    return [
        *_poll_errors(board.snapshot, now),
        *((text, "warning") for text in (*_unconfirmed(board), *_blockers(board))),
        *_about_the_scope(board),
        *_about_the_commit(board, now),
        *_slowness(board, now),
        *_about_the_rules(board),
        *_about_access(board.snapshot, now),
    ]


def remembered(age: float, then: str = "Asking GitHub…") -> str:
    return f"Cached {ago(age)}. {then}"


def _poll_errors(snapshot: Snapshot, now: float) -> list[Span]:
    if not snapshot.failing:
        return [(remembered(now - snapshot.remembered_at), "warning")] if snapshot.remembered_at else []
    error = max(snapshot.failing.values(), key=lambda each: each.exit_code)
    resumes = snapshot.rate_limit.resumes_at
    text = str(error)
    if isinstance(error, RateLimitError) and resumes and not snapshot.rate_limit.anonymous:
        text = f"GitHub's rate limit is reached; polling resumes in {rough_duration(resumes - now)}."
    if snapshot.remembered_at:
        return [(remembered(now - snapshot.remembered_at, text), "failed")]
    if snapshot.checked_at:
        return [(f"Stale, last updated {ago(now - snapshot.checked_at)}. {text}", "failed")]
    return [(f"Could not read {' or '.join(sorted(snapshot.failing))}. {text}", "failed")]


def _unconfirmed(board: Board) -> list[str]:
    snapshot = board.snapshot
    is_why = snapshot.polls and not (board.active or snapshot.failing) and board.verdict is Verdict.PENDING
    return [
        f"Not confirmed: {unconfirmed_text(reason, snapshot)}."
        for reason in unconfirmed_reasons(snapshot)
        if is_why or snapshot.conflicting_head_sha
    ][:1]


def _blockers(board: Board) -> list[str]:
    sentences: dict[str, None] = {}
    for blocker in blockers(board):
        if blocker.kind is BlockerKind.DEPLOYMENT:
            place = f" to {blocker.environment}" if blocker.environment else f" in {blocker.name}"
            who = f" by {' or '.join(blocker.reviewers)}" if blocker.reviewers else ""
            sentences[f"The deployment{place} waits for approval{who}."] = None
        elif blocker.kind is BlockerKind.APPROVAL and next_step(board).action is not Action.APPROVE_RUNS:
            sentences["The runs wait for someone with write access to approve them."] = None
        elif blocker.kind is BlockerKind.CHECK:
            sentences[f"The check {blocker.name} asks for action."] = None
    return list(sentences)


def _about_the_scope(board: Board) -> list[Span]:
    scope, scoped = board.snapshot.scope, board.scoped
    parts = [
        *(["required checks"] if scope.required else []),
        *([f"only {', '.join(scope.only)}"] if scope.only else []),
        *([f"without {', '.join(scope.ignore)}"] if scope.ignore else []),
        *([f"without this job, {scoped.own_job.job.name}"] if scoped.own_job else []),
    ]
    if not parts:
        return []
    text = f"Scope: {'; '.join(parts)}."
    if scoped.left_out:
        failed = sum(each.state is State.FAILED for each in scoped.left_out)
        text += f" {len(scoped.left_out):,} left out" + (f", {failed:,} of them failed." if failed else ".")
    spans = [(text, "accent")]
    if scoped.unmatched_globs and board.snapshot.polls:
        spans.append((f"No check matches {', '.join(scoped.unmatched_globs)} so far.", "warning"))
    return spans


def _about_the_rules(board: Board) -> list[Span]:
    snapshot = board.snapshot
    subject, rules = snapshot.subject, snapshot.rules
    texts = []
    if not subject.rules_branch:
        what = "one run" if subject.run_id else "a branch" if subject.branch else "a commit"
        texts.append(f"This is {what}, not a pull request, so required checks do not apply.")
    elif snapshot.scope.required and rules and not rules.require_anything:
        texts.append(f"{subject.rules_branch} requires no checks.")
    if names := unjudged_rules(board):
        texts.append(f"Also required by {subject.rules_branch}, and not judged here: {', '.join(names)}.")
    if snapshot.crowded and RUNS in snapshot.read:
        texts.append(
            "Over 1,000 runs share this commit, and GitHub lists no other app's checks from before them."
        )
    return [(text, "") for text in texts]


def _about_the_commit(board: Board, now: float) -> list[Span]:
    snapshot, spans = board.snapshot, []
    if conflict := _conflict(board):
        spans.append((conflict, "warning"))
    if failure := queue_failure(board):
        spans.append((f"Failed in the merge queue: {failure}", "failed"))
    if since := _red_since(board):
        spans.append((since, "failed"))
    if news := _push_news(board, now):
        spans.append((news, "accent"))
    if snapshot.subject.remark:
        spans.append((snapshot.subject.remark, "warning"))
    if board.unreported and snapshot.polls and not board.active and not snapshot.failing:
        spans.append((f"Required, and not reported: {', '.join(board.unreported)}.", "warning"))
    step = next_step(board)
    # The step itself names the first.
    in_step = lasting_hindrances(board)[:1] if step.situation is Situation.WILL_NOT_START else []
    for each in [each for each in board.unstarted if each not in in_step][:_REASONS_SHOWN]:
        spans.append((f"{each.name} has not started: {why_unstarted(each)}.", "warning"))
    if step.action not in STEPS_WITH_REMARKS:
        spans += [(f"{each}.", "warning") for each in retried_remarks(board)]
    return spans


def _conflict(board: Board) -> str:
    """Return a notice of a merge conflict, unless the next step says all there is to say."""
    pull = board.snapshot.subject.pull
    if pull is None or not pull.conflicted:
        return ""
    started = any(run.event == "pull_request" for run in board.snapshot.runs)
    if started and next_step(board).action is Action.RESOLVE_CONFLICT:
        return ""
    effect = "it cannot merge" if started else "GitHub starts no pull_request runs"
    return f"Merge conflict with {pull.base_branch}: {effect} until it is resolved."


def _red_since(board: Board) -> str:
    """Return since which commit a branch has been red, and whose that is."""
    snapshot = board.snapshot
    results = [history_of(cause, snapshot) for cause in ([] if snapshot.subject.pull else board.causes)]
    histories = [each.value for each in results if each and each.value]
    broken = [each for cause in board.causes if histories for each in breakages_of(cause, snapshot)]
    if not broken:
        return "Red · checking since when" if any(each and each.loading for each in results) else ""
    oldest = leading_breakage(broken)
    history = next(each for each in histories if any(other is oldest for other in each.broken))
    return f"Red {since_clause(broken, history)}"


def _push_news(board: Board, now: float) -> str:
    push, since = board.snapshot.push, board.since_last_push
    if since and (changes := _changes_since(since, board)):
        return f"Since the last push (from {since.sha[:7]}): {', '.join(changes)}."
    if push and now - push.seen_at <= _PUSH_IS_NEWS_FOR:
        return f"New push: {board.snapshot.subject.sha[:7]} follows {push.previous_sha[:7]}."
    return ""


def _changes_since(since: SincePush, board: Board) -> list[str]:
    """Return what has changed by the tests' names, and as counts of jobs where those do not tell."""

    def untold(job_views: tuple[JobView, ...]) -> set[JobKey]:
        return {each.key for each in job_views} - since.told_by_tests

    tests = {
        "fixed": since.tests_fixed,
        "new": since.tests_new,
        "passing, but known to flake": since.flakes_passing,
    }
    jobs = {
        "passing now": len(untold(since.fixed)),
        "still failing": len(untold(since.still_failing) - since.failing_differently),
        "failing for a new reason": len(untold(since.still_failing) & since.failing_differently),
        "newly failing": len(untold(since.newly_failing)),
        "yet to run again": since.undecided if board.active else 0,
    }
    return [
        *(
            f"{first_names([short_name(each) for each in names])} {words}"
            for words, names in tests.items()
            if names
        ),
        *(f"{plural(count, 'job')} {words}" for words, count in jobs.items() if count),
    ]


def _slowness(board: Board, now: float) -> list[Span]:
    """Return a notice of the slowest job. One that is overdue comes before one that has ended."""
    slow = sorted(slow_jobs(board, now), key=lambda each: each.job_view.job.ended)
    more = f" {len(slow) - 1:,} more slow." if len(slow) > 1 else ""
    return [(slow_sentence(slow[0]) + more, "warning")] if slow else []


def _about_access(snapshot: Snapshot, now: float) -> list[Span]:
    rate_limit, spans = snapshot.rate_limit, []
    if snapshot.unreadable:
        is_vouched = not (snapshot.scope.only or snapshot.subject.run_id or unconfirmed_sources(snapshot))
        word = " GitHub says that they are not in the way." if is_vouched else ""
        spans.append((f"Not readable with this token: {', '.join(snapshot.unreadable)}.{word}", "warning"))
    left = f"{rate_limit.remaining or 0:,} of {rate_limit.limit:,} requests left" if rate_limit.limit else ""
    resumes = f"next poll in {rough_duration(rate_limit.resumes_at - now)}" if rate_limit.resumes_at else ""
    quota = ", ".join(filter(None, (left, resumes)))
    if rate_limit.anonymous:
        spans.append((f"No token: slow polls, no logs; {rate_limit.advice}. {quota}".strip(), "muted"))
    elif not snapshot.failing and (
        resumes or (rate_limit.remaining or 0) < (rate_limit.limit or 0) * _LOW_QUOTA_SHARE
    ):
        spans.append((f"Polling less often, to save the quota: {quota}.", "muted"))
    return spans

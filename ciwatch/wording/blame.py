"""The sentences for blame and its evidence, the same on the screen and in reports."""

from collections import Counter
from collections.abc import Sequence

from ciwatch.blame.evidence import PastResult
from ciwatch.blame.reasons import Blame, BlameResult, Reason, ReasonKind
from ciwatch.history.of_causes import breakages_of, history_of
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import State
from ciwatch.model.text import shorten
from ciwatch.triage.causes import Cause
from ciwatch.wording.breakages import group_by_origin, name_of_group, origin_sentences
from ciwatch.wording.marks import RETRIED_MARK, STATE_MARKS, Span

_LONGEST_BRANCH = 14
_OTHER_BLAMES_NAMED = 3
_ORIGINS_NAMED = 3
_REASONS = {
    ReasonKind.PASSES_ON_BASE: "the job passes on {commit}",
    ReasonKind.BASE_FAILS_OTHER_TESTS: "{commit} fails only other tests",
    ReasonKind.FAILS_ON_BASE: "also fails on {commit}",
    ReasonKind.PASSED_IN_ATTEMPT: "passed in attempt {number} of this commit",
    ReasonKind.SCATTERED_ON_BASE: "failed {number} of {total} on {branch}",
    ReasonKind.OUTAGE: "{text}",
    ReasonKind.LOADING: "still comparing with {branch}",
    ReasonKind.NOT_FETCHED: "not compared with {branch} yet",
    ReasonKind.FETCH_FAILED: "{text}",
    ReasonKind.LOGS_NOT_READ: "their logs have not been read",
    ReasonKind.PARTIAL_LOG: "only the end of its log was read",
    ReasonKind.LOST_RUNNER_WITHOUT_LOG: "the runner was lost, and the log could not be read",
    ReasonKind.NO_BASE_BRANCH: "it is not compared with earlier commits",
    ReasonKind.NOT_AN_ACTIONS_JOB: "only Actions jobs are compared",
    ReasonKind.IN_MERGE_QUEUE: "it failed in the merge queue",
    ReasonKind.NO_SUCH_JOB: "{commit} has no such job",
    ReasonKind.NO_RESULT_ON_BASE: "this job has no result on {branch} at or just before the merge",
    ReasonKind.FAILS_ON_BASE_DIFFERENTLY: "the job fails on {commit} too, but not provably in the same way",
    ReasonKind.MAYBE_FIXED_BEFORE_MERGE: "it failed on {commit}, but may have been mended before the merge",
    ReasonKind.MAYBE_BROKEN_BEFORE_MERGE: "it passed on {commit}, but may have broken there before the merge",
    ReasonKind.SCATTERED_IN_UNREAD_LOGS: "the job fails now and then on {branch}, in logs that were not read",
    ReasonKind.UNNAMED_TESTS: "{number:,} of its failed tests are not named",
    ReasonKind.UNCOUNTED_TESTS: "its log has no count of the failed tests, so there may be more",
    ReasonKind.MORE_ERRORS_THAN_BASE: "its log tells of trouble that {branch}'s does not",
}
_REASONS_WITHOUT_A_BASE = _REASONS | {
    ReasonKind.LOADING: "still reading the log",
    ReasonKind.NOT_FETCHED: "its earlier attempts have not been read yet",
}


def blame_label(blame: Blame, snapshot: Snapshot) -> Span:
    """Return the blame in a word or two, with its colour."""
    pull = snapshot.subject.pull
    if blame is Blame.BASE and pull:
        return shorten(pull.base_branch, _LONGEST_BRANCH), "accent"
    if blame is Blame.PR:
        return "this PR", "failed strong"
    return blame.value, "warning" if blame is Blame.UNKNOWN else "accent"


def evidence_sentences(cause: Cause, snapshot: Snapshot) -> list[str]:
    """Return the evidence for a cause's blame. The first sentence is the blame with its reason."""
    if not cause.is_failure:
        return []
    judgement, pull = cause.judgement, snapshot.subject.pull
    origins = _origin_sentences(cause, snapshot)
    has_no_base = judgement.worst.reason.kind is ReasonKind.NO_BASE_BRANCH
    sentences = [] if origins and has_no_base else [blame_sentence(judgement.worst, snapshot)]
    others = Counter(each for each in judgement.of_tests.values() if each.blame is not judgement.blame)
    noun = "failures" if cause.finding.tests.not_loaded else "tests"
    for result, count in list(others.items())[:_OTHER_BLAMES_NAMED]:
        sentences.append(f"{count:,} of its {noun}: {_blame_clause(result, snapshot)}.")
    if pull and not origins and (since := cause.red_since):
        at_least = "at least " if since is cause.history[-1] else ""
        sentences.append(f"The job has been red on {pull.base_branch} {at_least}since {since.run.sha[:7]}.")
    return sentences + origins


def _origin_sentences(cause: Cause, snapshot: Snapshot) -> list[str]:
    """Return where the cause began on its branch. Failures that began apart are each named."""
    result, groups = history_of(cause, snapshot), group_by_origin(breakages_of(cause, snapshot))
    if result is None or result.value is None or not groups:
        return ["Checking where it began…"] if result and result.loading else []
    sentences = []
    for group in groups[:_ORIGINS_NAMED]:
        first, *rest = origin_sentences(group, result.value)
        sentences += [f"{name_of_group(group, groups)}: {first}" if len(groups) > 1 else first, *rest]
    return sentences


def blame_sentence(result: BlameResult, snapshot: Snapshot) -> str:
    """Return a blame with its reason, such as "Flaky: failed 2 of 20 on main."."""
    clause = _blame_clause(result, snapshot)
    return f"{clause[0].upper()}{clause[1:]}."


def _blame_clause(result: BlameResult, snapshot: Snapshot) -> str:
    reason = _reason_text(result.reason, snapshot)
    return reason if result.blame is Blame.BASE else f"{blame_label(result.blame, snapshot)[0]}: {reason}"


def _reason_text(reason: Reason, snapshot: Snapshot) -> str:
    pull = snapshot.subject.pull
    branch = pull.base_branch if pull else ""
    return (_REASONS if pull else _REASONS_WITHOUT_A_BASE)[reason.kind].format(
        branch=branch,
        commit=f"{branch} ({reason.sha[:7]})",
        number=reason.number,
        total=reason.total,
        text=reason.text.rstrip("."),
    )


def _result_mark(result: PastResult) -> Span:
    if result.passed and result.failed_before:
        return RETRIED_MARK
    return STATE_MARKS[State.PASSED if result.passed else State.FAILED]


def history_strip(history: Sequence[PastResult]) -> list[Span]:
    """Return a mark for each result, oldest first."""
    return [_result_mark(result) for result in reversed(history)]

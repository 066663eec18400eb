"""The sentences for blame and its evidence, the same on the screen and in reports."""

from collections import Counter
from collections.abc import Sequence

from ciwatch.blame.evidence import PastResult
from ciwatch.blame.reasons import WAITING, Blame, BlameResult, Reason, ReasonKind
from ciwatch.history.of_causes import breakages_of, history_of
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import State
from ciwatch.model.text import plural
from ciwatch.triage.causes import Cause
from ciwatch.wording.breakages import group_by_origin, name_of_group, origin_sentences
from ciwatch.wording.marks import RETRIED_MARK, STATE_MARKS, Span

CHECKING_LABEL = ("checking", "muted")
_LONGEST_BRANCH = 7
_OTHER_BLAMES_NAMED = 3
_ORIGINS_NAMED = 3
_LINKS_GIVEN = 4
_RERUN = "a re-run will tell"
_REASONS = {
    ReasonKind.ON_CHANGED_LINE: "it fails at a changed line, {text}",
    ReasonKind.PASSES_ON_BASE: "it passes on {commit}",
    ReasonKind.PASSES_ON_LATER_COMMIT: "it passes on a later commit of {commit}",
    ReasonKind.PASSES_ON_OTHER_PULL: "it passes on another pull request with the same base ({text})",
    ReasonKind.PASSED_BEFORE_IN_CHANGED_FILE: "it fails in a changed file, and passed on {commit}",
    ReasonKind.FAILS_ON_BASE: "also fails on {commit}",
    ReasonKind.PASSED_IN_ATTEMPT: "passed in attempt {number} of this commit",
    ReasonKind.SCATTERED_ON_BASE: "failed {number} of {total} on {branch}",
    ReasonKind.FLAKES_ON_OTHER_BRANCHES: "passed on a re-run on {number} other branches in 14 days",
    ReasonKind.OUTAGE: "{text}",
    ReasonKind.LOADING: "still comparing with {branch}",
    ReasonKind.NOT_FETCHED: "not compared with {branch} yet",
    ReasonKind.FETCH_FAILED: "{text}",
    ReasonKind.LOGS_NOT_READ: "their logs have not been read",
    ReasonKind.NO_LOG: f"its log could not be read; {_RERUN}",
    ReasonKind.PARTIAL_LOG: "only the end of its log was read",
    ReasonKind.NO_BASE_BRANCH: "it is not compared with earlier commits",
    ReasonKind.NOT_AN_ACTIONS_JOB: "only Actions jobs are compared",
    ReasonKind.IN_MERGE_QUEUE: "it failed in the merge queue",
    ReasonKind.BASE_HAS_NO_RUN: "{commit} has no run of this workflow{earlier_pass}; a run there will tell",
    ReasonKind.BASE_RUN_UNFINISHED: "the job has not ended on {commit}{earlier_pass}; its end will tell",
    ReasonKind.BASE_JOB_SKIPPED: "it was skipped on {commit}{earlier_pass}; a run there will tell",
    ReasonKind.BASE_JOB_CANCELLED: "it was cancelled on {commit}{earlier_pass}; a re-run there will tell",
    ReasonKind.BASE_HAS_NO_SUCH_JOB: "{commit} has no such job, so nothing shows it to pass there",
    ReasonKind.BASE_DID_NOT_REACH_IT: "{commit} may not have got this far; a green run there will tell",
    ReasonKind.FAILS_ON_BASE_DIFFERENTLY: "it fails on {commit} too, but not provably in the same way",
    ReasonKind.LOOKS_LIKE_OUTAGE: f"looks like a network error ({{text}}); {_RERUN}",
    ReasonKind.OUTAGE_THAT_CHANGE_MAY_EXPLAIN: (
        f"looks like an outage ({{text}}), but the pull request changed {{path}}; {_RERUN}"
    ),
    ReasonKind.OUTAGE_IN_EVERY_ATTEMPT: "looks like a network error ({text}), but every attempt has had it",
    ReasonKind.LOST_RUNNER: f"the runner was lost, and the job may have failed before that; {_RERUN}",
    ReasonKind.BEFORE_CHECKOUT: f"it failed before the pull request's code was checked out; {_RERUN}",
    ReasonKind.AFTER_FAILED_STEP: f'it may only follow from the failure of "{{text}}"; {_RERUN}',
    ReasonKind.DEPENDS_ON_OUTSIDE: (
        "it depends on what is published outside the repository, and no dependency was changed; "
        "a new run of {commit} will tell"
    ),
    ReasonKind.LACKS_ACCESS: "it seems to lack a secret, a permission or a lock; forks get no secrets",
    ReasonKind.SEEN_ON_BASE: "{branch} has had a failure like it in {runs}, last at {sha}; compare the logs",
    ReasonKind.SCATTERED_IN_UNREAD_LOGS: (f"it may be a flake of {{branch}}, whose logs are gone; {_RERUN}"),
    ReasonKind.FAILS_ON_OTHER_PULLS: (
        "{number} other pull requests have it too since {branch} last passed; a new run of {branch} will tell"
    ),
    ReasonKind.RETRIED_ELSEWHERE: f"looks like a flake that another branch has had too; {_RERUN}",
    ReasonKind.FLAKE_REPEATED: "it is known to flake, but a re-run has repeated it here",
    ReasonKind.FLAKE_IN_SEVERAL_JOBS: f"it is known to flake, but it fails in several jobs here; {_RERUN}",
    ReasonKind.FLAKE_IN_CHANGED_FILE: f"it is known to flake, but {{path}} was changed; {_RERUN}",
    ReasonKind.UNNAMED_TESTS: "{number:,} of its failed tests are not named",
    ReasonKind.UNCOUNTED_TESTS: "its log has no count of the failed tests, so there may be more",
    ReasonKind.MORE_ERRORS_THAN_BASE: "its log has errors that {branch}'s does not",
    ReasonKind.STEP_NOT_FOUND: "another of its steps failed too, and its lines were not found in the log",
}
_REASONS_WITHOUT_A_BASE = _REASONS | {
    ReasonKind.LOADING: "still reading the log",
    ReasonKind.NOT_FETCHED: "its earlier attempts have not been read yet",
}


def blame_label(blame: Blame | None, snapshot: Snapshot) -> Span:
    """Return the blame in a few words, with its colour. None is a blame that is still being worked out."""
    pull = snapshot.subject.pull
    if blame is None:
        return CHECKING_LABEL
    if blame is Blame.BASE and pull:
        return f"also on {pull.base_branch if len(pull.base_branch) <= _LONGEST_BRANCH else 'base'}", "accent"
    if blame is Blame.PR:
        return "this PR", "failed strong"
    return blame.value, "warning" if blame is Blame.UNKNOWN else "accent"


def evidence_sentences(cause: Cause, snapshot: Snapshot) -> list[str]:
    """Return the evidence for a cause's blame. The first sentence is the blame with its reason."""
    if not cause.is_failure:
        return []
    if cause.is_being_judged:
        return [_checking_sentence(cause, snapshot)]
    judgement, pull = cause.judgement, snapshot.subject.pull
    origins = _origin_sentences(cause, snapshot)
    has_no_base = judgement.worst.reason.kind is ReasonKind.NO_BASE_BRANCH
    sentences = [] if origins and has_no_base else [blame_sentence(judgement.worst, snapshot)]
    sentences += _other_blames(cause, snapshot)
    if pull and not origins and (since := cause.red_since):
        at_least = "at least " if since is cause.history[-1] else ""
        how = ", for other reasons," if cause.blame is Blame.PR else ""
        sentences.append(
            f"The job has been red on {pull.base_branch}{how} {at_least}since {since.run.sha[:7]}."
        )
    return sentences + origins


def _checking_sentence(cause: Cause, snapshot: Snapshot) -> str:
    doing = _reason_text(WAITING.reason, snapshot)
    if cause.last_blame is None:
        return f"Checking: {doing}."
    return _sentence(f"{blame_label(cause.last_blame, snapshot)[0]} when last seen; {doing}")


def _other_blames(cause: Cause, snapshot: Snapshot) -> list[str]:
    """Return the blame of those of the cause's tests and steps that have another one than the whole."""
    judgement = cause.judgement
    tests = Counter(each for each in judgement.of_tests.values() if each.blame is not judgement.blame)
    noun = "failures" if cause.finding.tests.not_loaded else "tests"
    labelled = [(f"{count:,} of its {noun}", result) for result, count in tests.items()]
    labelled += [
        (f'Step "{step.name}"', each)
        for each, step in judgement.of_steps
        if each.blame is not judgement.blame
    ]
    return [
        f"{label}: {_blame_clause(result, snapshot)}." for label, result in labelled[:_OTHER_BLAMES_NAMED]
    ]


def evidence_links(cause: Cause) -> dict[str, str]:
    """Return the URL of each job that the cause's evidence cites, with a label for it."""
    judgement = cause.judgement
    results = (judgement.worst, *judgement.of_tests.values(), *(each for each, _ in judgement.of_steps))
    links = dict.fromkeys(link for result in results for link in result.reason.links if link.url)
    return {
        link.url: f"{link.branch} {link.sha[:7]}".strip() or "that attempt"
        for link in list(links)[:_LINKS_GIVEN]
    }


def _origin_sentences(cause: Cause, snapshot: Snapshot) -> list[str]:
    """Return where the cause began on its branch. Failures that began apart are each named."""
    result, groups = history_of(cause, snapshot), group_by_origin(breakages_of(cause, snapshot))
    if result is None or result.value is None or not groups:
        return ["Checking where it began…"] if result and result.loading else []
    sentences = []
    for group in groups[:_ORIGINS_NAMED]:
        first, *rest = origin_sentences(group, result.value, has_recurred=bool(snapshot.subject.pull))
        sentences += [f"{name_of_group(group, groups)}: {first}" if len(groups) > 1 else first, *rest]
    return sentences


def blame_sentence(result: BlameResult, snapshot: Snapshot) -> str:
    """Return a blame with its reason, such as "Flaky: failed 2 of 20 on main."."""
    return _sentence(_blame_clause(result, snapshot))


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def _blame_clause(result: BlameResult, snapshot: Snapshot) -> str:
    reason = _reason_text(result.reason, snapshot)
    label, _ = blame_label(None if result.loading else result.blame, snapshot)
    return reason if result.blame is Blame.BASE else f"{label}: {reason}"


def _reason_text(reason: Reason, snapshot: Snapshot) -> str:
    pull = snapshot.subject.pull
    branch = pull.base_branch if pull else ""
    return (_REASONS if pull else _REASONS_WITHOUT_A_BASE)[reason.kind].format(
        branch=branch,
        commit=f"{branch} ({reason.sha[:7]})",
        number=reason.number,
        total=reason.total,
        runs=plural(reason.number, "run"),
        text=reason.text.rstrip("."),
        sha=reason.sha[:7],
        path=reason.path,
        earlier_pass=f", and only the older {reason.text} is known to pass" if reason.text else "",
    )


def _result_mark(result: PastResult) -> Span:
    if result.passed and result.failed_before:
        return RETRIED_MARK
    return STATE_MARKS[State.PASSED if result.passed else State.FAILED]


def history_strip(history: Sequence[PastResult]) -> list[Span]:
    """Return a mark for each result, oldest first."""
    return [_result_mark(result) for result in reversed(history)]

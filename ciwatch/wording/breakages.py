"""The sentences that say where a branch's failure began, and which commits are suspected of it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ciwatch.diagnose.noise import mask_noise
from ciwatch.diagnose.signature import short_name
from ciwatch.history.breakages import Breakage, NoSuspectReason
from ciwatch.history.failures import FailureKind
from ciwatch.history.overview import History
from ciwatch.history.results import job_label
from ciwatch.history.streaks import StreakStart
from ciwatch.model.branches import BranchCommit
from ciwatch.model.text import plural, shorten
from ciwatch.wording.failures import changes_sentence

_SUSPECTS_NAMED = 5
_LONGEST_TITLE = 60
_WHY_NO_LAST_GOOD = {
    StreakStart.NO_SUCH_JOB: "The run before had no job of this name, so no commit is known to be good.",
    StreakStart.ALLOWED_FAILURE: "Before that it failed in a run that passed, so it may be allowed to fail.",
    StreakStart.UNREAD_RUN: "The runs before that have not been read.",
    StreakStart.NO_EARLIER_RUN: "No earlier pass was found, so it may be older.",
}
_WHY_NO_SUSPECT = {
    NoSuspectReason.KNOWN_FLAKE: "it is known to flake",
    NoSuspectReason.OUTAGE: "it looks like an outage",
    NoSuspectReason.NO_TRACE: "no step failed and there is no log",
    NoSuspectReason.OTHER_SHARD: "it may have been failing in another shard before",
    NoSuspectReason.FAILS_WITHOUT_THEM: "another job or run has had the same failure on an earlier commit",
}


def describe_commit(commit: BranchCommit, longest: int = _LONGEST_TITLE) -> str:
    """Return what a commit changed and who did, such as "#4187 Cache the graph, by someone"."""
    title = commit.title
    if pull := commit.pull:
        is_merge = len(commit.parents) > 1
        title = f"#{pull.number} " + (pull.title if is_merge else re.sub(rf" \(#{pull.number}\)$", "", title))
    return f"{shorten(title, longest)}, by {commit.change_author or 'an unknown author'}"


def job_label_of(breakage: Breakage) -> str:
    return job_label(breakage.workflow.name, breakage.key.name)


def headline_of(breakage: Breakage) -> str:
    """Return the failure in one line, with a test's name first."""
    failure = breakage.failure
    if failure.test:
        name = short_name(failure.test.name)
        return f"{name}: {failure.test.message}" if failure.test.message else f"{name} failed"
    if failure.kind is FailureKind.TIMEOUT:
        return "Timed out"
    if failure.kind is FailureKind.WORKFLOW_ERROR:
        return "The run failed outside any job, most often over an invalid workflow file"
    if failure.kind is FailureKind.UNEXPLAINED:
        return f'Step "{failure.steps[0]}" failed' if failure.steps else "The job failed"
    return failure.headline


def group_by_origin(breakages: Iterable[Breakage]) -> list[list[Breakage]]:
    """Group the breakages that began between the same two commits, since the same is to be said of them."""
    groups: dict[object, list[Breakage]] = defaultdict(list)
    for each in breakages:
        good = each.last_good.run.sha if each.last_good else each.streak.start
        groups[each.first_seen.run.sha, good, len(each.suspects), each.why_no_suspect].append(each)
    return list(groups.values())


def name_of_group(group: Sequence[Breakage], groups: Sequence[Sequence[Breakage]]) -> str:
    """Return what tells a group from the others: its test or step, and its job if they have that too."""
    first = group[0]
    name = short_name(first.failure.test.name) if first.failure.test else shorten(headline_of(first), 40)
    is_shared = any(each.failure == first.failure for other in groups if other is not group for each in other)
    more = f" and {len(group) - 1:,} more" if len(group) > 1 else ""
    return (f"{name} in {first.key.name}" if is_shared else name) + more


def since_clause(breakages: Sequence[Breakage], history: History) -> str:
    """Return "since SHA" for the oldest of these failures, with the change and its author."""
    breakage = leading_breakage(breakages)
    red_since, first = breakage.red_since.run.sha[:7], breakage.first_seen.run.sha
    if history.is_checking(breakage):
        is_known = breakage.streak.start is StreakStart.PASS
        return f"since {red_since} · checking" if is_known else "· checking since when"
    if breakage.first_bad is None:
        return f"since {red_since} or before"
    clause = f"since {red_since}" + (
        "" if first.startswith(red_since) else f", and in this way since {first[:7]}"
    )
    if breakage.why_no_suspect:
        return f"{clause}, but {_WHY_NO_SUSPECT[breakage.why_no_suspect]}"
    if breakage.last_good and not breakage.suspects:
        return f"{clause}, a commit that had passed before"
    if breakage.has_unread:
        clause += " (as far as was read)"
    elif len(breakage.suspects) != 1:
        clause += (
            f" (one of {len(breakage.suspects):,} suspects)" if breakage.suspects else " (no earlier pass)"
        )
    clause += f": {describe_commit(history.records.commits[first])}"
    later = len({each.first_seen.run.sha for each in breakages}) - 1
    return clause + (f"; other failures began at {plural(later, 'other commit')}" if later else "")


def leading_breakage(breakages: Sequence[Breakage]) -> Breakage:
    """Return the oldest of the breakages, passing over those of jobs that may be allowed to fail."""
    return min(
        breakages,
        key=lambda each: (
            each.streak.start is StreakStart.ALLOWED_FAILURE,
            each.first_seen.run.created_at or 0,
        ),
    )


def origin_sentences(group: Sequence[Breakage], history: History, *, has_recurred: bool = False) -> list[str]:
    """Return where a group of failures began, the suspects, and what else changed.

    `has_recurred` says that it was seen outside this history too, as on a pull request.
    """
    breakage = group[0]
    if history.is_checking(breakage):
        return ["Checking where it began…"]
    first = history.records.commits[breakage.first_seen.run.sha]
    if breakage.last_good is None:
        begins = f"It first failed at {first.sha[:7]}: {describe_commit(first)}."
        goes_back = f"It goes back to {first.sha[:7]} at least."
        return [begins if breakage.first_bad else goes_back, _WHY_NO_LAST_GOOD[breakage.streak.start]]
    changes = next((each.changes for each in group if each.changes), ())
    sentences = [*_range_sentences(breakage, first, history), changes_sentence(changes, "Also changed")]
    if breakage.suspects and not has_recurred and max(each.times_seen for each in group) == 1:
        sentences.append("It has failed only once, so a re-run may show it to be a flake.")
    if breakage.has_unread:
        sentences.append("Some runs or logs were not read, so it may have begun at another commit.")
    return list(filter(None, [*sentences, _first_message(breakage, history)]))


def _first_message(breakage: Breakage, history: History) -> str:
    """Return the sentence that tells a test's first message, if it has another one now."""
    test, past = breakage.failure.test, history.records.failures.get(breakage.first_seen.job.id)
    first = past.excerpt.tests.failed.get(test.name) if test and past and past.excerpt else None
    if not (test and first and first.message) or mask_noise(first.message) == mask_noise(test.message):
        return ""
    return f"At first it failed in another way: {first.message}"


def _range_sentences(breakage: Breakage, first: BranchCommit, history: History) -> list[str]:
    assert breakage.last_good
    bad, good, suspects = first.sha[:7], breakage.last_good.run.sha[:7], breakage.suspects
    if breakage.why_no_suspect:
        reason = _WHY_NO_SUSPECT[breakage.why_no_suspect] + (
            f": {breakage.outage}" if breakage.outage else ""
        )
        return [
            f"It first failed at {bad}, and last passed at {good}.",
            f"No commit is suspected, as {reason}.",
        ]
    if not suspects:
        return [f"It passed and then failed on the same commit, {bad}, so no commit is suspected."]
    begins = f"It first failed at {bad}: {describe_commit(first)}."
    if len(suspects) == 1:
        return [begins, f"That is the only commit since the last good one, {good}."]
    named = [_suspect(each, first, history) for each in suspects[:_SUSPECTS_NAMED]]
    more = f"; and {len(suspects) - _SUSPECTS_NAMED:,} more" if len(suspects) > _SUSPECTS_NAMED else ""
    sentences = [
        begins,
        f"{len(suspects):,} suspects since the last good commit, {good}: {'; '.join(named)}{more}.",
    ]
    if breakage.failure.kind is FailureKind.UNEXPLAINED and suspects[0] != first:
        sentences.append(
            "Later commits are among them, since no log shows that the reason has stayed the same."
        )
    return sentences


def _suspect(commit: BranchCommit, first: BranchCommit, history: History) -> str:
    if commit == first:
        return commit.sha[:7]
    no_run = "" if commit.sha in history.verdicts else "; no run found"
    return f"{commit.sha[:7]} ({describe_commit(commit, 40)}{no_run})"

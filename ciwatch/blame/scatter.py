"""Tells a flake from a streak, by where a failure falls among a job's results."""

from collections.abc import Callable, Sequence
from enum import StrEnum

from ciwatch.blame.evidence import PastResult
from ciwatch.model.runs import Job


class Mark(StrEnum):
    """One result in a job's history, as it compares with the failure that is being judged."""

    PASSED = "."
    SAME = "x"
    OTHER = "o"


def marks_of(history: Sequence[PastResult], is_same: Callable[[Job], bool]) -> list[Mark]:
    """Return the marks of the results. `is_same` says whether a job failed as ours did."""
    marks = []
    for result in history:
        members = result.with_shards
        has_it = any(each.failed_job and is_same(each.failed_job) for each in members)
        if all(each.passed for each in members):
            # A failure that a re-run of its commit did not repeat has a pass on each side.
            marks += [Mark.PASSED, Mark.SAME, Mark.PASSED] if has_it else [Mark.PASSED]
        else:
            marks.append(Mark.SAME if has_it else Mark.OTHER)
    return marks


def is_scattered(marks: Sequence[Mark]) -> bool:
    """Return whether the same failure comes and goes between passes.

    One failure between passes may be a commit and its revert, and several in a row are a streak.
    """
    stretches = "".join(marks).split(Mark.PASSED)
    episodes = [each for each in stretches if Mark.SAME in each]
    # The first and the last stretch may go on beyond what is known.
    if Mark.SAME in stretches[1:-1]:
        return len(episodes) >= 2
    return len(episodes) >= 3 and max(map(len, episodes)) <= 2

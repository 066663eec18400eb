"""Tells a flake from a streak, by where a failure falls among a job's results."""

from collections.abc import Callable, Sequence
from enum import StrEnum

from ciwatch.blame.evidence import PastResult


class Mark(StrEnum):
    """One result in a job's history, as it compares with the failure that is being judged."""

    PASSED = "."
    SAME = "x"
    # It failed in the same way, and then passed on that very commit.
    SAME_THEN_PASSED = "r"
    OTHER = "o"


def marks_of(history: Sequence[PastResult], is_same: Callable[[int], bool]) -> list[Mark]:
    """Return a mark for each result. `is_same` says whether the job with an id failed as ours did."""

    def mark(result: PastResult) -> Mark:
        if result.failed_job and is_same(result.failed_job.id):
            return Mark.SAME_THEN_PASSED if result.passed else Mark.SAME
        return Mark.PASSED if result.passed else Mark.OTHER

    return [mark(result) for result in history]


def could_be_flaky(history: Sequence[PastResult]) -> bool:
    """Return whether the history would show a flake if all of its failures were the same as ours."""
    return is_scattered(marks_of(history, lambda job_id: True))


def is_scattered(marks: Sequence[Mark]) -> bool:
    """Return whether the same failure comes and goes between passes.

    One failure between passes may be a commit and its revert, and several in a row are a streak.
    """
    if Mark.SAME_THEN_PASSED in marks:
        return True
    stretches = "".join(marks).split(Mark.PASSED)
    episodes = [each for each in stretches if Mark.SAME in each]
    # The first and the last stretch may go on beyond what is known.
    if Mark.SAME in stretches[1:-1]:
        return len(episodes) >= 2
    return len(episodes) >= 3 and max(map(len, episodes)) <= 2

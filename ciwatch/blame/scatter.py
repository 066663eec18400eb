"""Tells a flake from a streak, by where a failure falls among a job's results."""

from collections.abc import Sequence
from enum import StrEnum


class Mark(StrEnum):
    PASSED = "."
    SAME = "x"
    # It failed in the same way, and then passed on that very commit.
    SAME_THEN_PASSED = "r"
    OTHER = "o"


def is_scattered(marks: Sequence[Mark]) -> bool:
    """One failure between passes may be a commit and its revert, and several in a row are a streak."""
    if Mark.SAME_THEN_PASSED in marks:
        return True
    stretches = "".join(marks).split(Mark.PASSED)
    episodes = [each for each in stretches if Mark.SAME in each]
    # The first and the last stretch may go on beyond what is known.
    if Mark.SAME in stretches[1:-1]:
        return len(episodes) >= 2
    return len(episodes) >= 3 and max(map(len, episodes)) <= 2

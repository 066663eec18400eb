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
    # The first and the last may go on beyond what is known.
    between_passes = "".join(marks).split(Mark.PASSED)[1:-1]
    episodes = [each for each in between_passes if Mark.SAME in each]
    lone = episodes.count(Mark.SAME)
    return lone >= 2 or (lone == 1 and len(episodes) >= 3)

"""Says which axis value, or pair of values, explains a set of failures."""

import re
from collections import Counter
from collections.abc import Iterator, Set
from itertools import combinations
from typing import NamedTuple

from ciwatch.model.text import plural
from ciwatch.workflow.matrix.family import Axis, Family

_WORD = re.compile(r"x86_64|[^\W_]+(?:\.\d+)*")
_NEEDS_AXIS_NAME = re.compile(r"true|false|yes|no|on|off|\d+", re.IGNORECASE)
_FILLER = frozenset({"latest", "test", "tests", "and", "the", "for", "with"})
_MIN_JOBS = 2
# A value that is to explain only some of the failures must explain this share of them.
_MIN_SHARE = 0.75


class _Trait(NamedTuple):
    """Something that all the failed jobs have, and every job that has it."""

    text: str
    axis: int
    jobs: frozenset[int]


def describe_pattern(
    family: Family, failed: Set[int], passed: Set[int], cancelled: Set[int] = frozenset()
) -> str | None:
    """Return a phrase such as "every x86 job, no other", or None when the evidence is thin.

    `failed` are the jobs of one cause, `passed` the finished jobs that did not fail that way, and
    `cancelled` those that will have no result. Any other member is taken to be unfinished.
    """
    everyone = {member.index for member in family.members}
    bad = everyone & set(failed)
    stopped = (everyone & set(cancelled)) - bad
    good = (everyone & set(passed)) - bad - stopped
    if min(len(bad), len(good)) < _MIN_JOBS or len(stopped) > len(good):
        return None
    unfinished = everyone - bad - good - stopped
    traits = list(_shared_traits(family, bad))

    for trait in traits:
        if trait.jobs.isdisjoint(good):
            phrase = f"every {trait.text} job"
            if trait.jobs & unfinished:
                phrase += " so far"
            elif trait.jobs & stopped:
                phrase += " that finished"
            if len(bad) < len(failed):
                return phrase
            others_open = unfinished and not trait.jobs & unfinished
            return phrase + (", no other so far" if others_open else ", no other")
    for one, other in combinations(traits, 2):
        if one.axis != other.axis and (one.jobs & other.jobs).isdisjoint(good):
            first, second = sorted((one, other), key=lambda trait: (trait.text[0].isdigit(), trait.axis))
            return f"{first.text} with {second.text}" + (" so far" if unfinished else "")
    return _describe_majority(family, bad, good, everyone - bad - good) if len(bad) == len(failed) else None


def _describe_majority(
    family: Family, bad: Set[int], good: Set[int], open_or_stopped: Set[int]
) -> str | None:
    """Describe a value that explains most failures, so that a few others do not hide a red column."""
    for at in range(len(family.axes)):
        counts = Counter(member.values[at] for member in family.members if member.index in bad)
        value, count = counts.most_common(1)[0]
        jobs = {member.index for member in family.members if member.values[at] == value}
        explains_most = value and not value.startswith("#") and count >= _MIN_SHARE * len(bad)
        if explains_most and jobs.isdisjoint(good):
            so_far = " so far" if jobs & open_or_stopped else ""
            others = plural(len(bad) - count, "other")
            return f"every {_describe_value(family.axes[at], value)} job{so_far}, and {others}"
    return None


def _shared_traits(family: Family, failed: Set[int]) -> Iterator[_Trait]:
    """Yield what all the failed jobs have: whole values first, then words that several values share."""
    failing = [member.values for member in family.members if member.index in failed]
    values = [set(column) for column in zip(*failing, strict=True)]

    def having(axis: int, wanted: Set[str]) -> frozenset[int]:
        return frozenset(member.index for member in family.members if member.values[axis] in wanted)

    for at, (axis, failed_values) in enumerate(zip(family.axes, values, strict=True)):
        # "#2" only counts equal names, in an order that means nothing.
        if len(failed_values) == 1 and (value := min(failed_values)) and not value.startswith("#"):
            yield _Trait(_describe_value(axis, value), at, having(at, failed_values))
    for at, (axis, failed_values) in enumerate(zip(family.axes, values, strict=True)):
        if len(failed_values) > 1:
            words = {value: _WORD.findall(value) for value in axis.values}
            for word in words[min(failed_values)]:
                is_meaningful = len(word) > 2 and not word.isdigit() and word.lower() not in _FILLER
                if is_meaningful and all(word in words[value] for value in failed_values):
                    yield _Trait(word, at, having(at, {value for value in words if word in words[value]}))


def _describe_value(axis: Axis, value: str) -> str:
    return f"{axis.name}={value}" if axis.name and _NEEDS_AXIS_NAME.fullmatch(value) else value

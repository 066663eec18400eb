"""Matches jobs across attempts, runs and commits, since a job's id changes with each."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ciwatch.model.runs import Job, Run

_WHOLE_NUMBER = re.compile(r"(?<![\d.])\d{1,4}(?![\d.])")
_SHARD_WORD = re.compile(r"(?i)(?:shard|split|part(?:ition)?|group|chunk|batch|slice|index)[\W_]{0,3}$")
_TOTAL = re.compile(r" ?(?:/|of) ?\d")


class JobKey(NamedTuple):
    """Identifies a job across attempts and pushes. `occurrence` tells apart jobs of the same name."""

    # The key of its JobGroup, or empty when comparing within one workflow.
    group: str
    name: str
    occurrence: int


def with_keys(jobs: Iterable[Job], group: str = "") -> Iterator[tuple[JobKey, Job]]:
    """Yield each job with its key."""
    jobs = list(jobs)
    return zip(_keys((job.name for job in jobs), group), jobs, strict=True)


def jobs_by_matching_key(reference: Run, other: Run, group: str = "") -> dict[JobKey, Job]:
    """Return the jobs of another run of the workflow, by the keys that they would have in `reference`."""
    known = {job.name for job in reference.jobs}
    # Some workflows put the event into a job's name.
    event = re.compile(rf"\b{re.escape(other.event)}\b")
    names = (
        job.name if job.name in known else event.sub(lambda _: reference.event, job.name)
        for job in other.jobs
    )
    return dict(zip(_keys(names, group), other.jobs, strict=True))


def shards_of(name: str, names: Sequence[str]) -> list[str]:
    """Return those of a run's job names that are other shards of the job with this name.

    Shards differ only in a number that counts up from 0 or 1, and perhaps in their total. That number follows
    a word such as "shard", or is a value of its own in a matrix. One as in "numpy 2" is a version.
    """
    stem, ours = _WHOLE_NUMBER.sub("#", name), _numbers_in(name)
    alike = {other: _numbers_in(other) for other in names if ours and _WHOLE_NUMBER.sub("#", other) == stem}
    for position, number in enumerate(_WHOLE_NUMBER.finditer(name)):
        before, after = name[: number.start()], name[number.end() :]
        is_called_shard = bool(_SHARD_WORD.search(before) or _TOTAL.match(after))
        shards = {
            other: numbers[position]
            for other, numbers in alike.items()
            if _differ_only_in_shard(ours, numbers, position, alike.values())
        }
        counted = sorted(shards.values())
        counts_up = len(counted) > 1 and counted in (
            list(range(len(counted))),
            list(range(1, len(counted) + 1)),
        )
        # A bare 0 or 1 is more often a switch.
        is_bare_value = before.endswith(("(", ", ")) and counted != [0, 1]
        if counts_up and (is_called_shard or is_bare_value):
            return [other for other in shards if other != name]
    return []


def _numbers_in(name: str) -> list[int]:
    return [int(number) for number in _WHOLE_NUMBER.findall(name)]


def _differ_only_in_shard(
    ours: list[int], theirs: list[int], position: int, run: Iterable[list[int]]
) -> bool:
    total = len({numbers[position] for numbers in run})
    others = (at for at in range(len(ours)) if at != position)
    return all(ours[at] == theirs[at] or (at == position + 1 and theirs[at] == total) for at in others)


def _keys(names: Iterable[str], group: str) -> Iterator[JobKey]:
    seen: Counter[str] = Counter()
    for name in names:
        yield JobKey(group, name, seen[name])
        seen[name] += 1

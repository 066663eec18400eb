"""Matches jobs across attempts, runs and commits, since a job's id changes with each."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ciwatch.model.runs import Job, Run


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


def _keys(names: Iterable[str], group: str) -> Iterator[JobKey]:
    seen: Counter[str] = Counter()
    for name in names:
        yield JobKey(group, name, seen[name])
        seen[name] += 1

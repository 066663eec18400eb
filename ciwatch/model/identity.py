"""What makes two jobs the same one, across attempts, runs and commits. Each of those changes its id."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ciwatch.model.runs import Job, Run


class JobKey(NamedTuple):
    # Its workflow and event, where it has to be told from the jobs of others.
    group: str
    name: str
    occurrence: int


def keyed(jobs: Iterable[Job], group: str = "") -> Iterator[tuple[JobKey, Job]]:
    jobs = list(jobs)
    return zip(_keys((job.name for job in jobs), group), jobs, strict=True)


def keyed_like(model: Run, other: Run, group: str = "") -> dict[JobKey, Job]:
    """The jobs of another run of the workflow, under the keys that they have or would have in `model`."""
    known = {job.name for job in model.jobs}
    # Some workflows put the event into a job's name.
    event = re.compile(rf"\b{re.escape(other.event)}\b")
    names = (
        job.name if job.name in known else event.sub(lambda _: model.event, job.name) for job in other.jobs
    )
    return dict(zip(_keys(names, group), other.jobs, strict=True))


def _keys(names: Iterable[str], group: str) -> Iterator[JobKey]:
    seen: Counter[str] = Counter()
    for name in names:
        yield JobKey(group, name, seen[name])
        seen[name] += 1

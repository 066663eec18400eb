"""What differs between a job's last passing run and a failed one."""

from dataclasses import dataclass

RUNNER_IMAGE = "runner image"


@dataclass(frozen=True, slots=True)
class Change:
    """`what` is `RUNNER_IMAGE`, or the name of an action, a tool or a package."""

    what: str
    was: str
    now: str

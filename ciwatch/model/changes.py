"""What differs between a job's last passing run and a failed one."""

from ciwatch.model.values import Value

RUNNER_IMAGE = "runner image"


class Change(Value):
    """A version that changed. `what` is `RUNNER_IMAGE`, or the name of an action, a tool or a package."""

    what: str
    was: str
    now: str


class EnvironmentChanges(Value, weakref=True):
    """The versions that differ between two logs. `changes` is None if one of the logs is gone."""

    changes: tuple[Change, ...] | None = None

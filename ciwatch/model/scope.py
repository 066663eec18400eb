"""Which checks the user wants counted."""

import re
from fnmatch import fnmatchcase

from ciwatch.model.values import Value


class OwnJob(Value):
    """The job that ciwatch itself runs in, as far as the runner's variables tell."""

    run_id: int
    # Its key in the workflow file, which is also its name unless it has been given one.
    key: str
    runner: str


class Scope(Value):
    required: bool = False
    only: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    own_job: OwnJob | None = None

    @property
    def is_everything(self) -> bool:
        return self == Scope()

    def ignores(self, workflow: str, job: str) -> bool:
        return any(matches(glob, workflow, job) for glob in self.ignore)

    def names(self, workflow: str, job: str) -> bool:
        """Whether the globs let it in. With no job, that is the whole workflow."""
        wanted = not self.only or any(matches(glob, workflow, job) for glob in self.only)
        return wanted and not self.ignores(workflow, job)


def matches(glob: str, workflow: str, job: str) -> bool:
    names = [name for name in (workflow, job) if name]
    if workflow:
        names.append(f"{workflow} / {job}")
    # Names hold brackets, which a glob would take for a set.
    return any(name == glob or fnmatchcase(name, glob) for name in names)


def literal_start(glob: str) -> str:
    return re.split(r"[*?\[]", glob, maxsplit=1)[0]

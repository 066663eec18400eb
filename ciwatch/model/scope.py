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
    """Which checks count, as `--required`, `--only` and `--ignore` say."""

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
        """Return whether the globs let the job in, or with no job the whole workflow."""
        wanted = not self.only or any(matches(glob, workflow, job) for glob in self.only)
        return wanted and not self.ignores(workflow, job)

    def may_name(self, workflow: str, start: str) -> bool:
        """Return whether the globs may let in a job of the workflow whose name has this start."""
        is_all_ignored = self.ignores(workflow, "") or any(
            glob.endswith("*") and matches(glob, workflow, start) for glob in self.ignore
        )
        return not is_all_ignored and (
            not self.only or any(_may_match(glob, workflow, start) for glob in self.only)
        )


def _may_match(glob: str, workflow: str, start: str) -> bool:
    literal = literal_start(glob)
    has_wildcard = literal != glob
    return matches(glob, workflow, "") or any(
        literal.startswith(name) or (has_wildcard and name.startswith(literal))
        for name in (start, f"{workflow} / {start}")
    )


def matches(glob: str, workflow: str, job: str) -> bool:
    names = [name for name in (workflow, job) if name]
    if workflow:
        names.append(f"{workflow} / {job}")
    # Names hold brackets, which a glob would take for a set.
    return any(name == glob or fnmatchcase(name, glob) for name in names)


def literal_start(glob: str) -> str:
    return re.split(r"[*?\[]", glob, maxsplit=1)[0]

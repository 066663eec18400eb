"""The jobs that a workflow file defines."""

from ciwatch.model.fetched import Topic
from ciwatch.model.values import Value


class Variant(Value):
    """One job that a definition gives, and the matrix values that its name shows, by key.

    The name is in several pieces where something that only the run knows stands between them.
    """

    name: tuple[str, ...]
    values: tuple[tuple[str, str], ...] = ()


class JobDefinition(Value, cache_hash=True):
    """One entry under `jobs:` in a workflow file."""

    key: str
    name: str
    needs: tuple[str, ...]
    matrix: tuple[tuple[str, tuple[str, ...]], ...] = ()
    # One with no matrix, and none where the matrix is computed or too large.
    variants: tuple[Variant, ...] = ()
    # The reusable workflow that it calls, as `PATH` or `OWNER/REPO/PATH@REF`. Its jobs are "caller / callee".
    calls: str = ""


WORKFLOWS = Topic[str, tuple[JobDefinition, ...]]("a workflow file's jobs, by its path")
CALLED_WORKFLOWS = Topic[str, tuple[JobDefinition, ...]]("a called workflow's jobs, by how it is called")
BASE_WORKFLOWS = Topic[str, tuple[JobDefinition, ...]](
    "a workflow file's jobs on the base branch, by its path"
)

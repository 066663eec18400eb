"""The jobs that a workflow file defines, and the requests for them."""

from ciwatch.model.fetched import Request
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


class WorkflowOf(Request[tuple[JobDefinition, ...]]):
    """A workflow's jobs as the watched commit defines them."""

    path: str


class BaseWorkflowOf(Request[tuple[JobDefinition, ...]]):
    """A workflow's jobs as the pull request's base branch defines them."""

    path: str
    branch: str


class CalledWorkflowOf(Request[tuple[JobDefinition, ...]]):
    """The jobs of a reusable workflow, which `uses` names as `JobDefinition.calls` does."""

    uses: str

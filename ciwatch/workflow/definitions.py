"""What a workflow file defines, and the requests for it."""

from ciwatch.model.fetched import Request
from ciwatch.model.values import Value
from ciwatch.workflow.triggers import Change, Trigger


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
    # Its `if` may skip it while the pull request is a draft.
    may_skip_drafts: bool = False
    # Its `if` lets it run when a job that it needs has failed. Otherwise it is then skipped.
    runs_after_failure: bool = False


class WorkflowFile(Value):
    """A workflow file: the events that start it, and its jobs."""

    path: str
    triggers: tuple[Trigger, ...]
    jobs: tuple[JobDefinition, ...]
    is_disabled: bool = False


class Workflows(Value):
    """The workflows of a pull request as it would be merged, with what else decides whether they start."""

    files: tuple[WorkflowFile, ...]
    # False if there is, or may be, a workflow that is not among them.
    is_complete: bool
    # The base branch's versions of those that the pull request changes or deletes.
    replaced: tuple[WorkflowFile, ...]
    change: Change
    # Whether other apps check the base's tip. It is looked up only for a commit that has no checks.
    has_other_apps: bool = False


class WorkflowsOf(Request[Workflows]):
    """All workflows of the watched pull request, as merged into this branch."""

    base_branch: str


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

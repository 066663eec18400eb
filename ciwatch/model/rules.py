"""What a branch's rules require before a merge."""

from ciwatch.model.runs import Job, Run
from ciwatch.model.values import Value

MERGE_METHODS = ("merge", "squash", "rebase")
# GitHub takes a required workflow's result from these events alone.
_RULESET_EVENTS = ("pull_request", "pull_request_target", "merge_group")


class RequiredCheck(Value):
    """From one app, or from any."""

    name: str
    app_id: int | None = None

    def is_answered_by(self, job: Job) -> bool:
        # Statuses and job lists do not name their app, so they have the benefit of the doubt.
        same_app = self.app_id is None or job.app_id is None or job.app_id == self.app_id
        return job.name == self.name and same_app


class RequiredWorkflow(Value):
    """A workflow that a ruleset requires to pass."""

    path: str
    repository_id: int | None = None

    def is_answered_by(self, run: Run) -> bool:
        return run.event in _RULESET_EVENTS and f"/{run.file}".endswith(f"/{self.path}")

    def is_surely(self, run: Run) -> bool:
        """Return whether the run is surely of this file, and not of the repository's own at that path."""
        return run.from_ruleset or self.repository_id in (None, run.repository_id)


class Rules(Value):
    """What a branch requires of a pull request's checks."""

    checks: frozenset[RequiredCheck] = frozenset()
    workflows: frozenset[RequiredWorkflow] = frozenset()
    # The names of rules that may hold a merge back, and that no check's state answers.
    unjudged: frozenset[str] = frozenset()
    must_resolve_conversations: bool = False
    forbidden_methods: frozenset[str] = frozenset()

    def __or__(self, other: "Rules") -> "Rules":
        return Rules(
            self.checks | other.checks,
            self.workflows | other.workflows,
            self.unjudged | other.unjudged,
            self.must_resolve_conversations or other.must_resolve_conversations,
            self.forbidden_methods | other.forbidden_methods,
        )

    @property
    def require_anything(self) -> bool:
        return bool(self.checks or self.workflows)

    def require_check(self, job: Job) -> bool:
        return any(each.is_answered_by(job) for each in self.checks)

    def require_workflow(self, run: Run) -> bool:
        return any(each.is_answered_by(run) for each in self.workflows)

"""A repository on the simulated GitHub. Times are seconds from the simulator's start; negative is past."""

import hashlib
import itertools
import re
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ciwatch.simulator.artifacts import HUGE, SimulatedArtifact
from ciwatch.simulator.jobs import SimulatedAnnotation, SimulatedGate, SimulatedJob, SimulatedStep
from ciwatch.simulator.pulls import Commit, Pull, Review
from ciwatch.simulator.runs import Attempt, SimulatedRun
from ciwatch.simulator.timeline import NEVER
from ciwatch.simulator.tracking import Tracked

__all__ = [
    "DAY",
    "HOUR",
    "HUGE",
    "NEVER",
    "Attempt",
    "Check",
    "Commit",
    "Pull",
    "Review",
    "Scene",
    "SimulatedAnnotation",
    "SimulatedArtifact",
    "SimulatedGate",
    "SimulatedJob",
    "SimulatedRun",
    "SimulatedStep",
    "SimulatedToken",
    "Status",
    "stable_id",
]  # fmt: skip

HOUR = 3600
DAY = 24 * HOUR
_PULL_EVENTS = ("pull_request", "pull_request_target")


def stable_id(name: str) -> int:
    """Return an id that depends only on the name. The Actions app has its real one."""
    return 15368 if name == "github-actions" else zlib.crc32(name.encode()) % 90_000_000 + 1_000_000


@dataclass(frozen=True)
class SimulatedToken:
    """An access token: its user, and what it may read and write."""

    login: str = "octocat"  # tokens of one user share a quota
    checks: bool = True  # false for a fine-grained token
    statuses: bool = True
    rules: bool = True
    write: bool = True
    private: bool = True  # whether it sees a private repository
    admin: bool = False  # its user may bypass a branch's rules
    lacks: tuple[str, ...] = ()  # the write permissions that it lacks: "contents" or "pull_requests"
    saml: bool = False  # not authorised for the organisation


@dataclass(eq=False)
class Check(Tracked):
    """A check run that is no job: another app's, or a script's when the app is github-actions."""

    id: int
    sha: str
    name: str
    start: float
    end: float
    app: str
    conclusion: str = "success"
    status: str | None = None
    listed: float | None = None  # by default at its start
    title: str | None = None
    summary: str | None = None
    text: str | None = None
    annotations: Sequence[SimulatedAnnotation | str] = ()
    url: str | None = None
    suite: SimulatedRun | None = None
    raw: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Status(Tracked):
    """A commit status, posted at the time `at`."""

    id: int
    sha: str
    context: str
    state: str
    at: float
    description: str | None = None
    url: str | None = None


class Scene(Tracked):
    """A repository and all that happens in it, with methods to add to it.

    It may change while it is served.
    """

    def __init__(
        self, repository: str = "acme/reactor", *, private: bool = False, branch: str = "main"
    ) -> None:
        self.repository = repository
        self.id = stable_id(repository)
        self.private = private
        self.default_branch = branch
        self.former_names: list[str] = []
        self.neighbours: list[Scene] = []  # other repositories on the same GitHub
        self.target = ""  # what to watch, as typed on the command line; the first pull request by default
        self.tokens = {"demo": SimulatedToken()}
        self.commits: dict[str, Commit] = {}
        self.branch_commits: list[Commit] = []
        self.tags: dict[str, str] = {}
        self.files: dict[str, str | bytes] = {}
        self.pulls: list[Pull] = []
        self.runs: list[SimulatedRun] = []
        self.checks: list[Check] = []
        self.statuses: list[Status] = []
        self.required: list[tuple[str, str, int | None, bool]] = []  # branch, context, app, classic
        self.other_rules: list[tuple[str, dict[str, Any]]] = []  # branch, the rule as it is served
        self.protects_conversations = False  # classic protection requires that they are resolved
        self.requires_linear_history = False  # by classic protection
        self.merge_methods = ["squash", "merge", "rebase"]  # those that are allowed, the default first
        self.allows_auto_merge = True
        self.has_async_merge = True  # Enterprise Server lacks it
        self.workflow_states: dict[str, str] = {}  # by name, such as "disabled_manually"
        self.lists_old_attempts = False  # reports differ on whether a commit's check runs include them
        self.reaction_seconds = 3.0  # until a write shows its effect
        self.longest_retry = NEVER  # shortens the jobs of an attempt that the API starts
        self._ids = itertools.count(41_000_000_001)
        self.commit("Start the project", at=-60 * DAY)

    @property
    def owner(self) -> str:
        return self.repository.split("/")[0]

    def neighbour(self, repository: str) -> "Scene":
        """Add another repository on the same GitHub, and return its scene."""
        scene = Scene(repository)
        self.neighbours.append(scene)
        scene._ids = itertools.count(41_000_000_001 + 1_000_000 * len(self.neighbours))
        return scene

    def rename(self, repository: str) -> None:
        self.former_names.append(self.repository)
        self.repository = repository

    def url(self, item: Pull | SimulatedRun | SimulatedJob) -> str:
        home = f"https://github.com/{self.repository}"
        if isinstance(item, SimulatedJob):
            return f"{self.url(item.attempt.run)}/job/{item.id}"
        return f"{home}/pull/{item.number}" if isinstance(item, Pull) else f"{home}/actions/runs/{item.id}"

    def tip(self, branch: str | None = None) -> str:
        """Return the last commit added to a branch, or to the default branch if that has none."""
        shas = {commit.branch: commit.sha for commit in self.branch_commits}
        return shas.get(branch or self.default_branch) or shas[self.default_branch]

    def commit(
        self,
        message: str = "Tidy up",
        *,
        branch: str | None = None,
        at: float = -DAY,
        sha: str | None = None,
        parent: str | None = None,
    ) -> str:
        """Add a commit to a branch, which is a force push if `parent` is not its tip.

        A pull request starts from the tip that its base has when added.
        """
        parent = parent or (self.tip(branch) if self.branch_commits else None)
        commit = self._new_commit(sha, message, at, parent, branch or self.default_branch)
        self.branch_commits.append(commit)
        return commit.sha

    def pull(
        self,
        number: int = 1,
        title: str = "Add a feature",
        *,
        branch: str | None = None,
        sha: str | None = None,
        base: str | None = None,
        merge_base: str | None = None,
        at: float = -HOUR,
        **fields: Any,
    ) -> Pull:
        """Add a pull request with one commit. The first one added is the scene's target."""
        pull = Pull(number, title, branch or f"feature-{number}", base or self.default_branch, **fields)
        pull.author = fields.get("author") or pull.fork or pull.author
        if not any(commit.branch == pull.base for commit in self.branch_commits):
            self.commit(branch=pull.base)
        pull.commits.append(self._new_commit(sha, title, at, merge_base or self.tip(pull.base), pull.branch))
        self.pulls.append(pull)
        self.target = self.target or f"{self.repository}#{number}"
        return pull

    def merge(self, pull: Pull, at: float, *, squash: bool = True, sha: str | None = None) -> str:
        """Merge a pull request into its base, and return the new commit."""
        title = f"{pull.title} (#{pull.number})" if squash else f"Merge pull request #{pull.number}"
        commit = self.commits[self.commit(title, branch=pull.base, at=at, sha=sha)]
        commit.pull, pull.state = pull, "merged"
        if squash:
            commit.author = pull.author
        else:
            commit.merged_parent = pull.sha
        return commit.sha

    def push(self, pull: Pull, at: float, *, sha: str | None = None, message: str = "Address review") -> str:
        pull.commits.append(self._new_commit(sha, message, at, pull.sha, pull.branch))
        return pull.sha

    def push_and_test(self, pull: Pull, at: float, message: str, *, fixed: Collection[str] = ()) -> str:
        """Push a commit with the same runs and checks as the last. The jobs named in `fixed` now pass."""
        before, sha = pull.sha, self.push(pull, at, message=message)
        for old in [run for run in self.runs if run.sha == before]:
            run = self.run(old.name, sha=sha, event=old.event, path=old.path, at=at)
            run.repeat_jobs_of(old, fixed, longest=self.longest_retry)
        for status in [each for each in self.statuses if each.sha == before]:
            self.status(sha, status.context, status.state, at=at, description=status.description)
        for check in [each for each in self.checks if each.sha == before]:
            self.checks.append(
                replace(check, id=next(self._ids), sha=sha, start=at, end=at + 10, listed=None)
            )
        return sha

    def run(
        self,
        name: str = "CI",
        *,
        sha: str | None = None,
        event: str | None = None,
        at: float | None = None,
        status: str | None = None,
        conclusion: str | None = None,
        end: float | None = None,
        **fields: Any,
    ) -> SimulatedRun:
        """Add a run, by default on the last pull request's last commit.

        Without `at` it is created at -120, or with its commit if that is later, or before its first job.
        Without jobs it is queued for good, unless it has a conclusion.
        """
        sha = sha or (self.pulls[-1].sha if self.pulls else self.tip())
        commit = self.commits.get(sha) or self._new_commit(sha, "Tidy up", -DAY, None, self.default_branch)
        pull = next((pull for pull in reversed(self.pulls) if commit in pull.commits), None)
        event = event or ("pull_request" if pull else "push")
        pull = pull if event in _PULL_EVENTS else None
        path = fields.pop("path", None) or workflow_path(name)
        defaults: dict[str, Any] = {
            "id": next(self._ids),
            "suite_id": next(self._ids),
            "workflow_id": stable_id(path),
            "number": max((run.number for run in self.runs if run.path == path), default=100) + 1,
            "branch": commit.branch,
            "title": pull.title if pull else commit.message,
            "actor": pull.author if pull else commit.author,
            "fork": pull.fork if pull else None,
            "start_is_given": at is not None,
        }
        run = SimulatedRun(self._ids, name=name, path=path, sha=sha, event=event, **{**defaults, **fields})
        start = max(-120, commit.at) if at is None else at
        run.attempts.append(Attempt(run, 1, start, status=status, conclusion=conclusion, end=end))
        self.runs.append(run)
        return run

    def history(
        self, name: str, seconds: Mapping[str, float], *, count: int = 3, **fields: Any
    ) -> list[SimulatedRun]:
        """Add successful runs of past days, whose jobs took about these times. The median is exact."""
        runs = []
        for age in range(count, 0, -1):
            at = -(age + 2) * DAY
            sha = self._new_commit(None, "Earlier work", at, None, self.default_branch).sha
            run = self.run(name, sha=sha, at=at, **{"number": count - age + 1, **fields})
            for job, usual in seconds.items():
                run.job(job, seconds=round(usual * (1, 1.04, 0.97)[(age - 1) % 3]))
            runs.append(run)
        return runs

    def check(
        self, sha: str, name: str, *, start: float | None = None, end: float | None = None, **fields: Any
    ) -> Check:
        """Add a check run that is no job. By default its app is the first word of its name."""
        if start is None:
            start = min(self._soon_after(sha), NEVER if end is None else end)
        fields.setdefault("app", re.split(r"[/ ]", name.lower())[0])
        check = Check(next(self._ids), sha, name, start, start + 10 if end is None else end, **fields)
        self.checks.append(check)
        return check

    def status(
        self, sha: str, context: str, state: str = "success", *, at: float | None = None, **fields: Any
    ) -> Status:
        """Post a commit status. A later one with the same context replaces it."""
        at = self._soon_after(sha) if at is None else at
        status = Status(next(self._ids), sha, context, state, at, **fields)
        self.statuses.append(status)
        return status

    def require(
        self, *contexts: str, branch: str | None = None, app: str | None = None, classic: bool = False
    ) -> None:
        """Make checks required, by a ruleset or by classic branch protection."""
        app_id = stable_id(app) if app else None
        self.required.extend((branch or self.default_branch, name, app_id, classic) for name in contexts)

    def require_workflow(
        self, name: str, *, branch: str | None = None, repository_id: int | None = None
    ) -> None:
        workflow = {"path": workflow_path(name), "repository_id": repository_id or self.id}
        self.rule("workflows", branch=branch, workflows=[workflow])

    def rule(self, kind: str, *, branch: str | None = None, **parameters: Any) -> None:
        """Add a ruleset's rule of any type to a branch."""
        self.other_rules.append((branch or self.default_branch, {"type": kind, "parameters": parameters}))

    def file(self, path: str, content: str | bytes, *, sha: str | None = None) -> None:
        """Add a file to every commit, or with `sha` to that one and its descendants."""
        (self.commits[sha].files if sha else self.files)[path] = content

    def workflow(self, name: str, source: str) -> None:
        self.files[workflow_path(name)] = source

    def _soon_after(self, sha: str) -> float:
        return max(-60, self.commits[sha].at) if sha in self.commits else -60

    def _new_commit(
        self, sha: str | None, message: str, at: float, parent: str | None, branch: str
    ) -> Commit:
        made_up = hashlib.sha256(f"{self.id} {len(self.commits)}".encode()).hexdigest()[:40]
        # A short SHA is completed, so that a scene can choose what the screen shows.
        sha = (sha or "") + made_up[len(sha or "") :]
        commit = self.commits[sha] = Commit(sha, message, at, parent, branch)
        return commit


def workflow_path(name: str) -> str:
    return f".github/workflows/{re.sub(r'[^a-z0-9]+', '-', name.lower()).strip('-') or stable_id(name)}.yml"

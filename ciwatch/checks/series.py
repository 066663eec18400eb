"""Sorts a commit's runs into series, and tells the commit's own from those that merely share it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from ciwatch.model.runs import Run
from ciwatch.model.scope import literal_start, matches
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import State
from ciwatch.model.values import Value

# Runs of these events merely share the commit. An event that is not listed decides, which errs towards red.
_UNRELATED_EVENTS = frozenset(
    """
    branch_protection_rule check_run check_suite delete discussion discussion_comment fork gollum
    image_version issue_comment issues label milestone page_build project project_card project_column
    public repository_dispatch schedule status watch workflow_dispatch workflow_run
    """.split()  # noqa: SIM905
)
# GitHub takes a required check's result from these events alone.
PULL_EVENTS = (
    "pull_request",
    "push",
    "pull_request_target",
    "pull_request_review",
    "deployment",
    "deployment_status",
    "dynamic",
)


_COPILOT_PATHS = (
    "dynamic/agents/copilot-pull-request-reviewer",
    "dynamic/copilot-pull-request-reviewer/",
)
_COPILOT_LOGINS = ("copilot", "copilot-pull-request-reviewer[bot]")


class RunSeries(Value):
    """The runs of one workflow, event and branch: the latest that ran, and the others, latest first."""

    run: Run
    older: tuple[Run, ...]

    @property
    def contributors(self) -> tuple[Run, ...]:
        """The runs whose jobs may decide. For a schedule or a comment, that is only the latest."""
        return (self.run,) if is_unrelated_event(self.run) else (self.run, *self.older)


def series_key(run: Run) -> Hashable:
    # A run that is held for Copilot decides nothing, so it must not replace the one before it.
    return run.workflow_id, run.event, run.branch, run.head_repository, _is_held_for_copilot(run)


def start_order(run: Run) -> tuple[float, int, int]:
    """Return a key that orders runs by their start. A re-run starts an old run anew."""
    return run.started_at or 0, run.number, run.id


def run_series(runs: Iterable[Run]) -> list[RunSeries]:
    grouped: dict[Hashable, list[Run]] = defaultdict(list)
    for run in sorted(runs, key=start_order, reverse=True):
        grouped[series_key(run)].append(run)
    result = []
    for members in grouped.values():
        latest = next((run for run in members if not _skipped_whole(run)), members[0])
        result.append(RunSeries(latest, tuple(run for run in members if run is not latest)))
    return result


def _skipped_whole(run: Run) -> bool:
    if run.state is State.PASSED and run.jobs:
        return all(job.conclusion == "skipped" for job in run.jobs)
    return run.conclusion == "skipped"


def is_unrelated_event(run: Run) -> bool:
    """Return whether the run merely shares the commit, as that of a schedule or a comment does."""
    return run.event in _UNRELATED_EVENTS or _tests_nothing(run)


def _tests_nothing(run: Run) -> bool:
    """Return whether it is an update by Dependabot, a review by Copilot, or held because of that review."""
    is_dependabot_update = run.event == "dynamic" and run.path.startswith("dynamic/dependabot/")
    return is_dependabot_update or is_review_by_copilot(run) or _is_held_for_copilot(run)


def is_review_by_copilot(run: Run) -> bool:
    return run.event == "dynamic" and run.path.startswith(_COPILOT_PATHS)


def _is_held_for_copilot(run: Run) -> bool:
    """Return whether Copilot's review or comment started it, which GitHub leaves waiting for approval."""
    is_about_a_review = run.event in ("pull_request_review", "pull_request_review_comment")
    return is_about_a_review and run.awaits_approval and run.actor.lower() in _COPILOT_LOGINS


def deciding_ids(snapshot: Snapshot, latest: Sequence[Run]) -> set[int]:
    """Return the ids of those of the `latest` runs that bear on the verdict."""
    subject = snapshot.subject
    own = [run for run in latest if subject.run_id or not is_unrelated_event(run)]
    if subject.pull:
        return {run.id for run in own}
    workflows = {run.workflow_id for run in own}
    globs = [glob for glob in snapshot.scope.only if literal_start(glob)]

    def is_asked_for(run: Run) -> bool:
        return run.workflow_id not in workflows and any(matches(glob, run.workflow, "") for glob in globs)

    # A repository may test its branch only on a schedule.
    others = [run for run in latest if is_asked_for(run) or not (own or _tests_nothing(run))]
    return {run.id for run in (*own, *others)}

"""What GitHub sums up from a commit's checks: the rollup, and a pull request's merge state."""

from collections import Counter

from ciwatch.simulator.api import checks
from ciwatch.simulator.api.call import Call, Json
from ciwatch.simulator.scene import Pull, SimulatedJob

_GREEN = {"SUCCESS", "SKIPPED", "NEUTRAL"}
_RED = {"FAILURE", "ERROR", "TIMED_OUT", "CANCELLED", "ACTION_REQUIRED"}
_PULL_EVENTS = ("push", "pull_request", "pull_request_review", "pull_request_target", "dynamic")


def _check_runs(call: Call, sha: str) -> list[tuple[str, str]]:
    """Return the name and state of each check run that GitHub counts for a pull request, oldest first."""
    found = []
    for item in reversed(checks.on_commit(call, sha)):
        run = item.attempt.run if isinstance(item, SimulatedJob) else None
        if run and (run.event not in _PULL_EVENTS or run.path.startswith("dynamic/agents/")):
            continue
        progress = checks.progress(call, item)
        found.append((item.name, (progress["conclusion"] or progress["status"]).upper()))
    return found


def _statuses(call: Call, sha: str) -> list[tuple[str, str]]:
    return [(status.context, status.state.upper()) for status in checks.latest_statuses(call, sha)]


def rollup(call: Call, sha: str) -> Json | None:
    """Return the commit's `statusCheckRollup`, which keeps the failures of superseded runs."""
    counts = {
        "checkRunCountsByState": Counter(state for _, state in _check_runs(call, sha)),
        "statusContextCountsByState": Counter(state for _, state in _statuses(call, sha)),
    }
    states = {state for counter in counts.values() for state in counter}
    if not states:
        return None
    return {
        "state": "FAILURE" if states & _RED else "SUCCESS" if states <= _GREEN else "PENDING",
        "contexts": {
            name: [{"state": state, "count": count} for state, count in sorted(counter.items())]
            for name, counter in counts.items()
        },
    }


def rules_of(call: Call, pull: Pull) -> dict[str, Json]:
    """Return the parameters of each ruleset's rule that applies to the pull request, by its type."""
    rules = (rule for branch, rule in call.scene.other_rules if branch == (pull.stack_base or pull.base))
    return {rule["type"]: rule["parameters"] for rule in rules}


def broken_rule(call: Call, pull: Pull, *, skips_classic_rules: bool = False) -> str | None:
    """Return GitHub's words for a rule that the pull request does not meet. Reviews are a classic rule."""
    scene, sha = call.scene, pull.head_at(call.timeline).sha
    latest = dict([*_check_runs(call, sha), *_statuses(call, sha)])
    for branch, name, _, is_classic in scene.required:
        applies = branch == (pull.stack_base or pull.base) and not (is_classic and skips_classic_rules)
        if applies and latest.get(name) not in _GREEN:
            return f'Required status check "{name}" has not succeeded.'
    by_ruleset = rules_of(call, pull).get("pull_request", {}).get("required_review_thread_resolution")
    if pull.conversations and (by_ruleset or (scene.protects_conversations and not skips_classic_rules)):
        return "All comments must be resolved."
    if skips_classic_rules:
        return None
    if pull.lacks_signatures:
        return "Commits must have verified signatures."
    if pull.review not in (None, "approved"):
        return "At least 1 approving review is required by reviewers with write access."
    return "Head branch is out of date." if pull.behind else None


def merge_state(call: Call, pull: Pull) -> str:
    """Return the pull request's `mergeable_state`, which is the same whatever the token may read."""
    if pull.state != "open" or pull.mergeable is None:
        return "unknown"
    if not pull.mergeable:
        return "dirty"
    if pull.draft or pull.behind:
        return "draft" if pull.draft else "behind"
    if broken_rule(call, pull):
        # An administrator has been told "unstable" while required checks were pending.
        return "unstable" if call.token and call.token.admin else "blocked"
    sha = pull.head_at(call.timeline).sha
    results = [*_check_runs(call, sha), *_statuses(call, sha)]
    return "clean" if all(state in _GREEN for _, state in results) else "unstable"

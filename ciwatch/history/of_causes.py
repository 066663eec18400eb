"""Joins the causes of a watched commit to the history of the branch that has them."""

from ciwatch.blame.reasons import Blame
from ciwatch.history.breakages import Breakage
from ciwatch.history.overview import History
from ciwatch.history.results import is_run_of_branch
from ciwatch.model.fetched import FetchResult, Request
from ciwatch.model.runs import Run
from ciwatch.model.snapshot import Snapshot
from ciwatch.triage.causes import Cause


class BreakagesOf(Request[History]):
    """Where the failures of one run of a branch began."""

    branch: str
    run_id: int


def run_with_cause(cause: Cause, snapshot: Snapshot) -> tuple[BreakagesOf, Run] | None:
    """Return the run of a branch that has this cause, with the request for its history.

    That is the cause's own run, or for a pull request the run of its base that has the same failure.
    """
    subject, run = snapshot.subject, cause.job_views[0].run
    if run is None or not cause.is_failure or subject.tag:
        return None
    if subject.pull is None:
        branch = subject.branch or run.branch
    else:
        on_base = cause.judgement.base_result
        if on_base is None or Blame.BASE not in (cause.blame, *cause.judgement.blames_of_tests):
            return None
        branch, run = subject.pull.base_branch, on_base.run
    return (BreakagesOf(branch, run.id), run) if is_run_of_branch(run, branch) else None


def history_of(cause: Cause, snapshot: Snapshot) -> FetchResult[History] | None:
    """Return the state of the request for the cause's history, if it has one and it has been started."""
    found = run_with_cause(cause, snapshot)
    return snapshot.fetched.get(found[0]) if found else None


def breakages_of(cause: Cause, snapshot: Snapshot) -> list[Breakage]:
    """Return where each of the cause's failures began on the branch, the oldest first."""
    result = history_of(cause, snapshot)
    if result is None or result.value is None:
        return []
    tests = cause.finding.tests.failed
    # The base branch may fail other tests beside the pull request's, and may run them in other shards.
    if snapshot.subject.pull and tests:
        return [each for each in result.value.broken if each.failure.identity in tests]
    names = {each.key.name for each in cause.job_views}
    return [each for each in result.value.broken if each.key.name in names]

"""Is it this pull request's fault? Compares a cause with the same jobs on the base branch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from ciwatch.insight.endings import Kind, ending_in
from ciwatch.insight.findings import Finding, explain_failure
from ciwatch.insight.groups import Cell
from ciwatch.model.details import Details
from ciwatch.model.identity import keyed_like
from ciwatch.model.runs import Job
from ciwatch.model.state import State
from ciwatch.model.topics import ANNOTATIONS, BASE_COMMITS, BASE_RUNS

# How many of a cause's jobs are followed to their logs on the base branch.
JOBS_COMPARED = 3


class OnBase(StrEnum):
    SAME_FAILURE = "same_failure"
    ALSO_FAILS = "also_fails"
    PASSES = "passes"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class BaseEvidence:
    result: OnBase = OnBase.UNKNOWN
    sha: str = ""
    reason: str = ""
    loading: bool = False


def twin_on_base(cell: Cell, details: Details) -> Job | None:
    base = details.found(BASE_RUNS, cell.run.workflow_id) if cell.run else None
    return keyed_like(cell.run, base, cell.key.group).get(cell.key) if base and cell.run else None


def compare_with_base(cells: Sequence[Cell], finding: Finding, details: Details) -> BaseEvidence:
    each = [_compare(cell, finding, details) for cell in cells]
    # One job that passes on base shows that the cause is new, whatever else is wrong there with another.
    ranks = [OnBase.SAME_FAILURE, OnBase.PASSES, OnBase.ALSO_FAILS, OnBase.UNKNOWN]
    best = min(each, key=lambda evidence: ranks.index(evidence.result))
    return replace(best, loading=best.result is not OnBase.SAME_FAILURE and any(one.loading for one in each))


def _compare(cell: Cell, finding: Finding, details: Details) -> BaseEvidence:
    if not cell.run:
        return BaseEvidence(reason="only Actions jobs are compared")
    lookup = details.get(BASE_RUNS, cell.run.workflow_id)
    if not lookup or not lookup.value:
        commits = details.get(BASE_COMMITS, cell.run.sha)
        latest = lookup or commits
        return BaseEvidence(
            reason=latest.reason if latest else "", loading=bool(latest and not latest.reason)
        )
    sha, twin = lookup.value.sha, twin_on_base(cell, details)
    if twin is None:
        return BaseEvidence(sha=sha, reason="it has no such job")
    if twin.state is State.PASSED:
        return BaseEvidence(OnBase.PASSES, sha)
    ending = ending_in(details.get(ANNOTATIONS, twin.id))
    if twin.state is not State.FAILED and not (ending and ending.kind is Kind.TIMEOUT):
        return BaseEvidence(sha=sha, reason=f"the job is {twin.state} there")
    theirs = explain_failure(twin, details)
    # Two timeouts look alike whatever hung, so only an error's own text can match.
    same = (
        finding.kind is Kind.ERROR and finding.signature is not None and finding.signature == theirs.signature
    )
    return BaseEvidence(OnBase.SAME_FAILURE if same else OnBase.ALSO_FAILS, sha, loading=theirs.loading)

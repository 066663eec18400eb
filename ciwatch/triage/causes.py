"""Groups failed and cancelled jobs by what went wrong, most telling first."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from ciwatch.blame.judgement import Judgement, judge
from ciwatch.blame.ruling import Blame, BlameResult
from ciwatch.checks.groups import JobGroup, JobView
from ciwatch.diagnose.endings import EndingKind
from ciwatch.diagnose.finding import Finding
from ciwatch.diagnose.signature import is_gate_text
from ciwatch.model.fetched import NotedDetails
from ciwatch.model.identity import JobKey
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import State
from ciwatch.model.values import Value, field, replace
from ciwatch.triage.findings import explain
from ciwatch.workflow.matrix import describe_pattern, natural_key

_KINDS = list(EndingKind)
_UNREAD = "Failed, with logs that have not been read"
_GATE = "Failed because a job that it needs did not pass"


class Cause(Value):
    finding: Finding
    job_views: tuple[JobView, ...]
    is_gate: bool = False
    pattern: str | None = None
    judgement: Judgement = field(default_factory=Judgement)
    # What the judgement has read, and so what has to be looked up for it.
    evidence: NotedDetails | None = None

    @property
    def blame(self) -> Blame:
        return self.judgement.blame

    @property
    def consequence(self) -> bool:
        """It only follows from another cause."""
        return self.is_gate or self.finding.kind is EndingKind.FAIL_FAST

    @property
    def is_failure(self) -> bool:
        return not self.consequence and self.job_views[0].state is State.FAILED


_Members = list[tuple[JobView, Finding]]
# By a cause's first job: what it was judged from, and the result.
Judged = dict[JobKey, tuple[_Members, NotedDetails, Judgement]]


def find_causes(groups: Sequence[JobGroup], snapshot: Snapshot, judged: Judged) -> tuple[Cause, ...]:
    """`judged` only saves work from one board to the next."""
    fetched = snapshot.fetched
    buckets: dict[Hashable, _Members] = defaultdict(list)
    unexplained: set[JobKey] = set()
    gate_keys: set[JobKey] = set()
    for group in groups:
        findings = [
            (job_view, explain(job_view, fetched))
            for job_view in group.failed_or_cancelled
            if job_view.counts
        ]
        findings.sort(key=lambda each: natural_key(each[0].job.name))
        gates = {job_view.key for job_view, finding in findings if _is_gate(job_view, finding, group)}
        # With nothing else wrong in the run, the gate is all there is to look at.
        gates = gates if len(gates) < len(findings) else set()
        for job_view, finding in _with_unread_cancellations(findings):
            if job_view.key in gates:
                gate_keys.add(job_view.key)
                buckets[_GATE, group.key].append((job_view, replace(finding, headline=_GATE)))
            elif finding.unread:
                buckets[_UNREAD].append((job_view, Finding(EndingKind.ERROR, _UNREAD, unread=True)))
            elif job_view.state is State.CANCELLED:
                scope = group.key if finding.kind is EndingKind.FAIL_FAST else ""
                buckets[finding.headline, scope, job_view.state].append((job_view, finding))
            else:
                buckets[finding.identity or job_view.key].append((job_view, finding))
                if finding.identity is None:
                    unexplained.add(job_view.key)
    by_key = {group.key: group for group in groups}
    # Failures that cannot be read may still line up along an axis.
    shared_patterns = {
        group.key: pattern_of(
            [job_view for job_view in group.failed_or_cancelled if job_view.key in unexplained], group
        )
        for group in groups
    }
    causes = []
    for members in buckets.values():
        finding, job_views = members[0][1], tuple(job_view for job_view, _ in members)
        cause = Cause(finding, job_views, is_gate=job_views[0].key in gate_keys)
        if cause.is_failure:
            group = by_key[job_views[0].key.group]
            pattern = (
                shared_patterns[group.key]
                if job_views[0].key in unexplained
                else pattern_of(job_views, group)
            )
            cause = _judged(replace(cause, pattern=pattern), members, snapshot, judged)
        causes.append(cause)
    return tuple(sorted(causes, key=lambda cause: _rank(cause, causes)))


def _judged(cause: Cause, members: _Members, snapshot: Snapshot, judged: Judged) -> Cause:
    if cause.finding.unread:
        return replace(
            cause, judgement=Judgement(BlameResult(Blame.UNKNOWN, "their logs have not been read"))
        )
    before = judged.get(cause.job_views[0].key)
    if not (before and before[0] == members and before[1].still_hold_in(snapshot.fetched)):
        noted = NotedDetails(snapshot.fetched)
        before = judged[cause.job_views[0].key] = members, noted, judge(members, snapshot.subject.pull, noted)
    _, noted, judgement = before
    return replace(cause, finding=_leading(cause.finding, judgement), judgement=judgement, evidence=noted)


def _leading(finding: Finding, judgement: Judgement) -> Finding:
    """A cause is headed by its worst failure, and by what is new since the job was green."""
    if finding.kind is not EndingKind.ERROR:
        return finding
    if judgement.of_tests:
        return (
            finding.led_by(finding.tests.failed[judgement.worst_test or ""])
            if judgement.is_mixed
            else finding
        )
    better = judgement.comparison.excerpt if judgement.comparison else None
    if (
        better
        and better.signature
        and not judgement.blame.is_excuse
        and finding.excerpt
        and better.lines != finding.excerpt.lines
    ):
        return replace(
            finding, headline=better.headline, lines=better.lines, locations=better.locations, excerpt=better
        )
    return finding


def _rank(cause: Cause, causes: Sequence[Cause]) -> tuple[bool, bool, int, float, int]:
    rank: float = _KINDS.index(cause.finding.kind)
    if cause.is_gate:
        group = cause.job_views[0].key.group
        roots = [
            each
            for each in causes
            if not each.consequence and any(c.key.group == group for c in each.job_views)
        ]
        first = min((_KINDS.index(root.finding.kind) for root in roots), default=0)
        rank = max(first, _KINDS.index(EndingKind.RUNNER)) + 0.5
    # Jobs before other apps' checks, which mostly follow from them.
    is_vague = cause.job_views[0].run is None or cause.finding.unread
    return (
        not cause.is_failure,
        is_vague,
        cause.blame.rank if cause.is_failure else 0,
        rank,
        -len(cause.job_views),
    )


def _is_gate(job_view: JobView, finding: Finding, group: JobGroup) -> bool:
    if job_view.state is not State.FAILED or finding.kind is not EndingKind.ERROR or not job_view.run:
        return False
    says_so = is_gate_text("\n".join(finding.lines) or finding.headline)
    graph = group.graph
    if not graph or job_view.job.name not in graph.keys:
        return says_so
    key, failed_or_cancelled = (
        graph.keys[job_view.job.name],
        {graph.keys.get(other.job.name) for other in group.failed_or_cancelled},
    )
    if says_so:
        upstream = graph.upstream_of(key)
        return bool(upstream) and (
            None in failed_or_cancelled or not failed_or_cancelled.isdisjoint(upstream)
        )
    return not finding.signature and not failed_or_cancelled.isdisjoint(graph.needs(key))


def _with_unread_cancellations(findings: list[tuple[JobView, Finding]]) -> list[tuple[JobView, Finding]]:
    """A newer run cancels the whole run, so one such annotation speaks for the jobs that have none."""
    superseded = next((finding for _, finding in findings if finding.kind is EndingKind.SUPERSEDED), None)
    if superseded is None:
        return findings
    return [
        (job_view, superseded if job_view.state is State.CANCELLED and not job_view.ending else finding)
        for job_view, finding in findings
    ]


def pattern_of(job_views: Sequence[JobView], group: JobGroup) -> str | None:
    if len(job_views) < 2 or any(job_view.key.group != group.key for job_view in job_views):
        return None
    failed = {group.positions[job_view.key] for job_view in job_views}
    for family in group.families:
        members = {member.index for member in family.members}
        if failed <= members:
            states = {index: group.job_views[index].state for index in members - failed}
            passed = {index for index, state in states.items() if state in (State.PASSED, State.FAILED)}
            cancelled = {
                index for index, state in states.items() if state in (State.CANCELLED, State.SKIPPED)
            }
            return describe_pattern(family, failed, passed, cancelled)
    return None

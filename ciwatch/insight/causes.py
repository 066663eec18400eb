"""Groups failed and cancelled jobs by what went wrong, most telling first."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from ciwatch.failures.signature import is_gate_text
from ciwatch.insight.blame.judgement import Judgement, judge
from ciwatch.insight.blame.ruling import Blame, Ruling
from ciwatch.insight.endings import Kind
from ciwatch.insight.findings import Finding, explain
from ciwatch.insight.groups import Cell, Group
from ciwatch.insight.matrix import describe_pattern, natural_key
from ciwatch.model.details import NotedDetails
from ciwatch.model.identity import JobKey
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import State
from ciwatch.model.values import Value, field, replace

_KINDS = list(Kind)
_UNREAD = "Failed, with logs that have not been read"
_GATE = "Failed because a job that it needs did not pass"


class Cause(Value):
    finding: Finding
    cells: tuple[Cell, ...]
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
        return self.is_gate or self.finding.kind is Kind.FAIL_FAST

    @property
    def is_failure(self) -> bool:
        return not self.consequence and self.cells[0].state is State.FAILED


_Members = list[tuple[Cell, Finding]]
# By a cause's first job: what it was judged from, and the result.
Judged = dict[JobKey, tuple[_Members, NotedDetails, Judgement]]


def find_causes(groups: Sequence[Group], snapshot: Snapshot, judged: Judged) -> tuple[Cause, ...]:
    """`judged` only saves work from one board to the next."""
    details = snapshot.details
    buckets: dict[Hashable, _Members] = defaultdict(list)
    unexplained: set[JobKey] = set()
    gate_cells: set[JobKey] = set()
    for group in groups:
        findings = [(cell, explain(cell, details)) for cell in group.troubled if cell.counts]
        findings.sort(key=lambda each: natural_key(each[0].job.name))
        gates = {cell.key for cell, finding in findings if _is_gate(cell, finding, group)}
        # With nothing else wrong in the run, the gate is all there is to look at.
        gates = gates if len(gates) < len(findings) else set()
        for cell, finding in _with_unread_cancellations(findings):
            if cell.key in gates:
                gate_cells.add(cell.key)
                buckets[_GATE, group.key].append((cell, replace(finding, headline=_GATE)))
            elif finding.unread:
                buckets[_UNREAD].append((cell, Finding(Kind.ERROR, _UNREAD, unread=True)))
            elif cell.state is State.CANCELLED:
                scope = group.key if finding.kind is Kind.FAIL_FAST else ""
                buckets[finding.headline, scope, cell.state].append((cell, finding))
            else:
                buckets[finding.identity or cell.key].append((cell, finding))
                if finding.identity is None:
                    unexplained.add(cell.key)
    by_key = {group.key: group for group in groups}
    # Failures that cannot be read may still line up along an axis.
    shared_patterns = {
        group.key: pattern_of([cell for cell in group.troubled if cell.key in unexplained], group)
        for group in groups
    }
    causes = []
    for members in buckets.values():
        finding, cells = members[0][1], tuple(cell for cell, _ in members)
        cause = Cause(finding, cells, is_gate=cells[0].key in gate_cells)
        if cause.is_failure:
            group = by_key[cells[0].key.group]
            pattern = shared_patterns[group.key] if cells[0].key in unexplained else pattern_of(cells, group)
            cause = _judged(replace(cause, pattern=pattern), members, snapshot, judged)
        causes.append(cause)
    return tuple(sorted(causes, key=lambda cause: _rank(cause, causes)))


def _judged(cause: Cause, members: _Members, snapshot: Snapshot, judged: Judged) -> Cause:
    if cause.finding.unread:
        return replace(cause, judgement=Judgement(Ruling(Blame.UNKNOWN, "their logs have not been read")))
    before = judged.get(cause.cells[0].key)
    if not (before and before[0] == members and before[1].still_hold_in(snapshot.details)):
        noted = NotedDetails(snapshot.details)
        before = judged[cause.cells[0].key] = members, noted, judge(members, snapshot.subject.pull, noted)
    _, noted, judgement = before
    return replace(cause, finding=_leading(cause.finding, judgement), judgement=judgement, evidence=noted)


def _leading(finding: Finding, judgement: Judgement) -> Finding:
    """A cause is headed by its worst failure, and by what is new since the job was green."""
    if finding.kind is not Kind.ERROR:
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
        group = cause.cells[0].key.group
        roots = [
            each for each in causes if not each.consequence and any(c.key.group == group for c in each.cells)
        ]
        first = min((_KINDS.index(root.finding.kind) for root in roots), default=0)
        rank = max(first, _KINDS.index(Kind.RUNNER)) + 0.5
    # Jobs before other apps' checks, which mostly follow from them.
    is_vague = cause.cells[0].run is None or cause.finding.unread
    return (
        not cause.is_failure,
        is_vague,
        cause.blame.rank if cause.is_failure else 0,
        rank,
        -len(cause.cells),
    )


def _is_gate(cell: Cell, finding: Finding, group: Group) -> bool:
    if cell.state is not State.FAILED or finding.kind is not Kind.ERROR or not cell.run:
        return False
    says_so = is_gate_text("\n".join(finding.lines) or finding.headline)
    graph = group.graph
    if not graph or cell.job.name not in graph.keys:
        return says_so
    key, troubled = graph.keys[cell.job.name], {graph.keys.get(other.job.name) for other in group.troubled}
    if says_so:
        upstream = graph.upstream_of(key)
        return bool(upstream) and (None in troubled or not troubled.isdisjoint(upstream))
    return not finding.signature and not troubled.isdisjoint(graph.needs(key))


def _with_unread_cancellations(findings: list[tuple[Cell, Finding]]) -> list[tuple[Cell, Finding]]:
    """A newer run cancels the whole run, so one such annotation speaks for the jobs that have none."""
    superseded = next((finding for _, finding in findings if finding.kind is Kind.SUPERSEDED), None)
    if superseded is None:
        return findings
    return [
        (cell, superseded if cell.state is State.CANCELLED and not cell.ending else finding)
        for cell, finding in findings
    ]


def pattern_of(cells: Sequence[Cell], group: Group) -> str | None:
    if len(cells) < 2 or any(cell.key.group != group.key for cell in cells):
        return None
    failed = {group.positions[cell.key] for cell in cells}
    for family in group.families:
        members = {member.index for member in family.members}
        if failed <= members:
            states = {index: group.cells[index].state for index in members - failed}
            passed = {index for index, state in states.items() if state in (State.PASSED, State.FAILED)}
            cancelled = {
                index for index, state in states.items() if state in (State.CANCELLED, State.SKIPPED)
            }
            return describe_pattern(family, failed, passed, cancelled)
    return None

"""Groups failed and cancelled jobs by what went wrong, most telling first."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from ciwatch.failures.signature import is_gate_text
from ciwatch.insight.base import BaseEvidence, compare_with_base
from ciwatch.insight.endings import Kind
from ciwatch.insight.findings import Finding, explain
from ciwatch.insight.groups import Cell, Group
from ciwatch.insight.matrix import describe_pattern, natural_key
from ciwatch.model.details import Details
from ciwatch.model.identity import JobKey
from ciwatch.model.state import State

_KINDS = list(Kind)
_UNREAD = "Failed, with logs that have not been read"
_GATE = "Failed because a job that it needs did not pass"


@dataclass(frozen=True, slots=True)
class Cause:
    finding: Finding
    cells: tuple[Cell, ...]
    is_gate: bool = False
    pattern: str | None = None
    base: BaseEvidence = field(default_factory=BaseEvidence)

    @property
    def consequence(self) -> bool:
        """It only follows from another cause."""
        return self.is_gate or self.finding.kind is Kind.FAIL_FAST

    @property
    def is_failure(self) -> bool:
        return not self.consequence and self.cells[0].state is State.FAILED


def find_causes(groups: Sequence[Group], details: Details) -> tuple[Cause, ...]:
    buckets: dict[Hashable, list[tuple[Cell, Finding]]] = defaultdict(list)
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
                buckets[finding.kind, finding.signature or cell.key].append((cell, finding))
                if finding.signature is None:
                    unexplained.add(cell.key)
    by_key = {group.key: group for group in groups}
    # Failures that cannot be read may still line up along an axis.
    shared_patterns = {
        group.key: _pattern([cell for cell in group.troubled if cell.key in unexplained], group)
        for group in groups
    }
    causes = []
    for members in buckets.values():
        finding, cells = members[0][1], tuple(cell for cell, _ in members)
        cause = Cause(finding, cells, is_gate=cells[0].key in gate_cells)
        if cause.is_failure:
            group = by_key[cells[0].key.group]
            pattern = shared_patterns[group.key] if cells[0].key in unexplained else _pattern(cells, group)
            cause = replace(cause, pattern=pattern, base=compare_with_base(cells, finding, details))
        causes.append(cause)
    return tuple(sorted(causes, key=lambda cause: _rank(cause, causes)))


def _rank(cause: Cause, causes: Sequence[Cause]) -> tuple[float, bool, bool, int]:
    rank: float = _KINDS.index(cause.finding.kind)
    if cause.is_gate:
        group = cause.cells[0].key.group
        roots = [
            each for each in causes if not each.consequence and any(c.key.group == group for c in each.cells)
        ]
        first = min((_KINDS.index(root.finding.kind) for root in roots), default=0)
        rank = max(first, _KINDS.index(Kind.RUNNER)) + 0.5
    # Jobs before other apps' checks, which mostly follow from them.
    return rank, cause.cells[0].run is None, cause.finding.unread, -len(cause.cells)


def _is_gate(cell: Cell, finding: Finding, group: Group) -> bool:
    if cell.state is not State.FAILED or finding.kind is not Kind.ERROR or not cell.run:
        return False
    if is_gate_text("\n".join(finding.lines) or finding.headline):
        return True
    graph = group.graph
    if finding.signature or not graph or cell.job.name not in graph.keys:
        return False
    needs = graph.needs(graph.keys[cell.job.name])
    return any(graph.keys.get(other.job.name) in needs for other in group.troubled)


def _with_unread_cancellations(findings: list[tuple[Cell, Finding]]) -> list[tuple[Cell, Finding]]:
    """A newer run cancels the whole run, so one such annotation speaks for the jobs that have none."""
    superseded = next((finding for _, finding in findings if finding.kind is Kind.SUPERSEDED), None)
    if superseded is None:
        return findings
    return [
        (cell, superseded if cell.state is State.CANCELLED and not cell.ending else finding)
        for cell, finding in findings
    ]


def _pattern(cells: Sequence[Cell], group: Group) -> str | None:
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

"""Sorts a section's visible jobs into tables and flows, whatever the width."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from ciwatch.insight.matrix import Family, infer, name_axes
from ciwatch.model.text import drawable
from ciwatch.present.layout.flow import Flow
from ciwatch.present.layout.section import Section
from ciwatch.present.layout.stacking import stack_alike
from ciwatch.present.layout.table import Table

Block = Table | Flow


@lru_cache(maxsize=128)
def blocks_of(section: Section) -> tuple[Block, ...]:
    """By stage, and within one the loose jobs first."""
    if section.folded:
        return ()
    inference = infer(section.names)
    shown = range(len(section.names)) if section.shown is None else section.shown
    staged: list[tuple[int, Block]] = list(
        _flows(section, [job for job in inference.singles if job in shown])
    )
    matrices = [dict(matrix) for matrix in section.matrices]
    by_stage: defaultdict[int, list[Family]] = defaultdict(list)
    for family in inference.families:
        by_stage[_stage(section, (member.index for member in family.members))].append(family)
    for stage, families in by_stage.items():
        for family in stack_alike([name_axes(family, matrices) for family in families]):
            if members := [member for member in family.members if member.index in shown]:
                staged.append((stage, Table(family, members)))
    blocks: list[Block] = []
    for _, block in sorted(staged, key=lambda entry: entry[0]):
        last = blocks[-1] if blocks else None
        if isinstance(block, Flow) and isinstance(last, Flow) and not block.title and not last.title:
            blocks[-1] = Flow("", last.jobs + block.jobs, last.names + block.names)
        else:
            blocks.append(block)
    return tuple(blocks)


def _stage(section: Section, jobs: Iterable[int]) -> int:
    return min((section.stages[job] for job in jobs if job < len(section.stages)), default=0)


def _flows(section: Section, jobs: list[int]) -> Iterator[tuple[int, Flow]]:
    """Jobs of one reusable workflow have their caller's name said once, as a title."""
    parts = {job: drawable(section.names[job]).partition(" / ") for job in jobs}
    callers = Counter(caller for caller, _, callee in parts.values() if callee)
    loose: defaultdict[int, dict[int, str]] = defaultdict(dict)
    called: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for job, (caller, slash, callee) in parts.items():
        if caller and callee and callers[caller] > 1 and caller.count("(") == caller.count(")"):
            called[caller][job] = callee
        else:
            loose[_stage(section, [job])][job] = caller if caller == callee else caller + slash + callee
    for stage, names in loose.items():
        yield stage, Flow("", tuple(names), tuple(names.values()))
    for caller, names in called.items():
        order = sorted(names, key=lambda job: _stage(section, [job]))
        yield _stage(section, names), Flow(f"{caller} /", tuple(order), tuple(names[job] for job in order))

"""Sorts a section's visible jobs into grids and lists, whatever the width."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ciwatch.grid.flow import Flow
from ciwatch.grid.plan import choose_split
from ciwatch.grid.section import Section
from ciwatch.grid.sheet import Choice
from ciwatch.grid.stacking import stack_alike
from ciwatch.grid.table import Split, Table
from ciwatch.model.text import drawable
from ciwatch.workflow.matrix import Family, infer, natural_key


class Grid(NamedTuple):
    """A family, with the rows and columns that it has at every size. With none, it is a list."""

    table: Table
    split: Split | None


Block = Grid | Flow


def blocks_of(section: Section, crowded: bool, earlier: Sequence[Choice]) -> list[Block]:
    """By stage, and within one the loose jobs first. Grids keep the `earlier` columns while those serve."""
    by_job = {choice.job: choice for choice in earlier}
    return [
        Grid(part, choose_split(part, crowded, _earlier_columns(part, section, by_job)))
        if isinstance(part, Table)
        else part
        for part in _parts_of(section)
    ]


def choices_of(section: Section, blocks: Sequence[Block]) -> tuple[Choice, ...]:
    return tuple(
        Choice(section.names[job.index], job.values, tuple(block.split.chosen))
        for block in blocks
        if isinstance(block, Grid) and block.split
        for job in block.table.members[:1]
    )


def _earlier_columns(table: Table, section: Section, earlier: dict[str, Choice]) -> frozenset[int] | None:
    for member in table.members if earlier else ():
        if choice := earlier.get(section.names[member.index]):
            if len(choice.values) == len(member.values):
                return frozenset(choice.columns)
            values = {choice.values[axis] for axis in choice.columns}
            return frozenset(axis for axis, value in enumerate(member.values) if value in values)
    return None


@lru_cache(maxsize=128)
def _parts_of(section: Section) -> tuple[Table | Flow, ...]:
    if section.folded:
        return ()
    families = infer(section.names).families if section.families is None else section.families
    shown = range(len(section.names)) if section.shown is None else section.shown
    singles = set(shown).difference(member.index for family in families for member in family.members)
    staged: list[tuple[int, Table | Flow]] = list(
        _flows(section, sorted(singles, key=lambda job: (natural_key(section.names[job]), job)))
    )
    by_stage: defaultdict[int, list[Family]] = defaultdict(list)
    for family in families:
        by_stage[_stage(section, (member.index for member in family.members))].append(family)
    for stage, own in by_stage.items():
        for family in stack_alike(own):
            if (visible := family.among(shown)).members:
                staged.append((stage, Table(visible)))
    blocks: list[Table | Flow] = []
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

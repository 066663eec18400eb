"""Sorts a section's visible jobs into grids and lists, whatever the width."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ciwatch.grid.layout import ColumnChoice
from ciwatch.grid.lists import NameList
from ciwatch.grid.section import GridSection
from ciwatch.grid.sizing import choose_split
from ciwatch.grid.stacking import stack_alike
from ciwatch.grid.table import AxisSplit, Table
from ciwatch.model.text import strip_variation_selectors
from ciwatch.workflow.matrix import Family, infer, natural_key


class Grid(NamedTuple):
    """A family's table, and the split into rows and columns that it has at every size.

    Without a split, the family is shown as a list.
    """

    table: Table
    split: AxisSplit | None


Block = Grid | NameList


def blocks_of(section: GridSection, crowded: bool, earlier: Sequence[ColumnChoice]) -> list[Block]:
    """Return the section's grids and lists by stage, with each stage's single jobs first.

    A grid keeps its `earlier` columns unless others have become much better.
    """
    by_job = {choice.job: choice for choice in earlier}
    blocks: list[Block] = []
    for part in _parts_of(section):
        if isinstance(part, Table):
            columns = _earlier_columns(part, section, by_job)
            blocks.append(Grid(part, choose_split(part, crowded, columns)))
        else:
            blocks.append(part)
    return blocks


def choices_of(section: GridSection, blocks: Sequence[Block]) -> tuple[ColumnChoice, ...]:
    """Return the columns of each grid, for the next layout to keep."""
    return tuple(
        ColumnChoice(section.names[job.index], job.values, tuple(block.split.chosen))
        for block in blocks
        if isinstance(block, Grid) and block.split
        for job in block.table.members[:1]
    )


def _earlier_columns(
    table: Table, section: GridSection, earlier: dict[str, ColumnChoice]
) -> frozenset[int] | None:
    for member in table.members if earlier else ():
        if choice := earlier.get(section.names[member.index]):
            if len(choice.values) == len(member.values):
                return frozenset(choice.columns)
            values = {choice.values[axis] for axis in choice.columns}
            return frozenset(axis for axis, value in enumerate(member.values) if value in values)
    return None


@lru_cache(maxsize=128)
def _parts_of(section: GridSection) -> tuple[Table | NameList, ...]:
    """Return the section's tables and lists in order, with adjacent untitled lists joined."""
    if section.folded:
        return ()
    families = infer(section.names).families if section.families is None else section.families
    shown = range(len(section.names)) if section.shown is None else section.shown
    singles = set(shown).difference(member.index for family in families for member in family.members)
    by_name = sorted(singles, key=lambda job: (natural_key(section.names[job]), job))
    staged: list[tuple[int, Table | NameList]] = list(_name_lists(section, by_name))
    by_stage: defaultdict[int, list[Family]] = defaultdict(list)
    for family in families:
        by_stage[_stage(section, (member.index for member in family.members))].append(family)
    for stage, stage_families in by_stage.items():
        for family in stack_alike(stage_families):
            if (visible := family.among(shown)).members:
                staged.append((stage, Table(visible)))
    blocks: list[Table | NameList] = []
    for _, block in sorted(staged, key=lambda entry: entry[0]):
        last = blocks[-1] if blocks else None
        if isinstance(block, NameList) and isinstance(last, NameList) and not block.title and not last.title:
            blocks[-1] = NameList("", last.jobs + block.jobs, last.names + block.names)
        else:
            blocks.append(block)
    return tuple(blocks)


def _stage(section: GridSection, jobs: Iterable[int]) -> int:
    return min((section.stages[job] for job in jobs if job < len(section.stages)), default=0)


def _name_lists(section: GridSection, jobs: list[int]) -> Iterator[tuple[int, NameList]]:
    """Yield the lists of single jobs with their stages. A reusable workflow's caller titles its list."""
    parts = {job: strip_variation_selectors(section.names[job]).partition(" / ") for job in jobs}
    callers = Counter(caller for caller, _, callee in parts.values() if callee)
    untitled: defaultdict[int, dict[int, str]] = defaultdict(dict)
    called: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for job, (caller, slash, callee) in parts.items():
        if caller and callee and callers[caller] > 1 and caller.count("(") == caller.count(")"):
            called[caller][job] = callee
        else:
            untitled[_stage(section, [job])][job] = caller if caller == callee else caller + slash + callee
    for stage, names in untitled.items():
        yield stage, NameList("", tuple(names), tuple(names.values()))
    for caller, names in called.items():
        order = sorted(names, key=lambda job: _stage(section, [job]))
        yield (
            _stage(section, names),
            NameList(f"{caller} /", tuple(order), tuple(names[job] for job in order)),
        )

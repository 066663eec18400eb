"""Draws one section: its heading, then its grids and flows."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct, field

from ciwatch.grid.blocks import Block
from ciwatch.grid.draft import INDENT, Cell, Draft
from ciwatch.grid.flow import Flow, Stops, append_inline, draw_flow
from ciwatch.grid.grid import draw_grid
from ciwatch.grid.labels import cut, width_of
from ciwatch.grid.plan import Plan, choose_plan
from ciwatch.grid.section import Density, Section
from ciwatch.grid.sheet import Label, LabelRole
from ciwatch.grid.table import Table
from ciwatch.model.text import drawable
from ciwatch.model.values import replace

_COUNTS_WIDTH = 22
_COUNTS_COLUMN = 40
_MOST_SHIFT = 12

Shape = Flow | tuple[Table, Plan]


class Panel(Struct):
    """`counts_x` is None when the jobs stand on the heading itself.

    `gaps` says which blocks follow a blank line, at the densities that have them.
    """

    heading: Draft
    title_end: int
    counts_x: int | None
    blocks: list[list[Draft]] = field(default_factory=list)
    gaps: list[bool] = field(default_factory=list)

    def height(self, density: Density) -> int:
        return 1 + sum(map(len, self.blocks)) + (0 if density is Density.TIGHT else sum(self.gaps))


def shape(block: Block, width: int, density: Density) -> Shape:
    """A grid is a list where no two of its columns fit side by side."""
    if isinstance(block, Flow):
        return block
    plan = choose_plan(block.table, block.split, width, density) if block.split else None
    return (block.table, plan) if plan and len(plan.bands) < len(plan.split.columns) else block.table.flow


def draw_panel(section: Section, parts: Sequence[Shape], stops: Stops, density: Density) -> Panel:
    width = stops.width
    title_limit = width - min(_COUNTS_WIDTH, width // 3) - 2
    title = cut(drawable(section.title), title_limit - INDENT)
    fold = Label(1, "▸" if section.folded else "▾", LabelRole.FOLD)
    heading = Draft([fold, Label(INDENT, title, LabelRole.SECTION_TITLE)])
    title_end = INDENT + width_of(title)
    counts_column = min(_COUNTS_COLUMN, title_limit + 2)

    flows = [part for part in parts if isinstance(part, Flow)]
    if not density.duration_width and flows and len(flows) == len(parts):
        for column in (counts_column - 1, 0):
            if line := _on_one_line(heading, title_end, flows, column, width, density):
                return Panel(line, title_end, None)

    panel = Panel(heading, title_end, max(title_end + 2, counts_column))
    for part in parts:
        own_title = part.title if isinstance(part, Flow) else part[0].title
        suffix = f"· {own_title}"
        joins_heading = len(parts) == 1 and title_end + 1 + width_of(suffix) <= title_limit
        if own_title and joins_heading and not density.duration_width:
            heading.labels.append(Label(title_end + 1, suffix, LabelRole.FAMILY_TITLE))
            panel.counts_x = max(title_end + width_of(suffix) + 3, counts_column)
            own_title = ""
        if isinstance(part, Flow):
            lines = draw_flow(part if own_title == part.title else replace(part, title=""), stops, density)
        else:
            lines = draw_grid(*part, own_title, width, density)
        panel.blocks.append(lines)
    panel.gaps = _gaps(panel.blocks, [not isinstance(part, Flow) for part in parts])
    for at, (before, part) in enumerate(pairwise(parts), 1):
        # Even at the tightest, loose jobs must not seem to belong to the title above them.
        if (
            isinstance(part, Flow)
            and isinstance(before, Flow)
            and not part.title
            and panel.blocks[at - 1][0].pinned
        ):
            panel.blocks[at].insert(0, Draft())
            panel.gaps[at] = False
    return panel


def _on_one_line(
    heading: Draft, title_end: int, flows: list[Flow], column: int, width: int, density: Density
) -> Draft | None:
    line = Draft(list(heading.labels))
    x = title_end
    for flow in flows:
        if flow.title:
            text = f"· {flow.title}"
            line.labels.append(Label(x + 1, text, LabelRole.FAMILY_TITLE))
            x += 1 + width_of(text)
        end = append_inline(line, flow, max(x + 1, column), width, density)
        if end is None:
            return None
        x = end
    return line


def align_one_liners(panels: Sequence[Panel], width: int) -> None:
    """Starts the jobs of one-line sections in one column, where they have the room."""
    lines = [panel.heading for panel in panels if panel.counts_x is None]
    starts = [line.cells[0].x for line in lines]
    column = max((x for x in starts if x <= _COUNTS_COLUMN + _MOST_SHIFT), default=0)
    for line, start in zip(lines, starts, strict=True):
        shift = column - start
        if 0 < shift <= width - line.cells[-1].x - line.cells[-1].width:
            line.cells = [Cell(x + shift, size, job, end + shift) for x, size, job, end in line.cells]
            line.labels = [one._replace(x=one.x + shift) if one.x > start else one for one in line.labels]


def _gaps(blocks: list[list[Draft]], is_grid: list[bool]) -> list[bool]:
    """Blank lines set grids apart, and part a list from untitled jobs that would seem to be its own."""
    gaps = [False] if blocks else []
    for at in range(1, len(blocks)):
        untitled = not any(label.role is LabelRole.FAMILY_TITLE for label in blocks[at][0].labels)
        gaps.append(is_grid[at - 1] or is_grid[at] or (untitled and len(blocks[at - 1]) > 1))
    return gaps

"""Draws one section: its heading, then its grids and lists."""

from collections.abc import Sequence

from msgspec import Struct, field

from ciwatch.grid.blocks import Block
from ciwatch.grid.draw import draw_grid
from ciwatch.grid.labels import cut, width_of
from ciwatch.grid.layout import Label, LabelRole
from ciwatch.grid.line_builder import INDENT, CellSpan, LineBuilder
from ciwatch.grid.lists import NameList, TabStops, append_inline, draw_list
from ciwatch.grid.section import Density, GridSection
from ciwatch.grid.sizing import Geometry, choose_geometry
from ciwatch.grid.table import Table
from ciwatch.model.text import strip_variation_selectors
from ciwatch.model.values import replace

# A heading ends in its counts of jobs by state.
_COUNTS_WIDTH = 22
_COUNTS_COLUMN = 40
# How far right of the counts' column the jobs of one-line sections may be aligned.
_MAX_SHIFT = 12

SizedBlock = NameList | tuple[Table, Geometry]


class Panel(Struct):
    """A drawn section: its heading, and the lines of each block.

    `counts_x` is None when the jobs are on the heading itself. `gaps` says which blocks follow a blank
    line, at the densities that have them.
    """

    heading: LineBuilder
    title_end: int
    counts_x: int | None
    blocks: list[list[LineBuilder]] = field(default_factory=list)
    gaps: list[bool] = field(default_factory=list)

    def height(self, density: Density) -> int:
        return 1 + sum(map(len, self.blocks)) + (0 if density is Density.TIGHT else sum(self.gaps))


def size_block(block: Block, width: int, density: Density) -> SizedBlock:
    """Fit a block to the width. A grid becomes a list where no two of its columns fit side by side."""
    if isinstance(block, NameList):
        return block
    geometry = choose_geometry(block.table, block.split, width, density) if block.split else None
    if geometry and len(geometry.bands) < len(geometry.split.columns):
        return block.table, geometry
    return block.table.name_list


def draw_panel(section: GridSection, parts: Sequence[SizedBlock], stops: TabStops, density: Density) -> Panel:
    """Draw a section. Without durations, one that has only lists takes a single line if they fit."""
    width = stops.width
    title_limit = width - min(_COUNTS_WIDTH, width // 3) - 2
    title = cut(strip_variation_selectors(section.title), title_limit - INDENT)
    fold = Label(1, "▸" if section.folded else "▾", LabelRole.FOLD)
    heading = LineBuilder([fold, Label(INDENT, title, LabelRole.SECTION_TITLE)])
    title_end = INDENT + width_of(title)
    counts_column = min(_COUNTS_COLUMN, title_limit + 2)

    name_lists = [part for part in parts if isinstance(part, NameList)]
    if not density.duration_width and name_lists and len(name_lists) == len(parts):
        for column in (counts_column - 1, 0):
            if line := _on_one_line(heading, title_end, name_lists, column, width, density):
                return Panel(line, title_end, None)

    panel = Panel(heading, title_end, max(title_end + 2, counts_column))
    for part in parts:
        block_title = part.title if isinstance(part, NameList) else part[0].title
        suffix = f"· {block_title}"
        joins_heading = len(parts) == 1 and title_end + 1 + width_of(suffix) <= title_limit
        if block_title and joins_heading and not density.duration_width:
            heading.labels.append(Label(title_end + 1, suffix, LabelRole.FAMILY_TITLE))
            panel.counts_x = max(title_end + width_of(suffix) + 3, counts_column)
            block_title = ""
        if isinstance(part, NameList):
            lines = draw_list(part if block_title == part.title else replace(part, title=""), stops, density)
        else:
            lines = draw_grid(*part, block_title, width, density)
        panel.blocks.append(lines)
    _separate_blocks(panel, parts)
    return panel


def _on_one_line(
    heading: LineBuilder,
    title_end: int,
    name_lists: list[NameList],
    column: int,
    width: int,
    density: Density,
) -> LineBuilder | None:
    """Return the heading with the lists appended from `column` on, or None if they do not fit."""
    line = LineBuilder(list(heading.labels))
    x = title_end
    for name_list in name_lists:
        if name_list.title:
            text = f"· {name_list.title}"
            line.labels.append(Label(x + 1, text, LabelRole.FAMILY_TITLE))
            x += 1 + width_of(text)
        end = append_inline(line, name_list, max(x + 1, column), width, density)
        if end is None:
            return None
        x = end
    return line


def align_one_liners(panels: Sequence[Panel], width: int) -> None:
    """Shift the jobs of one-line sections to start in one column, where they have the room."""
    lines = [panel.heading for panel in panels if panel.counts_x is None]
    starts = [line.cells[0].x for line in lines]
    column = max((x for x in starts if x <= _COUNTS_COLUMN + _MAX_SHIFT), default=0)
    for line, start in zip(lines, starts, strict=True):
        shift = column - start
        if 0 < shift <= width - line.cells[-1].x - line.cells[-1].width:
            line.cells = [CellSpan(x + shift, size, job, end + shift) for x, size, job, end in line.cells]
            line.labels = [
                label._replace(x=label.x + shift) if label.x > start else label for label in line.labels
            ]


def _separate_blocks(panel: Panel, parts: Sequence[SizedBlock]) -> None:
    """Put blank lines around grids, and before untitled jobs that would seem to belong to the list above."""
    panel.gaps = [False] * len(parts)
    blank_before = []
    for at in range(1, len(parts)):
        previous, part, above = parts[at - 1], parts[at], panel.blocks[at - 1]
        if not isinstance(previous, NameList) or not isinstance(part, NameList):
            panel.gaps[at] = True
        elif not part.title and above[0].pinned:
            blank_before.append(panel.blocks[at])
        else:
            panel.gaps[at] = not part.title and len(above) > 1
    # Below a title on a line of its own, the blank line is needed even at the density that has no gaps.
    for block in blank_before:
        block.insert(0, LineBuilder())

"""Stacks sections into a layout, at a given density or at the one that suits a height."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from math import ceil

from ciwatch.grid.blocks import Block, Grid, blocks_of, choices_of
from ciwatch.grid.layout import GridCell, GridLayout, GridLine
from ciwatch.grid.line_builder import LineBuilder
from ciwatch.grid.lists import NameList, choose_stops
from ciwatch.grid.panel import Panel, SizedBlock, align_one_liners, draw_panel, size_block
from ciwatch.grid.section import Density, GridSection

_MIN_WIDTH = 20
# When there will be scrolling anyway, durations are worth this many times the lines.
_WORTH_SCROLLING = 1.3
# In a view of so many lines, the durations of a run that is not crowded are worth some scrolling.
_TALL = 40
# With more jobs than this, a usual view has no room for durations.
_CROWDED_JOBS = 100

# Each holds one sequence for every section.
_Blocks = Sequence[Sequence[Block]]
_SizedBlocks = Sequence[Sequence[SizedBlock]]


def lay_out(
    sections: Sequence[GridSection], width: int, density: Density, previous: GridLayout | None = None
) -> GridLayout:
    """Lay the sections out at one density. A width under 20 counts as 20.

    With `previous`, grids keep their rows and columns as jobs come and go.
    """
    return _compose(tuple(sections), max(width, _MIN_WIDTH), density, previous)


def fit(
    sections: Sequence[GridSection], width: int, height: int, previous: GridLayout | None = None
) -> GridLayout:
    """Lay the sections out at the roomiest density that fits the height, or else the best one to scroll."""
    return _compose(tuple(sections), max(width, _MIN_WIDTH), height, previous)


def _compose(
    sections: tuple[GridSection, ...], width: int, goal: Density | int, previous: GridLayout | None
) -> GridLayout:
    request = (sections, width, goal)
    if previous is None:
        return _compose_cached(*request)
    return previous if previous.request == request else _build(sections, width, goal, previous)


@lru_cache(maxsize=4)
def _compose_cached(sections: tuple[GridSection, ...], width: int, goal: Density | int) -> GridLayout:
    return _build(sections, width, goal, None)


def _build(
    sections: tuple[GridSection, ...], width: int, goal: Density | int, previous: GridLayout | None
) -> GridLayout:
    crowded = sum(len(section.names) for section in sections) > _CROWDED_JOBS
    earlier = previous.choices if previous else {}
    blocks = [blocks_of(section, crowded, earlier.get(section.key, ())) for section in sections]
    if isinstance(goal, Density):
        density, panels = goal, _draw(sections, _size_blocks(blocks, width, goal), width, goal)
    else:
        density, panels = _draw_to_fit(sections, blocks, width, goal)
    align_one_liners(panels, width)
    lines: list[GridLine] = []
    for position, (panel, gap) in enumerate(zip(panels, _gaps(panels, density), strict=True)):
        if gap:
            lines.append(GridLine(position - 1))
        _place(panel, position, width, density, lines)
    choices = {
        section.key: choices_of(section, section_blocks)
        for section, section_blocks in zip(sections, blocks, strict=True)
    }
    return GridLayout(tuple(lines), density, width, choices, (sections, width, goal))


def _draw(sections: Sequence[GridSection], sized: _SizedBlocks, width: int, density: Density) -> list[Panel]:
    stops = choose_stops([part for part in chain(*sized) if isinstance(part, NameList)], width, density)
    return [
        draw_panel(section, parts, stops, density) for section, parts in zip(sections, sized, strict=True)
    ]


def _size_blocks(blocks: _Blocks, width: int, density: Density) -> _SizedBlocks:
    return [[size_block(block, width, density) for block in section_blocks] for section_blocks in blocks]


def _draw_to_fit(
    sections: Sequence[GridSection], blocks: _Blocks, width: int, height: int
) -> tuple[Density, list[Panel]]:
    # The two tight densities differ only in their blank lines, so one drawing serves both.
    glyphs = _draw(sections, _size_blocks(blocks, width, Density.GLYPH), width, Density.GLYPH)
    least = _height(glyphs, Density.TIGHT)
    limit = height if least <= height else _WORTH_SCROLLING * least
    if height >= _TALL and sum(len(section.names) for section in sections) <= _CROWDED_JOBS:
        limit = max(limit, _WORTH_SCROLLING * _height(glyphs, Density.GLYPH))
    if with_durations := _draw_with_durations(sections, blocks, width, limit):
        return with_durations
    has_room_for_gaps = _height(glyphs, Density.GLYPH) <= limit
    return Density.GLYPH if has_room_for_gaps else Density.TIGHT, glyphs


def _draw_with_durations(
    sections: Sequence[GridSection], blocks: _Blocks, width: int, max_lines: float
) -> tuple[Density, list[Panel]] | None:
    """Draw at the full density or else the brief one, or return None if even that takes too many lines."""
    if sum(_fewest_lines(section_blocks, width, Density.BRIEF) for section_blocks in blocks) > max_lines:
        return None
    brief = _draw(sections, _size_blocks(blocks, width, Density.BRIEF), width, Density.BRIEF)
    if _height(brief, Density.BRIEF) > max_lines:
        return None
    sized = _size_blocks(blocks, width, Density.FULL)
    pairs = zip(chain(*blocks), chain(*sized), strict=True)
    if any(_is_cramped(block, part, width) for block, part in pairs):
        return Density.BRIEF, brief
    full = _draw(sections, sized, width, Density.FULL)
    return (Density.FULL, full) if _height(full, Density.FULL) <= max_lines else (Density.BRIEF, brief)


def _is_cramped(block: Block, part: SizedBlock, width: int) -> bool:
    """Return whether the full density would cut a name, wrap a grid or turn it into a list."""
    if isinstance(part, NameList):
        return (isinstance(block, Grid) and block.split is not None) or not part.fits(width, Density.FULL)
    _, geometry = part
    return len(geometry.bands) > 1 or any(labels.is_cut for labels in (geometry.header, *geometry.rows))


def _fewest_lines(blocks: Sequence[Block], width: int, density: Density) -> int:
    """Return a lower bound on a section's height, which saves drawing it where it cannot fit."""
    lines = 1
    for block in blocks:
        if isinstance(block, NameList):
            area = sum(min(name_width + density.cell_width + 2, width) for name_width in block.widths)
        else:
            area = len(block.table.members) * density.cell_width
        lines += ceil(area / width)
    return lines


def _gaps(panels: Sequence[Panel], density: Density) -> list[bool]:
    """Return whether a blank line comes before each panel. Sections of one line stay together."""
    spaced = density is not Density.TIGHT
    return [
        spaced and at > 0 and bool(panel.blocks or panels[at - 1].blocks) for at, panel in enumerate(panels)
    ]


def _height(panels: Sequence[Panel], density: Density) -> int:
    return sum(panel.height(density) for panel in panels) + sum(_gaps(panels, density))


def _place(panel: Panel, section: int, width: int, density: Density, lines: list[GridLine]) -> None:
    """Append the panel to `lines`, giving each cell its position and each line its sticky headers."""
    duration_width = density.duration_width

    def cells(builder: LineBuilder) -> tuple[GridCell, ...]:
        y = len(lines)
        return tuple(
            GridCell(x, y, size, section, job, x + 1, duration_x, duration_width)
            for x, size, job, duration_x in builder.cells
        )

    top = len(lines)
    heading = GridCell(0, top, panel.title_end, section, None, 1, panel.title_end, 0)
    counts = (0, 0) if panel.counts_x is None else (panel.counts_x, width - panel.counts_x)
    labels = tuple(panel.heading.labels)
    lines.append(GridLine(section, labels, (heading, *cells(panel.heading)), (), (), *counts))
    for block, gap in zip(panel.blocks, panel.gaps, strict=True):
        if gap and density is not Density.TIGHT:
            lines.append(GridLine(section, sticky=(top,)))
        sticky: tuple[int, ...] = (top,)
        in_header = False
        for builder in block:
            if not builder.cells and not in_header:
                sticky = (top,)
            lines.append(
                GridLine(section, tuple(builder.labels), cells(builder), sticky, tuple(builder.implied))
            )
            in_header = builder.pinned
            if in_header:
                sticky += (len(lines) - 1,)

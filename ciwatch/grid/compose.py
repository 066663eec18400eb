"""Stacks sections into a sheet, at a given density or at the one that suits a height."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, repeat

from ciwatch.grid.blocks import Block, Grid, blocks_of, choices_of
from ciwatch.grid.draft import Draft
from ciwatch.grid.flow import Flow, choose_stops
from ciwatch.grid.panel import Panel, Shape, align_one_liners, draw_panel, shape
from ciwatch.grid.section import Density, Section
from ciwatch.grid.sheet import Line, Sheet, Spot

NARROWEST = 20
# When there will be scrolling anyway, durations are worth this many times the lines.
_WORTH_SCROLLING = 1.3
# With more jobs than this, a usual view has no room for durations.
_CROWD = 100

# By section.
_Blocks = Sequence[Sequence[Block]]
_Shapes = Sequence[Sequence[Shape]]


def lay_out(
    sections: Sequence[Section], width: int, density: Density, previous: Sheet | None = None
) -> Sheet:
    """With `previous`, grids keep their rows and columns as jobs come and go.

    A width under 20 is laid out as 20.
    """
    return _compose(tuple(sections), max(width, NARROWEST), density, previous)


def fit(sections: Sequence[Section], width: int, height: int, previous: Sheet | None = None) -> Sheet:
    """The roomiest density that needs no scrolling, or else the best one to scroll."""
    return _compose(tuple(sections), max(width, NARROWEST), height, previous)


def _compose(sections: tuple[Section, ...], width: int, goal: Density | int, previous: Sheet | None) -> Sheet:
    request = (sections, width, goal)
    if previous is None:
        return _compose_afresh(*request)
    return previous if previous.request == request else _build(sections, width, goal, previous)


@lru_cache(maxsize=4)
def _compose_afresh(sections: tuple[Section, ...], width: int, goal: Density | int) -> Sheet:
    return _build(sections, width, goal, None)


def _build(sections: tuple[Section, ...], width: int, goal: Density | int, previous: Sheet | None) -> Sheet:
    crowded = sum(len(section.names) for section in sections) > _CROWD
    earlier = previous.choices if previous else {}
    blocks = [blocks_of(section, crowded, earlier.get(section.key, ())) for section in sections]
    if isinstance(goal, Density):
        density, panels = goal, _draw(sections, _shapes(blocks, width, goal), width, goal)
    else:
        density, panels = _draw_to_fit(sections, blocks, width, goal)
    align_one_liners(panels, width)
    lines: list[Line] = []
    for position, (panel, gap) in enumerate(zip(panels, _gaps(panels, density), strict=True)):
        if gap:
            lines.append(Line(position - 1))
        _place(panel, position, width, density, lines)
    choices = {section.key: choices_of(section, own) for section, own in zip(sections, blocks, strict=True)}
    return Sheet(tuple(lines), density, width, choices, (sections, width, goal))


def _draw(sections: Sequence[Section], shapes: _Shapes, width: int, density: Density) -> list[Panel]:
    stops = choose_stops([part for part in chain(*shapes) if isinstance(part, Flow)], width, density)
    return [draw_panel(section, own, stops, density) for section, own in zip(sections, shapes, strict=True)]


def _shapes(blocks: _Blocks, width: int, density: Density) -> _Shapes:
    return [[shape(block, width, density) for block in own] for own in blocks]


def _draw_to_fit(
    sections: Sequence[Section], blocks: _Blocks, width: int, height: int
) -> tuple[Density, list[Panel]]:
    # The two tight densities differ only in their blank lines, so one drawing serves both.
    glyphs = _draw(sections, _shapes(blocks, width, Density.GLYPH), width, Density.GLYPH)
    least = _height(glyphs, Density.TIGHT)
    limit = height if least <= height else _WORTH_SCROLLING * least
    if sum(_fewest_lines(own, width, Density.BRIEF) for own in blocks) <= limit:
        brief = _draw(sections, _shapes(blocks, width, Density.BRIEF), width, Density.BRIEF)
        if _height(brief, Density.BRIEF) <= limit:
            shapes = _shapes(blocks, width, Density.FULL)
            if not any(map(_is_cramped, chain(*blocks), chain(*shapes), repeat(width))):
                full = _draw(sections, shapes, width, Density.FULL)
                if _height(full, Density.FULL) <= limit:
                    return Density.FULL, full
            return Density.BRIEF, brief
    return Density.GLYPH if _height(glyphs, Density.GLYPH) <= limit else Density.TIGHT, glyphs


def _is_cramped(block: Block, part: Shape, width: int) -> bool:
    """Seconds are not worth a cut name, or a grid in pieces."""
    if isinstance(part, Flow):
        return (isinstance(block, Grid) and block.split is not None) or not part.fits(width, Density.FULL)
    _, plan = part
    return len(plan.bands) > 1 or any(wording.is_cut for wording in (plan.header, *plan.rows))


def _fewest_lines(blocks: Sequence[Block], width: int, density: Density) -> int:
    """A bound that spares drawing a section at a density that cannot fit."""
    lines = 1
    for block in blocks:
        if isinstance(block, Flow):
            area = sum(min(own + density.cell_width + 2, width) for own in block.widths)
        else:
            area = len(block.table.members) * density.cell_width
        lines += -(-area // width)
    return lines


def _gaps(panels: Sequence[Panel], density: Density) -> list[bool]:
    """Whether a blank line comes before each panel. Sections of one line stay together."""
    spaced = density is not Density.TIGHT
    return [
        spaced and at > 0 and bool(panel.blocks or panels[at - 1].blocks) for at, panel in enumerate(panels)
    ]


def _height(panels: Sequence[Panel], density: Density) -> int:
    return sum(panel.height(density) for panel in panels) + sum(_gaps(panels, density))


def _place(panel: Panel, section: int, width: int, density: Density, lines: list[Line]) -> None:
    duration_width = density.duration_width

    def spots(draft: Draft) -> tuple[Spot, ...]:
        y = len(lines)
        return tuple(
            Spot(x, y, size, section, job, x + 1, duration_x, duration_width)
            for x, size, job, duration_x in draft.cells
        )

    top = len(lines)
    own = Spot(0, top, panel.title_end, section, None, 1, panel.title_end, 0)
    counts = (0, 0) if panel.counts_x is None else (panel.counts_x, width - panel.counts_x)
    lines.append(Line(section, tuple(panel.heading.labels), (own, *spots(panel.heading)), (), (), *counts))
    for block, gap in zip(panel.blocks, panel.gaps, strict=True):
        if gap and density is not Density.TIGHT:
            lines.append(Line(section, sticky=(top,)))
        sticky: tuple[int, ...] = (top,)
        in_header = False
        for draft in block:
            if not draft.cells and not in_header:
                sticky = (top,)
            lines.append(Line(section, tuple(draft.labels), spots(draft), sticky, tuple(draft.implied)))
            in_header = draft.pinned
            if in_header:
                sticky += (len(lines) - 1,)

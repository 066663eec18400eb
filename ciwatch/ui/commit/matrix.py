"""Every workflow's jobs as grids."""

from textual import events
from textual.geometry import Size

from ciwatch.checks.groups import JobGroup
from ciwatch.grid import Density, GridCell, GridLayout, GridSection, fit, lay_out
from ciwatch.model.identity import JobKey
from ciwatch.model.state import GREEN
from ciwatch.ui.commit.state import ViewState, heading_of
from ciwatch.ui.lines import wrap
from ciwatch.ui.widgets.canvas import BLANK, Canvas, Changed, Painted
from ciwatch.wording.grid import paint, section_of
from ciwatch.wording.marks import Span

_DENSITIES = (None, Density.FULL, Density.BRIEF, Density.GLYPH)
# Seconds. Time alone changes a glyph only when a job becomes late.
_GLYPHS_LAST = 10


class MatrixView(Canvas):
    """The view that draws the grids and moves the cursor through them."""

    def __init__(self, state: ViewState) -> None:
        super().__init__(classes="view")
        self.state = state
        self.density: Density | None = None
        self._groups: list[JobGroup] = []
        self._grid: GridLayout | None = None
        self._cursor_cell: GridCell | None = None
        self._column: int | None = None
        self._was_loaded = self._shows_durations = False
        self._painted: dict[tuple[int, bool, int | None], list[Span]] = {}
        self._painted_for: object = None

    @property
    def _space(self) -> Size:
        return self.max_size if self.max_size and self.max_size.height > 0 else self.room

    @property
    def wanted_width(self) -> int | None:
        return self._grid.used_width if self._grid else None

    def on_resize(self) -> None:
        self.rebuild()
        self._scroll_to_cursor()
        self.post_message(Changed())

    on_show = on_resize

    def rebuild(self) -> None:
        state = self.state
        if not self._space.width:
            return
        before, self._painted = self._cursor_cell, {}
        was_in_view = before is None or self._is_in_view(before)
        self._grid = self._lay_out(state) if state.touched else self._lay_out_folding(state)
        self._shows_durations = any(cell.duration_width for cell in self._grid.cells)
        self.set_length(len(self._grid.lines))
        self._cursor_cell = self._find_cursor(state, self._grid)
        if not state.touched and self._cursor_cell != before:
            # Where the cursor was while the causes came in must not decide what is in view.
            self.reveal(0, 0)
        # A spot that has not moved may still have come under a new header.
        if (
            was_in_view
            and self._cursor_cell
            and (self._cursor_cell != before or not self._is_in_view(self._cursor_cell))
        ):
            self._scroll_to_cursor()
        self.repaint()

    def _sections(self, state: ViewState) -> list[GridSection]:
        self._groups, sections = [], []
        for group in state.groups:
            shown = None
            if state.is_filtered:
                shown = frozenset(index for index, each in enumerate(group.job_views) if state.admits(each))
            if shown is None or shown:
                self._groups.append(group)
                # A filter's matches are what the user wants to see, folded or not.
                sections.append(
                    section_of(group, shown, folded=group.key in state.folded and not state.words)
                )
        return sections

    def _lay_out(self, state: ViewState) -> GridLayout:
        sections, (width, height) = self._sections(state), self._space
        # A half-loaded list must not settle the columns for good.
        previous = self._grid if self._was_loaded else None
        self._was_loaded = bool(state.board.snapshot.polls)
        if self.density:
            return lay_out(sections, width, self.density, previous)
        return fit(sections, width, height, previous)

    def _lay_out_folding(self, state: ViewState) -> GridLayout:
        """Lay the grids out, folding green workflows only where even the tightest cells would not fit."""
        green = {
            group.key
            for group in state.groups
            if group.job_views
            and (not group.deciding or all(each.state in GREEN for each in group.job_views))
        }
        green -= {state.cursor.group} if state.cursor and state.board.snapshot.subject.job_id else set()
        state.folded = set()
        could_fold = 0 < len(green) < len(state.groups)
        if could_fold and len(fit(self._sections(state), *self._space).lines) > self._space.height:
            state.folded = green
        return self._lay_out(state)

    def _find_cursor(self, state: ViewState, grid: GridLayout) -> GridCell | None:
        if not grid.cells:
            return None
        key = state.cursor
        for section, group in enumerate(self._groups):
            if key and group.key == key.group:
                cell = grid.cell(section, group.positions.get(key))
                if cell or key not in group.positions or group.key in state.folded:
                    return cell or grid.cell(section, None)
        # A job that is merely not listed yet is waited for.
        if key and not state.is_filtered:
            return None
        if key and self._cursor_cell and not state.words:
            cell = grid.near(self._cursor_cell.y, self._cursor_cell.x)
        else:
            cell = next((each for each in grid.cells if each.index is not None), grid.cells[0])
        # Narrowing leaves the key as it is, so that widening again finds the cursor where it was.
        if key is None or state.words:
            state.cursor = self._key_of(cell)
        return cell

    def _key_of(self, cell: GridCell) -> JobKey:
        group = self._groups[cell.section]
        return heading_of(group.key) if cell.index is None else group.job_views[cell.index].key

    @property
    def cursor(self) -> JobKey | None:
        """Return where the cursor is drawn: its job, or the heading while that is folded or not listed."""
        if self._cursor_cell:
            return self._key_of(self._cursor_cell)
        return None if self._grid else self.state.cursor

    def reading_order(self) -> dict[JobKey, int]:
        return {self._key_of(cell): at for at, cell in enumerate(self._grid.cells)} if self._grid else {}

    def reveal_cursor(self) -> None:
        """Scroll to the cursor after a jump, and forget the column that it kept to."""
        self._column = None
        self._scroll_to_cursor()

    def move(self, dx: int, dy: int) -> None:
        grid, cell = self._grid, self._cursor_cell
        self.state.has_moved_cursor = True
        if not grid or not grid.cells:
            return
        if cell is None:
            self._put_cursor_on(grid.cells[0])
            return
        column = cell.x if self._column is None else self._column
        if abs(dy) >= len(grid.lines):
            cell = grid.cells[0 if dy < 0 else -1]
        else:
            cell = grid.near(cell.y + dy, column) if abs(dy) > 1 else grid.move(cell, dx, dy, column)
        self._put_cursor_on(cell)
        self._column = cell.x if dx else column

    def _put_cursor_on(self, cell: GridCell) -> None:
        self._cursor_cell, self._column, self.state.cursor = cell, None, self._key_of(cell)
        self._scroll_to_cursor()

    def cycle_density(self) -> str:
        self.density = _DENSITIES[(_DENSITIES.index(self.density) + 1) % len(_DENSITIES)]
        self.rebuild()
        self._scroll_to_cursor()
        return self.density.value if self.density else "automatic"

    def _is_in_view(self, cell: GridCell) -> bool:
        y = cell.y - self.scroll_offset.y
        return 0 <= y < self.room.height and self._line_at(y)[0] == cell.y

    def _scroll_to_cursor(self) -> None:
        # Before its first layout the view has no height, and any line would seem out of sight.
        if self._grid and self._cursor_cell and self.room.height:
            y = self._cursor_cell.y
            self.reveal(y - len(self._pins_for(y)), y + (self.room.height > 6))

    def _pins_for(self, y: int) -> tuple[int, ...]:
        lines = self._grid.lines if self._grid else ()
        room = self.room.height // 2
        return lines[y].sticky[-room:] if y < len(lines) and room else ()

    def _line_at(self, y: int) -> tuple[int, bool]:
        """Return the grid's line at row `y`, and whether it is the first below the pinned headers."""
        top = self.scroll_offset.y
        if not top:
            return y, False
        covered = 0
        while len(self._pins_for(top + covered)) > covered:
            covered += 1
        if y >= covered:
            return top + y, y == covered
        pins = self._pins_for(top + covered)
        return (pins if len(pins) == covered else self._pins_for(top + covered - 1))[y], False

    def painted(self, y: int) -> Painted:
        state, grid = self.state, self._grid
        if grid is None:
            return BLANK
        if not grid.lines:
            lines = ["", *wrap(_why_empty(state), self.room.width - 4)]
            return ([(f"  {lines[y]}", "muted")], "") if y < len(lines) else BLANK
        at, is_first = self._line_at(y)
        if at >= len(grid.lines):
            return BLANK
        moment = state.now if self._shows_durations else state.now // _GLYPHS_LAST
        if self._painted_for != (moment, state.marked):
            self._painted_for, self._painted = (moment, state.marked), {}
        # A key changes two lines at most, and painting them all would be a third of its time.
        key = at, is_first, self._cursor_cell.x if self._cursor_cell and self._cursor_cell.y == at else None
        if key not in self._painted:
            line, fetched = grid.lines[at], state.board.fetched
            self._painted[key] = paint(
                line, self._groups, fetched, state.now, self._emphasis, first_in_view=is_first
            )
        return self._painted[key], ""

    def _emphasis(self, cell: GridCell) -> str:
        if cell is self._cursor_cell:
            return "cursor"
        return "marked" if self.state.marked and self._key_of(cell) in self.state.marked else ""

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        cell = self._grid.cell_at(offset.x, self._line_at(offset.y)[0]) if self._grid and offset else None
        if cell:
            self.state.has_moved_cursor = True
            self._put_cursor_on(cell)
            self.picked(event)


def _why_empty(state: ViewState) -> str:
    snapshot = state.board.snapshot
    if state.groups:
        return "No job matches. Press esc to see them all."
    if not snapshot.polls:
        return "Loading…"
    if snapshot.failing:
        return "Nothing could be read yet. ciwatch keeps trying; press r to try now."
    return "No runs or checks on this commit yet. They will appear here as GitHub lists them."

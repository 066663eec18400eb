"""The base class of tabs."""

from collections.abc import Hashable, Iterable
from typing import Any

from textual import getters
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.geometry import Size
from textual.widget import Widget

from ciwatch.ui import keys
from ciwatch.ui.base_app import BaseApp
from ciwatch.ui.filtering import TextFilter
from ciwatch.ui.screens.pane_layout import PaneLayout, plan_layout
from ciwatch.ui.widgets.canvas import Canvas, Changed
from ciwatch.ui.widgets.detail import DetailPane
from ciwatch.ui.widgets.rows import Row, RowsView

_USUAL_PINNED_ROWS = 2


class TabBody(Container):
    """A view, and a detail pane that follows its cursor.

    A subclass sets `view` to a widget of the CSS class "view", and implements `describe` and `hints`.
    """

    BINDINGS = [keys.SWITCH_PANE, keys.ZOOM]
    app = getters.app(BaseApp)
    view: Canvas
    side_by_side_from = 104

    def __init__(self, title: str, text_filter: TextFilter | None = None) -> None:
        super().__init__(id=title.lower())
        self.title = title
        self.text_filter = text_filter or TextFilter()
        self.detail: DetailPane[Any] = DetailPane(self.describe)
        # A short list above both panes.
        self.pinned: RowsView[Any] | None = None
        self.is_zoomed = False
        # The lines that the screen's notices have taken from this tab.
        self.lines_of_notices = 0
        self._panes = Container(classes="panes")
        self._arranged: Hashable = None

    def compose(self) -> ComposeResult:
        self.view.border_title = self.title
        if self.pinned:
            self.pinned.display = False
            yield self.pinned
        with self._panes:
            yield from (self.view, self.detail)

    @property
    def cursor(self) -> Hashable:
        """Return the key of what the detail pane is about."""
        return self.view.cursor

    def count(self) -> int:
        """Return the number to show beside the tab's title, or 0 for none."""
        return 0

    def pinned_rows(self) -> int:
        """Return how many rows the pinned list has to show."""
        return 0

    def describe(self, width: int) -> Iterable[Row[Any]]:
        """Return the detail pane's rows."""
        raise NotImplementedError

    def hints(self) -> list[Binding]:
        """Return the keys that can act on what is under the cursor, most useful first."""
        raise NotImplementedError

    @property
    def filter_text(self) -> str:
        return f"/{self.text_filter.words}" if self.text_filter.words else ""

    def clear_filter(self) -> None:
        self.text_filter.words = ""

    def step_back(self) -> bool:
        """Undo the zoom, the move to the detail pane or the filter. Return False if there is none."""
        if self.is_zoomed or self.detail.shows_cursor:
            self.is_zoomed = False
            self.take_focus()
        elif self.filter_text:
            self.clear_filter()
        else:
            return False
        self.changed()
        return True

    def redraw(self) -> None:
        self._rebuild()
        self.detail.show(self.cursor)

    def _rebuild(self) -> None:
        """Lay the view out for the most room that it may have, and then give it what it has used."""
        # Before its first layout, the tab has the screen less the header and the bars.
        room = self.size or self.app.size - (0, 4)
        # The usual pinned rows and no notices are assumed, or each one would lay the view out anew.
        usual = self._plan(
            room + Size(0, self.lines_of_notices if self.size else 0),
            _USUAL_PINNED_ROWS if self.pinned else 0,
        )
        # The title and the scroll bar take a line and a column.
        self.view.max_size = (usual.view if usual.view.height else room) - (1, 1)
        self.view.rebuild()
        is_stacked = usual.cramps_the_detail(room, self.view.wanted_width, self.view.length)
        layout = self._plan(room, self.pinned_rows(), is_stacked=is_stacked)
        self._apply_layout(layout, layout.view_for(self.view.wanted_width, self.view.length))
        if self.pinned:
            self.pinned.rebuild()

    def _plan(self, room: Size, pinned_rows: int, *, is_stacked: bool = False) -> PaneLayout:
        side_by_side = room.width >= self.side_by_side_from and not is_stacked
        return plan_layout(room, pinned_rows, side_by_side=side_by_side, zoomed=self.is_zoomed)

    def _apply_layout(self, layout: PaneLayout, view: Size) -> None:
        in_detail = self.detail.shows_cursor
        arrangement = (layout, view, in_detail and not layout.has_room_for_both)
        if arrangement == self._arranged:
            return
        self._arranged = arrangement
        self._panes.display = bool(view.height)
        self._panes.set_class(layout.is_side_by_side, "side-by-side")
        self.view.styles.width, self.view.styles.height = view
        self.view.display = layout.has_room_for_both or not in_detail
        self.detail.display = layout.has_room_for_both or in_detail
        if self.pinned:
            self.pinned.display, self.pinned.styles.height = bool(layout.pinned_rows), layout.pinned_rows
        if self.screen.focused in (self.view, self.detail, self.pinned):
            self.take_focus(self.screen.focused)

    def take_focus(self, pane: Widget | None = None) -> None:
        """Focus the given pane if it is shown, or else the first that is."""
        # In a terminal with room for no pane, the view keeps the focus for when there is.
        shown = self._shown_panes or [self.view]
        self.screen.set_focus(pane if pane in shown else shown[0], scroll_visible=False)

    @property
    def _shown_panes(self) -> list[Widget]:
        panes: list[Widget] = [self.view, self.detail] if self._panes.display else []
        return [*panes, self.pinned] if self.pinned and self.pinned.display else panes

    def on_mount(self) -> None:
        self._rebuild()

    def on_resize(self) -> None:
        self.changed()

    def tick(self) -> None:
        """Repaint when only the time has changed."""
        self.view.repaint()
        self.detail.show(self.cursor)

    def changed(self) -> None:
        """Rebuild after an action that alters what the view shows."""
        self._rebuild()
        self.post_message(Changed())

    def on_changed(self) -> None:
        if self.pinned and self.screen.focused is self.pinned:
            self.view.rebuild()
        elif self.pinned:
            self.pinned.repaint()
        # Repainting the view here makes its cursor and the detail pane change in the same frame.
        self.view.repaint()
        self.detail.show(self.cursor)

    def on_descendant_focus(self) -> None:
        self.detail.reveal_cursor()
        self.changed()

    def action_switch_pane(self) -> None:
        self.detail.cursor = next(iter(self.detail.reading_order()), None)
        panes, focused = self._shown_panes, self.screen.focused
        self.take_focus(panes[(panes.index(focused) + 1) % len(panes)] if focused in panes else None)

    def action_zoom(self) -> None:
        self.is_zoomed = not self.is_zoomed
        self.changed()

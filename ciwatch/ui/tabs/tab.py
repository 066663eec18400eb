"""What all tabs have: a view, and the detail pane that follows its cursor."""

from collections.abc import Hashable, Iterable

from textual import getters
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.geometry import Size
from textual.timer import Timer
from textual.widget import Widget

from ciwatch.fetch.interest import Subscription
from ciwatch.ui import keys
from ciwatch.ui.base_app import BaseApp
from ciwatch.ui.selection import Selection
from ciwatch.ui.state import ViewState
from ciwatch.ui.tabs.split import Split, split
from ciwatch.ui.widgets.canvas import Canvas, Changed
from ciwatch.ui.widgets.causes import PinnedCauses
from ciwatch.ui.widgets.detail import DetailPane
from ciwatch.ui.widgets.rows import Row
from ciwatch.watch.watch import Watch

# A cursor that is passing over a job should not cost a request.
_CURSOR_REST = 0.12
_USUAL_CAUSES = 2


class TabPage(Container):
    BINDINGS = [keys.SWITCH_PANE, keys.ZOOM]
    app = getters.app(BaseApp)
    view: Canvas
    side_by_side_from = 104

    def __init__(self, watch: Watch, state: ViewState) -> None:
        super().__init__()
        self.watched = watch
        self.state = state
        self.detail = DetailPane(self.describe)
        self.resting: Timer | None = None
        self.pinned: PinnedCauses | None = None
        self.is_zoomed = False
        self._panes = Container(classes="panes")
        self._arranged: Hashable = None

    def compose(self) -> ComposeResult:
        self.view.border_title = (self.id or "").title()
        if self.pinned:
            self.pinned.display = False
            yield self.pinned
        with self._panes:
            yield from (self.view, self.detail)

    @property
    def cursor(self) -> Hashable:
        raise NotImplementedError

    @property
    def selection(self) -> Selection:
        raise NotImplementedError

    def describe(self, width: int) -> Iterable[Row[Selection]]:
        """The detail pane's rows."""
        raise NotImplementedError

    def subscription(self) -> Subscription:
        raise NotImplementedError

    def hints(self) -> list[Binding]:
        """The keys that can act on what is under the cursor, most useful first."""
        raise NotImplementedError

    @property
    def filter_text(self) -> str:
        return f"/{self.state.words}" if self.state.words else ""

    def clear_filter(self) -> None:
        self.state.words = ""

    def step_back(self) -> bool:
        """Undoes the zoom, the move to the detail pane or the filter. False if there is none."""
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
        """The view is laid out for the most that it may have, and is then given what it has used."""
        # Before its first layout, the tab has the screen less the header and the bars.
        room = self.size or self.app.size - (0, 4)
        causes = len(self.pinned.causes) if self.pinned else 0
        # The grid must not be laid out anew with each cause that comes. Its title and scroll bar come off.
        usual = self._split(room, _USUAL_CAUSES if self.pinned else 0)
        self.view.rate_limit = (usual.view if usual.view.height else room) - (1, 1)
        self.view.rebuild()
        is_stacked = usual.cramps_the_detail(room, self.view.wanted_width, self.view.length)
        shares = self._split(room, causes, is_stacked=is_stacked)
        if self.pinned:
            self.pinned.rebuild()
        self._arrange(shares, shares.view_for(self.view.wanted_width, self.view.length))

    def _split(self, room: Size, causes: int, *, is_stacked: bool = False) -> Split:
        side_by_side = room.width >= self.side_by_side_from and not is_stacked
        return split(room, causes, side_by_side=side_by_side, zoomed=self.is_zoomed)

    def _arrange(self, shares: Split, view: Size) -> None:
        in_detail = self.detail.shows_cursor
        arrangement = (shares, view, in_detail and not shares.has_room_for_both)
        if arrangement == self._arranged:
            return
        self._arranged = arrangement
        self._panes.display = bool(view.height)
        self._panes.set_class(shares.is_side_by_side, "side-by-side")
        self.view.styles.width, self.view.styles.height = view
        self.view.display = shares.has_room_for_both or not in_detail
        self.detail.display = shares.has_room_for_both or in_detail
        if self.pinned:
            self.pinned.display, self.pinned.styles.height = bool(shares.causes), shares.causes
        if self.screen.focused in (self.view, self.detail, self.pinned):
            self.take_focus(self.screen.focused)

    def take_focus(self, pane: Widget | None = None) -> None:
        """The view has it, unless another pane is named or is all that is shown."""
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
        """Only time has passed."""
        self.view.repaint()
        self.detail.show(self.cursor)

    def changed(self) -> None:
        """After an action that alters what the view shows."""
        self._rebuild()
        self.post_message(Changed())

    def on_changed(self) -> None:
        if self.pinned and self.screen.focused is self.pinned:
            self.view.rebuild()
        elif self.pinned:
            self.pinned.repaint()
        # Here, so that the grid's cursor and the detail pane change in one frame and not in two.
        self.view.repaint()
        self.detail.show(self.cursor)
        if self.resting:
            self.resting.stop()
        self.resting = self.set_timer(_CURSOR_REST, self.tell_interest)

    def tell_interest(self) -> None:
        self.resting = None
        if self.display:
            self.watched.want(self.screen, self.subscription())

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

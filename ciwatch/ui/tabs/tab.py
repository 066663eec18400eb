"""What all tabs have: a view, and the detail pane that follows its cursor."""

from collections.abc import Hashable, Iterable

from textual import getters
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.timer import Timer

from ciwatch.lookups.interest import Interest
from ciwatch.ui import keys
from ciwatch.ui.base_app import BaseApp
from ciwatch.ui.selection import Selection
from ciwatch.ui.state import ViewState
from ciwatch.ui.widgets.canvas import Canvas, Changed
from ciwatch.ui.widgets.detail import DetailPane
from ciwatch.ui.widgets.rows import Row
from ciwatch.watch.watch import Watch

# A cursor that is passing over a job should not cost a request.
_CURSOR_REST = 0.12


class TabPage(Container):
    BINDINGS = [keys.SWITCH_PANE]
    app = getters.app(BaseApp)
    view: Canvas

    def __init__(self, watch: Watch, state: ViewState) -> None:
        super().__init__()
        self.watched = watch
        self.state = state
        self.detail = DetailPane(self.describe)
        self.resting: Timer | None = None

    def compose(self) -> ComposeResult:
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

    def interest(self) -> Interest:
        raise NotImplementedError

    def hints(self) -> list[Binding]:
        """The keys that can act on what is under the cursor, most useful first."""
        raise NotImplementedError

    def redraw(self) -> None:
        self.view.rebuild()
        self.detail.show(self.cursor)

    def tick(self) -> None:
        """Only time has passed."""
        self.view.repaint()
        self.detail.show(self.cursor)

    def changed(self) -> None:
        """After an action that alters what the view shows."""
        self.view.rebuild()
        self.post_message(Changed())

    def on_changed(self) -> None:
        self.detail.show(self.cursor)
        if self.resting:
            self.resting.stop()
        self.resting = self.set_timer(_CURSOR_REST, self.tell_interest)

    def tell_interest(self) -> None:
        self.resting = None
        if self.display:
            self.watched.want(self.screen, self.interest())

    def on_descendant_focus(self) -> None:
        self.detail.reveal_cursor()
        self.post_message(Changed())

    def action_switch_pane(self) -> None:
        self.detail.cursor = next(iter(self.detail.reading_order()), None)
        self.screen.set_focus(self.view if self.detail.shows_cursor else self.detail)

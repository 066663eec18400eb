"""The main screen: the header, four tabs and the detail pane, kept in step with the board."""

from collections.abc import Iterable
from dataclasses import replace

from textual.app import ComposeResult
from textual.containers import Container
from textual.geometry import Size
from textual.message import Message
from textual.timer import Timer

from ciwatch.enrich.planner import SCREEN
from ciwatch.insight.annotations import Merged
from ciwatch.insight.board import Board
from ciwatch.insight.causes import Cause
from ciwatch.model.errors import UsageError
from ciwatch.model.runs import Artifact
from ciwatch.model.snapshot import JobKey
from ciwatch.model.state import State
from ciwatch.target.parse import Target
from ciwatch.ui.commands import Commands
from ciwatch.ui.downloads import Downloads
from ciwatch.ui.hints import hints_for
from ciwatch.ui.keys import TABS, Key, Place, key_for
from ciwatch.ui.navigation import Navigation
from ciwatch.ui.screens.keyed import KeyedScreen, Movable
from ciwatch.ui.selection import Selection, select
from ciwatch.ui.state import ViewState
from ciwatch.ui.widgets import describe
from ciwatch.ui.widgets.artifacts import ArtifactsView, artifact_detail
from ciwatch.ui.widgets.detail import DetailPane
from ciwatch.ui.widgets.header import Header
from ciwatch.ui.widgets.matrix import MatrixView
from ciwatch.ui.widgets.problems import ProblemsView
from ciwatch.ui.widgets.rows import Picked, Row
from ciwatch.ui.widgets.timeline import TimelineView, time_detail
from ciwatch.watch import Watch

_SIDE_BY_SIDE_FROM = 104
_ROOMY_FROM = 32
# With nothing running, only the age of the last check changes.
_IDLE_TICKS = 10
# A cursor that is passing over a job should not cost a request.
_CURSOR_REST = 0.12


class MainScreen(KeyedScreen):
    class SwitchWanted(Message):
        def __init__(self, target: Target) -> None:
            super().__init__()
            self.target = target

    def __init__(self) -> None:
        super().__init__()
        self.header = Header()
        self.matrix = MatrixView()
        self.problems = ProblemsView()
        self.timeline = TimelineView()
        self.artifacts = ArtifactsView()
        self.detail = DetailPane()
        self.downloads = self.artifacts.downloads = Downloads(self.say)
        self.tab = Place.JOBS
        self.wants_evidence = False
        self._tabs: dict[Place, MatrixView | ProblemsView | TimelineView | ArtifactsView] = {
            Place.JOBS: self.matrix,
            Place.PROBLEMS: self.problems,
            Place.TIME: self.timeline,
            Place.ARTIFACTS: self.artifacts,
        }
        self._body = Container(*self._tabs.values(), self.detail, id="body")
        self.commands = Commands(self)
        self._watch: Watch | None = None
        self._state: ViewState | None = None
        self.came_from_problems = False
        self._ticks = 0
        self._rest: Timer | None = None

    @property
    def watched(self) -> Watch:
        if self._watch is None:
            raise UsageError("Still asking GitHub.")
        return self._watch

    @property
    def state(self) -> ViewState:
        if self._state is None:
            raise UsageError("Still asking GitHub.")
        return self._state

    @property
    def place(self) -> Place:
        return Place.DETAIL if self.detail.shows_cursor else self.tab

    @property
    def view(self) -> Movable:
        return self.detail if self.detail.shows_cursor else self.tab_view

    @property
    def tab_view(self) -> MatrixView | ProblemsView | TimelineView | ArtifactsView:
        return self._tabs[self.tab]

    def performers(self) -> tuple[object, ...]:
        return self.commands, Navigation(self), self

    def hints(self) -> list[str]:
        return hints_for(self._state, self.selection, self.place) if self._state else ["help", "quit"]

    def compose(self) -> ComposeResult:
        for tab, view in self._tabs.items():
            view.display = tab is self.tab
        self._arrange(self.app.size)
        yield from (self.header, self._body, self.footer)

    def on_mount(self) -> None:
        self.set_interval(1, self._tick)
        self._draw_header()

    def on_resize(self) -> None:
        self._arrange(self.size)
        self._draw_header()

    def _arrange(self, size: Size) -> None:
        self._body.set_class(size.width < _SIDE_BY_SIDE_FROM, "stacked")
        self._body.set_class(size.height >= _ROOMY_FROM, "roomy")

    def begin(self, watch: Watch) -> None:
        """Nothing of an earlier target stays, but for downloads under way."""
        self._watch, self._state = watch, ViewState(watch.board, watch.now())
        self.tab, self.typed, self.wants_evidence, self.came_from_problems = Place.JOBS, None, False, False
        for view in self._tabs.values():
            view.begin(self._state)
        self.say("")
        self.show(watch.board)
        self.open_tab(Place.JOBS)

    def show(self, board: Board) -> None:
        self.state.take(board, self.watched.now())
        self.redraw()
        self.attend()

    def _tick(self) -> None:
        self._ticks += 1
        if self._state is None:
            return
        is_live = any(
            group.counts[State.RUNNING] or group.counts[State.QUEUED] for group in self._state.groups
        )
        if is_live or self.downloads.under_way or self._ticks % _IDLE_TICKS == 0:
            self._state.now = self.watched.now()
            self.redraw(only_time_passed=True)

    def redraw(self, *, only_time_passed: bool = False) -> None:
        if only_time_passed and self.tab is not Place.TIME:
            self.tab_view.repaint()
        else:
            self.tab_view.rebuild()
        self._draw_header()
        self._draw_detail()
        if not only_time_passed:
            super().after_key()

    def _draw_header(self) -> None:
        held = self._watch.dispatcher.held_names if self._watch else ""
        self.header.show(self._state, self.tab, simulated=self.shell.settings.simulated, held=held)

    @property
    def selection(self) -> Selection:
        subject = self.tab_view.item
        return select(self.state, subject, self.detail.item if self.detail.shows_cursor else None)

    def _draw_detail(self) -> None:
        self.detail.show((self.tab, self.tab_view.cursor), self._detail_rows)

    def _detail_rows(self, width: int) -> Iterable[Row]:
        state = self.state
        board, now = state.board, state.now
        subject = self.tab_view.item
        chosen = select(state, subject, None)
        if isinstance(subject, Artifact):
            return artifact_detail(subject, self.downloads.transfers.get(subject.id), board, now, width)
        if isinstance(subject, Cause):
            return describe.cause_rows(subject, board, width)
        if isinstance(subject, Merged):
            return describe.merged_rows(subject, board, width)
        if chosen.group is None:
            return ()
        if self.tab is Place.TIME:
            return time_detail(chosen.cell, chosen.group, board, now, width)
        if chosen.cell:
            return (
                *describe.job_rows(chosen.cell, chosen.group, board, now, width),
                *describe.outlook_rows(board, now, width),
            )
        return (
            *describe.group_rows(chosen.group, board, now, width),
            *describe.outlook_rows(board, now, width),
        )

    def attend(self) -> None:
        """Tells the watch what is on screen."""
        state, chosen = self.state, self.selection
        viewed = state.viewing.get(chosen.group.key) if chosen.group else None
        self.watched.attend(
            replace(
                SCREEN,
                focus=chosen.cell,
                location=chosen.location,
                attempt=(viewed[0].id, viewed[1]) if viewed else None,
                all_annotations=self.tab is Place.PROBLEMS,
                artifacts=self.tab is Place.ARTIFACTS,
                evidence=self.wants_evidence,
            )
        )

    def perform(self, key: Key) -> None:
        if self._state:
            self._state.touched = True
        super().perform(key)

    def after_key(self) -> None:
        super().after_key()
        if self._state is None:
            return
        if self.tab is Place.TIME and isinstance(self.timeline.cursor, JobKey):
            self._state.cursor = self.timeline.cursor
        if self.tab is Place.PROBLEMS:
            item = self.problems.item
            self._state.marked = (
                frozenset(cell.key for cell in item.cells)
                if isinstance(item, Cause | Merged)
                else frozenset()
            )
        self._draw_detail()
        if self._rest:
            self._rest.stop()
        self._rest = self.set_timer(_CURSOR_REST, self.attend)

    def on_picked(self, message: Picked) -> None:
        if self._state is None:
            return
        self._state.touched = True
        self.detail.set_active(message.view is self.detail)
        self.after_key()
        if message.twice and (key := key_for("enter", self.place)):
            self.perform(key)

    def on_header_tab_clicked(self, message: Header.TabClicked) -> None:
        if key := key_for(str(TABS.index(message.tab) + 1), self.place):
            self.perform(key)

    def open_tab(self, tab: Place) -> None:
        state = self.state
        # Jobs and Time filter the same names; the other tabs' words would mean nothing there.
        if not {tab, self.tab} <= {Place.JOBS, Place.TIME}:
            state.words = ""
        self.tab, self.came_from_problems = tab, False
        self.detail.set_active(False)
        for each, view in self._tabs.items():
            view.display = each is tab
        if tab is Place.TIME:
            self.timeline.cursor = state.cursor
        self.redraw()
        self.after_key()

    def typing_changed(self, text: str) -> None:
        self.state.words = text
        self.redraw()

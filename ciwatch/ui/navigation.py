"""The main screen's keys that change what it shows: tabs, failures, folds, filters and attempts."""

from typing import TYPE_CHECKING

from ciwatch.insight.annotations import Merged
from ciwatch.insight.causes import Cause
from ciwatch.model.errors import UsageError
from ciwatch.model.excerpt import Location
from ciwatch.model.runs import Artifact
from ciwatch.model.snapshot import JobKey
from ciwatch.model.text import plural
from ciwatch.ui.keys import Place
from ciwatch.ui.state import Narrowing, heading_of
from ciwatch.ui.widgets.problems import DEPRECATIONS

if TYPE_CHECKING:
    from ciwatch.ui.screens.main import MainScreen


class Navigation:
    def __init__(self, screen: "MainScreen") -> None:
        self._screen = screen

    def do_show_jobs(self) -> None:
        self._screen.open_tab(Place.JOBS)

    def do_show_problems(self) -> None:
        self._screen.open_tab(Place.PROBLEMS)

    def do_show_time(self) -> None:
        self._screen.open_tab(Place.TIME)

    def do_show_artifacts(self) -> None:
        self._screen.open_tab(Place.ARTIFACTS)

    def do_switch_pane(self) -> None:
        screen = self._screen
        screen.detail.set_active(not screen.detail.shows_cursor)

    def go_to(self, key: JobKey) -> None:
        screen, state = self._screen, self._screen.state
        state.viewing.pop(key.group, None)
        state.take(state.board, state.now)
        cell = state.cell(key)
        if cell and not state.admits(cell):
            state.words, state.narrowing = "", Narrowing.ALL
        state.cursor = key
        state.folded.discard(key.group)
        screen.open_tab(Place.TIME if screen.tab is Place.TIME and cell and cell.run else Place.JOBS)
        if screen.tab is Place.JOBS:
            screen.matrix.follow_cursor()
        else:
            screen.timeline.select(key)

    def _step_to_failure(self, direction: int) -> None:
        screen, state = self._screen, self._screen.state
        came_from_problems, before = screen.came_from_problems, state.cursor
        failures = state.failures(only_marked=came_from_problems)
        if not failures:
            raise UsageError("No failure matches the filter." if state.is_filtered else "Nothing has failed.")
        order = screen.timeline.reading_order() if screen.tab is Place.TIME else screen.matrix.reading_order()
        self.go_to(state.neighbour(failures, direction, order))
        screen.came_from_problems = came_from_problems
        if len(failures) == 1 and failures[0] == before:
            screen.say("There is no other job that needs a look.")

    def do_next_failure(self) -> None:
        self._step_to_failure(1)

    def do_previous_failure(self) -> None:
        self._step_to_failure(-1)

    def do_go_in(self) -> None:
        screen = self._screen
        item = screen.detail.item if screen.detail.shows_cursor else None
        if item is None and screen.tab is not Place.JOBS:
            item = screen.tab_view.item
        chosen = screen.selection
        if isinstance(item, Location):
            screen.commands.do_source()
        elif isinstance(item, Artifact):
            screen.commands.preview(item)
        elif isinstance(item, Cause | Merged):
            self.go_to(item.cells[0].key)
            screen.came_from_problems = True
            if len(item.cells) > 1:
                screen.say(
                    f"Its {plural(len(item.cells), 'job')} are marked: n steps through them, esc goes back."
                )
        elif chosen.cell and chosen.group:
            screen.commands.open_job(chosen.cell, chosen.group)
        elif chosen.group or item == DEPRECATIONS:
            self.do_fold()
        else:
            raise UsageError("There is nothing here to open.")

    def do_back(self) -> None:
        screen, state = self._screen, self._screen.state
        if screen.detail.shows_cursor:
            screen.detail.set_active(False)
        elif state.words or (state.is_filtered and screen.tab in (Place.JOBS, Place.TIME)):
            state.words, state.narrowing = "", Narrowing.ALL
        elif screen.came_from_problems:
            screen.open_tab(Place.PROBLEMS)
        elif state.marked or state.viewing or screen.tab is not Place.JOBS:
            state.viewing.clear()
            state.take(state.board, state.now)
            screen.open_tab(Place.JOBS)
            state.marked = frozenset()
        else:
            screen.say("There is nothing to go back to; q quits.")
        screen.redraw()

    def do_fold(self) -> None:
        screen = self._screen
        state, group = screen.state, screen.selection.group
        if screen.tab is Place.PROBLEMS:
            if not screen.problems.toggle_fold():
                raise UsageError("Only the deprecation notices fold here.")
        elif group:
            state.folded ^= {group.key}
            if screen.tab is Place.TIME:
                screen.timeline.cursor = heading_of(group.key)
        screen.redraw()

    def do_filter(self) -> None:
        screen = self._screen
        screen.detail.set_active(False)
        screen.typed = screen.state.words

    def do_narrow(self) -> None:
        screen = self._screen
        state, order = screen.state, list(Narrowing)
        state.narrowing = order[(order.index(state.narrowing) + 1) % len(order)]
        rules = state.board.snapshot.rules
        if state.narrowing is Narrowing.REQUIRED and not (rules and rules.require_anything):
            state.narrowing = Narrowing.ALL
            screen.say(f"Showing all jobs: no check is {'known to be ' * (rules is None)}required here.")
        screen.redraw()

    def do_density(self) -> None:
        screen = self._screen
        screen.say(f"Cell size: {screen.matrix.cycle_density()}")

    def do_sort(self) -> None:
        screen = self._screen
        screen.timeline.by_duration = not screen.timeline.by_duration
        screen.redraw()

    def do_attempt(self) -> None:
        screen = self._screen
        group = screen.selection.group
        position = screen.state.next_version(group.key) if group else None
        if not group or not position:
            raise UsageError("This run has no other attempt, and no older run on this commit.")
        at, count = position
        if screen.tab is Place.PROBLEMS:
            screen.open_tab(Place.JOBS)
        screen.say(
            f"Showing history ({at} of {count - 1}). Press a for the next, or esc for the latest."
            if at
            else "Back at the latest attempt."
        )
        screen.redraw()

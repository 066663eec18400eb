"""The Jobs tab, and what it shares with Time: one cursor, folds and filters."""

from collections.abc import Iterator, Mapping
from typing import Any

from textual.binding import Binding

from ciwatch.model.errors import UsageError
from ciwatch.model.identity import JobKey
from ciwatch.ui import keys
from ciwatch.ui.selection import Selection, select_job
from ciwatch.ui.state import Narrowing, ViewState
from ciwatch.ui.tabs.about_jobs import AboutJobs
from ciwatch.ui.widgets import describe
from ciwatch.ui.widgets.causes import PinnedCauses
from ciwatch.ui.widgets.matrix import MatrixView
from ciwatch.ui.widgets.rows import Row
from ciwatch.watch.watch import Watch


class JobList(AboutJobs):
    BINDINGS = [keys.NARROW]

    @property
    def cursor(self) -> JobKey | None:
        raise NotImplementedError

    def reading_order(self) -> Mapping[Any, int]:
        raise NotImplementedError

    def reveal_cursor(self) -> None:
        raise NotImplementedError

    def chosen(self) -> Selection:
        return select_job(self.state, self.cursor)

    def hints(self) -> list[Binding]:
        onward = [keys.NEXT_FAILURE] if self.state.board.causes else []
        return [*onward, *super().hints(), *([keys.NARROW] if self.state.groups else [])]

    @property
    def filter_text(self) -> str:
        narrowing = "" if self.state.narrowing is Narrowing.ALL else self.state.narrowing
        return f"{narrowing} {super().filter_text}".strip()

    def clear_filter(self) -> None:
        self.state.words, self.state.narrowing = "", Narrowing.ALL

    def step_to_failure(self, direction: int) -> None:
        state, before = self.state, self.state.cursor
        failures = state.failures()
        if not failures:
            raise UsageError("No failure matches the filter." if state.is_filtered else "Nothing has failed.")
        state.go_to(state.neighbour(failures, direction, self.reading_order()))
        self.take_focus()
        self.changed()
        self.reveal_cursor()
        if failures == [before]:
            self.app.say("There is no other job that needs a look.")

    def action_fold(self) -> None:
        if group := self.chosen().group:
            self.state.folded ^= {group.key}
            self.changed()

    def action_narrow(self) -> None:
        state, order = self.state, list(Narrowing)
        state.narrowing = order[(order.index(state.narrowing) + 1) % len(order)]
        rules = state.board.snapshot.rules
        if state.narrowing is Narrowing.REQUIRED and not (rules and rules.require_anything):
            state.narrowing = Narrowing.ALL
            self.app.say(
                f"Showing all jobs: no check is {'required' if rules else 'known to be required'} here."
            )
        self.changed()


class JobsTab(JobList):
    BINDINGS = [keys.DENSITY]
    view: MatrixView

    def __init__(self, watch: Watch, state: ViewState) -> None:
        super().__init__(watch, state)
        self.view = MatrixView(state)
        self.pinned = PinnedCauses(state)

    @property
    def cursor(self) -> JobKey | None:
        return self.state.cursor if self.screen.focused is self.pinned else self.view.cursor

    def reading_order(self) -> Mapping[JobKey, int]:
        return self.view.reading_order()

    def reveal_cursor(self) -> None:
        self.view.follow_cursor()

    def describe(self, width: int) -> Iterator[Row[Selection]]:
        chosen, board, now = self.chosen(), self.state.board, self.state.now
        if chosen.group is None:
            return
        if chosen.job_view:
            yield from describe.job_rows(chosen.job_view, chosen.group, board, now, width)
        else:
            yield from describe.group_rows(chosen.group, board, now, width)
        yield from describe.outlook_rows(board, now, width)

    def action_density(self) -> None:
        self.app.say(f"Cell size: {self.view.cycle_density()}")

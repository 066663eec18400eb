"""The Jobs tab, and what it shares with Time: one cursor, folds and filters."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.binding import Binding

from ciwatch.fetch.subscriptions import Subscription, summary_requests
from ciwatch.model.errors import UsageError
from ciwatch.model.identity import JobKey
from ciwatch.ui import keys
from ciwatch.ui.commit import detail_rows
from ciwatch.ui.commit.causes import PinnedCauses
from ciwatch.ui.commit.change_rows import summary_rows
from ciwatch.ui.commit.job_actions import JobActions
from ciwatch.ui.commit.matrix import MatrixView
from ciwatch.ui.commit.selection import Selection, select_job
from ciwatch.ui.commit.state import Narrowing, ViewState
from ciwatch.ui.screens.tab import TabBody
from ciwatch.ui.widgets.rows import Row, RowsView
from ciwatch.watch.watch import Watch


class JobListTab(TabBody):
    """A tab that lists every job, with the cursor, folds and filters of the `ViewState`."""

    BINDINGS = [keys.OPEN, keys.FOLD, keys.NARROW]
    view: MatrixView | RowsView[JobKey]

    def __init__(self, title: str, watch: Watch, state: ViewState) -> None:
        super().__init__(title, state)
        self.state = state
        self.job_actions = JobActions(self, watch, state, self.chosen)

    def compose(self) -> ComposeResult:
        with self.job_actions:
            yield from super().compose()

    @property
    def selection(self) -> Selection:
        return self.job_actions.selection

    def subscription(self) -> Subscription:
        return self.job_actions.subscription()

    @property
    def cursor(self) -> JobKey | None:
        raise NotImplementedError

    def chosen(self) -> Selection:
        return select_job(self.state, self.cursor)

    def hints(self) -> list[Binding]:
        onward = [keys.NEXT_FAILURE] if self.state.failures() else []
        return [*onward, *self.job_actions.hints(), *([keys.NARROW] if self.state.groups else [])]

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
            raise UsageError(
                "No problem matches the filter." if state.is_filtered else "Nothing has failed or is held up."
            )
        state.go_to(state.neighbour(failures, direction, self.view.reading_order()))
        self.take_focus()
        self.changed()
        self.view.reveal_cursor()
        if failures == [before]:
            self.app.show_message("There is no other job that needs a look.")

    def action_open(self) -> None:
        self.job_actions.open(self.action_fold)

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
            self.app.show_message(
                f"Showing all jobs: no check is {'required' if rules else 'known to be required'} here."
            )
        self.changed()


class JobsTab(JobListTab):
    """The grid of jobs, under the pinned causes."""

    BINDINGS = [keys.DENSITY]
    view: MatrixView
    pinned: PinnedCauses

    def __init__(self, watch: Watch, state: ViewState) -> None:
        super().__init__("Jobs", watch, state)
        self.view = MatrixView(state)
        self.pinned = PinnedCauses(state)
        self._most_pinned = 0

    def pinned_rows(self) -> int:
        # While logs come in, causes merge, and the grid would go up and down with their number.
        count = len(self.state.causes)
        self._most_pinned = max(count, self._most_pinned) if self.state.awaits_blame else count
        return self._most_pinned

    @property
    def cursor(self) -> JobKey | None:
        return self.state.cursor if self.screen.focused is self.pinned else self.view.cursor

    def subscription(self) -> Subscription:
        if self.state.shows_summary:
            return Subscription(foreground=summary_requests)
        return super().subscription()

    def describe(self, width: int) -> Iterator[Row[Selection]]:
        chosen, board, now = self.chosen(), self.state.board, self.state.now
        if self.state.shows_summary:
            yield from summary_rows(board, width)
            return
        if chosen.group is None:
            return
        if chosen.job_view:
            yield from detail_rows.job_rows(chosen.job_view, chosen.group, board, now, width)
        else:
            yield from detail_rows.group_rows(chosen.group, board, now, width)
        yield from detail_rows.outlook_rows(board, now, width)

    def action_density(self) -> None:
        self.app.show_message(f"Cell size: {self.view.cycle_density()}")

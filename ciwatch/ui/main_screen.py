"""The main screen of one watch: the header, the tabs, and the actions that are about no one tab."""

import asyncio
from collections.abc import Callable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import ContentSwitcher, Label, Tab, Tabs

from ciwatch.actions import writes
from ciwatch.actions.writes import WriteRequest
from ciwatch.diagnose.endings import EndingKind
from ciwatch.fetch.interest import EVIDENCE
from ciwatch.model.errors import UsageError
from ciwatch.model.identity import JobKey
from ciwatch.model.runs import Job, Run
from ciwatch.model.state import State
from ciwatch.model.topics import ARTIFACTS, REPLACEMENTS
from ciwatch.report.markdown import markdown_report
from ciwatch.target.parse import Target, target_of
from ciwatch.triage.board import Board
from ciwatch.ui import keys
from ciwatch.ui.downloads import Downloads
from ciwatch.ui.following import follow
from ciwatch.ui.screens.page import Page
from ciwatch.ui.screens.question import QuestionScreen
from ciwatch.ui.screens.search import SearchScreen
from ciwatch.ui.state import ViewState
from ciwatch.ui.tabs.artifacts import ArtifactsTab
from ciwatch.ui.tabs.jobs import JobList, JobsTab
from ciwatch.ui.tabs.problems import ProblemsTab
from ciwatch.ui.tabs.tab import TabPage
from ciwatch.ui.tabs.time import TimeTab
from ciwatch.ui.widgets.header import Header
from ciwatch.ui.widgets.prompt import Prompt
from ciwatch.watch.watch import Watch

# With nothing running, only the age of the last check changes.
_IDLE_TICKS = 10


class MainScreen(Page):
    BINDINGS = [
        *keys.TABS,
        *(keys.NEXT_FAILURE, keys.PREVIOUS_FAILURE, keys.FILTER, keys.ATTEMPT, keys.REFRESH, keys.EVIDENCE),
        *(keys.COPY_SUMMARY, keys.NEWER_RUN, keys.PICK_PULL, keys.RERUN, keys.CANCEL, keys.APPROVE),
        keys.SEARCH_LOGS,
    ]

    class SwitchWanted(Message):
        def __init__(self, target: Target, way_back: Target | None) -> None:
            super().__init__()
            self.target = target
            self.way_back = way_back

    class ListWanted(Message):
        pass

    def __init__(
        self, watch: Watch, downloads: Downloads, way_back: Target | None = None, *, is_first: bool
    ) -> None:
        super().__init__()
        self.is_first = is_first
        self._way_back = way_back
        self.watched = watch
        self.state = state = ViewState(watch.board, watch.now())
        self._header = Header()
        self._job_lists: dict[str, JobList] = {"jobs": JobsTab(watch, state), "time": TimeTab(watch, state)}
        self._tabs: dict[str, TabPage] = {
            "jobs": self._job_lists["jobs"],
            "problems": ProblemsTab(watch, state),
            "time": self._job_lists["time"],
            "artifacts": ArtifactsTab(watch, state, downloads),
        }
        self._labels = {name: Tab(self._label(name), id=name) for name in self._tabs}
        self._tab_bar = Tabs(*self._labels.values())
        self._tab_bar.can_focus = False
        self._filter_label = Label(markup=False)
        # The other tabs are mounted when they are first opened, which spares the start.
        self._tabs["jobs"].id = "jobs"
        self._switcher = ContentSwitcher(self._tabs["jobs"], id="body", initial="jobs")
        self._shown = asyncio.Event()
        self._ticks = 0

    @property
    def _tab_name(self) -> str:
        return self._switcher.current or "jobs"

    @property
    def tab(self) -> TabPage:
        return self._tabs[self._tab_name]

    async def _show_job_list(self) -> JobList:
        """Jobs, unless Time is open."""
        if self._tab_name not in self._job_lists:
            await self.action_show_tab("jobs")
        return self._job_lists[self._tab_name]

    def compose(self) -> ComposeResult:
        yield self._header
        yield Horizontal(self._tab_bar, self._filter_label, id="tab-bar")
        yield from (self._switcher, self.key_bar)

    def on_mount(self) -> None:
        self.set_interval(1, self._tick)
        follow(self, self.watched, self._show)

    def on_resize(self) -> None:
        self._draw_header()

    def _show(self, board: Board) -> None:
        if board.snapshot.subject.sha != self.state.board.snapshot.subject.sha:
            self.watched.want("evidence", None)
        # The same board comes again when only what is wanted or held back has changed.
        if board is not self.state.board or not self.state.groups:
            self.state.take(board, self.watched.now())
            self.tab.redraw()
        self._draw_header()
        self.draw_frame()
        if not self.tab.resting:
            self.tab.tell_interest()
        self._shown.set()

    def _tick(self) -> None:
        self._ticks += 1
        is_live = any(
            group.counts[State.RUNNING] or group.counts[State.QUEUED] for group in self.state.groups
        )
        if is_live or self._ticks % _IDLE_TICKS == 0:
            self.state.now = self.watched.now()
            self.tab.tick()
            self._draw_header()

    def _draw_header(self) -> None:
        held = self.watched.dispatcher.held_names
        self._header.show(self.state, simulated=self.app.settings.simulated, held=held)
        for name, label in self._labels.items():
            if label.label_text != (text := self._label(name)):
                label.label = text

    def _label(self, name: str) -> str:
        board = self.state.board
        count = {
            "problems": sum(not cause.consequence for cause in board.causes),
            "artifacts": sum(len(board.fetched.found(ARTIFACTS, run.id) or ()) for run in board.runs),
        }.get(name)
        return f"{list(self._tabs).index(name) + 1} {name.title()}" + (f" ({count})" if count else "")

    def draw_frame(self) -> None:
        super().draw_frame()
        if (text := self.tab.filter_text) != self._filter_label.content:
            self._filter_label.update(text)

    def body_text(self) -> list[str]:
        """The lines between the header and the keys. Nothing unless they are what a start would show."""
        if self._tab_name != "jobs" or self.state.is_filtered or self.state.viewing or self.state.marked:
            return []
        strips = self._compositor.render_strips()[self._header.region.bottom : self.key_bar.region.y]
        return [strip.text.rstrip() for strip in strips]

    @property
    def way_out(self) -> Binding:
        return keys.LEAVE if self.is_first else keys.BACK

    def hints(self) -> list[Binding]:
        state, board = self.state, self.state.board
        urgent = [
            (
                keys.BACK,
                self.tab.detail.shows_cursor
                or state.is_filtered
                or state.viewing
                or state.marked
                or self._way_back,
            ),
            (
                keys.APPROVE,
                any(
                    run.awaits_approval or any(gate.can_approve for gate in run.gates or ())
                    for run in board.runs
                ),
            ),
            (keys.NEWER_RUN, any(cause.finding.kind is EndingKind.SUPERSEDED for cause in board.causes)),
            (keys.REFRESH, board.snapshot.failing or board.snapshot.rate_limit.resumes_at),
        ]
        return [
            *(key for key, applies in urgent if applies and key is not self.way_out),
            *self.tab.hints(),
            keys.PICK_PULL,
            keys.HELP,
            self.way_out,
        ]

    def on_key(self) -> None:
        self.state.touched = True

    on_mouse_down = on_key

    async def on_tabs_tab_activated(self) -> None:
        await self.action_show_tab(self._tab_bar.active)

    async def action_show_tab(self, name: str) -> None:
        tab = self._tabs[name]
        if tab is not self.tab:
            # Jobs and Time filter the same names; the other tabs' words would mean nothing there.
            if not {name, self._tab_name} <= self._job_lists.keys():
                self.state.words = ""
            if not tab.is_attached:
                await self._switcher.add_content(tab, id=name)
            self._switcher.current = name
            with self._tab_bar.prevent(Tabs.TabActivated):
                self._tab_bar.active = name
        tab.take_focus()
        tab.changed()

    async def action_next_failure(self, direction: int) -> None:
        jobs = await self._show_job_list()
        if self.state.failures() or self.state.board.snapshot.polls:
            jobs.step_to_failure(direction)
        else:
            self.app.key_gate.hold(self._step_when_loaded(direction))

    async def _step_when_loaded(self, direction: int) -> None:
        """On a half-loaded board, the failure that the key was meant for may be in the next list."""
        while not (self.state.failures() or self.state.board.snapshot.polls):
            self._shown.clear()
            await self._shown.wait()
        await self.app.run_action(f"next_failure({direction})", self)

    async def action_filter(self) -> None:
        def filter_by(words: str) -> None:
            self.state.words = words
            self.tab.changed()

        await Prompt(self.tab.view, self.state.words, filter_by).open_in(self)

    async def action_back(self) -> None:  # type: ignore[override]
        state = self.state
        if self.tab.step_back():
            return
        if state.marked or state.viewing or self._tab_name != "jobs":
            state.viewing.clear()
            state.take(state.board, state.now)
            await self.action_show_tab("jobs")
            state.marked = frozenset()
        elif self._way_back:
            self._switch("the run that you came from", self._way_back)
        else:
            super().action_back()
            return
        self.tab.changed()

    async def action_attempt(self) -> None:
        group = self.tab.selection.group
        position = self.state.next_version(group.key) if group else None
        if not position:
            raise UsageError("This run has no other attempt, and no older run on this commit.")
        await self._show_job_list()
        at, count = position
        history = f"Showing history ({at} of {count - 1}). Press a for the next, or esc for the latest."
        self.app.say(history if at else "Back at the latest attempt.")
        self.tab.changed()

    def action_copy_summary(self) -> None:
        self.app.copy(markdown_report(self.state.board, self.state.now))

    def action_refresh(self) -> None:
        self.app.in_background(self, self.watched.refresh)
        self.app.say("Refreshing…")

    async def action_search_logs(self) -> None:
        def mark(found: frozenset[JobKey]) -> None:
            self.state.marked = found

        await self._show_job_list()
        job_views = [
            job_view
            for group in self.state.groups
            for job_view in group.job_views
            if self.state.admits(job_view)
        ]
        self.app.push_screen(SearchScreen(self.watched, job_views, mark), lambda _: self.tab.changed())

    def action_evidence(self) -> None:
        self.watched.want("evidence", EVIDENCE)
        self.app.say("Looking up all failures, the base branch and usual times…")

    def _switch(self, name: str, target: Target, way_back: Target | None = None) -> None:
        self.app.say(f"Opening {name}…")
        self.post_message(self.SwitchWanted(target, way_back))

    def action_pick_pull(self) -> None:
        self.post_message(self.ListWanted())

    def action_newer_run(self) -> None:
        board, chosen = self.state.board, self.tab.selection.job_view
        job_views = [
            job_view
            for cause in board.causes
            if cause.finding.kind is EndingKind.SUPERSEDED
            for job_view in cause.job_views
        ]
        runs = [
            job_view.run
            for job_view in sorted(job_views, key=lambda job_view: job_view is not chosen)
            if job_view.run
        ]
        if not runs:
            raise UsageError("No run here was superseded by a newer one.")
        lookup = board.fetched.get(REPLACEMENTS, runs[0].id)
        if not lookup or not lookup.value:
            raise UsageError((lookup and lookup.reason) or "Still looking for the newer run; press u again.")
        newer = Target(self.watched.repository, run=lookup.value.id)
        self._switch(writes.name_of(lookup.value), newer, target_of(board.snapshot.subject))

    def action_rerun(self) -> None:
        marked = self.state.marked
        self._ask("Re-run?", lambda board, run, job: writes.rerun_choices(board, run, job, marked))

    def action_cancel(self) -> None:
        ignored = self.watched.dispatcher.ignored_cancels
        self._ask("Stop the run?", lambda board, run, job: writes.cancel_choices(board, run, ignored))

    def action_approve(self) -> None:
        self._ask("Approve?", lambda board, run, job: writes.approve_choices(board))

    def _ask(
        self, title: str, choices: Callable[[Board, Run | None, Job | None], list[WriteRequest]]
    ) -> None:
        chosen = self.tab.selection

        def choices_on(board: Board) -> list[WriteRequest]:
            # By the cursor's key, so that it is about the latest attempt even while history is shown.
            group = board.group(chosen.group.key) if chosen.group else None
            job_view = board.job_view(chosen.job_view.key) if chosen.job_view else None
            return choices(
                board,
                job_view.run if job_view else group.run if group else None,
                job_view.job if job_view else None,
            )

        self.app.push_screen(QuestionScreen(self, self.watched, title, choices_on))

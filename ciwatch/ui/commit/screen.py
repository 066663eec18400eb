"""The screen of one watched commit: the header, the tabs, and the actions that belong to no one tab."""

import asyncio
from collections.abc import Awaitable, Callable

from textual.binding import Binding
from textual.message import Message
from textual.timer import Timer

from ciwatch.actions.run_writes import name_of
from ciwatch.diagnose.endings import EndingKind
from ciwatch.fetch.subscriptions import EVIDENCE
from ciwatch.model.branches import HistoryQuery
from ciwatch.model.errors import UsageError
from ciwatch.model.identity import JobKey
from ciwatch.model.requests import ReplacementOf
from ciwatch.model.state import State
from ciwatch.report.markdown import markdown_report
from ciwatch.target.parse import Target, target_of
from ciwatch.triage.board import Board
from ciwatch.ui import keys
from ciwatch.ui.commit.artifacts_tab import ArtifactsTab
from ciwatch.ui.commit.change_tab import ChangeTab
from ciwatch.ui.commit.downloads import DownloadQueue
from ciwatch.ui.commit.header import Header
from ciwatch.ui.commit.jobs_tab import JobListTab, JobsTab
from ciwatch.ui.commit.problems_tab import ProblemsTab
from ciwatch.ui.commit.state import ViewState
from ciwatch.ui.commit.time_tab import TimeTab
from ciwatch.ui.following import follow
from ciwatch.ui.screens.tabbed import TabbedScreen
from ciwatch.ui.textual_internals import screen_text
from ciwatch.ui.writes.questions import WriteRequested, WriteTarget, key_for_step
from ciwatch.watch.watch import Watch

# With nothing running, only the age of the last check changes.
_IDLE_TICKS = 10
# A cursor that is passing over a job should not cost a request.
_SUBSCRIBE_DELAY = 0.12


class CommitScreen(TabbedScreen[JobListTab | ProblemsTab | ArtifactsTab | ChangeTab]):
    """The tabbed screen that follows a watch."""

    BINDINGS = [
        *keys.TABS,
        *(keys.NEXT_FAILURE, keys.PREVIOUS_FAILURE, keys.ATTEMPT, keys.REFRESH, keys.EVIDENCE),
        *(keys.COPY_SUMMARY, keys.NEWER_RUN, keys.PICK_PULL, *keys.ACTING),
        *(keys.SEARCH_LOGS, keys.HISTORY),
    ]

    class SwitchRequested(Message):
        """The user wants another target in place of this one."""

        def __init__(self, target: Target, previous_target: Target | None) -> None:
            super().__init__()
            self.target = target
            self.previous_target = previous_target

    class ListRequested(Message):
        """The user wants the list of the repository's pull requests."""

    class HistoryRequested(Message):
        """The user wants a branch's history, with the cursor on a job: its workflow's id and its name."""

        def __init__(self, query: HistoryQuery, job: tuple[int, str] | None) -> None:
            super().__init__()
            self.query = query
            self.job = job

    def __init__(
        self,
        watch: Watch,
        release: Callable[[], Awaitable[None]],
        downloads: DownloadQueue,
        previous_target: Target | None = None,
    ) -> None:
        """Show the watch. The app awaits `release` once the screen is closed."""
        state = ViewState(watch.board, watch.session.now())
        self._commit_header = Header()
        self._jobs_tab = JobsTab(watch, state)
        others = (ProblemsTab(watch, state), TimeTab(watch, state), ArtifactsTab(watch, state, downloads))
        super().__init__(self._commit_header, [self._jobs_tab, *others, ChangeTab(watch, state)])
        self.notices = self._commit_header.notices
        self.watched = watch
        self.state = state
        self.release = release
        self.subscribe_timer: Timer | None = None
        self._previous_target = previous_target
        self._shown = asyncio.Event()
        self._ticks = 0

    async def _show_job_list(self) -> JobListTab:
        """Open the Jobs tab, unless Time is open, and return the open tab."""
        if isinstance(self.tab, JobListTab):
            return self.tab
        await self.action_show_tab("jobs")
        return self._jobs_tab

    def on_mount(self) -> None:
        self.set_interval(1, self._tick)
        follow(self, self.watched, self._show)

    def on_resize(self) -> None:
        self._draw_header()

    def _show(self, board: Board) -> None:
        if board.snapshot.subject.sha != self.state.board.snapshot.subject.sha:
            self.watched.subscribe("evidence", None)
        # The same board comes again when only what is wanted or held back has changed.
        if board is not self.state.board or not self.state.groups:
            self.state.update(board, self.watched.session.now())
            self.tab.redraw()
        self._draw_header()
        self.draw_bars()
        if not self.subscribe_timer:
            self._subscribe()
        self._shown.set()

    def on_changed(self) -> None:
        if self._commit_header.earlier_push is not self.state.earlier_push:
            self._draw_header()
        if self.subscribe_timer:
            self.subscribe_timer.stop()
        self.subscribe_timer = self.set_timer(_SUBSCRIBE_DELAY, self._subscribe)

    def _subscribe(self) -> None:
        self.subscribe_timer = None
        self.watched.subscribe(self, self.tab.subscription())

    def _tick(self) -> None:
        self._ticks += 1
        is_live = any(
            group.counts[State.RUNNING] or group.counts[State.QUEUED] for group in self.state.groups
        )
        if is_live or self._ticks % _IDLE_TICKS == 0:
            self.state.now = self.watched.session.now()
            self.tab.tick()
            self._draw_header()

    @property
    def _key_for_step(self) -> Binding | None:
        may_act = self.watched.writes.is_allowed and not self.state.earlier_push
        return key_for_step(self.state.board) if may_act else None

    def _draw_header(self) -> None:
        held, key = self.watched.writes.held_names, self._key_for_step
        self._commit_header.show(self.state, simulated=self.app.settings.simulated, held=held, key=key)
        self.draw_tab_labels()
        lines = self._commit_header.notice_count
        for tab in self.tabs.values():
            tab.lines_of_notices = lines
        # Messages go above the notices and the key bar, so that they hide neither.
        for rack in self.query("ToastRack"):
            rack.styles.margin = (0, 0, lines + 1, 0)

    def body_text(self) -> list[str]:
        """Return the lines of the tabs and their panes, or none if a fresh start would show others."""
        state = self.state
        if self.tab is not self._jobs_tab or state.is_filtered or state.viewing or state.marked:
            return []
        return screen_text(self)[self._commit_header.region.bottom : self.tab.region.bottom]

    def keys_that_refuse(self) -> tuple[Binding, ...]:
        if self.state.earlier_push:
            return (*keys.ACTING, keys.NEXT_FAILURE, keys.PREVIOUS_FAILURE, keys.COPY_SUMMARY)
        return (
            () if self.watched.writes.is_allowed or self.state.board.snapshot.remembered_at else keys.ACTING
        )

    def hints(self) -> list[Binding]:
        state, board = self.state, self.state.board
        has_choices_to_undo = state.is_filtered or state.viewing or state.marked
        may_approve_deployment = any(gate.can_approve for run in board.runs for gate in run.gates or ())
        for_step = self._key_for_step
        urgent = [
            (keys.BACK, self.tab.detail.shows_cursor or has_choices_to_undo or self._previous_target),
            *([(for_step, True)] if for_step else []),
            (keys.APPROVE, may_approve_deployment or any(run.awaits_approval for run in board.runs)),
            (keys.NEWER_RUN, any(cause.finding.kind is EndingKind.SUPERSEDED for cause in board.causes)),
            (keys.REFRESH, board.snapshot.failing or board.snapshot.rate_limit.resumes_at),
        ]
        first = list(dict.fromkeys(key for key, applies in urgent if applies and key is not self.exit_key))
        return [
            *first,
            *(key for key in self.tab.hints() if key not in (*first, *self.keys_that_refuse())),
            keys.PICK_PULL,
            keys.HELP,
            self.exit_key,
        ]

    def on_key(self) -> None:
        self.state.touched = True

    on_mouse_down = on_key

    async def action_show_tab(self, name: str) -> None:
        tab = self.tabs[name]
        # Jobs and Time filter the same names; the other tabs' words would mean nothing there.
        both_list_jobs = isinstance(tab, JobListTab) and isinstance(self.tab, JobListTab)
        if tab is not self.tab and not both_list_jobs:
            if self.state.earlier_push:
                self.state.viewing.clear()
                self.state.update(self.state.board, self.state.now)
                self.app.show_message("Back at the latest push.")
            self.state.words = ""
        await super().action_show_tab(name)

    async def action_next_failure(self, direction: int) -> None:
        self._require_latest_push()
        jobs = await self._show_job_list()
        if self.state.failures() or self.state.board.snapshot.polls:
            jobs.step_to_failure(direction)
        else:
            self.app.key_queue.hold(self._step_when_loaded(direction))

    async def _step_when_loaded(self, direction: int) -> None:
        """Step to a failure once there is one or loading has ended, since it may be in the next list."""
        while not (self.state.failures() or self.state.board.snapshot.polls):
            self._shown.clear()
            await self._shown.wait()
        await self.app.run_action(f"next_failure({direction})", self)

    async def back_from_tab(self) -> None:
        state = self.state
        if state.marked or state.viewing or self.tab is not self._jobs_tab:
            state.viewing.clear()
            state.update(state.board, state.now)
            await self.action_show_tab("jobs")
            state.marked = frozenset()
        elif self._previous_target:
            self._switch("the run that you came from", self._previous_target)
        else:
            await super().back_from_tab()
            return
        self.tab.changed()

    async def action_attempt(self) -> None:
        group = self.tab.selection.group
        if not (group and self.state.next_version(group.key)):
            raise UsageError("This workflow has no earlier attempt, run or push here.")
        await self._show_job_list()
        if viewed := self.state.viewing.get(group.key):
            run, attempt = viewed
            self.app.show_message(
                f"Attempt {attempt} of {name_of(run)}. Press a for another, or esc for the latest."
            )
        else:
            self.app.show_message("Nothing is older. This is the latest attempt again.")
        self.tab.changed()

    def _require_latest_push(self) -> None:
        if self.state.earlier_push:
            raise UsageError("This is an earlier push. Press esc for the latest first.")

    def action_copy_summary(self) -> None:
        self._require_latest_push()
        self.app.copy(markdown_report(self.state.board, self.state.now))

    def action_refresh(self) -> None:
        self.app.in_background(self, self.watched.refresh)
        self.app.show_message("Refreshing…")

    async def action_search_logs(self) -> None:
        # The log viewer is imported late, so that the first screen does not wait for it.
        from ciwatch.ui.commit.log_search import SearchScreen

        def mark(found: frozenset[JobKey]) -> None:
            self.state.marked = found

        await self._show_job_list()
        shown = (each for group in self.state.groups for each in group.job_views)
        job_views = list(filter(self.state.admits, shown))
        self.app.push_screen(SearchScreen(self.watched, job_views, mark), lambda _: self.tab.changed())

    def action_evidence(self) -> None:
        self.watched.subscribe("evidence", EVIDENCE)
        self.app.show_message("Looking up all failures, the base branch and usual times…")

    def _switch(self, name: str, target: Target, previous_target: Target | None = None) -> None:
        self.app.show_message(f"Opening {name}…")
        self.post_message(self.SwitchRequested(target, previous_target))

    def action_pick_pull(self) -> None:
        self.post_message(self.ListRequested())

    def action_history(self) -> None:
        subject, chosen = self.state.board.snapshot.subject, self.tab.selection
        run = chosen.run
        is_of_a_branch = run and not subject.tag and run.event in ("push", "schedule")
        branch = (
            subject.pull.base_branch
            if subject.pull
            else subject.branch or (run.branch if run and is_of_a_branch else "")
        )
        job = (run.workflow_id, chosen.job_view.job.name if chosen.job_view else "") if run else None
        self.post_message(self.HistoryRequested(HistoryQuery(subject.repository, branch), job))

    def action_newer_run(self) -> None:
        board, chosen = self.state.board, self.tab.selection.job_view
        superseded = (cause for cause in board.causes if cause.finding.kind is EndingKind.SUPERSEDED)
        job_views = [each for cause in superseded for each in cause.job_views]
        job_views.sort(key=lambda job_view: job_view is not chosen)
        runs = [each.run for each in job_views if each.run]
        if not runs:
            raise UsageError("No run here was superseded by a newer one.")
        result = board.fetched.get(ReplacementOf(runs[0].id))
        if not result or not result.value:
            raise UsageError((result and result.reason) or "Still looking for the newer run; press u again.")
        newer = Target(self.watched.board.snapshot.subject.repository, run=result.value.id)
        self._switch(name_of(result.value), newer, target_of(board.snapshot.subject))

    def action_ask(self, question: str) -> None:
        self._require_latest_push()
        chosen, sha = self.tab.selection, self.state.board.snapshot.subject.sha
        group, job = (
            chosen.group.key if chosen.group else "",
            chosen.job_view.key if chosen.job_view else None,
        )
        self.post_message(
            WriteRequested(question, WriteTarget(self.watched, sha, group, job, self.state.marked))
        )

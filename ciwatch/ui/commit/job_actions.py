"""The actions of every tab whose cursor stands for a job."""

from collections.abc import Callable
from functools import partial

from textual import getters
from textual.binding import Binding
from textual.containers import Container

from ciwatch.checks.groups import JobView
from ciwatch.fetch.subscriptions import Subscription, for_job
from ciwatch.model.errors import UsageError
from ciwatch.model.excerpt import Location
from ciwatch.model.fetched import AnyRequest
from ciwatch.model.requests import JobsOfAttempt, SnippetAt
from ciwatch.model.runs import Job, Origin
from ciwatch.model.state import GREEN
from ciwatch.model.text import plural
from ciwatch.model.values import replace
from ciwatch.report.markdown import markdown_cause
from ciwatch.triage.board import versions
from ciwatch.ui import keys
from ciwatch.ui.base_app import BaseApp
from ciwatch.ui.commit.editing import edit_at
from ciwatch.ui.commit.selection import Selection, finding_of, select_job, with_test
from ciwatch.ui.commit.source import SourceScreen
from ciwatch.ui.commit.state import ViewState
from ciwatch.ui.screens.tab import TabBody
from ciwatch.watch.watch import Watch
from ciwatch.wording import failures
from ciwatch.wording.summary import subject_url


class JobActions(Container):
    """The keys that act on the selected job. A tab gets them by composing its panes inside this."""

    BINDINGS = [
        *(keys.SOURCE, keys.EDIT, keys.FAILED_LOG, keys.BROWSE, keys.COPY),
        *(keys.REPRODUCE, keys.MARK_JOB),
    ]
    app = getters.app(BaseApp)

    def __init__(
        self,
        tab: TabBody,
        watch: Watch,
        state: ViewState,
        chosen: Callable[[], Selection],
        jobs_to_mark: Callable[[], tuple[JobView, ...]] | None = None,
    ) -> None:
        """Act on `chosen()`, which is what the cursor of the tab's view stands for."""
        super().__init__()
        self._tab = tab
        self.watched = watch
        self.state = state
        self._chosen = chosen
        self._jobs_to_mark = jobs_to_mark or self._selected_job

    @property
    def _in_detail(self) -> Selection | None:
        return self._tab.detail.item if self._tab.detail.shows_cursor else None

    @property
    def selection(self) -> Selection:
        chosen, inner = self._chosen(), self._in_detail
        if inner is None:
            return chosen
        if inner.job_view:
            of_job = select_job(self.state, inner.job_view.key)
            return with_test(of_job, chosen.test) if chosen.test else of_job
        if inner.test:
            return with_test(chosen, inner.test)
        return replace(chosen, annotation=inner.annotation, location=inner.location, url=inner.url)

    def subscription(self) -> Subscription:
        chosen, board = self.selection, self.state.board
        requests: list[AnyRequest] = []
        if viewed := self.state.viewing.get(chosen.group.key) if chosen.group else None:
            requests.append(JobsOfAttempt(viewed[0].id, viewed[1]))
        if chosen.job_view:
            requests += for_job(chosen.job_view, board)
        if chosen.location:
            requests.append(SnippetAt(chosen.location))
        return Subscription(tuple(requests), live_job=chosen.job_view.job if chosen.job_view else None)

    def hints(self) -> list[Binding]:
        chosen = self.selection
        job_view, cause = chosen.job_view, chosen.cause
        group = self.state.board.group(chosen.group.key) if chosen.group else None
        has_command = chosen.test or (cause and (cause.finding.tests.failed or cause.finding.script))
        applies = [
            (keys.OPEN, job_view),
            (keys.FOLD, chosen.group and not job_view),
            (keys.FAILED_LOG, job_view and job_view.passed_on_retry),
            (keys.REPRODUCE, has_command),
            (keys.SOURCE, chosen.location),
            (keys.RERUN, job_view and job_view.run and job_view.job.ended and job_view.state not in GREEN),
            (keys.COPY, chosen.cause or chosen.annotation),
            (keys.SWITCH_PANE, job_view),
            (keys.ZOOM, self._tab.detail.shows_cursor or self._tab.is_zoomed),
            (keys.FILTER, self.state.groups),
            (keys.HISTORY, cause and cause.is_failure),
            (keys.EDIT, chosen.location),
            (keys.BROWSE, True),
            (keys.ATTEMPT, group and len(versions(self.state.board, group)) > 1),
            (keys.CANCEL, group and group.run and not group.run.completed),
        ]
        return [key for key, condition in applies if condition]

    def open(self, fold: Callable[[], None]) -> None:
        """Open the selected source or log, or call `fold` on a heading."""
        chosen, inner = self.selection, self._in_detail
        if inner and inner.location:
            self.action_source()
        elif chosen.url:
            self.action_browse()
        elif chosen.job_view:
            self._open_log(chosen)
        elif chosen.group:
            fold()
        else:
            raise UsageError("There is nothing here to open.")

    def action_failed_log(self) -> None:
        chosen = self.selection
        if not (chosen.job_view and chosen.job_view.failed_before):
            raise UsageError("This job has not failed in an earlier attempt.")
        self._open_log(chosen, chosen.job_view.failed_before)

    def _open_log(self, chosen: Selection, earlier: Job | None = None) -> None:
        # The log viewer is imported late, so that the first screen does not wait for it.
        from ciwatch.ui.commit.job_log import JobLogScreen

        assert chosen.job_view and chosen.group
        self.app.push_screen(JobLogScreen(self.watched, chosen.job_view, chosen.group, earlier, chosen.test))

    def action_reproduce(self) -> None:
        chosen = self.selection
        finding = finding_of(chosen.job_view, self.state.board) if chosen.job_view else None
        command = failures.command_of([chosen.test]) if chosen.test else None
        command = command or (failures.reproduction(finding) if finding else None)
        if not command:
            raise UsageError("No failed test or script is known here.")
        self.app.copy(command)

    def action_mark(self) -> None:
        job_views = self._jobs_to_mark()
        job_keys = {each.key for each in job_views if each.job.origin is Origin.JOB}
        if not job_keys:
            raise UsageError("Only Actions jobs can be marked.")
        state = self.state
        state.marked = state.marked - job_keys if job_keys <= state.marked else state.marked | job_keys
        self.app.show_message(f"{plural(len(state.marked), 'job')} marked: R re-runs them, esc unmarks them.")
        self._tab.changed()

    def _selected_job(self) -> tuple[JobView, ...]:
        job_view = self.selection.job_view
        return (job_view,) if job_view else ()

    def _location(self) -> Location:
        if (location := self.selection.location) is None:
            raise UsageError("Nothing here names a file and a line.")
        return location

    def action_source(self) -> None:
        self.app.push_screen(SourceScreen(self.watched, self._location()))

    def action_edit(self) -> None:
        self.app.in_background(self, partial(edit_at, self.app, self.watched, self._location()))

    def _url(self) -> str:
        chosen = self.selection
        if chosen.url:
            return chosen.url
        # A deployment is approved on the run's page.
        if chosen.job_view and chosen.job_view.job.url and not (chosen.run and chosen.run.gates):
            return chosen.job_view.job.url
        return chosen.run.url if chosen.run else subject_url(self.state.board.snapshot)

    def action_browse(self) -> None:
        self.app.browse(self._url())

    def action_copy(self) -> None:
        chosen = self.selection
        if chosen.annotation:
            self.app.copy(chosen.annotation.message)
        elif chosen.test:
            self.app.copy(chosen.test.name)
        elif chosen.cause:
            self.app.copy(markdown_cause(chosen.cause, self.state.board))
        else:
            self.app.copy(self._url())

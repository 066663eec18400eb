"""The main screen's keys that lead off it: to other screens, the clipboard, files and GitHub."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ciwatch.actions import orders
from ciwatch.actions.dispatcher import OutdatedOrderError
from ciwatch.actions.orders import Order
from ciwatch.insight.board import Board
from ciwatch.insight.endings import Kind
from ciwatch.insight.groups import Cell, Group
from ciwatch.model.errors import TooLargeError, UsageError
from ciwatch.model.excerpt import Location
from ciwatch.model.runs import Artifact, Job, Run
from ciwatch.model.subject import PullRequest
from ciwatch.model.text import plural
from ciwatch.report.markdown import markdown_report
from ciwatch.report.marks import size
from ciwatch.report.summary import subject_url
from ciwatch.target.parse import Target
from ciwatch.ui.screens.picker import PickerScreen
from ciwatch.ui.screens.question import QuestionScreen
from ciwatch.ui.screens.source import SourceScreen, edit_at

if TYPE_CHECKING:
    from ciwatch.ui.screens.main import MainScreen

_DOWNLOADS = "downloads"
_Choices = Callable[[Board, Run | None, Job | None], list[Order]]


class Commands:
    def __init__(self, screen: "MainScreen") -> None:
        self._screen = screen

    def open_job(self, cell: Cell, group: Group, earlier: Job | None = None) -> None:
        # The log viewer is imported late, so that the first screen does not wait for it.
        from ciwatch.ui.screens.job import JobScreen

        screen = self._screen
        screen.attend()
        screen.app.push_screen(JobScreen(screen.watched, screen.state, cell, group, earlier))

    def do_failed_log(self) -> None:
        chosen = self._screen.selection
        if not (chosen.cell and chosen.group and chosen.cell.failed_before):
            raise UsageError("This job has not failed in an earlier attempt.")
        self.open_job(chosen.cell, chosen.group, chosen.cell.failed_before)

    def _location(self) -> Location:
        location = self._screen.selection.location
        if location is None:
            raise UsageError("Nothing here names a file and a line.")
        return location

    def do_source(self) -> None:
        self._screen.app.push_screen(SourceScreen(self._screen.watched, self._location()))

    def do_edit(self) -> None:
        self._screen.in_background(partial(edit_at, self._screen, self._screen.watched, self._location()))

    def _url(self) -> str:
        chosen = self._screen.selection
        run = chosen.cell.run if chosen.cell else chosen.group.run if chosen.group else None
        if chosen.artifact and run:
            return f"{run.url}#artifacts"
        if chosen.cell and chosen.cell.job.url:
            # A deployment is approved on the run's page.
            return run.url if run and run.gates else chosen.cell.job.url
        return run.url if run else subject_url(self._screen.state.board.snapshot)

    def do_browse(self) -> None:
        self._screen.browse(self._url())

    def do_copy(self) -> None:
        chosen, state = self._screen.selection, self._screen.state
        if chosen.annotation:
            self._screen.copy(chosen.annotation.message)
        elif chosen.cause:
            self._screen.copy(markdown_report(state.board, state.now, [chosen.cause]))
        else:
            self._screen.copy(
                chosen.artifact.digest or chosen.artifact.name if chosen.artifact else self._url()
            )

    def do_copy_summary(self) -> None:
        self._screen.copy(markdown_report(self._screen.state.board, self._screen.state.now))

    def do_refresh(self) -> None:
        self._screen.in_background(self._screen.watched.refresh)
        self._screen.say("Refreshing…")

    def do_evidence(self) -> None:
        if not self._screen.state.board.snapshot.allowance.anonymous:
            raise UsageError("With a token, the base branch and usual times are looked up without asking.")
        self._screen.wants_evidence = True
        self._screen.say("Looking up the base branch and usual times…")

    def _switch(self, name: str, target: Target) -> None:
        self._screen.say(f"Opening {name}…")
        self._screen.post_message(self._screen.SwitchWanted(target))

    def do_pick_pull(self) -> None:
        watch = self._screen.watched

        def choose(pull: PullRequest) -> None:
            self._switch(f"#{pull.number}", Target(watch.repository, pull=pull.number))

        self._screen.app.push_screen(PickerScreen(watch, choose))

    def do_newer_run(self) -> None:
        board, chosen = self._screen.state.board, self._screen.selection
        cells = [
            cell for cause in board.causes if cause.finding.kind is Kind.SUPERSEDED for cell in cause.cells
        ]
        runs = [cell.run for cell in sorted(cells, key=lambda cell: cell is not chosen.cell) if cell.run]
        if not runs:
            raise UsageError("No run here was superseded by a newer one.")
        lookup = board.details.replacements.get(runs[0].id)
        if not lookup or not lookup.value:
            raise UsageError((lookup and lookup.reason) or "Still looking for the newer run; press u again.")
        self._switch(
            orders.name_of(lookup.value), Target(self._screen.watched.repository, run=lookup.value.id)
        )

    def preview(self, artifact: Artifact) -> None:
        from ciwatch.actions.preview import MAX_ARTIFACT_BYTES
        from ciwatch.ui.screens.members import MembersScreen

        if artifact.size > MAX_ARTIFACT_BYTES and not artifact.expired:
            raise TooLargeError(
                f"Previews stop at {size(MAX_ARTIFACT_BYTES)}, and this is {size(artifact.size)}; "
                "d downloads it."
            )
        self._screen.app.push_screen(
            MembersScreen(self._screen.watched, artifact, partial(self._start_downloads, [artifact]))
        )

    def do_mark(self) -> None:
        artifacts = self._screen.artifacts
        if not artifacts.item:
            raise UsageError("There is no artifact to mark.")
        artifacts.marks ^= {artifacts.item}
        artifacts.move(0, 1)
        artifacts.repaint()

    def do_download(self) -> None:
        self._start_downloads(self._screen.artifacts.chosen())

    def _start_downloads(self, artifacts: list[Artifact]) -> None:
        screen = self._screen
        chosen = [each for each in artifacts if each.id not in screen.downloads.under_way]
        if not chosen:
            raise UsageError(
                "That is already on its way."
                if screen.artifacts.item
                else "There is no artifact to download."
            )
        folder = screen.shell.settings.folder.resolve()
        for artifact in chosen:
            screen.in_background(partial(self._download, artifact, folder), _DOWNLOADS)
        screen.artifacts.marks.clear()
        screen.say(f"Downloading {plural(len(chosen), 'artifact')} to {folder}; x cancels.")

    async def _download(self, artifact: Artifact, folder: Path) -> None:
        try:
            await self._screen.downloads.save(self._screen.watched, artifact, folder)
        finally:
            if self._screen.is_running:
                self._screen.artifacts.repaint()
                self._screen.after_key()

    def do_stop_downloads(self) -> None:
        if not self._screen.downloads.under_way:
            raise UsageError("No download is under way.")
        self._screen.workers.cancel_group(self._screen, _DOWNLOADS)
        self._screen.say("Cancelled; no partial file is kept.")

    def do_rerun(self) -> None:
        self._ask("Re-run?", orders.rerun_choices)

    def do_cancel(self) -> None:
        cancelled = self._screen.watched.dispatcher.ignored_cancels
        self._ask("Cancel?", lambda board, run, job: orders.cancel_choices(board, run, cancelled))

    def do_approve(self) -> None:
        self._ask("Approve?", lambda board, run, job: orders.approve_choices(board))

    def _ask(self, title: str, choices: _Choices) -> None:
        screen, watch, chosen = self._screen, self._screen.watched, self._screen.selection
        watch.check_may_act()

        def choices_on(board: Board) -> list[Order]:
            # By the cursor's key, so that it is about the latest attempt even while history is shown.
            group = board.group(chosen.group.key) if chosen.group else None
            cell = board.cell(chosen.cell.key) if chosen.cell else None
            run = cell.run if cell else group.run if group else None
            return choices(board, run, cell.job if cell else None)

        def put(*, changed: bool = False) -> None:
            screen.app.push_screen(QuestionScreen(title, watch.board, choices_on, answer, changed=changed))

        def answer(order: Order, seen: Board) -> None:
            screen.in_background(partial(give, order, seen))

        async def give(order: Order, seen: Board) -> None:
            screen.say("Sending…")
            try:
                await watch.give(order, seen.snapshot)
            except OutdatedOrderError as error:
                screen.say(str(error), "failed")
                put(changed=True)

        put()

"""The app for `--log`: a log, a report's tests, or a list of the jobs in a file."""

from collections.abc import Iterator

from textual.binding import Binding
from textual.screen import Screen

from ciwatch.diagnose.saved import SavedFile, SavedJob
from ciwatch.model.failed_tests import FailedTests
from ciwatch.ui import keys
from ciwatch.ui.base_app import BaseApp
from ciwatch.ui.log.failed_tests import TestsScreen
from ciwatch.ui.log.screen import FileScreen
from ciwatch.ui.screens.page import ListPage
from ciwatch.ui.settings import Settings
from ciwatch.ui.widgets.rows import GAP, Row, paragraph
from ciwatch.wording import failures


class _JobsScreen(ListPage[SavedJob]):
    BINDINGS = [keys.OPEN, keys.NEXT_FAILURE, keys.PREVIOUS_FAILURE]

    def __init__(self, saved: SavedFile) -> None:
        super().__init__()
        self._saved = saved

    def on_mount(self) -> None:
        self.banner.set_lines([([(f" {self._saved.name}", "strong")], "bar")])

    def hints(self) -> list[Binding]:
        return [keys.OPEN, keys.HELP, keys.LEAVE]

    def build(self, width: int) -> Iterator[Row[SavedJob]]:
        for finding, jobs in self._saved.causes:
            yield from paragraph(failures.brief(finding), "failed", width)
            yield from (Row([(f"  {job.name}", "")], id(job), job) for job in jobs)
            yield GAP

    def action_next_failure(self, direction: int) -> None:
        jobs = list(self.rows.reading_order())
        self.rows.select(jobs[(jobs.index(self.rows.cursor) + direction) % len(jobs)])

    def action_open(self) -> None:
        if job := self.rows.item:
            self.app.push_screen(FileScreen(job.name, job))


class LogApp(BaseApp):
    """The app that shows a saved log or report, without GitHub."""

    def __init__(self, saved: SavedFile, settings: Settings) -> None:
        super().__init__(settings)
        self._saved = saved

    def on_page_quit_requested(self) -> None:
        self.exit()

    def get_default_screen(self) -> Screen[None]:
        saved = self._saved
        first, *others = [job for job in saved.jobs if job.finding] or saved.jobs[:1]
        if others:
            return _JobsScreen(saved)
        if first.log is None:
            return TestsScreen(saved.name, first.finding.tests if first.finding else FailedTests())
        return FileScreen(f"{saved.name} · {first.name}" if first.name else saved.name, first)


async def run_log_app(saved: SavedFile, settings: Settings) -> None:
    await LogApp(saved, settings).run_until_exit()

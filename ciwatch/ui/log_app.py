"""The app for `--log`: the viewer alone."""

from textual.screen import Screen

from ciwatch.logs.file import LogFile
from ciwatch.model.excerpt import Excerpt
from ciwatch.ui.base_app import BaseApp
from ciwatch.ui.screens.log import FileScreen
from ciwatch.ui.settings import Settings


class LogApp(BaseApp):
    def __init__(self, log: LogFile, name: str, excerpt: Excerpt | None, settings: Settings) -> None:
        super().__init__(settings)
        self._viewer = FileScreen(log, name, excerpt)

    def get_default_screen(self) -> Screen[None]:
        return self._viewer


async def run_log(log: LogFile, name: str, excerpt: Excerpt | None, settings: Settings) -> None:
    await LogApp(log, name, excerpt, settings).run_to_the_end()

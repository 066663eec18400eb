from textual.binding import Binding
from textual.widgets import Label

from ciwatch.ui import keys
from ciwatch.ui.base_app import BaseApp
from ciwatch.ui.filtering import has_words
from ciwatch.ui.screens.tab import TabBody
from ciwatch.ui.screens.tabbed import TabbedScreen
from ciwatch.ui.settings import Settings
from ciwatch.ui.widgets.rows import Row, RowsView, paragraph
from tests.support.screen import Driver


class NamesTab(TabBody):
    def __init__(self, title, *names):
        super().__init__(title)
        self.names = names
        self.view = RowsView(self.build, classes="view")

    def build(self, width):
        return [Row([(name, "")], name) for name in self.names if has_words(name, self.text_filter.words)]

    def describe(self, width):
        return paragraph(f"About {self.cursor}", "", width)

    def hints(self):
        return [keys.FILTER]


class NamesScreen(TabbedScreen):
    BINDINGS = [Binding("2", "show_tab('flaky')")]  # noqa: RUF012


async def test_a_tabbed_screen_needs_no_watch():
    tabs = [NamesTab("Commits", "first", "second"), NamesTab("Flaky", "test_timer", "test_mirror")]
    async with BaseApp(Settings()).run_test() as pilot:
        await pilot.app.push_screen(NamesScreen(Label("acme/engine"), tabs))
        screen = Driver(pilot)
        await screen.press("down")
        await screen.until("About second")
        assert screen.lines[1].split() == ["1", "Commits", "2", "Flaky"]
        await screen.press("2", "/", "m", "i", "enter")
        await screen.until("About test_mirror")
        assert "test_timer" not in screen.text
        await screen.press("escape")
        await screen.until("test_timer")

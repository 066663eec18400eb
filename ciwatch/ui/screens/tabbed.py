"""The base class of screens with a header and numbered tabs."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import ContentSwitcher, Label, Tab, Tabs

from ciwatch.ui import keys
from ciwatch.ui.screens.page import Page
from ciwatch.ui.screens.tab import TabBody
from ciwatch.ui.widgets.prompt import Prompt

TabT = TypeVar("TabT", bound=TabBody)


class TabbedScreen(Page, Generic[TabT]):
    """A header, a bar of tabs, the open tab and the key bar.

    A subclass binds a key to `show_tab('NAME')` for each tab, where NAME is its title in lower case.
    """

    BINDINGS = [keys.FILTER]
    shows_states = True

    def __init__(self, header: Widget, tabs: Sequence[TabT]) -> None:
        super().__init__()
        self.tabs = {str(tab.id): tab for tab in tabs}
        self._header = header
        # Notices go below the tab, where they push nothing down as they come and go.
        self.notices: Widget | None = None
        self._labels = {name: Tab(self._label(name), id=name) for name in self.tabs}
        self._tab_bar = Tabs(*self._labels.values())
        self._tab_bar.can_focus = False
        self._filter_label = Label(markup=False)
        # The other tabs are mounted when they are first opened, which shortens the start.
        self._switcher = ContentSwitcher(tabs[0], id="body", initial=tabs[0].id)
        self.tab = tabs[0]

    def compose(self) -> ComposeResult:
        yield self._header
        yield Horizontal(self._tab_bar, self._filter_label, id="tab-bar")
        yield self._switcher
        if self.notices:
            yield self.notices
        yield self.key_bar

    def hints(self) -> list[Binding]:
        return [*self.tab.hints(), keys.HELP, self.exit_key]

    def draw_bars(self) -> None:
        super().draw_bars()
        if (text := self.tab.filter_text) != self._filter_label.content:
            self._filter_label.update(text)

    def draw_tab_labels(self) -> None:
        """Bring the counts beside the tabs' titles up to date."""
        for name, label in self._labels.items():
            if label.label_text != (text := self._label(name)):
                label.label = text

    def _label(self, name: str) -> str:
        tab, number = self.tabs[name], list(self.tabs).index(name) + 1
        count = tab.count()
        return f"{number} {tab.title} ({count})" if count else f"{number} {tab.title}"

    async def on_tabs_tab_activated(self) -> None:
        await self.action_show_tab(self._tab_bar.active)

    async def action_show_tab(self, name: str) -> None:
        tab = self.tabs[name]
        if tab is not self.tab:
            if not tab.is_attached:
                await self._switcher.add_content(tab)
            self.tab, self._switcher.current = tab, name
            with self._tab_bar.prevent(Tabs.TabActivated):
                self._tab_bar.active = name
        tab.take_focus()
        tab.changed()

    async def action_filter(self) -> None:
        def filter_by(words: str) -> None:
            self.tab.text_filter.words = words
            self.tab.changed()

        await Prompt(self.tab.view, self.tab.text_filter.words, filter_by).open_in(self)

    async def action_back(self) -> None:  # type: ignore[override]
        if not self.tab.step_back():
            await self.back_from_tab()

    async def back_from_tab(self) -> None:
        """Handle esc when the open tab has nothing left to undo."""
        super().action_back()

"""Every key that works on the screen beneath, and every theme, by name."""

from collections.abc import Iterator

from ciwatch.ui.keys import KEYS, SECTIONS, Key
from ciwatch.ui.lines import spread
from ciwatch.ui.screens.dialog import ListDialog
from ciwatch.ui.screens.keyed import KeyedScreen
from ciwatch.ui.state import has_words
from ciwatch.ui.widgets.rows import Row


class PaletteScreen(ListDialog):
    def __init__(self, over: KeyedScreen) -> None:
        super().__init__("Commands")
        self._over = over
        self.typed = ""

    def build(self, width: int) -> Iterator[Row]:
        entries: list[tuple[str, str, Key | str]] = [
            (key.help, key.shown[0], key)
            for key in KEYS
            if self._over.place in key.places and key not in SECTIONS["Move"] and key.action != "palette"
        ]
        entries += [(f"Theme: {name}", "", name) for name in sorted(self.app.available_themes)]
        matching = [entry for entry in entries if has_words(entry[0], self.words)]
        for text, shown, choice in matching:
            yield Row(spread([(text, "")], [(shown, "accent")], width), text, choice)
        if not matching:
            yield Row([("No command matches.", "muted")])

    def typing_ended(self, *, kept: bool) -> None:
        (self.do_go_in if kept else self.do_back)()

    def do_go_in(self) -> None:
        choice = self.rows.item
        self.do_back()
        if isinstance(choice, Key):
            self._over.perform(choice)
        elif choice:
            self.app.theme = choice

"""A screen that takes its keys from the one table, and has a footer to answer in."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, cast

from textual import events
from textual.screen import Screen

from ciwatch.model.errors import CiwatchError, from_the_system
from ciwatch.model.text import clean, plural, shorten
from ciwatch.report.marks import Span
from ciwatch.ui import outside
from ciwatch.ui.keys import Key, Place, key_for, key_of, why_not
from ciwatch.ui.widgets.footer import Footer

if TYPE_CHECKING:
    from ciwatch.insight.board import Board
    from ciwatch.ui.shell import Shell


class Movable(Protocol):
    def move(self, dx: int, dy: int) -> None: ...

    def page(self, direction: int) -> None: ...

    def to_end(self, direction: int) -> None: ...


class KeyedScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = ""

    def __init__(self) -> None:
        super().__init__()
        self.footer = Footer()
        # The text after "/" while it is being typed.
        self.typed: str | None = None
        self.ready = asyncio.Event()

    @property
    def place(self) -> Place:
        raise NotImplementedError

    @property
    def view(self) -> Movable:
        """What the movement keys act on."""
        raise NotImplementedError

    @property
    def shell(self) -> "Shell":
        return cast("Shell", self.app)

    def show(self, board: "Board") -> None:
        """A new board has come."""

    def performers(self) -> tuple[object, ...]:
        """Who has the `do_` methods."""
        return (self,)

    def hints(self) -> list[str]:
        """The actions for the footer, most useful first. The last two always stay."""
        raise NotImplementedError

    def status(self) -> list[Span]:
        """For the footer's right end."""
        return []

    def typing_changed(self, text: str) -> None:
        """What is typed after "/" has changed."""

    def typing_ended(self, *, kept: bool) -> None:
        """With enter, or else with escape."""

    def after_key(self) -> None:
        keys = (key_of(action, self.place) for action in self.hints())
        self.footer.describe([key for key in keys if key], self.typed, self.status())

    def on_footer_hint_clicked(self, message: Footer.HintClicked) -> None:
        self.perform(message.key)

    def on_screen_resume(self) -> None:
        self.ready.set()
        self.after_key()

    def say(self, text: str, role: str = "") -> None:
        self.footer.say(text, role)

    def take_key(self, event: events.Key) -> None:
        if self.footer.message:
            self.say("")
        if self.typed is not None and self._type(self.typed, event):
            self.after_key()
        elif key := key_for(event.key, self.place):
            self.perform(key)
        else:
            self.say(why_not(event.key, self.place))

    def on_paste(self, event: events.Paste) -> None:
        if self.typed is not None:
            self._retype(self.typed + clean(event.text).strip())
            self.after_key()

    def _type(self, typed: str, event: events.Key) -> bool:
        if event.key in ("enter", "escape"):
            if event.key == "escape":
                self._retype("")
            self.typed = None
            self.typing_ended(kept=event.key == "enter")
        elif event.key in ("backspace", "ctrl+w", "ctrl+u"):
            kept = {"backspace": typed[:-1], "ctrl+w": typed.rstrip()[: typed.rstrip().rfind(" ") + 1]}
            self._retype(kept.get(event.key, ""))
        elif event.is_printable and event.character:
            self._retype(typed + event.character)
        else:
            return False
        return True

    def _retype(self, text: str) -> None:
        self.typed = text
        self.typing_changed(text)

    def perform(self, key: Key) -> None:
        name = f"do_{key.action}"
        action: Callable[[], None] = next(
            getattr(each, name) for each in self.performers() if hasattr(each, name)
        )
        try:
            action()
        except CiwatchError as error:
            self.say(str(error), "warning")
        except OSError as error:
            self.say(str(from_the_system(error)), "failed")
        self.after_key()

    def in_background(self, work: Callable[[], Awaitable[None]], group: str = "default") -> None:
        """It is cancelled with the screen, and an expected failure goes to the footer."""

        async def guarded() -> None:
            try:
                await work()
            except CiwatchError as error:
                self.say(str(error), "failed")
            except OSError as error:
                self.say(str(from_the_system(error)), "failed")

        self.run_worker(cast(Any, guarded), group=group)

    def copy(self, text: str) -> None:
        self.app.copy_to_clipboard(text)
        self.in_background(
            partial(asyncio.to_thread, outside.copy_with_system_tool, text, self.shell.settings.env)
        )
        lines = text.count("\n") + 1
        self.say(f"Copied {shorten(text, 200) if lines == 1 else plural(lines, 'line') + ' of Markdown'}")

    def browse(self, url: str) -> None:
        if url and self.shell.settings.simulated:
            self.say(f"Not opened, since this GitHub is simulated: {url}")
        elif outside.open_in_browser(url, self.shell.settings.env):
            self.say(f"Opened {url}")
        else:
            self.copy(url)
            self.say(f"There is no browser here, so the link was copied: {url}")

    def do_up(self) -> None:
        self.view.move(0, -1)

    def do_down(self) -> None:
        self.view.move(0, 1)

    def do_left(self) -> None:
        self.view.move(-1, 0)

    def do_right(self) -> None:
        self.view.move(1, 0)

    def do_page_up(self) -> None:
        self.view.page(-1)

    def do_page_down(self) -> None:
        self.view.page(1)

    def do_top(self) -> None:
        self.view.to_end(-1)

    def do_bottom(self) -> None:
        self.view.to_end(1)

    def do_back(self) -> None:
        if self.app.screen is self:
            self.app.pop_screen()

    def do_help(self) -> None:
        self.shell.open_help(self)

    def do_palette(self) -> None:
        self.shell.open_palette(self)

    def do_quit(self) -> None:
        self.shell.leave(self)

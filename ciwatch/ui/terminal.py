"""The terminal itself: its title and bell, and what Textual wrongly assumes of it."""

import codecs
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from ciwatch.model.text import clean, shorten

ENTER_FULL_SCREEN, LEAVE_FULL_SCREEN = "\x1b[?1049h", "\x1b[?1049l"
SAVE_TITLE = "\x1b[22;0t"
# The empty title is for terminals that keep no stack of titles.
RESTORE_TITLE = "\x1b]2;\x07\x1b[23;0t"


def title_sequence(text: str) -> str:
    return f"\x1b]2;{shorten(clean(text), 120)}\x07"


def notification_sequence(text: str, env: Mapping[str, str]) -> str:
    # Some terminals read a number at the start as a command, so our name goes first.
    sequence = f"\x1b]9;ciwatch: {shorten(clean(text), 200)}\x07"
    if env.get("TMUX"):
        sequence = f"\x1bPtmux;\x1b{sequence}\x1b\\"
    return f"{sequence}\x07"


@contextmanager
def forgiving_terminal() -> Iterator[None]:
    """Textual draws on stderr, which may go to a file, and its input thread dies on a byte that is not UTF-8.

    Terminals send such bytes for the mouse past column 95, and for letters in an 8-bit locale.
    """
    if sys.platform != "win32":
        from textual.drivers import linux_driver

        vars(linux_driver)["getincrementaldecoder"] = lambda name: partial(
            codecs.getincrementaldecoder(name), "replace"
        )
    errors = sys.__stderr__
    vars(sys)["__stderr__"] = sys.__stdout__
    try:
        yield
    finally:
        vars(sys)["__stderr__"] = errors

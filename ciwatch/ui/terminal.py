"""What ciwatch does to the terminal itself: the full screen, the echo, the title and notifications."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from ciwatch.model.text import clean, shorten

ENTER_FULL_SCREEN, LEAVE_FULL_SCREEN = "\x1b[?1049h", "\x1b[?1049l"
SAVE_TITLE = "\x1b[22;0t"
# The empty title is for terminals that keep no stack of titles.
RESTORE_TITLE = "\x1b]2;\x07\x1b[23;0t"


@contextmanager
def without_echo() -> Iterator[None]:
    """Keep typed keys off the screen while the context lasts. They still wait to be read."""
    if sys.platform == "win32" or not sys.stdin.isatty():
        yield
        return
    import termios
    import tty

    before = termios.tcgetattr(sys.stdin)
    quiet = [*before]
    quiet[tty.LFLAG] &= ~termios.ECHO
    termios.tcsetattr(sys.stdin, termios.TCSANOW, quiet)
    try:
        yield
    finally:
        # The terminal may have gone.
        with suppress(termios.error):
            termios.tcsetattr(sys.stdin, termios.TCSANOW, before)


def title_sequence(text: str) -> str:
    return f"\x1b]2;{shorten(clean(text), 120)}\x07"


def notification_sequence(text: str, env: Mapping[str, str]) -> str:
    # Some terminals read a number at the start as a command, so our name goes first.
    sequence = f"\x1b]9;ciwatch: {shorten(clean(text), 200)}\x07"
    if env.get("TMUX"):
        sequence = f"\x1bPtmux;\x1b{sequence}\x1b\\"
    return f"{sequence}\x07"

"""Mends what Textual assumes of the terminal."""

import codecs
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial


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

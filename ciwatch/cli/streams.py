"""The standard streams, any of which may be closed, full or not a terminal."""

import io
import os
import sys
from contextlib import suppress
from typing import TextIO

from ciwatch.model.errors import UsageError
from ciwatch.model.text import clean, to_ascii, without_runner_commands


def prepare_streams() -> None:
    """Open any closed standard stream, whose number would else go to the next file that is opened."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            # Opened for reading, so that a report cannot seem to have been written.
            os.dup2(os.open(os.devnull, os.O_WRONLY if name == "stderr" else os.O_RDONLY), number)
            stand_in = open(number, "w" if number else "r", closefd=False)  # noqa: SIM115
            setattr(sys, name, stand_in)
            setattr(sys, f"__{name}__", stand_in)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


def can_write_unicode() -> bool:
    return (sys.stdout.encoding or "utf").lower().startswith("utf")


def print_output(text: str, *, only_ascii: bool = False) -> None:
    write_output(f"{text}\n", only_ascii=only_ascii)


def print_error(text: str) -> None:
    write_diagnostic(f"ciwatch: {clean(text)}\n")


def write_diagnostic(text: str) -> None:
    with suppress(OSError):
        _write(sys.stderr, without_runner_commands(text))


def write_output(text: str, *, only_ascii: bool = False) -> None:
    try:
        # Any output can end up in a workflow's log.
        _write(sys.stdout, without_runner_commands(to_ascii(text) if only_ascii else text))
    except BrokenPipeError:
        return
    except OSError as error:
        raise UsageError(f"Cannot write the output ({error.strerror}); check where it is sent.") from None


def _write(stream: TextIO, text: str) -> None:
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        # Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def attach_stdin_to_terminal() -> bool:
    """Make stdin the terminal even if it was a pipe, and return whether there is one to read keys from."""
    if not os.isatty(0):
        try:
            os.dup2(os.open("CONIN$" if os.name == "nt" else "/dev/tty", os.O_RDWR), 0)
        except OSError:
            return False
    return True

"""Reads a Java stack trace, for the runners that print one."""

import re
from collections.abc import Iterable

from ciwatch.diagnose.runners.output import OutputLine
from ciwatch.diagnose.runners.runner import Place, statement

FRAME = re.compile(r" *at (?:[\w.@-]*/+)?([\w.$]+)\.([^.(]+)\(([\w$]+\.\w+):(\d{1,7})\)")
_PACKAGE = re.compile(r"^(?:[a-z]\w*\.)+(?=[A-Z][\w$]*(?::| at |$))")


def simple(owner: str) -> str:
    """Return the outermost class of a name such as `shop.CartTest$Empty`."""
    return owner.rpartition(".")[2].partition("$")[0]


def trace(rows: Iterable[OutputLine], owner: str) -> tuple[str, Place | None]:
    """Return a trace's message and its first frame in `owner`, with a path from the root of the packages."""
    message_rows: list[OutputLine] = []
    place, is_in_frames = None, False
    for row in rows:
        is_in_frames |= row.text.lstrip().startswith("at ")
        if not is_in_frames:
            message_rows.append(row)
        elif (frame := FRAME.match(row.text)) and simple(frame[1]) == simple(owner):
            place = "/".join([*frame[1].split(".")[:-1], frame[3]]), int(frame[4])
            break
    return _PACKAGE.sub("", statement(message_rows, 4)), place

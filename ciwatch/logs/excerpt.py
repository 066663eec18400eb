"""Picks the headline and the few lines of a log that explain its failure."""

from collections.abc import Sequence

from ciwatch.logs.file import LogFile
from ciwatch.logs.locations import locations_in
from ciwatch.logs.outline import outline_of
from ciwatch.logs.signature import signature_of
from ciwatch.model.excerpt import MAX_LINE_LENGTH, MAX_LINES, Excerpt
from ciwatch.model.runs import Step
from ciwatch.model.text import shorten


def find_excerpt(log: LogFile, steps: Sequence[Step] = ()) -> Excerpt | None:
    """None when the log shows no failure at all."""
    errors = outline_of(log, steps).errors
    if not errors:
        return None
    numbers = range(max(errors[0] + 1 - MAX_LINES, 0), errors[0] + 1)
    lines = tuple(shorten(log.line(number).text, MAX_LINE_LENGTH) for number in numbers)
    return Excerpt(
        lines[-1], lines, tuple(numbers), errors[0], signature_of(lines[-1]), locations_in("\n".join(lines))
    )

"""Lists the failed tests of a JUnit XML or TRX report. docs/test-reports.md has the limits."""

from typing import BinaryIO

from ciwatch.failures.formats import junit, trx
from ciwatch.failures.formats.elements import OtherFormatError, elements
from ciwatch.failures.formats.tally import Report
from ciwatch.model.text import clean

__all__ = ["Report", "read_report"]


def read_report(stream: BinaryIO, name: str) -> Report | None:
    """None when the stream is no test report, which its first 128 kB tell. Messages call it `name`.

    Raises `UsageError` for a report that is broken, and `TooLargeError` for one past a limit.
    """
    found = elements(stream, clean(name), (*junit.ROOTS, *trx.ROOTS))
    try:
        root = next(found)
    except OtherFormatError:
        return None
    return trx.read(found) if root.tag in trx.ROOTS else junit.read(found)

"""Lists the failed tests of a JUnit XML or TRX report. `formats/__init__.py` has the limits."""

import zipfile
from pathlib import Path
from typing import BinaryIO

from ciwatch.diagnose.formats import junit, trx
from ciwatch.diagnose.formats.collector import Report
from ciwatch.diagnose.formats.elements import OtherFormatError, elements
from ciwatch.logs.zips import files_in, open_member, open_zip
from ciwatch.model.errors import CiwatchError, TooLargeError
from ciwatch.model.failed_tests import FailedTests, merge_failed_tests
from ciwatch.model.text import clean
from ciwatch.model.values import replace

__all__ = ["Report", "read_report", "read_reports"]

_SUFFIXES = (".xml", ".trx")
_MAX_UNPACKED_BYTES = 200_000_000


def read_report(stream: BinaryIO, name: str) -> Report | None:
    """Read one report, or return None if the stream's first 128 kB show that it is none.

    Raises `UsageError` for a report that is broken, and `TooLargeError` for one past a limit. Their messages
    call it `name`.
    """
    found = elements(stream, clean(name), (*junit.ROOTS, *trx.ROOTS))
    try:
        root = next(found)
    except OtherFormatError:
        return None
    return trx.read(found) if root.tag in trx.ROOTS else junit.read(found)


def read_reports(path: Path, name: str) -> FailedTests:
    """Return the failed tests of one file, or of all the reports in a zip.

    If one of several reports cannot be read, the count is unknown.
    """
    if not zipfile.is_zipfile(path):
        with path.open("rb") as file:
            report = read_report(file, name)
        return report.failed if report else FailedTests()
    with open_zip(path, name) as archive:
        entries = [each for each in files_in(archive) if each.filename.lower().endswith(_SUFFIXES)]
        if sum(each.file_size for each in entries) > _MAX_UNPACKED_BYTES:
            raise TooLargeError(
                f"The reports in {name} are over {_MAX_UNPACKED_BYTES // 10**6} MB; download it."
            )
        lists, errors = [], []
        for entry in entries:
            try:
                with open_member(archive, entry) as file:
                    report = read_report(file, entry.filename)
                if report:
                    lists.append(report.failed)
            except CiwatchError as error:
                errors.append(error)
    found = merge_failed_tests(lists)
    if errors and not found.tests:
        raise errors[0]
    return replace(found, counted=None) if errors else found

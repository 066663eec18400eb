"""Decides which lines of a log are worth scoring: the output of the step that failed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ciwatch.logs.file import LogFile
from ciwatch.logs.line import Marker
from ciwatch.logs.outline import Outline, Section
from ciwatch.model.state import State

# No rule sees more of a line than this, so a long line costs no more than a short one.
SCORED_CHARACTERS = 400
# A longer step is read in full only at its end, and before that around words that suggest a failure.
TAIL_LINES = 10_000
EARLY_LINES = 4_000
_EARLY_WORDS = (b"FAIL", b"rror:", b"error[", b"ERROR")
_AROUND_EARLY_WORD = range(-2, 10)
_MAX_FAILED_STEPS = 3
EXIT_LINE = re.compile(r"Process completed with exit code (-?\d+)")
_SKIPPED = frozenset({Marker.END_GROUP, Marker.DEBUG, Marker.START_ACTION, Marker.END_ACTION})


class Row(NamedTuple):
    number: int
    marker: Marker
    text: str


def failed_sections(log: LogFile, outline: Outline) -> list[Section]:
    """The steps that may have failed the job, the likeliest first."""
    for state in (State.FAILED, State.CANCELLED):
        known = next((section for section in outline.sections if section.state is state), None)
        # Lines are given to steps by a heuristic, and a step that failed always logs an error.
        if known and (outline.errors_in(known.start, known.stop) or not outline.errors):
            return [known]
    sections = outline.sections or [Section("", 0, len(log))]
    with_errors = [section for section in sections if outline.errors_in(section.start, section.stop)]
    # A step that goes on long after its last error line has survived it.
    ended_by_error = [
        section
        for section in with_errors
        if section.stop - outline.errors_in(section.start, section.stop)[-1] <= 3
        or EXIT_LINE.match(log.line(outline.errors_in(section.start, section.stop)[-1]).text)
    ]
    return (ended_by_error or with_errors)[:_MAX_FAILED_STEPS]


def rows_of(log: LogFile, outline: Outline, section: Section) -> list[Row]:
    """The section's output up to its exit, without blank lines and echoed scripts."""
    stop = section.stop
    if (errors := outline.errors_in(section.start, stop)) and EXIT_LINE.match(log.line(errors[-1]).text):
        stop = errors[-1] + 1
    tail = max(section.start, stop - TAIL_LINES)
    early = sorted(_early_lines(log, outline, section.start, tail))
    lines = [(number, log.line(number, colours=False)) for number in early]
    lines += enumerate(log.lines(tail, stop, colours=False), tail)
    rows = []
    echo_stop = 0
    for number, line in lines:
        if line.marker is Marker.GROUP and line.text.startswith("Run "):
            group = outline.group_at(number)
            echo_stop = group.stop if group and group.closed else number + 1
        if number >= echo_stop and line.marker not in _SKIPPED and line.text.strip():
            rows.append(Row(number, line.marker, line.text[:SCORED_CHARACTERS].rstrip()))
    return rows


def script_of(log: LogFile, outline: Outline, section: Section) -> list[Row]:
    """The script that a step ran, which is all there is to show when it printed nothing."""
    group = outline.group_at(section.start)
    rows = []
    if group and group.closed:
        stop = min(group.stop - 1, group.start + EARLY_LINES)
        for number, line in enumerate(log.lines(group.start + 1, stop), group.start + 1):
            if line.text.startswith(("shell: ", "with:", "env:")):
                break
            if line.text.strip():
                rows.append(Row(number, line.marker, line.text[:SCORED_CHARACTERS].rstrip()))
    return rows


def _early_lines(log: LogFile, outline: Outline, start: int, stop: int) -> set[int]:
    """Each word has its own share, so that a chatty one cannot crowd out the others."""
    share = EARLY_LINES // len(_AROUND_EARLY_WORD) // (len(_EARLY_WORDS) + 1)
    hits: dict[bytes, list[int]] = {word: [] for word in _EARLY_WORDS}
    for first, block in log.blocks(start, stop):
        for word, numbers in hits.items():
            if len(numbers) >= share:
                continue
            for number in _lines_with(word, block, first):
                if number >= start and len(numbers) < share:
                    numbers.append(number)
    centres = [start, *outline.errors_in(start, stop)[:share], *(n for found in hits.values() for n in found)]
    around = {centre + offset for centre in centres for offset in _AROUND_EARLY_WORD}
    return {number for number in around if start <= number < stop}


def _lines_with(word: bytes, block: bytes, number: int) -> Iterator[int]:
    position = 0
    while (hit := block.find(word, position)) >= 0:
        number += block.count(b"\n", position, hit)
        yield number
        position = block.find(b"\n", hit)
        if position < 0:
            return

"""Decides which lines of a log are worth scoring: the output of the step that failed."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ciwatch.diagnose.keywords import KEYWORDS, blocks_with
from ciwatch.diagnose.known import LineSet
from ciwatch.logs.file import LogFile
from ciwatch.logs.line import CLIP_MARK, Marker
from ciwatch.logs.outline import COMPLETE, Outline, Section, outline_of
from ciwatch.model.runs import Step
from ciwatch.model.state import State

# No rule sees more of a line than this, so a long line costs no more than a short one.
SCORED_CHARACTERS = 400
_END_CHARACTERS = 100
# A longer step is read in full only at its end, and before that around words that suggest a failure.
TAIL_LINES = 10_000
EARLY_LINES = 4_000
# Each holds one of the `KEYWORDS`.
_EARLY_WORDS = (b"FAIL", b"rror:", b"error[", b"ERROR")
_AROUND_EARLY_WORD = range(-2, 10)
_MAX_FAILED_STEPS = 6
_MAX_SCRIPT_LINES = 1000
MAX_SCRIPT_CHARACTERS = 20_000
EXIT_LINE = re.compile(r"Process completed with exit code (-?\d+)")
_FAILED_WAIT = re.compile(
    rb"Finished waiting for (?:all )?background step.*\n(?:.*: \w+\n){0,20}?.*: Failed\n"
)
_RUN_ACTION = re.compile(r"Run ([\w.-]+/\S+)")
_SKIPPED = frozenset({Marker.END_GROUP, Marker.DEBUG, Marker.START_ACTION, Marker.END_ACTION})


class StepLine(NamedTuple):
    """One line of a step's output, with its zero-based number in the log."""

    number: int
    marker: Marker
    text: str
    # Whether the last passing log has this line too.
    is_known: bool = False


def trusted_outline(log: LogFile, steps: Sequence[Step]) -> Outline:
    """Return the log's outline, with GitHub's steps only if their times have placed the failed one in it."""
    outline = outline_of(log, steps)
    has_failed_step = any(step.state is State.FAILED for step in steps)
    is_placed = any(section.state is State.FAILED for section in outline.sections)
    return outline if is_placed or not has_failed_step else outline_of(log)


def failed_sections(log: LogFile, outline: Outline) -> list[Section]:
    """Return the steps that may have failed the job, in order."""
    for state in (State.FAILED, State.CANCELLED):
        # Lines are given to steps by a heuristic, and a step that failed logs an error unless the log stops.
        known = [
            section
            for section in outline.sections
            if section.state is state
            if outline.errors_in(section.start, section.stop)
            or not outline.errors
            or section.stop == len(log)
        ]
        if known:
            return known[:_MAX_FAILED_STEPS]
    sections = outline.sections or [Section("", 0, len(log))]
    with_errors = [section for section in sections if outline.errors_in(section.start, section.stop)]
    ended_by_error = [section for section in with_errors if _is_ended_by_error(log, outline, section)]
    return (ended_by_error or with_errors)[:_MAX_FAILED_STEPS]


def rows_of(
    log: LogFile,
    outline: Outline,
    section: Section,
    wanted: range = range(0),
    known: LineSet | None = None,
) -> list[StepLine]:
    """Return the section's output up to its exit, without blank lines and echoed scripts.

    The `wanted` lines are read however far they are from the end.
    """
    stop = section.stop
    if (errors := outline.errors_in(section.start, stop)) and EXIT_LINE.match(log.line(errors[-1]).text):
        stop = errors[-1] + 1
    tail = max(section.start, stop - TAIL_LINES)
    wanted = range(max(wanted.start, section.start), min(wanted.stop, tail))
    early = sorted(_early_lines(log, outline, section.start, tail).union(wanted))
    lines = [(number, log.line(number, colours=False)) for number in early]
    lines += enumerate(log.lines(tail, stop, colours=False), tail)
    rows = []
    echo_stop = 0
    for number, line in lines:
        if line.marker is Marker.GROUP and line.text.startswith("Run "):
            group = outline.group_at(number)
            echo_stop = group.stop if group and group.closed else number + 1
        if number >= echo_stop and line.marker not in _SKIPPED and line.text.strip():
            is_known = known is not None and not known.is_new(line.text)
            rows.append(StepLine(number, line.marker, _scored_part(line.text.rstrip()), is_known))
    return rows


def _scored_part(text: str) -> str:
    """Cut the middle out of a long line. It is often a chain of errors, whose last link is the cause."""
    if len(text) <= SCORED_CHARACTERS:
        return text
    return f"{text[: SCORED_CHARACTERS - _END_CHARACTERS - 1]}…{text[-_END_CHARACTERS:]}"


def script_of(log: LogFile, outline: Outline, section: Section) -> list[StepLine]:
    """Return the script that a step ran, as the runner echoed it. An action has none."""
    group = None if section.is_mixed else outline.group_at(section.start)
    if not group or not group.closed or not log.line(group.start).text.startswith("Run "):
        return []
    rows: list[StepLine] = []
    stop = min(group.stop - 1, group.start + _MAX_SCRIPT_LINES)
    for number, line in enumerate(log.lines(group.start + 1, stop), group.start + 1):
        # The script is coloured, unless the log was saved without colours, and the settings follow it.
        if not line.spans and line.text.startswith("shell: "):
            return rows
        if not line.spans and not rows and line.text.rstrip() in ("with:", "env:"):
            break
        rows.append(StepLine(number, line.marker, line.text.rstrip()))
    return []


def action_of(log: LogFile, section: Section) -> str:
    """Return the action that a step ran, such as "actions/checkout@v4". A script has none."""
    found = _RUN_ACTION.fullmatch(log.line(section.start, colours=False).text.strip())
    return found[1] if found and not section.is_mixed else ""


def exits_in(log: LogFile, outline: Outline, section: Section) -> int:
    """Return how many scripts ended with an error in these lines."""
    errors = outline.errors_in(section.start, section.stop)[-_MAX_SCRIPT_LINES:]
    return sum(bool(EXIT_LINE.match(log.line(number, colours=False).text)) for number in errors)


def failed_waits(log: LogFile) -> int:
    """Return how many steps have failed only because a background step that they waited for did."""
    return sum(len(_FAILED_WAIT.findall(block)) for _, block in log.blocks() if b"background step" in block)


def script_text(script: list[StepLine]) -> str:
    """Return the whole script, or nothing if it is too long, since part of a script does something else."""
    text = "\n".join(row.text for row in script).strip("\n")
    return text if len(text) <= MAX_SCRIPT_CHARACTERS and CLIP_MARK not in text else ""


def has_ended(outline: Outline) -> bool:
    """Return whether the log reaches the job's final step."""
    return any(section.name == COMPLETE for section in outline.sections)


def is_cut_short(log: LogFile, outline: Outline, failed: list[Section]) -> bool:
    """Return whether the log stops within a step, as it does when the runner is lost."""
    last = outline.sections[-1].name if outline.sections else ""
    if has_ended(outline) or last.startswith("Post "):
        return False
    return not any(_is_ended_by_error(log, outline, section) for section in failed)


def _is_ended_by_error(log: LogFile, outline: Outline, section: Section) -> bool:
    """Return whether a step stopped at its last error line. One that goes on long after has survived it."""
    errors = outline.errors_in(section.start, section.stop)
    return bool(errors) and (
        section.stop - errors[-1] <= 3 or bool(EXIT_LINE.match(log.line(errors[-1]).text))
    )


def _early_lines(log: LogFile, outline: Outline, start: int, stop: int) -> set[int]:
    """Return the numbers of the lines around failure words in the early part of a long step.

    Each word has its own share, so that a frequent one cannot crowd out the others.
    """
    share = EARLY_LINES // len(_AROUND_EARLY_WORD) // (len(_EARLY_WORDS) + 1)
    hits: dict[bytes, list[int]] = {word: [] for word in _EARLY_WORDS}
    for word, numbers in hits.items():
        blocks = blocks_with(log, (keyword for keyword in KEYWORDS if keyword in word), start, stop)
        lines = (number for first, block in blocks for number in _lines_with(word, block, first))
        numbers += islice((number for number in lines if number >= start), share)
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

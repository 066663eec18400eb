"""Finds a log's steps, groups and error lines. A log has no step delimiter, so steps are inferred."""

import math
import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ciwatch.logs.file import LogFile
from ciwatch.logs.line import Line, Marker, parse_line
from ciwatch.model.runs import Step
from ciwatch.model.state import State
from ciwatch.model.values import Value, field, replace

SET_UP = "Set up job"
# The runner's own steps, which come before any of the workflow's.
FIRST_STEPS = (SET_UP, "Initialize containers")
POST_STEP = "Post job cleanup."
COMPLETE = "Complete job"
_COMPLETE_TEXT = "Cleaning up orphan processes"
GREETING = "Current runner version: "
_TIME_ERROR = 2
_ERRORS_COMPARED = 20
# Each expression is tried only on a block that holds its key, which is much quicker to look for.
_STRUCTURE_PATTERNS = {
    b"#": re.compile(rb"##\[(?:group\]|endgroup\]|error\]|start-action |end-action )"),
    **{w.encode(): re.compile(re.escape(w.encode())) for w in (POST_STEP, _COMPLETE_TEXT, GREETING)},
}


class Section(Value):
    """The lines of one step. The state is None when the job's steps are not known."""

    name: str
    start: int
    stop: int
    state: State | None = None
    # It also holds the lines of steps that ran at the same time, so its first line may be another step's.
    is_mixed: bool = False


class Group(Value):
    """A `##[group]`, from its title to its `endgroup` line if `closed`, else to the next group or step."""

    start: int
    stop: int
    closed: bool


class Groups:
    """The groups of a log, kept in arrays since there may be a million."""

    def __init__(self) -> None:
        self.starts = array("I")
        self.stops = array("I")
        self.closed = bytearray()

    def add(self, start: int, stop: int, closed: bool) -> None:
        self.starts.append(start)
        self.stops.append(stop)
        self.closed.append(closed)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> Group:
        return Group(self.starts[index], self.stops[index], bool(self.closed[index]))

    def between(self, start: int, stop: int) -> range:
        """Return the indexes of the groups that start within these lines."""
        return range(bisect_left(self.starts, start), bisect_left(self.starts, stop))


class Outline(Value):
    """A log's steps, groups and error lines.

    Sections cover the whole log, or there are none. Groups neither nest nor cross a section.
    """

    sections: Sequence[Section] = ()
    groups: Groups = field(default_factory=Groups)
    errors: Sequence[int] = ()

    def section_at(self, number: int) -> Section | None:
        index = bisect_right(self.sections, number, key=lambda section: section.start) - 1
        return self.sections[index] if index >= 0 else None

    def group_at(self, number: int) -> Group | None:
        index = bisect_right(self.groups.starts, number) - 1
        return self.groups[index] if index >= 0 and number < self.groups[index].stop else None

    def errors_in(self, start: int, stop: int) -> Sequence[int]:
        """Return the numbers of the `##[error]` lines in this range."""
        return self.errors[bisect_left(self.errors, start) : bisect_left(self.errors, stop)]


class _StepStart(NamedTuple):
    """A line that may be the first of a step."""

    number: int
    name: str
    time: float | None
    # The line above it is later. Only the logs of steps that ran in parallel, put end to end, have that.
    goes_back_in_time: bool


_Scan = tuple[list[_StepStart], Groups, Sequence[int]]
# The excerpt and the viewer both want the outline, and a pass over a large log is worth saving.
_scans: WeakKeyDictionary[LogFile, _Scan] = WeakKeyDictionary()


def outline_of(log: LogFile, steps: Sequence[Step] = ()) -> Outline:
    """Return a log's outline. With the job's `steps`, its sections get their names and states."""
    if log not in _scans:
        _scans[log] = _scan(log)
    step_starts, groups, errors = _scans[log]
    if not _have_run_in_parallel(steps) or any(each.time is None for each in step_starts):
        return Outline(_sections(step_starts, steps, len(log)), groups, errors)
    outline = Outline(_sections(step_starts, (), len(log)), groups, errors)
    for step in (each for each in steps if each.state is State.FAILED):
        outline = replace(outline, sections=_with_failed_step(outline, step, step_starts, log))
    return outline


def _have_run_in_parallel(steps: Sequence[Step]) -> bool:
    ran = [step for step in steps if step.state is not State.SKIPPED]
    times = sorted(
        (step.started_at, step.completed_at) for step in ran if step.started_at and step.completed_at
    )
    # GitHub cuts a step's times to whole seconds.
    return any(end > next_start + 1 for (_, end), (next_start, _) in pairwise(times))


def _with_failed_step(
    outline: Outline, step: Step, step_starts: list[_StepStart], log: LogFile
) -> Sequence[Section]:
    """Return the sections with that of a failed step marked, where several steps were running at a time.

    The step is found by its last error line. GitHub may serve such steps one after the other, or mixed.
    """
    sections = list(outline.sections)

    def distance(section: Section) -> float:
        errors = outline.errors_in(section.start, section.stop)[-_ERRORS_COMPARED:]
        times = (log.line(number, colours=False).time or 0 for number in errors)
        return min((abs(time - (step.completed_at or 0)) for time in times), default=math.inf)

    own = min((each for each in sections if each.state is None), key=distance, default=None)
    if own is None or distance(own) > _TIME_ERROR:
        return sections
    first = last = sections.index(own)
    if not any(each.goes_back_in_time for each in step_starts):
        began = next(
            (each.number for each in step_starts if (each.time or 0) >= (step.started_at or 0)), own.start
        )
        while sections[first].start > began and sections[first - 1].state is None:
            first -= 1
    joined = Section(step.name, sections[first].start, own.stop, step.state, is_mixed=first < last)
    return [*sections[:first], joined, *sections[last + 1 :]]


def _scan(log: LogFile) -> _Scan:
    step_starts: list[_StepStart] = []
    groups = Groups()
    errors = array("I")
    open_group: int | None = None
    action_depth = 0
    for number, line in _structure_lines(log):
        name = _step_started_by(line, number)
        if open_group is not None and (name or line.marker in (Marker.GROUP, Marker.END_GROUP)):
            closed = line.marker is Marker.END_GROUP
            groups.add(open_group, number + closed, closed)
            open_group = None
        if line.marker is Marker.GROUP:
            open_group = number
        elif line.marker is Marker.ERROR:
            errors.append(number)
        elif line.marker is Marker.START_ACTION:
            action_depth += 1
        elif line.marker is Marker.END_ACTION:
            action_depth = max(action_depth - 1, 0)
        elif name in (SET_UP, COMPLETE):
            action_depth = 0
        if name and not action_depth:
            step_starts.append(_StepStart(number, name, line.time, _goes_back_in_time(log, number, line)))
    if open_group is not None:
        groups.add(open_group, len(log), closed=False)
    return step_starts, groups, errors


def _goes_back_in_time(log: LogFile, number: int, line: Line) -> bool:
    above, time = log.line(max(number - 1, 0), colours=False).time, line.time
    return above is not None and time is not None and above > time + 1


def _structure_lines(log: LogFile) -> Iterator[tuple[int, Line]]:
    """Yield the lines that may shape the outline. Parsing only those makes a million lines quick."""
    for number, block in log.blocks():
        position = 0
        patterns = [pattern for key, pattern in _STRUCTURE_PATTERNS.items() if key in block]
        for hit in sorted(found.start() for pattern in patterns for found in pattern.finditer(block)):
            if hit < position:
                continue
            start = block.rfind(b"\n", 0, hit) + 1
            number += block.count(b"\n", position, start)
            position = block.find(b"\n", hit) + 1 or len(block)
            raw = block[start:position].rstrip(b"\n")
            yield number, parse_line(raw.decode(errors="replace"), colours=False)
            number += 1


def _step_started_by(line: Line, number: int) -> str | None:
    text = line.text.rstrip()
    if line.marker is Marker.GROUP:
        return text if text.startswith("Run ") else None
    if line.marker is not Marker.NONE:
        return None
    # Far from the top, the runner's greeting starts the next job of a file that holds several.
    if text.startswith(GREETING) and number > 20:
        return SET_UP
    return {POST_STEP: POST_STEP, _COMPLETE_TEXT: COMPLETE}.get(text)


def _sections(step_starts: list[_StepStart], steps: Sequence[Step], length: int) -> list[Section]:
    if not step_starts:
        return []
    ran = [step for step in steps if step.state is not State.SKIPPED and step.started_at is not None]
    starts: list[tuple[int, str, State | None]]
    if ran and all(step_start.time is not None for step_start in step_starts):
        starts = [(number, step.name, step.state) for number, step in _match_steps(step_starts, ran)]
    else:
        starts = [
            (0, SET_UP, None),
            *((step_start.number, step_start.name, None) for step_start in step_starts),
        ]
    stops = [*(start for start, _, _ in starts[1:]), length]
    return [
        Section(name, start, stop, state)
        for (start, name, state), stop in zip(starts, stops, strict=True)
        if start < stop
    ]


def _match_steps(step_starts: list[_StepStart], steps: list[Step]) -> Iterator[tuple[int, Step]]:
    """Pair each possible start with the next step that was running at its time.

    A start that fits none belongs to a composite action or to a program's own output. A step that is passed
    over printed no start, as when containers start.
    """
    yield 0, steps[0]
    following = 1
    for step_start in step_starts:
        assert step_start.time is not None
        for index in range(following, len(steps)):
            step = steps[index]
            if step_start.time < (step.started_at or 0):
                break
            # GitHub cuts a step's times to whole seconds.
            if _can_start(step_start, step) and step_start.time < (step.completed_at or step_start.time) + 2:
                yield step_start.number, step
                following = index + 1
                break


def _can_start(step_start: _StepStart, step: Step) -> bool:
    if step_start.name == POST_STEP:
        return step.name.startswith("Post ")
    if step.name in ("Initialize containers", "Stop containers") or step.name.startswith("Post Run "):
        return False
    return (step_start.name == COMPLETE) == (step.name == COMPLETE)

"""Finds a log's steps, groups and error lines. A log has no step delimiter, so steps are inferred."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ciwatch.logs.file import LogFile
from ciwatch.logs.line import Line, Marker, parse_line
from ciwatch.model.runs import Step
from ciwatch.model.state import State
from ciwatch.model.values import Value, field

SET_UP = "Set up job"
# The runner's own steps, which come before any of the workflow's.
FIRST_STEPS = (SET_UP, "Initialize containers")
POST_STEP = "Post job cleanup."
COMPLETE = "Complete job"
_COMPLETE_TEXT = "Cleaning up orphan processes"
_SET_UP_TEXT = "Current runner version: "
# Each expression is tried only on a block that holds its key, which is much quicker to look for.
_STRUCTURE_PATTERNS = {
    b"#": re.compile(rb"##\[(?:group\]|endgroup\]|error\]|start-action |end-action )"),
    **{w.encode(): re.compile(re.escape(w.encode())) for w in (POST_STEP, _COMPLETE_TEXT, _SET_UP_TEXT)},
}


class Section(Value):
    """The lines of one step. The state is None when the job's steps are not known."""

    name: str
    start: int
    stop: int
    state: State | None = None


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


_Scan = tuple[list[_StepStart], Groups, Sequence[int]]
# The excerpt and the viewer both want the outline, and a pass over a large log is worth saving.
_scans: WeakKeyDictionary[LogFile, _Scan] = WeakKeyDictionary()


def outline_of(log: LogFile, steps: Sequence[Step] = ()) -> Outline:
    """Return a log's outline. With the job's `steps`, its sections get their names and states."""
    if log not in _scans:
        _scans[log] = _scan(log)
    step_starts, groups, errors = _scans[log]
    return Outline(_sections(step_starts, steps, len(log)), groups, errors)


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
            step_starts.append(_StepStart(number, name, line.time))
    if open_group is not None:
        groups.add(open_group, len(log), closed=False)
    return step_starts, groups, errors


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
    if text.startswith(_SET_UP_TEXT) and number > 20:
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

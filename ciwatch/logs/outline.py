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
POST_STEP = "Post job cleanup."
COMPLETE = "Complete job"
_LAST_WORDS = "Cleaning up orphan processes"
_FIRST_WORDS = "Current runner version: "
# Each expression is tried only on a block that holds its key, which is much quicker to look for.
_LANDMARKS = {
    b"#": re.compile(rb"##\[(?:group\]|endgroup\]|error\]|start-action |end-action )"),
    **{w.encode(): re.compile(re.escape(w.encode())) for w in (POST_STEP, _LAST_WORDS, _FIRST_WORDS)},
}


class Section(Value):
    """The lines of one step. The state is None when the job's steps are not known."""

    name: str
    start: int
    stop: int
    state: State | None = None


class Group(Value):
    """From the title line to the `endgroup` line if it is `closed`, else to the next group or step."""

    start: int
    stop: int
    closed: bool


class Groups:
    """In arrays, since a log may have a million."""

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
        """The indexes of those that start there."""
        return range(bisect_left(self.starts, start), bisect_left(self.starts, stop))


class Outline(Value):
    """Sections cover the whole log, or there are none. Groups neither nest nor cross a section."""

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
        return self.errors[bisect_left(self.errors, start) : bisect_left(self.errors, stop)]


class _Opener(NamedTuple):
    number: int
    name: str
    time: float | None


_Scan = tuple[list[_Opener], Groups, Sequence[int]]
# The excerpt and the viewer both want the outline, and a pass over a large log is worth saving.
_scans: WeakKeyDictionary[LogFile, _Scan] = WeakKeyDictionary()


def outline_of(log: LogFile, steps: Sequence[Step] = ()) -> Outline:
    if log not in _scans:
        _scans[log] = _scan(log)
    openers, groups, errors = _scans[log]
    return Outline(_sections(openers, steps, len(log)), groups, errors)


def _scan(log: LogFile) -> _Scan:
    openers: list[_Opener] = []
    groups = Groups()
    errors = array("I")
    open_group: int | None = None
    action_depth = 0
    for number, line in _landmarks(log):
        name = _step_opened_by(line, number)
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
            openers.append(_Opener(number, name, line.time))
    if open_group is not None:
        groups.add(open_group, len(log), closed=False)
    return openers, groups, errors


def _landmarks(log: LogFile) -> Iterator[tuple[int, Line]]:
    """Parses only the lines that may matter, which is what makes a million lines quick."""
    for number, block in log.blocks():
        position = 0
        patterns = [pattern for key, pattern in _LANDMARKS.items() if key in block]
        for hit in sorted(found.start() for pattern in patterns for found in pattern.finditer(block)):
            if hit < position:
                continue
            start = block.rfind(b"\n", 0, hit) + 1
            number += block.count(b"\n", position, start)
            position = block.find(b"\n", hit) + 1 or len(block)
            raw = block[start:position].rstrip(b"\n")
            yield number, parse_line(raw.decode(errors="replace"), colours=False)
            number += 1


def _step_opened_by(line: Line, number: int) -> str | None:
    text = line.text.rstrip()
    if line.marker is Marker.GROUP:
        return text if text.startswith("Run ") else None
    if line.marker is not Marker.NONE:
        return None
    # Far from the top, the runner's greeting starts the next job of a file that holds several.
    if text.startswith(_FIRST_WORDS) and number > 20:
        return SET_UP
    return {POST_STEP: POST_STEP, _LAST_WORDS: COMPLETE}.get(text)


def _sections(openers: list[_Opener], steps: Sequence[Step], length: int) -> list[Section]:
    if not openers:
        return []
    ran = [step for step in steps if step.state is not State.SKIPPED and step.started_at is not None]
    starts: list[tuple[int, str, State | None]]
    if ran and all(opener.time is not None for opener in openers):
        starts = [(number, step.name, step.state) for number, step in _match_steps(openers, ran)]
    else:
        starts = [(0, SET_UP, None), *((opener.number, opener.name, None) for opener in openers)]
    stops = [*(start for start, _, _ in starts[1:]), length]
    return [
        Section(name, start, stop, state)
        for (start, name, state), stop in zip(starts, stops, strict=True)
        if start < stop
    ]


def _match_steps(openers: list[_Opener], steps: list[Step]) -> Iterator[tuple[int, Step]]:
    """Gives each opener to the next step that was running at its time.

    An opener that fits none belongs to a composite action or to a program's own output. A step that
    is passed over printed no opener, as when containers start.
    """
    yield 0, steps[0]
    following = 1
    for opener in openers:
        assert opener.time is not None
        for index in range(following, len(steps)):
            step = steps[index]
            if opener.time < (step.started_at or 0):
                break
            # GitHub cuts a step's times to whole seconds.
            if _can_open(opener, step) and opener.time < (step.completed_at or opener.time) + 2:
                yield opener.number, step
                following = index + 1
                break


def _can_open(opener: _Opener, step: Step) -> bool:
    if opener.name == POST_STEP:
        return step.name.startswith("Post ")
    if step.name in ("Initialize containers", "Stop containers") or step.name.startswith("Post Run "):
        return False
    return (opener.name == COMPLETE) == (step.name == COMPLETE)

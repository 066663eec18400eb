"""What the cursor stands for, whichever tab it is in."""

from ciwatch.insight.annotations import annotations_of
from ciwatch.insight.board import Board
from ciwatch.insight.causes import Cause
from ciwatch.insight.findings import Finding, explain, explain_failure
from ciwatch.insight.groups import Cell, Group
from ciwatch.model.excerpt import Location
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.identity import JobKey
from ciwatch.model.runs import Annotation, Run
from ciwatch.model.state import State
from ciwatch.model.topics import SNIPPETS
from ciwatch.model.values import Value, replace
from ciwatch.ui.state import ViewState


class Selection(Value):
    group: Group | None = None
    cell: Cell | None = None
    cause: Cause | None = None
    annotation: Annotation | None = None
    location: Location | None = None
    test: FailedTest | None = None

    @property
    def run(self) -> Run | None:
        return self.cell.run if self.cell else self.group.run if self.group else None


def select_job(state: ViewState, key: JobKey | None) -> Selection:
    """Or its group alone, for the key of a heading."""
    group, cell = state.group(key.group) if key else None, state.cell(key)
    if group is None or cell is None:
        return Selection(group)
    cause = None if group.key in state.viewing else state.board.cause_of.get(cell.key)
    return Selection(group, cell, cause, location=first_location(cell, state.board))


def finding_of(cell: Cell, board: Board) -> Finding | None:
    if cell.state in (State.FAILED, State.CANCELLED):
        return explain(cell, board.details)
    return (
        explain_failure(cell.failed_before, board.details)
        if cell.passed_on_retry and cell.failed_before
        else None
    )


def with_test(chosen: Selection, test: FailedTest) -> Selection:
    place = Location(test.path, test.line) if test.path and test.line else chosen.location
    return replace(chosen, test=test, location=place)


def location_of(annotation: Annotation) -> Location | None:
    return Location(annotation.path, annotation.line or 1) if annotation.path else None


def first_location(cell: Cell, board: Board) -> Location | None:
    finding, cause = finding_of(cell, board), board.cause_of.get(cell.key)
    candidates = [
        *(cause.finding.locations if cause and cause.cells[0] is cell else ()),
        *(finding.locations if finding else ()),
        *map(location_of, annotations_of(cell, board.snapshot)),
    ]
    known = [each for each in candidates if each]
    # A place that turns out to be in a library gives way to the next.
    sources = board.details.table(SNIPPETS)
    return next(
        (each for each in known[:4] if not (each in sources and sources[each].reason)),
        known[0] if known else None,
    )

"""What the cursor stands for, whichever tab it is in."""

from dataclasses import dataclass

from ciwatch.insight.annotations import Merged
from ciwatch.insight.causes import Cause
from ciwatch.insight.groups import Cell, Group
from ciwatch.model.excerpt import Location
from ciwatch.model.runs import Annotation, Artifact
from ciwatch.model.snapshot import JobKey
from ciwatch.ui.state import ViewState
from ciwatch.ui.widgets.describe import first_location, location_of


@dataclass(frozen=True, slots=True)
class Selection:
    group: Group | None = None
    cell: Cell | None = None
    cause: Cause | None = None
    annotation: Annotation | None = None
    location: Location | None = None
    artifact: Artifact | None = None


def select(state: ViewState, subject: object, in_detail: object) -> Selection:
    """`subject` is under the tab's cursor, and `in_detail` under the detail pane's."""
    board = state.board
    if isinstance(subject, Artifact):
        return Selection(
            next((each for each in board.groups if each.run and each.run.id == subject.run_id), None),
            artifact=subject,
        )
    if isinstance(subject, Group):
        return Selection(subject)
    if isinstance(subject, JobKey):
        group, cell = state.group(subject.group), state.cell(subject)
    elif isinstance(subject, Cell | Cause | Merged):
        cell = (
            in_detail
            if isinstance(in_detail, Cell)
            else subject
            if isinstance(subject, Cell)
            else subject.cells[0]
        )
        group = state.group(cell.key.group)
    else:
        return Selection()
    if isinstance(subject, Merged):
        return Selection(group, cell, annotation=subject.annotation, location=location_of(subject.annotation))
    if isinstance(in_detail, Annotation):
        return Selection(group, cell, annotation=in_detail)
    location = in_detail if isinstance(in_detail, Location) else first_location(cell, board) if cell else None
    is_present = cell and group and group.key not in state.viewing
    return Selection(
        group, cell, board.cause_of.get(cell.key) if cell and is_present else None, location=location
    )

"""Shares a tab's room between its panes.

Textual's CSS cannot do this, because the grid lays itself out for the most room that it may have and then
takes only what it used. With 300 jobs in 200 columns, fixed shares leave the detail pane 73 columns and not
124. With `width: auto` and limits, the grid stays 65 columns wide as the terminal grows from 104 to 300.
Both also split a terminal of 12 lines into panes of 3 lines and 2, where one pane of 5 can be read.
"""

from textual.geometry import Size

from ciwatch.model.values import Value

_MAX_PINNED_ROWS = 10
# Heights count the pane's title.
_SMALLEST_PANE = 4
_SMALLEST_DETAIL = 6
_NARROWEST_VIEW = 44
_ROOMY_DETAIL = 72


class PaneLayout(Value):
    """The arrangement of a tab's panes at one size."""

    pinned_rows: int
    # The most room that the view may take. Where only one pane fits, that is all of it.
    view: Size
    is_side_by_side: bool = False
    has_room_for_both: bool = True

    def view_for(self, wanted_width: int | None, lines: int) -> Size:
        """Return the view's size. What it does not need goes to the detail pane."""
        if not self.has_room_for_both:
            return self.view
        if self.is_side_by_side:
            width = max(wanted_width + 2, _NARROWEST_VIEW) if wanted_width else self.view.width
            return self.view.with_width(min(width, self.view.width))
        return self.view.with_height(min(max(lines + 1, _SMALLEST_PANE), self.view.height))

    def cramps_the_detail(self, room: Size, wanted_width: int | None, lines: int) -> bool:
        """Return whether the detail would wrap in a narrow column, beside a view that is half empty."""
        is_narrow = room.width - self.view_for(wanted_width, lines).width < _ROOMY_DETAIL
        return self.is_side_by_side and is_narrow and 2 * (lines + 1) <= self.view.height


def plan_layout(room: Size, pinned_rows: int, *, side_by_side: bool, zoomed: bool) -> PaneLayout:
    pinned_rows = 0 if zoomed else min(pinned_rows, _MAX_PINNED_ROWS, room.height)
    rest = room.with_height(room.height - pinned_rows)
    if pinned_rows and rest.height < _SMALLEST_PANE:
        return PaneLayout(room.height, rest.with_height(0), has_room_for_both=False)
    if side_by_side and not zoomed:
        return PaneLayout(pinned_rows, rest.with_width(rest.width * 63 // 100), is_side_by_side=True)
    if zoomed or rest.height < _SMALLEST_PANE + _SMALLEST_DETAIL:
        return PaneLayout(pinned_rows, rest, has_room_for_both=False)
    height = min(rest.height * 6 // 10, rest.height - _SMALLEST_DETAIL)
    return PaneLayout(pinned_rows, rest.with_height(height))

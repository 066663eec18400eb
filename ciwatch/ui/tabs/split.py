"""How a tab's room is shared between its panes."""

from textual.geometry import Size

from ciwatch.model.values import Value

_MOST_CAUSES = 5
# With its title.
_SMALLEST_PANE = 4
_SMALLEST_DETAIL = 6
_NARROWEST_VIEW = 44
_ROOMY_DETAIL = 72


class Split(Value):
    causes: int
    # The most that the view may have. It is all that there is, where only one pane fits.
    view: Size
    is_side_by_side: bool
    has_room_for_both: bool

    def view_for(self, wanted_width: int | None, lines: int) -> Size:
        """What the view does not need goes to the detail pane."""
        if not self.has_room_for_both:
            return self.view
        if self.is_side_by_side:
            width = max(wanted_width + 2, _NARROWEST_VIEW) if wanted_width else self.view.width
            return self.view.with_width(min(width, self.view.width))
        return self.view.with_height(min(max(lines + 1, _SMALLEST_PANE), self.view.height))

    def cramps_the_detail(self, room: Size, wanted_width: int | None, lines: int) -> bool:
        """Whether it would wrap in a narrow column, beside a view that is half empty."""
        is_narrow = room.width - self.view_for(wanted_width, lines).width < _ROOMY_DETAIL
        return self.is_side_by_side and is_narrow and 2 * (lines + 1) <= self.view.height


def split(room: Size, causes: int, *, side_by_side: bool, zoomed: bool) -> Split:
    causes = 0 if zoomed else min(causes, _MOST_CAUSES, room.height)
    rest = room.with_height(room.height - causes)
    if causes and rest.height < _SMALLEST_PANE:
        return Split(room.height, rest.with_height(0), False, False)
    if side_by_side and not zoomed:
        return Split(causes, rest.with_width(rest.width * 63 // 100), True, True)
    if zoomed or rest.height < _SMALLEST_PANE + _SMALLEST_DETAIL:
        return Split(causes, rest, False, False)
    return Split(
        causes, rest.with_height(min(rest.height * 6 // 10, rest.height - _SMALLEST_DETAIL)), False, True
    )

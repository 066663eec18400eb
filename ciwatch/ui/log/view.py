"""The log viewer: draws, selects and searches the lines of a file of any size."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence

from textual.cache import LRUCache
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from ciwatch.logs.file import LogFile
from ciwatch.logs.outline import Outline, outline_of
from ciwatch.logs.scanning import scan
from ciwatch.logs.search import occurrences, search
from ciwatch.model.runs import Step
from ciwatch.model.values import Value
from ciwatch.ui import keys
from ciwatch.ui.log.folds import Folds, Position
from ciwatch.ui.log.paint import row_strip, wrapped
from ciwatch.ui.log.scroller import LogScroller
from ciwatch.ui.styles import styles_of

_STAMP_WIDTH = len("18:37:31.272 ")
_MIN_TEXT_WIDTH = 4


class LogStatus(Value):
    """Where the viewer's cursor and search stand.

    `line` and `match_index` count from 1, and are 0 when there is none. A match is a line.
    """

    line: int = 0
    total_lines: int = 0
    step_name: str = ""
    needle: str = ""
    match_index: int = 0
    match_count: int = 0
    searching: bool = False
    lines_selected: int = 0


class LogView(LogScroller):
    """A view of a log that reads only the lines on screen.

    For a million lines Textual's Log takes 206 MB and 20 s, and RichLog takes minutes.
    """

    BINDINGS = [keys.TIMESTAMPS, keys.WRAP, keys.SELECT]
    DEFAULT_CSS = "LogView { overflow-x: hidden; overflow-y: scroll; background: $background; }"

    class Moved(Message):
        """The status has changed."""

        def __init__(self, status: LogStatus) -> None:
            super().__init__()
            self.status = status

    def __init__(self, *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self.timestamps = False
        self._file: LogFile | None = None
        self._loads = 0
        self._highlight: frozenset[int] = frozenset()
        self._anchor: int | None = None
        self._tests: Sequence[int] = ()
        self._is_new: Callable[[str], bool] | None = None
        self._needle = ""
        self._matches: Sequence[int] = ()
        self._searching = False
        self._search_start = self._cursor
        self._column = 0
        self._announced = LogStatus()
        self._bodies: LRUCache[object, list[Strip]] = LRUCache(512)
        self._drawn: LRUCache[object, Strip] = LRUCache(512)
        self._screenful: list[Strip] = []

    async def load(
        self,
        log: LogFile,
        steps: Sequence[Step] = (),
        line: int | None = None,
        highlight: Sequence[int] = (),
        plain: bool = False,
        tests: Sequence[int] = (),
    ) -> None:
        """Open the log at the zero-based `line`, else at the first error or the top. The caller closes it."""
        self._loads += 1
        this_load = self._loads
        outline = Outline() if plain else await scan(outline_of, log, steps)
        if line is None and outline.errors:
            line = outline.errors[0]
        if line is None or not len(log):
            cursor, revealed = Position(0, is_line=not outline.sections), list[int]()
        else:
            cursor = Position(max(min(line, len(log) - 1), 0))
            revealed = [cursor.line, *highlight, *tests]
        folds = await scan(Folds, outline, len(log), tuple(revealed))
        if this_load != self._loads:
            return
        self._file = log
        self._highlight, self._tests = frozenset((*highlight, *tests)), sorted(set(tests))
        self._column = 0
        self._bodies.clear()
        self._drawn.clear()
        self._open_at(folds, cursor)
        # A search may have been typed while the log was loading.
        self.search(self._needle)

    @property
    def status(self) -> LogStatus:
        if not self._file:
            return LogStatus()
        section = self._folds.outline.section_at(self._cursor.line)
        return LogStatus(
            line=self._cursor.line + 1,
            total_lines=len(self._file),
            step_name=section.name if section else "",
            needle=self._needle,
            match_index=bisect_right(self._matches, self._cursor.line),
            match_count=len(self._matches),
            searching=self._searching,
            lines_selected=len(self.selected),
        )

    def current_text(self) -> str:
        if not self._file:
            return ""
        return self._file.line(self._cursor.line).text if self._cursor.is_line else self.status.step_name

    @property
    def selected(self) -> range:
        """Return the lines from where the range was started to the cursor, folded or not."""
        ends = (self._anchor, self._cursor.line) if self._anchor is not None else None
        return range(min(ends), max(ends) + 1) if ends else range(0)

    def action_select(self) -> None:
        self._anchor = self._cursor.line if self._anchor is None and self._file else None
        self._changed()

    def _pan(self, direction: int) -> None:
        widths = [self._body(place)[0].cell_length for place, _ in self._layout_from(self._top_row)]
        limit = max(widths, default=0) - self._text_width
        self._column = max(min(self._column + direction * max(self._text_width // 2, 1), limit), 0)
        self.refresh()

    def action_timestamps(self) -> None:
        self.timestamps = not self.timestamps
        self._rearrange(self._cursor_row - self._top_row)

    def action_wrap(self) -> None:
        self.wrap, self._column = not self.wrap, 0
        self._rearrange(self._cursor_row - self._top_row)

    @property
    def is_dimming(self) -> bool:
        return self._is_new is not None

    def dim(self, is_new: Callable[[str], bool] | None) -> None:
        self._is_new = is_new
        self._bodies.clear()
        self._drawn.clear()
        self.refresh()

    def search(self, needle: str) -> None:
        """Replace the search, and go to the first match from the cursor. An empty needle clears it."""
        self.workers.cancel_group(self, "search")
        self._needle, self._matches, self._searching = needle, (), bool(needle and self._file)
        self._search_start = self._cursor
        if self._searching:
            # A worker that is cancelled before it starts would leave a coroutine unawaited.
            self.run_worker(self._find_matches, group="search")  # type: ignore[arg-type]
        self._changed()

    def step(self, direction: int) -> bool:
        """Go to the next or previous match, or error when there is no search, wrapping round."""
        targets = self._matches if self._needle else self._failures()
        if not targets:
            return False
        if direction < 0:
            index = bisect_left(targets, self._cursor.line) - 1
        else:
            index = bisect_left(targets, self._cursor.line + self._cursor.is_line)
        self._jump_to(targets[index % len(targets)])
        return True

    def render_lines(self, crop: Region) -> list[Strip]:
        styles, width = styles_of(self.app), self.scrollable_content_region.width
        frame = (styles, width, self._folds.version, self._needle, self._column, self.wrap, self.timestamps)
        self._screenful = []
        for y, (place, part) in enumerate(self._layout_from(self._top_row)):
            first = part == 0 or y == 0
            key = (frame, place, part, first, place == self._cursor, self._fill(place))
            if (strip := self._drawn.get(key)) is None:
                strip = self._drawn[key] = self._draw(place, part, first)
            self._screenful.append(strip)
        self._screenful += [styles.strip([], width)] * (self._height - len(self._screenful))
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        return self._screenful[y] if y < len(self._screenful) else Strip.blank(self.size.width)

    def _draw(self, place: Position, part: int, first: bool) -> Strip:
        styles, width = styles_of(self.app), self.scrollable_content_region.width
        fill = self._fill(place)
        parts = self._body(place)
        # A frame can be drawn at a new width before the resize event has measured the rows again.
        body = parts[min(part, len(parts) - 1)]
        room = self._text_width
        column = self._column if place.is_line else 0
        if body.cell_length > column + room:
            body = body.crop(column, column + room - 1) + styles.strip([("…", "muted")], 1, fill)
        else:
            body = body.crop(column, column + room)
        gutter = styles.strip(self._gutter(place, first), self._gutter_width, fill)
        return (gutter + body).adjust_cell_length(width, styles.style(fill)).apply_style(styles.style(""))

    async def _find_matches(self) -> None:
        assert self._file
        self._matches = await scan(search, self._file, self._needle)
        self._searching = False
        # Someone who has moved on while the search ran is left where they are.
        if self._matches and self._cursor == self._search_start:
            self._jump_to(self._matches[bisect_left(self._matches, self._cursor.line) % len(self._matches)])
        self._changed()

    def _failures(self) -> Sequence[int]:
        """Return the failed tests' lines, or else the error lines and the start of each highlight."""
        if len(self._tests) > 1:
            return self._tests
        starts = [line for line in self._highlight if line - 1 not in self._highlight]
        return sorted({*starts, *self._folds.outline.errors}) if starts else self._folds.outline.errors

    @property
    def _number_width(self) -> int:
        return len(str(len(self._file or ())))

    @property
    def _gutter_width(self) -> int:
        return self._number_width + 3 + (_STAMP_WIDTH if self.timestamps else 0)

    @property
    def _text_width(self) -> int:
        return max(self.scrollable_content_region.width - self._gutter_width, _MIN_TEXT_WIDTH)

    def _fill(self, place: Position) -> str:
        if place == self._cursor or place.line in self.selected:
            return "cursor"
        if not place.is_line:
            return "bar"
        return "marked" if place.line in self._highlight else ""

    def _gutter(self, place: Position, first: bool) -> list[tuple[str, str]]:
        numbered = first and place.is_line
        sign = "│" if place.line in self.selected else " "
        spans = [
            ("▸" if first and place == self._cursor else sign, "accent"),
            (str(place.line + 1 if numbered else "").rjust(self._number_width), "muted"),
            ("┃ " if place.is_line and place.line in self._highlight else "  ", "failed"),
        ]
        if self.timestamps and numbered and self._file:
            spans.append((self._file.line(place.line, colours=False).stamp[11:23], "muted"))
        return spans

    def _body(self, place: Position) -> list[Strip]:
        """Return the screen lines of one row, without the gutter."""
        assert self._file
        styles, fill = styles_of(self.app), self._fill(place)
        key = (place, styles, fill, self._folds.version, self._needle, self.wrap and self._text_width)
        if (body := self._bodies.get(key)) is None:
            strip = row_strip(styles, self._file, self._folds, place, self._needle, fill)
            if self._is_new and place.is_line and not self._is_new(self._file.line(place.line).text):
                strip = styles.strip([(strip.text, "faint")], strip.cell_length, fill)
            body = wrapped(strip, self._text_width) if self.wrap and place.is_line else [strip]
            self._bodies[key] = body
        return body

    def _measure(self, place: Position) -> int:
        return len(self._body(place))

    def _jump_to(self, line: int) -> None:
        super()._jump_to(line)
        if not self.wrap:
            start, end = next(occurrences(self._body(self._cursor)[0].text, self._needle), (0, 0))
            self._column = 0 if end < self._text_width else max(start - self._text_width // 3, 0)

    def _changed(self) -> None:
        self.refresh()
        if (status := self.status) != self._announced:
            self._announced = status
            self.post_message(self.Moved(status))

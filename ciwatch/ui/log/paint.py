"""Draws the text of a log's rows in the theme's styles and the log's own colours."""

from functools import lru_cache
from itertools import groupby

from rich.cells import cell_len, chop_cells
from rich.color import Color as RichColor
from rich.segment import Segment
from rich.style import Style
from textual.color import Color
from textual.strip import Strip

from ciwatch.logs.file import LogFile
from ciwatch.logs.line import CLIP_MARK, AnsiStyle, Colour, Line, Marker
from ciwatch.logs.outline import Group, Section
from ciwatch.logs.search import occurrences
from ciwatch.model.state import State
from ciwatch.model.text import plural, strip_variation_selectors
from ciwatch.ui.log.folds import Folds, Position
from ciwatch.ui.styles import Styles
from ciwatch.wording.marks import STATE_MARKS

_MARKERS = {
    Marker.ERROR: ("Error: ", "failed"),
    Marker.WARNING: ("Warning: ", "warning"),
    Marker.NOTICE: ("Notice: ", "accent"),
    Marker.DEBUG: ("Debug: ", "muted"),
    Marker.COMMAND: ("$ ", "accent"),
    Marker.START_ACTION: ("» ", "strong"),
}
# Red to cyan, at a brightness that `_readable` can move either way.
_HUES = ("#e5534b", "#57ab5a", "#c69026", "#539bf5", "#b083f0", "#39c5cf")
_GREYS = {0: "#000000", 7: "#c0c0c0", 8: "#808080", 15: "#ffffff"}
_MIN_BRIGHTNESS_GAP = 0.45


def row_strip(styles: Styles, log: LogFile, folds: Folds, place: Position, needle: str, fill: str) -> Strip:
    outline = folds.outline
    if not place.is_line and (section := outline.section_at(place.line)):
        state = section.state or (State.FAILED if outline.errors_in(section.start, section.stop) else None)
        return _heading_strip(styles, section, state, folds.is_open(section), fill)
    group = outline.group_at(place.line)
    titled = group if group and group.start == place.line else None
    is_open = titled is not None and folds.is_open(titled)
    return _line_strip(styles, log.line(place.line), titled, is_open, needle, fill)


def _heading_strip(styles: Styles, section: Section, state: State | None, is_open: bool, fill: str) -> Strip:
    spans = [
        (_fold_sign(is_open), "muted"),
        STATE_MARKS[state] if state else (" ", ""),
        (" ", ""),
        (section.name, "strong"),
        (_count(section.stop - section.start), "muted"),
    ]
    return styles.strip(spans, sum(cell_len(text) for text, _ in spans), fill)


def _line_strip(
    styles: Styles, line: Line, titled: Group | None, is_open: bool, needle: str, fill: str
) -> Strip:
    """Draw one line of the log. `titled` is the group whose title this line is."""
    label, role = _MARKERS.get(line.marker, ("", ""))
    base = styles.style(f"{fill} {role}")
    painted = [base] * len(line.text)
    for start, end, paint in line.spans:
        painted[start:end] = [_painted(base, paint)] * (end - start)
    if line.clipped:
        painted[-len(CLIP_MARK) :] = [styles.style(f"{fill} warning")] * len(CLIP_MARK)
    text = label + line.text
    painted[:0] = [styles.style(f"{fill} {role} strong")] * len(label)
    for start, end in occurrences(text, needle):
        painted[start:end] = [styles.style("match")] * (end - start)

    muted = styles.style(f"{fill} muted")
    segments = [Segment(_fold_sign(is_open), muted)] if titled else []
    start = 0
    for _, run in groupby(painted, key=id):
        end = start + len(list(run))
        segments.append(Segment(strip_variation_selectors(text[start:end]), painted[start]))
        start = end
    if titled and not is_open:
        segments.append(Segment(_count(titled.stop - titled.start - 1 - titled.closed), muted))
    return Strip(segments)


def wrapped(strip: Strip, width: int) -> list[Strip]:
    if strip.cell_length <= width:
        return [strip]
    cuts = [0]
    for piece in chop_cells(strip.text, width):
        cuts.append(cuts[-1] + cell_len(piece))
    return [Strip(segments) for segments in Segment.divide(strip, cuts[1:])]


def _fold_sign(is_open: bool) -> str:
    return "− " if is_open else "+ "


def _count(lines: int) -> str:
    return f"  {plural(lines, 'line')}"


@lru_cache(maxsize=1024)
def _painted(base: Style, paint: AnsiStyle) -> Style:
    style = base + Style(
        bold=paint.bold or None, italic=paint.italic or None, underline=paint.underline or None
    )
    if base.color is None or base.bgcolor is None or base.bgcolor.is_default:
        # The terminal's own palette is in use, and its owner has made that readable.
        ink, paper = (None if colour is None else _rich(colour) for colour in paint[:2])
        return style + Style(color=ink, bgcolor=paper, dim=paint.dim or None)
    background = Color.from_rich_color(base.bgcolor) if paint.background is None else _rgb(paint.background)
    foreground = Color.from_rich_color(base.color) if paint.foreground is None else _rgb(paint.foreground)
    if paint.dim:
        foreground = foreground.blend(background, 0.3)
    return style + Style(color=_readable(foreground, background).rich_color, bgcolor=background.rich_color)


def _rich(colour: Colour) -> RichColor:
    return RichColor.from_ansi(colour) if isinstance(colour, int) else RichColor.from_rgb(*colour)


def _rgb(colour: Colour) -> Color:
    if isinstance(colour, int) and colour < 16:
        return Color.parse(_GREYS.get(colour) or _HUES[colour % 8 - 1])
    return Color(*_rich(colour).get_truecolor())


def _readable(foreground: Color, background: Color) -> Color:
    """Adjust a colour until it can be read on the background, since tools choose theirs for a dark screen."""
    opposite = Color(0, 0, 0) if background.brightness > 0.5 else Color(255, 255, 255)
    for tenths in range(10):
        moved = foreground.blend(opposite, tenths / 10)
        if abs(moved.brightness - background.brightness) >= _MIN_BRIGHTNESS_GAP:
            return moved
    return opposite

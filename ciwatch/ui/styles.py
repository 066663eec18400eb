"""Our theme, and the style that each role of text has in the current one."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.app import App
from textual.color import Color
from textual.strip import Strip
from textual.theme import Theme

from ciwatch.model.text import strip_variation_selectors

THEME = Theme(
    name="ciwatch",
    primary="#4493f8",
    foreground="#e6edf3",
    background="#0d1117",
    surface="#161b22",
    panel="#21262d",
    success="#3fb950",
    warning="#d29922",
    error="#f85149",
    variables={
        "text-success": "#56c467",
        "text-error": "#ff7b72",
        "text-warning": "#e3b341",
        "text-primary": "#79b8ff",
    },
)

_CURSOR_WASH = 0.32
# WCAG asks for 3 to 1 in a label. The rest allows for terminals that round colours.
_LEAST_CONTRAST = 3.2


class Styles:
    """Styles by role. Roles combine with spaces, as in "failed strong cursor"."""

    def __init__(self, roles: dict[str, Style]) -> None:
        self._roles = roles
        self._styles: dict[str, Style] = {}

    def style(self, role: str) -> Style:
        if role not in self._styles:
            self._styles[role] = Style.chain(*(self._roles[part] for part in ["", *role.split()]))
        return self._styles[role]

    def text(self, spans: Iterable[tuple[str, str]]) -> Text:
        """Return the spans as Rich text without a background, for Textual's own widgets.

        They would read a plain string as markup, and they paint their own background.
        """
        result = Text()
        for text, role in spans:
            style = self.style(role)
            result.append(
                strip_variation_selectors(text),
                Style(color=style.color, bold=style.bold, underline=style.underline),
            )
        return result

    def strip(self, spans: Iterable[tuple[str, str]], width: int, fill: str = "") -> Strip:
        """Draw spans of (text, role) as one line of exactly `width` cells, on the `fill` role."""
        segments = [
            Segment(strip_variation_selectors(text), self.style(f"{fill} {role}" if fill else role))
            for text, role in spans
        ]
        strip = Strip(segments)
        if strip.cell_length > width > 0:
            return Strip([*strip.crop(0, width - 1), Segment("…", self.style(f"{fill} muted"))], width)
        return strip.adjust_cell_length(width, self.style(fill))


def styles_of(app: App[Any]) -> Styles:
    variables = app.theme_variables
    names = (
        "background",
        "foreground",
        "primary",
        "text-primary",
        "text-success",
        "text-error",
        "text-warning",
    )
    plain = app.no_color or app.current_theme.ansi
    return _plain_styles() if plain else _themed_styles(*(variables[name] for name in names))


@lru_cache(maxsize=4)
def _themed_styles(*colors: str) -> Styles:
    background, foreground, primary, accent, success, error, warning = map(Color.parse, colors)

    # These are the strongest washes, and so the hardest to read on.
    fills = (
        background,
        background.blend(primary, _CURSOR_WASH, alpha=1),
        background.blend(error, 0.18, alpha=1),
    )

    def ink(color: Color, strength: float = 1.0) -> Style:
        return Style(color=_legible(background.blend(color, strength, alpha=1), fills).rich_color)

    def wash(color: Color, strength: float) -> Style:
        return Style(bgcolor=background.blend(color, strength, alpha=1).rich_color)

    has_contrast_to_spare = abs(foreground.brightness - background.brightness) > 0.6
    return Styles(
        {
            "": ink(foreground) + wash(background, 1),
            "strong": Style(bold=True),
            "muted": ink(foreground, 0.68 if has_contrast_to_spare else 0.92),
            "faint": Style(color=background.blend(foreground, 0.3, alpha=1).rich_color),
            "accent": ink(accent),
            "passed": ink(success, 0.85),
            "failed": ink(error),
            "running": ink(warning),
            "warning": ink(warning),
            "cursor": wash(primary, _CURSOR_WASH) + Style(bold=True),
            "picked": Style(reverse=True),
            "marked": wash(error, 0.18),
            "added": wash(success, 0.14),
            "removed": wash(error, 0.14),
            "bar": wash(foreground, 0.07),
            "match": Style(color=_legible(background, (warning,)).rich_color) + wash(warning, 1),
            "underline": Style(underline=True),
        }
    )


def _legible(color: Color, fills: tuple[Color, ...]) -> Color:
    """Return the colour, moved towards black or white as far as it takes to stand out from these fills."""
    extreme = fills[0].get_contrast_text(1)
    steps = (color.blend(extreme, step / 20, alpha=1) for step in range(20))
    return next(
        (each for each in steps if all(contrast(each, fill) >= _LEAST_CONTRAST for fill in fills)), extreme
    )


def contrast(first: Color, second: Color) -> float:
    """Return the contrast ratio of two colours as WCAG defines it, from 1 to 21."""
    darker, lighter = sorted(map(_luminance, (first, second)))
    return (lighter + 0.05) / (darker + 0.05)


def _luminance(color: Color) -> float:
    red, green, blue = (
        part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in color.normalized
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@lru_cache(maxsize=1)
def _plain_styles() -> Styles:
    """Return the terminal's own colours, for ANSI themes and for NO_COLOR, where Textual drops them."""
    roles = {
        "": "default on default",
        "strong": "bold",
        "muted": "none",
        "faint": "dim",
        "accent": "blue",
        "passed": "green",
        "failed": "red bold",
        "running": "yellow",
        "warning": "yellow",
        "cursor": "reverse bold",
        "picked": "not reverse",
        "marked": "bold",
        "added": "none",
        "removed": "none",
        "bar": "none",
        "match": "reverse",
        "underline": "underline",
    }
    return Styles({role: Style.parse(definition) for role, definition in roles.items()})

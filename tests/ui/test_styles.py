import re

import pytest
from textual.color import Color

from ciwatch.model.text import to_ascii
from ciwatch.ui.keys import KEYS, shown
from ciwatch.ui.screens.help import LEGEND
from ciwatch.ui.styles import THEME, contrast, styles_of
from tests.key_table import PAGE, with_current_keys
from tests.screenshots import FOLDER, SHOTS, look, take
from tests.support.scenes import demo
from tests.support.screen import on_screen


@pytest.mark.parametrize("name", ["jobs", "300-jobs", "log", "problems"])
async def test_the_screen_looks_as_in_its_screenshot(name):
    saved = look((FOLDER / f"{name}.svg").read_text(encoding="utf-8"))
    assert len(saved) > 50
    assert look(await take(SHOTS[name])) == saved, "run `make screenshots`, and look at the result"


def test_the_manual_has_the_current_keys():
    page = PAGE.read_text(encoding="utf-8")
    assert page == with_current_keys(page), "run `make screenshots`"


def test_the_readme_names_only_keys_that_exist():
    table = (
        (PAGE.parents[1] / "README.md")
        .read_text(encoding="utf-8")
        .partition("## Keys")[2]
        .partition("\n## ")[0]
    )
    named = {
        key for row in re.findall(r"^\| (.*?) \|", table, re.MULTILINE) for key in re.findall("`(.+?)`", row)
    }
    assert len(named) > 15
    assert named <= {name for key in KEYS for name in shown(key)}


def test_every_state_has_a_glyph_of_its_own_in_ascii_too():
    assert len({to_ascii(glyph) for glyph, _ in LEGEND.values()}) == len(LEGEND)


@pytest.mark.parametrize(
    "theme", [THEME.name, "textual-dark", "textual-light", "solarized-light", "catppuccin-latte"]
)
async def test_every_label_has_a_contrast_of_three_to_one(theme):
    roles = ("", "muted", "accent", "passed", "failed", "running", "warning", "match")
    async with on_screen(demo(at=70), theme=theme) as screen:
        await screen.until("also on main")
        styles = styles_of(screen.app)
        used = [styles.style(f"{fill} {role}") for fill in ("", "cursor", "bar", "marked") for role in roles]
        # What Textual draws itself, such as the tabs and the panes' titles, is only on the screen.
        strips = screen.app.screen._compositor.render_strips()
        used += [each.style for strip in strips for each in strip if re.search(r"\w", each.text)]
    ratios = [contrast(*map(Color.from_rich_color, (each.color, each.bgcolor))) for each in used]
    assert min(ratios) >= 3


def test_contrast_is_that_of_wcag():
    assert round(contrast(Color.parse("#767676"), Color.parse("white")), 2) == 4.54

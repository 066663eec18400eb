"""Makes screenshots/ from the scenes. They double as snapshots: a test compares their look."""

import asyncio
import html
import os
import re
from pathlib import Path
from typing import NamedTuple

from tests.support.scenes import demo
from tests.support.screen import on_screen

FOLDER = Path(__file__).resolve().parents[1] / "screenshots"


class Shot(NamedTuple):
    scene: str
    at: float
    size: tuple[int, int]
    keys: tuple[str, ...]
    # The last thing to come on screen.
    ready: str
    theme: str | None = None
    inbox: bool = False
    history: bool = False


SHOTS = {
    "jobs": Shot("review", 37, (120, 40), (), "16>"),
    "inbox": Shot("review", 70, (120, 16), (), "index::grows", inbox=True),
    "history": Shot("history", 0, (120, 17), (), "2 Flaky (2)", history=True),
    "300-jobs": Shot("large", 0, (120, 40), (), "5>"),
    "log": Shot("review", 70, (120, 32), ("enter",), "▸46"),
    "problems": Shot("review", 70, (120, 34), ("2",), "H for its history"),
    "change": Shot("review", 70, (120, 24), ("5",), "✗ test/ops.jl"),
    "time": Shot("usage-rerun", 0, (120, 32), ("3",), "4h 44m 52s", "catppuccin-latte"),
    "artifacts": Shot("artifacts", 0, (120, 26), ("4",), "18 artifacts"),
}
# The README's first picture: these, one below the other.
STORY = (
    Shot("review", 70, (110, 15), (), "index::grows", inbox=True),
    Shot("review", 70, (110, 18), (), "Evaluated: Int32"),
    Shot("review", 70, (110, 15), ("g", "j", "j", "M"), "Join the merge queue", inbox=True),
)


async def take(shot):
    world = demo(shot.scene, at=shot.at)
    async with on_screen(
        world, shot.size, simulated=True, theme=shot.theme, inbox=shot.inbox, history=shot.history
    ) as screen:
        if shot.inbox:
            await world.clock.until(lambda: screen.app.screen.inbox.is_settled)
            await world.clock.advance(1)
            # The inbox redraws after a pause, and estimates are the last thing that it learns.
            await screen.until(lambda: screen.text.count(" left") == 2 and "checking" not in screen.text)
            await screen.press(*shot.keys)
        elif shot.history:
            await screen.until(
                lambda: (
                    screen.app.screen.tab.history.is_complete
                    and not screen.app.screen.tab.history.records.is_loading
                )
            )
        else:
            await screen.press(*shot.keys)
            await screen.play()
        await screen.until(shot.ready)
        await (screen.pilot.pause() if shot.inbox else screen.play())
        # Rich would have the reader fetch a font from another site.
        svg = re.sub(
            r"@font-face \{.*?\}\s*", "", screen.app.export_screenshot(title="ciwatch"), flags=re.DOTALL
        )
        return svg.replace("Fira Code", "DejaVu Sans Mono, Menlo, Consolas").replace(
            "arial", "DejaVu Sans, Arial"
        )


def stacked(pictures):
    parts, top = [], 0.0
    for svg in pictures:
        width, height = map(float, re.search(r'viewBox="0 0 ([\d.]+) ([\d.]+)"', svg).groups())
        parts.append(svg.replace("<svg ", f'<svg y="{top:.0f}" width="{width}" height="{height}" ', 1))
        top += height + 16
    frame = f'<svg viewBox="0 0 {width} {top - 16:.0f}" xmlns="http://www.w3.org/2000/svg">'
    return "\n".join([frame, *parts, "</svg>"])


def look(svg):
    """Each run of text with its place and style, without the ids that Rich makes up."""
    styles = dict(re.findall(r"\.(terminal-\d+-r\d+) \{ (.*?) \}", svg))
    runs = re.findall(r'<text class="(terminal-\d+-r\d+)" x="([\d.]+)" y="([\d.]+)".*?>(.*?)</text>', svg)
    return [
        (y, x, html.unescape(text), styles[name]) for name, x, y, text in runs if html.unescape(text).strip()
    ]


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    for name, shot in SHOTS.items():
        (FOLDER / f"{name}.svg").write_text(asyncio.run(take(shot)), encoding="utf-8")
    story = stacked(asyncio.run(take(shot)) for shot in STORY)
    (FOLDER / "story.svg").write_text(story, encoding="utf-8")

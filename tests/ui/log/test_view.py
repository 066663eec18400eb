from contextlib import asynccontextmanager

import pytest
from textual import events
from textual.app import App
from textual.color import Color

from ciwatch.ui.log.view import LogView
from tests.support.logs import EXIT, open_log, stamped, step

LOG = (
    stamped("setting up")
    + step("build", "##[group]Details", "a hidden Needle", "##[endgroup]", "built")
    + step("test", *(f"case {n}" for n in range(60)), "\x1b[97mthe needle\x1b[0m broke [/]", EXIT)
    + stamped("Post job cleanup.")
)
CAUSE = 73


class Viewer(App):
    def __init__(self):
        super().__init__()
        self.statuses = []

    def compose(self):
        yield LogView()

    def on_log_view_moved(self, message):
        self.statuses.append(message.status)


@asynccontextmanager
async def viewing(tmp_path, content=LOG, **options):
    with open_log(tmp_path, content) as log:
        async with Viewer().run_test(size=(50, 12)) as pilot:
            view = pilot.app.query_one(LogView)
            await view.load(log, **options)
            await pilot.pause()
            yield view, pilot


def strips(view):
    return view.render_lines(view.size.region)


def screen(view):
    return "\n".join(strip.text.rstrip() for strip in strips(view))


def cursor_line(view):
    (line,) = (line for line in screen(view).splitlines() if line.startswith("▸"))
    return line


async def searched(view, needle):
    view.search(needle)
    await view.app.workers.wait_for_complete([w for w in view.app.workers if not w.is_cancelled])


async def test_it_opens_at_the_cause_with_other_steps_folded(tmp_path):
    async with viewing(tmp_path, line=CAUSE, highlight=[CAUSE]) as (view, pilot):
        assert cursor_line(view) == "▸74┃ the needle broke [/]"
        assert "Error: Process completed" in screen(view)
        assert (view.status.line, view.status.total_lines, view.status.step_name) == (74, 76, "Run test")
        assert pilot.app.statuses[-1] == view.status
        view.action_to_end(-1)
        assert "+   Run build  8 lines" in screen(view)
        assert "built" not in screen(view)


async def test_folding_a_step_leaves_the_cursor_on_its_heading(tmp_path):
    async with viewing(tmp_path, line=CAUSE) as (view, _):
        view.action_fold()
        assert "+ ✗ Run test" in cursor_line(view)
        view.action_fold_all()
        view.action_to_end(-1)
        assert "a hidden Needle" in screen(view)
        view.action_fold_all()
        assert len(screen(view).strip().splitlines()) == 4


async def test_search_replaces_the_last_and_unfolds_its_matches(tmp_path):
    async with viewing(tmp_path, line=20) as (view, _):
        view.search("case")
        await searched(view, "NEEDLE")
        assert (view.status.line, view.status.match_index, view.status.match_count) == (CAUSE + 1, 2, 2)
        assert view.step(1)
        assert view.current_text() == "a hidden Needle"
        assert "a hidden Needle" in cursor_line(view)
        await searched(view, "absent")
        assert not view.step(1)
        view.search("")
        assert view.step(-1)
        assert "Process completed" in cursor_line(view)


async def test_a_match_far_to_the_right_is_brought_into_view(tmp_path):
    async with viewing(tmp_path, "x" * 300 + " needle\n", plain=True) as (view, _):
        await searched(view, "needle")
        assert "needle" in screen(view)
        view.action_move(-1, 0)
        view.action_move(-1, 0)
        assert "needle" not in screen(view)


async def test_timestamps_toggle(tmp_path):
    async with viewing(tmp_path, line=CAUSE) as (view, _):
        view.action_timestamps()
        assert "18:37:00.272 the needle" in cursor_line(view)


@pytest.mark.parametrize("wrap", [False, True])
async def test_the_cursor_stays_in_view(tmp_path, wrap):
    content = "".join(f"{n} {'字 word' * (n % 17)}\n" for n in range(200))
    async with viewing(tmp_path, content, plain=True) as (view, pilot):
        if wrap:
            view.action_wrap()
        for act in [
            lambda: view.action_to_end(1),
            *[lambda: view.action_page(-1)] * 3,
            lambda: view.action_move(0, -9),
            lambda: view.action_page(1),
        ]:
            before = view.status.line
            act()
            assert view.status.line != before
            assert cursor_line(view).split("▸")[1].split()[0] == str(view.status.line)
        line = view.status.line
        await pilot.resize_terminal(30, 6)
        await pilot.pause()
        assert str(line) in cursor_line(view)


async def test_a_line_taller_than_the_view_can_be_read_to_its_end(tmp_path):
    async with viewing(tmp_path, "x" * 1_000_000 + "\nnext\n", plain=True) as (view, _):
        view.action_wrap()
        seen = ""
        while view.status.line == 1:
            seen = screen(view)
            view.action_move(0, 1)
        assert "clipped]" in seen


async def test_only_the_rows_in_view_are_read(tmp_path, monkeypatch):
    async with viewing(tmp_path, step("many", *["line"] * 50_000), line=9) as (view, _):
        read = []
        line = view._file.line
        monkeypatch.setattr(view._file, "line", lambda number, **options: read.append(number) or line(number))
        view.action_wrap()
        view.action_fold_all()
        view.action_to_end(1)
        assert "50004" in cursor_line(view)
        assert len(read) < 100


async def test_the_mouse_scrolls_and_unfolds(tmp_path):
    async with viewing(tmp_path, line=CAUSE) as (view, pilot):
        view.action_to_end(-1)
        await pilot.click(LogView, offset=(10, 1))
        assert "built" in screen(view)
        view.post_message(events.MouseScrollDown(view, 5, 5, 0, 1, 0, False, False, False))
        await pilot.pause()
        assert "Set up job" not in screen(view)


async def test_white_text_is_readable_on_a_light_theme(tmp_path):
    async with viewing(tmp_path, line=CAUSE + 1) as (view, pilot):
        pilot.app.theme = "textual-light"
        await pilot.pause()
        shown = pilot.app.screen._compositor.render_strips()
        (style,) = (part.style for strip in shown for part in strip if part.text == "the needle")
        ink, paper = (Color.from_rich_color(color).brightness for color in (style.color, style.bgcolor))
        assert paper - ink > 0.4
        assert all(part.style.bgcolor for strip in strips(view) for part in strip)


async def test_an_empty_log_takes_every_command(tmp_path):
    async with viewing(tmp_path, "", line=5) as (view, _):
        for act in (view.action_fold, view.action_fold_all, view.action_wrap):
            act()
        for act in (view.action_to_end, view.action_page, view.step):
            act(1)
        view.action_move(0, 1)
        view.action_move(1, 0)
        assert (screen(view).strip(), view.current_text(), view.status.line) == ("", "", 0)

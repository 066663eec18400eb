"""What is on screen at each size, and the keys that change it."""

import sys

import pytest

from ciwatch.simulator.scene import SimulatedAnnotation
from ciwatch.ui.lines import wrap
from ciwatch.wording.failures import tightened
from tests.support.scenes import demo, pull_request, red
from tests.support.screen import on_screen
from tests.support.world import World


def with_causes(count):
    scene, _, run = pull_request()
    for number in range(80):
        fails = red(**{f"test_{number}": f"KeyError: 'k{number}'"}) if number < count else {}
        run.job(f"job number {number}", **fails)
    return World(scene)


@pytest.mark.parametrize("size", [(80, 24), (100, 8), (45, 50), (120, 40)])
async def test_four_causes_are_readable_with_no_key_pressed(size):
    async with on_screen(with_causes(4), size) as screen:
        pinned = screen.lines[3:7] if size[1] == 8 else screen.lines[4:8]
        assert all(f"KeyError: 'k{number}'" in line for number, line in enumerate(pinned))


@pytest.mark.parametrize("size", [(80, 20), (80, 24), (80, 30), (60, 24)])
async def test_the_selected_failure_is_not_left_under_the_pinned_headers(size):
    async with on_screen(demo(at=37), size) as screen:
        await screen.play()
        await screen.until("flaky")
        assert "▸✗" in screen.text


@pytest.mark.parametrize(
    ("width", "where"), [(80, "every x86 job so far (2)"), (70, "every x86 job so far"), (60, "2 jobs")]
)
async def test_a_pattern_is_shown_whole_or_not_at_all(width, where):
    async with on_screen(demo(at=37), (width, 24)) as screen:
        await screen.play()
        await screen.until("flaky")
        assert screen.lines[4].rstrip().endswith(f" {where}")


async def test_in_a_short_pane_the_keys_move_among_the_causes():
    async with on_screen(with_causes(12), (100, 8)) as screen:
        await screen.press("G")
        assert screen.lines[6].startswith("▸")
        await screen.press("k", "enter")
        await screen.until("/ search")
        assert "job number 10" in screen.lines[0]
        await screen.press("q")
        await screen.pilot.resize_terminal(100, 40)
        await screen.press("tab")
        await screen.until("and 3 more causes")


async def test_the_focus_shows_and_a_pane_can_be_zoomed():
    async with on_screen(demo(at=70)) as screen:
        assert "━Jobs━" in screen.text
        await screen.press("tab")
        assert "─Jobs─" in screen.text
        assert "steps passed" in screen.detail
        await screen.press("Z")
        assert "Jobs─" not in screen.text
        assert screen.app.commit_screen.tab.detail.size.width == 120
        await screen.press("escape")
        assert "━Jobs━" in screen.text


async def test_a_short_list_leaves_the_room_to_the_reason():
    scene, _, run = pull_request()
    run.job("test", **red(test_x="boom"))
    async with on_screen(World(scene)) as screen:
        assert screen.app.commit_screen.tab.detail.size.width > 50


async def test_esc_undoes_u():
    async with on_screen(demo("superseded-27")) as screen:
        await screen.press("u")
        await screen.until("20 running")
        await screen.press("escape")
        await screen.until("superseded")


async def test_a_message_leaves_the_key_bar_in_place():
    async with on_screen(demo(at=70)) as screen:
        await screen.press("w")
        await screen.until("w does nothing here")
        assert "q quit" in screen.lines[-1]


async def test_a_range_of_lines_is_copied_and_a_search_scrolls_sideways():
    scene, _, run = pull_request()
    run.job("test", conclusion="failure", log=f"step one\ntwo\nthree {'-' * 300} needle")
    async with on_screen(World(scene), (80, 24)) as screen:
        await screen.press("enter")
        await screen.until("/ search")
        await screen.press("/", *"step one", "enter")
        await screen.until("1 of 1")
        await screen.press("V", "j", "y")
        assert screen.app.clipboard == "step one\ntwo"
        await screen.press("/", *"needle", "enter")
        await screen.until("--- needle")


async def test_a_file_of_an_artifact_is_saved_unpacked_or_viewed(tmp_path):
    viewer = tmp_path / "bin/xdg-open"
    viewer.parent.mkdir()
    viewer.write_text(
        f"#!{sys.executable}\nimport sys\nopen({str(tmp_path / 'seen')!r}, 'w').write(sys.argv[1])"
    )
    viewer.chmod(0o755)
    scene, _, run = pull_request()
    run.job("test")
    run.artifact("site", files={"a/index.html": "<p>", "run.sh": "true"})
    env = {"DISPLAY": ":0", "PATH": str(viewer.parent)}
    async with on_screen(World(scene), folder=tmp_path / "out", env=env) as screen:
        await screen.press("4", "enter")
        await screen.until("run.sh")
        await screen.press("s")
        await screen.until("Saved")
        await screen.press("U")
        await screen.until("Unpacked 2 files")
        await screen.press("o")
        await screen.until(lambda: (tmp_path / "seen").exists() and (tmp_path / "seen").read_text())
        await screen.press("j", "o")
        await screen.until("Only an image")
    saved = sorted(str(each.relative_to(tmp_path / "out")) for each in (tmp_path / "out").rglob("*.*"))
    assert saved == ["index.html", "site/a/index.html", "site/run.sh"]
    assert (tmp_path / "seen").read_text().endswith("/site/a/index.html")


async def test_annotations_that_github_has_cut_are_said_to_be():
    scene, _, run = pull_request()
    run.job(
        "lint", annotations=[SimulatedAnnotation(f"unused {each}", "warning", "a.py") for each in range(10)]
    )
    async with on_screen(World(scene)) as screen:
        await screen.press("l")
        await screen.until("GitHub keeps ten errors and ten warnings of a step")


def test_a_long_path_breaks_between_its_parts():
    assert wrap("at /app/src/Catalog/Extensions/Extensions.cs here", 20) == [
        "at /app/src/Catalog/",
        "Extensions/",
        "Extensions.cs here",
    ]


@pytest.mark.parametrize(
    ("headline", "expected"),
    [
        ("/app/src/Api/Ext.cs(42,20): error CS0023", "Ext.cs(42,20): error CS0023"),
        ("dev.plugins.kit.BuildFailure at Test.java:3", "BuildFailure at Test.java:3"),
        ("cannot reach https://a.example/b.html today", "cannot reach https://a.example/b.html today"),
    ],
)
def test_a_headline_loses_its_folders_and_packages_first(headline, expected):
    assert (tightened(headline, 30), tightened(headline, 80)) == (expected, headline)


@pytest.mark.parametrize("size", [(80, 4), (1, 1), (2, 30)])
@pytest.mark.parametrize(
    "keys",
    [
        "2 j enter escape G pagedown tab j Z 3 j s G tab n 4 j enter j escape Z 1",
        "n enter G / a enter escape v escape H escape ? j escape R j escape S a enter escape p j enter",
        "ctrl+p r e escape",
    ],
)
async def test_no_key_crashes_a_tiny_terminal(size, keys):
    async with on_screen(demo(at=70), size) as screen:
        for key in keys.split():
            screen.type_ahead(key)
            await screen.pilot.pause()
            await screen.world.clock.advance(1)
        assert screen.app.failure is None


async def test_a_tab_that_was_opened_with_no_room_takes_keys_once_there_is():
    async with on_screen(demo(at=70), (80, 4)) as screen:
        await screen.press("2")
        await screen.pilot.resize_terminal(120, 40)
        await screen.until("Causes")
        before = screen.app.commit_screen.tab.cursor
        await screen.press("j")
        assert screen.app.commit_screen.tab.cursor != before


async def test_artifacts_lose_the_words_that_their_names_share():
    scene, _, run = pull_request()
    run.job("test")
    for system in ("linux", "macos"):
        run.artifact(f"reports-of-the-tests-{system}-with-all-optional-features", files={"a.txt": "a"})
    async with on_screen(World(scene), (60, 20)) as screen:
        await screen.press("4")
        await screen.until("2 artifacts")
        rows = [line for line in screen.lines if " B  in " in line]
        assert ["-linux-" in rows[0], "-macos-" in rows[1]] == [True, True]

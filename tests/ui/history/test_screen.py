import pytest

from ciwatch.ui.history.screen import HistoryScreen
from tests.support.scenes import HOSTILE, HOSTILE_AS_TEXT, demo, red, with_history
from tests.support.screen import on_screen
from tests.support.world import World

X = red(test_x="boom")


async def loaded(screen):
    await screen.until(lambda: isinstance(screen.app.screen, HistoryScreen))
    page = screen.app.screen
    await screen.until(lambda: page.watched.reads and page.tab.history is page.watched.history)
    await screen.pilot.pause()


@pytest.mark.parametrize("size", [(80, 24), (120, 40)])
async def test_who_broke_it_shows_with_no_key_pressed(size):
    async with on_screen(demo("history"), size, history=True) as screen:
        await loaded(screen)
        text = " ".join(screen.text.split())
        assert "since b951cde (one of 2 suspects): #4187 Cache the lowered graph, by" in text
        assert "test (linux, 3.10) at b951cde" in text
        assert "✓·✗✗✗✗✗✗✗✗✗✗" in text
        assert "no run found). Also changed: numpy 2.2.4 → 2.3.0." in text


async def test_enter_opens_the_commit_at_the_job_and_esc_comes_back():
    scene, shas = with_history([{}, X, X])
    async with on_screen(World(scene), history=True) as screen:
        await loaded(screen)
        await screen.press("right", "enter")
        await screen.until(f"Red since {shas[1][:7]}:")
        assert (screen.app.commit_screen.watched.board.snapshot.subject.sha, screen.job) == (shas[2], "test")
        await screen.press("escape")
        await screen.until(f"test at {shas[2][:7]}")
        await screen.press("enter", "H")
        assert len(screen.app.screen_stack) == 2


async def test_h_leads_from_a_job_that_passed_to_its_row_on_the_base_branch():
    scene, shas = with_history([X, {}, {}])
    for run in scene.runs:
        run.job("lint", **(X if run is scene.runs[-1] else {}))
    scene.pull()
    scene.run("CI").job("test")
    async with on_screen(World(scene)) as screen:
        await screen.press("down", "H")
        await loaded(screen)
        await screen.until(f"test at {shas[2][:7]}")
        await screen.press("n")
        await screen.until("test_x: boom")
        assert f"test at {shas[0][:7]}" in screen.text
        await screen.press("escape")
        assert screen.job == "test"


async def test_the_commits_scroll_sideways_with_the_cursor():
    scene, shas = with_history([X, *[{}] * 150])
    async with on_screen(World(scene), (80, 24), history=True) as screen:
        await loaded(screen)
        assert "older" in screen.text
        await screen.press("n")
        assert f"{shas[0][:7]} ▾" in screen.text
        assert "newer →" in screen.text


async def test_a_flake_opens_the_run_that_had_it():
    scene, _ = with_history([{}, X | {"passes_on_retry": True}, {}])
    scene.runs[1].rerun_failed(scene.runs[1].created + 600)
    async with on_screen(World(scene), history=True) as screen:
        await loaded(screen)
        await screen.press("2")
        assert "It failed and then passed 1 time in 3 runs" in " ".join(screen.text.split())
        await screen.press("enter")
        await screen.until("passed on retry")


async def test_flaky_jobs_with_long_names_keep_the_words_that_tell_them_apart():
    scene, (sha,) = with_history([None])
    run = scene.run("CI", sha=sha, at=-3600)
    for system in ("ubuntu", "windows"):
        name = f"integration tests of the server ({system}, with every optional feature enabled)"
        run.job(name, conclusion="failure", log="Error: the widget is missing", passes_on_retry=True)
    run.rerun_failed(run.created + 600)
    async with on_screen(World(scene), (60, 20), history=True) as screen:
        await loaded(screen)
        await screen.press("2")
        first, second = [line for line in screen.lines if line[1:].startswith("job ")]
        assert ("ubuntu" in first, "windows" in second) == (True, True)


async def test_a_branch_without_runs_says_so_and_every_key_is_harmless():
    async with on_screen(World(with_history([None])[0]), (60, 12), history=True) as screen:
        await loaded(screen)
        assert "No run was found on main in the last 14 days." in screen.text
        await screen.press("left", "n", "tab", "Z", "escape", "y", "2", "enter", "y", "o", "Y", "r")
        await screen.until("No flake was found.")


async def test_text_from_github_stays_text():
    scene, shas = with_history([{}, X], job=HOSTILE)
    scene.commits[shas[1]].message = HOSTILE
    async with on_screen(World(scene), (200, 30), history=True) as screen:
        await loaded(screen)
        assert f"since {shas[1][:7]}: {HOSTILE_AS_TEXT}" in screen.text
        assert "\x1b" not in screen.text

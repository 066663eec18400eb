"""Nothing moves under the reader, and the cursor starts on the news."""

import asyncio
from itertools import groupby

import pytest

from ciwatch.simulator.scene import HOUR, Scene
from ciwatch.ui.commit.state import ViewState
from ciwatch.wording.blame import blame_label
from ciwatch.wording.inbox import lines_of
from ciwatch.wording.summary import failures_in_words
from tests.support.faults import Hang, Offline
from tests.support.scenes import demo, pull_request, red, with_history
from tests.support.screen import on_screen
from tests.support.world import LIVE, World
from tests.ui.commit.test_layout import with_causes

SETTLED = ["this PR", "also on main", "flaky"]


async def labels_over_a_start(world):
    """Each different list of labels that the boards of one start have had."""
    seen = []

    async def record(watch):
        await watch.wait_for_remembered()
        async for board in watch.boards():
            causes = (each for each in board.causes if each.is_failure)
            labels = [blame_label(each.shown_blame, board.snapshot)[0] for each in causes]
            if labels and labels not in seen[-1:]:
                seen.append(labels)

    async with (
        world.watcher(world.target()) as watcher,
        await world.clock.run(watcher.watch_warm(world.target(), LIVE)) as watch,
    ):
        await world.clock.advance(0)
        recording = asyncio.create_task(record(watch))
        await world.clock.until(lambda: watch.board.snapshot.polls and not watch.is_fetching())
        await world.clock.advance(1)
        recording.cancel()
    return seen


async def test_a_label_says_checking_until_it_is_known_and_a_warm_start_keeps_it(tmp_path):
    world = demo(at=70, latency=0.1, cache=tmp_path)
    cold = await labels_over_a_start(world)
    assert (set(cold[0]), cold[-1]) == ({"checking"}, SETTLED)
    assert not any("unknown" in labels for labels in cold)
    assert await labels_over_a_start(world) == [SETTLED]


async def test_a_remembered_blame_decides_no_step(tmp_path):
    world = demo(at=70, cache=tmp_path)
    await labels_over_a_start(world)
    world.github.faults.append(Hang(path="/pulls/358/files"))
    async with on_screen(world) as screen:
        await screen.until("This PR when last seen")
        await screen.until("✗ Failed")
        assert "Next: checking" in screen.text


async def test_a_job_keeps_its_excuse_and_lends_it_to_none_that_fails_later():
    failure = red(test_x="assert 1 == 2")
    scene, _ = with_history([{}, failure, failure], job="linux")
    for run in scene.runs:
        run.job("windows")
    run = scene.run("CI", sha=scene.pull(files=["src/a.py"]).sha)
    run.job("linux", **failure)
    run.job("windows", start=-10, end=60, **failure)
    world, said, labels = World(scene, latency=0.3), set(), []
    async with world.watching() as watch:
        for _ in range(800):
            await world.clock.advance(0.1)
            said.add(failures_in_words(watch.board))
            causes = watch.board.cause_of
            labels += [cause.shown_blame for key, cause in causes.items() if key.name == "linux"]
    assert [label for label, _ in groupby(labels)] == [None, "base", "unknown"]
    assert "1 of 2 jobs failed, none because of this PR" in said
    assert "2 of 2 jobs failed, none because of this PR" not in said


async def test_causes_keep_their_rows_while_others_are_being_checked():
    old = red(test_old="boom")
    scene, _ = with_history([{}, old, old], job="a")
    for run in scene.runs:
        run.job("b")
    run = scene.run("CI", sha=scene.pull(files=["src/a.py"]).sha)
    run.job("a", **old)
    run.job("b", **red(test_new="bang"))
    world, seen = World(scene, latency=0.1), []
    async with world.watching() as watch:
        state = ViewState(watch.board, 0)
        for _ in range(200):
            await world.clock.advance(0.02)
            state.update(watch.board, 0)
            rows = [(each.job_views[0].job.name, each.shown_blame) for each in state.causes]
            seen += [rows] if len(rows) == 2 and rows not in seen else []
    assert seen == [[("a", None), ("b", None)], [("a", "base"), ("b", None)], [("b", "pr"), ("a", "base")]]


async def test_a_warm_inbox_starts_in_the_order_that_it_had(tmp_path):
    world = demo(at=70, cache=tmp_path)
    async with world.inbox() as inbox:
        before = [(line.section, line.name) for line in lines_of(inbox)]
    world.github.faults.append(Hang())
    async with on_screen(world, inbox=True) as screen:
        assert [(line.section, line.name) for line in screen.app.screen.lines] == before


async def test_a_notice_moves_neither_the_causes_nor_the_grid():
    world = with_causes(2)
    async with on_screen(world, (80, 24)) as screen:
        await screen.until("KeyError: 'k1'")
        before = screen.lines[3:10]
        world.github.faults.append(Offline())
        await screen.play(60)
        await screen.until("Stale")
        assert [line[:78] for line in screen.lines[3:10]] == [line[:78] for line in before]


async def test_a_side_pane_shows_six_causes_and_no_headline_twice():
    async with on_screen(with_causes(6), (60, 20)) as screen:
        await screen.until("k5")
        assert [screen.text.count(f"test_{number}: KeyError") for number in range(6)] == [1] * 6
    async with on_screen(with_causes(1), (60, 20)) as screen:
        await screen.until("│ E       KeyError")
        assert screen.text.count("test_0: KeyError") == 1


def with_overdue_job(**other):
    scene = Scene()
    names = [f"job {number}" for number in range(60)]
    scene.history("CI", dict.fromkeys(names, 100))
    run = scene.run("CI", sha=scene.pull(at=-HOUR).sha, at=-HOUR)
    for name in names[:-1]:
        run.job(name, **(other if name == names[0] else {}))
    run.job(names[-1], start=-2000, end=HOUR)
    return World(scene)


async def test_the_cursor_starts_on_an_overdue_job():
    async with on_screen(with_overdue_job(), (80, 24)) as screen:
        await screen.until(lambda: screen.job == "job 59")


@pytest.mark.parametrize("key", ["n", "3"])
async def test_n_and_the_time_tab_lead_from_a_failure_to_the_overdue_job(key):
    async with on_screen(with_overdue_job(**red(test_sum="boom")), (80, 24)) as screen:
        await screen.until("overdue")
        assert screen.job == "job 0"
        await screen.press(key)
        await screen.until(lambda: any("▸" in line and "◐" in line for line in screen.view))
        assert screen.job == "job 59"


async def test_the_cursor_starts_on_a_missing_check_and_n_returns_to_it():
    scene, _, run = pull_request()
    run.job("test")
    scene.require("ghost")
    async with on_screen(World(scene)) as screen:
        await screen.until(lambda: screen.job == "ghost")
        await screen.press("enter")
        await screen.until("there is no log")
        assert "Press o" not in screen.text
        await screen.press("escape", "g", "n")
        assert screen.job == "ghost"

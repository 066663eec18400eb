import gc
import random
import weakref

import pytest
from textual import actions

from ciwatch.model.errors import UsageError
from ciwatch.simulator.scene import SimulatedAnnotation
from ciwatch.ui.keys import KEYS, NEXT_FAILURE, OPEN, PALETTE, TELL, shown
from tests.support.faults import Hang
from tests.support.scenes import demo, pull_request, pytest_failure
from tests.support.screen import on_screen
from tests.support.world import World


def rings(screen):
    return [each for each in screen.sequences if "\x1b]9;" in each]


async def test_a_pull_request_rings_once_with_the_cause_and_its_blame():
    async with on_screen(demo()) as screen:
        for _ in range(12):
            await screen.play(8)
        (ring,) = rings(screen)
        assert "acme/reactor #358: [this PR] fix hlo_call" in ring


async def test_a_commit_rings_once_for_the_first_failure_and_once_at_the_end():
    async with on_screen(demo(), target="https://github.com/acme/reactor/commit/1a95462") as screen:
        for _ in range(12):
            await screen.play(8)
        first, last = rings(screen)
        assert "Julia 1.10 - core - ubuntu - x86 failed" in first
        assert "✗ Failed · 6 of 38 jobs failed" in last
        assert last.endswith("\x07\x07")
        titles = [each for each in screen.sequences if "\x1b]2;" in each]
        assert titles[-1].startswith("\x1b]2;✗ Failed · 6 of 38 jobs failed")


@pytest.mark.parametrize(("at", "notify"), [(70, True), (0, False)])
async def test_it_does_not_ring_for_what_was_already_so_or_when_told_not_to(at, notify):
    async with on_screen(demo(at=at), notify=notify) as screen:
        await screen.play(40)
        await screen.play(60)
        assert "6 of 38 jobs failed" in screen.lines[1]
        assert not rings(screen)


async def test_a_push_makes_the_next_end_news_again():
    scene, pull, run = pull_request()
    run.job("test")
    scene.run("CI", sha=scene.push(pull, at=10), at=12).job("test", start=15, end=60)
    async with on_screen(World(scene)) as screen:
        await screen.play(40)
        assert not rings(screen)
        await screen.play(40)
        assert ["ready to merge" in each for each in rings(screen)] == [True]


async def test_u_goes_from_a_superseded_run_to_the_newer_one():
    async with on_screen(demo("superseded-27")) as screen:
        old = screen.app.commit_screen.watched.board.runs[0]
        await screen.press("u")
        await screen.until("20 running")
        assert screen.app.commit_screen.watched.board.runs[0].number > old.number
        assert "superseded" not in screen.text


async def test_every_key_of_the_table_is_bound_somewhere_and_every_binding_has_its_action(tmp_path):
    ways_in = ["", "2", "3", "4", "tab", "enter", "v", "p", "4 j enter", "R", "?", "H", "S escape", "C"]
    ways_in.append("5 G enter")
    bound = set()
    async with on_screen(demo(at=70), folder=tmp_path, simulated=True) as screen:
        for keys in ways_in:
            while screen.app.screen is not screen.app.commit_screen:
                await screen.press("escape")
            await screen.press("1")
            for key in keys.split():
                await screen.press(key)
                await screen.until("2 files" if key == "5" else "")
            await screen.until({"enter": "/ search", "H": "2 Flaky"}.get(keys, ""))
            names = [name for _, bindings in screen.app.screen._modal_binding_chain for name, _ in bindings]
            assert not {name for name in names if names.count(name) > 1} - {"ctrl+p"}
            for node, binding, *_ in screen.app.screen.active_bindings.values():
                owner, name, _ = actions.parse(binding.action)
                assert hasattr(screen.app if owner else node, f"action_{name}"), binding
                bound.add(binding.action.removeprefix("app."))
    assert {key.action.removeprefix("app.") for key in KEYS} <= bound


async def test_help_has_ten_keys_for_the_place_and_leads_to_the_palette_for_the_rest():
    async with on_screen(demo(at=70), (80, 24)) as screen:
        await screen.press("?")
        listed = {key for key in KEYS if f"{shown(key)[0]} {key.tooltip}" in screen.dialog}
        assert {TELL, NEXT_FAILURE, OPEN, PALETTE} <= listed
        assert len(listed) == 9
        assert "arrows Move" in screen.dialog
        assert "overdue" in screen.dialog
        await screen.press("escape", "enter")
        await screen.until("/ search")
        await screen.press("?")
        assert "Search as you type" in screen.dialog
        assert TELL.tooltip not in screen.dialog
        await screen.press("escape", "escape", "?", "ctrl+p", *"time tab", "enter")
        await screen.until("critical path")


async def test_an_unknown_theme_is_refused_with_the_choices():
    with pytest.raises(UsageError, match=r"no theme called nope; choose one of .*nord"):
        async with on_screen(demo(), theme="nope"):
            pass


async def test_every_theme_draws():
    async with on_screen(demo(at=70), (80, 24)) as screen:
        pictures = set()
        for theme in screen.app.available_themes:
            screen.app.theme = theme
            await screen.pilot.pause()
            pictures.add(screen.app.export_screenshot())
        assert len(pictures) >= len(screen.app.available_themes) - 1


@pytest.mark.parametrize("seed", range(2))
async def test_no_run_of_keys_and_resizes_knocks_it_over(tmp_path, seed):
    chance = random.Random(seed)
    names = [name for key in KEYS if key.action not in ("leave", "app.quit") for name in key.key.split(",")]
    async with on_screen(demo(), folder=tmp_path, simulated=True) as screen:
        for _ in range(12):
            screen.type_ahead(*chance.choices(names, k=15))
            await screen.pilot.resize_terminal(chance.randint(20, 200), chance.randint(5, 50))
            await screen.play(chance.choice([0, 3, 10]))
        await screen.until(lambda: screen.app.key_queue.is_idle)
        assert screen.app.failure is None
        assert screen.app.focused
        assert screen.app.is_running


async def test_keys_typed_ahead_reach_the_screen_that_an_earlier_one_opens():
    async with on_screen(demo(at=70)) as screen:
        screen.type_ahead("enter", "slash", *"expression", "enter")
        await screen.until("1 of 1")
        screen.type_ahead("escape", "escape", "ctrl+p", *"re-run", "enter", "j")
        await screen.until(lambda: "▸This job" in screen.text)
        await screen.press("enter")
        await screen.until(lambda: screen.world.requests(method="POST"))
        assert "/actions/jobs/" in screen.world.requests(method="POST")[0].path


async def test_the_footer_offers_what_can_act_and_takes_clicks():
    async with on_screen(demo(at=70), (80, 24)) as screen:
        assert screen.lines[-1].startswith(" C tell them  n next problem  enter open  c command  v source")
        await screen.press("G")
        assert "v source" not in screen.lines[-1]
        await screen.pilot.click(offset=(screen.lines[-1].index("help"), 23))
        await screen.until("passed on retry")


async def test_quitting_asks_once_before_it_drops_a_held_rerun():
    async with on_screen(demo(at=20)) as screen:
        await screen.press("R", "enter")
        await screen.play()
        await screen.press("q")
        assert screen.message == "Quitting drops the request for CI #1412. Press q again to quit."
        await screen.press("q")
        assert screen.app.return_code == 0


async def test_keys_work_while_a_switch_waits_for_github():
    world = demo("superseded-27")
    async with on_screen(world) as screen:
        world.github.faults.append(Hang(path="/actions/runs/", times=1))
        await screen.press("u", "3")
        await screen.until("job time")
        await world.clock.advance(20)
        await screen.until("pull #57157")


async def test_n_and_enter_on_a_half_loaded_board_wait_for_the_failure():
    scene, _, run = pull_request()
    run.job("lint")
    scene.run("Tests").job("unit", conclusion="failure", log=pytest_failure())
    world = World(scene)
    world.github.faults += [
        Hang(path=path, times=1) for path in (f"/{scene.runs[1].id}/attempts", "check-runs")
    ]
    async with on_screen(world) as screen:
        await screen.play(1)
        assert (screen.job, screen.app.commit_screen.state.board.causes) == ("lint", ())
        screen.type_ahead("n", "enter")
        await screen.pilot.pause()
        await screen.play(40)
        await screen.until("short test summary info")


async def test_the_cursor_asks_for_what_it_rests_on():
    scene, _, run = pull_request()
    for name in "ab":
        run.job(name, annotations=[SimulatedAnnotation(f"Note about {name}", "warning")])
    async with on_screen(World(scene)) as screen:
        await screen.press("l", "h")
        await screen.until("Note about a")
        assert len(screen.world.requests("/annotations")) == 1
        await screen.press("G")
        await screen.until("Note about b")


async def test_a_filter_can_be_edited_with_the_caret():
    async with on_screen(demo(at=70)) as screen:
        await screen.press("/", *"obit", "home", "right", "r", "enter")
        assert screen.job == "test (Orbit)"


@pytest.mark.parametrize("keys", [["enter"], ["v"], ["?"], ["p"]])
async def test_q_closes_an_inner_screen_and_the_watch_forgets_it(keys):
    async with on_screen(demo(at=70)) as screen:
        await screen.press(*keys)
        await screen.play()
        closed = [weakref.ref(each) for each in screen.app.screen.walk_children(with_self=True)]
        await screen.press("q", "?", "q")
        assert screen.app.screen is screen.app.commit_screen
        await screen.until(lambda: gc.collect() >= 0 and not any(each() for each in closed))


async def test_a_pull_request_that_is_closed_leaves_none_of_its_tabs_in_memory():
    async with on_screen(demo(at=70), inbox=True) as screen:
        await screen.until("#358")
        await screen.press("enter", "2", "3", "4")
        closed = weakref.ref(screen.app.commit_screen.tab)
        await screen.press("q", "?", "q")
        assert screen.app.commit_screen is None
        await screen.until(lambda: gc.collect() >= 0 and closed() is None)


@pytest.mark.parametrize("keys", [["r"], ["enter", "r"]])
async def test_r_polls_at_once(keys):
    scene, _, run = pull_request()
    run.job("test")
    async with on_screen(World(scene)) as screen:
        before = len(screen.world.requests("/status"))
        await screen.press(*keys)
        await screen.play(1.5)
        assert len(screen.world.requests("/status")) > before


async def test_b_reads_the_logs_that_are_past_the_budget():
    scene, _, run = pull_request()
    for number in range(64):
        run.job(f"test ({number})", conclusion="failure", log="Error: the widget is missing")
    async with on_screen(World(scene)) as screen:
        assert len(screen.world.requests("/blobs/logs")) < 64
        await screen.press("b")
        await screen.until(lambda: len(screen.world.requests("/blobs/logs")) == 64)


async def test_a_job_that_comes_under_the_cursor_by_itself_is_looked_up():
    scene, _, run = pull_request()
    run.job("test", end=20, annotations=[SimulatedAnnotation("A late note", "warning")])
    async with on_screen(World(scene), target=scene.url(run)) as screen:
        await screen.play(40)
        await screen.until("A late note")


async def test_problems_asks_for_the_annotations_of_jobs_that_passed():
    scene, _, run = pull_request()
    run.job("a")
    run.job("b", annotations=[SimulatedAnnotation("Note about b", "warning")])
    async with on_screen(World(scene)) as screen:
        await screen.press("2")
        await screen.until("Note about b")


async def test_a_notice_gives_way_to_the_causes_in_a_short_pane():
    scene, _, run = pull_request()
    for name in ("alpha", "beta", "gamma", "delta"):
        run.job(name, conclusion="failure", log=f"Error: the {name} widget is missing")
    async with on_screen(World(scene), (100, 8), target=scene.url(run)) as screen:
        await screen.until(lambda: screen.text.count("widget is missing") == 4)
        assert "required checks do not apply" not in screen.text


async def test_an_outage_that_was_there_at_the_start_does_not_ring():
    scene, _, run = pull_request()
    run.job("test", conclusion="failure", log="npm error code ECONNRESET\nnpm error network aborted\n")
    async with on_screen(World(scene)) as screen:
        await screen.play(60)
        await screen.until("Next, for the author: re-run test")
        assert not rings(screen)

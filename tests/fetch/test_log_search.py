"""Searching all logs, on the screen and with --grep."""

import pytest

from ciwatch.cli.grep import grep
from ciwatch.fetch.subscriptions import Subscription
from ciwatch.simulator.scene import NEVER
from tests.support.faults import Hang
from tests.support.scenes import pull_request
from tests.support.screen import on_screen
from tests.support.server import serve
from tests.support.simulator import Simulator
from tests.support.terminal import environment, run
from tests.support.world import World

WARNING = "\x1b[33mwarning\x1b[0m: Old is deprecated\x1b]0;title\x07"


def scene_of(quiet=1, **odd):
    scene, _, ci = pull_request()
    ci.job("a", log=f"fine\n{WARNING}\n")
    ci.job("b", log=f"{WARNING}\nfine\n{WARNING}\n")
    for number in range(quiet):
        ci.job(f"quiet {number}", log="fine\n")
    for name, job in odd.items():
        ci.job(name, **job)
    return scene


async def grepped(world, text):
    said, complaints = [], []
    async with world.watching(subscription=Subscription()) as watch:
        code = await world.clock.run(grep(watch, text, said.append, complaints.append))
    return code, "\n".join(said).splitlines(), " ".join(complaints)


def test_grep_prints_each_match_as_text_with_its_job_and_line(tmp_path):
    scene = scene_of()
    with serve(Simulator(scene)) as server:
        env = environment(tmp_path, server)
        done = run(scene.target, "--grep", "warning: old", env=env)
        assert run(scene.target, "--grep", "absent", env=env).returncode == 1
        assert run(scene.target, "--grep", "x", "--json", env=env).returncode == 2
        assert run(scene.target, "--save-logs", "--grep", "", env=env).returncode == 2
    places, texts = zip(*(line.split(": ", 1) for line in done.stdout.splitlines()), strict=True)
    names, numbers = zip(*(place.split(":") for place in places), strict=True)
    assert (done.returncode, names, set(texts)) == (
        0,
        ("CI / a", "CI / b", "CI / b"),
        {"warning: Old is deprecated"},
    )
    assert int(numbers[2]) - int(numbers[1]) == 2


@pytest.mark.parametrize(("text", "code"), [("deprecated", 0), ("absent", 2)])
async def test_logs_that_were_not_read_are_named_and_rule_out_no_match(text, code):
    world = World(
        scene_of(old={"log_state": "expired"}, live={"end": NEVER}, unused={"conclusion": "skipped"})
    )
    got, _, complaints = await grepped(world, text)
    assert got == code
    assert "CI / old. The log has expired" in complaints
    assert "1 unfinished job" in complaints
    assert "unused" not in complaints


async def test_a_search_keeps_at_most_eight_requests_in_flight():
    world = World(scene_of(quiet=40), latency=0.1)
    await grepped(world, "fine")
    times = [each.time for each in world.github.requests]
    assert 5 < max(sum(at <= each < at + 0.09 for each in times) for at in times) <= 8


async def test_enter_opens_the_line_and_the_grid_marks_the_jobs():
    async with on_screen(World(scene_of())) as screen:
        await screen.press("S", *"is dep", "enter")
        await screen.until("3 lines in 2 jobs")
        await screen.until("3 of 3 logs")
        await screen.press("enter")
        await screen.until("1 of ")
        assert "Old is deprecated" in screen.app.screen.viewer.current_text()
        await screen.press("q", "q")
        state = screen.app.commit_screen.state
        assert {state.job_view(key).job.name for key in state.marked} == {"a", "b"}


async def test_only_the_filtered_jobs_are_searched():
    async with on_screen(World(scene_of())) as screen:
        await screen.press("/", *"quiet", "enter", "S", *"deprecated", "enter")
        await screen.until("No line matches")
        assert len(screen.world.requests("/blobs/logs")) == 1


async def test_a_large_search_says_its_cost_first_and_can_be_stopped():
    world = World(scene_of(quiet=60))
    async with on_screen(world) as screen:
        await screen.press("S", *"fine", "enter")
        await screen.until("costs 62 requests")
        assert not world.requests("/logs")
        world.github.faults.append(Hang(path="/logs"))
        await screen.press("enter")
        await screen.until(lambda: len(world.requests("/logs")) == 6)
        await screen.press("x")
        await screen.until("stopped, 0 of 62 logs")
        await screen.play(60)
        assert len(world.requests("/logs")) == 6

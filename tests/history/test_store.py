"""What reading a history costs, and what it says while parts of it cannot be read."""

import sqlite3

import pytest

from ciwatch.github.cache import FILE_NAME
from ciwatch.model.errors import NotFoundError, TransientError
from ciwatch.simulator.scene import DAY, HOUR, Scene
from ciwatch.simulator.scenes import history as history_scene
from ciwatch.wording.history import history_notices, status_line
from ciwatch.wording.marks import text_of
from tests.support import faults
from tests.support.scenes import red, with_history
from tests.support.world import World

X = red(test_x="boom")


def status(watch, world):
    return text_of(status_line(watch.history, world.clock.now()))


def busy(runs, seconds=13 * DAY):
    """A green main, and so many pull request runs in so long a time."""
    scene, _ = with_history([{}, {}])
    sha = scene.pull(at=-seconds).sha
    for number in range(runs):
        scene.run("CI", sha=sha, at=-60 - seconds * number / runs, number=number, conclusion="success")
    return scene


async def test_the_benchmarks_scene_is_charged_at_most_60_cold_and_5_warm(tmp_path):
    world = World(history_scene.build(), cache=tmp_path)
    cold = await world.history()
    assert cold["complete"]
    assert world.github.charged <= 60
    await world.clock.advance(HOUR)
    world.github.requests.clear()
    assert await world.history() == cold
    assert world.github.charged <= 5


async def test_a_green_branch_needs_no_job_list():
    world = World(with_history([{}] * 5)[0])
    assert (await world.history())["complete"]
    assert not world.requests("/jobs")


@pytest.mark.parametrize(("runs", "seconds"), [(1100, 13 * DAY), (2600, HOUR)])
async def test_a_list_past_githubs_cap_is_split_by_date(runs, seconds):
    async with World(busy(runs, seconds)).watching_history() as watch:
        assert len(watch.history.records.all_runs.runs) == runs + 2
        assert watch.history.is_complete


@pytest.mark.parametrize("restarts", [True, False])
async def test_a_re_run_changes_a_past_day(tmp_path, restarts):
    scene, _ = with_history([{}, X | {"passes_on_retry": True}, *[{}] * 100])
    world = World(scene, cache=tmp_path)
    async with world.watching_history() as watch:
        assert not watch.history.flaky
        scene.runs[1].rerun_failed(world.github.now)
        if not restarts:
            await world.clock.until(lambda: watch.history.flaky, within=120)
            return
    await world.clock.advance(120)
    assert (await world.history())["flaky"]


async def test_a_push_and_its_failure_show_while_the_history_is_open():
    scene, _ = with_history([{}])
    world = World(scene)
    async with world.watching_history() as watch:
        assert status(watch, world).startswith("✓ Green")
        sha = scene.commit(at=10)
        run = scene.run("CI", sha=sha, at=10)
        run.job("test", seconds=100, **X)
        run.job("slow", seconds=3000)
        await world.clock.until(lambda: "is being tested" in status(watch, world), within=60)
        await world.clock.until(lambda: f"since {sha[:7]}:" in status(watch, world), within=180)


async def test_a_low_quota_gives_a_part_that_says_so_and_a_restart_resumes(tmp_path):
    world = World(busy(2000), cache=tmp_path, limit=70)
    report = await world.history()
    assert not report["complete"]
    assert any("have been read back to" in notice for notice in report["notices"])
    assert report["commits"][0]["verdict"] == "passed"
    assert world.github.quota().remaining >= 35

    world.github.limit = 5000
    await world.clock.advance(HOUR)
    world.github.requests.clear()
    assert (await world.history())["complete"]
    lists = world.requests("/actions/runs")
    assert sum(each.status == 304 for each in lists) >= 7


async def test_a_green_branch_is_not_confirmed_while_github_cannot_be_reached():
    world = World(with_history([{}])[0])
    async with world.watching_history() as watch:
        world.github.faults.append(faults.Offline())
        await world.clock.until(lambda: status(watch, world).startswith("? Not confirmed"), within=60)
        assert history_notices(watch.history, world.clock.now())[0][0].startswith("Stale")
        world.github.faults.clear()
        await world.clock.until(lambda: status(watch, world).startswith("✓ Green"), within=90)


async def test_an_earlier_red_run_whose_jobs_cannot_be_read_keeps_the_branch_from_green():
    world = World(with_history([X, {"conclusion": "skipped"}, {}])[0])
    world.github.faults.append(faults.HttpStatus(500, path="/jobs$"))
    async with world.watching_history() as watch:
        assert status(watch, world).startswith("? Not confirmed")
        assert not watch.history.is_complete


async def test_a_list_that_is_shorter_than_its_count_is_not_taken_for_the_whole():
    world = World(with_history([{}, X, {}])[0])
    world.github.faults.append(faults.ShortList(path="/actions/runs$"))
    assert not (await world.history())["complete"]


async def test_no_run_can_be_listed():
    world = World(with_history([{}])[0])
    world.github.faults.append(faults.HttpStatus(500, path="/actions/runs$"))
    with pytest.raises(TransientError):
        await world.history()


@pytest.mark.parametrize("has_graphql", [True, False])
async def test_an_unknown_branch_and_a_tag_are_refused(has_graphql):
    scene = Scene()
    scene.tags["v1"] = scene.tip()
    world = World(scene)
    if not has_graphql:
        world.github.extensions.clear()
    for name in ("mian", "v1"):
        with pytest.raises(NotFoundError, match=f"has no branch {name}; check the name"):
            await world.history(name)


async def test_a_damaged_or_partly_pruned_cache_gives_the_same_history(tmp_path):
    world = World(with_history([{}, X, X])[0], cache=tmp_path)
    expected = await world.history()
    for statement in ("DELETE FROM entries WHERE rowid % 2", "UPDATE entries SET value = x'00'"):
        connection = sqlite3.connect(tmp_path / FILE_NAME, isolation_level=None)
        connection.execute(statement)
        connection.close()
        assert await world.history() == expected


async def test_rows_of_one_repository_share_the_base_branchs_runs_jobs_and_logs():
    scene, _ = with_history([{}, X])
    for number in range(1, 6):
        scene.pull(number, author="octocat")
        scene.run("CI").job("test", **X)
    world = World(scene)
    async with world.inbox() as inbox:
        assert [each.board.causes[0].blame for each in inbox.entries()] == ["base"] * 5
    on_base = scene.runs[1]
    assert len([each for each in world.requests("/runs") if each.query.get("branch") == "main"]) == 1
    assert len(world.requests(f"/runs/{on_base.id}/")) == 1
    assert len(world.requests(f"/jobs/{on_base['test'].id}/logs")) == 1

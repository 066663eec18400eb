import pytest

from ciwatch.demo.scene import HOUR, Scene
from ciwatch.model.topics import USUAL_TIMES
from ciwatch.present.summary import causes_in_brief
from tests.support.scenes import demo, pytest_failure
from tests.support.world import World


def branched(log=None):
    """A pull request whose job fails, and its merge base with the commit before that."""
    scene = Scene()
    earlier, merge_base = scene.commit(at=-9 * HOUR), scene.commit(at=-8 * HOUR)
    scene.pull()
    scene.run("CI").job("test", conclusion="failure", log=pytest_failure() if log is None else log)
    return scene, merge_base, earlier


async def evidence(scene):
    board = await World(scene).board()
    assert board.verdict == "failed"
    return board.causes[0].base


@pytest.mark.parametrize(
    ("on_base", "result"),
    [
        ({"conclusion": "success"}, "passes"),
        ({"conclusion": "failure", "log": pytest_failure()}, "same_failure"),
        ({"conclusion": "failure", "log": pytest_failure("test_other", "assert 0")}, "also_fails"),
        ({"conclusion": "failure", "log": pytest_failure(), "log_state": "expired"}, "also_fails"),
        ({"conclusion": "skipped"}, "unknown"),
    ],
)
async def test_the_same_job_at_the_merge_base_is_the_evidence(on_base, result):
    scene, merge_base, _ = branched()
    run = scene.run("CI", sha=merge_base, at=-7 * HOUR)
    run.job("test", **on_base)
    run.job("lint")
    scene.run("CI", sha=scene.commit(at=-2 * HOUR), at=-2 * HOUR).job("test", conclusion="cancelled")
    found = await evidence(scene)
    assert (found.result, found.sha) == (result, merge_base)


async def test_failures_that_share_only_the_exit_code_are_never_the_same():
    scene, merge_base, _ = branched(log="")
    scene.run("CI", sha=merge_base, at=-7 * HOUR).job("test", conclusion="failure")
    assert (await evidence(scene)).result == "also_fails"


async def test_the_nearest_commit_with_a_finished_run_stands_in():
    scene, merge_base, earlier = branched()
    scene.run("CI", sha=earlier, at=-9 * HOUR).job("test")
    scene.run("CI", sha=merge_base, at=-8 * HOUR).job("test", conclusion="cancelled")
    found = await evidence(scene)
    assert (found.result, found.sha) == ("passes", earlier)


async def test_a_base_with_no_runs_is_unknown_and_says_why():
    found = await evidence(branched()[0])
    assert (found.result, found.loading) == ("unknown", False)
    assert "no finished run" in found.reason


async def test_a_job_that_base_lacks_is_unknown():
    scene, merge_base, _ = branched()
    scene.run("CI", sha=merge_base, at=-7 * HOUR).job("lint")
    assert (await evidence(scene)).result == "unknown"


async def test_the_demo_has_a_new_failure_an_old_one_and_a_retry():
    report = await demo(at=120).report()
    assert [cause["base"] for cause in report["causes"]] == ["passes", "same_failure", "unknown"]
    assert [job["name"] for run in report["runs"] for job in run["jobs"] if job["passed_on_retry"]] == [
        "test (Orbit)"
    ]


async def test_evidence_for_300_jobs_costs_at_most_60_requests_once():
    world = demo("large")
    async with world.watching() as watch:
        await world.clock.advance(1)
        assert watch.board.causes[0].base.result == "passes"
        await world.clock.advance(480)
        assert len(watch.board.details.table(USUAL_TIMES)) == 10
        own = [str(each) for run in watch.board.runs for each in (run.id, *(job.id for job in run.jobs))]
        polled = (*own, "/pulls/358?", "/actions/runs?", "/commits/", "/contents/")

        def extras():
            return sum(not any(part in each.path + "?" for part in polled) for each in world.github.requests)

        once = extras()
        await world.clock.advance(120)
        assert 40 < once <= 60
        assert extras() == once


async def test_a_pasted_job_url_is_compared_with_its_pull_requests_base():
    scene, merge_base, _ = branched()
    scene.run("CI", sha=merge_base, at=-7 * HOUR).job("test")
    scene.require("never reported")
    report = await World(scene).report(scene.url(scene.runs[0]["test"]))
    assert (report["pull_request"], report["causes"][0]["base"], report["checks"]) == (1, "passes", [])


async def test_another_failure_on_base_does_not_hide_a_new_one():
    scene, merge_base, _ = branched()
    scene.runs[0].job("test too", conclusion="failure", log=pytest_failure())
    base = scene.run("CI", sha=merge_base, at=-7 * HOUR)
    base.job("test", conclusion="failure", log=pytest_failure("test_other", "assert 0"))
    base.job("test too")
    assert (await evidence(scene)).result == "passes"


async def test_failures_past_the_limit_on_logs_are_not_counted_as_causes():
    scene, merge_base, _ = branched()
    for run in (scene.runs[0], scene.run("CI", sha=merge_base, at=-7 * HOUR)):
        for shard in range(69):
            run.job(f"shard ({shard})", conclusion="failure", log=pytest_failure())
    board = await World(scene).board()
    assert causes_in_brief(board) == " (1 cause, 0 new, 10 not read)"
    assert board.causes[0].base.result == "same_failure"

from datetime import datetime

import pytest

from ciwatch.model.scope import Scope
from ciwatch.simulator.scene import HOUR, Scene, SimulatedStep
from tests.support.scenes import pytest_failures, red, with_history
from tests.support.world import World

TIMER = red(test_timer="too slow")
RETRIED = (
    "  1 flaky\n    [chromium] › login.spec.ts:3:1 › logs in ───────\n"
    "  1 failed\n    [chromium] › cart.spec.ts:9:1 › adds up ───────\n  7 passed (12.0s)\n"
)


def rerun(scene, first, again=None, **run_fields):
    """Add a pull request whose job fails, and then passes or fails as `again` says."""
    number = len(scene.pulls) + 1
    scene.pull(number, at=-number * HOUR)
    run = scene.run("CI", at=-number * HOUR, **run_fields)
    run.job("lint")
    run.job("test", seconds=100, passes_on_retry=again is None, **first)
    attempt = run.rerun_failed(run.created + 600)
    if again:
        attempt["test"].log = again["log"]
    return run


def names(report):
    return [(each["name"].rpartition("::")[2], each["kind"], each["times"]) for each in report["flaky"]]


async def test_flakes_are_ranked_with_their_runs_jobs_time_and_links():
    scene, _ = with_history([{}, {}])
    runs = [rerun(scene, each) for each in (red(test_rare="no"), TIMER, TIMER)]
    world = World(scene)
    report = await world.history()
    assert names(report) == [("test_timer", "test", 2), ("test_rare", "test", 1)]
    failed = [run.attempts[0]["test"] for run in runs[1:]]
    flake = report["flaky"][0]
    assert (flake["jobs"], flake["runs"], flake["lost_seconds"]) == (["CI / test"], 5, 200)
    assert flake["urls"] == [scene.url(job) for job in failed]
    assert datetime.fromisoformat(flake["last_seen"]).timestamp() == world.github.epoch + failed[0].end


@pytest.mark.parametrize(
    ("first", "again", "expected"),
    [
        pytest.param(TIMER, TIMER, [], id="never passes"),
        pytest.param(
            red(test_timer="a", test_x="b"), red(test_x="b"), [("test_timer", "test", 1)], id="one of two"
        ),
        pytest.param(TIMER, red(test_a="b"), [], id="the re-run may have stopped before it"),
        pytest.param({"conclusion": "failure", "log": "Segmentation fault"}, None, [("CI / test", "job", 1)]),
        pytest.param(TIMER | {"log_state": "expired"}, None, [("CI / test", "job", 1)], id="an expired log"),
        pytest.param(red(**{f"test_{n}": "no database" for n in range(30)}), None, [("CI / test", "job", 1)]),
        pytest.param(
            {"conclusion": "failure", "log": pytest_failures({"test_a": "x"}, unnamed=40)},
            None,
            [("CI / test", "job", 1)],
            id="many unnamed",
        ),
        pytest.param(
            {"conclusion": "failure", "log": "Some required jobs have failed"}, None, [], id="a gate"
        ),
        pytest.param({"conclusion": "cancelled"}, None, [], id="cancelled"),
    ],
)
async def test_what_counts_as_a_flake(first, again, expected):
    scene = Scene()
    rerun(scene, first, again)
    assert names(await World(scene).history()) == expected


async def test_a_pull_requests_next_run_may_have_another_base_and_shows_no_flake():
    scene = Scene()
    scene.pull()
    scene.run("CI", at=-2000).job("test", **TIMER)
    scene.run("CI", at=-1000).job("test")
    world = World(scene)
    assert names(await world.history()) == []
    assert not world.requests("/jobs")


async def test_a_nightly_that_fails_and_then_passes_on_one_commit_counts_once():
    scene = Scene()
    for hours, fields in enumerate([{}, TIMER, {}, TIMER]):
        scene.run("Nightly", event="schedule", at=-(hours + 1) * HOUR).job("test", **fields)
    assert names(await World(scene).history()) == [("test_timer", "test", 1)]


async def test_a_comments_run_may_check_out_anything_and_shows_no_flake():
    scene = Scene()
    rerun(scene, TIMER, event="issue_comment")
    assert names(await World(scene).history()) == []


async def test_a_test_that_its_runner_retried_is_listed_from_a_log_that_was_read_anyway():
    scene, _ = with_history([{}, {"conclusion": "failure", "log": RETRIED}])
    (flake,) = (await World(scene).history())["flaky"]
    assert "logs in" in flake["name"]
    assert flake["lost_seconds"] == 0


@pytest.mark.parametrize(
    ("scope", "is_counted"),
    [(Scope(only=("test",)), True), (Scope(only=("lint",)), False), (Scope(ignore=("CI",)), False)],
)
async def test_the_scope_narrows_flakes_and_failures(scope, is_counted):
    scene, _ = with_history([{}, red(test_x="boom")])
    for run in scene.runs:
        run.job("lint")
    rerun(scene, TIMER)
    report = await World(scene).history(scope=scope)
    assert (bool(report["flaky"]), bool(report["broken"])) == (is_counted, is_counted)
    assert (report["commits"][0]["verdict"] == "failed") == is_counted


async def test_green_runs_without_a_job_of_the_scope_are_no_pass():
    scene, _ = with_history([{}, {}])
    report = await World(scene).history(scope=Scope(only=("deploy",)))
    assert [each["verdict"] for each in report["commits"]] == [None, None]


async def test_a_timeout_that_passes_on_a_rerun_is_a_flaky_job():
    scene, _ = with_history([{}])
    timeout = "The job has exceeded the maximum execution time of 30m0s"
    rerun(scene, {"conclusion": "cancelled", "annotations": [timeout]})
    assert names(await World(scene).history()) == [("CI / test", "job", 1)]


async def test_a_second_run_that_skipped_the_step_shows_no_flake():
    scene, shas = with_history([TIMER])
    skipped = [SimulatedStep("Run tests", conclusion="skipped")]
    scene.run("CI", sha=shas[0], at=-HOUR).job("test", steps=skipped)
    assert names(await World(scene).history()) == []


async def test_a_test_that_a_rerun_never_reached_is_no_flake():
    scene, _ = with_history([{}])
    stopped = {"log": "!!!!! stopping after 1 failures !!!!!\n" + TIMER["log"]}
    rerun(scene, red(test_timer="too slow", test_other="no"), stopped)
    assert names(await World(scene).history()) == []

"""GitHub's sources disagree for a while. None of that may show as a pass."""

import pytest

from ciwatch.fetch.subscriptions import Subscription
from ciwatch.simulator.scene import NEVER, SimulatedToken
from tests.poll.watching import head, one_job_world, pull_world, recording, states, verdicts
from tests.support.faults import DroppedRun, EmptyRunList, Hang, HttpStatus, StaleRunList

RED = {"conclusion": "failure"}
SCRIPT = {"app": "github-actions"}
with_and_without_checks = pytest.mark.parametrize(
    "token", [SimulatedToken(), SimulatedToken(checks=False)], ids=["feed", "lists"]
)


@with_and_without_checks
async def test_a_rerun_that_a_stale_list_hides_is_noticed(token):
    world = one_job_world()
    world.scene.tokens["demo"] = token
    world.scene.runs[0].rerun(at=100)["test"].conclusion = "failure"
    world.github.faults.append(StaleRunList(as_of=0))
    async with recording(world) as (watch, seen):
        await world.clock.advance(160)
    assert verdicts(seen, since=2) == ["passed", "pending", "failed"]
    assert watch.board.runs[0].attempt == 2


@with_and_without_checks
async def test_a_stale_list_does_not_bring_an_old_attempt_back(token):
    world = one_job_world()
    world.scene.tokens["demo"] = token
    world.scene.runs[0].rerun(at=-5)["test"].end = NEVER
    world.github.faults.append(StaleRunList(as_of=-30, start=5))
    async with recording(world) as (_, seen):
        await world.clock.advance(60)
    assert verdicts(seen) == ["pending"]


@pytest.mark.parametrize(("token", "runs"), [("demo", 1), (None, 1), (None, 8)])
async def test_a_list_that_is_stale_from_the_start_is_not_believed(token, runs):
    world = pull_world(token=token)
    for number in range(runs):
        world.scene.run(f"Workflow {number}").job(f"test {number}")
    world.scene.runs[0].rerun(at=-5)
    world.github.faults.append(StaleRunList(as_of=-30))
    async with recording(world) as (watch, _):
        assert (watch.board.verdict, states(watch.board)["test 0"]) == ("pending", "running")


@with_and_without_checks
async def test_the_end_of_a_run_is_seen_through_a_stale_list(token):
    world = one_job_world(start=-5, end=20)
    world.scene.tokens["demo"] = token
    world.github.faults.append(StaleRunList(as_of=0))
    async with recording(world) as (_, seen):
        await world.clock.advance(40)
    assert verdicts(seen) == ["pending", "passed"]


async def test_a_run_that_is_never_listed_is_found_by_its_check_runs():
    world = one_job_world()
    world.scene.run("Hidden", listed=NEVER).job("lint", **RED)
    async with recording(world) as (watch, seen):
        assert states(watch.board) == {"test": "passed", "lint": "failed"}
    assert "passed" not in [board.verdict for _, board in seen]


async def test_an_empty_list_forgets_nothing():
    world = one_job_world(**RED)
    world.scene.status(head(world), "deploy")
    world.github.faults.append(EmptyRunList(start=5))
    async with recording(world) as (_, seen):
        await world.clock.advance(60)
    assert verdicts(seen) == ["failed"]


@pytest.mark.parametrize("listed_at_first", [True, False])
async def test_a_new_run_that_is_not_served_yet_is_not_taken_for_deleted(listed_at_first):
    world = one_job_world()
    late = world.scene.run("Late", at=-2)
    late.job("lint", end=60, **RED)
    world.github.faults.append(HttpStatus(404, "Not Found", path=f"/runs/{late.id}", end=5))
    if not listed_at_first:
        world.github.faults.append(DroppedRun(late.id, end=5))
    async with recording(world) as (watch, seen):
        await world.clock.advance(70)
    assert verdicts(seen) == ["pending", "failed"]
    assert [run.workflow for run in watch.board.runs] == ["CI", "Late"]
    assert watch.board.snapshot.checks == ()


@with_and_without_checks
async def test_a_red_run_that_vanishes_everywhere_for_a_moment_still_counts(token):
    world = one_job_world()
    world.scene.tokens["demo"] = token
    red = world.scene.run("Broken", conclusion="startup_failure")
    when = {"start": 5, "end": 30}
    world.github.faults += [DroppedRun(red.id, **when), HttpStatus(404, path=f"/runs/{red.id}", **when)]
    async with recording(world) as (_, seen):
        await world.clock.advance(120)
    assert verdicts(seen) == ["failed"]


async def test_a_run_is_not_over_when_the_jobs_listed_so_far_are():
    world = one_job_world(start=-20, end=5)
    world.scene.runs[0].job("deploy", listed=40, start=45, end=60, **RED)
    async with recording(world) as (_, seen):
        await world.clock.advance(70)
    assert verdicts(seen) == ["pending", "failed"]


@pytest.mark.parametrize("rerun_at", [-60, 20])
async def test_old_attempts_among_the_check_runs_are_not_jobs(rerun_at):
    world = one_job_world(passes_on_retry=True, **RED)
    run = world.scene.runs[0]
    run.job("lint")
    run.rerun_failed(at=rerun_at)
    world.scene.lists_old_attempts = True
    async with recording(world) as (watch, _):
        await world.clock.advance(90)
    assert watch.board.verdict == "passed"
    assert {each.job.id for each in watch.board.job_views()} == {job.id for job in run.jobs}


async def test_jobs_that_a_finished_run_left_queued_do_not_hold_it_up():
    world = one_job_world()
    world.scene.runs[0].job("phantom", status="queued")
    assert (await world.board()).verdict == "passed"


async def test_a_job_list_that_lags_behind_its_run_is_read_again():
    world = one_job_world(status="in_progress")
    world.scene.tokens["demo"] = SimulatedToken(checks=False)
    world.scene.require("test")
    async with recording(world) as (_, seen):
        world.scene.runs[0]["test"].status = None
        await world.clock.advance(40)
    assert verdicts(seen) == ["pending", "passed"]


async def test_a_job_may_end_by_asking_for_action():
    world = one_job_world(start=-5, end=10, conclusion="action_required")
    async with recording(world) as (_, seen):
        await world.clock.advance(30)
    assert verdicts(seen) == ["pending", "blocked"]


async def test_a_job_in_an_unknown_state_may_go_on_to_run():
    world = one_job_world(start=-5, end=NEVER, status="provisioning")
    async with recording(world) as (watch, _):
        world.scene.runs[0]["test"].status = None
        await world.clock.advance(10)
    assert states(watch.board) == {"test": "running"}


@pytest.mark.parametrize("title", [None, "3 tests failed"])
@pytest.mark.parametrize("suite", ["deciding", "replaced", "scheduled", "its own"])
async def test_a_scripts_failed_check_counts_whichever_suite_it_lands_in(suite, title):
    world = pull_world()
    scene = world.scene
    runs = {
        "replaced": scene.run(at=-900),
        "deciding": scene.run(),
        "scheduled": scene.run("Nightly", event="schedule"),
    }
    for run in runs.values():
        run.job("test")
    scene.check(head(world), "report", suite=runs.get(suite), title=title, **SCRIPT, **RED)
    board = await world.board()
    assert (board.verdict, board.counts) == ("failed", {"passed": 1, "failed": 1})


@pytest.mark.parametrize("event", ["pull_request", "schedule"])
async def test_a_scripts_check_in_a_job_list_counts_once(event):
    world = one_job_world()
    run = world.scene.run("First", event=event)
    run.job("test")
    run.job("report", posted=True, **RED)
    board = await world.board()
    assert (board.verdict, board.counts["failed"]) == ("failed", 1)


async def test_a_scripts_check_from_a_rerun_replaces_the_one_before():
    world = one_job_world()
    run = world.scene.runs[0]
    world.scene.check(head(world), "report", suite=run, title="3 failed", start=-90, **SCRIPT, **RED)
    run.rerun(at=-60)
    run.job("report", posted=True)
    assert (await world.board()).verdict == "passed"


async def test_a_status_is_replaced_whatever_its_case_and_never_forgotten():
    world = one_job_world()
    world.scene.status(head(world), "Deploy", "pending")
    async with recording(world) as (watch, seen):
        world.scene.statuses.clear()
        await world.clock.advance(20)
        assert verdicts(seen) == ["pending"]
        world.scene.status(head(world), "deploy")
        await world.clock.advance(10)
    assert states(watch.board) == {"test": "passed", "deploy": "passed"}


async def test_a_refusal_after_a_push_does_not_close_a_source_that_was_open():
    world = one_job_world(**RED)
    pushed = world.scene.push(world.scene.pulls[0], at=20)
    world.scene.run(at=20).job("test", seconds=1)
    world.scene.check(pushed, "coverage", start=20, end=21, **RED)
    world.github.faults.append(HttpStatus(403, "Forbidden", path=f"{pushed}/check-runs", times=1))
    async with recording(world) as (_, seen):
        await world.clock.advance(60)
    assert verdicts(seen) == ["failed", "pending", "failed"]


async def test_steps_arriving_in_mid_poll_publish_no_half_read_state():
    world = one_job_world(start=-5, end=6)
    world.scene.runs[0].job("lint", start=-5, end=14)
    world.scene.check(head(world), "coverage", start=12, end=12, **RED)
    world.github.faults.append(Hang(path="/check-runs$", start=10, times=1))
    async with recording(world) as (watch, seen):
        await world.clock.advance(17)
        watch.subscribe("test", Subscription(live_job=next(watch.board.job_views()).job))
        await world.clock.advance(30)
    assert world.requests("/actions/jobs/")
    assert verdicts(seen) == ["pending", "failed"]

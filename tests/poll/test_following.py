import pytest

from ciwatch.fetch.subscriptions import Subscription
from ciwatch.model.errors import TooLargeError
from ciwatch.simulator.messages import HttpResponse
from ciwatch.simulator.scene import NEVER, Scene, SimulatedToken
from tests.poll.watching import (
    POLLING_ONLY,
    errors,
    head,
    one_job_world,
    pull_world,
    recording,
    states,
    verdicts,
)
from tests.support.faults import Hang
from tests.support.world import World


async def test_a_poll_that_finds_no_change_is_free_and_rebuilds_nothing():
    world = one_job_world(start=-5, end=NEVER)
    for number in range(150):
        world.scene.runs[0].job(f"shard {number}")
    async with world.watching(subscription=POLLING_ONLY) as watch:
        await world.clock.advance(10)
        before = watch.board
        world.github.requests.clear()
        await world.clock.advance(8)
        assert watch.board.snapshot.polls == before.snapshot.polls + 1
        assert watch.board.runs[0] is before.runs[0]
    assert {each.status for each in world.github.requests} == {304}
    assert [each.query.get("page") for each in world.requests("/check-runs")] == [None, "2"]
    assert len(before.runs[0].jobs) == 151


async def test_every_page_of_runs_is_read():
    world = pull_world()
    world.scene.run("Oldest", at=-900).job("test", conclusion="failure")
    for _ in range(110):
        world.scene.run(conclusion="skipped")
    world.scene.tokens["demo"] = SimulatedToken(checks=False)
    board = await world.board()
    assert (len(board.snapshot.runs), board.verdict) == (111, "failed")


async def test_pages_after_the_first_are_asked_for_together():
    world = pull_world(latency=0.1)
    for number in range(350):
        world.scene.status(head(world), f"item {number}")
    await world.board()
    assert [round(each.time, 1) for each in world.requests("/status")] == [0.1, 0.2, 0.2, 0.2]


@pytest.mark.parametrize(("slow", "drawn"), [("/check-runs$", {"test": "failed"}), ("/jobs$", {})])
async def test_the_first_snapshot_does_not_wait_for_a_slow_source(slow, drawn):
    world = one_job_world({"latency": 0.1}, conclusion="failure")
    world.github.faults.append(Hang(path=slow, times=1))
    async with recording(world) as (_, seen):
        early = [board for at, board in seen if at < 1][-1]
    assert ([run.workflow for run in early.runs], states(early)) == (["CI"], drawn)


@pytest.mark.parametrize("fork", [None, "mona"])
async def test_a_push_is_announced_and_followed(fork):
    world = World(Scene())
    pull = world.scene.pull(fork=fork)
    first = pull.sha
    world.scene.run().job("old")
    pushed = world.scene.push(pull, at=200)
    world.scene.run(at=240).job("new", conclusion="failure")
    async with recording(world) as (watch, seen):
        await world.clock.advance(230)
        assert (watch.board.snapshot.subject.sha, watch.board.snapshot.push.previous_sha) == (pushed, first)
        await world.clock.advance(60)
    assert verdicts(seen) == ["passed", "pending", "failed"]
    assert states(watch.board) == {"new": "failed"}


async def test_a_forks_branch_is_polled_in_place_of_its_pull_request():
    world = World(Scene())
    pull = world.scene.pull(fork="mona", branch="topic")
    world.scene.run().job("test", conclusion="failure")
    pushed = world.scene.push(pull, at=200)
    world.github.extensions["/repos/mona/reactor/commits/heads%2Ftopic"] = lambda call: HttpResponse(
        200, body=pull.head_at(call.timeline).sha.encode()
    )
    async with world.watching(subscription=POLLING_ONLY) as watch:
        assert await world.clock.until(lambda: watch.board.snapshot.subject.sha == pushed) <= 230
    assert len(world.requests("/pulls/1")) == 2


async def test_a_branch_is_followed_at_the_usual_pace():
    """The endpoint for git refs asks for five minutes between polls, which must not slow the rest."""
    world = World(Scene())
    world.scene.run().job("test", start=-5, end=30)
    pushed = world.scene.commit(at=120)
    async with world.watching("github.com/acme/reactor/tree/main") as watch:
        assert await world.clock.until(lambda: watch.board.verdict == "passed") <= 38
        await world.clock.until(lambda: watch.board.snapshot.subject.sha == pushed)
        assert world.github.now <= 150
    assert len(world.requests("/git/ref/")) == 1


async def test_a_deleted_branch_keeps_its_last_commit():
    world = World(Scene())
    world.scene.run(sha=world.scene.commit(branch="topic")).job("test")
    async with world.watching("github.com/acme/reactor/tree/topic") as watch:
        world.scene.branch_commits.pop()
        await world.clock.advance(10)
        assert watch.board.snapshot.subject.remark == "The branch topic has been deleted."
        assert watch.board.verdict == "passed"


@pytest.mark.parametrize("token", [SimulatedToken(), SimulatedToken(checks=False)], ids=["feed", "lists"])
async def test_a_rerun_is_noticed_long_after_everything_finished(token):
    world = one_job_world(conclusion="failure", passes_on_retry=True, seconds=60)
    world.scene.tokens["demo"] = token
    world.scene.runs[0].rerun_failed(at=600)
    async with recording(world) as (watch, seen):
        await world.clock.advance(630)
        assert (watch.board.runs[0].attempt, states(watch.board)) == (2, {"test": "running"})
        await world.clock.advance(45)
    assert verdicts(seen) == ["failed", "pending", "passed"]


async def test_check_runs_carry_the_changes_so_job_lists_rest():
    world = one_job_world(start=-5, end=NEVER)
    for number in range(1, 6):
        world.scene.runs[0].job(f"shard {number}", start=0, end=number * 20)
    async with world.watching(subscription=POLLING_ONLY) as watch:
        await world.clock.advance(110)
        assert watch.board.counts == {"passed": 5, "running": 1}
    assert len(world.requests("/jobs")) == 1


async def test_a_failure_learnt_from_a_check_run_gets_its_steps():
    world = one_job_world(start=-5, end=NEVER)
    world.scene.runs[0].job("lint", start=0, end=20, conclusion="failure")
    async with world.watching(subscription=POLLING_ONLY) as watch:
        await world.clock.until(lambda: watch.board.verdict == "failed")
        steps = watch.board.runs[0].jobs[1].current_steps
    assert [step.name for step in steps if step.state == "failed"] == ["Run tests"]


async def test_the_steps_of_the_job_under_the_cursor_advance():
    world = one_job_world(start=0, end=200)

    def running_steps():
        return [step.name for step in watch.board.runs[0].jobs[0].current_steps if step.state == "running"]

    async with world.watching(subscription=POLLING_ONLY) as watch:
        assert running_steps() == ["Set up job"]
        watch.subscribe("test", Subscription(live_job=next(watch.board.job_views()).job))
        await world.clock.advance(30)
        assert running_steps() == ["Run tests"]


async def test_a_token_without_checks_falls_back_to_job_lists_and_stops_asking():
    world = one_job_world(start=-5, end=NEVER)
    world.scene.tokens["demo"] = SimulatedToken(checks=False)
    world.scene.runs[0].job("lint", start=0, end=20, conclusion="failure", log="error: unused import")
    async with world.watching() as watch:
        assert await world.clock.until(lambda: watch.board.verdict == "failed") <= 28
        await world.clock.advance(60)
        assert "unused import" in watch.board.causes[0].finding.headline
        assert watch.board.snapshot.unreadable == ("checks",)
    assert [each.status for each in world.requests("/check-runs")] == [403, 403]


async def test_a_merge_is_noticed_without_a_push():
    world = one_job_world()
    async with world.watching(subscription=POLLING_ONLY) as watch:
        world.scene.pulls[0].state = "merged"
        await world.clock.advance(10)
        assert watch.board.snapshot.subject.pull.merged


async def test_more_than_ten_thousand_entries_never_pass():
    world = one_job_world()
    for number in range(10_001):
        world.scene.status(head(world), str(number))
    async with world.watching(subscription=POLLING_ONLY) as watch:
        board = watch.board
    assert (board.verdict, board.counts) == ("pending", {"passed": 10_001})
    assert "more than 10,000" in errors(board)


async def test_a_list_of_runs_at_githubs_cap_never_passes():
    world = pull_world()
    for number in range(1000):
        world.scene.run(conclusion="success", number=number)
    async with world.watching(subscription=POLLING_ONLY) as watch:
        assert watch.board.verdict == "pending"
        assert isinstance(watch.board.snapshot.failing["runs"], TooLargeError)

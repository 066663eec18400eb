import asyncio

import pytest

from ciwatch.cli import waiting
from ciwatch.fetch.subscriptions import CAUSES
from ciwatch.model.errors import AuthError, NotFoundError, TransientError
from ciwatch.model.scope import Scope
from ciwatch.model.values import replace
from ciwatch.simulator.scene import NEVER, SimulatedGate, SimulatedToken
from tests.poll.watching import head, one_job_world, pull_world
from tests.support.faults import Hang, HtmlBody, HttpStatus, Offline, SecondaryLimit, Unauthorized

LONG_AGO = {"start": -900, "end": -800}


async def wait(world, *, fail_fast=False, timeout=None, target=None, **options):
    """The verdict, why the wait was cut short, and when it ended."""

    def opened(watcher):
        return waiting.open_with_retries(
            lambda: watcher.watch(target, CAUSES), watcher.session, timeout, print
        )

    async def as_the_command_does():
        async with world.watcher(target, **options) as watcher, await opened(watcher) as watch:
            reading = await waiting.read_at_end(watch, CAUSES, fail_fast=fail_fast, timeout=timeout)
            return reading.board.verdict, reading.unfinished, world.github.now

    target = target or world.target()
    return await world.clock.run(as_the_command_does(), within=4000)


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (LONG_AGO, "passed"),
        ({"conclusion": "failure"}, "failed"),
        ({"conclusion": "cancelled"}, "cancelled"),
    ],
)
async def test_what_has_ended_is_reported_at_once(job, expected):
    assert await wait(one_job_world(**job)) == (expected, "", 0)


async def test_a_fork_awaiting_approval_ends_the_wait():
    world = pull_world()
    world.scene.run(conclusion="action_required")
    assert await wait(world) == ("blocked", "", 10)


async def test_a_deployment_that_needs_a_reviewer_ends_the_wait_after_a_second_look():
    assert await wait(one_job_world(gate=SimulatedGate(reviewers=["mona"]))) == ("blocked", "", 10)


@pytest.mark.parametrize("seconds", [6, 45])
async def test_a_gate_with_no_reviewers_is_waited_for(seconds):
    world = pull_world()
    world.scene.run(at=0).job("deploy", gate=SimulatedGate(seconds=seconds))
    assert (await world.board()).verdict == "pending"
    assert (await wait(world))[:2] == ("passed", "")


async def test_a_deployments_timer_is_waited_for():
    verdict, _, ended = await wait(one_job_world(gate=SimulatedGate(minutes=5)))
    assert verdict == "passed"
    assert 212 <= ended <= 240


@pytest.mark.parametrize(("fail_fast", "due"), [(False, 200), (True, 20)])
async def test_only_fail_fast_reports_a_failure_before_the_end(fail_fast, due):
    world = one_job_world(start=0, end=200)
    world.scene.runs[0].job("lint", start=0, end=20, conclusion="failure")
    verdict, reason, ended = await wait(world, fail_fast=fail_fast)
    assert (verdict, reason) == ("failed", "")
    assert due <= ended <= due + 8


async def test_fail_fast_sees_a_timeout_among_cancellations():
    world = one_job_world(start=0, end=NEVER)
    reason = "The job has exceeded the maximum execution time of 15m0s"
    world.scene.runs[0].job("slow", start=0, end=16, conclusion="cancelled", annotations=[reason])
    assert await wait(world, fail_fast=True) == ("failed", "", 16)


async def test_a_fresh_pass_takes_two_polls_ten_seconds_apart():
    world = pull_world()
    world.scene.run(at=-8).job("quick", seconds=3)
    assert await wait(world) == ("passed", "", 10)


async def test_a_slow_poll_that_began_too_early_is_not_the_second_look():
    world = pull_world(latency=1.0)
    world.scene.run(at=-8).job("quick", seconds=3)
    # The first poll ends at 4 s; a regular one is under way when the ten seconds are up.
    world.scene.run("Late", at=13.5)
    world.github.faults.append(Hang(path="/status$", start=8, times=1))
    verdict, reason, _ = await wait(world, timeout=60)
    assert (verdict, reason) == ("pending", waiting.TIMED_OUT)


async def test_a_run_listed_late_is_waited_for():
    world = pull_world()
    world.scene.run(at=-8).job("quick", seconds=3)
    world.scene.run("Late", at=9).job("slow", end=60, conclusion="failure")
    verdict, _, ended = await wait(world)
    assert verdict == "failed"
    assert ended >= 60


async def test_the_old_heads_pass_is_not_taken_just_after_a_push():
    world = one_job_world(**LONG_AGO)
    pushed = world.scene.push(world.scene.pulls[0], at=3)
    world.scene.run(at=6).job("test", conclusion="failure")
    verdict, _, _ = await wait(world, target=replace(world.target(), local_sha=pushed))
    assert verdict == "failed"


async def test_a_push_during_the_wait_is_followed():
    world = one_job_world(start=0, end=100, conclusion="failure")
    world.scene.push(world.scene.pulls[0], at=30)
    world.scene.run(at=45).job("test", end=200)
    verdict, _, ended = await wait(world)
    assert verdict == "passed"
    assert ended >= 200


async def test_what_never_reported_is_named_two_minutes_after_the_last_job():
    world = one_job_world(start=0, end=100)
    world.scene.require("licence")
    world.scene.check(head(world), "coverage", conclusion="stale")
    verdict, reason, ended = await wait(world)
    assert verdict == "pending"
    assert reason.endswith("Never reported a result: licence, coverage.")
    assert 220 <= ended <= 255


async def test_a_commit_with_no_checks_is_given_two_minutes():
    verdict, reason, ended = await wait(pull_world())
    assert verdict == "pending"
    assert "No check ever reported" in reason
    assert 120 <= ended <= 145


async def test_the_timeout_reports_what_there_is():
    assert await wait(one_job_world(end=NEVER, start=0), timeout=45) == ("pending", waiting.TIMED_OUT, 45)


async def test_a_timeout_before_the_second_look_is_no_pass():
    world = pull_world()
    world.scene.run(at=-8).job("quick", seconds=3)
    assert await wait(world, timeout=5) == ("pending", waiting.TIMED_OUT, 5)


async def test_a_timeout_before_any_answer_is_an_error():
    world = one_job_world()
    world.github.faults.append(Hang(path="/actions/runs"))
    with pytest.raises(TransientError, match="had not answered"):
        await wait(world, timeout=5)


@pytest.mark.parametrize("fault", [Offline, SecondaryLimit])
async def test_ten_bad_minutes_are_outlasted(fault):
    world = one_job_world(start=0, end=100)
    world.github.faults.append(fault(start=20, end=620))
    verdict, reason, ended = await wait(world)
    assert (verdict, reason) == ("passed", "")
    assert ended >= 620


async def test_an_outage_with_no_end_is_given_up_after_a_quarter_of_an_hour():
    world = one_job_world(start=0, end=100)
    world.github.faults.append(Offline(start=20))
    with pytest.raises(TransientError, match="Cannot reach"):
        await wait(world)
    assert 900 <= world.github.now <= 960


async def test_a_refused_token_ends_the_wait():
    world = one_job_world(start=0, end=100)
    world.github.faults.append(Unauthorized(start=20))
    with pytest.raises(AuthError, match="refused the token from GH_TOKEN"):
        await wait(world)


async def test_the_deletion_of_a_pinned_run_ends_the_wait():
    world = one_job_world(start=0, end=100)
    run = world.scene.runs[0]
    run.deleted = 20
    with pytest.raises(NotFoundError, match="has been deleted"):
        await wait(world, target=world.target(world.scene.url(run)))


async def test_a_report_tries_a_stumbling_source_again():
    world = one_job_world()
    world.github.faults.append(HttpStatus(500, path="/status$", times=2))
    assert (await world.board()).verdict == "passed"


async def test_a_report_that_never_sees_the_runs_is_an_error():
    world = pull_world()
    world.github.faults.append(HttpStatus(500, path="/actions/runs"))
    with pytest.raises(TransientError, match="HTTP 500"):
        await world.board()


async def test_a_push_during_the_last_lookups_is_waited_for():
    world = one_job_world(start=-20, end=-1, conclusion="failure", log_delay=600)
    pushed = world.scene.push(world.scene.pulls[0], at=3)
    world.scene.run(sha=pushed, at=4).job("test", start=5, end=300)
    verdict, reason, ended = await wait(world)
    assert (verdict, reason) == ("passed", "")
    assert ended >= 300


@pytest.mark.parametrize("fail_fast", [False, True])
async def test_just_after_a_push_the_old_heads_failure_is_not_the_answer(fail_fast):
    world = one_job_world(**LONG_AGO, conclusion="failure")
    pushed = world.scene.push(world.scene.pulls[0], at=4)
    world.scene.run(sha=pushed, at=5).job("test", start=6, end=300)
    target = replace(world.target(), local_sha=pushed)
    assert (await wait(world, fail_fast=fail_fast, target=target))[0] == "passed"


async def test_the_timeout_also_bounds_the_lookups():
    world = one_job_world(conclusion="failure")
    world.github.faults.append(Hang(path="/logs"))
    assert await wait(world, timeout=5) == ("failed", "", 5)


@pytest.mark.parametrize(
    "fault",
    [
        lambda: Offline(end=2),
        lambda: HttpStatus(503, end=2),
        lambda: SecondaryLimit(2, end=2),
        lambda: HtmlBody(404, end=2),
        lambda: HtmlBody(404, start=10, end=20),
        lambda: HttpStatus(404, "Not Found", path="/runs$", start=10, times=1),
    ],
)
async def test_a_wait_outlasts_short_trouble(fault):
    world = one_job_world(start=-5, end=60)
    world.github.faults.append(fault())
    assert (await wait(world))[:2] == ("passed", "")
    assert world.github.faults[0].struck


async def test_a_thousand_runs_of_one_event_are_refused_at_once():
    world = pull_world()
    for number in range(1000):
        world.scene.run(f"Workflow {number}").job("test")
    verdict, reason, at = await wait(world)
    assert (verdict, "1,000 runs" in reason, at) == ("pending", True, 0)


async def test_a_report_does_not_wait_for_a_quota_that_ends_during_its_look_ups():
    world = pull_world()
    run = world.scene.run()
    for number in range(30):
        run.job(f"test {number}", conclusion="failure", log=f"error: case {number}")
    limit = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(world.github.epoch + 3000)}
    world.github.faults.append(HttpStatus(403, "API rate limit exceeded", headers=limit, path="/logs$"))
    assert (await world.report())["verdict"] == "failed"
    assert world.github.now < 2


@pytest.mark.parametrize("is_required", [False, True])
async def test_a_wait_that_only_a_permission_could_end_ends_at_once_and_names_it(is_required):
    world = one_job_world(**LONG_AGO)
    world.scene.tokens["demo"] = SimulatedToken(checks=False)
    world.scene.check(head(world), "sonar", conclusion="failure")
    world.scene.require(*(["sonar"] if is_required else []))
    verdict, reason, ended = await wait(world)
    assert (verdict, ended) == ("pending", 0.5)
    assert "permission for Checks" in reason


@pytest.mark.parametrize(("conclusion", "expected"), [("success", "passed"), ("failure", "failed")])
async def test_a_token_without_checks_still_waits_for_the_runs(conclusion, expected):
    world = pull_world()
    world.scene.tokens["demo"] = SimulatedToken(checks=False)
    world.scene.run(at=5).job("test", end=100, conclusion=conclusion)
    assert (await wait(world))[:2] == (expected, "")


async def test_a_base_that_changes_during_the_wait_brings_its_own_rules():
    world = one_job_world(start=-200, end=60)
    world.scene.commit(branch="release")
    world.scene.require("e2e", branch="release")

    async def retarget():
        await world.clock.sleep(30)
        world.scene.pulls[0].base = "release"

    retargeting = asyncio.create_task(retarget())
    verdict, reason, _ = await wait(world)
    assert retargeting.done()
    assert (verdict, reason.endswith("Never reported a result: e2e.")) == ("pending", True)


@pytest.mark.parametrize("at", [0.5, 5, 9.5])
@pytest.mark.parametrize("seconds", [3600, -3600])
async def test_a_wall_clock_that_jumps_neither_delays_nor_skips_the_second_look(at, seconds):
    world = pull_world()
    world.scene.run(at=-8).job("quick", seconds=3)

    async def jump():
        await world.clock.sleep(at)
        world.clock.jump(seconds)
        # GitHub's own clock is right throughout.
        world.github._started += seconds

    jumping = asyncio.create_task(jump())
    assert await wait(world, timeout=600) == ("passed", "", 10)
    assert jumping.done()


@pytest.mark.parametrize(
    ("token", "scope"),
    [
        (SimulatedToken(rules=False), Scope(required=True)),
        (SimulatedToken(checks=False), Scope(required=True)),
        (SimulatedToken(checks=False), Scope(only=("sonar",))),
    ],
)
async def test_a_scope_of_what_cannot_be_read_ends_the_wait_at_once(token, scope):
    world = one_job_world(**LONG_AGO)
    world.scene.tokens["demo"] = token
    world.scene.check(head(world), "sonar", conclusion="failure")
    world.scene.require("sonar")
    verdict, reason, ended = await wait(world, scope=scope)
    assert (verdict, "read permission" in reason, ended) == ("pending", True, 0.5)

"""Freshness and cost in simulated time. These count requests, and time nothing."""

import statistics
from bisect import bisect_left
from collections import Counter
from contextlib import AsyncExitStack

import pytest

from ciwatch.simulator.scene import HOUR, NEVER
from ciwatch.simulator.scenes import large
from tests.poll.watching import POLLING_ONLY, charged, errors, one_job_world, pull_world, recording
from tests.support.faults import HttpStatus, SecondaryLimit
from tests.support.world import LIVE, World


def busiest_minute(world, since):
    times = [each.time for each in world.github.requests if each.time >= since]
    return max(bisect_left(times, start + 60) - index for index, start in enumerate(times))


def poll_times(world):
    return [each.time for each in world.requests("/status")]


def restless_world(hours, every, **options):
    """Some job ends every so many seconds, so no poll is free."""
    world = pull_world(**options)
    run = world.scene.run()
    for end in range(every, int(hours * HOUR) + 1, every):
        run.job(f"shard {end}", start=-5, end=end)
    return world


def chattering_world(**options):
    """One status changes all the time, which is cheap to simulate and costs every poll a request."""
    world = one_job_world(options, start=-5, end=NEVER)
    for at in range(0, HOUR, 8):
        world.scene.status(world.scene.pulls[0].sha, "deploy", "pending", at=at)
    return world


async def test_three_hundred_jobs_are_fresh_and_cheap_then_nearly_free():
    scene = large.build()
    world = World(scene, latency=0.1)
    jobs = [job for run in scene.runs if run.sha == scene.pulls[0].sha for job in run.jobs]
    busy = large.MINUTES_TO_FINISH * 60
    async with recording(world, subscription=LIVE) as (watch, seen):
        await world.clock.advance(busy + 60 + HOUR)
        assert watch.board.counts == {"passed": 299, "failed": 1}
        ended = {}
        for at, board in seen:
            for job_view in board.job_views():
                if job_view.job.ended:
                    ended.setdefault(job_view.job.id, at)
        pushed = large.push(scene, at=world.github.now + 1)
        assert await world.clock.until(lambda: watch.board.snapshot.subject.sha == pushed) <= 30
        await world.clock.advance(60)
    assert statistics.median(ended[job.id] - job.end for job in jobs if job.end > 0) <= 5
    assert charged(world, end=busy) * HOUR / busy <= 900
    assert charged(world, busy + 60, busy + 60 + HOUR) < 30
    assert busiest_minute(world, since=0) < 100


async def test_at_most_half_of_what_remains_is_spent_and_it_lasts_until_the_reset():
    world = chattering_world()
    world.github.quota().used = 4900
    async with world.watching(subscription=POLLING_ONLY) as watch:
        await world.clock.advance(HOUR - 60)
        rate_limit = watch.board.snapshot.rate_limit
    assert 35 <= charged(world) <= 50
    assert max(poll_times(world)) > HOUR - 400
    assert (rate_limit.remaining, rate_limit.limit) == (100 - charged(world), 5000)
    assert rate_limit.resumes_at > world.clock.now()


async def test_five_copies_on_one_token_do_not_exhaust_it():
    world = chattering_world(limit=200)
    async with AsyncExitStack() as copies:
        for _ in range(5):
            await copies.enter_async_context(world.watching(subscription=POLLING_ONLY))
        await world.clock.advance(HOUR - 10)
        assert world.github.quota().remaining >= 15
    assert max(poll_times(world)) > HOUR / 2


async def test_a_quota_that_others_used_up_is_waited_out():
    world = one_job_world(start=-5, end=100)
    async with world.watching(subscription=POLLING_ONLY) as watch:
        world.github.quota().used = 5000
        await world.clock.advance(60)
        assert "rate limit" in errors(watch.board)
        assert watch.board.snapshot.rate_limit.resumes_at == pytest.approx(world.github.epoch + HOUR, abs=3)
        await world.clock.advance(HOUR)
        assert watch.board.verdict == "passed"
    assert not [each for each in world.github.requests if 9 < each.time < HOUR]


@pytest.mark.parametrize(
    "fault",
    [
        SecondaryLimit(120, start=5, times=1),
        SecondaryLimit(120, 429, start=5, times=1),
        HttpStatus(503, headers={"retry-after": "120"}, start=5, times=1),
    ],
    ids=["403", "429", "503"],
)
async def test_retry_after_is_obeyed_even_against_a_refresh(fault):
    world = one_job_world(start=-5, end=50)
    world.github.faults.append(fault)
    async with world.watching() as watch:
        await world.clock.advance(30)
        await watch.refresh()
        await world.clock.advance(105)
        assert watch.board.verdict == "passed"
    assert not [each for each in world.github.requests if 8 < each.time < 128]


async def test_a_secondary_limit_is_met_with_ever_longer_pauses():
    world = one_job_world(start=-5, end=NEVER)
    world.github.faults.append(SecondaryLimit(start=5))
    async with world.watching(subscription=POLLING_ONLY):
        await world.clock.advance(1000)
    assert sorted({each.time for each in world.github.requests if each.status == 403}) == [
        8,
        68,
        188,
        428,
        908,
    ]


async def test_a_clock_set_back_does_not_prolong_a_pause():
    world = one_job_world(start=-5, end=NEVER)
    world.github.faults.append(SecondaryLimit(60, start=5, times=1))
    async with world.watching(subscription=POLLING_ONLY):
        await world.clock.advance(20)
        world.clock.jump(-5 * HOUR)
        await world.clock.advance(60)
        assert world.opened_by.session.quota.pause() == 0


@pytest.mark.parametrize(
    ("interval", "job_ends", "pause"),
    [(None, NEVER, 8), (3, NEVER, 3), (40, NEVER, 40), (3, -1, 25), (40, -1, 40)],
)
async def test_the_interval_is_the_shortest_pause(interval, job_ends, pause):
    world = one_job_world(start=-5, end=job_ends)
    async with world.watching(subscription=POLLING_ONLY, interval=interval):
        await world.clock.advance(200)
    *_, earlier, last = poll_times(world)
    assert last - earlier == pause


async def test_without_a_token_each_hour_stays_inside_sixty_requests():
    world = restless_world(hours=4, every=300, token=None)
    for number in range(3):
        world.scene.run(f"Other {number}").job("lint", conclusion="failure")
    async with world.watching() as watch:
        await world.clock.advance(4 * HOUR)
        assert "gh auth login" in watch.board.snapshot.rate_limit.advice
        assert watch.board.counts["passed"] >= 44
    by_hour = Counter(each.time // HOUR for each in world.github.requests)
    assert all(10 <= by_hour[hour] <= 30 for hour in range(4)), by_hour
    assert 403 not in {each.status for each in world.github.requests}


async def test_without_a_token_three_hundred_jobs_fit_too():
    world = World(large.build(), token=None)
    async with world.watching() as watch:
        assert sum(watch.board.counts.values()) == 300
        await world.clock.advance(2 * HOUR)
        assert watch.board.counts == {"passed": 299, "failed": 1}
    assert max(Counter(each.time // HOUR for each in world.github.requests).values()) <= 60


async def test_logging_in_leaves_the_anonymous_limit_behind():
    world = one_job_world({"token": None}, start=-5, end=100)
    world.github.quota(None).used = 52
    async with world.watching(subscription=POLLING_ONLY) as watch:
        world.env["GH_TOKEN"] = "demo"
        await watch.refresh()
        await world.clock.advance(110)
        assert (watch.board.verdict, watch.board.snapshot.rate_limit.anonymous) == ("passed", False)


async def test_a_server_without_rate_limits_is_polled_at_the_usual_pace():
    world = one_job_world({"limit": None}, start=-5, end=NEVER)
    async with world.watching(subscription=POLLING_ONLY):
        await world.clock.advance(30)
    assert poll_times(world) == [0, 8, 16, 24]

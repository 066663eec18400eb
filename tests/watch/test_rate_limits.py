"""The inbox and the merge state under GitHub's limits, slow answers and outages."""

import json
from dataclasses import dataclass

import pytest

from ciwatch.model.subject import Repository
from ciwatch.report.plain import plain_inbox
from ciwatch.simulator.messages import error_response, json_response
from ciwatch.simulator.scene import NEVER, Scene
from ciwatch.watch.inbox import Inbox
from ciwatch.wording.inbox import lines_of, notices_of
from tests.support.faults import Fault, HttpStatus, Offline, SecondaryLimit
from tests.support.scenes import pull_request, red
from tests.support.world import World

REPOSITORY = "acme/reactor"


def green_pulls(count, **options):
    scene = Scene()
    for number in range(1, count + 1):
        scene.run("CI", sha=scene.pull(number, author="octocat").sha).job("test")
    return World(scene, **options)


def states(inbox):
    return {entry.board.merging.state if entry.board else None for entry in inbox.entries()}


@dataclass(eq=False)
class TooHeavy(Fault):
    """GitHub gives up on a list with a larger page than this, or with a field that is slow."""

    largest_page: int
    slow_field: str = "no such field"

    def concerns(self, request):
        body = json.loads(request.body) if request.path == "/graphql" else {"variables": {}}
        size = body["variables"].get("first")
        return size is not None and (size > self.largest_page or self.slow_field in body["query"])

    def intercept(self, request):
        return error_response(502, "Server Error")


class GraphQlQuotaSpent(Fault):
    def intercept(self, request):
        return json_response({"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]})


async def test_graphql_is_not_asked_again_before_its_retry_after():
    scene, _, run = pull_request()
    run.job("test", **red(test_x="boom"))
    world = World(scene)
    world.github.faults.append(SecondaryLimit(retry_after=120, path="/graphql"))
    async with world.watching() as watch:
        await world.clock.run(watch.refresh())
        await world.clock.advance(115)
        assert len(world.requests("/graphql")) == 1
        assert not watch.board.snapshot.failing


async def test_a_hundred_rows_stay_under_the_secondary_limit_in_every_minute():
    world = green_pulls(100, latency=0.25)
    async with world.watcher(world.target()) as watcher:
        inbox = await world.clock.run(Inbox(watcher, Repository("github.com", "acme", "reactor")).start())
        await world.clock.until(lambda: inbox.is_settled, within=300)
        assert states(inbox) == {"ready"}
        await inbox.close()
    times = [each.time for each in world.github.requests]
    assert max(sum(start <= time < start + 60 for time in times) for start in times) * 0.25 < 90


async def test_a_merge_state_that_is_unknown_for_a_moment_has_no_row_read_again():
    world = green_pulls(20)
    async with world.inbox(REPOSITORY) as inbox:
        world.github.requests.clear()
        for mergeable in (None, True):
            for pull in world.scene.pulls:
                pull.mergeable = mergeable
            await world.clock.advance(50)
        assert {each.path for each in world.github.requests} == {"/graphql"}
        assert states(inbox) == {"ready"}


@pytest.mark.parametrize("repository", [REPOSITORY, None])
@pytest.mark.parametrize(
    ("fault", "state"), [((20,), "ready"), ((100, "statusCheckRollup"), "unknown")], ids=["pages", "fields"]
)
async def test_a_list_that_is_too_heavy_is_read_in_smaller_pages_and_then_with_fewer_fields(
    repository, fault, state
):
    world = green_pulls(45)
    world.github.faults.append(too_heavy := TooHeavy(*fault))
    async with world.inbox(repository) as inbox:
        struck = too_heavy.struck
        await world.clock.advance(50)
        assert [entry.verdict for entry in inbox.entries()] == ["passed"] * 45
        assert states(inbox) == {state}
        assert bool(inbox.notices) == (state == "unknown")
        assert too_heavy.struck == struck


async def test_a_repository_is_listed_over_rest_when_the_graphql_quota_is_spent():
    world = green_pulls(2)
    world.github.faults.append(GraphQlQuotaSpent(path="/graphql"))
    async with world.inbox(REPOSITORY) as inbox:
        assert [entry.verdict for entry in inbox.entries()] == ["passed"] * 2


def unknown_at_first():
    world = green_pulls(1)
    pull = world.scene.pulls[0]
    pull.mergeable = None

    class WorksItOut(Fault):
        def intercept(self, request):
            pull.mergeable = True

    world.github.faults.append(WorksItOut(start=3))
    return world


async def test_a_report_asks_again_for_a_merge_state_that_is_unknown_at_first():
    world = unknown_at_first()
    assert (await world.report())["merge"]["state"] == "ready"
    assert world.github.now < 10


async def test_the_inbox_asks_again_for_a_merge_state_that_is_unknown_at_first():
    world = unknown_at_first()
    async with world.inbox() as inbox:
        assert states(inbox) == {"ready"}
        assert world.github.now < 10


async def test_a_repositorys_former_name_keeps_the_roles():
    scene = Scene()
    scene.run("CI", sha=scene.pull(reviewers=["octocat"]).sha).job("test")
    scene.rename("acme/core")
    async with World(scene).inbox(REPOSITORY) as inbox:
        assert [entry.listed.role for entry in inbox.entries()] == ["reviewer"]


async def test_when_the_network_is_cut_for_a_minute_the_rows_stay_stale_under_one_notice():
    world = green_pulls(2)
    for number, job in ((3, red(test_x="boom")), (4, {"end": NEVER})):
        world.scene.run("CI", sha=world.scene.pull(number, author="octocat").sha).job("test", **job)
    world.github.faults.append(Offline(start=30, end=90))

    def rows():
        return [(line.name, line.mark[0]) for line in lines_of(inbox)]

    async with world.inbox() as inbox:
        before = rows()
        for second in range(1, 130):
            await world.clock.advance(1)
            assert rows() == before
            if second == 80:
                assert all(line.why_text.startswith("stale: ") for line in lines_of(inbox))
                assert plain_inbox(inbox).count("Cannot reach") == 1
        assert not notices_of(inbox)
        assert "stale" not in plain_inbox(inbox)


async def test_a_stale_pass_gives_way_to_a_failure_that_part_of_a_poll_has_seen():
    world = green_pulls(1)
    world.scene.run("Late", at=20).job("test", start=20, end=25, conclusion="failure")
    world.github.faults += [
        HttpStatus(503, path="/graphql", start=10),
        HttpStatus(502, path="/status$", start=10),
    ]
    async with world.inbox() as inbox:
        await world.clock.advance(50)
        assert inbox.entries()[0].verdict == "failed"


async def test_a_pass_is_not_shown_stale_after_a_long_sleep():
    world = green_pulls(1)
    world.github.faults.append(Offline(start=10))
    async with world.inbox() as inbox:
        await world.clock.advance(50)
        assert inbox.entries()[0].verdict == "passed"
        now = world.clock.now
        world.clock.now = lambda: now() + 8 * 3600
        assert inbox.entries()[0].verdict == "pending"


@pytest.mark.parametrize(
    "fault", [HttpStatus(502, times=2), SecondaryLimit(retry_after=60, times=1)], ids=["502", "limit"]
)
async def test_the_full_list_is_back_soon_after_a_brief_error(fault):
    world = green_pulls(2)
    fault.path, fault.start = "/graphql", 30
    world.github.faults.append(fault)
    async with world.inbox(REPOSITORY) as inbox:
        await world.clock.advance(220)
        assert states(inbox) == {"ready"}
        world.github.requests.clear()
        await world.clock.advance(100)
    assert {each.path for each in world.github.requests} == {"/graphql"}

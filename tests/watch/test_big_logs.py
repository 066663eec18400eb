"""The end of a big log is read first."""

import pytest

from ciwatch.fetch import downloads
from tests.support.faults import ChangedHeaders
from tests.support.scenes import red, with_history
from tests.support.world import World

OLD = red(test_old="assert 1 == 2")
FILLER = f"{'compiling a module ' * 20}\n" * 16_000


def slow_world():
    scene, _ = with_history([OLD])
    scene.pull()
    scene.run("CI").job("test", **OLD | {"log": FILLER + OLD["log"]})
    world = World(scene)
    world.transport.bytes_per_second = 500_000
    return world


async def test_the_cause_comes_from_the_end_and_the_excuse_only_from_the_whole():
    world = slow_world()
    async with world.watching() as watch:
        await world.clock.advance(3)
        (cause,) = watch.board.causes
        assert (cause.finding.headline, cause.blame) == ("test_old: assert 1 == 2", "unknown")
        await world.clock.advance(20)
        (cause,) = watch.board.causes
        assert cause.blame == "base"
        assert cause.finding.excerpt.headline_number > 16_000


async def test_a_log_too_large_to_fetch_unasked_has_a_cause_and_no_excuse(monkeypatch):
    monkeypatch.setattr(downloads, "MAX_PREFETCH_BYTES", 1_000_000)
    (cause,) = (await slow_world().report())["causes"]
    assert (cause["headline"], cause["blame"]) == ("test_old: assert 1 == 2", "unknown")


@pytest.mark.parametrize("honours_ranges", [False, "wrongly"])
async def test_storage_without_ranges_gives_the_cause_with_the_whole_log(honours_ranges):
    world = slow_world()
    if honours_ranges:
        world.github.faults.append(ChangedHeaders({"content-range": "bytes 0-9/10"}))
    else:
        serve = world.transport.handle_async_request

        async def without_range(request):
            request.headers.pop("range", None)
            return await serve(request)

        world.transport.handle_async_request = without_range
    async with world.watching() as watch:
        await world.clock.advance(3)
        assert watch.board.causes[0].finding.excerpt is None
        await world.clock.advance(20)
        assert watch.board.causes[0].blame == "base"

"""Several re-runs in a row, while pushes and timeouts come between them."""

import pytest

from ciwatch.cli.rerun import rerun
from ciwatch.model.errors import AuthError, RefusedError
from tests.cli.test_acting import many_failures, posts
from tests.support.faults import Unauthorized
from tests.support.world import World


async def rerun_failed(world, said, timeout=None):
    async with world.watching() as watch:
        try:
            await world.clock.run(
                rerun(watch, "failed", said.append, wait=timeout is not None, timeout=timeout)
            )
        finally:
            await world.clock.advance(120)


async def test_each_rerun_is_named_though_two_runs_have_one_name():
    scene, _ = many_failures(1)
    scene.run("W0", path=".github/workflows/other.yml").job("test", conclusion="failure")
    world, said = World(scene), []
    await rerun_failed(world, said)
    assert said == ["Re-run of the failed jobs of W0 #101 requested."] * 2


async def test_a_push_between_two_reruns_stops_the_rest():
    scene, pull = many_failures(8)
    scene.push(pull, at=1.5)
    world, said = World(scene), []
    with pytest.raises(RefusedError, match="Not every re-run was sent"):
        await rerun_failed(world, said)
    assert len(posts(world.github)) == 2
    assert said[-1].startswith("Not sent: W2 #101, W3 #101, W4 #101, W5 #101, W6 #101, W7 #101. A push")


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_a_token_that_is_refused_during_the_sending_is_an_error_of_the_token(method):
    world = World(many_failures(2)[0])
    async with world.watching() as watch:
        world.github.faults.append(Unauthorized(method=method))
        with pytest.raises(AuthError, match="refused the token"):
            await world.clock.run(rerun(watch, "failed", [].append, wait=False, timeout=None))


async def test_the_timeout_covers_the_sending_and_nothing_goes_out_after_it():
    scene, _ = many_failures(8)
    scene.runs[0].job("slow", start=-5, end=30)
    world, said = World(scene), []
    await rerun_failed(world, said, timeout=2.5)
    assert len(posts(world.github)) == 3
    assert said[-2].startswith("Not sent: W4 #101, W5 #101, W6 #101, W7 #101.")
    assert said[-1] == "Not re-run, since GitHub takes that only once the run has ended: W0 #101."

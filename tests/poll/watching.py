"""Small scenes, and ways to follow a watch through simulated time."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial

from ciwatch.cli.waiting import open_with_retries
from ciwatch.fetch.subscriptions import Subscription
from ciwatch.simulator.scene import Scene
from tests.support.world import World

POLLING_ONLY = Subscription()


def pull_world(**options):
    """A pull request with nothing on it yet."""
    scene = Scene()
    scene.pull()
    return World(scene, **options)


def one_job_world(world_options=None, **job):
    world = pull_world(**(world_options or {}))
    world.scene.run().job("test", **job)
    return world


def head(world):
    return world.scene.pulls[0].sha


def states(board):
    return {each.job.name: each.state for each in board.job_views()}


def errors(board):
    return " ".join(str(error) for error in board.snapshot.failing.values())


@asynccontextmanager
async def recording(world, text=None, subscription=POLLING_ONLY, *, patiently=False, **options):
    """A watch, and every board that it publishes with the scene's time."""
    seen = []

    async def record():
        async for board in watch.boards():
            seen.append((world.github.now, board))

    def opened(watcher):
        opening = partial(watcher.watch, target, subscription)
        return open_with_retries(opening, watcher.session, None, print) if patiently else opening()

    target = world.target(text)
    async with (
        world.watcher(target, **options) as watcher,
        await world.clock.run(opened(watcher)) as watch,
    ):
        recorder = asyncio.create_task(record())
        try:
            await world.clock.until(lambda: watch.board.snapshot.polls or recorder.done())
            yield watch, seen
        finally:
            if recorder.done():
                recorder.result()
            recorder.cancel()


def verdicts(seen, since=0):
    """Each change of verdict, from the first whole poll on."""
    changes = []
    for at, board in seen:
        if at >= since and (board.snapshot.polls or changes) and changes[-1:] != [board.verdict]:
            changes.append(board.verdict)
    return changes


def charged(world, start=0, end=float("inf")):
    return sum(each.charged for each in world.github.requests if start <= each.time < end)

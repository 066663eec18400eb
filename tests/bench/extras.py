"""Counts what the base branch, history and required checks cost, over the whole life of the large scene."""

import asyncio
import re
from urllib.parse import unquote

from ciwatch.fetch.base_branch import BranchRuns
from ciwatch.model.requests import TypicalDurationsOf
from ciwatch.simulator.scene import HOUR
from ciwatch.simulator.scenes import large
from tests.bench.figures import Figure, at_most
from tests.bench.stage import ROUND_TRIP
from tests.support.world import World

_SECONDS = 60 * large.MINUTES_TO_FINISH
_LOADED = 5


def _is_about_the_head(request, scene):
    """Everything else is an extra, so that a new kind of request counts against the limit."""
    pull = scene.pulls[0]
    runs = [run for run in scene.runs if run.sha == pull.sha]
    ids = {str(item.id) for run in runs for item in (run, *run.jobs)}
    return (
        request.path.endswith(f"/pulls/{pull.number}")
        or (request.path.endswith("/actions/runs") and request.query.get("head_sha") == pull.sha)
        or unquote(request.path).endswith(f"/heads/{pull.branch}")
        or f"/commits/{pull.sha}/" in request.path
        or "/contents/" in request.path
        or not ids.isdisjoint(re.findall(r"\d+", request.path))
    )


async def _requests():
    world = World(large.build(), latency=ROUND_TRIP)
    async with world.watching() as watch:
        await world.clock.advance(_SECONDS)
        fetched = watch.board.fetched
        if not (
            fetched.of_type(BranchRuns) and fetched.of_type(TypicalDurationsOf) and watch.board.snapshot.rules
        ):
            raise RuntimeError("The base branch, history or required checks were never read.")
    return world.scene, world.github.requests


def figures():
    scene, requests = asyncio.run(_requests())
    extras = [each for each in requests if not _is_about_the_head(each, scene)]
    later = sum(each.charged for each in requests if each.time > _LOADED)
    return [
        Figure("Base branch, history and required checks", len(extras), "", at_most(60)),
        Figure("Workflow and source files", sum("/contents/" in each.path for each in requests)),
        Figure("Charged an hour until the last job ends, the start apart", later * HOUR / _SECONDS),
    ]

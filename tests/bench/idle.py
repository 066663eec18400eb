"""What it costs to stay open once everything has finished, and how soon a push is noticed."""

import asyncio
import time

from ciwatch.simulator.scene import HOUR
from ciwatch.simulator.scenes import large
from tests.bench.figures import Figure, at_most, under
from tests.bench.stage import ROUND_TRIP, Ciwatch, staged, usage_over
from tests.support.world import World

JOBS = 300
FINISHED = 60 * large.MINUTES_TO_FINISH + 60
# For its first minute on a commit, ciwatch polls as if runs might still appear.
_SETTLING = 65
WINDOW = 50
PUSHES = 9
# Pushes this far apart fall on different moments of the pause between polls.
_PUSH_SPACING = 303


def _measure():
    with staged(large.build(JOBS), at=FINISHED) as stage, stage.start(Ciwatch) as recording:
        stage.wait_until_loaded(Ciwatch, recording, JOBS)
        stage.release()
        # The wait is put to use.
        simulated = asyncio.run(_requests_and_delays())
        time.sleep(max(0, _SETTLING - recording.now))
        return usage_over(WINDOW, recording)[0].cpu_percent, *simulated


async def _requests_and_delays():
    world = World(large.build(JOBS), latency=ROUND_TRIP, start=FINISHED - 120)
    async with world.watching() as watch:
        await world.clock.advance(300)
        world.github.requests.clear()
        await world.clock.advance(HOUR)
        charged, sent = world.github.charged, len(world.github.requests)
        delays = []
        for number in range(PUSHES):
            await world.clock.advance(_PUSH_SPACING + 3 * number)
            sha = large.push(world.scene, world.github.now, minutes=0.5)
            delays.append(
                await world.clock.until(lambda sha=sha: watch.board.snapshot.subject.sha == sha, step=0.1)
            )
    return charged, sent, delays


def figures():
    cpu_percent, charged, sent, delays = _measure()
    return [
        Figure(f"CPU over {WINDOW} s", cpu_percent, "%", under(0.5)),
        Figure("Charged requests in a simulated hour", charged, "", under(30)),
        Figure("Requests a minute, with 304s", sent / 60),
        Figure(f"A push is noticed, slowest of {PUSHES} (simulated time)", max(delays), "s", at_most(30)),
    ]

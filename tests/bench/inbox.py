"""The inbox: 30 pull requests in 30 repositories, a third of them red and a third running."""

import asyncio
import random
import tempfile
import time

import psutil

from ciwatch.model.state import ENDED
from ciwatch.simulator.scene import HOUR, Scene
from tests.bench.figures import MB, Figure, under
from tests.bench.stage import ROUND_TRIP
from tests.support.scenes import red
from tests.support.server import serve
from tests.support.simulator import Simulator
from tests.support.terminal import CIWATCH, Terminal, environment
from tests.support.world import World

_JOBS = 40
_BUSY = 1200
_WINDOW = 85


def build(count=30):
    """The running ones end their jobs at random over 20 minutes, each about every 30 s."""
    home, dice = Scene("acme/repository-0"), random.Random(1)
    for number in range(count):
        scene = home.neighbour(f"acme/repository-{number}") if number else home
        base = scene.run("CI", sha=scene.commit(at=-2 * HOUR), at=-2 * HOUR)
        scene.pull(number + 1, f"Change {number}", author="octocat")
        run = scene.run("CI")
        for job in range(_JOBS):
            base.job(f"test ({job})", seconds=dice.randint(60, _BUSY))
            running = {"start": -60, "end": dice.uniform(1, _BUSY)}
            run.job(f"test ({job})", **(running, {} if job else red(test_x="boom"), {})[number % 3])
    return home


def _on_a_terminal(count):
    github, label = Simulator(build(count)), f"{count} pull requests:"
    limit = under if count == 30 else lambda _: None
    with tempfile.TemporaryDirectory() as home, serve(github, ROUND_TRIP) as server:
        began = time.monotonic()
        with Terminal([CIWATCH, "--inbox"], environment(home, server), size=(120, count + 10)) as terminal:
            terminal.until(lambda: terminal.text.count("acme/repo") == count)
            yield Figure(f"{label} all listed", time.monotonic() - began, "s", limit(2))
            terminal.until(lambda: terminal.text.count("this PR") == len(range(1, count, 3)))
            yield Figure(f"{label} every red row says why", time.monotonic() - began, "s", limit(15))
            yield Figure(f"{label} requests until then", len(github.requests), "", limit(300))
            terminal.until(lambda: "checking" not in terminal.text, within=120)
            yield Figure(f"{label} all read", time.monotonic() - began, "s", limit(15))
            process, start = psutil.Process(terminal.process.pid), time.monotonic() + 5
            terminal.read_until(start)
            before = sum(process.cpu_times()[:2])
            terminal.read_until(start + _WINDOW)
            yield Figure(
                f"{label} CPU", 100 * (sum(process.cpu_times()[:2]) - before) / _WINDOW, "%", limit(2)
            )
            yield Figure(f"{label} resident memory", process.memory_info().rss / MB, "MB", limit(120))


async def _in_simulated_time():
    world, seen = World(build(), latency=ROUND_TRIP), {}
    async with world.inbox() as inbox:
        while world.github.now < _BUSY + 100:
            await world.clock.advance(1)
            for job_view in (
                each for entry in inbox.entries() if entry.board for each in entry.board.job_views()
            ):
                if job_view.state in ENDED:
                    seen.setdefault(job_view.job.id, world.github.now)
        await world.clock.advance(HOUR)
    jobs = [
        job for scene in (world.scene, *world.scene.neighbours) for job in scene.runs[1].jobs if job.end > 0
    ]

    def charged(start, seconds):
        return (
            sum(each.charged for each in world.github.requests if start <= each.time < start + seconds)
            * HOUR
            / seconds
        )

    return [
        Figure("A change shows, slowest", max(seen[job.id] - job.end for job in jobs), "s", under(60)),
        Figure("Charged an hour while busy", charged(20, _BUSY - 20), "", under(1500)),
        Figure("Charged an hour when all has finished", charged(_BUSY + 100, HOUR), "", under(150)),
    ]


def figures():
    yield from _on_a_terminal(30)
    yield from _on_a_terminal(100)
    yield from asyncio.run(_in_simulated_time())

"""Resident memory of the real app, headless, through a working day of pushes on a simulated clock.

The app has a fresh process to itself, and reaches the simulator in this one through a pipe.
"""

import asyncio
import multiprocessing
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

from ciwatch.fetch.subscriptions import SCREEN
from ciwatch.github.auth import Credentials
from ciwatch.github.cache import Cache
from ciwatch.github.session import Session
from ciwatch.simulator.messages import HttpResponse
from ciwatch.simulator.scene import HOUR
from ciwatch.simulator.scenes import large
from ciwatch.simulator.simulator import Simulator
from ciwatch.simulator.transport import SimulatedTransport
from ciwatch.target.git import Checkout
from ciwatch.target.hosts import api_url
from ciwatch.target.locate import locate
from ciwatch.ui.app import WatchApp
from ciwatch.ui.settings import Settings
from ciwatch.watch.watch import Options
from ciwatch.watch.watcher import Watcher
from tests.bench.figures import MB, Figure, under
from tests.support.clock import FakeClock

HOURS = 8
PUSHES = 20
MINUTES_A_PUSH = 6
_CYCLE = HOURS * HOUR // PUSHES
_QUARTER = PUSHES // 4
_FIRST_PUSH = 60
_STEP = 8
# Flat: the last quarter of the day is within this of the second. In the first, caches are filling.
_FLAT_MB = 3


class _RemoteSimulator:
    def __init__(self, pipe, clock):
        self._pipe = pipe
        self.clock = clock

    def handle(self, request):
        self._pipe.send((self.clock.monotonic(), request))
        return self._pipe.recv()


async def _live_through(pipe, text, shas):
    """Peak resident MB after each push."""
    clock, process, peaks = FakeClock(), psutil.Process(), []
    env = {"PATH": "", "GH_TOKEN": "demo"}
    checkout = Checkout(Path(), env)
    target = locate(checkout, env, text)
    transport = SimulatedTransport(_RemoteSimulator(pipe, clock))
    host = target.repository.host
    session = Session(api_url(host, env), Credentials(host, env), clock, Cache(None, clock), transport)
    async with Watcher(session, checkout, Options()) as watcher:
        watch = await clock.run(watcher.watch(target, SCREEN))
        app = WatchApp(watcher, asyncio.sleep(0, watch), Settings(notify=False))
        async with app.run_test(size=(120, 40)) as pilot:
            await clock.advance(_FIRST_PUSH)
            for sha in shas:
                peak = 0
                for _ in range(_CYCLE // _STEP):
                    await clock.advance(_STEP)
                    peak = max(peak, process.memory_info().rss)
                await pilot.press("right", "down", "2", "3", "4", "1")
                board = app.commit_screen.state.board
                if board.snapshot.subject.sha != sha or board.active or not board.causes:
                    raise RuntimeError(f"The screen did not follow push {len(peaks) + 1} to its end.")
                peaks.append(peak / MB)
    return peaks


def _run_app(pipe, results, text, shas):
    results.send(asyncio.run(_live_through(pipe, text, shas)))


def peaks_by_push():
    scene, clock = large.build(), FakeClock()
    times = (_FIRST_PUSH + 1 + number * _CYCLE for number in range(PUSHES))
    shas = [large.push(scene, at, minutes=MINUTES_A_PUSH) for at in times]
    simulator = Simulator(scene, clock)
    context = multiprocessing.get_context("spawn")
    (pipe, their_pipe), (results, their_results) = context.Pipe(), context.Pipe()
    app = context.Process(target=_run_app, args=(their_pipe, their_results, scene.target, shas), daemon=True)
    app.start()
    their_pipe.close()
    their_results.close()
    with suppress(EOFError):
        while True:
            elapsed, request = pipe.recv()
            clock.set(elapsed)
            response = simulator.handle(request)
            pipe.send(HttpResponse(response.status, response.headers, b"".join(response.chunks())))
    app.join()
    if app.exitcode:
        raise RuntimeError("The app did not last the day; its error is above.")
    return results.recv()


def figures():
    peaks = peaks_by_push()
    quarters = [median(peaks[first : first + _QUARTER]) for first in range(0, PUSHES, _QUARTER)]
    for number, memory in enumerate(quarters):
        yield Figure(
            f"Resident memory, pushes {number * _QUARTER + 1}-{(number + 1) * _QUARTER}", memory, "MB"
        )
    yield Figure(
        "Growth from the second quarter to the last", quarters[-1] - quarters[1], "MB", under(_FLAT_MB)
    )
    yield Figure("Resident memory, peak", max(peaks), "MB", under(90))

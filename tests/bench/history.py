"""What a branch's history costs: 14 days of 120 commits and 600 pull request runs, and ten times that."""

import asyncio
import tempfile
import time
from pathlib import Path
from statistics import median

from ciwatch.simulator.scenes import history
from tests.bench.figures import Figure, at_most, under
from tests.bench.keys import press_keys
from tests.bench.recording import first_time
from tests.bench.stage import ROUND_TRIP, Ciwatch, WarmCiwatch, staged
from tests.support.world import World

STARTS = 3
_PATIENCE = 180
_SUSPECTS = "2 suspects since"
_ALL_READ = "2 Flaky (2)"


async def _charged():
    with tempfile.TemporaryDirectory() as folder:
        world = World(history.build(), latency=ROUND_TRIP, cache=Path(folder))
        counts = []
        for _ in ("cold", "warm"):
            world.github.requests.clear()
            if not (await world.history())["complete"]:
                raise RuntimeError("The history was not read to its end.")
            counts.append(world.github.charged)
            await world.clock.advance(600)
        async with world.watching_history():
            world.github.requests.clear()
            await world.clock.advance(3600)
        return *counts, world.github.charged


def _wait_for(recording, is_there):
    """Return when the screen first met the condition."""
    while recording.now < _PATIENCE:
        time.sleep(0.5)
        recording.check_running()
        if is_there(recording.last_screen()):
            return next(at for at, text in recording.screens() if is_there(text))
    raise RuntimeError(f"The history was not shown in {_PATIENCE} s:\n{recording.last_screen()}")


def _key_delays(recording):
    """A key is painted once the detail pane is about another job or commit."""

    def detail_title(text):
        return next((line for line in text.split("\n") if " at " in line and "─" in line), "")

    presses, delays = press_keys(recording, "hljk" * 10), []
    frames = recording.screens()
    for pressed in presses:
        before = detail_title([frame for frame in frames if frame.at <= pressed][-1].text)
        later = (frame for frame in frames if frame.at > pressed)
        delays.append(first_time(later, lambda text, before=before: detail_title(text) != before) - pressed)
    return delays


def _start(stage, program):
    """Return the times to the first bad commit, to its suspects and to the end, and the running program."""
    with stage.start(program) as recording:
        done = _wait_for(recording, lambda text: _ALL_READ in text and "loading" not in text)
        first = _wait_for(recording, lambda text: f"since {history.FIRST_BAD}" in text)
        suspects = _wait_for(recording, lambda text: _SUSPECTS in text)
        keys = _key_delays(recording)
        return first, suspects, done, 1000 * median(keys), recording.resident_mb(), recording.cpu_seconds()


def _measure(scale, starts):
    with staged(history.build(scale)) as stage:
        # The first start fills the simulator's own cache.
        _start(stage, Ciwatch)
        cold = [median(each) for each in zip(*(_start(stage, Ciwatch) for _ in range(starts)), strict=True)]
        return cold, stage.simulator.charged, _start(stage, WarmCiwatch)


def figures():
    cold, warm, hourly = asyncio.run(_charged())
    (first, suspects, done, key, memory, cpu), _, warm_start = _measure(1, STARTS)
    (first_10, _, done_10, key_10, memory_10, cpu_10), charged_10, _ = _measure(10, 1)
    return [
        Figure("Charged, cold", cold, "", at_most(60)),
        Figure("Charged, warm", warm, "", at_most(5)),
        Figure("Charged in an idle hour", hourly),
        Figure("The first bad commit on screen, cold", first, "s", under(2)),
        Figure("Its author and the suspects, cold", suspects, "s"),
        Figure("The same, warm", warm_start[1], "s"),
        Figure("All read, cold", done, "s"),
        Figure("Processor time", cpu, "s"),
        Figure("Cursor key to paint, median", key, "ms", under(16)),
        Figure("Resident memory", memory, "MB"),
        Figure("Ten times the runs: charged", charged_10),
        Figure("Ten times the runs: the first bad commit", first_10, "s"),
        Figure("Ten times the runs: all read", done_10, "s", at_most(10 * done, "linear")),
        Figure("Ten times the runs: processor time", cpu_10, "s", at_most(10 * cpu, "linear")),
        Figure("Ten times the runs: cursor key to paint, median", key_10, "ms", under(16)),
        Figure("Ten times the runs: resident memory", memory_10, "MB", under(120)),
    ]

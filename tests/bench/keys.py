"""Cursor keys, start, CPU and memory as the pull request grows."""

import math
import time
from statistics import median
from typing import NamedTuple

from ciwatch.simulator.scenes import large
from tests.bench.figures import Figure, at_most, under
from tests.bench.recording import first_time
from tests.bench.stage import Ciwatch, staged, usage_over
from tests.bench.starts import Start, one_start, time_start

_RIGHT, _LEFT = "\x1b[C", "\x1b[D"
KEYS = ([_RIGHT] * 10 + [_LEFT] * 10) * 2
_KEY_PAUSE = 0.19
_CURSOR = "▸"
# Polls of a larger pull request are further apart, so these windows give only a rough share of the CPU.
WINDOWS = {300: 24, 3000: 35, 8000: 35}


class Result(NamedTuple):
    start: Start
    key_ms: float
    cpu_percent: float
    peak_mb: float


def _cursors(text):
    return {at for at, character in enumerate(text) if character == _CURSOR}


def _detail_title(text):
    """Not by line number, since a notice in the header moves the pane down."""
    return text.partition("━Jobs━")[2].partition("\n")[0]


def key_delays(frames, presses):
    """A key is painted once the cursor has moved and the detail pane names another job."""
    for pressed in presses:
        before = [frame for frame in frames if frame.at <= pressed][-1].text

        def is_painted(text, before=before):
            return _cursors(text) - _cursors(before) and _detail_title(text) != _detail_title(before)

        yield first_time((frame for frame in frames if frame.at > pressed), is_painted) - pressed


def press_keys(recording, keys=KEYS):
    presses = []
    for key in keys:
        presses.append(recording.press(key))
        time.sleep(_KEY_PAUSE)
    return presses


def measure(jobs):
    with staged(large.build(jobs)) as stage:
        # This start only fills the caches.
        one_start(stage, Ciwatch, jobs)
        with stage.start(Ciwatch) as recording:
            start = time_start(stage, Ciwatch, recording, jobs)
            stage.release()
            [usage] = usage_over(WINDOWS[jobs], recording)
            presses = press_keys(recording)
            peak = max(usage.peak_mb, recording.resident_mb())
    return Result(start, 1000 * median(key_delays(recording.screens(), presses)), usage.cpu_percent, peak)


def figures():
    results = {jobs: measure(jobs) for jobs in WINDOWS}
    small = results[300]
    for jobs, result in results.items():
        # 8,000 jobs need only work, so their figures have no limit.
        times = 10 if jobs == 3000 else math.inf
        label, source = f"{jobs:,} jobs:", "10 x 300 jobs"
        yield Figure(f"{label} cursor key to paint", result.key_ms, "ms", under(16) if jobs <= 3000 else None)
        yield Figure(f"{label} first jobs on screen", result.start.first_jobs, "s")
        for name, ours, base, unit in (
            ("all on screen", result.start.all_jobs, small.start.all_jobs, "s"),
            ("cause on screen", result.start.cause, small.start.cause, "s"),
            (f"CPU over {WINDOWS[jobs]} s", result.cpu_percent, small.cpu_percent, "%"),
            ("resident memory", result.peak_mb, small.peak_mb, "MB"),
        ):
            yield Figure(f"{label} {name}", ours, unit, at_most(times * base, source))

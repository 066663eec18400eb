"""A scene served on loopback, with ciwatch or gh pointed at it and nothing else."""

import gc
import re
import shutil
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ciwatch.model.clock import Clock
from tests.bench.graphql import add_graphql
from tests.bench.recording import Recording
from tests.support.server import serve
from tests.support.simulator import Simulator
from tests.support.terminal import CIWATCH, environment

GH = shutil.which("gh")
ROUND_TRIP = 0.1
CAUSE = "assert 1024.0 == 2048"
_PATIENCE = 120
_QUIET = 1.0


class _HeldClock(Clock):
    """Stands still until released, so that every start meets the same scene and a warm simulator."""

    def __init__(self):
        self._held_at = time.time()
        self.released_at = None

    def now(self):
        return self._held_at + (0 if self.released_at is None else time.monotonic() - self.released_at)


class Ciwatch:
    @staticmethod
    def start(stage):
        shutil.rmtree(stage.home / ".cache", ignore_errors=True)
        return WarmCiwatch.start(stage)

    @staticmethod
    def frames(recording):
        return recording.screens()

    @staticmethod
    def counts(text):
        verdict = "".join(text.split("\n")[1:2])
        # Where words do not fit, the verdict line counts by glyph.
        by_glyph = {"✗": "failed", "●": "running", "○": "queued", "✓": "passed"}
        found = re.findall(r"(\d[\d,]*) (?:of [\d,]+ jobs? )?(failed|running|queued|passed)", verdict)
        found = found or [(n, by_glyph[glyph]) for glyph, n in re.findall(r"([✗●○✓]) (\d[\d,]*)", verdict)]
        return Counter({state: int(number.replace(",", "")) for number, state in found})


class WarmCiwatch(Ciwatch):
    @staticmethod
    def start(stage):
        return Recording([CIWATCH, stage.scene.target], environment(stage.home, stage.server))


class Gh:
    @staticmethod
    def start(stage):
        (stage.home / "config.yml").write_text(
            f'version: "1"\nhttp_unix_socket: {stage.server.unix_socket}\n'
        )
        command = [GH, "pr", "checks", str(stage.scene.pulls[0].number), "-R", stage.scene.repository]
        return Recording([*command, "--watch"], gh_environment(stage.home))

    @staticmethod
    def frames(recording):
        """Its 300 lines push its own summary out of view, so it is credited with all that it writes."""
        return recording.output()

    @staticmethod
    def counts(text):
        found = re.findall(r"(\d+) (failing|successful|pending)", text)
        return Counter({state.replace("successful", "passed"): int(number) for number, state in found})


def gh_environment(home):
    return environment(
        home, GH_CONFIG_DIR=str(home), GH_TOKEN="demo", GH_NO_UPDATE_NOTIFIER="1", GH_TELEMETRY="false"
    )


class Stage:
    def __init__(self, server, home):
        self.server = server
        self.home = home
        self.simulator = server.simulator
        self.scene = server.simulator.scene

    def start(self, program):
        self.simulator.requests.clear()
        self.simulator.quota().used = 0
        return program.start(self)

    def release(self):
        """Lets the scene play, and returns that moment on the monotonic clock."""
        self.simulator.clock.released_at = time.monotonic()
        return self.simulator.clock.released_at

    def wait_until_loaded(self, program, recording, jobs):
        """Until the requests have stopped and every job is counted on screen."""
        while recording.now < _PATIENCE:
            before = len(self.simulator.requests)
            time.sleep(_QUIET)
            recording.check_running()
            is_quiet = 0 < before == len(self.simulator.requests)
            if is_quiet and any(
                program.counts(text).total() == jobs for _, text in program.frames(recording)
            ):
                return
        raise RuntimeError(f"{jobs} jobs were not shown in {_PATIENCE} s:\n{recording.last_screen()}")


@contextmanager
def staged(scene, at=0):
    simulator = add_graphql(Simulator(scene, _HeldClock(), start=at))
    # A collection that walked a large scene would stall the thread that times the terminal.
    gc.freeze()
    try:
        with (
            tempfile.TemporaryDirectory() as home,
            serve(simulator, ROUND_TRIP, Path(home, "gh.sock")) as server,
        ):
            yield Stage(server, Path(home))
    finally:
        gc.unfreeze()


@dataclass(frozen=True)
class Usage:
    cpu_percent: float
    peak_mb: float


def usage_over(seconds, *recordings):
    began, before = time.monotonic(), [each.cpu_seconds() for each in recordings]
    peaks = [0.0] * len(recordings)
    while (left := began + seconds - time.monotonic()) > 0:
        time.sleep(min(left, 0.25))
        peaks = [max(peak, each.resident_mb()) for peak, each in zip(peaks, recordings, strict=True)]
    elapsed = time.monotonic() - began
    return [
        Usage(100 * (each.cpu_seconds() - spent) / elapsed, peak)
        for each, spent, peak in zip(recordings, before, peaks, strict=True)
    ]

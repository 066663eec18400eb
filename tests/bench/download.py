"""The memory that downloading a large artifact adds, against downloading a small one."""

import subprocess
import time
from contextlib import suppress

import psutil

from ciwatch.simulator.scenes import SCENES
from tests.bench.figures import MB, Figure, under
from tests.bench.stage import staged
from tests.support.terminal import CIWATCH, environment


def _peak_mb(stage, artifact):
    # Sampled, because Linux starts a child's own high-water mark at its parent's.
    command = [CIWATCH, stage.scene.target, "--download", artifact.name, "--dir", stage.home]
    env, peak = environment(stage.home, stage.server), 0
    with subprocess.Popen(command, env=env, cwd=stage.home, stdout=subprocess.DEVNULL) as child:
        process = psutil.Process(child.pid)
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
    if child.returncode or (stage.home / f"{artifact.name}.zip").stat().st_size != artifact.size:
        raise RuntimeError(f"{artifact.name} was not downloaded whole.")
    return peak / MB


def figures():
    scene = SCENES["artifacts"]()
    smallest, *_, largest = sorted(scene.runs[-1].artifacts, key=lambda artifact: artifact.size)
    with staged(scene) as stage:
        small, large = _peak_mb(stage, smallest), _peak_mb(stage, largest)
    # In powers of 1024, as GitHub and ciwatch show an artifact's size.
    return [
        Figure(f"Resident memory for a {largest.size / 2**20:.0f} MB artifact, peak", large, "MB"),
        Figure("More than for the smallest artifact", large - small, "MB", under(30)),
    ]

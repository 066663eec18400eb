"""What blame costs beside reading the logs: 40 jobs of 2,000 failed tests, which main fails too."""

import tempfile
import time
from pathlib import Path

from ciwatch.diagnose.excerpt import find_excerpt
from ciwatch.logs.file import LogFile
from tests.bench.figures import Figure, under
from tests.bench.keys import press_keys
from tests.bench.recording import Recording, first_time
from tests.support.logs import job_log
from tests.support.scenes import pytest_failures, with_history
from tests.support.server import serve
from tests.support.simulator import Simulator
from tests.support.terminal import CIWATCH, environment

JOBS, TESTS = 40, 2000
_PATIENCE = 180
_ALL_JUDGED = "none because of this PR"


def _logs(*, are_shared):
    for job in range(JOBS):
        first = 0 if are_shared else job * TESTS
        failures = {f"test_{number}": f"assert {number} == 0" for number in range(first, first + TESTS)}
        yield job_log(pytest_failures(failures)).encode()


def _seconds_to_read(logs, home):
    began = time.process_time()
    for content in logs:
        Path(home, "job.log").write_bytes(content)
        with LogFile(Path(home, "job.log")) as log:
            find_excerpt(log)
    return time.process_time() - began


def _longest_wait(frames, presses):
    """The key opens or closes the help, and is painted when that shows."""

    def wait(pressed):
        was_open = "passed on retry" in [frame for frame in frames if frame.at <= pressed][-1].text
        later = (frame for frame in frames if frame.at > pressed)
        return first_time(later, lambda text: ("passed on retry" in text) != was_open) - pressed

    return max(map(wait, presses))


def _watch(logs, home, *, with_keys):
    scene, _ = with_history([{"name": "lint"}])
    scene.pull()
    scene.run("CI")
    for run in scene.runs:
        for number, log in enumerate(logs):
            run.job(f"test ({chr(97 + number % 26) * (1 + number // 26)})", conclusion="failure", log=log)
    command = [CIWATCH, scene.target, "--no-cache"]
    with serve(Simulator(scene)) as server, Recording(command, environment(home, server)) as recording:
        presses = []
        while _ALL_JUDGED not in (text := recording.last_screen()):
            recording.check_running()
            if recording.now > _PATIENCE:
                raise RuntimeError(f"Not all was judged:\n{text}")
            for key in ("?", "?") if with_keys and "jobs failed" in text else ():
                presses += press_keys(recording, [key])
                time.sleep(0.6)
            time.sleep(0.3)
        seconds = recording.cpu_seconds()
    return _longest_wait(recording.screens(), presses) if with_keys else seconds


def figures():
    with tempfile.TemporaryDirectory() as home:
        for name, are_shared in (("The same tests in each job", True), ("Other tests in each job", False)):
            logs = list(_logs(are_shared=are_shared))
            reading = _seconds_to_read(logs * 2, home)
            yield Figure(f"{name}: CPU to read the 80 logs", reading, "s")
            yield Figure(
                "CPU of the whole program until all is judged",
                _watch(logs, home, with_keys=False),
                "s",
                under(2 * reading),
            )
            yield Figure(
                "Longest wait for the help meanwhile", 1000 * _watch(logs, home, with_keys=True), "ms"
            )

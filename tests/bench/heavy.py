"""Loads that show work being done twice: many annotations, many workflows, many screens, many groups."""

import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

from ciwatch.simulator.scene import SimulatedAnnotation
from ciwatch.simulator.scenes import SCENES
from tests.bench.figures import MB, Figure, at_most, under
from tests.bench.keys import key_delays, press_keys
from tests.bench.recording import Recording, first_time
from tests.support.scenes import pull_request, pytest_failure
from tests.support.server import serve
from tests.support.simulator import Simulator
from tests.support.terminal import CIWATCH, Terminal, environment, run

TARGET = "acme/reactor#1"
_OPENINGS = 200


def _resident_mb(terminal):
    return psutil.Process(terminal.process.pid).memory_info().rss / MB


def _press_until(terminal, key, shows):
    terminal.press(key)
    terminal.until(shows)


def _annotations(home):
    scene, _, ci = pull_request()
    for job in range(100):
        notes = [
            SimulatedAnnotation(f"case {job}.{n} broke: expected {n}", path=f"t/{n}.py") for n in range(50)
        ]
        ci.job(f"test ({job})", conclusion="failure", log=pytest_failure(), annotations=notes)
    github = Simulator(scene)
    with serve(github) as server, Recording([CIWATCH, TARGET], environment(home, server)) as recording:
        while sum("/annotations" in each.path for each in github.requests) < 100:
            recording.check_running()
            time.sleep(0.05)
        time.sleep(1)
        yield Figure("100 failed jobs with 50 annotations each: CPU", recording.cpu_seconds(), "s", under(3))
        presses = press_keys(recording, ["j"] * 10 + ["k"] * 10)
        asked = recording.press("?")
        time.sleep(2)
    frames = recording.screens()
    yield Figure("A cursor key there", 1000 * median(key_delays(frames, presses)), "ms", under(50))
    opened = first_time(frames, lambda text: "passed on retry" in text)
    yield Figure("Opening help there", 1000 * (opened - asked), "ms")


def _workflows(home):
    seconds = {}
    for count in (50, 400, 999):
        scene, _, ci = pull_request()
        ci.job("test")
        for number in range(count - 1):
            scene.run(f"Workflow {number}").job("test")
        with serve(Simulator(scene)) as server:
            began = time.perf_counter()
            done = run(TARGET, "--json", env=environment(home, server))
            seconds[count] = time.perf_counter() - began
        if done.returncode:
            raise RuntimeError(f"{count} green workflows gave exit code {done.returncode}: {done.stderr}")
        linear = at_most(seconds[50] * count / 50, "linear") if count > 50 else None
        yield Figure(f"{count} workflows, --json", seconds[count], "s", linear)


def _screens(home):
    scene = SCENES["review"]()
    with serve(Simulator(scene, start=70)) as server:
        for name, key, shows in (("help", "?", "passed on retry"), ("a log", "\r", "/ search")):
            with Terminal([CIWATCH, scene.target], environment(home, server)) as terminal:
                terminal.until("16>")
                for _ in range(_OPENINGS):
                    _press_until(terminal, key, shows)
                    _press_until(terminal, "q", lambda shows=shows: shows not in terminal.text)
                yield Figure(
                    f"After opening {name} {_OPENINGS} times", _resident_mb(terminal), "MB", under(90)
                )


def _groups(home):
    path, stamp = Path(home, "groups.log"), "2026-11-04T18:37:31.2728537Z "
    with path.open("w") as log:
        log.write(f"{stamp}##[group]Run make\n{stamp}##[endgroup]\n")
        log.writelines(f"{stamp}##[group]{n:07}\n{stamp}##[endgroup]\n" for n in range(1_000_000))
        log.write(
            f"{stamp}error: the last group broke\n{stamp}##[error]Process completed with exit code 1.\n"
        )
    with Terminal([CIWATCH, "--log", path], environment(home)) as terminal:
        terminal.until("exit code 1")
        yield Figure("An 86 MB log of a million groups", _resident_mb(terminal), "MB", under(150))


def figures():
    with tempfile.TemporaryDirectory() as home:
        for part in (_annotations, _workflows, _screens, _groups):
            yield from part(home)

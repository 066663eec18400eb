"""Logs over the network: a search of 300, and the cause of one of 100 MB."""

import tempfile
import time
from contextlib import contextmanager

import psutil

from tests.bench.figures import MB, Figure, under
from tests.bench.stage import ROUND_TRIP
from tests.support.scenes import pull_request, pytest_failures
from tests.support.server import serve
from tests.support.simulator import Simulator
from tests.support.terminal import CIWATCH, Terminal, environment

_LINE = b"2026-01-01T00:00:00.0000000Z \x1b[32mCompiling\x1b[0m module %06d of the project, with features\n"
_MEGABYTE = b"".join(_LINE % number for number in range(10**6 // len(_LINE % 0)))
_LINK_BYTES_A_SECOND = 50e6 / 8


@contextmanager
def _on_a_terminal(scene, bytes_per_second=None):
    with tempfile.TemporaryDirectory() as home, serve(Simulator(scene), ROUND_TRIP) as server:
        server.bytes_per_second = bytes_per_second
        with Terminal([CIWATCH, scene.target], environment(home, server), size=(120, 40)) as terminal:
            yield terminal


def _search():
    scene, _, run = pull_request()
    with_match = _MEGABYTE + b"warning: this is deprecated\n"
    for number in range(300):
        run.job(f"test ({number})", log=_MEGABYTE if number % 5 else with_match)
    with _on_a_terminal(scene) as terminal:
        terminal.until(lambda: "300 passed" in terminal.text)
        terminal.press("Sdeprecated\r")
        terminal.until(lambda: "costs 300 requests" in terminal.text)
        began = time.monotonic()
        terminal.press("\r")
        terminal.until(lambda: "warning: this" in terminal.text)
        yield Figure("300 logs of 1 MB: the first match", time.monotonic() - began, "s", under(1))
        terminal.until(lambda: "300 of 300" in terminal.text)
        yield Figure("300 logs of 1 MB: all searched", time.monotonic() - began, "s", under(20))
        memory = psutil.Process(terminal.process.pid).memory_info().rss / MB
        yield Figure("300 logs of 1 MB: resident memory", memory, "MB", under(120))


def _big_log():
    scene, _, run = pull_request()
    failure = (
        pytest_failures({"test_sum": "assert 1 == 2"}) + "##[error]Process completed with exit code 1.\n"
    )
    run.job("test", conclusion="failure", log=_MEGABYTE * 100 + failure.encode())
    with _on_a_terminal(scene, _LINK_BYTES_A_SECOND) as terminal:
        began = time.monotonic()
        terminal.until(lambda: "assert 1 == 2" in terminal.text)
        yield Figure("100 MB at 50 Mbit/s: from launch to the cause", time.monotonic() - began, "s", under(2))


def figures():
    yield from _search()
    yield from _big_log()

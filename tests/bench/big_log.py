"""Measures the viewer on large logs: python -m tests.bench.big_log. Each case runs in a fresh process."""

import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import psutil
from textual import events
from textual.app import App

from ciwatch.diagnose.excerpt import find_excerpt
from ciwatch.diagnose.rules import ANYWHERE, RULES
from ciwatch.logs.file import LogFile
from ciwatch.ui.log.view import LogView
from tests.bench.figures import Figure, at_most, table, under
from tests.bench.pattern_growth import MAX_GROWTH, runner_growth

STAMP = "2026-11-04T18:37:31.2728537Z "
CAUSE = "AssertionError: the total is 4, and should be 3"
CASES = {"10 MB": (100_000, False), "100 MB": (1_000_000, False), "a 1 MB line": (100_000, True)}
TARGETS = {"open s": 2, "rare search s": 1, "common search s": 1, "slowest key ms": 100, "memory MB": 150}
# A held key repeats at about this interval.
KEY_INTERVAL = 0.033


def write_log(path, lines, long_line=False):
    """One step of 100-byte coloured lines, with the cause far before its end."""
    with path.open("w", encoding="utf-8", newline="") as log:
        log.write(f"{STAMP}##[group]Run make check\n{STAMP}##[endgroup]\n")
        for number in range(lines):
            if number == lines // 3:
                padding = " \x1b[31mred\x1b[0m and plain" * 44_000 if long_line else ""
                log.write(f"{STAMP}FAIL: test_total (shop.CartTest)\n{STAMP}{CAUSE}{padding}\n")
            word = "".join(chr(ord("a") + int(digit)) for digit in f"{number:07}")
            log.write(
                f"{STAMP}\x1b[32mworker\x1b[0m handled request {word} for customer {number:07} in 12 ms.\n"
            )
        log.write(f"{STAMP}##[error]Process completed with exit code 1.\n")


class TimedView(LogView):
    """Notes how long each key took from when it was due to the paint that followed it."""

    def __init__(self):
        super().__init__()
        self.unpainted, self.waits = [], []
        self.painted = asyncio.Event()

    def on_key(self, event):
        self.action_move(0, 1)
        self.unpainted.append(event.time)

    def render_lines(self, crop):
        strips = super().render_lines(crop)
        self.waits += [time.perf_counter() - due for due in self.unpainted]
        self.unpainted.clear()
        self.painted.set()
        return strips


class Viewer(App):
    def compose(self):
        yield TimedView()


async def press_keys(app, memory):
    while True:
        due = time.perf_counter() + KEY_INTERVAL
        await asyncio.sleep(KEY_INTERVAL)
        key = events.Key("j", "j")
        key.time = due
        app.post_message(key)
        memory.append(psutil.Process().memory_info().rss)


async def timed_search(app, view, needle):
    started = time.perf_counter()
    view.search(needle)
    await app.workers.wait_for_complete()
    assert view.status.match_count
    return time.perf_counter() - started


async def measure(path):
    app, memory = Viewer(), []
    async with app.run_test(size=(160, 50)) as pilot:
        view = app.query_one(TimedView)
        await pilot.pause()
        keys = asyncio.create_task(press_keys(app, memory))
        started = time.perf_counter()
        with await asyncio.to_thread(LogFile, path) as log:
            excerpt = await asyncio.to_thread(find_excerpt, log)
            await view.load(log, line=excerpt.headline_number, highlight=excerpt.line_numbers)
            assert view.current_text().startswith(CAUSE)
            view.painted.clear()
            await view.painted.wait()
            result = {"open s": time.perf_counter() - started}
            view.action_wrap()
            result["rare search s"] = await timed_search(app, view, "The Total Is")
            result["common search s"] = await timed_search(app, view, "worker handled")
            keys.cancel()
    return result | {"slowest key ms": max(view.waits) * 1000, "memory MB": max(memory) / 1e6}


def rule_growth():
    """For each rule, by how much its worst time grows on a line ten times as long. Linear is 10."""
    starts = ["", "error: ", "FAIL ", "_ ", "Test ", "A.b", "1) ", "E   ", "at ", "Failed ", "go: ", "a.c:1"]
    units = ["a", " ", "a.", "/a", "1:", "_ ", "Error", "a > ", "a ", ".", "1", "A::", "-", "(", "A#test_"]
    for rule in (rule for rules in RULES.values() for rule in rules):
        pattern = re.compile(rule.pattern.removeprefix(ANYWHERE))
        find = pattern.search if rule.pattern.startswith(ANYWHERE) else pattern.match
        short, long = (
            max(
                min(timeit.repeat(partial(find, start + unit * (size // len(unit))), number=1, repeat=2))
                for start in starts
                for unit in units
            )
            for size in (200, 2000)
        )
        yield long / short, rule.pattern


def figures():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "job.log"
        for title, shape in CASES.items():
            write_log(path, *shape)
            command = [sys.executable, "-m", "tests.bench.big_log", str(path)]
            result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
            for name, limit in TARGETS.items():
                what, unit = name.rsplit(" ", 1)
                yield Figure(f"{title}: {what}", result[name], unit, at_most(limit))
    growth, _ = max(rule_growth())
    yield Figure("The worst rule on a line 10 times as long", growth, "x", under(MAX_GROWTH))
    growth, _, _ = max(runner_growth())
    yield Figure("The worst runner's pattern on a line 10 times as long", growth, "x", under(MAX_GROWTH))


def main():
    if len(sys.argv) > 1:
        print(json.dumps(asyncio.run(measure(Path(sys.argv[1])))))
        return 0
    measured = list(figures())
    print(table({"The log viewer": measured}))
    return 1 if any(figure.missed for figure in measured) else 0


if __name__ == "__main__":
    sys.exit(main())

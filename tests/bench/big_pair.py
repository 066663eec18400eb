"""Measures comparing two logs of 100 MB in which no two lines are alike: python -m tests.bench.big_pair."""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psutil

from ciwatch.diagnose.changes import changes_between
from ciwatch.diagnose.excerpt import find_excerpt
from ciwatch.diagnose.known import line_set_of
from ciwatch.logs.file import LogFile
from tests.bench.big_log import write_log
from tests.bench.figures import Figure, at_most, table


def compare(green_path, red_path):
    with LogFile(green_path) as green, LogFile(red_path) as red:
        return changes_between(green, red), find_excerpt(red, known=line_set_of(green))


def figures():
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        paths = [Path(folder) / name for name in ("green.log", "red.log")]
        for path in paths:
            write_log(path, 1_000_000)
        started, memory = time.perf_counter(), 0
        work = pool.submit(compare, *paths)
        while wait([work], timeout=0.02).not_done:
            memory = max(memory, psutil.Process().memory_info().rss)
        work.result()
        yield Figure("compare", time.perf_counter() - started, "s", at_most(10))
        yield Figure("memory", memory / 1e6, "MB", at_most(200))


def main():
    measured = list(figures())
    print(table({"Two logs of 100 MB": measured}))
    return 1 if any(figure.missed for figure in measured) else 0


if __name__ == "__main__":
    sys.exit(main())

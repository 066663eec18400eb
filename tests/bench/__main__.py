"""Measures ciwatch against its targets: python -m tests.bench [SECTION ...]. Exits 1 on a miss."""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import psutil

from tests.bench import (
    big_log,
    blame,
    download,
    extras,
    grid_speed,
    heavy,
    history,
    idle,
    inbox,
    keys,
    many_logs,
    side_by_side,
    soak,
)
from tests.bench.figures import table
from tests.bench.stage import GH, ROUND_TRIP, gh_environment

SECTIONS = {
    "side-by-side": ("300 live jobs, beside gh pr checks --watch", side_by_side),
    "keys": ("Keys and size", keys),
    "idle": ("Once everything has finished", idle),
    "soak": (f"{soak.HOURS} simulated hours with {soak.PUSHES} pushes", soak),
    "extras": ("Requests over the 30 simulated minutes of 300 jobs", extras),
    "heavy": ("Heavy loads", heavy),
    "blame": ("Blame for 40 jobs of 2,000 failed tests", blame),
    "inbox": ("The inbox", inbox),
    "history": ("A branch's history", history),
    "many-logs": ("Logs over the network", many_logs),
    "download": ("Download", download),
    "grid": ("Inferring and fitting grids, processor time", grid_speed),
    "log": ("The log viewer", big_log),
}


def _processor():
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()


def _gh_version():
    if not GH:
        return "gh is not on PATH, so its figures and the targets that depend on them are left out"
    with tempfile.TemporaryDirectory() as home:
        printed = subprocess.check_output([GH, "--version"], env=gh_environment(home), text=True)
    return f"gh {printed.split()[2]}"


def _conditions():
    packages = ", ".join(f"{name} {version(name)}" for name in ("ciwatch", "textual", "httpx"))
    return (
        f"{_processor()}, {os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GB, "
        f"{platform.system()} {platform.release()}; load {os.getloadavg()[0]:.1f} at the start.\n"
        f"Python {platform.python_version()}, {packages}; {_gh_version()}.\n"
        f"A simulated GitHub with a {ROUND_TRIP * 1000:.0f} ms round trip and no TLS; a 120x40 terminal."
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}")
    names = parser.parse_args().sections or list(SECTIONS)
    if unknown := [name for name in names if name not in SECTIONS]:
        parser.error(f"there is no section called {unknown[0]}; choose from {', '.join(SECTIONS)}")
    # The simulator's threads must not keep the one that times the terminal waiting.
    sys.setswitchinterval(0.0002)
    conditions, measured, broken = _conditions(), {}, []
    for name in names:
        heading, section = SECTIONS[name]
        began = time.monotonic()
        print(f"{name}...", end=" ", file=sys.stderr, flush=True)
        try:
            measured[heading] = list(section.figures())
        except Exception:
            # The other sections' minutes of measuring are still worth having.
            traceback.print_exc()
            broken.append(name)
        print(f"{time.monotonic() - began:.0f} s", file=sys.stderr)
    print(f"\n{table(measured)}\n\n{conditions}")
    if broken:
        print(f"NOT MEASURED, for the errors above: {', '.join(broken)}.")
    return 1 if broken or any(each.missed for figures in measured.values() for each in figures) else 0


if __name__ == "__main__":
    sys.exit(main())

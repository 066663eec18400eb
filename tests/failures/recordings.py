"""Turns what a test runner printed into the log that GitHub would keep of it."""

import re
from pathlib import Path
from urllib.parse import unquote

from ciwatch.failures.tests import find_tests
from ciwatch.logs.file import LogFile

RUNS = Path(__file__).parent / "runs"
STAMP = "2026-11-04T18:37:31.2728537Z "
EXIT = "##[error]Process completed with exit code 1."
_COMMAND = re.compile(r"^::(error|warning|notice|group|endgroup)(?: .*?)?::(.*)", re.MULTILINE)


def recorded(name):
    text = (RUNS / f"{name}.txt").read_text(encoding="utf-8")
    return _COMMAND.sub(lambda found: f"##[{found[1]}]{unquote(found[2])}", text)


def step(output, script="make test", end=EXIT):
    echo = ["##[group]Run make test", script, "shell: /usr/bin/bash -e {0}", "##[endgroup]"]
    return "\n".join([*echo, output.rstrip("\n"), end]) + "\n"


def found_in(folder, text, steps=(), newline="\n"):
    path = folder / "job.log"
    path.write_bytes("".join(STAMP + line + newline for line in text.split("\n")[:-1]).encode())
    with LogFile(path) as log:
        return find_tests(log, steps)

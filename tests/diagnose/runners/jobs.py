"""Turns what a runner printed into the log that GitHub would keep, and reads the tests of that."""

import re
from pathlib import Path
from urllib.parse import unquote

from ciwatch.diagnose.reproduce import command_for
from ciwatch.diagnose.tests import find_tests
from ciwatch.logs.file import LogFile

FOLDER = Path(__file__).parent
_FILES = {path.stem: path for name in ("recordings", "written") for path in (FOLDER / name).glob("*.txt")}
RECORDINGS = sorted(_FILES)
EXIT = "##[error]Process completed with exit code 1."
STAMP = "2026-11-04T18:37:31.2728537Z "
_COMMAND = re.compile(r"^ *::(error|warning|notice|group|endgroup)(?: .*?)?::(.*)", re.MULTILINE)


def recorded(name):
    text = _FILES[name].read_text(encoding="utf-8")
    return _COMMAND.sub(lambda found: f"##[{found[1]}]{unquote(found[2])}", text).rstrip("\n")


def step(output, script="make test", end=EXIT):
    echo = ["##[group]Run make test", script, "shell: /usr/bin/bash -e {0}", "##[endgroup]"]
    return "\n".join([*echo, output, end]) + "\n"


def found_in(folder, text, newline="\n"):
    path = folder / "job.log"
    path.write_bytes("".join(STAMP + line + newline for line in text.split("\n")[:-1]).encode())
    with LogFile(path) as log:
        return find_tests(log)


def table(found):
    """Return the tests in the form of the files in `expected`."""
    rows = [f"count {found.counted}" + (f", by the runner {found.runner_count}" if found.repeats else "")]
    for test in found.tests:
        place = ":".join(str(each) for each in (test.path, test.line) if each)
        rows.append(f"{test.outcome} | {test.name} | {place} | {test.message}".rstrip())
    if command := command_for(found.tests):
        rows.append(f"$ {command}")
    return rows


def expected():
    """Return each recording's table. A heading names all the recordings that share one."""
    tables = {}
    for path in (FOLDER / "expected").glob("*.txt"):
        for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
            heading, *rows = block.split("\n")
            tables.update(dict.fromkeys(heading.split()[1:], rows))
    return tables

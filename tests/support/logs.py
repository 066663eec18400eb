"""Builds job logs for tests."""

import re
from pathlib import Path
from urllib.parse import unquote

from ciwatch.diagnose.excerpt import find_excerpt
from ciwatch.logs.file import LogFile

FIXTURES = Path(__file__).parents[1] / "diagnose" / "fixtures"
EXIT = "##[error]Process completed with exit code 1."
_COMMAND = re.compile(r"^ *::(error|warning|notice|group|endgroup)(?: .*?)?::(.*)", re.MULTILINE)


def fixture(name):
    return (FIXTURES / f"{name}.txt").read_text(encoding="utf-8")


def as_the_runner_logs(output):
    """A tool's workflow commands, such as `::error::`, become the runner's markers."""
    return _COMMAND.sub(lambda found: f"##[{found[1]}]{unquote(found[2])}", output)


def stamped(*lines, second=0):
    return "".join(f"2026-11-04T18:37:{second:02}.2728537Z {line}\n" for line in lines)


def step(script, *output, second=0):
    echo = (f"\x1b[36;1m{line}\x1b[0m" for line in script.split("\n"))
    title = f"##[group]Run {script.splitlines()[0]}"
    return stamped(title, *echo, "shell: /usr/bin/bash -e {0}", "##[endgroup]", *output, second=second)


def job_log(output, ending=EXIT):
    """A failed job, with alarming text in each place where it means nothing."""
    return (
        stamped("Current runner version: '2.330.0'", "Complete job name: test")
        + step("./prepare", "error: the cache is cold, carrying on")
        + step('./check || echo "error: never printed"', *output.splitlines(), ending)
        + stamped("Post job cleanup.", "fatal: not a git repository", "Cleaning up orphan processes")
    )


def open_log(folder, content):
    path = folder / f"{len(list(folder.iterdir()))}.log"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return LogFile(path)


def excerpt_of(folder, content, steps=(), scorer=None):
    with open_log(folder, content) as log:
        return find_excerpt(log, steps, scorer)

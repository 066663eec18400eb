"""Builds the shell command that runs some failed tests. It is only ever shown or copied, never run."""

import re
import shlex
from collections.abc import Iterable, Sequence

from ciwatch.diagnose.runners.selecting import grouped
from ciwatch.diagnose.runners.table import RUNNERS
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.text import clean
from ciwatch.model.values import replace

# Terminals take 4,096 bytes on one line, and Windows 8,191 characters in one command.
MAX_COMMAND_CHARACTERS = 4000


def command_for(tests: Sequence[FailedTest], *, only_ascii: bool = False) -> str | None:
    """Return a command that runs these tests, or None if their runner is not known.

    If that is too long, it runs the tests' files or packages, and failing that every test.
    """
    known = [_cleaned(test) for test in tests if test.runner in RUNNERS]
    groups = [(RUNNERS[name], group) for name, group in grouped(known, lambda test: test.runner).items()]
    share = MAX_COMMAND_CHARACTERS // max(len(groups), 1) - len("; ")
    commands = []
    for runner, group in groups:
        choices = (runner.command(group), runner.broad_command(group), runner.broad_command([]))
        lines = (_line(each, only_ascii) for each in choices)
        commands.append(next((line for line in lines if 0 < len(line) <= share), ""))
    return "; ".join(filter(None, commands)) or None


def _cleaned(test: FailedTest) -> FailedTest:
    """Return the test without control characters, which act on a terminal even between quotes."""
    if all(text.isprintable() for text in (test.name, test.path or "", *test.selector)):
        return test
    path = test.path and clean(test.path)
    return replace(test, name=clean(test.name), path=path, selector=tuple(map(clean, test.selector)))


def _line(commands: Iterable[list[str]], only_ascii: bool) -> str:
    line = "; ".join(dict.fromkeys(map(shlex.join, commands)))
    # Output breaks up "##[" for the Actions runner, which would change the name. A shell drops the quotes.
    line = line.replace("##[", "##''[")
    return re.sub(r"[^\x00-\x7f]+", _spelled_in_ascii, line) if only_ascii else line


def _spelled_in_ascii(match: re.Match[str]) -> str:
    """Have the shell print characters that stand inside single quotes, where shlex puts all but ASCII.

    Look-alikes would select another test, and a straightened curly quote would end the quoting.
    """
    octal = "".join(f"\\{byte:03o}" for byte in match[0].encode())
    return f"""'"$(printf '{octal}')"'"""

"""Tells from a step's script and its messages whether it runs its tests again because they failed.

The runner's output cannot tell: a second try looks just like the same suite on another database.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

_TEST_COMMAND = re.compile(
    r"(?<![\w./-])(?:pytest|unittest|jest|vitest|mocha|(?:go|cargo|manage\.py) test"
    r"|(?:npm|yarn|pnpm)(?: run)? test[\w:-]{0,40})(?![\w./-])"
)
_SEPARATOR = re.compile(r"(\|\||&&|[;\n])")
_OPENING = re.compile(r"(?:(?:do|then|if|until|!) |[({ ])*")
_NO_COMMAND = re.compile(r"#|(?:echo|printf|shell:) |.{0,200} (?:install|add) ")
_LOOP = re.compile(r"(?:for|while|until) ")
_COUNTING_LOOP = re.compile(r"for \w+ in (?:1(?: \d)+$|\{1\.\.\d+\}$|\$\(seq )|(?:while|until) (?!read|IFS)")
# What may stand between two tries without changing what is tested.
_IDLE = re.compile(
    r"$|\|\||&&|;|#|(?:echo|printf|sleep|break|continue|exit|true|for|while|do|then|else|fi|\[+)(?: |$)"
    r"|\w+=\$\(\(|\w+\+\+$"
)
_LAST_FAILED = ("--lf", "--last-failed")
_LEAVES_LOOP = ("break", "exit 0")
_MAX_SCRIPT_CHARACTERS = 20_000

_WORD = re.compile(r"[^\W\d_]+")
_RETRY_WORDS = frozenset({"retry", "retrying", "trying", "attempt"})
# A script may also run tests again that passed, so these announce a retry only beside "failed".
_REPEAT_WORDS = frozenset({"rerun", "rerunning", "again"})
_TEST_WORDS = frozenset({"test", "tests", "suite", "pytest", "jest", "vitest", "mocha"})
# A notice has no other words, so "Retrying with SQLite" and "Retrying the request" are none.
_FILLER = (
    "a after and but code exit failed failure failures first flaky in more of on once one only run running s"
    " second seconds some starting the them third time waiting warning will with"
)
_NOTICE_WORDS = _RETRY_WORDS | _REPEAT_WORDS | _TEST_WORDS | frozenset(_FILLER.split())
# The action nick-fields/retry prints this between two runs of its command.
_ACTION_NOTICE = re.compile(r"Attempt \d+ failed\. Reason: Child_process exited with error code \d+$")


class Script(NamedTuple):
    """What a step's script shows of how it runs tests.

    One that `varies` may run one suite in several configurations. `tries` is how often at most it runs its
    only test command until that passes: 1 if it shows no retry, and None in a loop.
    """

    varies: bool
    has_one_command: bool
    tries: int | None


def read_script(lines: Sequence[str]) -> Script:
    """Return what these lines of a shell script say about retries."""
    text = "\n".join(lines).replace("\\\n", " ")
    if len(text) > _MAX_SCRIPT_CHARACTERS:
        return Script(varies=True, has_one_command=False, tries=1)
    pieces = [" ".join(piece.split()) for piece in _SEPARATOR.split(text)]
    loops = [piece for each in pieces if _LOOP.match(piece := each.removeprefix("do "))]
    commands = {index: command for index, piece in enumerate(pieces) if (command := _test_command(piece))}
    distinct = set(commands.values())
    has_options = len(set(map(_without_paths, distinct))) > 1
    between = pieces[: max(commands, default=0)][min(commands, default=0) :]
    repeated = pieces[_start_of_loop(pieces) :] if loops else between
    changes_something = not all(
        _IDLE.match(_bare(piece)) or _test_command(piece) for piece in _up_to_done(repeated)
    )
    varies = has_options or changes_something or len(loops) > 1 or not all(map(_COUNTING_LOOP.match, loops))
    varies = varies or bool(loops and any("$" in command for command in distinct))
    if varies or len(distinct) != 1:
        return Script(varies, has_one_command=False, tries=1)
    return Script(varies=False, has_one_command=True, tries=_tries(pieces, list(commands), bool(loops)))


def _start_of_loop(pieces: list[str]) -> int:
    return next(index for index, piece in enumerate(pieces) if _LOOP.match(piece.removeprefix("do ")))


def _up_to_done(pieces: list[str]) -> list[str]:
    return pieces[: pieces.index("done")] if "done" in pieces else pieces


def _bare(piece: str) -> str:
    """Return a piece of a script without the keywords and brackets around its command."""
    opening = _OPENING.match(piece)
    return piece[opening.end() if opening else 0 :].rstrip(")} ")


def _test_command(piece: str) -> str:
    """Return the command that runs tests in a piece of a script, without the option to run only failures."""
    command = _bare(piece)
    if _NO_COMMAND.match(command) or not _TEST_COMMAND.search(command):
        return ""
    return " ".join(word for word in command.split() if word not in _LAST_FAILED)


def _without_paths(command: str) -> str:
    program = _TEST_COMMAND.search(command)
    end = program.end() if program else 0
    words = command[end:].split()
    # After an option, a path may be its value, such as a configuration.
    kept = (
        word
        for before, word in zip(["", *words], words, strict=False)
        if "/" not in word or "=" in word or before.startswith("-")
    )
    return " ".join([command[:end], *kept])


def _tries(pieces: list[str], indexes: list[int], has_loop: bool) -> int | None:
    """Return how often the command at these indexes is tried. Commands and separators alternate."""
    first = indexes[0]
    if not has_loop:
        is_chain = all(pieces[index - 1] == "||" and index - 2 in indexes for index in indexes[1:])
        return len(indexes) if is_chain else 1
    is_condition = pieces[first].startswith("until ")
    separator, following = [*pieces[first + 1 : first + 3], "", ""][:2]
    ends_loop = separator == "&&" and following in _LEAVES_LOOP
    return None if len(indexes) == 1 and "$" not in pieces[first] and (is_condition or ends_loop) else 1


def is_notice(text: str, script: Script) -> bool:
    """Return whether a line announces that the tests are run again.

    A bare "Retrying" may be about a download or a database, unless the script has only one test command.
    """
    if _ACTION_NOTICE.match(text):
        return True
    words = set(_WORD.findall(text.lower().replace("re-", "re")))
    tells_of_retry = words & _RETRY_WORDS or ("failed" in words and words & _REPEAT_WORDS)
    if not tells_of_retry or not words <= _NOTICE_WORDS:
        return False
    return script.has_one_command or not words.isdisjoint(_TEST_WORDS)

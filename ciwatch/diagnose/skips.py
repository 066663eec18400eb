"""Finds the tests that a green job did not run, since its pass says nothing of those."""

import re

from ciwatch.logs.file import LogFile
from ciwatch.logs.scanning import yield_or_cancel

_MOST_WORDS = 20_000
_SKIP = re.compile(rb"SKIP|XFAIL|\.\.\. (?:skipped|ignored)")
# Only a name as code spells it is taken, since a sentence's last word could be that of any test.
_TEST_NAME = re.compile(rb"\b(?:\w+_\w+|[a-z]*[A-Z][a-z]\w*)")
_NO_TESTS = re.compile(rb"[Nn]o (?:tests? (?:files )?(?:ran|found|to run|were)|tasks were executed)")
_SOME_TESTS = re.compile(
    rb"[1-9]\d* (?:passed|passing|examples|runs|tests)|Tests run: [1-9]|Passed: +[1-9]|Z ok\s"
)


def words_of_skips(log: LogFile) -> frozenset[str]:
    """Return the names on the lines that say that a test was skipped."""
    words: set[bytes] = set()
    for _, block in log.blocks():
        if len(words) < _MOST_WORDS and _SKIP.search(block):
            lines = filter(_SKIP.search, block.split(b"\n"))
            words.update(word for line in lines for word in _TEST_NAME.findall(line[:1000]))
        yield_or_cancel()
    return frozenset(word.decode() for word in words)


def has_run_no_tests(log: LogFile) -> bool:
    """Return whether a runner says that it found no tests, and none says that it ran some."""
    if not any(_NO_TESTS.search(block) for _, block in log.blocks()):
        return False
    return not any(_SOME_TESTS.search(block) for _, block in log.blocks())

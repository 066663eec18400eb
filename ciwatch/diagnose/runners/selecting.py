"""Turns untrusted names into arguments that select those tests and nothing else."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from ciwatch.model.failed_tests import FailedTest, Outcome

K = TypeVar("K")

# Bazel names another repository as `@name//`.
_OPTION = re.compile(r"-|@(?!.*//)")
_SPECIAL = re.compile(r"[\\^$.|?*+()\[\]{}]")


def literal(name: str) -> str:
    """Escape a name for any regex dialect. `re.escape` escapes more, which some dialects refuse."""
    return _SPECIAL.sub(r"\\\g<0>", name)


def any_of(patterns: Iterable[str]) -> str:
    """Return an expression for any of these. Its brackets also keep a leading dash from making an option."""
    return f"({'|'.join(dict.fromkeys(patterns))})"


def exactly(names: Iterable[str]) -> str:
    """Return an expression that matches these whole names and nothing else."""
    return f"^{any_of(map(literal, names))}$"


def paths(names: Iterable[str]) -> list[str]:
    """Return each path once, with `./` before any that would be taken for an option or a file of options."""
    return [
        f"./{name}" if name.startswith(("-", "@", "+")) else name for name in dict.fromkeys(names) if name
    ]


def words(names: Iterable[str]) -> list[str]:
    """Return each name once, without those that look like options, as no module, package or target does."""
    return [name for name in dict.fromkeys(names) if name and not _OPTION.match(name)]


def part(test: FailedTest, index: int, default: str = "") -> str:
    """Return one part of a test's selector, or `default`, since a test from a report may lack it."""
    return test.selector[index] if index < len(test.selector) else default


def grouped(tests: Sequence[FailedTest], key: Callable[[FailedTest], K]) -> dict[K, list[FailedTest]]:
    """Group tests by a key, keeping their order."""
    groups: dict[K, list[FailedTest]] = {}
    for test in tests:
        groups.setdefault(key(test), []).append(test)
    return groups


def all_loaded(tests: Sequence[FailedTest]) -> bool:
    """Return whether all these are tests that ran, and none a file or package that did not load."""
    return all(test.outcome is not Outcome.NOT_LOADED for test in tests)

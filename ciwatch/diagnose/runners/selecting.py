"""Turns untrusted names into arguments that select those tests and nothing else."""

import re
from collections.abc import Callable, Iterable, Sequence

from ciwatch.model.failed_tests import FailedTest, Outcome

# Bazel names another repository as `@name//`.
_OPTION = re.compile(r"-|@(?!.*//)")
_SPECIAL = re.compile(r"[\\^$.|?*+()\[\]{}]")


def literal(name: str) -> str:
    """Unlike `re.escape`, escapes only what is special in every dialect: some refuse other escapes."""
    return _SPECIAL.sub(r"\\\g<0>", name)


def any_of(patterns: Iterable[str]) -> str:
    """One of these expressions. The brackets also keep a leading dash from making an option."""
    return f"({'|'.join(dict.fromkeys(patterns))})"


def exactly(names: Iterable[str]) -> str:
    return f"^{any_of(map(literal, names))}$"


def paths(names: Iterable[str]) -> list[str]:
    """Each once, and none that a runner would take for an option or a file of options."""
    return [
        f"./{name}" if name.startswith(("-", "@", "+")) else name for name in dict.fromkeys(names) if name
    ]


def words(names: Iterable[str]) -> list[str]:
    """Each once. No module, package or target looks like an option or a file of them, so those go."""
    return [name for name in dict.fromkeys(names) if name and not _OPTION.match(name)]


def part(test: FailedTest, index: int, default: str = "") -> str:
    """A part of the selector, which a test from a report may lack."""
    return test.selector[index] if index < len(test.selector) else default


def grouped(tests: Sequence[FailedTest], key: Callable[[FailedTest], str]) -> dict[str, list[FailedTest]]:
    groups: dict[str, list[FailedTest]] = {}
    for test in tests:
        groups.setdefault(key(test), []).append(test)
    return groups


def all_loaded(tests: Sequence[FailedTest]) -> bool:
    return all(test.outcome is not Outcome.NOT_LOADED for test in tests)

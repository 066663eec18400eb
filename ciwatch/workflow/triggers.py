"""Applies a workflow's `on:` to a pull request, and finds what keeps an event from starting it."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto

from ciwatch.model.values import Value

FILTERS = ("types", "branches", "branches-ignore", "tags", "tags-ignore", "paths", "paths-ignore")
_SKIP_MARKER = re.compile(r"\[(?:skip ci|ci skip|no ci|skip actions|actions skip)\]")
_SKIP_TRAILER = re.compile(r"\n\n\n(?:.+\n)*(skip-checks: ?true)\s*\Z")
# One item of a pattern, and then its quantifier.
_ITEM = re.compile(r"(\*\*/|\*\*|\*)|(\[[A-Za-z0-9-]+\]|\\.|[^\[\]\\?+{}])([?+]?)")
_LONGEST_PATTERN = 200
# A file has at most so many patterns read of one filter, so a list of that length may not be all.
_MOST_PATTERNS = 256


class Trigger(Value):
    """One event under `on:`, with its filters by their names."""

    event: str
    filters: Mapping[str, tuple[str, ...]]


class Change(Value):
    """What GitHub tests a trigger's filters against."""

    base_branch: str
    branch: str
    is_from_fork: bool
    head_message: str
    # None where they are not all known.
    paths: tuple[str, ...] | None


class Exclusion(Enum):
    """What keeps an event from starting a workflow."""

    FORK = auto()
    ONLY_TAGS = auto()
    TYPES = auto()
    BRANCH_FILTER = auto()
    SKIP_MARKER = auto()
    PATH_FILTER = auto()


class Excluded(Value):
    """An exclusion, with the filter's name and patterns, and the branch or marker that it is about."""

    kind: Exclusion
    event: str
    filter: str = ""
    patterns: tuple[str, ...] = ()
    text: str = ""


def why_excluded(trigger: Trigger, change: Change) -> Excluded | None:
    """Return what keeps the event from starting the workflow for this change, or None if it may start."""
    event, filters = trigger.event, trigger.filters
    if event not in ("push", "pull_request", "pull_request_target"):
        return None
    if event == "push" and change.is_from_fork:
        return Excluded(Exclusion.FORK, event)
    if filters.keys() & {"tags", "tags-ignore"} and not filters.keys() & {"branches", "branches-ignore"}:
        return Excluded(Exclusion.ONLY_TAGS, event) if event == "push" else None
    branch = change.branch if event == "push" else change.base_branch
    if name := _filter_that_excludes(filters, "branches", [branch]):
        return Excluded(Exclusion.BRANCH_FILTER, event, name, filters[name], branch)
    marker = _SKIP_MARKER.search(change.head_message) or _SKIP_TRAILER.search(change.head_message)
    if marker and event != "pull_request_target":
        return Excluded(Exclusion.SKIP_MARKER, event, text=marker[marker.lastindex or 0])
    if change.paths is not None and (name := _filter_that_excludes(filters, "paths", change.paths)):
        return Excluded(Exclusion.PATH_FILTER, event, name, filters[name])
    if filters.get("types") and "synchronize" not in filters["types"]:
        return Excluded(Exclusion.TYPES, event, "types", filters["types"])
    return None


def _filter_that_excludes(filters: Mapping[str, tuple[str, ...]], kind: str, names: Sequence[str]) -> str:
    """Return the name of the filter of this kind that surely lets none of the names through, or nothing."""
    wanted, ignored = filters.get(kind, ()), filters.get(f"{kind}-ignore", ())
    if _are_understood(wanted) and not any(True in _readings(wanted, name) for name in names):
        return kind
    # GitHub does not document a negation in a list of what to ignore.
    is_plain = not any(each.startswith("!") for each in ignored)
    if is_plain and _are_understood(ignored) and all(_readings(ignored, name) == {True} for name in names):
        return f"{kind}-ignore"
    return ""


def _are_understood(patterns: Sequence[str]) -> bool:
    return 0 < len(patterns) < _MOST_PATTERNS and all(
        len(each) <= _LONGEST_PATTERN and not _ITEM.sub("", each) for each in patterns
    )


def _readings(patterns: Sequence[str], name: str) -> set[bool]:
    """Return whether the patterns select the name, with case and without. GitHub does not say which holds."""
    folded = [each.lower() for each in patterns]
    return {_selects(patterns, name), _selects(folded, name.lower())}


def _selects(patterns: Sequence[str], name: str) -> bool:
    last = next((each for each in reversed(patterns) if matches(each.removeprefix("!"), name)), "!")
    return not last.startswith("!")


def matches(pattern: str, name: str) -> bool:
    """Return whether one of GitHub's filter patterns matches the whole name.

    It follows every position that the pattern can have reached. A regular expression could be made to
    backtrack for ever by whoever writes the file.
    """
    reached = {0}
    for wildcard, character, quantifier in _ITEM.findall(pattern):
        if wildcard:
            reached = _after_wildcard(wildcard, name, reached)
        else:
            reached = _after_character(character, quantifier, name, reached)
        if not reached:
            return False
    return len(name) in reached


def _after_wildcard(wildcard: str, name: str, reached: set[int]) -> set[int]:
    after = set(reached)
    for at in range(min(reached), len(name)):
        is_slash = name[at] == "/"
        if {"**": True, "**/": is_slash, "*": at in after and not is_slash}[wildcard]:
            after.add(at + 1)
    return after


def _after_character(item: str, quantifier: str, name: str, reached: set[int]) -> set[int]:
    after: set[int] = set()
    for at in range(min(reached), len(name) if quantifier == "+" else min(max(reached) + 1, len(name))):
        if (at in reached or (quantifier == "+" and at in after)) and _accepts(item, name[at]):
            after.add(at + 1)
    return after | reached if quantifier == "?" else after


def _accepts(item: str, character: str) -> bool:
    if not item.startswith("["):
        return character == item[-1]
    ranges = re.findall(r"(.)(?:-(.))?", item[1:-1])
    return any(first <= character <= (last or first) for first, last in ranges)

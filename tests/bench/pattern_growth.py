"""Measures how patterns slow down on longer lines: python -m tests.bench.pattern_growth lists the worst."""

import importlib
import inspect
import pkgutil
import re
import sys
import time
from re import _parser

from ciwatch.diagnose import runners
from ciwatch.diagnose.runners.table import RUNNERS
from ciwatch.diagnose.runners.triggers import joined, without_keywords

# Between linear, 10, and quadratic, 100.
MAX_GROWTH = 30
_SHORT, _LONG = 400, 4000
# A pattern that is this quick on the long line is not timed again, since its growth would be noise.
_NEGLIGIBLE_SECONDS = 0.001
_HOPELESS_SECONDS = 0.5
_UNITS = (" ", "a", "1", "a ", "a.", "A.", "/a", "1:", "_ ", "-", "=", "(", "[", "a > ", "a::", "1 a, ")
_SAMPLE_CHARACTERS = "a1 A.-_"
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


def runner_patterns():
    """Return each compiled pattern of the runners' modules, by where it is and whether it is searched for."""
    found = {}
    for info in pkgutil.walk_packages(runners.__path__, f"{runners.__name__}."):
        module = importlib.import_module(info.name)
        source = inspect.getsource(module)
        for name, value in vars(module).items():
            # `place_in` searches for the pattern that it is given.
            searches = rf"\b{name}\.(?:search|subn?|findall|finditer|split)\b|place_in\(.*\b{name}\b"
            for pattern in _patterns_in(value, set()):
                if re.search(searches, source):
                    found[pattern] = f"{info.name.rpartition('.')[2]}.{name}", True
                found.setdefault(pattern, (f"{info.name.rpartition('.')[2]}.{name}", False))
    triggers = [trigger for runner in RUNNERS.values() for trigger in runner.triggers]
    return found | dict.fromkeys(joined(triggers) + without_keywords(triggers), ("triggers", True))


def _patterns_in(value, seen):
    """Yield the patterns in a value, however deep in collections, ciwatch's objects or bound methods."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, re.Pattern):
        yield value
    elif isinstance(getattr(value, "__self__", None), re.Pattern):
        yield value.__self__
    else:
        for member in _members(value):
            yield from _patterns_in(member, seen)


def _members(value):
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, tuple | list | set | frozenset):
        return value
    if type(value).__module__.startswith("ciwatch."):
        names = getattr(value, "__struct_fields__", None) or getattr(value, "__dict__", ())
        return [getattr(value, name) for name in names]
    return ()


def _walk(items, prefix, stops):
    """Return `prefix` and a text that matches these parsed items, noting in `stops` where each loop starts.

    A slow line must get as far as the loop that is slow, so its start comes from the pattern itself.
    """
    for operator, argument in items:
        kind = str(operator)
        if kind == "LITERAL":
            prefix += chr(argument)
        elif kind in ("IN", "ANY", "NOT_LITERAL"):
            prefix += _member(argument) if kind == "IN" else "a"
        elif kind in ("SUBPATTERN", "ATOMIC_GROUP"):
            prefix = _walk(argument[-1] if kind == "SUBPATTERN" else argument, prefix, stops)
        elif kind == "BRANCH":
            texts = [_walk(branch, prefix, stops) for branch in argument[1]]
            prefix = texts[0]
        elif kind.endswith("_REPEAT"):
            least, most, body = argument
            once = _walk(body, prefix, stops)[len(prefix) :]
            if most > 1:
                stops.append((prefix, once))
            prefix += once * least
    return prefix


def _member(items):
    """Return a character of a parsed character class."""
    kind, argument = str(items[0][0]), items[0][1]
    if kind == "NEGATE":
        return next((each for each in _SAMPLE_CHARACTERS if not _is_listed(each, items[1:])), "~")
    if kind == "CATEGORY":
        return next((each for each in _SAMPLE_CHARACTERS if _is_listed(each, items[:1])), "~")
    return chr(argument[0] if kind == "RANGE" else argument)


def _is_listed(character, items):
    for operator, argument in items:
        if str(operator) == "CATEGORY":
            is_in = bool(re.match(_CATEGORIES[str(argument).rpartition("_")[2]], character))
            if is_in != ("_NOT_" in str(argument)):
                return True
        elif ord(character) in (
            range(argument[0], argument[1] + 1) if str(operator) == "RANGE" else [argument]
        ):
            return True
    return False


def hard_lines(pattern):
    """Return pairs of a line's start and a unit to repeat, which lead into each of the pattern's loops."""
    stops = [("", "")]
    whole = _walk(_parser.parse(pattern.pattern, pattern.flags), "", stops)
    starts = [start for start, _ in stops]
    lines = set()
    for start, once in stops:
        # What stands between this loop and a later one, repeated, gives each of its turns a way on.
        onward = [text[len(start) :] for text in (*starts, whole[:-1]) if text.startswith(start)]
        lines.update((start, unit) for unit in (*_UNITS, once, *onward) if unit)
    return sorted(lines)


def _seconds(find, line, size, repeats=1):
    start, unit = line
    # The last character keeps a pattern that must reach the end from matching.
    text = start + unit * (size // len(unit)) + "\0"
    subject = text.encode() if isinstance(find.__self__.pattern, bytes) else text
    times = []
    for _ in range(repeats):
        started = time.thread_time()
        find(subject)
        times.append(time.thread_time() - started)
    return min(times)


def growth(pattern, is_searched):
    """Return by how much the pattern's time grows at worst on a line ten times as long, and that line."""
    find = pattern.search if is_searched else pattern.match
    worst = 1, ("", "")
    for line in hard_lines(pattern):
        short = _seconds(find, line, _SHORT)
        # A cubic pattern would take minutes on the long line.
        if short * 100 > _HOPELESS_SECONDS:
            return short / _seconds(find, line, _SHORT // 10, 3), line
        if _seconds(find, line, _LONG) > _NEGLIGIBLE_SECONDS:
            worst = max(worst, (_seconds(find, line, _LONG, 3) / _seconds(find, line, _SHORT, 3), line))
    return worst


def runner_growth():
    """Yield the growth of each of the runners' patterns, with its name and its worst line."""
    for pattern, (name, is_searched) in runner_patterns().items():
        factor, line = growth(pattern, is_searched)
        yield factor, name, line


def main():
    slow = sorted((each for each in runner_growth() if each[0] >= MAX_GROWTH), reverse=True)
    for factor, name, (start, unit) in slow:
        print(f"{factor:6.0f}x  {name}  on {start!r} + {unit!r} * n")
    print(f"{len(slow)} of {len(runner_patterns())} patterns grow {MAX_GROWTH} times or more.")
    return 1 if slow else 0


if __name__ == "__main__":
    sys.exit(main())

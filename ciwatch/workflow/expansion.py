"""Expands a job's literal matrix into the jobs that GitHub will list, by GitHub's rules."""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from math import prod

from ciwatch.model.text import clean
from ciwatch.workflow.definitions import Variant
from ciwatch.workflow.expressions import (
    LONGEST_TEXT,
    Expression,
    UndecidedError,
    Value,
    are_equal,
    as_text,
    member,
    parse_expression,
)

Combination = dict[str, Value]

_MOST_JOBS = 256  # GitHub's own limit for one matrix
_MOST_BEFORE_EXCLUDING = 4096
_STEPS_PER_JOB = 15
_MOST_DEPTH = 6
_MOST_VALUES = 30
_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}")
_REFERENCE = re.compile(r"\bmatrix(?:\.([\w.-]+)|\['([^']*)'\])", re.IGNORECASE)


class Budget:
    """The steps that one file may take in all, since a few lines can ask for billions."""

    def __init__(self, steps: int = 150_000) -> None:
        self._left = steps

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise UndecidedError


def expand(key: str, name: str, matrix: Value, budget: Budget) -> tuple[Variant, ...]:
    """The jobs of one definition, or none where the file does not tell. `name` may be empty."""
    try:
        combinations = [({}, {})] if matrix is None else _combinations(matrix, budget)
        budget.spend(_STEPS_PER_JOB * len(combinations))
        if "${{" not in name:
            return tuple(_by_default(name or key, shown, budget) for shown, _ in combinations)
        template = _Template(name)
        return tuple(
            template.fill(shown | added, budget) or _by_default(key, shown, budget)
            for shown, added in combinations
        )
    except UndecidedError:
        return ()


def _combinations(matrix: Value, budget: Budget) -> list[tuple[Combination, Combination]]:
    """For each job, the values that its default name shows and those that `include` added."""
    if not isinstance(matrix, dict):
        raise UndecidedError
    axes = {key: values for key, values in matrix.items() if key not in ("include", "exclude")}
    if len(axes) > _MOST_VALUES or not all(isinstance(values, list) for values in axes.values()):
        raise UndecidedError
    count = prod(map(len, axes.values()))
    if count > _MOST_BEFORE_EXCLUDING:
        raise UndecidedError
    budget.spend(count)
    crossed = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())] if axes else []
    for entry in _entries(matrix.get("exclude")):
        crossed = [own for own in crossed if not _matches(own, entry, budget)]
    original: list[tuple[Combination, Combination]] = [(own, {}) for own in crossed]
    created: list[tuple[Combination, Combination]] = []
    for entry in _entries(matrix.get("include")):
        condition = {key: value for key, value in entry.items() if key in axes}
        extended = [added for own, added in original if _matches(own, condition, budget)]
        for added in extended:
            added.update((key, value) for key, value in entry.items() if key not in axes)
        if not extended:
            # The job's name has the values of the matrix's own keys first.
            created.append((condition | entry, {}))
    if len(original) + len(created) > _MOST_JOBS:
        raise UndecidedError
    return original + created


def _entries(value: Value) -> list[Combination]:
    if value is None:
        return []
    if not isinstance(value, list) or len(value) > _MOST_JOBS:
        raise UndecidedError
    if not all(isinstance(entry, dict) and len(entry) <= _MOST_VALUES for entry in value):
        raise UndecidedError
    return value


def _matches(value: Value, wanted: Value, budget: Budget, depth: int = 0) -> bool:
    """An entry need only name part of an object."""
    budget.spend(1)
    if depth > _MOST_DEPTH:
        raise UndecidedError
    if isinstance(wanted, dict):
        return all(_matches(member(value, key), own, budget, depth + 1) for key, own in wanted.items())
    if isinstance(wanted, list):
        return (
            isinstance(value, list)
            and len(value) >= len(wanted)
            and all(_matches(one, own, budget, depth + 1) for one, own in zip(value, wanted, strict=False))
        )
    return are_equal(value, wanted)


def _leaves(value: Value, path: str, budget: Budget, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Each scalar that is not empty, under the keys that lead to it."""
    budget.spend(2)
    if depth > _MOST_DEPTH or len(path) > LONGEST_TEXT:
        raise UndecidedError
    if isinstance(value, dict):
        for key, own in value.items():
            yield from _leaves(own, f"{path}.{key}" if path else key, budget, depth + 1)
    elif isinstance(value, list):
        for own in value:
            yield from _leaves(own, path, budget, depth + 1)
    elif text := as_text(value):
        budget.spend((len(text) + len(path)) // 20)
        yield clean(path), clean(text)


def _by_default(base: str, shown: Combination, budget: Budget) -> Variant:
    leaves = list(_leaves(shown, "", budget))
    if len(leaves) > _MOST_VALUES:
        raise UndecidedError
    values: dict[str, str] = {}
    for path, text in leaves:
        values[path] = f"{values[path]} {text}" if path in values else text
    name = f"{base} ({', '.join(text for _, text in leaves)})" if leaves else base
    return Variant((name,), tuple(values.items()))


class _Template:
    """A `name:` with expressions. Each one that reads the matrix is an axis."""

    def __init__(self, name: str) -> None:
        pieces = _EXPRESSION.split(name)
        self._size = len(name)
        self._literals = pieces[::2]
        self._expressions = [parse_expression(source) for source in pieces[1::2]]
        self._axes: dict[str, Expression] = {}
        for source, expression in zip(pieces[1::2], self._expressions, strict=True):
            paths = list(dict.fromkeys(dotted or quoted for dotted, quoted in _REFERENCE.findall(source)))
            if len(paths) > 1 and source.lstrip().startswith("format("):
                self._axes |= {path: parse_expression(f"matrix.{path}") for path in paths}
            elif paths:
                self._axes.setdefault(paths[0], expression)

    def fill(self, matrix: Combination, budget: Budget) -> Variant | None:
        """None for a name that comes to nothing, which GitHub replaces with the default."""
        budget.spend(1 + self._size // 8)
        pieces = [self._literals[0]]
        for expression, literal in zip(self._expressions, self._literals[1:], strict=True):
            text = _evaluated(expression, matrix)
            if text is None:
                pieces.append(literal)
            else:
                budget.spend(len(text) // 20)
                pieces[-1] += text + literal
        pieces[0] = pieces[0].lstrip()
        pieces[-1] = pieces[-1].rstrip()
        if pieces == [""]:
            return None
        values = ((key, _evaluated(expression, matrix)) for key, expression in self._axes.items())
        return Variant(tuple(pieces), tuple((key, text.strip()) for key, text in values if text))


def _evaluated(expression: Expression, matrix: Mapping[str, Value]) -> str | None:
    try:
        return clean(as_text(expression(matrix)))
    except UndecidedError:
        return None

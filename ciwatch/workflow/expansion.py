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

_MAX_JOBS = 256  # GitHub's own limit for one matrix
_MAX_BEFORE_EXCLUDING = 4096
_STEPS_PER_JOB = 15  # of the budget
_MAX_DEPTH = 6
_MAX_VALUES = 30
_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}")
_REFERENCE = re.compile(r"\bmatrix(?:\.([\w.-]+)|\['([^']*)'\])", re.IGNORECASE)


class Budget:
    """The number of steps that expanding one file may take, since a few lines can ask for billions."""

    def __init__(self, steps: int = 150_000) -> None:
        self._left = steps

    def spend(self, steps: int) -> None:
        """Take steps from the budget, and raise `UndecidedError` once it is spent."""
        self._left -= steps
        if self._left < 0:
            raise UndecidedError


def expand(key: str, name: str, matrix: Value, budget: Budget) -> tuple[Variant, ...]:
    """Return the jobs of one definition, or none if the file alone does not decide them.

    An empty `name` means that the job has none.
    """
    try:
        combinations = [({}, {})] if matrix is None else _combinations(matrix, budget)
        budget.spend(_STEPS_PER_JOB * len(combinations))
        if "${{" not in name:
            return tuple(_default_variant(name or key, shown, budget) for shown, _ in combinations)
        template = _Template(name)
        return tuple(
            template.fill(shown | added, budget) or _default_variant(key, shown, budget)
            for shown, added in combinations
        )
    except UndecidedError:
        return ()


def _combinations(matrix: Value, budget: Budget) -> list[tuple[Combination, Combination]]:
    """Return, for each job, the values that its default name shows and those that `include` added."""
    if not isinstance(matrix, dict):
        raise UndecidedError
    axes = {key: values for key, values in matrix.items() if key not in ("include", "exclude")}
    crossed = _cross(axes, budget)
    for entry in _entries(matrix.get("exclude")):
        crossed = [values for values in crossed if not _matches(values, entry, budget)]
    original: list[tuple[Combination, Combination]] = [(values, {}) for values in crossed]
    created: list[tuple[Combination, Combination]] = []
    for entry in _entries(matrix.get("include")):
        condition = {key: value for key, value in entry.items() if key in axes}
        extended = [added for values, added in original if _matches(values, condition, budget)]
        for added in extended:
            added.update((key, value) for key, value in entry.items() if key not in axes)
        if not extended:
            # The job's name has the values of the matrix's own keys first.
            created.append((condition | entry, {}))
    if len(original) + len(created) > _MAX_JOBS:
        raise UndecidedError
    return original + created


def _cross(axes: Mapping[str, Value], budget: Budget) -> list[Combination]:
    """Return every combination of the axes' values."""
    lists = [values for values in axes.values() if isinstance(values, list)]
    if len(axes) > _MAX_VALUES or len(lists) < len(axes):
        raise UndecidedError
    count = prod(map(len, lists))
    if count > _MAX_BEFORE_EXCLUDING:
        raise UndecidedError
    budget.spend(count)
    return [dict(zip(axes, values, strict=True)) for values in product(*lists)] if axes else []


def _entries(value: Value) -> list[Combination]:
    if value is None:
        return []
    if not isinstance(value, list) or len(value) > _MAX_JOBS:
        raise UndecidedError
    if not all(isinstance(entry, dict) and len(entry) <= _MAX_VALUES for entry in value):
        raise UndecidedError
    return value


def _matches(value: Value, wanted: Value, budget: Budget, depth: int = 0) -> bool:
    """Return whether a value fits an `include` or `exclude` entry, which may name only part of it."""
    budget.spend(1)
    if depth > _MAX_DEPTH:
        raise UndecidedError
    if isinstance(wanted, dict):
        return all(_matches(member(value, key), part, budget, depth + 1) for key, part in wanted.items())
    if isinstance(wanted, list):
        return (
            isinstance(value, list)
            and len(value) >= len(wanted)
            and all(
                _matches(item, part, budget, depth + 1) for item, part in zip(value, wanted, strict=False)
            )
        )
    return are_equal(value, wanted)


def _leaves(value: Value, path: str, budget: Budget, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Yield each scalar that is not empty, with the dotted keys that lead to it."""
    budget.spend(2)
    if depth > _MAX_DEPTH or len(path) > LONGEST_TEXT:
        raise UndecidedError
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else key, budget, depth + 1)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, path, budget, depth + 1)
    elif text := as_text(value):
        budget.spend((len(text) + len(path)) // 20)
        yield clean(path), clean(text)


def _default_variant(base: str, shown: Combination, budget: Budget) -> Variant:
    """Return the job under GitHub's default name, "base (value, value)"."""
    leaves = list(_leaves(shown, "", budget))
    if len(leaves) > _MAX_VALUES:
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
        """Return the job for these values, or None if its name is empty and GitHub's default applies."""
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

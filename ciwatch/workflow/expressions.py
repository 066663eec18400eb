"""Evaluates the `${{ … }}` of a job's name, as far as the job's matrix values decide it."""

import math
import re
from collections.abc import Callable, Mapping, Sequence

Value = str | float | bool | None | Sequence["Value"] | Mapping[str, "Value"]
Expression = Callable[[Mapping[str, Value]], Value]

LONGEST_TEXT = 1000
_MAX_TOKENS = 60
# Of a list or an object, so that no expression costs much more than its length.
_MAX_ITEMS = 30
_TOKEN = re.compile(r"'(?:[^']|'')*'|[\w.-]+|&&|\|\||[=!]=|\S")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(\d{1,2})\}")
_CONSTANTS: dict[str, Value] = {"true": True, "false": False, "null": None}
_OPERATORS_BY_PRECEDENCE = (("||",), ("&&",), ("==", "!="))


class UndecidedError(Exception):
    """The workflow file alone does not decide the result, or finding it would take too much work."""


def number_in(text: str) -> float | None:
    """Return the number that the whole text spells, or None."""
    return float(text) if _NUMBER.fullmatch(text) else None


def as_text(value: Value) -> str:
    """Return a scalar as GitHub writes it: the number 3.10 is "3.1", and null is empty."""
    if isinstance(value, str):
        if "${{" in value or len(value) > LONGEST_TEXT:
            raise UndecidedError
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return f"{value:.15g}"
    if value is None:
        return ""
    raise UndecidedError


def are_equal(one: Value, other: Value) -> bool:
    """Compare as GitHub's `==` does: ignoring case, and scalars of different types as numbers."""
    if isinstance(one, str) and isinstance(other, str):
        return as_text(one).casefold() == as_text(other).casefold()
    return _as_number(one) == _as_number(other)


def member(value: Value, key: str) -> Value:
    """Return an object's property, ignoring case, or None."""
    if isinstance(value, str) and "${{" in value:
        raise UndecidedError
    if not isinstance(value, dict):
        return None
    if len(value) > _MAX_ITEMS:
        raise UndecidedError
    items: dict[str, Value] = value
    if key in items:
        return items[key]
    return next(
        (item for name, item in items.items() if len(name) == len(key) and name.lower() == key.lower()), None
    )


def parse_expression(source: str) -> Expression:
    """Compile an expression into a function of the matrix values.

    It knows `matrix`, literals, logic and a few functions. For anything else, the function raises
    `UndecidedError` when it gets there.
    """
    tokens = _TOKEN.findall(source)
    if len(tokens) > _MAX_TOKENS:
        return _undecided
    tokens.reverse()
    try:
        expression = _operation(tokens, 0)
    except (UndecidedError, IndexError):
        return _undecided
    return _undecided if tokens else expression


def _undecided(_: Mapping[str, Value]) -> Value:
    raise UndecidedError


def _as_number(value: Value) -> float:
    if isinstance(value, str):
        number = number_in(as_text(value).strip() or "0")
        return math.nan if number is None else number
    return float(value or 0) if value is None or isinstance(value, bool | float) else math.nan


def _is_true(value: Value) -> bool:
    return isinstance(value, list | dict) or bool(as_text(value) if isinstance(value, str) else value)


def _operation(tokens: list[str], level: int) -> Expression:
    """Parse the binary operators from this precedence level up. `tokens` is reversed and is consumed."""
    if level == len(_OPERATORS_BY_PRECEDENCE):
        return _operand(tokens)
    left = _operation(tokens, level + 1)
    while tokens and tokens[-1] in _OPERATORS_BY_PRECEDENCE[level]:
        left = _combined(tokens.pop(), left, _operation(tokens, level + 1))
    return left


def _combined(operator: str, left: Expression, right: Expression) -> Expression:
    def evaluate(matrix: Mapping[str, Value]) -> Value:
        first = left(matrix)
        if operator in ("==", "!="):
            return are_equal(first, right(matrix)) == (operator == "==")
        return first if _is_true(first) == (operator == "||") else right(matrix)

    return evaluate


def _operand(tokens: list[str]) -> Expression:
    token = tokens.pop()
    if token == "!":
        negated = _operand(tokens)
        return lambda matrix: not _is_true(negated(matrix))
    if token == "(":
        return _arguments(tokens)[0]
    if token.startswith("'"):
        return lambda _: token[1:-1].replace("''", "'")
    if token in _CONSTANTS or number_in(token) is not None:
        constant = _CONSTANTS.get(token, number_in(token))
        return lambda _: constant
    if tokens and tokens[-1] == "(":
        tokens.pop()
        arguments = _arguments(tokens)
        return lambda matrix: _call(token.lower(), [argument(matrix) for argument in arguments])
    context, *path = token.split(".")
    while len(tokens) > 2 and tokens[-1] == "[" and tokens[-2].startswith("'") and tokens[-3] == "]":
        path.append(tokens[-2][1:-1])
        del tokens[-3:]
    return (lambda matrix: _follow(matrix, path)) if context.lower() == "matrix" else _undecided


def _arguments(tokens: list[str]) -> list[Expression]:
    arguments = [_operation(tokens, 0)]
    while (token := tokens.pop()) == ",":
        arguments.append(_operation(tokens, 0))
    if token != ")":
        raise UndecidedError
    return arguments


def _follow(value: Value, path: Sequence[str]) -> Value:
    for key in path:
        value = member(value, key)
    return value


def _call(function: str, arguments: Sequence[Value]) -> Value:
    match function, arguments:
        case "format", [pattern, *values]:
            return _format(as_text(pattern), [as_text(value) for value in values])
        case "join", [list(items), *separator] if len(items) <= _MAX_ITEMS:
            return as_text((as_text(separator[0]) if separator else ",").join(map(as_text, items)))
        case "contains", [list(items), wanted] if len(items) <= _MAX_ITEMS:
            return any(are_equal(item, wanted) for item in items)
        case "contains", [text, part]:
            return as_text(part).casefold() in as_text(text).casefold()
        case "startswith", [text, part]:
            return as_text(text).casefold().startswith(as_text(part).casefold())
        case "endswith", [text, part]:
            return as_text(text).casefold().endswith(as_text(part).casefold())
    raise UndecidedError


def _format(pattern: str, values: Sequence[str]) -> str:
    def filled(place: re.Match[str]) -> str:
        if place[1] and int(place[1]) >= len(values):
            raise UndecidedError
        return values[int(place[1])] if place[1] else place[0][0]

    return as_text(_PLACEHOLDER.sub(filled, pattern))

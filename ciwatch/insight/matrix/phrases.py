"""Finds the constant words and the axes inside one field, such as "Python 3.12 on macos-14"."""

import re
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from ciwatch.insight.matrix.alignment import Row, align
from ciwatch.insight.matrix.words import CONNECTORS, PLAIN, tokenise

_SETTING = re.compile(r"([A-Za-z][\w.-]*)(?:=(?!=)|: )([^=]*)")
_GLUE = " -_,:/."
# A field is cut only if it has this many more values than its largest piece: the pieces must recombine.
_GAIN = 1.3
_FULL_ENOUGH = 0.75


class Column(NamedTuple):
    """An axis in the making: its name, and a value for each text."""

    name: str | None
    values: Row


def split_phrases(texts: Row, delimited: bool) -> tuple[str, list[Column]]:
    """What every text says, and what varies.

    A `delimited` field is probably one value as its author wrote it, so its hyphens are mostly left alone.
    """
    distinct = sorted(set(texts) - {""})
    if not distinct:
        return "", []
    if len(distinct) == 1:
        return ("", [Column(None, texts)]) if "" in texts else (distinct[0], [])
    constant, columns = _split_distinct(tuple(distinct), delimited)
    spread = []
    for column in map(_named, columns):
        value_of = dict(zip(distinct, column.values, strict=True))
        spread.append(Column(column.name, tuple(value_of.get(text, "") for text in texts)))
    words = " ".join(constant).split()
    while words and words[-1].lower() in CONNECTORS:
        words.pop()
    return " ".join(words).strip(_GLUE), spread


def _split_distinct(texts: Row, delimited: bool) -> tuple[list[str], list[Row]]:
    if _named(texts).name:
        return [], [texts]
    units = [_units(text) for text in texts]
    constant: list[str] = []
    columns: list[Row] = []
    for column in align([_pieces(text, own) for text, own in zip(texts, units, strict=True)], " ", True):
        said, varying = _split_words(column)
        constant += said
        columns += varying
    sizes = [len(set(column)) for column in columns]
    lossless = len(set(zip(*columns, strict=True))) == len(texts)
    if lossless and len(sizes) > 1 and len(texts) >= _GAIN * max(sizes):
        is_one_word = delimited and not any(" " in text for text in texts)
        if not is_one_word or len(texts) / prod(sizes) >= _FULL_ENOUGH:
            return constant, columns
    constant, rest = ([], texts) if delimited else _trim_ends(texts, units)
    said, rest = _drop_shared_words(rest)
    return constant + said, [rest]


class _Unit(NamedTuple):
    start: int
    end: int
    is_value: bool


def _units(text: str) -> list[_Unit]:
    return [_Unit(token.start, token.end, token.kind != PLAIN) for token in tokenise(text)]


def _pieces(text: str, units: list[_Unit]) -> Row:
    """Each recognised value, and each stretch of other words between them."""
    pieces = []
    done = 0
    for start, end, is_value in units:
        if is_value:
            pieces += [text[done:start].strip(_GLUE), text[start:end]]
            done = end
    pieces.append(text[done:].strip(_GLUE))
    return tuple(piece for piece in pieces if piece and piece.lower() not in CONNECTORS)


def _split_words(texts: Row) -> tuple[list[str], list[Row]]:
    """Cuts between unrecognised words, where nearly all their combinations occur."""
    distinct = set(texts)
    if len(distinct) == 1:
        return [texts[0]], []
    order = tuple(sorted(distinct))
    constant, rest = _trim_ends(order, [_units(text) for text in order])
    columns = [rest]
    for separator in " -_":
        rows = [text.split(separator) for text in rest]
        if len(set(map(len, rows))) == 1:
            words = list(zip(*rows, strict=True))
            varying = [column for column in words if len(set(column)) > 1]
            if len(varying) > 1 and len(rows) / prod(len(set(column)) for column in varying) >= _FULL_ENOUGH:
                constant += [column[0] for column in words if column not in varying]
                columns = varying
                break
    position = {text: at for at, text in enumerate(order)}
    return constant, [tuple(column[position[text]] for text in texts) for column in columns]


def _trim_ends(texts: Row, units: Sequence[list[_Unit]]) -> tuple[list[str], Row]:
    """Takes off the words that start or end every text, leaving each at least one."""

    def shared(at: int) -> bool:
        return len({text[own[at].start : own[at].end] for text, own in zip(texts, units, strict=True)}) == 1

    room = min(map(len, units)) - 1
    head = tail = 0
    while head < room and shared(head):
        head += 1
    while head + tail < room and shared(-1 - tail):
        tail += 1
    if not head and not tail:
        return [], texts
    cuts = [
        (own[head - 1].end if head else 0, own[-tail].start if tail else len(text))
        for text, own in zip(texts, units, strict=True)
    ]
    rest = tuple(text[start:end].strip(_GLUE) for text, (start, end) in zip(texts, cuts, strict=True))
    if len(set(rest)) < len(texts):
        return [], texts
    return [texts[0][: cuts[0][0]], texts[0][cuts[0][1] :]], rest


def _drop_shared_words(texts: Row) -> tuple[list[str], Row]:
    rows = [text.split() for text in texts]
    shared = set(rows[0]).intersection(*rows)
    rest = tuple(" ".join(word for word in row if word not in shared) for row in rows)
    if not shared or "" in rest or len(set(rest)) < len(texts):
        return [], texts
    return [word for word in rows[0] if word in shared], rest


def _named(values: Row) -> Column:
    """Turns `key=value` into a named axis, if every value has the same key."""
    keys, bare = set(), []
    for value in values:
        found = _SETTING.fullmatch(value)
        if value and (found is None or ": " in found[2]):
            return Column(None, values)
        if found:
            keys.add(found[1])
        bare.append(found[2] if found else "")
    return Column(keys.pop(), tuple(bare)) if len(keys) == 1 else Column(None, values)

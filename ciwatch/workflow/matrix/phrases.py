"""Finds the constant words and the axes inside one field, such as "Python 3.12 on macos-14"."""

import re
from collections.abc import Iterator, Set
from math import prod
from typing import NamedTuple

from ciwatch.workflow.matrix.alignment import Values, align
from ciwatch.workflow.matrix.words import CONNECTORS, PLAIN, SPACED_WORD, has_value, tokenise

_SETTING = re.compile(r"([A-Za-z][\w.-]*)(?:=(?!=)|: )([^=]*)")
_SEPARATORS = " -_,:/."
# A field is cut only if it has this many more values than its largest piece: the pieces must recombine.
_GAIN = 1.3
_MIN_TEXTS_TO_CUT = 3
# The share of all combinations of the pieces that must occur.
_MIN_FILL = 0.75


class Column(NamedTuple):
    """A candidate axis: its name, and a value for each text."""

    name: str | None
    values: Values


def split_phrases(texts: Values, delimited: bool) -> tuple[str, list[Column]]:
    """Return the words that all the texts share, and a column for each thing that varies.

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
    return " ".join(words).strip(_SEPARATORS), spread


def _split_distinct(texts: Values, delimited: bool) -> tuple[list[str], list[Values]]:
    """Return the constant words and the varying columns of texts that all differ."""
    if _named(texts).name:
        return [], [texts]
    spaced = any(" " in text for text in texts)
    needed = 0 if not delimited else _MIN_FILL / 2 if spaced else _MIN_FILL
    for constant, columns in _attempts(texts, delimited, spaced):
        sizes = [len(set(column)) for column in columns]
        recombine = len(sizes) > 1 and len(texts) >= max(_GAIN * max(sizes), needed * prod(sizes))
        if recombine and len(set(zip(*columns, strict=True))) == len(texts):
            return constant, columns
    constant, rest = ([], texts) if delimited else _trim_ends(texts)
    shared, rest = _drop_shared_words(rest)
    return constant[:1] + shared + constant[1:], [rest]


def _attempts(texts: Values, delimited: bool, spaced: bool) -> Iterator[tuple[list[str], list[Values]]]:
    """Yield the ways to cut the texts into constant words and columns, the likeliest first."""
    if len(texts) < _MIN_TEXTS_TO_CUT:
        return
    if spaced:
        yield _at_spaces(texts, delimited)
    else:
        yield _inside_words(texts)
        yield _split_unknown(texts)


def _at_spaces(texts: Values, delimited: bool) -> tuple[list[str], list[Values]]:
    rows = [_words(text) for text in texts]
    constant: list[str] = []
    if len(set(map(len, rows))) == 1:
        columns = list(zip(*rows, strict=True))
    else:
        shared = set(rows[0]).intersection(*rows)
        constant = [word for word in rows[0] if word in shared]
        columns = align([_pieces(row, shared) for row in rows], " ", by_kind=True)
    varying: list[Values] = []
    for column in columns:
        distinct = tuple(sorted(set(column)))
        if len(distinct) == 1:
            constant.append(distinct[0])
        elif "" in distinct or distinct == texts:
            varying.append(column)
        else:
            words, parts = _split_distinct(distinct, delimited or any(" " in text for text in distinct))
            constant += words
            varying += _spread(parts, distinct, column)
    return constant, varying


def _spread(columns: list[Values], distinct: Values, texts: Values) -> list[Values]:
    """Expand columns that have a value for each of the `distinct` texts to have one for each of `texts`."""
    position = {text: at for at, text in enumerate(distinct)}
    return [tuple(column[position[text]] for text in texts) for column in columns]


def _words(text: str) -> Values:
    """Split the text at spaces, except inside a value such as "1 of 4"."""
    return tuple(word.rstrip(",-") or word for word in SPACED_WORD.findall(text))


def _pieces(words: Values, shared: Set[str]) -> Values:
    """Return each word that holds a recognised value, and each stretch of other words between them."""
    pieces: list[str] = []
    in_stretch = False
    for word in words:
        is_plain = not has_value(word)
        if word in shared or word.lower() in CONNECTORS:
            is_plain = False
        elif is_plain and in_stretch:
            pieces[-1] += " " + word
        else:
            pieces.append(word)
        in_stretch = is_plain
    return tuple(pieces)


def _inside_words(texts: Values) -> tuple[list[str], list[Values]]:
    constant: list[str] = []
    varying: list[Values] = []
    for column in align([_parts(text) for text in texts], "-", by_kind=True):
        distinct = tuple(sorted(set(column)))
        if len(distinct) == 1:
            constant.append(distinct[0])
        else:
            words, parts = _split_unknown(distinct)
            constant += words
            varying += _spread(parts, distinct, column)
    return constant, varying


def _parts(word: str) -> Values:
    """Return each recognised value in a word, and what lies between them."""
    parts = []
    done = 0
    for kind, text, start, end in tokenise(word):
        if kind != PLAIN:
            parts += [word[done:start].strip(_SEPARATORS), text]
            done = end
    parts.append(word[done:].strip(_SEPARATORS))
    return tuple(part for part in parts if part and part.lower() not in CONNECTORS)


def _split_unknown(texts: Values) -> tuple[list[str], list[Values]]:
    """Cut between unrecognised words, if nearly all their combinations occur."""
    constant, rest = _trim_ends(texts)
    for separator in "-_":
        rows = [text.split(separator) for text in rest]
        if len(set(map(len, rows))) == 1:
            words = list(zip(*rows, strict=True))
            varying = [column for column in words if len(set(column)) > 1]
            if len(varying) > 1 and len(rows) / prod(len(set(column)) for column in varying) >= _MIN_FILL:
                return constant + [column[0] for column in words if column not in varying], varying
    return constant, [rest]


def _trim_ends(texts: Values) -> tuple[list[str], Values]:
    """Return the words that start or end every text, and the rest of each, which is at least one word."""
    units = [tokenise(text) for text in texts]

    def shared(at: int) -> bool:
        return len({tokens[at].text for tokens in units}) == 1

    room = min(map(len, units)) - 1
    head = tail = 0
    while head < room and shared(head):
        head += 1
    while head + tail < room and shared(-1 - tail):
        tail += 1
    if not head and not tail:
        return [], texts
    cuts = [
        (tokens[head - 1].end if head else 0, tokens[-tail].start if tail else len(text))
        for text, tokens in zip(texts, units, strict=True)
    ]
    rest = tuple(text[start:end].strip(_SEPARATORS) for text, (start, end) in zip(texts, cuts, strict=True))
    if len(set(rest)) < len(texts):
        return [], texts
    return [texts[0][: cuts[0][0]], texts[0][cuts[0][1] :]], rest


def _drop_shared_words(texts: Values) -> tuple[list[str], Values]:
    rows = [text.split() for text in texts]
    shared = set(rows[0]).intersection(*rows)
    rest = tuple(" ".join(word for word in row if word not in shared) for row in rows)
    if not shared or "" in rest or len(set(rest)) < len(texts):
        return [], texts
    return [word for word in rows[0] if word in shared], rest


def _named(values: Values) -> Column:
    """Return the values as a column, named after their key if all are `key=value` with the same one."""
    keys, bare = set(), []
    for value in values:
        found = _SETTING.fullmatch(value)
        if value and (found is None or ": " in found[2]):
            return Column(None, values)
        if found:
            keys.add(found[1])
        bare.append(found[2] if found else "")
    return Column(keys.pop(), tuple(bare)) if len(keys) == 1 else Column(None, values)

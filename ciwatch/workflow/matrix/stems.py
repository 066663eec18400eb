"""Parses one name into a stem, which says what the job is, and values, which say which variant it is."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ciwatch.workflow.matrix.fields import EXPRESSION, OPENER
from ciwatch.workflow.matrix.words import (
    CONNECTORS,
    NUMBERED,
    PLAIN,
    SPACED_WORD,
    NameToken,
    task_of,
    tokenise,
)

VALUE = "*"
_BRACKETED = re.compile(r"[(\[][^)\]]*[)\]]?")


class Head(NamedTuple):
    """The part of a name before its first bracket or separator.

    `template` is the stem with a star in each value's place. `possible_values` has the likes of "s3",
    which may well be names, and `values` leaves them out.
    """

    stem: tuple[str, ...]
    template: tuple[str, ...]
    values: tuple[str, ...]
    possible_values: tuple[str, ...]
    kinds: frozenset[str]


class Name(NamedTuple):
    """A parsed job name.

    Its `tail`, which follows the `opener` (a bracket or a separator), counts as values.
    """

    text: str
    head: Head
    opener: str
    tail: str


def parse_name(text: str, parse: Callable[[str], Head]) -> Name:
    """Parse a job name. `parse` is `parse_head`, cached by the caller since a matrix's jobs share a head."""
    visible = EXPRESSION.sub("", text) if "${{" in text else text
    found = OPENER.search(visible)
    if found is None:
        return Name(text, parse(visible), "", "")
    head, tail = parse(visible[: found.start()].rstrip()), visible[found.end() :]
    if not head.stem:
        # In "3.12 • docs" or "[linux] build", what the job is comes later.
        head, tail = parse(_BRACKETED.sub(" ", visible)), "".join(_BRACKETED.findall(visible))
    return Name(text, head, "(" if found[0] in "([" else found[0], tail)


def parse_head(text: str) -> Head:
    """Parse the start of a name, telling the values that the vocabulary knows from the stem."""
    template: list[str] = []
    found: list[NameToken] = []
    words = SPACED_WORD.findall(text.lower())
    for position, word in enumerate(words):
        template_words, values = _parse_word(word, not position, len(words) == 1)
        template += template_words
        found += values
    if not found:
        return Head(tuple(template), tuple(template), (), (), frozenset())
    return Head(
        tuple([word for word in template if word != VALUE]),
        tuple(template),
        tuple(sorted([token.text for token in found if token.kind != NUMBERED])),
        tuple(sorted([token.text for token in found])),
        frozenset(["version" if token.kind == NUMBERED else token.kind for token in found]),
    )


@lru_cache(maxsize=2048)
def _parse_word(word: str, is_first: bool, is_alone: bool) -> tuple[Sequence[str], Sequence[NameToken]]:
    """Return what a word adds to the template, and the values in it."""
    tokens = tokenise(word)
    values = [token for token in tokens if token.kind != PLAIN]
    if values and not is_alone and _is_one_value(tokens, values, is_first):
        return [VALUE], values
    return _template_of(tokens), values


def _is_one_value(tokens: list[NameToken], values: list[NameToken], is_first: bool) -> bool:
    """Return whether a word is a value as a whole, like "debian-plus" and unlike "wheels-linux"."""
    if len(tokens) == 1:
        return tokens[0].kind != NUMBERED
    if any(task_of(token.text) for token in tokens):
        return False
    return not is_first or (len(values) > 1 and tokens[0].kind != PLAIN)


def _template_of(tokens: list[NameToken]) -> list[str]:
    template: list[str] = []
    for kind, text, _, _ in tokens:
        word = text if kind == PLAIN else VALUE
        if kind == NUMBERED:
            word = text.rstrip("0123456789.")
        if word != VALUE and template and template[-1] != VALUE:
            template[-1] += "-" + word
        elif word not in CONNECTORS:
            template.append(word)
    return template

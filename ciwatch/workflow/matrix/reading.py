"""Reads one name as a stem, which says what the job is, and values, which say which variant it is."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ciwatch.workflow.matrix.fields import EXPRESSION, OPENER
from ciwatch.workflow.matrix.words import CONNECTORS, NUMBERED, PLAIN, SPACED_WORD, Token, task_of, tokenise

VALUE = "*"
_BRACKETED = re.compile(r"[(\[][^)\]]*[)\]]?")


class Head(NamedTuple):
    """What comes before the first bracket or separator.

    `frame` is the stem with a star in each value's place. `values` leaves out the likes of "s3", which
    may well be names, and `marks` has them.
    """

    stem: tuple[str, ...]
    frame: tuple[str, ...]
    values: tuple[str, ...]
    marks: tuple[str, ...]
    kinds: frozenset[str]


class Name(NamedTuple):
    """All that follows the `opener`, a bracket or a separator, is taken for values."""

    text: str
    head: Head
    opener: str
    tail: str


def read_name(text: str, read: Callable[[str], Head]) -> Name:
    """`read` is `read_head`, cached by the caller: the jobs of a matrix mostly share their head."""
    visible = EXPRESSION.sub("", text) if "${{" in text else text
    found = OPENER.search(visible)
    if found is None:
        return Name(text, read(visible), "", "")
    head, tail = read(visible[: found.start()].rstrip()), visible[found.end() :]
    if not head.stem:
        # In "3.12 • docs" or "[linux] build", what the job is comes later.
        head, tail = read(_BRACKETED.sub(" ", visible)), "".join(_BRACKETED.findall(visible))
    return Name(text, head, "(" if found[0] in "([" else found[0], tail)


def read_head(text: str) -> Head:
    frame: list[str] = []
    found: list[Token] = []
    words = SPACED_WORD.findall(text.lower())
    for position, word in enumerate(words):
        own_frame, values = _read_word(word, not position, len(words) == 1)
        frame += own_frame
        found += values
    if not found:
        return Head(tuple(frame), tuple(frame), (), (), frozenset())
    return Head(
        tuple([word for word in frame if word != VALUE]),
        tuple(frame),
        tuple(sorted([token.text for token in found if token.kind != NUMBERED])),
        tuple(sorted([token.text for token in found])),
        frozenset(["version" if token.kind == NUMBERED else token.kind for token in found]),
    )


@lru_cache(maxsize=2048)
def _read_word(word: str, is_first: bool, is_alone: bool) -> tuple[Sequence[str], Sequence[Token]]:
    """What a word adds to the frame, and the values in it."""
    tokens = tokenise(word)
    values = [token for token in tokens if token.kind != PLAIN]
    if values and not is_alone and _is_one_value(tokens, values, is_first):
        return [VALUE], values
    return _frame_of(tokens), values


def _is_one_value(tokens: list[Token], values: list[Token], is_first: bool) -> bool:
    """Whether a word like "debian-plus" is a value as a whole, unlike the job name "wheels-linux"."""
    if len(tokens) == 1:
        return tokens[0].kind != NUMBERED
    if any(task_of(token.text) for token in tokens):
        return False
    return not is_first or (len(values) > 1 and tokens[0].kind != PLAIN)


def _frame_of(tokens: list[Token]) -> list[str]:
    frame: list[str] = []
    for kind, text, _, _ in tokens:
        word = text if kind == PLAIN else text.rstrip("0123456789.") if kind == NUMBERED else VALUE
        if word != VALUE and frame and frame[-1] != VALUE:
            frame[-1] += "-" + word
        elif word not in CONNECTORS:
            frame.append(word)
    return frame

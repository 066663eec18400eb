"""Finds families by sheer repetition, where the vocabulary recognises too little."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import prod

from ciwatch.workflow.matrix.stems import VALUE, Name
from ciwatch.workflow.matrix.words import first_word, task_of

_WORD_BREAK = re.compile(r"[-_\s]+")
_MIN_FILL = 0.8
_MIN_NAMES_WITH_ENDING = 6
_MAX_WORDS = 16


def join_by_ending(groups: Iterable[list[Name]], names: Sequence[Name]) -> list[list[str]]:
    """Return the groups, after making a family of many names with one ending: "… smoke tests"."""
    endings: defaultdict[tuple[str, ...], list[Name]] = defaultdict(list)
    for name in names:
        ending = name.head.template[-2:]
        is_prose = not name.opener and " / " not in name.text and "${{" not in name.text
        ends_in_words = len(name.head.template) > 2 and VALUE not in ending
        if is_prose and ends_in_words and not task_of(first_word(name.text)):
            endings[ending].append(name)
    families = []
    for alike in endings.values():
        if len(alike) >= _MIN_NAMES_WITH_ENDING and len({first_word(name.text) for name in alike}) > 2:
            families.append([name.text for name in alike])
    taken = {text for family in families for text in family}
    remaining = ([name.text for name in group if name.text not in taken] for group in groups)
    return families + [group for group in remaining if len(group) > 1]


def find_products(texts: Iterable[str]) -> list[list[str]]:
    """Return the groups of names that start alike and hold nearly every combination of some words."""
    alike: defaultdict[tuple[str, str, int], dict[str, list[str]]] = defaultdict(dict)
    for text in texts:
        caller, _, job = text.rpartition(" / ")
        words = _WORD_BREAK.split(job)
        if "${{" not in text and "(" not in job and len(words) <= _MAX_WORDS:
            alike[caller, words[0], len(words)][text] = words
    return [list(rows) for rows in alike.values() if len(rows) > 1 and _is_product(list(rows.values()))]


def _is_product(rows: list[list[str]]) -> bool:
    sizes = [size for column in zip(*rows, strict=True) if (size := len(set(column))) > 1]
    return len(sizes) > 1 and len(rows) / prod(sizes) >= _MIN_FILL

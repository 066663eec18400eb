"""Finds families by sheer repetition, where the vocabulary recognises too little."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import prod

from ciwatch.insight.matrix.reading import VALUE, Name
from ciwatch.insight.matrix.words import first_word, task_of

_WORD_BREAK = re.compile(r"[-_\s]+")
_FULL_ENOUGH = 0.8
_FEWEST_WITH_ENDING = 6
# The fewer words that names share, the more of them it takes: "Check mypy" and "Check ruff" are not a grid.
_FEWEST_BY_SHARED_WORDS = {1: 9, 2: 4}
_FEWEST = 3
_MOST_WORDS = 16


def join_by_ending(groups: Iterable[list[Name]], names: Sequence[Name]) -> list[list[str]]:
    """Many names that start differently and end in the same two words are a family: "… smoke tests"."""
    endings: defaultdict[tuple[str, ...], list[Name]] = defaultdict(list)
    for name in names:
        ending = name.head.frame[-2:]
        is_prose = not name.opener and " / " not in name.text and "${{" not in name.text
        if (
            is_prose
            and len(name.head.frame) > 2
            and VALUE not in ending
            and not task_of(first_word(name.text))
        ):
            endings[ending].append(name)
    families = []
    for own in endings.values():
        if len(own) >= _FEWEST_WITH_ENDING and len({first_word(name.text) for name in own}) > 2:
            families.append([name.text for name in own])
    taken = {text for family in families for text in family}
    remaining = ([name.text for name in group if name.text not in taken] for group in groups)
    return families + [group for group in remaining if len(group) > 1]


def find_repetitions(texts: Iterable[str]) -> list[list[str]]:
    """Names that hold nearly every combination of some words, or of which many differ in just one."""
    alike: defaultdict[tuple[str, int], dict[str, list[str]]] = defaultdict(dict)
    for text in texts:
        caller, _, own = text.rpartition(" / ")
        words = _WORD_BREAK.split(own)
        if "${{" not in text and "(" not in own and len(words) <= _MOST_WORDS:
            alike[caller, len(words)][text] = words
    families = []
    for rows in alike.values():
        if len(rows) >= _FEWEST:
            products = list(_products(rows))
            taken = {text for product in products for text in product}
            families += products + _series({text: rows[text] for text in rows if text not in taken})
    return families


def _products(rows: dict[str, list[str]]) -> Iterator[list[str]]:
    by_start: defaultdict[str, list[str]] = defaultdict(list)
    for text, words in rows.items():
        by_start[words[0]].append(text)
    for texts in by_start.values():
        columns = zip(*(rows[text] for text in texts), strict=True)
        sizes = [size for column in columns if (size := len(set(column))) > 1]
        if len(sizes) > 1 and len(texts) / prod(sizes) >= _FULL_ENOUGH:
            yield texts


def _series(rows: dict[str, list[str]]) -> list[list[str]]:
    blanked: defaultdict[tuple[str, ...], list[tuple[str, str]]] = defaultdict(list)
    for text, words in rows.items():
        for at, word in enumerate(words if len(words) > 1 else ()):
            blanked[(*words[:at], VALUE, *words[at + 1 :])].append((text, word))
    found = []
    taken: set[str] = set()
    repeated = [entry for entry in blanked.items() if len(entry[1]) >= _FEWEST]
    for frame, members in sorted(repeated, key=lambda entry: -len(entry[1])):
        free = [(text, word) for text, word in members if text not in taken]
        are_tasks = 2 * sum(bool(task_of(word)) for _, word in free) >= len(free)
        if len(free) >= _FEWEST_BY_SHARED_WORDS.get(len(frame) - 1, _FEWEST) and not are_tasks:
            found.append([text for text, _ in free])
            taken.update(found[-1])
    return found

"""Decides which names belong together.

A name is a stem, which says what the job is, and values. Names with one stem are a group. Groups whose
stems differ in one word join when they run over the same values, since that word is then an axis too.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from ciwatch.insight.matrix.fields import EXPRESSION, OPENER
from ciwatch.insight.matrix.words import CONNECTORS, PLAIN, task_of, tokenise

_BRACKETED = re.compile(r"[(\[][^)\]]*[)\]]?")
_WORD_BREAK = re.compile(r"[-_\s]+")
_FULL_ENOUGH = 0.8


@dataclass(frozen=True, slots=True)
class _Reading:
    """A text as its stem and the recognised values between the stem's words."""

    stem: tuple[str, ...]
    values: tuple[str, ...]
    kinds: frozenset[str]
    # Stem words from this position on follow a value; those before `caller_words` name a calling job.
    first_value: int
    caller_words: int


class _Name(NamedTuple):
    text: str
    reading: _Reading
    opener: str
    tail: str


class _Key(NamedTuple):
    stem: tuple[str, ...]
    opener: str
    expressions: tuple[str, ...]


def group_names(counts: Mapping[str, int]) -> list[list[str]]:
    """The distinct names of each family, given how often each name occurs."""
    readings: dict[str, _Reading] = {}
    by_key: defaultdict[_Key, list[_Name]] = defaultdict(list)
    for text in sorted(counts):
        name = _parse(text, readings)
        if name.opener or name.reading.values:
            expressions = tuple(EXPRESSION.findall(text)) if "${{" in text else ()
            by_key[_Key(name.reading.stem, "" if name.reading.values else name.opener, expressions)].append(
                name
            )
    groups = _join_parallel({key: _without_strays(names) for key, names in by_key.items()})
    families = [[name.text for name in group] for group in groups if _is_convincing(group)]
    families += _find_products(counts.keys() - {text for family in families for text in family})
    taken = {text for family in families for text in family}
    return families + [[text] for text, count in counts.items() if count > 1 and text not in taken]


def _parse(text: str, readings: dict[str, _Reading]) -> _Name:
    def read(part: str) -> _Reading:
        if part not in readings:
            readings[part] = _read(part)
        return readings[part]

    visible = EXPRESSION.sub("", text) if "${{" in text else text
    found = OPENER.search(visible)
    if found is None:
        return _Name(text, read(visible), "", "")
    reading, tail = read(visible[: found.start()]), visible[found.end() :]
    if not reading.stem:
        # In "3.12 • docs" or "[linux] build", what the job is comes later.
        reading, tail = read(_BRACKETED.sub(" ", visible)), "".join(_BRACKETED.findall(visible))
    return _Name(text, reading, "(" if found[0] in "([" else found[0], tail)


def _read(text: str) -> _Reading:
    stem: list[str] = []
    values: list[str] = []
    kinds: set[str] = set()
    first_value, caller_words, word_end = -1, 0, -2
    caller_end = text.find(" / ")
    for kind, word, start, end in tokenise(text):
        word = word.lower()
        if kind != PLAIN:
            first_value = first_value if values else len(stem)
            values.append(word)
            kinds.add("version" if kind == "numbered" else kind)
            if kind != "numbered":
                continue
            word = word.rstrip("0123456789.")
        if start == word_end + 1 and text[word_end] != " ":
            stem[-1] += "-" + word
        elif word in CONNECTORS:
            continue
        else:
            stem.append(word)
        word_end = end
        if start < caller_end:
            caller_words = len(stem)
    first_value = first_value if values else len(stem)
    return _Reading(tuple(stem), tuple(sorted(values)), frozenset(kinds), first_value, caller_words)


def _without_strays(names: list[_Name]) -> list[_Name]:
    """Drops "build-release" from among "build-linux" and "build-macos": its value is of another sort."""
    kinds = Counter(kind for name in names for kind in name.reading.kinds)
    if len(kinds) < 2:
        return names
    usual = {kind for kind, count in kinds.items() if count > 1 and count * 2 >= len(names)}
    return [name for name in names if name.reading.kinds & usual] or names[:1]


def _join_parallel(groups: dict[_Key, list[_Name]]) -> list[list[_Name]]:
    alike: defaultdict[tuple[_Key, str], list[_Key]] = defaultdict(list)
    for key, names in groups.items():
        # What stands before GitHub's own brackets is a job's whole name, so no word of it is an axis.
        if all(name.opener == "(" for name in names):
            continue
        alike[key, ""].append(key)
        for position in range(names[0].reading.caller_words, len(key.stem)):
            words = key.stem[position].split("-")
            rest = key._replace(stem=key.stem[:position] + key.stem[position + 1 :])
            alike[rest, task_of(words[0]) or task_of(words[-1])].append(key)

    leaders = {key: key for key in groups}

    def leader(key: _Key) -> _Key:
        while leaders[key] != key:
            leaders[key] = leaders[leaders[key]]
            key = leaders[key]
        return key

    for (rest, _), keys in alike.items():
        if len(keys) > 1:
            parallel = _parallel(keys, rest, groups)
            for key in parallel[1:]:
                leaders[leader(key)] = leader(parallel[0])
    joined: defaultdict[_Key, list[_Name]] = defaultdict(list)
    for key, names in groups.items():
        joined[leader(key)] += names
    return list(joined.values())


def _parallel(keys: list[_Key], rest: _Key, groups: Mapping[_Key, list[_Name]]) -> list[_Key]:
    """Those of the groups, one word apart, that run over the same values."""
    values = {key: {(name.reading.values, name.tail) for name in groups[key]} for key in keys}
    seen = Counter(value for own in values.values() for value in own)
    sharing = [key for key in keys if 2 * sum(seen[value] > 1 for value in values[key]) > len(values[key])]
    if rest in keys:
        # A word that is sometimes absent is a flag if it follows the values, as in "test 3.12 minimal".
        flagged = [key for key in sharing if key != rest and _ends_in_flag(key, rest, groups[key][0])]
        if flagged and len(values[rest]) > 1 and (rest.stem or len(flagged) > 1):
            return [rest, *flagged]
        sharing = [key for key in sharing if key != rest]
    repeated = [key for key in sharing if len(values[key]) > 1]
    # "Unit tests" and "Integration tests" are two jobs; a third makes the first word an axis.
    first_words = {groups[key][0].text.split(" ")[0].split("-")[0].split("_")[0] for key in repeated}
    return sharing if len(repeated) >= (2 if len(first_words) == 1 else 3) else []


def _ends_in_flag(key: _Key, rest: _Key, name: _Name) -> bool:
    return key.stem[:-1] == rest.stem and name.reading.first_value < len(key.stem)


def _is_convincing(names: list[_Name]) -> bool:
    """Whether what varies looks like values, and not like the prose of separately written jobs."""
    if len(names) < 2:
        return False
    if len({name.reading.values for name in names}) > 1:
        return True
    tails = [name.tail.strip() for name in names]
    bracketed = all(name.opener == "(" for name in names)
    if bracketed and (len(names) > 2 or all(" " not in tail or ", " in tail for tail in tails)):
        return True
    tokens = [tokenise(tail) for tail in tails]
    if len({tuple(token.text for token in own if token.kind != PLAIN) for own in tokens} - {()}) > 1:
        return True
    if 2 * sum(bool(own and task_of(own[0].text)) for own in tokens) >= len(names):
        return False
    return len(names) > 2 or all(" " not in tail and tail.islower() for tail in tails)


def _find_products(texts: Iterable[str]) -> list[list[str]]:
    """Names with no recognised value that still hold nearly every combination of two or more words."""
    alike: defaultdict[tuple[str, int], dict[str, list[str]]] = defaultdict(dict)
    for text in texts:
        if " / " not in text and "${{" not in text:
            words = _WORD_BREAK.split(text)
            alike[words[0], len(words)][text] = words
    products = []
    for rows in alike.values():
        if len(rows) >= 4:
            sizes = [size for column in zip(*rows.values(), strict=True) if (size := len(set(column))) > 1]
            if len(sizes) > 1 and len(rows) / prod(sizes) >= _FULL_ENOUGH:
                products.append(list(rows))
    return products

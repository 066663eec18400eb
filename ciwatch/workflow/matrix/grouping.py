"""Decides which names belong together.

Names with one stem are a group. Groups join when a word of the stem turns out to be an axis: they run
over the same values, or the word stands where the other group has a value.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from ciwatch.workflow.matrix.fields import EXPRESSION
from ciwatch.workflow.matrix.reading import VALUE, Name, read_head, read_name
from ciwatch.workflow.matrix.repetition import find_products, join_by_ending
from ciwatch.workflow.matrix.words import PLAIN, task_of, tokenise

# Longer stems are sentences, and trying each of their words would cost the square of their length.
_MOST_STEM_WORDS = 16


class _Key(NamedTuple):
    stem: tuple[str, ...]
    opener: str
    expressions: tuple[str, ...]


_Groups = Mapping[_Key, list[Name]]


def group_names(counts: Mapping[str, int]) -> list[list[str]]:
    """The distinct names of each family, given how often each name occurs."""
    read = cache(read_head)
    names = [read_name(text, read) for text in sorted(counts)]
    by_key: defaultdict[_Key, list[Name]] = defaultdict(list)
    for name in names:
        if name.opener or name.head.marks:
            expressions = tuple(EXPRESSION.findall(name.text)) if "${{" in name.text else ()
            by_key[_Key(name.head.stem, "" if name.head.marks else name.opener, expressions)].append(name)
    groups = {key: _without_strays(own) for key, own in by_key.items()}

    joined = _join(groups, [*_parallel_links(groups), *_stand_in_links(groups)])
    families = join_by_ending([group for group in joined if _is_convincing(group)], names)
    taken = {text for family in families for text in family}
    families += find_products([name.text for name in names if name.text not in taken])
    taken.update(*families)
    return families + [[text] for text, count in counts.items() if count > 1 and text not in taken]


def _without_strays(names: list[Name]) -> list[Name]:
    """Drops "build-release" from among "build-linux" and "build-macos": its value is of another sort."""
    if len(names) == 1:
        return names
    kinds = Counter(kind for name in names for kind in name.head.kinds)
    if len(kinds) < 2:
        return names
    usual = {kind for kind, count in kinds.items() if count > 1 and count * 2 >= len(names)}
    return [name for name in names if name.head.kinds & usual] or names[:1]


def _join(groups: _Groups, links: list[tuple[_Key, _Key]]) -> list[list[Name]]:
    leaders = {key: key for key in groups}

    def leader(key: _Key) -> _Key:
        while leaders[key] != key:
            leaders[key] = leaders[leaders[key]]
            key = leaders[key]
        return key

    for one, other in links:
        leaders[leader(other)] = leader(one)
    joined: defaultdict[_Key, list[Name]] = defaultdict(list)
    for key, names in groups.items():
        joined[leader(key)] += names
    return list(joined.values())


def _parallel_links(groups: _Groups) -> Iterator[tuple[_Key, _Key]]:
    """Groups one word apart that run over the same values."""
    alike: defaultdict[tuple[_Key, str], list[_Key]] = defaultdict(list)
    for key, names in groups.items():
        # What stands before GitHub's own brackets is a job's whole name, so no word of it is an axis.
        has_own_values = any(name.opener != "(" and (name.opener or name.head.marks) for name in names)
        if has_own_values and len(key.stem) <= _MOST_STEM_WORDS:
            alike[key, ""].append(key)
            for position in range(len(key.stem)):
                rest = _Key(key.stem[:position] + key.stem[position + 1 :], key.opener, key.expressions)
                words = key.stem[position].split("-")
                alike[rest, task_of(words[0]) or task_of(words[-1])].append(key)
    for (rest, _), keys in alike.items():
        if len(keys) > 1:
            parallel = _parallel(keys, rest, groups)
            yield from ((parallel[0], key) for key in parallel[1:])


def _parallel(keys: list[_Key], rest: _Key, groups: _Groups) -> list[_Key]:
    values = {key: {(name.head.values or name.head.marks, name.tail) for name in groups[key]} for key in keys}
    seen = Counter(value for own in values.values() for value in own)
    sharing = [
        key
        for key in keys
        if key != rest and 2 * sum(seen[value] > 1 for value in values[key]) > len(values[key])
    ]
    if len(values.get(rest, ())) > 1:
        # A word that is sometimes absent is a flag if it follows a value, as in "test 3.12 minimal".
        flagged = [
            key
            for key in sharing
            if key.stem[:-1] == rest.stem
            and VALUE in (frame := groups[key][0].head.frame)[: frame.index(key.stem[-1])]
        ]
        if len(flagged) > (0 if rest.stem else 1) and any(values[key] & values[rest] for key in flagged):
            return [rest, *flagged]
    return sharing if sum(len(values[key]) > 1 for key in sharing) > 1 else []


def _stand_in_links(groups: _Groups) -> Iterator[tuple[_Key, _Key]]:
    """An unknown word is a value where others have one: "auto" beside "wheels on aarch64 for linux"."""
    frames = {
        (name.head.frame, name.opener): key
        for key, names in groups.items()
        if len(names) > 1 and key.stem and not key.expressions
        for name in names
    }
    for key, names in groups.items() if frames else ():
        head, opener = names[0].head, names[0].opener
        if key.expressions or not head.marks or len(head.stem) > _MOST_STEM_WORDS:
            continue
        for at, word in enumerate(head.frame):
            other = frames.get(((*head.frame[:at], VALUE, *head.frame[at + 1 :]), opener))
            if other and word != VALUE and not any(map(task_of, word.split("-"))):
                yield other, key


def _is_convincing(names: list[Name]) -> bool:
    """Whether what varies looks like values, and not like the prose of separately written jobs."""
    if len(names) < 2:
        return False
    if len({(name.head.marks, name.head.frame) for name in names}) > 1:
        return True
    if len(names) > 2 or not any(name.opener for name in names):
        return True
    tails = [name.tail.strip() for name in names]
    if all(name.opener == "(" for name in names) and all(" " not in tail or ", " in tail for tail in tails):
        return True
    values = {tuple(token.text for token in tokenise(tail) if token.kind != PLAIN) for tail in tails}
    return len(values - {()}) > 1

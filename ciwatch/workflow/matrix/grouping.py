"""Decides which names belong together.

Names with one stem are a group. Groups join when a word of the stem turns out to be an axis: they run
over the same values, or the word stands where the other group has a value.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from ciwatch.workflow.matrix.fields import EXPRESSION
from ciwatch.workflow.matrix.repetition import find_products, join_by_ending
from ciwatch.workflow.matrix.stems import VALUE, Name, parse_head, parse_name
from ciwatch.workflow.matrix.words import PLAIN, task_of, tokenise

# Longer stems are sentences, and trying each of their words would cost the square of their length.
_MAX_STEM_WORDS = 16


class _Key(NamedTuple):
    stem: tuple[str, ...]
    opener: str
    expressions: tuple[str, ...]


# Names by their stem.
_Groups = Mapping[_Key, list[Name]]


def group_names(counts: Mapping[str, int]) -> list[list[str]]:
    """Return the distinct names of each family, given how often each name occurs."""
    parse = cache(parse_head)
    names = [parse_name(text, parse) for text in sorted(counts)]
    by_key: defaultdict[_Key, list[Name]] = defaultdict(list)
    for name in names:
        if name.opener or name.head.possible_values:
            expressions = tuple(EXPRESSION.findall(name.text)) if "${{" in name.text else ()
            opener = "" if name.head.possible_values else name.opener
            by_key[_Key(name.head.stem, opener, expressions)].append(name)
    groups = {key: _without_outliers(group) for key, group in by_key.items()}

    joined = _join(groups, [*_parallel_links(groups), *_unknown_value_links(groups)])
    families = join_by_ending([group for group in joined if _is_convincing(group)], names)
    taken = {text for family in families for text in family}
    families += find_products([name.text for name in names if name.text not in taken])
    taken.update(*families)
    return families + [[text] for text, count in counts.items() if count > 1 and text not in taken]


def _without_outliers(names: list[Name]) -> list[Name]:
    """Drop names whose value is of another kind: "build-release" among "build-linux", "build-macos"."""
    if len(names) == 1:
        return names
    kinds = Counter(kind for name in names for kind in name.head.kinds)
    if len(kinds) < 2:
        return names
    usual = {kind for kind, count in kinds.items() if count > 1 and count * 2 >= len(names)}
    return [name for name in names if name.head.kinds & usual] or names[:1]


def _join(groups: _Groups, links: list[tuple[_Key, _Key]]) -> list[list[Name]]:
    """Merge the linked groups, by union-find."""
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
    """Yield pairs of groups whose stems are one word apart and that run over the same values."""
    alike: defaultdict[tuple[_Key, str], list[_Key]] = defaultdict(list)
    for key, names in groups.items():
        # What stands before GitHub's own brackets is a job's whole name, so no word of it is an axis.
        has_own_values = any(
            name.opener != "(" and (name.opener or name.head.possible_values) for name in names
        )
        if has_own_values and len(key.stem) <= _MAX_STEM_WORDS:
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
    """Return those of the groups that share most of their values.

    `rest` is their stem without the odd word.
    """
    values = {
        key: {(name.head.values or name.head.possible_values, name.tail) for name in groups[key]}
        for key in keys
    }
    seen = Counter(value for group_values in values.values() for value in group_values)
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
            and VALUE in (template := groups[key][0].head.template)[: template.index(key.stem[-1])]
        ]
        if len(flagged) > (0 if rest.stem else 1) and any(values[key] & values[rest] for key in flagged):
            return [rest, *flagged]
    return sharing if sum(len(values[key]) > 1 for key in sharing) > 1 else []


def _unknown_value_links(groups: _Groups) -> Iterator[tuple[_Key, _Key]]:
    """Yield pairs of groups where one has an unknown word in the place of the other's value.

    An example is "wheels on auto for linux" beside "wheels on aarch64 for linux".
    """
    templates = {
        (name.head.template, name.opener): key
        for key, names in groups.items()
        if len(names) > 1 and key.stem and not key.expressions
        for name in names
    }
    if not templates:
        return
    for key, names in groups.items():
        head, opener = names[0].head, names[0].opener
        if key.expressions or not head.possible_values or len(head.stem) > _MAX_STEM_WORDS:
            continue
        for at, word in enumerate(head.template):
            other = templates.get(((*head.template[:at], VALUE, *head.template[at + 1 :]), opener))
            if other and word != VALUE and not any(map(task_of, word.split("-"))):
                yield other, key


def _is_convincing(names: list[Name]) -> bool:
    """Return whether what varies looks like values, and not like separately written job names."""
    if len(names) < 2:
        return False
    if len({(name.head.possible_values, name.head.template) for name in names}) > 1:
        return True
    if len(names) > 2 or not any(name.opener for name in names):
        return True
    tails = [name.tail.strip() for name in names]
    if all(name.opener == "(" for name in names) and all(" " not in tail or ", " in tail for tail in tails):
        return True
    values = {tuple(token.text for token in tokenise(tail) if token.kind != PLAIN) for tail in tails}
    return len(values - {()}) > 1

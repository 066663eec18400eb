"""Matches a workflow file's jobs and their `needs` to the jobs that GitHub lists."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from ciwatch.model.values import Value
from ciwatch.workflow.definitions import JobDefinition, Variant

_EXPRESSION = re.compile(r"\$\{\{.*?\}\}")
# GitHub cuts a longer name to three less, and adds three dots. It counts UTF-16 units.
_LONGEST_NAME = 100


class Match(NamedTuple):
    """A listed job that the file predicts. With no variant, it stands for a matrix that was not expanded."""

    key: str
    variant: Variant | None
    callee: str = ""


class Graph(Value):
    """A workflow's job definitions by key, their depths in the `needs` graph, and the jobs of each."""

    definitions: Mapping[str, JobDefinition]
    stages: Mapping[str, int]
    # Job name to the key of its definition. Names that fit none, or several equally, are left out.
    keys: Mapping[str, str]
    # Every listed job was placed, so a definition with no job really is not listed yet.
    complete: bool
    # By job name. A name that only resembles its definition's is in `keys` but not here.
    matches: Mapping[str, Match]

    def label(self, key: str) -> str:
        """Return the definition's name, or its key if the name has an expression."""
        name = self.definitions[key].name
        return key if "${{" in name else name

    def needs(self, key: str) -> list[str]:
        return [need for need in self.definitions[key].needs if need in self.definitions]

    def upstream_of(self, key: str) -> set[str]:
        """Return the keys of all the definitions that this one needs, directly or not."""
        found, pending = set(), self.needs(key)
        while pending:
            if (need := pending.pop()) not in found:
                found.add(need)
                pending += self.needs(need)
        return found


@lru_cache(maxsize=128)
def build_graph(definitions: tuple[JobDefinition, ...], names: tuple[str, ...]) -> Graph | None:
    """Match job names to definitions. Return None if no name matches or the `needs` have a cycle."""
    by_key = {definition.key: definition for definition in definitions}
    needs = {key: [need for need in each.needs if need in by_key] for key, each in by_key.items()}
    stages: dict[str, int] = {}
    try:
        for key in TopologicalSorter(needs).static_order():
            stages[key] = 1 + max((stages[need] for need in needs[key]), default=-1)
    except CycleError:
        return None
    templates = [(definition.key, _EXPRESSION.split(definition.name)) for definition in definitions]
    predicted = _predicted_names(definitions)
    keys: dict[str, str] = {}
    matches: dict[str, Match] = {}
    for name in set(names):
        found = _look_up(name, predicted)
        owners = {match.key for match in found}
        owner = owners.pop() if len(owners) == 1 else _best_fit(name, templates)
        if owner:
            keys[name] = owner
            found = found or set(_partly_predicted(name, by_key[owner]))
            if len(found) == 1:
                matches[name] = found.pop()
    return Graph(by_key, stages, keys, len(keys) == len(set(names)), matches) if keys else None


def _predicted_names(definitions: Sequence[JobDefinition]) -> dict[tuple[str, bool], set[Match]]:
    """Return the possible matches, by name and by whether a called job's name follows it."""
    predicted: defaultdict[tuple[str, bool], set[Match]] = defaultdict(set)
    for definition in definitions:
        for variant in definition.variants:
            if len(variant.name) == 1:
                for name in (variant.name[0], as_listed(variant.name[0])):
                    predicted[name, bool(definition.calls)].add(Match(definition.key, variant))
                    # A caller that was skipped has no callee.
                    predicted[name, False].add(Match(definition.key, variant))
    for definition in definitions:
        # A matrix that was skipped is one job, under its bare name or its template.
        if definition.variants and (definition.name, False) not in predicted:
            predicted[definition.name, False].add(Match(definition.key, None))
    return predicted


def may_give(definition: JobDefinition, name: str) -> bool:
    """Return whether one of the definition's jobs may have this name."""
    if not has_known_names(definition):
        return _fits(name, _EXPRESSION.split(definition.name))
    names = {variant.name[0] for variant in definition.variants}
    if definition.calls:
        return name in names or any(caller in names for caller, _ in _callers(name))
    return name in names or name in map(as_listed, names)


def has_known_names(definition: JobDefinition) -> bool:
    """Return whether the file alone says what the definition's jobs are called."""
    return bool(definition.variants) and all(len(variant.name) == 1 for variant in definition.variants)


def as_listed(name: str) -> str:
    """Return the name as GitHub lists it, which cuts a long one."""
    units = name.encode("utf-16-le")
    if len(units) <= 2 * _LONGEST_NAME:
        return name
    return units[: 2 * (_LONGEST_NAME - 3)].decode("utf-16-le", "ignore") + "..."


def _callers(name: str) -> Iterator[tuple[str, str]]:
    """Yield each way to split a name into "caller / callee", since a value may hold the slash too."""
    for slash in re.finditer(" / ", name):
        yield name[: slash.start()], name[slash.end() :]


def _look_up(name: str, predicted: Mapping[tuple[str, bool], set[Match]]) -> set[Match]:
    return set(predicted.get((name, False), ())) or {
        match._replace(callee=callee)
        for caller, callee in _callers(name)
        for match in predicted.get((caller, True), ())
    }


def _partly_predicted(name: str, definition: JobDefinition) -> Iterator[Match]:
    """Yield the variants with unknown parts that explain most of the name: 3.10 beats 3.1."""
    splits = list(_callers(name)) if definition.calls else [(name, "")]
    for caller, callee in splits:
        found = [
            variant
            for variant in definition.variants
            if caller.startswith(variant.name[0])
            and len(variant.name) > 1
            and _matches_pieces(caller, variant.name)
        ]
        if found:
            most = max(sum(map(len, variant.name)) for variant in found)
            for variant in found:
                if sum(map(len, variant.name)) == most:
                    yield Match(definition.key, variant, callee)
            return


def _matches_pieces(name: str, pieces: Sequence[str]) -> bool:
    """Return whether the name is these pieces with anything between them. It does not backtrack."""
    at, end = len(pieces[0]), len(name) - len(pieces[-1])
    if at > end or not name.endswith(pieces[-1]) or not name.startswith(pieces[0]):
        return False
    for piece in pieces[1:-1]:
        at = name.find(piece, at, end)
        if at < 0:
            return False
        at += len(piece)
    return True


def _best_fit(name: str, templates: list[tuple[str, list[str]]]) -> str | None:
    """Return the key of the one definition whose literal text explains the most of the name."""
    fits: dict[int, list[str]] = defaultdict(list)
    for key, literals in templates:
        if _fits(name, literals):
            fits[sum(map(len, literals))].append(key)
    best = fits[max(fits)] if fits else []
    return best[0] if len(best) == 1 else None


def _fits(name: str, literals: list[str]) -> bool:
    if not name.startswith(literals[0]):
        return False
    if len(literals) == 1:
        rest = name[len(literals[0]) :]
        return not rest or rest.startswith((" (", " / "))
    return (
        name.endswith("...")
        or _matches_pieces(name, literals)
        or _matches_pieces(name, [*literals[:-1], literals[-1] + " / ", ""])
    )

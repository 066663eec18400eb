"""Lays a workflow file's `needs` over the jobs that GitHub lists."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter

from ciwatch.model.topics import JobDefinition

_EXPRESSION = re.compile(r"\$\{\{.*?\}\}")


@dataclass(frozen=True)
class Graph:
    definitions: Mapping[str, JobDefinition]
    stages: Mapping[str, int]
    # Job name to the key of its definition. Names that fit none, or several equally, are left out.
    keys: Mapping[str, str]
    # Every listed job was placed, so a definition with no job really is not listed yet.
    complete: bool

    def label(self, key: str) -> str:
        name = self.definitions[key].name
        return key if "${{" in name else name

    def needs(self, key: str) -> list[str]:
        return [need for need in self.definitions[key].needs if need in self.definitions]

    def upstream_of(self, key: str) -> set[str]:
        """All that it needs, directly or not."""
        found, due = set(), self.needs(key)
        while due:
            if (need := due.pop()) not in found:
                found.add(need)
                due += self.needs(need)
        return found


@lru_cache(maxsize=128)
def build_graph(definitions: tuple[JobDefinition, ...], names: tuple[str, ...]) -> Graph | None:
    by_key = {definition.key: definition for definition in definitions}
    needs = {key: [need for need in each.needs if need in by_key] for key, each in by_key.items()}
    stages: dict[str, int] = {}
    try:
        for key in TopologicalSorter(needs).static_order():
            stages[key] = 1 + max((stages[need] for need in needs[key]), default=-1)
    except CycleError:
        return None
    templates = [(definition.key, _EXPRESSION.split(definition.name)) for definition in definitions]
    keys = {name: fit for name in set(names) if (fit := _best_fit(name, templates))}
    return Graph(by_key, stages, keys, len(keys) == len(set(names))) if keys else None


def _best_fit(name: str, templates: list[tuple[str, list[str]]]) -> str | None:
    """The definition that accounts for the most of the name."""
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
    # fnmatch does not backtrack without bound, as a regular expression from the file could.
    pattern = "*".join(re.sub(r"([*?\[])", r"[\1]", literal) for literal in literals)
    return name.endswith("...") or fnmatchcase(name, pattern) or fnmatchcase(name, pattern + " / *")

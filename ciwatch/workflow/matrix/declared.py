"""Builds exact families from the workflow file, and leaves to the guess what the file does not explain."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache

from ciwatch.workflow.definitions import JobDefinition, Variant
from ciwatch.workflow.graph import Match, build_graph
from ciwatch.workflow.matrix.family import Family, Member
from ciwatch.workflow.matrix.inference import assemble, find_columns, infer, merge_covarying
from ciwatch.workflow.matrix.naming import name_axes
from ciwatch.workflow.matrix.phrases import Column
from ciwatch.workflow.matrix.words import CONNECTORS, natural_key

_EXPRESSION = re.compile(r"\$\{\{.*?\}\}")
_SEPARATORS = " -–—_,:/.|•·=@()[]"


@lru_cache(maxsize=128)
def find_families(definitions: tuple[JobDefinition, ...], names: tuple[str, ...]) -> tuple[Family, ...]:
    """Return the file's matrices in its order, then the families guessed among the other jobs."""
    graph = build_graph(definitions, names) if definitions else None
    if graph is None:
        return infer(names).families
    listed: defaultdict[str, dict[int, Match]] = defaultdict(dict)
    with_unpredicted_jobs: set[str] = set()
    for index, name in enumerate(names):
        if match := graph.matches.get(name):
            listed[match.key][index] = match
        elif key := graph.keys.get(name):
            with_unpredicted_jobs.add(key)
    families: list[Family] = []
    explained: set[int] = set()
    unexplained_matrices = []
    for definition in definitions:
        if definition.calls and not any(variant.values for variant in definition.variants):
            # Its jobs are another file's.
            continue
        matches = listed[definition.key]
        jobs = {index: match for index, match in matches.items() if match.variant is not None}
        is_contradicted = definition.key in with_unpredicted_jobs and _has_own_words(definition)
        # Different names for one prediction differ in something that the file does not show.
        is_vague = len({names[index] for index in jobs}) > len(set(jobs.values()))
        if not definition.variants or is_contradicted or is_vague:
            unexplained_matrices.append(dict(definition.matrix))
            continue
        explained.update(matches)
        if len(jobs) > 1:
            families.append(_declared_family(definition, jobs))
    guesses = _guess_rest(names, explained)
    return (*families, *(name_axes(family, unexplained_matrices) for family in guesses))


def _guess_rest(names: tuple[str, ...], explained: set[int]) -> Iterator[Family]:
    rest = [index for index in range(len(names)) if index not in explained]
    for guess in infer(tuple(names[index] for index in rest)).families:
        members = tuple(Member(rest[member.index], member.values) for member in guess.members)
        yield Family(guess.title, guess.axes, members)


def _has_own_words(definition: JobDefinition) -> bool:
    """Return whether the name has literal text. One made only of expressions resembles any job."""
    return bool(_EXPRESSION.sub("", definition.name).strip())


def _declared_family(definition: JobDefinition, jobs: Mapping[int, Match]) -> Family:
    """Return the family of a definition's jobs, with the file's keys as axes and its order of values."""
    place: dict[Variant | None, int] = {variant: at for at, variant in enumerate(definition.variants)}
    order = sorted(jobs, key=lambda index: place[jobs[index].variant])
    rows = [dict(variant.values) for index in order if (variant := jobs[index].variant)]
    declared = dict(definition.matrix)
    position = {key: at for at, key in enumerate(declared)}
    keys = sorted(
        dict.fromkeys(key for row in rows for key in row),
        key=lambda key: position.get(key.partition(".")[0], len(position)),
    )
    columns = [Column(key, _strip_separators([row.get(key, "") for row in rows])) for key in keys]
    constant = [column.values[0] for column in columns if len(set(column.values)) == 1]
    declared_order: dict[Column, list[str]] = {}
    for key, column in zip(keys, columns, strict=True):
        shown = dict(zip((row.get(key, "") for row in rows), column.values, strict=True))
        declared_order[column] = [shown[value] for value in declared.get(key, ()) if value in shown]
    callee = ""
    if definition.calls:
        callee, called = _callee_columns([jobs[index].callee for index in order], rows)
        columns += called
    columns = merge_covarying(columns)
    orders = [
        dict.fromkeys([*declared_order.get(column, ()), *column.values])
        if column.name
        else sorted(set(column.values), key=natural_key)
        for column in columns
    ]
    title = " · ".join(dict.fromkeys(filter(None, [_title(definition), *constant, callee])))
    return assemble(title, columns, [[index] for index in order], orders)


def _strip_separators(values: list[str]) -> tuple[str, ...]:
    """Strip the punctuation that an optional part of a name brings, as in "-fast" or "(debug)"."""
    if "" not in values:
        return tuple(values)
    bare = {value: re.sub(r"^[-_,/:] ?(?=[a-z])|^\((.*)\)$", r"\1", value) for value in set(values)}
    return tuple(map(bare.__getitem__, values)) if len(set(bare.values())) == len(bare) else tuple(values)


def _callee_columns(callees: list[str], rows: list[dict[str, str]]) -> tuple[str, list[Column]]:
    """Guess a title and axes from the called jobs' names, without the caller's values that they repeat."""
    texts = [
        " ".join(word for word in callee.split() if word.strip("(),") not in row.values())
        for callee, row in zip(callees, rows, strict=True)
    ]
    distinct = sorted(set(texts))
    if len(distinct) == 1:
        return distinct[0], []
    title, columns = find_columns(distinct)
    at = {text: row for row, text in enumerate(distinct)}
    return title, [Column(each.name, tuple(each.values[at[text]] for text in texts)) for each in columns]


def _title(definition: JobDefinition) -> str:
    """Return the literal words of the definition's name, or else its key."""
    if "${{" not in definition.name:
        return definition.name
    words: list[str] = []
    for literal in _EXPRESSION.split(definition.name):
        part = [
            word for word in re.split(r"[\s()\[\]]+", literal.strip(_SEPARATORS)) if word.strip(_SEPARATORS)
        ]
        while part and part[-1].lower() in CONNECTORS:
            part.pop()
        words += part
    return " ".join(words) or definition.key

"""Builds each group of names into a family with a title and axes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from ciwatch.workflow.matrix.alignment import align
from ciwatch.workflow.matrix.family import Axis, Family, Inference, Member
from ciwatch.workflow.matrix.fields import BEFORE, INSIDE, Segment, split_fields
from ciwatch.workflow.matrix.grouping import group_names
from ciwatch.workflow.matrix.phrases import Column, split_phrases
from ciwatch.workflow.matrix.words import natural_key


@lru_cache(maxsize=128)
def infer(names: tuple[str, ...]) -> Inference:
    """Guess the families among the job names of one run. Input order only tells equal names apart."""
    indices: defaultdict[str, list[int]] = defaultdict(list)
    for index, name in enumerate(names):
        indices[name].append(index)
    groups = [sorted(group) for group in group_names(Counter(names))]
    families = [_build_family(group, indices) for group in groups]
    families.sort(key=lambda family: (natural_key(family.title), names[family.members[0].index]))
    grouped = {name for group in groups for name in group}
    singles = sorted(indices.keys() - grouped, key=natural_key)
    return Inference(tuple(families), tuple(indices[name][0] for name in singles))


def _build_family(names: list[str], indices: Mapping[str, list[int]]) -> Family:
    title, columns = find_columns(names) if len(names) > 1 else (names[0], [])
    columns = merge_covarying(columns)
    orders = [sorted(set(column.values), key=natural_key) for column in columns]
    return assemble(title, columns, [indices[name] for name in names], orders)


def assemble(
    title: str, columns: Sequence[Column], indices: Sequence[Sequence[int]], orders: Sequence[Iterable[str]]
) -> Family:
    """Build a family from columns, numbering any jobs that have the same values.

    `indices` are the jobs in each row of the columns, and `orders` each column's distinct values.
    """
    axes = [Axis(column.name, tuple(order)) for column, order in zip(columns, orders, strict=True)]
    jobs = [
        (index, tuple(column.values[row] for column in columns))
        for row, row_indices in enumerate(indices)
        for index in row_indices
    ]
    if len({values for _, values in jobs}) < len(jobs):
        seen: Counter[tuple[str, ...]] = Counter()
        for position, (index, values) in enumerate(jobs):
            seen[values] += 1
            jobs[position] = (index, (*values, f"#{seen[values]}"))
        axes.append(Axis(None, tuple(f"#{number + 1}" for number in range(max(seen.values())))))
    ranks = [{value: rank for rank, value in enumerate(axis.values)} for axis in axes]
    jobs.sort(key=lambda job: list(map(dict.__getitem__, ranks, job[1])))
    return Family(title, tuple(axes), tuple(Member(*job) for job in jobs))


def find_columns(names: Sequence[str]) -> tuple[str, list[Column]]:
    """Return the title that these distinct names share, and a column for each thing that varies."""
    fields = [_without_repeats(split_fields(name)) for name in names]
    title: list[str] = []
    columns: list[Column] = []
    for place in sorted({place for segments in fields for place in segments}):
        joiner = ", " if place.side == INSIDE else " "
        for position, texts in enumerate(align([segments.get(place, ()) for segments in fields], joiner)):
            constant, varying = split_phrases(texts, delimited=place.side != BEFORE or position > 0)
            columns += varying
            if constant and constant not in title:
                title.append(constant)
    return _keep_versions_apart(" · ".join(title), columns, names[0])


def _keep_versions_apart(title: str, columns: list[Column], name: str) -> tuple[str, list[Column]]:
    """Move a word from the title back to its versions where several columns are versions.

    In "Python 3.12, Django 5.0", a bare 5.0 would not say what it is the version of.
    """
    owners = {}
    numeric = [at for at, column in enumerate(columns) if column.values[0][:1].isdigit()]
    for at in numeric if len(numeric) > 1 else ():
        if not columns[at].name:
            value = columns[at].values[0]
            found = re.findall(rf"\b([^\W\d]\w*)[ -]{re.escape(value)}(?![\w.])", name)
            if len(found) == 1 and title.split().count(found[0]) == 1:
                owners[at] = found[0]
    for at, owner in list(owners.items())[1:]:
        columns[at] = Column(None, tuple(value and f"{owner} {value}" for value in columns[at].values))
        parts = (" ".join(word for word in part.split() if word != owner) for part in title.split(" · "))
        title = " · ".join(filter(None, parts))
    return title, columns


def _without_repeats(fields: dict[Segment, tuple[str, ...]]) -> dict[Segment, tuple[str, ...]]:
    """Drop the caller's values where the called job repeats them: "test (arm) / unit arm"."""
    passed = fields.get(Segment(0, INSIDE))
    if passed:
        for place, texts in fields.items():
            if place.part:
                kept = (" ".join(word for word in field.split() if word not in passed) for field in texts)
                fields[place] = tuple(field for field in kept if field)
    return fields


def merge_covarying(columns: list[Column]) -> list[Column]:
    """Merge the columns that divide the jobs in the same way, and drop the constant ones."""
    together: defaultdict[tuple[int, ...], list[Column]] = defaultdict(list)
    for column in columns:
        numbers = {value: number for number, value in enumerate(dict.fromkeys(column.values))}
        if len(numbers) > 1:
            together[tuple(map(numbers.__getitem__, column.values))].append(column)
    return [same[0] if len(same) == 1 else _merged(same) for same in together.values()]


def _contains(longer: Column, shorter: Column) -> bool:
    pairs = set(zip(longer.values, shorter.values, strict=True))
    return all(short.lower() in long.lower() for long, short in pairs)


def _merged(columns: list[Column]) -> Column:
    """Join the columns' values, leaving out a column whose values another one contains."""
    kept: list[Column] = []
    for column in sorted(columns, key=lambda column: -sum(map(len, column.values))):
        if not any(_contains(longer, column) for longer in kept):
            kept.append(column)
    kept.sort(key=columns.index)
    names = [column.name for column in kept if column.name]
    rows = zip(*(column.values for column in kept), strict=True)
    return Column(
        ", ".join(names) if len(names) == len(kept) else None,
        tuple(" ".join(filter(None, row)) for row in rows),
    )

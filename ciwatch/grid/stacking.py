"""Shows one-axis families that run over the same values as the rows of one grid.

Five jobs that each run on three systems are five matrices, but "all of Windows is red" only shows when
they share their columns.
"""

from collections import defaultdict
from collections.abc import Sequence
from os.path import commonprefix

from ciwatch.workflow.matrix import Axis, Family, Member

# Looking for a fuller set of values compares every pair of sets.
_MAX_SETS = 50
_SEPARATORS = " ·/"


def stack_alike(families: Sequence[Family]) -> list[Family]:
    """Return the families in order, with similar ones joined into one where the first of them stood."""
    rows = {at: row for at, family in enumerate(families) if (row := _as_row(family))}
    candidates = {at: frozenset(row.axes[0].values) for at, row in rows.items()}
    fullest = sorted(dict.fromkeys(candidates.values()), key=len, reverse=True)[:_MAX_SETS]
    stacks: defaultdict[frozenset[str], dict[str, int]] = defaultdict(dict)
    for at, values in candidates.items():
        # A family joins a fuller one if it has at least two thirds of its values.
        supersets = (other for other in fullest if values <= other and 3 * len(values) >= 2 * len(other))
        full = next(supersets, values)
        stacks[full].setdefault(families[at].title, at)
    placed = dict(enumerate(families))
    for stack in stacks.values():
        if len(stack) > 1:
            first, *others = stack.values()
            placed[first] = _stacked([rows[at] for at in stack.values()])
            for at in others:
                del placed[at]
    return list(placed.values())


def _as_row(family: Family) -> Family | None:
    """Return the family reduced to one axis, or None if no axis alone tells its jobs apart."""
    if not family.title or family.axes[-1].values[0].startswith("#"):
        return None
    if len(family.axes) == 1:
        return family
    if all(len(axis.values) < len(family.members) for axis in family.axes):
        return None
    members = tuple(Member(job.index, (" ".join(filter(None, job.values)),)) for job in family.members)
    values = tuple(dict.fromkeys(job.values[0] for job in members))
    return Family(family.title, (Axis(None, values),), members) if len(values) == len(members) else None


def _stacked(families: list[Family]) -> Family:
    shared = max((family.axes[0] for family in families), key=lambda axis: len(axis.values))
    values = dict.fromkeys([*shared.values, *(value for one in families for value in one.axes[0].values)])
    title, labels = _shared_start([family.title for family in families])
    members = (
        Member(job.index, (label, *job.values))
        for one, label in zip(families, labels, strict=True)
        for job in one.members
    )
    axes = (Axis(None, tuple(labels)), Axis(shared.name, tuple(values)))
    return Family(title, axes, tuple(members))


def _shared_start(titles: list[str]) -> tuple[str, list[str]]:
    """Return the words that start every title, and what is left of each."""
    shared = commonprefix(titles)  # noqa: RUF071 (characters are meant, not path components)
    end = max(map(shared.rfind, " -_")) + 1
    rest = [title[end:].lstrip(_SEPARATORS) for title in titles]
    if all(rest) and len(set(rest)) == len(rest):
        return shared[:end].rstrip(_SEPARATORS + "-_"), rest
    return "", titles

"""Names a guessed family's axes after the keys of the workflow file's matrices."""

import re
from collections.abc import Mapping, Sequence

from ciwatch.model.values import replace
from ciwatch.workflow.matrix.family import Axis, Family

# The share of an axis's values that a key must list. `include` may add others.
_MIN_SHARE = 0.6


def name_axes(family: Family, matrices: Sequence[Mapping[str, Sequence[str]]]) -> Family:
    """Return the family with a name on each axis whose values point to exactly one key."""
    candidates = [[_best_keys(axis, matrix) for axis in family.axes] for matrix in matrices]
    scores = [sum(score for score, _ in candidate) for candidate in candidates]
    best = max(scores, default=0)
    if not best:
        return family
    likeliest = [candidate for candidate, score in zip(candidates, scores, strict=True) if score == best]
    keys = [{key for candidate in likeliest for key in candidate[at][1]} for at in range(len(family.axes))]
    proposed = [
        axis.name or (axis_keys.pop() if len(axis_keys) == 1 else None)
        for axis, axis_keys in zip(family.axes, keys, strict=True)
    ]
    axes = tuple(
        replace(axis, name=name) if proposed.count(name) == 1 else axis
        for axis, name in zip(family.axes, proposed, strict=True)
    )
    return replace(family, axes=axes)


def _best_keys(axis: Axis, matrix: Mapping[str, Sequence[str]]) -> tuple[float, list[str]]:
    """Return the best score of any key for the axis's values, and the keys that reach it."""
    values = {value.casefold() for value in axis.values if value}
    scores = {}
    for key, listed in matrix.items():
        declared = {value.casefold() for value in listed}
        # A constant word may have moved to the title: "3.12" is what remains of "python 3.12".
        words = {word for value in declared for word in re.split(r"[-_ ]", value)}
        matched = max(len(values & declared), len(values & words) if values <= words else 0)
        if matched > 1 and matched >= _MIN_SHARE * len(values):
            scores[key] = matched / len(values) + matched / max(len(declared), matched)
    best = max(scores.values(), default=0.0)
    return best, [key for key, score in scores.items() if score == best]

"""Names a guessed family's axes after the keys of the workflow file's matrices."""

import re
from collections.abc import Mapping, Sequence

from ciwatch.model.values import replace
from ciwatch.workflow.matrix.family import Axis, Family

# `include` may add values that the key's own list lacks.
_ENOUGH = 0.6


def name_axes(family: Family, matrices: Sequence[Mapping[str, Sequence[str]]]) -> Family:
    """The family with names on those axes whose values point to exactly one key."""
    readings = [[_best_keys(axis, matrix) for axis in family.axes] for matrix in matrices]
    scores = [sum(score for score, _ in reading) for reading in readings]
    best = max(scores, default=0)
    if not best:
        return family
    likeliest = [reading for reading, score in zip(readings, scores, strict=True) if score == best]
    keys = [{key for reading in likeliest for key in reading[at][1]} for at in range(len(family.axes))]
    proposed = [
        axis.name or (own.pop() if len(own) == 1 else None)
        for axis, own in zip(family.axes, keys, strict=True)
    ]
    axes = tuple(
        replace(axis, name=name) if proposed.count(name) == 1 else axis
        for axis, name in zip(family.axes, proposed, strict=True)
    )
    return replace(family, axes=axes)


def _best_keys(axis: Axis, matrix: Mapping[str, Sequence[str]]) -> tuple[float, list[str]]:
    values = {value.casefold() for value in axis.values if value}
    scores = {}
    for key, listed in matrix.items():
        declared = {value.casefold() for value in listed}
        # A constant word may have moved to the title: "3.12" is what remains of "python 3.12".
        words = {word for value in declared for word in re.split(r"[-_ ]", value)}
        matched = max(len(values & declared), len(values & words) if values <= words else 0)
        if matched > 1 and matched >= _ENOUGH * len(values):
            scores[key] = matched / len(values) + matched / max(len(declared), matched)
    best = max(scores.values(), default=0.0)
    return best, [key for key, score in scores.items() if score == best]

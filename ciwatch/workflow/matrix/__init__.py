"""Finds a run's matrices, which the API does not give: in its workflow file, or else in its jobs' names.

The result is a `family` for each matrix. `declared.find_families` builds those that the file spells out,
and passes the other jobs to `inference.infer`, which guesses in these steps:

1. `stems` parses each name into a stem and values, with the vocabulary in `words`.
2. `grouping` groups the names by stem, and `repetition` finds groups that the vocabulary misses.
3. `fields` cuts a group's names at their separators, and `alignment` lines the fields up in columns.
4. `phrases` splits each column into constant words and axes.
5. `inference` assembles the family, and `naming` names its axes after the file's keys.

Afterwards, `pattern` can say which of a family's values explains its failures.
"""

from ciwatch.workflow.matrix.declared import find_families
from ciwatch.workflow.matrix.family import Axis, Family, Inference, Member
from ciwatch.workflow.matrix.inference import infer
from ciwatch.workflow.matrix.pattern import describe_pattern
from ciwatch.workflow.matrix.words import kind_of, natural_key

__all__ = [
    "Axis",
    "Family",
    "Inference",
    "Member",
    "describe_pattern",
    "find_families",
    "infer",
    "kind_of",
    "natural_key",
]

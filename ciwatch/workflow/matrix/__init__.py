"""Finds a run's matrices, which the API does not give: in its workflow file, or else in its jobs' names."""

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

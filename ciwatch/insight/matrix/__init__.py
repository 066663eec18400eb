"""Recovers matrices from job names, which are all that GitHub's API gives."""

from ciwatch.insight.matrix.family import Axis, Family, Inference, Member
from ciwatch.insight.matrix.inference import infer
from ciwatch.insight.matrix.naming import name_axes
from ciwatch.insight.matrix.pattern import describe_pattern
from ciwatch.insight.matrix.words import natural_key

__all__ = ["Axis", "Family", "Inference", "Member", "describe_pattern", "infer", "name_axes", "natural_key"]

"""What is inferred from the job names of one run."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Axis:
    """One thing that varies. Its values are in natural order, and one may be empty."""

    name: str | None
    values: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Member:
    """A job, by its position among the names, with its value on each axis."""

    index: int
    values: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Family:
    """Jobs that belong in one grid. No two members have the same values; the title may be empty."""

    title: str
    axes: tuple[Axis, ...]
    members: tuple[Member, ...]


@dataclass(frozen=True, slots=True)
class Inference:
    """Every job is in exactly one family or among the singles."""

    families: tuple[Family, ...]
    singles: tuple[int, ...]

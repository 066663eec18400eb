"""What the layout is asked for: sections of job names, at a density."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

Matrices = tuple[tuple[tuple[str, tuple[str, ...]], ...], ...]


def freeze_matrices(matrices: Iterable[Mapping[str, Sequence[str]]]) -> Matrices:
    """A workflow file's matrices in the hashable form that a section holds."""
    return tuple(tuple((key, tuple(values)) for key, values in matrix.items()) for matrix in matrices)


@dataclass(frozen=True, slots=True)
class Section:
    """One workflow run, or the other apps' checks.

    `shown` holds the indices that pass a filter, and `stages` each job's depth in the `needs` graph.
    """

    key: Hashable
    title: str
    names: tuple[str, ...]
    shown: frozenset[int] | None = None
    folded: bool = False
    matrices: Matrices = ()
    stages: tuple[int, ...] = ()


class Density(Enum):
    """From roomiest to tightest."""

    FULL = "full"  # a glyph and "15m 39s"
    BRIEF = "brief"  # a glyph and "15m"
    GLYPH = "glyph"  # a glyph alone; a small workflow takes one line
    TIGHT = "tight"  # as GLYPH, with no blank lines

    @property
    def duration_width(self) -> int:
        return 7 if self is Density.FULL else 3 if self is Density.BRIEF else 0

    @property
    def cell_width(self) -> int:
        """The cursor's mark, the glyph, and any duration after a space."""
        return 3 + self.duration_width if self.duration_width else 2

"""The layout's input: sections of job names, and a density."""

from collections.abc import Hashable
from enum import Enum

from ciwatch.model.values import Value
from ciwatch.workflow.matrix import Family


class GridSection(Value):
    """One workflow run, or the other apps' checks.

    `shown` holds the indices that pass a filter, and `stages` each job's depth in the `needs` graph.
    Without `families`, they are guessed from the names.
    """

    key: Hashable
    title: str
    names: tuple[str, ...]
    shown: frozenset[int] | None = None
    folded: bool = False
    families: tuple[Family, ...] | None = None
    stages: tuple[int, ...] = ()


class Density(Enum):
    """How much is shown of each job, from roomiest to tightest."""

    FULL = "full"  # a glyph and "15m 39s"
    BRIEF = "brief"  # a glyph and "15m"
    GLYPH = "glyph"  # a glyph alone; a small workflow takes one line
    TIGHT = "tight"  # as GLYPH, with no blank lines

    @property
    def duration_width(self) -> int:
        return 7 if self is Density.FULL else 3 if self is Density.BRIEF else 0

    @property
    def cell_width(self) -> int:
        """Return the width of the cursor's mark, the glyph, and any duration after a space."""
        return 3 + self.duration_width if self.duration_width else 2

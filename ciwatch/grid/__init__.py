"""Places jobs on a sheet of text. States never enter, so a sheet stays still while they change."""

from ciwatch.grid.compose import fit, lay_out
from ciwatch.grid.section import Density, Section
from ciwatch.grid.sheet import Label, LabelRole, Line, Sheet, Spot

__all__ = [
    "Density",
    "Label",
    "LabelRole",
    "Line",
    "Section",
    "Sheet",
    "Spot",
    "fit",
    "lay_out",
]

"""Places jobs on a sheet of text. States never enter, so a sheet stays still while they change."""

from ciwatch.present.layout.compose import fit, lay_out
from ciwatch.present.layout.section import Density, Section
from ciwatch.present.layout.sheet import Label, Line, Role, Sheet, Spot

__all__ = [
    "Density",
    "Label",
    "Line",
    "Role",
    "Section",
    "Sheet",
    "Spot",
    "fit",
    "lay_out",
]

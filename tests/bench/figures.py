"""A measured figure with its target, and the table of them."""

import math
import operator
from dataclasses import dataclass

MB = 1e6
_COMPARISONS = {"<": operator.lt, "<=": operator.le}


@dataclass(frozen=True)
class Target:
    comparison: str
    limit: float
    source: str = ""


def under(limit):
    return Target("<", limit)


def at_most(limit, source=""):
    """No target where the limit is another figure that could not be measured."""
    return None if limit is None or not math.isfinite(limit) else Target("<=", limit, source)


@dataclass(frozen=True)
class Figure:
    """An infinite value is something that never happened."""

    measure: str
    value: float
    unit: str = ""
    target: Target | None = None
    gh: float | None = None

    @property
    def missed(self):
        return bool(self.target) and not _COMPARISONS[self.target.comparison](self.value, self.target.limit)

    def cells(self):
        goal = result = ""
        if target := self.target:
            goal = f"{target.comparison} {self._amount(target.limit)}"
            goal += f" ({target.source})" if target.source else ""
            result = "MISSED" if self.missed else "met"
        gh = "" if self.gh is None else self._amount(self.gh)
        return self.measure, self._amount(self.value), gh, goal, result

    def _amount(self, value):
        if math.isinf(value):
            return "never"
        digits = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        return f"{digits} {self.unit}".rstrip()


def table(figures_by_heading):
    """Markdown, so that it can be pasted into the docs."""
    rows = [("Measure", "ciwatch", "gh", "Target", "Result")]
    for heading, figures in figures_by_heading.items():
        rows += [(f"**{heading}**", "", "", "", ""), *(figure.cells() for figure in figures)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)

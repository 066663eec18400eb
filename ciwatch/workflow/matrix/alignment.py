"""Lines up rows of values in columns, when some rows have values missing or to spare."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

from ciwatch.workflow.matrix.words import PLAIN, kind_of

Values = tuple[str, ...]


def align(rows: Sequence[Values], joiner: str, by_kind: bool = False) -> list[Values]:
    """Return the rows' values as columns, with an empty text where a row has no value.

    The rows of the commonest shape define the columns. A shape is a length or, with `by_kind`, the kinds
    of the values in order. `joiner` restores a value that was cut because it contains the separator.
    """
    kind = cache(kind_of)
    shapes = {row: tuple(map(kind, row)) if by_kind else ("",) * len(row) for row in set(rows)}
    counts = Counter(shapes[row] for row in rows if row)
    if not counts:
        return []
    usual = max(counts, key=lambda shape: (counts[shape], len(shape), shape))
    regular = [row for row, shape in shapes.items() if shape == usual]
    if len(regular) == len(shapes):
        return list(zip(*rows, strict=True))
    return _align_to(regular, rows, joiner, kind)


def _align_to(
    regular: list[Values], rows: Sequence[Values], joiner: str, kind: Callable[[str], str]
) -> list[Values]:
    """Return the columns of the `regular` rows, then one for each kind of value that others have to spare."""
    values = [set(column) for column in zip(*regular, strict=True)]
    kinds = [set(map(kind, column)) for column in values]
    placed: dict[Values, Values] = {row: row for row in regular}
    spare: dict[Values, dict[str, str]] = {}
    irregular = set(rows) - placed.keys()

    def place_irregular(reserved: set[str]) -> set[str]:
        for row in irregular:
            placed[row], spare[row] = _place(row, list(map(kind, row)), values, kinds, joiner, reserved)
        return set().union(*spare.values())

    extra_kinds = place_irregular(set())
    # A kind of value that needs its own column in one row goes there in every row.
    if reserved := extra_kinds.difference(*kinds, [PLAIN]):
        extra_kinds = place_irregular(reserved)
    extras = [tuple(spare.get(row, {}).get(extra, "") for row in rows) for extra in sorted(extra_kinds)]
    return [*zip(*(placed[row] for row in rows), strict=True), *extras]


def _place(
    row: Values,
    row_kinds: list[str],
    values: list[set[str]],
    kinds: list[set[str]],
    joiner: str,
    reserved: set[str],
) -> tuple[Values, dict[str, str]]:
    """Return a row's values by column, and those left over by kind.

    A value claims a column that has the same value, else one of its kind, else any free one.
    """
    column_of: dict[int, int] = {}
    free = list(range(len(values)))

    def claim(wanted: Sequence[str | None], offered: list[set[str]]) -> None:
        for position, want in enumerate(wanted):
            if position not in column_of:
                column = next((column for column in free if want in offered[column]), None)
                if column is not None:
                    column_of[position] = column
                    free.remove(column)

    claim(row, values)
    matched_by_value = set(column_of)
    claim([None if kind == PLAIN else kind for kind in row_kinds], kinds)
    claim(row_kinds, kinds)
    cells = [""] * len(values)
    spare: dict[str, str] = {}
    for position, (value, kind) in enumerate(zip(row, row_kinds, strict=True)):
        before = position - 1
        follows_unknown = (
            before in column_of and before not in matched_by_value and row_kinds[before] == PLAIN
        )
        if position in column_of:
            cells[column_of[position]] = value
        elif free and kind not in reserved:
            column_of[position] = free.pop(0)
            cells[column_of[position]] = value
        elif follows_unknown and kind not in reserved:
            column_of[position] = column_of[before]
            cells[column_of[position]] += joiner + value
        else:
            spare_kind = PLAIN if kind.endswith("=") else kind
            spare[spare_kind] = spare[spare_kind] + joiner + value if spare_kind in spare else value
    return tuple(cells), spare

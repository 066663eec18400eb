"""Cuts a job's name at its explicit separators: brackets, commas, dashes and a reusable workflow's slash."""

import re
from typing import NamedTuple

BEFORE, INSIDE, AFTER = range(3)

EXPRESSION = re.compile(r"\$\{\{.*?(?:\}\}|$)")
OPENER = re.compile(r"[(\[]| (?:[-–—|•·>]|--|->) |::|: ")
_DELIMITER = re.compile(r"(\$\{\{.*?(?:\}\}|$)|[()\[\]]|\.\.\. / |, | (?:[-–—|•·>/]|--|->) |::|: )")
# Most names are of GitHub's default form, with nothing in them that needs the slower scan.
_DEFAULT_FORM = re.compile(r"(\w[\w.-]*(?: \w[\w.-]*)*) \((\w[\w./=+-]*(?:, \w[\w./=+-]*)*)\)")


class Segment(NamedTuple):
    """A place in a name: which part of `caller / callee`, and before, inside or after its brackets."""

    part: int
    side: int


_BASE, _VALUES = Segment(0, BEFORE), Segment(0, INSIDE)


def split_fields(name: str) -> dict[Segment, tuple[str, ...]]:
    """Return the texts between a name's separators, by the segment that they are in."""
    if usual := _DEFAULT_FORM.fullmatch(name):
        return {_BASE: (usual[1],), _VALUES: tuple(usual[2].split(", "))}
    found: dict[tuple[int, int], list[str]] = {}
    part, side, depth = 0, BEFORE, 0
    pieces = _DELIMITER.split(name)
    field = pieces[0]
    for delimiter, following in zip(pieces[1::2], pieces[2::2], strict=True):
        place = (part, side)
        ends_field = True
        if delimiter in "([":
            depth += 1
            ends_field = depth == 1
            side = INSIDE
        elif delimiter in ")]":
            ends_field = depth == 1
            depth = max(depth - 1, 0)
            side = AFTER if ends_field else side
        elif delimiter == "... / ":
            # GitHub cuts each part at 100 characters, and the closing bracket goes with the rest.
            field += "..."
            part, side, depth = part + 1, BEFORE, 0
        elif delimiter == " / " and not depth:
            part, side = part + 1, BEFORE
        elif depth > 1 or delimiter[0] == "$" or delimiter == (": " if depth else ", "):
            ends_field = False
        if not ends_field:
            field += delimiter + following
            continue
        if field := field.strip():
            found.setdefault(place, []).append(field)
        field = following
    if field := field.strip():
        found.setdefault((part, side), []).append(field)
    return {Segment(*place): tuple(fields) for place, fields in found.items()}

"""Joins the runners' signs into a few expressions, since each pass over 100 MB takes 0.06 s.

A sign is an expression that holds one of the stems. What stands before the stem has a fixed width. Signs are
looked for in raw bytes, so one must not cross a change of colour.
"""

import re
from collections.abc import Iterable

STEMS = ("ail", "AIL", "ERROR")


def joined(signs: Iterable[str]) -> list[re.Pattern[bytes]]:
    """Each expression starts with its stem, which the engine skips to at the speed of a plain search."""
    branches: dict[str, list[str]] = {}
    for sign in dict.fromkeys(signs):
        stem = next(stem for stem in STEMS if stem in sign)
        before, _, after = sign.partition(stem)
        branches.setdefault(stem, []).append(f"(?={after})(?<={before}{stem})")
    return [re.compile(f"{stem}(?:{'|'.join(each)})".encode()) for stem, each in branches.items()]

"""Joins the runners' signs into a few expressions, since each pass over 100 MB takes 0.06 s.

A sign is an expression that holds one of the stems. What stands before the stem has a fixed width. Signs are
looked for in raw bytes, so one must not cross a change of colour. One without a stem is looked for only
at the end of a step, which suits the last words of a runner.
"""

import re
from collections.abc import Iterable

# Among those that `stems.py` looks for.
SIGN_STEMS = ("ail", "AIL", "ERROR")
# `2 failed`, where a change of colour, which ends in "m", may stand on either side of the space.
SOME_FAILED = (r"[1-9m] fail", r"\d0 fail", r"[\d;]\dmfail", r"\[\dmfail")


def compiled(expression: bytes) -> re.Pattern[bytes]:
    """gh spells the escape character with a caret."""
    return re.compile(expression.replace(rb"\x1b", rb"(?:\x1b|\^\[)"))


def joined(signs: Iterable[str]) -> list[re.Pattern[bytes]]:
    """Each expression starts with its stem, which the engine skips to at the speed of a plain search."""
    branches: dict[str, list[str]] = {}
    for sign in dict.fromkeys(signs):
        if stem := next((stem for stem in SIGN_STEMS if stem in sign), None):
            before, _, after = sign.partition(stem)
            branches.setdefault(stem, []).append(f"(?<={before}{stem})(?={after})")
    return [compiled(f"{stem}(?:{'|'.join(each)})".encode()) for stem, each in branches.items()]


def stemless(signs: Iterable[str]) -> list[re.Pattern[bytes]]:
    return [compiled(sign.encode()) for sign in signs if not any(stem in sign for stem in SIGN_STEMS)]

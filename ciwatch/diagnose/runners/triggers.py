"""Joins the runners' triggers into a few expressions, since each pass over 100 MB takes 0.06 s.

A trigger is an expression for lines that a runner's reader wants to see. It holds one of the keywords, and
what stands before the keyword has a fixed width. Triggers are looked for in raw bytes, so one must not cross
a change of colour. One without a keyword is looked for only at the end of a step, which suits a runner's
summary.
"""

import re
from collections.abc import Iterable

# Among those that `keywords.py` looks for.
TRIGGER_KEYWORDS = ("ail", "AIL", "ERROR")
# `2 failed`, where a change of colour, which ends in "m", may stand on either side of the space.
SOME_FAILED = (r"[1-9m] fail", r"\d0 fail", r"[\d;]\dmfail", r"\[\dmfail")


def compiled(expression: bytes) -> re.Pattern[bytes]:
    """Compile an expression so that its escape character also matches `^[`, which is how gh spells it."""
    return re.compile(expression.replace(rb"\x1b", rb"(?:\x1b|\^\[)"))


def joined(triggers: Iterable[str]) -> list[re.Pattern[bytes]]:
    """Return one expression for each keyword's triggers.

    Each starts with its keyword, which the engine skips to at the speed of a plain search.
    """
    branches: dict[str, list[str]] = {}
    for trigger in dict.fromkeys(triggers):
        if keyword := next((keyword for keyword in TRIGGER_KEYWORDS if keyword in trigger), None):
            before, _, after = trigger.partition(keyword)
            branches.setdefault(keyword, []).append(f"(?<={before}{keyword})(?={after})")
    return [compiled(f"{keyword}(?:{'|'.join(each)})".encode()) for keyword, each in branches.items()]


def without_keywords(triggers: Iterable[str]) -> list[re.Pattern[bytes]]:
    """Return an expression for each trigger that holds no keyword."""
    return [
        compiled(trigger.encode())
        for trigger in triggers
        if not any(keyword in trigger for keyword in TRIGGER_KEYWORDS)
    ]

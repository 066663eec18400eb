"""Knows the words that assertion libraries print for every failure, whatever was compared."""

import re

# Every start imports this module, so the expression is left for `re` to compile when first used.
_MATCHER_THEN_VALUES = (
    r"(?P<matcher>(?:\w*[Ee]rror(?: \[\w+\])?: )?"
    r"(?:expect\([\w.()]{1,30}\)\.[\w.]{1,60}\([\w. ]{0,30}\)(?: failed)?(?: // [\w. ]{1,30})?"
    r"|assertion `left [=!]= right` failed|Assert\.\w{1,30}\(\) Failure(?:: \w{1,20} differ)?"
    r"|Not equal|Expected values to be [\w -]{1,30}|Expected equality of these values))"
    r"[,:]{1,2} (?P<values>(?i:expected|received|actual|left|[-+] ).*|\S{1,80} !==? .*)"
)


def values_first(message: str) -> str:
    """Move the values that an assertion compared before the words that its matcher always prints."""
    found = re.fullmatch(_MATCHER_THEN_VALUES, message)
    return f"{found['values']} · {found['matcher']}" if found else message

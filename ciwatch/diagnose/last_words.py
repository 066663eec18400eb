"""Recognises, for any tool, the last words that sum a failure up without saying what it was."""

import re

from ciwatch.diagnose.signature import is_generic

_COUNTED = (
    r"(?:errors?|warnings?|problems?|issues?|failures?|failed|failing|violations?|findings?|offenses?"
    r"|broken|invalid|mismatch(?:es)?|vulnerabilit(?:y|ies))"
)
_TALLY = re.compile(
    rf"(?i)(?<![\w.:/-])(?<!http )[1-9]\d{{0,8}}(?: of \d{{1,9}}|/\d{{1,9}})?"
    rf"\W{{1,2}}(?:[a-z()]{{1,20}} ){{0,3}}?({_COUNTED})\b"
    rf"|\b({_COUNTED})(?:[:=] {{0,9}}| )[1-9]\d{{0,8}}(?:/\d{{1,9}})?"
    rf"(?:$|[,)]| +\w+:| (?:sub)?tests?\b)"
    rf"|\b(?:found|encountered|with|had|has) (?:some |an? |one or more |[a-z]{{3,12}}ion )?({_COUNTED})"
    rf"(?:\W*$|, | (?:in|during) )"
    rf"|\b({_COUNTED}) (?:(?:was|were) )?(?:found|detected|encountered)\W*$"
)
_VERDICT = re.compile(
    r"(?i)\W{0,4}(?:\w{0,30}error\W{1,3})?"
    r"(?P<check>(?:[a-z:][a-z:-]{0,80} ){1,4}?(?:(?:has )?fail(?:ed|ure)?|did not pass))"
    r"(?:\W*$|\W{1,3}https?://\S+$|[,;.!] (?:please|see|fix|run|check|aborting|exiting)\b)"
)
# A place, a file or a quoted name says what went wrong.
_PARTICULAR = re.compile(r"""\w\.[A-Za-z]{1,5}(?:[:(]\d|:? [a-z])|(?<!\w)['"`‘][^\d\s]""")
_SAYS_NOTHING = re.compile(
    r"(?i)\W*(?:\w*error\W+|[\w ]{1,30}: )?(?:undefined|null|none|nil|\[?object Object)\W*"
    r"|AssertionError(?: \[\w+\])?: \d+ [!=]==? 0"
)
_LONGEST = 160


def sums_up(text: str) -> bool:
    """Return whether a line only counts failures, or says that a check has failed."""
    if len(text) > _LONGEST or _PARTICULAR.search(text):
        return False
    is_tally = "://" not in text and _TALLY.search(text)
    return bool(is_tally or _VERDICT.match(text) or _SAYS_NOTHING.fullmatch(text))


def counted_in(text: str) -> set[str]:
    """Return what a line counts, such as "error" and "warning"."""
    return {next(filter(None, found)).lower().removesuffix("s") for found in _TALLY.findall(text[:_LONGEST])}


def failed_check_in(text: str) -> str:
    """Return the words that say which check has failed, such as "Licence check failed", or nothing."""
    found = _VERDICT.match(text[:_LONGEST])
    return found["check"] if found and not is_generic(found["check"]) else ""

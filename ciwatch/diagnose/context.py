"""Finds what belongs with a clue: the rest of its message, its test, its place and its values."""

import re
from collections import Counter
from itertools import pairwise, takewhile

from ciwatch.diagnose.clues import STRONG, ScoredLine
from ciwatch.diagnose.locations import is_library
from ciwatch.diagnose.rules import ALL_PASSED, CAUSES, DIFF_HEADER, EXPLAINING, PASSED, SOURCE, Kind, Rule
from ciwatch.diagnose.signature import is_generic
from ciwatch.logs.line import Marker

_TEST_ABOVE, _TEST_BELOW = 300, 30
_DETAIL_ABOVE, _DETAIL_BELOW = 8, 14
_MAX_DETAILS = 4
_FRAME_WEIGHT = 4
_FILE_ABOVE = 200
_MAX_NAME_LINES = 6
_HAS_WORD = re.compile(r"\w")
_FILE_ALONE = re.compile(r"\S+\.\w+")
_TABLE_ROW = re.compile(r"\d+:\d+ ")
_UNFINISHED = re.compile(r":$| at \S+:\d+(?: \(\w+\):)?$|Failure/Error: ")
_GOAL = re.compile(r"^Failed to execute goal (?:.* )?on project \S+: (?=\S)")
_PREAMBLE = re.compile(
    r"\* What went wrong:|Execution failed for task |Error Message:$|Caused by:$|Problem \d+$"
)
_FRAMED = re.compile(r"[-=*#!~_━─⎯]{3,}.*[-=*#!~_━─⎯]{3,}$")
_INSTRUCTION = re.compile(
    r"(?i)\W*(?:error\W+)?(?:please|(?:re-?)?run|try|see|use|consider|make sure|hint:|help:|did you|if you"
    r"|you (?:can|may|might|should|need)|to (?:fix|resolve|update|reproduce|see)|for more|fix),? (?!fail)"
)
_VERDICT_ALONE = re.compile(r"(?i)\W*(?:[a-z]+ ){1,2}(?:failed|failure)\W*")
_EXIT_STATUS = re.compile(r"exit (?:status|code):? \d+$")
_MARKED_SOURCE = re.compile(r"(?:^| )> +\d+ \| ")
_NUMBERED = re.compile(r"\d+: ")
_STATEMENT_REACH = 3
_TRACE_LINES = 2000
_DIFF_LINES = 2000


def is_readable(clue: ScoredLine) -> bool:
    if clue.kind is Kind.NOISE or clue.row.marker is Marker.GROUP or not _HAS_WORD.search(clue.text):
        return False
    return not (clue.kind is Kind.DETAIL and is_library(clue.text))


def is_pass(clue: ScoredLine) -> bool:
    return clue.rule is PASSED or clue.rule is ALL_PASSED


def is_source(clue: ScoredLine) -> bool:
    return clue.rule is SOURCE or bool(_MARKED_SOURCE.search(clue.text))


def is_instruction(clue: ScoredLine) -> bool:
    return clue.rule.weight <= STRONG and bool(_INSTRUCTION.match(clue.text))


def introduces(clue: ScoredLine) -> bool:
    """Whether a message starts here and goes on in the next line."""
    return clue.kind in (Kind.MESSAGE, Kind.DIAGNOSTIC) and bool(
        clue.rule.pattern and _UNFINISHED.search(clue.text)
    )


def statement_beside(lead: ScoredLine, clues: list[ScoredLine]) -> ScoredLine:
    """What is wrong, where the lead is only advice about it, a banner over it, or the diff that shows it."""
    above = clues[max(lead.index - _STATEMENT_REACH, 0) : lead.index][::-1]
    below = clues[lead.index + 1 : lead.index + 1 + _STATEMENT_REACH]
    if lead.rule is DIFF_HEADER:
        rest = clues[lead.index : lead.index + _DIFF_LINES]
        last = max(clue.index for clue in takewhile(_is_in_diff, rest))
        near = [clue for clue in (*above, *clues[last + 1 : last + 1 + _STATEMENT_REACH]) if clue.score >= 1]
    elif is_instruction(lead) and not lead.text.endswith(":"):
        near = [*(clue for clue in (*above, *below) if clue.score), *above[:1]]
    elif _FRAMED.match(lead.text) and not lead.name:
        near = [clue for clue in below if clue.score]
    else:
        return lead
    return next(filter(_is_statement, near), lead)


def _is_in_diff(clue: ScoredLine) -> bool:
    return clue.rule is DIFF_HEADER or clue.row.text.startswith(
        (" ", "+", "-", "@@", "\\", "index ", "new file")
    )


def _is_statement(clue: ScoredLine) -> bool:
    if not is_readable(clue) or clue.kind in (Kind.DETAIL, Kind.SUMMARY) or clue.rule is DIFF_HEADER:
        return False
    is_aside = (
        _INSTRUCTION.match(clue.text) or _FRAMED.match(clue.text) or clue.text.startswith(("$ ", "> ", "+ "))
    )
    return not is_aside and not is_generic(clue.text) and clue.row.marker is not Marker.COMMAND


def deepest_cause(lead: ScoredLine, clues: list[ScoredLine]) -> ScoredLine | None:
    """The end of a chain of errors: the last `Caused by` of a trace, or the last item under one."""
    deepest = lead if lead.rule in CAUSES else None
    for previous, clue in pairwise(clues[lead.index : lead.index + _TRACE_LINES]):
        is_item = (
            deepest
            and _NUMBERED.match(clue.text)
            and (deepest.rule in CAUSES or _indent(clue) == _indent(deepest))
        )
        is_in_trace = (
            _indent(clue) > _indent(lead) or clue.kind is Kind.DETAIL or clue.text.startswith("... ")
        )
        if clue.rule in CAUSES or is_item:
            deepest = clue
        elif clue.kind is Kind.TEST or not (is_in_trace or previous is lead or previous is deepest):
            break
    return None if deepest is lead else deepest


def preceding(clue: ScoredLine, clues: list[ScoredLine]) -> list[ScoredLine]:
    return list(filter(is_readable, clues[max(clue.index - clue.rule.before, 0) : clue.index]))


def following(clue: ScoredLine, clues: list[ScoredLine]) -> list[ScoredLine]:
    """The lines that continue a clue, as far as the next report. A colon asks for one more."""
    wanted = max(clue.rule.after, clue.text.endswith(":"))
    found: list[ScoredLine] = []
    for other in clues[clue.index + 1 : clue.index + 2 + 2 * wanted]:
        if len(found) >= wanted + bool(found and found[-1].text.endswith(":")):
            break
        is_next_report = other.rule.pattern and other.rule == clue.rule
        if is_next_report or other.kind in (Kind.NOISE, Kind.TEST, Kind.SUMMARY):
            break
        if is_readable(other):
            found.append(other)
    return found


def message_of(lead: ScoredLine, clues: list[ScoredLine]) -> str:
    """The clue's text, completed by the lines after it where it only introduces them."""
    parts = [_GOAL.sub("", lead.text)]
    for count, clue in enumerate(following(lead, clues)):
        last = parts[-1]
        if _PREAMBLE.match(last):
            parts.pop()
        elif not (count < lead.rule.joins or _UNFINISHED.search(last) or _is_bare(last)):
            break
        parts.append(clue.text)
    return " ".join(parts)


def _is_bare(text: str) -> bool:
    """Generic words, a bare verdict or a lone path, which a statement about it follows."""
    if _VERDICT_ALONE.fullmatch(text) or (is_generic(text) and len(text.split()) <= 3):
        return True
    return bool(_FILE_ALONE.fullmatch(text.lstrip("> "))) and "/" in text


def quoted_complaint(lead: ScoredLine, clues: list[ScoredLine]) -> ScoredLine | None:
    """What a program said, where a test gives its exit status and then quotes its output."""
    if not _EXIT_STATUS.search(lead.text):
        return None
    below = clues[lead.index + 1 : lead.index + 1 + _DETAIL_BELOW]
    quoted = takewhile(lambda clue: _indent(clue) > _indent(lead) and clue.kind is not Kind.TEST, below)
    return next(
        (clue for clue in quoted if clue.kind in EXPLAINING and clue.rule.pattern and clue.score), None
    )


def said_under(test: ScoredLine, clues: list[ScoredLine]) -> ScoredLine | None:
    """The message of a test whose runner is not known, which stands indented under its name."""
    under = (clue for clue in clues[test.index + 1 : test.index + 2] if _indent(clue) > _indent(test))
    return next((clue for clue in under if clue.score and _is_statement(clue)), None)


def failing_test(lead: ScoredLine, clues: list[ScoredLine]) -> ScoredLine | None:
    """Most runners name a test above its message, and some below."""
    if lead.kind in (Kind.DIAGNOSTIC, Kind.SUMMARY):
        return None
    above = reversed(clues[max(lead.index - _TEST_ABOVE, 0) : lead.index + 1])
    below = clues[lead.index : lead.index + _TEST_BELOW]
    return next((clue for clue in (*above, *below) if clue.name), None)


def name_of(test: ScoredLine, clues: list[ScoredLine]) -> str:
    """Mocha spreads a name over lines, each indented further, and ends it with a colon."""
    parts, indent = [test.name], _indent(test)
    for clue in clues[test.index + 1 : test.index + _MAX_NAME_LINES]:
        if clue.rule.pattern or _indent(clue) <= indent or not test.text[0].isdigit():
            break
        parts.append(clue.text)
        indent = _indent(clue)
        if clue.text.endswith(":"):
            return " ".join(parts).removesuffix(":")
    return test.name


def details_of(lead: ScoredLine, clues: list[ScoredLine]) -> list[ScoredLine]:
    """The values and the nearest stack frame within the clue's own report."""

    def in_report(clue: ScoredLine) -> bool:
        return clue.kind is not Kind.TEST

    above = takewhile(in_report, reversed(clues[max(lead.index - _DETAIL_ABOVE, 0) : lead.index]))
    below = takewhile(in_report, clues[lead.index + 1 : lead.index + 1 + _DETAIL_BELOW])
    details = [clue for clue in (*below, *above) if clue.kind is Kind.DETAIL and clue.score]
    details.sort(key=lambda clue: abs(clue.index - lead.index) / 4 - clue.rule.weight)
    seen: Counter[Rule] = Counter()
    found: list[ScoredLine] = []
    for clue in details:
        if len(found) >= _MAX_DETAILS and clue.rule.weight > _FRAME_WEIGHT:
            continue
        seen[clue.rule] += 1
        if seen[clue.rule] <= (1 if clue.rule.weight <= _FRAME_WEIGHT else 2):
            found += [clue, *following(clue, clues)]
    return found


def file_heading(clue: ScoredLine, clues: list[ScoredLine]) -> ScoredLine | None:
    """The line that names the file, for a linter that prints only line and column on each row."""
    if not _TABLE_ROW.match(clue.text):
        return None
    above = reversed(clues[max(clue.index - _FILE_ABOVE, 0) : clue.index])
    return next((other for other in above if _FILE_ALONE.fullmatch(other.text)), None)


def pointer(clue: ScoredLine, clues: list[ScoredLine]) -> ScoredLine | None:
    """The line under a message that gives its place, as rustc and Ruff print it."""
    return next((c for c in clues[clue.index + 1 : clue.index + 2] if c.text.startswith("--> ")), None)


def _indent(clue: ScoredLine) -> int:
    return len(clue.row.text) - len(clue.row.text.lstrip())

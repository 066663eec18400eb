"""Finds the lines that belong with a given one: the rest of its message, its test, its place and values."""

import re
from collections import Counter
from itertools import pairwise, takewhile

from ciwatch.diagnose.last_words import failed_check_in
from ciwatch.diagnose.locations import is_library
from ciwatch.diagnose.ranking import STRONG, ScoredLine
from ciwatch.diagnose.rules import (
    ALL_PASSED,
    CAUSES,
    DIFF_HEADER,
    ERROR_KINDS,
    FAILED_HOOK,
    FAILED_ROW,
    PASSED,
    SOURCE,
    LineKind,
    Rule,
)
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
_LABEL = re.compile(r"Message:$")
_NUMBERED = re.compile(r"\d+: ")
_STATEMENT_REACH = 3
_TRACE_LINES = 2000
_DIFF_LINES = 2000


def is_readable(line: ScoredLine) -> bool:
    """Return whether a line is fit to show: it has a word, and is no noise, group title or library frame."""
    if line.kind is LineKind.NOISE or line.row.marker is Marker.GROUP or not _HAS_WORD.search(line.text):
        return False
    return not (line.kind is LineKind.DETAIL and is_library(line.text))


def is_pass(line: ScoredLine) -> bool:
    """Return whether a line reports that a test, or all tests, passed."""
    return line.rule is PASSED or line.rule is ALL_PASSED


def is_source(line: ScoredLine) -> bool:
    """Return whether a line quotes source code."""
    return line.rule is SOURCE or bool(_MARKED_SOURCE.search(line.text))


def is_instruction(line: ScoredLine) -> bool:
    """Return whether a line is advice, such as "Run with --fix", and no error."""
    return line.rule.weight <= STRONG and bool(_INSTRUCTION.match(line.text))


def introduces(line: ScoredLine) -> bool:
    """Return whether a message starts in this line and goes on in the next."""
    return line.kind in (LineKind.MESSAGE, LineKind.DIAGNOSTIC) and bool(
        line.rule.pattern and _UNFINISHED.search(line.text)
    )


def statement_beside(lead: ScoredLine, lines: list[ScoredLine]) -> ScoredLine:
    """Return the nearby error if the lead is only advice, a banner or a diff, and else the lead."""
    above = lines[max(lead.index - _STATEMENT_REACH, 0) : lead.index][::-1]
    below = lines[lead.index + 1 : lead.index + 1 + _STATEMENT_REACH]
    if lead.rule is DIFF_HEADER:
        rest = lines[lead.index : lead.index + _DIFF_LINES]
        last = max(line.index for line in takewhile(_is_in_diff, rest))
        near = [line for line in (*above, *lines[last + 1 : last + 1 + _STATEMENT_REACH]) if line.score >= 1]
    elif is_instruction(lead) and not lead.text.endswith(":"):
        near = [*(line for line in (*above, *below) if line.score), *above[:1]]
    elif _FRAMED.match(lead.text) and not lead.name:
        near = [line for line in below if line.score]
    else:
        return lead
    return next(filter(_is_statement, near), lead)


def _is_in_diff(line: ScoredLine) -> bool:
    return line.rule is DIFF_HEADER or line.row.text.startswith(
        (" ", "+", "-", "@@", "\\", "index ", "new file")
    )


def _is_statement(line: ScoredLine) -> bool:
    if not is_readable(line) or line.kind in (LineKind.DETAIL, LineKind.SUMMARY) or line.rule is DIFF_HEADER:
        return False
    is_aside = (
        _INSTRUCTION.match(line.text) or _FRAMED.match(line.text) or line.text.startswith(("$ ", "> ", "+ "))
    )
    return not is_aside and not is_generic(line.text) and line.row.marker is not Marker.COMMAND


def heading_over(line: ScoredLine, lines: list[ScoredLine]) -> ScoredLine:
    """Return the line that introduces the indented list which this one is in, or else this one."""
    above = reversed(lines[max(line.index - _FILE_ABOVE, 0) : line.index])
    outer = next((other for other in above if _indent(other) < _indent(line)), None)
    return outer if outer and outer.text.endswith(":") and _is_statement(outer) else line


def deepest_cause(lead: ScoredLine, lines: list[ScoredLine]) -> ScoredLine | None:
    """Return the end of a chain of errors: the last `Caused by` of a trace, or the last item under one."""
    deepest = lead if lead.rule in CAUSES else None
    for previous, line in pairwise(lines[lead.index : lead.index + _TRACE_LINES]):
        is_item = (
            deepest
            and _NUMBERED.match(line.text)
            and (deepest.rule in CAUSES or _indent(line) == _indent(deepest))
        )
        is_in_trace = (
            _indent(line) > _indent(lead) or line.kind is LineKind.DETAIL or line.text.startswith("... ")
        )
        if line.rule in CAUSES or is_item:
            deepest = line
        elif line.kind is LineKind.TEST or not (is_in_trace or previous is lead or previous is deepest):
            break
    return None if deepest is lead else deepest


def preceding(line: ScoredLine, lines: list[ScoredLine]) -> list[ScoredLine]:
    """Return the lines above this one that its rule counts as part of it."""
    return list(filter(is_readable, lines[max(line.index - line.rule.before, 0) : line.index]))


def following(line: ScoredLine, lines: list[ScoredLine]) -> list[ScoredLine]:
    """Return the lines that continue this one, up to the next report. A closing colon adds one more."""
    wanted = max(line.rule.after, line.text.endswith(":"))
    found: list[ScoredLine] = []
    for other in lines[line.index + 1 : line.index + 2 + 2 * wanted]:
        if len(found) >= wanted + bool(found and found[-1].text.endswith(":")):
            break
        is_next_report = other.rule.pattern and other.rule == line.rule
        if is_next_report or other.kind in (LineKind.NOISE, LineKind.TEST, LineKind.SUMMARY):
            break
        if is_readable(other):
            found.append(other)
    return found


def message_of(lead: ScoredLine, lines: list[ScoredLine]) -> str:
    """Return the lead's text, completed by the lines after it where it only introduces them."""
    parts = [_GOAL.sub("", lead.text)]
    for count, line in enumerate(following(lead, lines)):
        last = parts[-1]
        if _PREAMBLE.match(last):
            parts.pop()
        elif not (count < lead.rule.joins or _UNFINISHED.search(last) or _is_bare(last)):
            break
        parts.append(line.text)
    return " ".join(parts)


def _is_bare(text: str) -> bool:
    """Return whether text needs the next line to mean anything: generic words, a verdict or a lone path."""
    if _VERDICT_ALONE.fullmatch(text) or (is_generic(text) and len(text.split()) <= 3):
        return True
    return bool(_FILE_ALONE.fullmatch(text.lstrip("> "))) and "/" in text


def quoted_error(lead: ScoredLine, lines: list[ScoredLine]) -> ScoredLine | None:
    """Return a program's error, where a test gives its exit status and then quotes its output."""
    if not _EXIT_STATUS.search(lead.text):
        return None
    below = lines[lead.index + 1 : lead.index + 1 + _DETAIL_BELOW]
    quoted = takewhile(lambda line: _indent(line) > _indent(lead) and line.kind is not LineKind.TEST, below)
    return next(
        (line for line in quoted if line.kind in ERROR_KINDS and line.rule.pattern and line.score), None
    )


def message_under(test: ScoredLine, lines: list[ScoredLine]) -> ScoredLine | None:
    """Return the message indented under a test's name, for a runner that has no reader."""
    below = [line for line in lines[test.index + 1 : test.index + 3] if not _LABEL.match(line.text)]
    if test.rule is FAILED_ROW:
        own = filter(_is_statement, takewhile(lambda line: not (line.is_routine or line.name), below))
        return max(own, key=lambda line: line.score, default=None)
    under = (line for line in below[:1] if _indent(line) > _indent(test))
    return next(filter(_is_statement, under), None)


def failing_test(lead: ScoredLine, lines: list[ScoredLine]) -> ScoredLine | None:
    """Return the nearest line that names a failed test, looking above the lead first and then below."""
    if lead.kind in (LineKind.DIAGNOSTIC, LineKind.SUMMARY):
        return None
    above = reversed(lines[max(lead.index - _TEST_ABOVE, 0) : lead.index + 1])
    below = lines[lead.index : lead.index + _TEST_BELOW]
    return next((line for line in (*above, *below) if line.name), None)


def failed_check(lead: ScoredLine, lines: list[ScoredLine]) -> str:
    """Return the name of the check that printed the lead, where that is no test's and says little alone."""
    above = reversed(lines[max(lead.index - _TEST_ABOVE, 0) : lead.index])
    if hook := next((line for line in above if line.rule is FAILED_HOOK), None):
        return hook.name
    if lead.rule.pattern and lead.rule is not DIFF_HEADER:
        return ""
    verdicts = (
        failed_check_in(line.text) for line in lines[-_TEST_BELOW:] if line.score and line is not lead
    )
    return next(filter(None, verdicts), "")


def name_of(test: ScoredLine, lines: list[ScoredLine]) -> str:
    """Return a test's whole name. Mocha spreads it over lines, each indented further, up to a colon."""
    parts, indent = [test.name], _indent(test)
    for line in lines[test.index + 1 : test.index + _MAX_NAME_LINES]:
        if (
            line.rule.pattern
            or _indent(line) <= indent
            or not test.text[0].isdigit()
            or _LABEL.match(line.text)
        ):
            break
        parts.append(line.text)
        indent = _indent(line)
        if line.text.endswith(":"):
            return " ".join(parts).removesuffix(":")
    return test.name


def details_of(lead: ScoredLine, lines: list[ScoredLine]) -> list[ScoredLine]:
    """Return the compared values and the nearest stack frame within the lead's own report."""

    def in_report(line: ScoredLine) -> bool:
        return line.kind is not LineKind.TEST

    above = takewhile(in_report, reversed(lines[max(lead.index - _DETAIL_ABOVE, 0) : lead.index]))
    below = takewhile(in_report, lines[lead.index + 1 : lead.index + 1 + _DETAIL_BELOW])
    details = [line for line in (*below, *above) if line.kind is LineKind.DETAIL and line.score]
    details.sort(key=lambda line: abs(line.index - lead.index) / 4 - line.rule.weight)
    seen: Counter[Rule] = Counter()
    found: list[ScoredLine] = []
    for line in details:
        if len(found) >= _MAX_DETAILS and line.rule.weight > _FRAME_WEIGHT:
            continue
        seen[line.rule] += 1
        if seen[line.rule] <= (1 if line.rule.weight <= _FRAME_WEIGHT else 2):
            found += [line, *following(line, lines)]
    return found


def file_heading(line: ScoredLine, lines: list[ScoredLine]) -> ScoredLine | None:
    """Return the line that names the file, for a linter that prints only line and column on each row."""
    if not _TABLE_ROW.match(line.text):
        return None
    above = reversed(lines[max(line.index - _FILE_ABOVE, 0) : line.index])
    return next((other for other in above if _FILE_ALONE.fullmatch(other.text)), None)


def pointer(line: ScoredLine, lines: list[ScoredLine]) -> ScoredLine | None:
    """Return the line under a message that gives its place, as rustc and Ruff print it."""
    return next((c for c in lines[line.index + 1 : line.index + 2] if c.text.startswith("--> ")), None)


def _indent(line: ScoredLine) -> int:
    return len(line.row.text) - len(line.row.text.lstrip())

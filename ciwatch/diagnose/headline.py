"""Builds the one line that states what went wrong, from the lead and the lines that complete it."""

import re

from ciwatch.diagnose import context
from ciwatch.diagnose.locations import locations_in
from ciwatch.diagnose.matchers import values_first
from ciwatch.diagnose.ranking import STRONG, ScoredLine
from ciwatch.diagnose.rules import ANYWHERE, DIFF_HEADER, RULES, VALUE, LineKind
from ciwatch.model.excerpt import MAX_LINE_LENGTH
from ciwatch.model.text import shorten

_NAME_CHARACTERS = 60
_VALUE_CHARACTERS = 70
_VALUE_LINES = 6
_MAX_VALUES = 2
_DIFF_LINES = 16
_RULER = re.compile(r"([-_=.─━⎯*+])\1{5,}")
_DIRECTORIES = re.compile(r"(?<![^\s'\"(\[])(?:[A-Za-z]:|\.\.)?(?:[/\\][\w.@+-]+){3,}(?=[/\\])")
_PACKAGE = re.compile(r"(?<![\w./])(?:[a-z]\w*\.){3,}(?=[A-Z]\w*(?:Error|Exception))")
_PART_START = re.compile(r"(?<=[./:# _])\w")
_CAUSE_START = re.compile(r"^(?:Caused by: |\d+: )?")
_WORKSPACE = re.compile(
    r"(?:file://)?(?:/(?:home|Users)/runner/work|/__w|[A-Z]:[/\\]a)[/\\]([\w.-]+)[/\\]\1[/\\]"
)
_CHANGE = re.compile(r"[-+](?![-+]{2} ).*\w")
_LEGEND = re.compile(r"[-+] (?:Expected|Received|Snapshot)(?: +[-+] \d+)?$")
_DECORATION = re.compile(r"^\d+\.\d+\) | -> \[Help \d\]$")
_BARE_EXCEPTION = re.compile(r"[\w.$]+(?:Error|Exception)")
_ROOT_PHRASE = re.compile(
    "|".join(
        rule.pattern.removeprefix(ANYWHERE)
        for rules in RULES.values()
        for rule in rules
        if rule.kind is LineKind.ROOT and rule.pattern.startswith(ANYWHERE)
    ),
    re.IGNORECASE,
)


def statement_of(lead: ScoredLine, lines: list[ScoredLine]) -> str:
    """Return the part that stays the same between jobs: the message, or a diff's file and first change."""
    if lead.rule is not DIFF_HEADER:
        return context.message_of(lead, lines)
    after = lines[lead.index + 1 : lead.index + _DIFF_LINES]
    words = lead.text.split()
    file = words[-1].removeprefix("b/") if words[0] == "diff" else words[1].removeprefix("b/")
    changes = [line.text for line in after if _CHANGE.match(line.text)]
    first = (next((text for text in changes if text[0] == sign), "") for sign in "-+")
    return " ".join((f"{file} differs:", *(shorten(text, _VALUE_CHARACTERS) for text in first))).strip(" :")


def completed(statement: str, lead: ScoredLine, lines: list[ScoredLine]) -> str:
    """Return the statement with its file, its compared values, and its deepest cause or the advice on it."""
    heading = context.file_heading(lead, lines)
    statement = _DECORATION.sub("", statement) or statement
    if (
        lead.kind is LineKind.TEST
        and statement == lead.text
        and (under := context.message_under(lead, lines))
    ):
        statement += f": {under.text}"
    elif (quoted := context.quoted_error(lead, lines)) and quoted.text not in statement:
        statement += f": {quoted.text.lstrip('│ ')}"
    elif _BARE_EXCEPTION.fullmatch(statement):
        frames = (locations_in(line.text) for line in context.details_of(lead, lines))
        statement += next((f" at {places[0].path}:{places[0].line}" for places in frames if places), "")
    text = ", ".join(
        (f"{heading.text} {statement}" if heading else statement, *_values(statement, lead, lines))
    )
    cause = context.deepest_cause(lead, lines)
    cause_text = context.message_of(cause, lines) if cause else ""
    if cause_text.rpartition(": ")[2] not in text:
        cause_text = _CAUSE_START.sub("Caused by: ", cause_text, count=1)
        room = max(MAX_LINE_LENGTH - _NAME_CHARACTERS - len(cause_text), MAX_LINE_LENGTH // 2)
        return f"{_squeezed(_one_line(text), room)} {cause_text}"
    for line in lines[lead.index + 1 : lead.index + 2]:
        is_advice = line.score and context.is_instruction(line)
        if is_advice and lead.rule.weight <= STRONG and line.text not in text:
            return f"{text} {line.text}"
    return text


def _values(statement: str, lead: ScoredLine, lines: list[ScoredLine]) -> list[str]:
    """Return the expected and the actual value, where the lines after the lead give them."""
    found = []
    for line in lines[lead.index + 1 : lead.index + 1 + _VALUE_LINES]:
        if line.rule is VALUE:
            if _one_line(line.text) not in _one_line(statement):
                found.append(_one_line(line.text))
        elif line.kind in (LineKind.TEST, LineKind.SUMMARY) or (line.rule.pattern and line.rule == lead.rule):
            break
    found = found or _first_difference(lead, lines)
    return [shorten(text, _VALUE_CHARACTERS) for text in found[:_MAX_VALUES]]


def _first_difference(lead: ScoredLine, lines: list[ScoredLine]) -> list[str]:
    """Return the first removed and added line of the diff in which Jest and Vitest show large values."""
    after = [line.text for line in lines[lead.index + 1 : lead.index + _DIFF_LINES]]
    if not after or not _LEGEND.match(after[0]):
        return []
    changes = [
        _one_line(text).rstrip(",") for text in after if _CHANGE.match(text) and not _LEGEND.match(text)
    ]
    removed = [text for text in changes if text.startswith("-")]
    added = [text for text in changes if text.startswith("+")]
    return removed[:1] + added[:1]


def headline_of(message: str, test_name: str = "") -> str:
    """Join a test's name and a message into one line. If it is too long, the name is shortened first.

    The name comes first, since a narrow pane cuts the end.
    """
    message = values_first(_one_line(message).removeprefix("E ").lstrip(">|│ ") or message)
    if not test_name or test_name in message:
        return _squeezed(message, MAX_LINE_LENGTH)
    values, _, _ = message.partition(" · ")
    room = max(MAX_LINE_LENGTH - len(values) - len(": "), _NAME_CHARACTERS)
    prefix = f"{test_name if len(test_name) <= room else _end_of(test_name, room)}: "
    return prefix + _squeezed(message, MAX_LINE_LENGTH - len(prefix))


def _end_of(name: str, room: int) -> str:
    """Return the end of a long name, which is the test's own part."""
    part = _PART_START.search(name, len(name) - room + 1, len(name) - room // 2)
    return "…" + name[part.start() if part else 1 - room :]


def tidied(text: str) -> str:
    """Shorten rulers and drop the path of the checkout, which would fill a narrow pane."""
    return _RULER.sub(r"\1\1\1", without_workspace(text))


def without_workspace(text: str) -> str:
    """Return the text without the path of the runner's checkout."""
    return _WORKSPACE.sub("", text)


def fitted(text: str, limit: int = MAX_LINE_LENGTH) -> str:
    """Shorten text to `limit`, dropping directories first, and the middle if the end has the cause."""
    text = _DIRECTORIES.sub("…", text) if len(text) > limit else text
    if len(text) > limit and not _ROOT_PHRASE.search(text, 0, limit) and (root := _ROOT_PHRASE.search(text)):
        end = shorten(text[max(root.start() - 10, 0) :], limit // 3)
        return shorten(text, limit - len(end)) + end
    return shorten(text, limit)


def _squeezed(text: str, limit: int) -> str:
    return fitted(_PACKAGE.sub("", text) if len(text) > limit else text, limit)


def _one_line(text: str) -> str:
    return " ".join(tidied(text).split())

"""Words the one line that says what went wrong, from the lead and the lines that complete it."""

import re

from ciwatch.diagnose import context
from ciwatch.diagnose.clues import STRONG, ScoredLine
from ciwatch.diagnose.locations import locations_in
from ciwatch.diagnose.rules import ANYWHERE, DIFF_HEADER, RULES, VALUE, Kind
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
        if rule.kind is Kind.ROOT and rule.pattern.startswith(ANYWHERE)
    ),
    re.IGNORECASE,
)


def statement_of(lead: ScoredLine, clues: list[ScoredLine]) -> str:
    """What stays the same from job to job: the message, or for a diff its file and first change."""
    if lead.rule is not DIFF_HEADER:
        return context.message_of(lead, clues)
    after = clues[lead.index + 1 : lead.index + _DIFF_LINES]
    words = lead.text.split()
    file = words[-1].removeprefix("b/") if words[0] == "diff" else words[1].removeprefix("b/")
    changes = [clue.text for clue in after if _CHANGE.match(clue.text)]
    first = (next((text for text in changes if text[0] == sign), "") for sign in "-+")
    return " ".join((f"{file} differs:", *(shorten(text, _VALUE_CHARACTERS) for text in first))).strip(" :")


def completed(statement: str, lead: ScoredLine, clues: list[ScoredLine]) -> str:
    """The statement with its file, the values that it compares, and its deepest cause or the advice on it."""
    heading = context.file_heading(lead, clues)
    statement = _DECORATION.sub("", statement) or statement
    if lead.kind is Kind.TEST and statement == lead.text and (under := context.said_under(lead, clues)):
        statement += f": {under.text}"
    elif (quoted := context.quoted_complaint(lead, clues)) and quoted.text not in statement:
        statement += f": {quoted.text.lstrip('│ ')}"
    elif _BARE_EXCEPTION.fullmatch(statement):
        frames = (locations_in(clue.text) for clue in context.details_of(lead, clues))
        statement += next((f" at {places[0].path}:{places[0].line}" for places in frames if places), "")
    text = ", ".join(
        (f"{heading.text} {statement}" if heading else statement, *_values(statement, lead, clues))
    )
    cause = context.deepest_cause(lead, clues)
    said = context.message_of(cause, clues) if cause else ""
    if said.rpartition(": ")[2] not in text:
        said = _CAUSE_START.sub("Caused by: ", said, count=1)
        room = max(MAX_LINE_LENGTH - _NAME_CHARACTERS - len(said), MAX_LINE_LENGTH // 2)
        return f"{_squeezed(_one_line(text), room)} {said}"
    advice = [
        clue.text
        for clue in clues[lead.index + 1 : lead.index + 2]
        if clue.score and context.is_instruction(clue)
    ]
    return " ".join((text, *(line for line in advice if line not in text and lead.rule.weight <= STRONG)))


def _values(statement: str, lead: ScoredLine, clues: list[ScoredLine]) -> list[str]:
    """What was expected and what came, where the lines after the lead give them."""
    found = []
    for clue in clues[lead.index + 1 : lead.index + 1 + _VALUE_LINES]:
        if clue.rule is VALUE:
            found += [] if _one_line(clue.text) in _one_line(statement) else [_one_line(clue.text)]
        elif clue.kind in (Kind.TEST, Kind.SUMMARY) or (clue.rule.pattern and clue.rule == lead.rule):
            break
    found = found or _first_difference(lead, clues)
    return [shorten(text, _VALUE_CHARACTERS) for text in found[:_MAX_VALUES]]


def _first_difference(lead: ScoredLine, clues: list[ScoredLine]) -> list[str]:
    """Jest and Vitest show large values as a diff under a legend."""
    after = [clue.text for clue in clues[lead.index + 1 : lead.index + _DIFF_LINES]]
    if not after or not _LEGEND.match(after[0]):
        return []
    changes = [
        _one_line(text).rstrip(",") for text in after if _CHANGE.match(text) and not _LEGEND.match(text)
    ]
    return [text for sign in "-+" for text in [change for change in changes if change[0] == sign][:1]]


def headline_of(message: str, test_name: str = "") -> str:
    """A long name gives way to a long message."""
    message = _one_line(message).removeprefix("E ").lstrip(">|│ ") or message
    if not test_name or test_name in message:
        return _squeezed(message, MAX_LINE_LENGTH)
    room = max(MAX_LINE_LENGTH - len(message) - len(" · "), _NAME_CHARACTERS)
    suffix = f" · {test_name if len(test_name) <= room else _end_of(test_name, room)}"
    return _squeezed(message, MAX_LINE_LENGTH - len(suffix)) + suffix


def _end_of(name: str, room: int) -> str:
    """The end of a name is the test's own part."""
    part = _PART_START.search(name, len(name) - room + 1, len(name) - room // 2)
    return "…" + name[part.start() if part else 1 - room :]


def tidied(text: str) -> str:
    """Rulers and the path of the checkout would fill a narrow pane."""
    return _RULER.sub(r"\1\1\1", without_workspace(text))


def without_workspace(text: str) -> str:
    return _WORKSPACE.sub("", text)


def fitted(text: str, limit: int = MAX_LINE_LENGTH) -> str:
    """Directories go before the end of the message does, and so does its middle if the end has the cause."""
    text = _DIRECTORIES.sub("…", text) if len(text) > limit else text
    if len(text) > limit and not _ROOT_PHRASE.search(text, 0, limit) and (root := _ROOT_PHRASE.search(text)):
        end = shorten(text[max(root.start() - 10, 0) :], limit // 3)
        return shorten(text, limit - len(end)) + end
    return shorten(text, limit)


def _squeezed(text: str, limit: int) -> str:
    return fitted(_PACKAGE.sub("", text) if len(text) > limit else text, limit)


def _one_line(text: str) -> str:
    return " ".join(tidied(text).split())

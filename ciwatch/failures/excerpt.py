"""Picks the headline and the few lines of a log that explain its failure."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import PureWindowsPath

from ciwatch.failures import context
from ciwatch.failures.choice import Choice
from ciwatch.failures.clues import KILLED, STRONG, Clue, clues_of
from ciwatch.failures.locations import is_library, locations_in
from ciwatch.failures.rules import Kind
from ciwatch.failures.scorer import Scorer, default_scorer
from ciwatch.failures.signature import signature_of, stable_form, stable_name
from ciwatch.failures.window import Row, failed_sections, rows_of, script_of
from ciwatch.logs.file import LogFile
from ciwatch.logs.outline import COMPLETE, Section, outline_of
from ciwatch.model.excerpt import MAX_LINE_LENGTH, MAX_LINES, Excerpt, Location
from ciwatch.model.runs import Step
from ciwatch.model.state import State
from ciwatch.model.text import shorten

_EARLIER_STEPS = 3
_FEW_WORDS = 3
# A later step's error is usually a consequence, so it must tell this much more to be preferred.
_LATER_STEP_MARGIN = 3
_RULER = re.compile(r"([-_=.─━⎯*])\1{5,}")
_DIRECTORIES = re.compile(r"(?<![^\s'\"(\[])(?:[A-Za-z]:)?(?:[/\\][\w.@+-]+){3,}(?=[/\\])")
_WORKSPACE = re.compile(
    r"(?:file://)?(?:/(?:home|Users)/runner/work|/__w|[A-Z]:[/\\]a)[/\\]([\w.-]+)[/\\]\1[/\\]"
)


def find_excerpt(log: LogFile, steps: Sequence[Step] = (), scorer: Scorer | None = None) -> Excerpt | None:
    """None when the log shows no failure at all."""
    outline = outline_of(log, steps)

    def choice_in(section: Section) -> Choice:
        return Choice(clues_of(rows_of(log, outline, section), scorer or default_scorer()))

    failed = failed_sections(log, outline)
    if not failed:
        # With no error line, the job passed, or the log is cut short, or it is a tool's own output.
        has_failed = any(step.state is State.FAILED for step in steps)
        if not has_failed and any(section.name == COMPLETE for section in outline.sections):
            return None
        whole = choice_in(Section("", 0, len(log)))
        return _excerpt_of(whole) if has_failed or whole.worth >= STRONG else None

    best = choice_in(failed[0])
    for later in map(choice_in, failed[1:]):
        if later.worth > best.worth + _LATER_STEP_MARGIN:
            best = later
    if len(best.clues) <= _FEW_WORDS and best.worth < STRONG / 2 and not _was_killed(best):
        # A step that says next to nothing may only be passing on the outcome of an earlier one.
        earlier = [section for section in outline.sections[1:] if section.start < failed[0].start]
        for before in map(choice_in, reversed(earlier[-_EARLIER_STEPS:])):
            if before.clues and before.lead().rule.weight > STRONG + 0.5:
                return _excerpt_of(before)
    if len(best.clues) == 1 and not best.worth and (script := script_of(log, outline, failed[0])):
        rows = [*script[1 - MAX_LINES // 2 :], best.clues[0].row]
        return Excerpt(_fit(rows[-1].text), _shown(rows), _numbers(rows), rows[-1].number, None)
    return _excerpt_of(best)


def _was_killed(choice: Choice) -> bool:
    return any(clue.rule is KILLED for clue in choice.clues)


def _excerpt_of(choice: Choice) -> Excerpt | None:
    clues = choice.clues
    if not clues:
        return None
    lead = choice.lead()
    test = context.failing_test(lead, clues)
    name = context.name_of(test, clues) if test else ""
    message = context.message_of(lead, clues)
    chosen = choice.lines(lead, test)
    rows = [clue.row for clue in chosen]
    locations = _locations(lead, chosen, clues)

    signature = signature_of(message)
    if name:
        said = "" if test is lead else stable_form(message)
        signature = f"{stable_name(_qualified(name, clues))}: {said}"
    elif signature and locations and lead.kind is Kind.DIAGNOSTIC:
        # A compiler has few phrases, and "mismatched types" in another file is another failure.
        signature += f" in {PureWindowsPath(locations[0].path).name}"
    headline = _headline(message, "" if name in message else name)
    return Excerpt(headline, _shown(rows), _numbers(rows), lead.row.number, signature, locations)


def _qualified(name: str, clues: list[Clue]) -> str:
    """pytest heads a report with the bare name, and adds the file only in its summary."""
    ending = "::" + name.replace(".", "::", 1) if "[" not in name.partition(".")[0] else "::" + name
    return next((clue.name for clue in clues if clue.name.endswith(ending)), name)


def _locations(lead: Clue, chosen: list[Clue], clues: list[Clue]) -> tuple[Location, ...]:
    """Those of the headline's own report come first."""
    heading = context.file_heading(lead, clues)
    report = [*([heading] if heading else []), lead, *context.following(lead, clues)]
    report += context.details_of(lead, clues)
    texts = ["\n".join(clue.text for clue in group if clue in chosen) for group in (report, chosen)]
    found = dict.fromkeys(place for text in texts for place in locations_in(_WORKSPACE.sub("", text)))
    return tuple(sorted(found, key=lambda place: is_library(place.path)))


def _headline(message: str, test_name: str) -> str:
    message = " ".join(_tidied(message).split()).removeprefix("E ").lstrip(">|│ ") or message
    suffix = f" · {shorten(test_name.strip(), MAX_LINE_LENGTH // 2)}" if test_name else ""
    return _fit(message, MAX_LINE_LENGTH - len(suffix)) + suffix


def _shown(rows: list[Row]) -> tuple[str, ...]:
    return tuple(map(_fit, textwrap.dedent("\n".join(_tidied(row.text) for row in rows)).split("\n")))


def _numbers(rows: list[Row]) -> tuple[int, ...]:
    return tuple(row.number for row in rows)


def _tidied(text: str) -> str:
    """Rulers and the path of the checkout would fill a narrow pane."""
    return _RULER.sub(r"\1\1\1", _WORKSPACE.sub("", text))


def _fit(text: str, limit: int = MAX_LINE_LENGTH) -> str:
    """Directories go before the end of the message does."""
    return shorten(_DIRECTORIES.sub("…", text) if len(text) > limit else text, limit)

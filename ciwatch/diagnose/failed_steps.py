"""Describes one failed step for blame: its errors, their places, and what another log must have to match."""

import re
from array import array
from collections.abc import Iterator, Sequence

from ciwatch.diagnose import commands
from ciwatch.diagnose.headline import without_workspace
from ciwatch.diagnose.infrastructure import outage_in, says_download_is_missing
from ciwatch.diagnose.locations import is_library, locations_in
from ciwatch.diagnose.noise import noise_free_key
from ciwatch.diagnose.picker import LinePicker
from ciwatch.diagnose.ranking import STRONG, ScoredLine
from ciwatch.diagnose.rules import ERROR_KINDS, LineKind
from ciwatch.diagnose.scorer import has_place
from ciwatch.diagnose.signature import is_generic
from ciwatch.diagnose.window import SCORED_CHARACTERS
from ciwatch.logs.file import LogFile
from ciwatch.model.excerpt import FailedStep, Location
from ciwatch.model.values import replace

_LAST_LINES_COMPARED = 20
# Another log may have these in another order, or with more after them.
_LAST_LINES_KEPT = 200
_MOST_PLACES = 300
# Beside failed tests, a line that scores less is taken for something that a test printed.
_LEAST_SCORE = 2
_TALLY = re.compile(
    r"\b(\d{1,7}) (?:passed|passing|examples|runs)\b"
    r"|(?:Passed|^Tests run|^Tests): +(\d{1,7})\b(?! \w)"
    r"|^Ran (\d{1,7}) tests"
)
_STOPPED_EARLY = re.compile(
    r"(?i)stopping after \d+ fail|\bInterrupted\b|\bbail(?:ed|ing)? out|(?<!no-)fail-fast|not run due to"
    r"|\d+ did not run|maximum allowed failures|\.{3} SKIPPED$"
)
_ADVISORY = re.compile(
    r"\b(?:CVE|GHSA|RUSTSEC|PYSEC|GO)-\w{4}-\w|(?i:vulnerabilit|\badvisor(?:y|ies)|yanked)"
)
# A secret that a fork's run is not given, a token without the right, or a lock that another process holds.
_NO_ACCESS = re.compile(
    r"(?i)input required and not supplied|not accessible by (?:integration|personal)|bad credentials"
    r"|\b(?:(?:http|status|code|error)\W{1,3}401|E401|ENEEDAUTH|unauthori[sz]ed|unauthenticated)\b"
    r"|authentication (?:required|failed)"
    r"|(?:secret|token|password|credentials?|api.?key)s?\b.{0,40}"
    r"\b(?:required|missing|empty|not (?:set|provided))"
    r"|\b(?:missing|no|not load|not read) .{0,30}(?:secret|_TOKEN|password|credentials|api.?key|username)"
    r"|permission denied \(publickey|ACTIONS_ID_TOKEN|(?:get|acquire|obtain) .{0,30}\block\b"
)


def describe_step(step: FailedStep, log: LogFile, picker: LinePicker, shown: Sequence[int]) -> FailedStep:
    """Add to a step what its lines show. `shown` are the numbers of those in its excerpt."""
    lines = picker.lines
    ending = [line.text for line in lines[-_LAST_LINES_KEPT:]]
    required = list(_required_lines(picker, shown))
    kept = {
        *required,
        *lines[-_LAST_LINES_KEPT:],
        *(line for line in lines if _is_error(line) and not (picker.test and line.name)),
    }
    keys = {line: noise_free_key(_uncut(line, log).text) for line in kept}
    tallies = (
        found
        for line in lines
        if "pass" in line.text or line.text[:1].isalnum()
        for found in _TALLY.finditer(line.text)
    )
    step = replace(
        step,
        places=tuple(dict.fromkeys((*step.places, *_places_of_findings(lines))))[:_MOST_PLACES],
        required_checksums=array("I", sorted(keys[line] for line in required)).tobytes(),
        checksums=array("I", sorted(keys.values())).tobytes(),
        only_fetches=commands.only_fetches(step.name, step.action, step.script),
        lacks_access=_lacks_access(picker),
        reports_advisory=_reports_advisory(picker),
        tallies=tuple(int(found[found.lastindex or 0]) for found in tallies),
        stopped_early=commands.stops_at_first_failure(step.script) or any(map(_STOPPED_EARLY.search, ending)),
    )
    # A failed test's own report says whether it looks like an outage.
    if picker.test:
        return step
    step = replace(step, is_download_missing=_is_download_missing(step, picker))
    whole = [_uncut(line, log) if line.index >= len(lines) - _LAST_LINES_KEPT else line for line in lines]
    outage = outage_in(step, whole, _uncut(picker.lead(), log))
    # The line that asked for a download, or a warning before it, is not where the error is.
    return replace(step, outage=outage, places=()) if outage else step


def _reports_advisory(picker: LinePicker) -> bool:
    return not picker.test and any(_ADVISORY.search(line.text) for line in _closing_lines(picker))


def _lacks_access(picker: LinePicker) -> bool:
    return not _is_about_code(picker) and any(_NO_ACCESS.search(line.text) for line in _closing_lines(picker))


def _is_download_missing(step: FailedStep, picker: LinePicker) -> bool:
    texts = [line.text for line in _closing_lines(picker)]
    return not _is_about_code(picker) and says_download_is_missing(step, texts)


def _is_about_code(picker: LinePicker) -> bool:
    """Return whether the error is in source code, where "token" or "package" may be just the code's word."""
    lead = picker.lead()
    return bool(picker.test or lead.is_code_diagnostic or has_place(lead.text) or "Syntax" in lead.text)


def _closing_lines(picker: LinePicker) -> list[ScoredLine]:
    """Return the lines that say why a step ended. What it said in passing before them does not count."""
    if picker.is_confident():
        return [picker.lead(), *picker.lines[-2:]]
    return picker.lines[-_LAST_LINES_COMPARED:]


def _is_error(line: ScoredLine) -> bool:
    return line.score > 0 and line.kind in (*ERROR_KINDS, LineKind.TEST)


def _required_lines(picker: LinePicker, shown: Sequence[int]) -> Iterator[ScoredLine]:
    """Yield the lines that another log must have to have failed in the same way.

    No rule knows every tool, so without named tests the step's last lines count whatever their text.
    """
    lines = [line for line in picker.lines if line.kind is not LineKind.NOISE]
    if picker.test:
        # The tests themselves are compared one by one, and what precedes them was printed by passing ones.
        first = picker.test.heading.index
        lines = [line for line in lines if not line.name and line.kind is not LineKind.TEST]
        errors = {line for line in lines if line.score and line.kind is LineKind.DIAGNOSTIC}
        closing = [
            line for line in lines if line.index > first and _is_error(line) and line.score >= _LEAST_SCORE
        ]
    else:
        errors = {line for line in lines if _is_error(line) and line.rule.pattern}
        errors |= {line for line in lines if line.row.number in shown and not is_generic(line.text)}
        # Where a rule is sure of the error, what comes before it is progress.
        closing = [line for line in lines if line.row.number >= shown[0]] if picker.is_confident() else lines
    yield from errors
    yield from (
        line for line in closing[-_LAST_LINES_COMPARED:] if line not in errors and not is_generic(line.text)
    )


def _uncut(line: ScoredLine, log: LogFile) -> ScoredLine:
    """Return the line with the middle that was cut out for scoring, which may hold a value or an address."""
    if len(line.row.text) < SCORED_CHARACTERS:
        return line
    text = log.line(line.row.number, colours=False).text
    return ScoredLine(
        line.index, line.row._replace(text=text), text, line.rule, line.name, line.score, line.shape
    )


def _places_of_findings(lines: list[ScoredLine]) -> Iterator[Location]:
    """Yield the places of the errors that compilers and linters have found."""
    findings = [line for line in lines if line.kind is LineKind.DIAGNOSTIC and line.score >= STRONG]
    for line in findings[:_MOST_PLACES]:
        places = locations_in(without_workspace(line.text))
        yield from (place for place in places[:1] if not is_library(place.path))

"""Picks the headline and the few lines of a log that explain its failure."""

import textwrap
from collections.abc import Sequence
from pathlib import PureWindowsPath

from ciwatch.diagnose import context, reported, window
from ciwatch.diagnose.choice import Choice
from ciwatch.diagnose.clues import KILLED, STRONG, ScoredLine, clues_of
from ciwatch.diagnose.headline import completed, fitted, headline_of, statement_of, tidied, without_workspace
from ciwatch.diagnose.known import KnownLines, line_key
from ciwatch.diagnose.locations import is_library, locations_in
from ciwatch.diagnose.provenance import merge_in, uploads_in
from ciwatch.diagnose.rules import AFTERMATH, Kind
from ciwatch.diagnose.scorer import Scorer, default_scorer
from ciwatch.diagnose.signature import (
    is_generic,
    short_name,
    signature_of,
    stable_form,
    stable_name,
    strip_run_noise,
)
from ciwatch.diagnose.tests import find_tests
from ciwatch.diagnose.window import StepLine
from ciwatch.logs.file import LogFile
from ciwatch.logs.outline import Section, outline_of
from ciwatch.model.excerpt import MAX_LINES, Excerpt, Location
from ciwatch.model.failed_tests import FailedTests, Outcome
from ciwatch.model.runs import Step
from ciwatch.model.state import State
from ciwatch.model.values import replace

_EARLIER_STEPS = 3
_FEW_WORDS = 3
_ERRORS_COMPARED = 300
_LAST_LINES_COMPARED = 20
# A later step's error is usually a consequence, so it must tell this much more to be preferred.
_LATER_STEP_MARGIN = 3


def find_excerpt(
    log: LogFile, steps: Sequence[Step] = (), scorer: Scorer | None = None, *, known: KnownLines | None = None
) -> Excerpt | None:
    """None when the log shows no failure at all. Lines that are `known` from a passing run count for less."""
    tests = find_tests(log, steps)
    job = _Job(log, steps, scorer or default_scorer(), tests, known)
    failed = window.failed_sections(log, job.outline)
    section, choice = job.likeliest(failed) if failed else job.without_error_line(steps)
    if not choice or not choice.clues:
        return None
    script = window.script_of(log, job.outline, section)
    if len(choice.clues) == 1 and not choice.worth and script:
        rows = [*[row for row in script if row.text.strip()][1 - MAX_LINES // 2 :], choice.clues[0].row]
        excerpt = Excerpt(fitted(rows[-1].text), _shown(rows), _numbers(rows), rows[-1].number, None)
    else:
        excerpt = _excerpt_of(choice)
    if not section.name:
        section = job.outline.section_at(excerpt.headline_number) or section
        script = window.script_of(log, job.outline, section)
    cut_short = window.is_cut_short(log, job.outline, failed)
    return replace(
        excerpt,
        # The last words of a log that stops say only where it was, which is no cause to share.
        signature=None if cut_short and not choice.test and choice.worth < STRONG else excerpt.signature,
        tests=tests,
        step=section.name,
        script=window.script_text(script),
        cut_short=cut_short,
        whole_line=log.line(excerpt.headline_number, colours=False).text,
        said_after=choice.said_after(excerpt.headline_number),
        is_from_earlier_step=bool(failed) and excerpt.headline_number < failed[0].start,
        errors=job.errors(choice, [each for each in failed if each != section]),
        telling_lines=job.telling_lines(choice, excerpt.line_numbers),
        merge=merge_in(log),
        uploads=uploads_in(log),
    )


class _Job:
    """Decides which step explains the failure."""

    def __init__(
        self,
        log: LogFile,
        steps: Sequence[Step],
        scorer: Scorer,
        tests: FailedTests,
        known: KnownLines | None,
    ) -> None:
        self._log, self._scorer, self._tests, self._known = log, scorer, tests, known
        self._choices: dict[Section, Choice] = {}
        self.outline = outline_of(log, steps)

    def likeliest(self, failed: list[Section]) -> tuple[Section, Choice]:
        section, best = failed[0], self._choice_in(failed[0])
        for later in failed[1:] if not best.test else ():
            choice = self._choice_in(later)
            if choice.worth > best.worth + _LATER_STEP_MARGIN and choice.is_sure():
                section, best = later, choice
        if best.test or any(clue.rule is KILLED for clue in best.clues):
            return section, best
        # A step may only be passing on the outcome of an earlier one, which was allowed to survive it.
        tested = self._tested_section()
        if tested and (not best.is_sure() or not self.outline.errors_in(tested.start, tested.stop)):
            return tested, self._choice_in(tested)
        is_terse = len(best.clues) <= _FEW_WORDS and best.worth < STRONG / 2
        if is_terse or (best.clues and best.lead().rule is AFTERMATH):
            earlier = [each for each in self.outline.sections[1:] if each.start < section.start]
            for before in reversed(earlier[-_EARLIER_STEPS:]):
                if (choice := self._choice_in(before)).is_sure():
                    return before, choice
        return section, best

    def without_error_line(self, steps: Sequence[Step]) -> tuple[Section, Choice | None]:
        """The job passed, or the log is cut short, or it is a tool's own output."""
        if tested := self._tested_section():
            return tested, self._choice_in(tested)
        whole = Section("", 0, len(self._log))
        has_failed = bool(self._tests.counted) or any(step.state is State.FAILED for step in steps)
        if not has_failed and window.has_ended(self.outline):
            return whole, None
        choice = self._choice_in(whole)
        return whole, choice if has_failed or choice.worth >= STRONG else None

    def errors(self, chosen: Choice, other_steps: list[Section]) -> tuple[str, ...]:
        """Named tests are compared one by one, so with those only what no test prints is taken."""
        kinds = (Kind.DIAGNOSTIC,) if self._tests.named else (Kind.DIAGNOSTIC, Kind.TEST, Kind.MESSAGE)
        choices = [chosen, *map(self._choice_in, other_steps)]
        texts = [choice.lead().text for choice in choices[1:] if choice.clues]
        texts += [
            clue.text
            for choice in choices
            for clue in choice.clues
            if clue.score > 0 and clue.kind in kinds and clue.rule.pattern
        ]
        rest = [f"{len(texts)} in all"] if len(texts) > _ERRORS_COMPARED else []
        return (*map(strip_run_noise, texts[:_ERRORS_COMPARED]), *rest)

    def telling_lines(self, choice: Choice, shown: Sequence[int]) -> frozenset[int]:
        """No rule knows every tool, so without named tests the step's last lines count whatever they say."""
        clues = [clue for clue in choice.clues if clue.kind is not Kind.NOISE]
        if choice.test:
            # The tests themselves are compared by name, and what precedes them was printed by passing ones.
            first = choice.test.heading.index
            clues = [clue for clue in clues if not clue.name and clue.kind is not Kind.TEST]
            closing = [
                clue
                for clue in clues
                if clue.index > first and clue.score > 0 and clue.kind is not Kind.DETAIL
            ]
        else:
            closing = clues
        telling = {*closing[-_LAST_LINES_COMPARED:], *(clue for clue in clues if clue.row.number in shown)}
        return frozenset(
            line_key(self._log.line(clue.row.number, colours=False).text)
            for clue in telling
            if not is_generic(clue.text)
        )

    def _tested_section(self) -> Section | None:
        lines = (test.log_line for test in self._tests.tests if test.outcome is not Outcome.FLAKY)
        first = next((line for line in lines if line is not None), None)
        return None if first is None else self.outline.section_at(first) or Section("", 0, len(self._log))

    def _choice_in(self, section: Section) -> Choice:
        if section not in self._choices:
            self._choices[section] = self._read(section)
        return self._choices[section]

    def _read(self, section: Section) -> Choice:
        lines = range(section.start, section.stop)
        tests = [test for test in self._tests.tests if test.log_line is not None and test.log_line in lines]
        test = reported.leading_test(tests)
        at = test.log_line or 0 if test else 0
        around = range(at - reported.LINES_ABOVE, at + reported.LINES_BELOW) if test else range(0)
        rows = window.rows_of(self._log, self.outline, section, around, self._known)
        clues = clues_of(rows, self._scorer, tests)
        reported.discount_flaky(tests, clues)
        return Choice(clues, reported.reported(test, tests, clues) if test else None)


def _excerpt_of(choice: Choice) -> Excerpt:
    clues, lead = choice.clues, choice.lead()
    statement = statement_of(lead, clues)
    found = (
        choice.test if choice.test and (lead is choice.test.statement or lead.kind is not Kind.ROOT) else None
    )
    if found:
        test, name = found.heading, found.test.name
        if lead is found.heading and not found.statement:
            statement = found.test.message or f"{name} failed"
        elif _says_more(found.test.message, statement):
            statement = found.test.message
        chosen = choice.lines(lead, test, reported.verdicts(found, clues))
    else:
        nearest = None if choice.test else context.failing_test(lead, clues)
        name = context.name_of(nearest, clues) if nearest else ""
        chosen = choice.lines(lead, nearest)
    rows = [clue.row for clue in chosen]
    locations = _locations(lead, chosen, clues)
    if found and found.test.path and found.test.line and not locations:
        locations = (Location(found.test.path, found.test.line),)

    signature = signature_of(statement)
    if name:
        said = found.test.message if found else "" if lead.name else statement
        signature = f"{stable_name(name)}: {stable_form(said)}"
    elif signature and lead.kind is Kind.DIAGNOSTIC and (own := _places(_report(lead, clues), chosen)):
        # A compiler has few phrases, and "mismatched types" in another file is another failure.
        signature += f" in {PureWindowsPath(min(own, key=_is_in_library).path).name}"
    headline = headline_of(completed(statement, lead, clues), short_name(name.strip()))
    return Excerpt(headline, _shown(rows), _numbers(rows), lead.row.number, signature, locations)


def _says_more(message: str, statement: str) -> bool:
    """Whether a runner's reader has made more of a test's message than its line of the log shows."""
    if statement.startswith('{"'):
        return bool(message)
    return len(message) > len(statement) and (is_generic(statement) or message.startswith(statement))


def _locations(lead: ScoredLine, chosen: list[ScoredLine], clues: list[ScoredLine]) -> tuple[Location, ...]:
    """Those of the headline's own report come first."""
    report = [*_report(lead, clues), *context.details_of(lead, clues)]
    found = dict.fromkeys((*_places(report, chosen), *_places(chosen, chosen)))
    return tuple(sorted(found, key=_is_in_library))


def _report(lead: ScoredLine, clues: list[ScoredLine]) -> list[ScoredLine]:
    around = (context.file_heading(lead, clues), lead, context.pointer(lead, clues))
    return [*filter(None, around), *context.preceding(lead, clues), *context.following(lead, clues)]


def _places(group: list[ScoredLine], chosen: list[ScoredLine]) -> tuple[Location, ...]:
    return locations_in(without_workspace("\n".join(clue.text for clue in group if clue in chosen)))


def _is_in_library(place: Location) -> bool:
    return is_library(place.path)


def _shown(rows: list[StepLine]) -> tuple[str, ...]:
    return tuple(map(fitted, textwrap.dedent("\n".join(tidied(row.text) for row in rows)).split("\n")))


def _numbers(rows: list[StepLine]) -> tuple[int, ...]:
    return tuple(row.number for row in rows)

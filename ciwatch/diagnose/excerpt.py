"""Picks the headline and the few lines of a log that explain its failure."""

import textwrap
from collections.abc import Sequence
from itertools import islice
from pathlib import PureWindowsPath

from ciwatch.diagnose import context, reported_tests, window
from ciwatch.diagnose.failed_steps import describe_step
from ciwatch.diagnose.headline import completed, fitted, headline_of, statement_of, tidied, without_workspace
from ciwatch.diagnose.known import LineSet
from ciwatch.diagnose.locations import is_library, locations_in
from ciwatch.diagnose.picker import LinePicker
from ciwatch.diagnose.provenance import merge_in, uploads_in
from ciwatch.diagnose.ranking import KILLED, STRONG, ScoredLine, score_lines
from ciwatch.diagnose.rules import MISSING_OUTPUT, LineKind
from ciwatch.diagnose.scorer import Scorer, default_scorer
from ciwatch.diagnose.signature import (
    is_generic,
    short_name,
    signature_of,
    stable_form,
    stable_name,
)
from ciwatch.diagnose.tests import REPORTER, find_tests
from ciwatch.diagnose.window import StepLine
from ciwatch.logs.file import LogFile
from ciwatch.logs.outline import Section
from ciwatch.model.excerpt import MAX_LINES, Excerpt, FailedStep, Location, OutageKind, StepError
from ciwatch.model.failed_tests import FailedTests, Outcome
from ciwatch.model.runs import Step
from ciwatch.model.state import State
from ciwatch.model.values import replace

_EARLIER_STEPS = 3
_TERSE_STEP_LINES = 3
_FILES_FOLLOWED = 5
_FINDINGS_READ = 300
# A later step's error is usually a consequence, so it must score this much more to be preferred.
_LATER_STEP_MARGIN = 3


def find_excerpt(
    log: LogFile, steps: Sequence[Step] = (), scorer: Scorer | None = None, *, known: LineSet | None = None
) -> Excerpt | None:
    """Return the excerpt that explains a log's failure, or None if the log shows no failure.

    Lines that are `known` from a passing run count for less.
    """
    tests = find_tests(log, steps)
    finder = _StepFinder(log, steps, scorer or default_scorer(), tests, known)
    failed = window.failed_sections(log, finder.outline)
    section, picker = finder.likeliest(failed) if failed else finder.without_error_line(steps)
    if not picker or not picker.lines:
        return None
    excerpt = finder.excerpt_of(section)
    explaining = section
    if not section.name:
        section = finder.outline.section_at(excerpt.headline_number) or section
    cut_short = window.is_cut_short(log, finder.outline, failed)
    # The last lines of a log that stops show only where it was, which is no cause to share.
    has_no_cause = cut_short and not picker.test and picker.top_score < STRONG
    return replace(
        excerpt,
        signature=None if has_no_cause else excerpt.signature,
        tests=tests,
        step=section.name,
        script=window.script_text(window.script_of(log, finder.outline, section)),
        cut_short=cut_short,
        failed_steps=finder.failed_steps(failed or [section], explaining),
        steps_not_found=finder.count_not_found(failed, steps),
        merge=merge_in(log),
        uploads=uploads_in(log),
    )


class _StepFinder:
    """Finds the step that explains a job's failure, scoring each step at most once."""

    def __init__(
        self,
        log: LogFile,
        steps: Sequence[Step],
        scorer: Scorer,
        tests: FailedTests,
        known: LineSet | None,
    ) -> None:
        self._log, self._scorer, self._tests, self._known = log, scorer, tests, known
        self._pickers: dict[Section, LinePicker] = {}
        self._excerpts: dict[Section, Excerpt] = {}
        self.outline = window.trusted_outline(log, steps)

    def likeliest(self, failed: list[Section]) -> tuple[Section, LinePicker]:
        """Return the step that best explains the failure. It may be an earlier one than the `failed` ones."""
        section, best = failed[0], self._picker_for(failed[0])
        for later in failed[1:] if not best.test else ():
            picker = self._picker_for(later)
            if picker.top_score > best.top_score + _LATER_STEP_MARGIN and picker.is_confident():
                section, best = later, picker
        if best.test or any(line.rule is KILLED for line in best.lines):
            return section, best
        # A step may only be relaying the outcome of an earlier one, which was allowed to survive it.
        tested = self._tested_section()
        if tested and (not best.is_confident() or not self.outline.errors_in(tested.start, tested.stop)):
            return tested, self._picker_for(tested)
        is_terse = len(best.lines) <= _TERSE_STEP_LINES and best.top_score < STRONG / 2
        if is_terse or (best.lines and best.lead().rule is MISSING_OUTPUT):
            earlier = [each for each in self.outline.sections[1:] if each.start < section.start]
            for before in reversed(earlier[-_EARLIER_STEPS:]):
                if (picker := self._picker_for(before)).is_confident():
                    return before, picker
        return section, best

    def without_error_line(self, steps: Sequence[Step]) -> tuple[Section, LinePicker | None]:
        """Return the step to use for a log that marks no step as failed, with no picker if it passed.

        Such a log may also be cut short, or be a tool's own output.
        """
        if tested := self._tested_section():
            return tested, self._picker_for(tested)
        whole = Section("", 0, len(self._log))
        has_failed = bool(self._tests.counted) or any(step.state is State.FAILED for step in steps)
        if not has_failed and window.has_ended(self.outline):
            return whole, None
        picker = self._picker_for(whole)
        return whole, picker if has_failed or picker.top_score >= STRONG else None

    def excerpt_of(self, section: Section) -> Excerpt:
        """Return the excerpt of one step that has printed something."""
        if section not in self._excerpts:
            picker, script = self._picker_for(section), window.script_of(self._log, self.outline, section)
            has_only_exit_code = len(picker.lines) == 1 and not picker.top_score
            self._excerpts[section] = (
                _end_of_script(script, picker) if has_only_exit_code and script else _excerpt_of(picker)
            )
        return self._excerpts[section]

    def failed_steps(self, failed: list[Section], explaining: Section) -> tuple[FailedStep, ...]:
        """Describe the failed steps. One that only relays an earlier step's result gets that one's lines."""
        # A step that only publishes the tests' results fails with them, and is no failure of its own.
        own = [
            section
            for section in failed
            if section is failed[0]
            or not (self._tests.named and REPORTER.match(self._log.line(section.start).text))
        ]
        is_relayed = explaining not in failed
        return tuple(
            self._failed_step(each, explaining if is_relayed and each is own[0] else each) for each in own
        )

    def count_not_found(self, failed: list[Section], steps: Sequence[Step]) -> int:
        """Return how many more steps have failed than these, by GitHub's list or by their exit codes."""
        listed = sum(step.state is State.FAILED for step in steps)
        if listed > len(failed):
            listed -= window.failed_waits(self._log)
        exits = sum(window.exits_in(self._log, self.outline, section) for section in failed)
        return max(max(listed, exits) - max(len(failed), 1), 0)

    def _failed_step(self, section: Section, explaining: Section) -> FailedStep:
        script = window.script_text(window.script_of(self._log, self.outline, section))
        action = "" if script else window.action_of(self._log, section)
        step = FailedStep(section.name, explaining.start, explaining.stop, script, action)
        picker = self._picker_for(explaining)
        if not picker.lines:
            return step
        excerpt = self.excerpt_of(explaining)
        errors = {excerpt.signature: StepError(excerpt.headline, excerpt.signature)}
        errors |= {
            each.signature: each for each in _errors_in_other_files(picker) if each.signature not in errors
        }
        places = _place_of_lead(picker)
        step = replace(step, excerpt=excerpt, errors=tuple(errors.values()), places=places)
        step = describe_step(step, self._log, picker, excerpt.line_numbers)
        # The job survived that step, or the lines may be a parallel step's, so there may be another reason.
        if step.outage and (explaining.stop <= section.start or section.is_mixed):
            return replace(step, outage=replace(step.outage, kind=OutageKind.SUSPECTED))
        return step

    def _tested_section(self) -> Section | None:
        lines = (test.log_line for test in self._tests.tests if test.outcome is not Outcome.FLAKY)
        first = next((line for line in lines if line is not None), None)
        return None if first is None else self.outline.section_at(first) or Section("", 0, len(self._log))

    def _picker_for(self, section: Section) -> LinePicker:
        if section not in self._pickers:
            self._pickers[section] = self._read(section)
        return self._pickers[section]

    def _read(self, section: Section) -> LinePicker:
        numbers = range(section.start, section.stop)
        tests = [test for test in self._tests.tests if test.log_line is not None and test.log_line in numbers]
        test = reported_tests.leading_test(tests)
        around_test = range(0)
        if test:
            at = test.log_line or 0
            around_test = range(at - reported_tests.LINES_ABOVE, at + reported_tests.LINES_BELOW)
        rows = window.rows_of(self._log, self.outline, section, around_test, self._known)
        lines = score_lines(rows, self._scorer, tests)
        reported_tests.discount_flaky(tests, lines)
        return LinePicker(lines, reported_tests.locate(test, tests, lines) if test else None)


def _end_of_script(script: list[StepLine], picker: LinePicker) -> Excerpt:
    """Return the excerpt of a step that printed only its exit code, whose script is all there is to show."""
    commands = [row for row in script if row.text.strip()]
    rows = [*commands[1 - MAX_LINES // 2 :], picker.lines[0].row]
    return Excerpt(fitted(rows[-1].text), _shown(rows), _numbers(rows), rows[-1].number, None)


def _place_of_lead(picker: LinePicker) -> tuple[Location, ...]:
    """Return the first place in the project that the leading error's own report names."""
    lead = picker.lead()
    report = [*_report(lead, picker.lines), *context.details_of(lead, picker.lines)]
    report = [line for line in report if line is lead or "warning" not in line.text.lower()]
    return tuple(place for place in _places(report, report) if not _is_in_library(place))[:1]


def _errors_in_other_files(picker: LinePicker) -> list[StepError]:
    """Return a compiler's or a linter's first error in each of a few files."""
    lines = picker.lines
    by_file: dict[str, ScoredLine] = {}
    findings = (line for line in lines if line.kind is LineKind.DIAGNOSTIC and line.score >= STRONG)
    for line in islice(findings, _FINDINGS_READ):
        places = locations_in(without_workspace(line.text))
        if places and len(by_file) < _FILES_FOLLOWED:
            by_file.setdefault(PureWindowsPath(places[0].path).name, line)
    statements = {file: statement_of(line, lines) for file, line in by_file.items()}
    return [
        StepError(headline_of(statement), f"{signature} in {file}")
        for file, statement in statements.items()
        if (signature := signature_of(statement))
    ]


def _excerpt_of(picker: LinePicker) -> Excerpt:
    lines, lead = picker.lines, picker.lead()
    statement = statement_of(lead, lines)
    reported = picker.test
    # A root cause outside the test's message, such as a full disk, is not that test's failure.
    if reported and lead.kind is LineKind.ROOT and lead is not reported.statement:
        reported = None
    if reported:
        name, test_message = reported.test.name, reported.test.message
        statement = _test_statement(reported, lead, statement)
        picked = picker.pick(lead, reported.heading, reported_tests.verdicts(reported, lines))
    else:
        nearest = None if picker.test else context.failing_test(lead, lines)
        name = context.name_of(nearest, lines) if nearest else ""
        test_message = "" if lead.name else statement
        picked = picker.pick(lead, nearest)

    locations = _locations(lead, picked, lines)
    if not locations and reported and reported.test.path and reported.test.line:
        locations = (Location(reported.test.path, reported.test.line),)

    signature = signature_of(statement)
    if name:
        signature = f"{stable_name(name)}: {stable_form(test_message)}"
    elif signature and lead.kind is LineKind.DIAGNOSTIC and (places := _places(_report(lead, lines), picked)):
        # A compiler has few phrases, and "mismatched types" in another file is another failure.
        signature += f" in {PureWindowsPath(min(places, key=_is_in_library).path).name}"
    headline = headline_of(
        completed(statement, lead, lines), short_name(name.strip()) or context.failed_check(lead, lines)
    )
    rows = [line.row for line in picked]
    return Excerpt(headline, _shown(rows), _numbers(rows), lead.row.number, signature, locations)


def _test_statement(reported: reported_tests.ReportedTest, lead: ScoredLine, statement: str) -> str:
    """Return the better of the lead's statement and the message that the test's runner gave."""
    test = reported.test
    if lead is reported.heading and not reported.statement:
        return test.message or f"{test.name} failed"
    return test.message if _is_more_complete(test.message, statement) else statement


def _is_more_complete(message: str, statement: str) -> bool:
    """Return whether the message from a runner's reader has more than the statement from the log."""
    if statement.startswith('{"'):
        return bool(message)
    return len(message) > len(statement) and (is_generic(statement) or message.startswith(statement))


def _locations(lead: ScoredLine, picked: list[ScoredLine], lines: list[ScoredLine]) -> tuple[Location, ...]:
    """Return the places that the picked lines name, those of the lead's own report first."""
    report = [*_report(lead, lines), *context.details_of(lead, lines)]
    found = dict.fromkeys((*_places(report, picked), *_places(picked, picked)))
    return tuple(sorted(found, key=_is_in_library))


def _report(lead: ScoredLine, lines: list[ScoredLine]) -> list[ScoredLine]:
    around = (context.file_heading(lead, lines), lead, context.pointer(lead, lines))
    return [*filter(None, around), *context.preceding(lead, lines), *context.following(lead, lines)]


def _places(group: list[ScoredLine], picked: list[ScoredLine]) -> tuple[Location, ...]:
    return locations_in(without_workspace("\n".join(line.text for line in group if line in picked)))


def _is_in_library(place: Location) -> bool:
    return is_library(place.path)


def _shown(rows: list[StepLine]) -> tuple[str, ...]:
    return tuple(map(fitted, textwrap.dedent("\n".join(tidied(row.text) for row in rows)).split("\n")))


def _numbers(rows: list[StepLine]) -> tuple[int, ...]:
    return tuple(row.number for row in rows)

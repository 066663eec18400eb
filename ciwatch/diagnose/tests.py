"""Lists the tests that failed in a log: which lines are read, and how the runners' results add up."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, takewhile

from ciwatch.diagnose.occurrences import with_occurrences
from ciwatch.diagnose.runners.output import MAX_HITS, Output, OutputLine, OutputLines
from ciwatch.diagnose.runners.packages import Packages
from ciwatch.diagnose.runners.reruns import with_reruns
from ciwatch.diagnose.runners.runner import Batch
from ciwatch.diagnose.runners.table import RUNNERS
from ciwatch.diagnose.runners.triggers import TRIGGER_KEYWORDS, joined, without_keywords
from ciwatch.diagnose.window import trusted_outline
from ciwatch.logs.file import LogFile
from ciwatch.logs.outline import Outline
from ciwatch.model.failed_tests import FailedTest, FailedTests, Outcome
from ciwatch.model.runs import Step
from ciwatch.model.state import State
from ciwatch.model.values import replace

MAX_TESTS = 20_000
# A step's end, where the count is, is read for every trigger, and even after `MAX_HITS` candidate lines.
_LAST_LINES = 1000
_MAX_SOURCES = 200
_ECHO_WORDS = ("shell: ", "with:", "env:")
_MAX_ECHO_LINES = 4000
# A step of so few lines only relays the result of an earlier one.
_GATE_LINES = 3
REPORTER = re.compile(r"Run \S*(?:test-report|junit|test-result|test-summary)", re.IGNORECASE)


def find_tests(log: LogFile, steps: Sequence[Step] = ()) -> FailedTests:
    """Return the failed tests of the failed steps, or of earlier ones if those only relay a result."""
    outline = trusted_outline(log, steps)
    spans = list(_spans(log, outline))
    failed = [output for step, output in spans if _has_failed(outline, step)]
    echoes = {output: range(step.start + 1, output.start) for step, output in spans}
    rows = OutputLines(log)

    def tests_in(outputs: list[range]) -> FailedTests:
        return _combined(
            [batch for span in outputs for batch in _batches(rows, span, _script(log, echoes[span]))]
        )

    found = tests_in(failed)
    if found.tests or found.counted:
        return found
    if not failed or all(
        _only_relays_result(log, step, output) for step, output in spans if output in failed
    ):
        stop = failed[0].start if failed else len(log)
        earlier = [output for _, output in spans if output.stop <= stop and output not in failed]
        return tests_in(earlier)
    return found


def _spans(log: LogFile, outline: Outline) -> Iterator[tuple[range, range]]:
    """Yield the lines of each step, and those of them that follow its echoed script."""
    start = output = 0
    for section in outline.sections:
        echo_stop = _echo_stop(log, outline, section.start)
        # A program's own group called "Run …" opens no step.
        if echo_stop is not None:
            if section.start > start:
                yield range(start, section.start), range(output, section.start)
            start, output = section.start, echo_stop
    yield range(start, len(log)), range(output, len(log))


def _echo_stop(log: LogFile, outline: Outline, start: int) -> int | None:
    """Return where the output of the section at `start` begins, or None if that section is no step."""
    group = outline.group_at(start)
    if not group or not log.line(start).text.startswith("Run "):
        return start
    if not group.closed or group.stop - start > _MAX_ECHO_LINES:
        return None
    texts = (log.line(number, colours=False).text for number in range(group.stop - 2, start, -1))
    is_echo = group.stop - start == 2 or any(text.lstrip().startswith(_ECHO_WORDS) for text in texts)
    return group.stop if is_echo else None


def _script(log: LogFile, echo: range) -> list[str]:
    """Return the script or the action's inputs that a step echoes, without its environment."""
    texts = (log.line(number, colours=False).text for number in echo)
    return list(takewhile(lambda text: not text.startswith(("shell: ", "env:")), texts))


def _has_failed(outline: Outline, step: range) -> bool:
    section = outline.section_at(step.start)
    if section and section.state in (State.FAILED, State.CANCELLED):
        return True
    return bool(outline.errors_in(step.start, step.stop))


def _only_relays_result(log: LogFile, step: range, output: range) -> bool:
    """Return whether a step fails only for tests that an earlier step ran and was allowed to survive."""
    return len(output) <= _GATE_LINES or bool(REPORTER.match(log.line(step.start).text))


@cache
def _triggers(*, at_end: bool) -> list[re.Pattern[bytes]]:
    triggers = [trigger for runner in RUNNERS.values() for trigger in runner.triggers]
    return joined(triggers) + (without_keywords(triggers) if at_end else [])


def _batches(rows: OutputLines, span: range, script: list[str]) -> list[Batch]:
    end = max(span.start, span.stop - _LAST_LINES)
    keywords = [keyword.encode() for keyword in TRIGGER_KEYWORDS]
    numbers = list(
        islice(rows.numbers_matching(_triggers(at_end=False), span.start, end, keywords), MAX_HITS)
    )
    batches = [Batch(is_cut=True)] if len(numbers) == MAX_HITS else []
    numbers += rows.numbers_matching(_triggers(at_end=True), end, span.stop)
    for candidates in islice(_by_source(map(rows.at, numbers)), _MAX_SOURCES):
        output = Output(rows, candidates, span.start, span.stop)
        packages = Packages(output)
        named = [
            replace(each, tests=list(map(packages.named, each.tests))) for each in _without_quoted(output)
        ]
        for batch in with_reruns(named, output, rows, packages, script):
            batches.append(replace(batch, tests=list(with_occurrences(batch.tests, rows, span.stop))))
    return batches


def _by_source(candidates: Iterator[OutputLine]) -> Iterator[list[OutputLine]]:
    sources: dict[str, list[OutputLine]] = {}
    first_source: dict[tuple[str, str], str] = {}
    for row in candidates:
        # BuildKit repeats the last lines of the stage that failed.
        if not row.clock or first_source.setdefault((row.clock, row.text), row.source) == row.source:
            sources.setdefault(row.source, []).append(row)
    return iter(sources.values())


def _without_quoted(output: Output) -> Iterator[Batch]:
    """Yield what each runner finds, except within what another runner's tests printed."""
    found = {name: list(runner.read(output)) for name, runner in RUNNERS.items()}
    for name, batches in found.items():
        spans = [span for other in found if other != name for batch in found[other] for span in batch.quoted]
        spans.sort(key=lambda span: span.start)
        for batch in batches:
            own = [test for test in batch.tests if not _is_within(spans, test.log_line)]
            if own or not (batch.tests or _is_within(spans, batch.line)):
                yield replace(batch, tests=[replace(test, runner=test.runner or name) for test in own])


def _is_within(spans: list[range], number: int | None) -> bool:
    if number is None:
        return False
    index = bisect_right(spans, number, key=lambda span: span.start)
    return bool(index) and number in spans[index - 1]


def _combined(batches: list[Batch]) -> FailedTests:
    tests: dict[str, FailedTest] = {}
    unnamed, is_counted = 0, True
    for batch in batches:
        failures = sum(test.outcome is not Outcome.FLAKY for test in batch.tests)
        if batch.counted is not None:
            unnamed += max(batch.counted - failures, 0)
        elif failures or batch.is_cut:
            is_counted = False
        for test in batch.tests:
            known = tests.get(test.name)
            if not known or (known.outcome is Outcome.FLAKY and test.outcome is not Outcome.FLAKY):
                tests[test.name] = test
            elif test.outcome is not Outcome.FLAKY:
                tests[test.name] = replace(known, occurrences=known.occurrences + test.occurrences)
    ordered = sorted(tests.values(), key=lambda test: (test.outcome is Outcome.FLAKY, test.log_line or 0))
    counted = FailedTests(tuple(ordered)).named + unnamed
    # Where one invocation gave no count, the sum can show that names are missing, but not that none is.
    is_known = (is_counted and bool(tests)) or unnamed > 0 or len(ordered) > MAX_TESTS
    return FailedTests(tuple(ordered[:MAX_TESTS]), counted if is_known else None)

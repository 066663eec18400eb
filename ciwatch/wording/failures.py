"""The words for causes, tests and blame, the same on the screen and in reports."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ciwatch.blame.base import Result
from ciwatch.blame.ruling import Blame, BlameResult
from ciwatch.checks.groups import JobView
from ciwatch.diagnose.finding import Finding
from ciwatch.diagnose.signature import short_name
from ciwatch.model.changes import Change
from ciwatch.model.failed_tests import FailedTest, FailedTests, Outcome
from ciwatch.model.snapshot import Snapshot
from ciwatch.model.state import State
from ciwatch.model.text import plural, shell_to_ascii, shorten
from ciwatch.triage.board import Board
from ciwatch.triage.causes import Cause, pattern_of
from ciwatch.triage.forecast import Slow
from ciwatch.wording.marks import RETRIED_MARK, STATE_MARKS, Span, rough_duration

_QUALIFIERS = (
    re.compile(r"(?<![^\s(\['\"])(?:[A-Za-z]:)?[\w./\\@~+-]*[/\\](?=[\w.-]+\.[A-Za-z])"),
    re.compile(r"(?<![\w./])(?:[a-z]\w*\.){2,}(?=[A-Z])"),
)
_CHANGES_NAMED = 6
_LONGEST_BRANCH = 14
# What a runner failed to load, where that is no file, and its word for loading.
_UNITS = {"go": ("package", "build"), "bazel": ("target", "build"), "unittest": ("module", "load")}


def job_label(job_view: JobView) -> str:
    return f"{job_view.run.workflow} / {job_view.job.name}" if job_view.run else job_view.job.name


def blame_label(blame: Blame, snapshot: Snapshot) -> Span:
    pull = snapshot.subject.pull
    if blame is Blame.BASE and pull:
        return shorten(pull.base_branch, _LONGEST_BRANCH), "accent"
    return {Blame.PR: ("this PR", "failed strong"), Blame.UNKNOWN: ("unknown", "warning")}.get(
        blame, (blame.value, "accent")
    )


def evidence(cause: Cause, snapshot: Snapshot) -> list[str]:
    """The first sentence is the blame with its reason."""
    judgement, pull = cause.judgement, snapshot.subject.pull
    if not cause.is_failure:
        return []
    others = dict.fromkeys(each for each in judgement.of_tests.values() if each.blame is not judgement.blame)
    sentences = [said(judgement.ruling)]
    noun = "failures" if cause.finding.tests.not_loaded else "tests"
    for ruling in list(others)[:3]:
        count = sum(each == ruling for each in judgement.of_tests.values())
        sentences.append(f"{count:,} of its {noun}: {said(ruling, capital=False)}")
    if pull and (since := judgement.red_since):
        edge = "at least " if since is judgement.history[-1] else ""
        sentences.append(f"The job has been red on {pull.base_branch} {edge}since {since.run.sha[:7]}.")
    return sentences


def said(ruling: BlameResult, *, capital: bool = True) -> str:
    blame, why = ruling.blame, ruling.why
    text = why if blame is Blame.BASE else f"{'this PR' if blame is Blame.PR else blame}: {why}"
    return f"{text[0].upper() if capital else text[0]}{text[1:]}."


def changes_sentence(changes: Sequence[Change]) -> str:
    named = ", ".join(f"{each.what} {each.was} → {each.now}" for each in changes[:_CHANGES_NAMED])
    more = f", and {len(changes) - _CHANGES_NAMED:,} more" if len(changes) > _CHANGES_NAMED else ""
    return f"Changed since it was green: {named}{more}." if changes else ""


def changes_of(cause: Cause) -> tuple[Change, ...]:
    return cause.judgement.comparison.changes if cause.judgement.comparison else ()


def result_mark(result: Result) -> Span:
    if result.passed and result.failed_before:
        return RETRIED_MARK
    return STATE_MARKS[State.PASSED if result.passed else State.FAILED]


def history_strip(history: Sequence[Result]) -> list[Span]:
    """Oldest first."""
    return [result_mark(result) for result in reversed(history)]


def brief(finding: Finding) -> str:
    tests = finding.tests
    return (
        f"{what_failed(tests)} · {finding.headline}" if tests.named + tests.unnamed > 1 else finding.headline
    )


def what_failed(tests: FailedTests) -> str:
    """Such as "45 tests, 13 files"."""
    if tests.unnamed:
        # What Go does not name is a package that crashed, and beside one file that did not load may be more.
        are_tests = tests.failed and not tests.not_loaded and next(iter(tests.failed.values())).runner != "go"
        return plural(tests.named + tests.unnamed, "test" if are_tests else "failure")
    units = Counter(map(_unit, tests.not_loaded))
    ran = tests.named - units.total()
    if not ran and len(units) == 1:
        (noun, verb), count = units.popitem()
        return f"{plural(count, noun)} did not {verb}"
    counts = [plural(count, noun) for (noun, _), count in units.items()]
    return ", ".join([plural(ran, "test"), *counts] if ran or not counts else counts)


def _unit(test: FailedTest) -> tuple[str, str]:
    return _UNITS.get(test.runner, ("file", "load"))


def count_sentence(tests: FailedTests) -> str:
    """The runner's own figures, where they are not those of the list."""
    count = tests.runner_count
    if count is None or not tests.repeats:
        return ""
    errors = 0 if tests.unnamed else sum(test.errors for test in tests.failed.values())
    figures = " and ".join(
        plural(n, noun) for n, noun in ((count - errors, "failure"), (errors, "error")) if n
    )
    return f"The runner counted {figures}, with {plural(tests.repeats, 'repeat')}."


def tightened(headline: str, width: int) -> str:
    """Where it does not fit, folders and packages go before any word of the message does."""
    for pattern in _QUALIFIERS:
        headline = pattern.sub("", headline) if len(headline) > width else headline
    return headline


def reach(job_views: Sequence[JobView], board: Board, room: float = math.inf) -> str:
    """Which jobs, in a few words. A pattern is never cut to fit, since a part of it may mislead."""
    if len(job_views) == 1:
        return job_views[0].job.name
    group = board.group(job_views[0].key.group)
    pattern = pattern_of(job_views, group) if group else None
    phrase = (pattern or "").removesuffix(", no other")
    wordings = (f"{phrase} ({len(job_views)})", phrase) if phrase else ()
    return next((text for text in wordings if len(text) <= room), plural(len(job_views), "job"))


def reach_sentence(cause: Cause) -> str:
    if len(cause.job_views) == 1 or cause.finding.unread:
        return f"Failed jobs: {cause.pattern}." if cause.pattern else ""
    return f"Same cause in {len(cause.job_views)} jobs{f': {cause.pattern}' if cause.pattern else ''}."


def message_of(test: FailedTest) -> str:
    outcomes = {Outcome.FLAKY: "passed on retry", Outcome.NOT_LOADED: f"did not {_unit(test)[1]}"}
    return ": ".join(filter(None, (outcomes.get(test.outcome), test.message)))


def name_of(test: FailedTest, room: int) -> str:
    return test.name if len(test.name) <= room else short_name(test.name)


def _more_tests(finding: Finding, listed: int) -> str:
    more = len(finding.tests.tests) - listed + finding.tests.unnamed
    return f"and {more:,} more" if more > 0 else ""


def rest_of_tests(finding: Finding, listed: int) -> str:
    """The last item of a list that shows only the first tests."""
    tests, more = finding.tests, _more_tests(finding, listed)
    if not tests.unnamed:
        return more
    if len(tests.tests) > listed:
        return f"{more}, {tests.unnamed:,} of them not named"
    return f"{more if listed else plural(tests.unnamed, 'failure')}, not named"


def command_of(tests: Iterable[FailedTest], *, only_ascii: bool = False) -> str | None:
    # The runners' table takes a while to compile, and a green run never needs it.
    from ciwatch.diagnose.reproduce import command_for

    return command_for(list(tests), only_ascii=only_ascii)


def reproduction(finding: Finding, *, only_ascii: bool = False) -> str | None:
    """Return the command that runs its tests, or else the failed step's script."""
    failed = finding.tests.failed.values()
    command = command_of(failed, only_ascii=only_ascii) if failed else None
    return command or (shell_to_ascii(finding.script) if only_ascii else finding.script) or None


def slow_sentence(slow: Slow) -> str:
    took = "is overdue at" if slow.job_view.state is State.RUNNING else "took"
    seconds, usual = rough_duration(slow.seconds), rough_duration(slow.usual)
    text = f"{slow.job_view.job.name} {took} {seconds}, against its usual {usual}"
    if slow.step:
        name, now, before = slow.step
        text += f'; "{name}" grew from {rough_duration(before)} to {rough_duration(now)}'
    return f"{text}."

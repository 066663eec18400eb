"""The words for causes, tests and blame, the same on the screen and in reports."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ciwatch.checks.groups import JobView
from ciwatch.diagnose.finding import Finding
from ciwatch.diagnose.matchers import values_first
from ciwatch.diagnose.signature import short_name
from ciwatch.model.changes import Change
from ciwatch.model.failed_tests import FailedTest, FailedTests, Outcome
from ciwatch.model.state import State
from ciwatch.model.text import plural, shell_to_ascii
from ciwatch.triage.board import Board
from ciwatch.triage.causes import Cause, pattern_of
from ciwatch.triage.forecast import Slow
from ciwatch.wording.marks import rough_duration

_QUALIFIERS = (
    re.compile(r"(?<![^\s(\['\"])(?:[A-Za-z]:)?[\w./\\@~+-]*[/\\](?=[\w.-]+\.[A-Za-z])"),
    re.compile(r"(?<![\w./])(?:[a-z]\w*\.){2,}(?=[A-Z])"),
)
_CHANGES_NAMED = 6
_NAMES_SHOWN = 3
# What a runner failed to load, where that is no file, and its word for loading.
_UNITS = {"go": ("package", "build"), "bazel": ("target", "build"), "unittest": ("module", "load")}


def job_label(job_view: JobView) -> str:
    return f"{job_view.run.workflow} / {job_view.job.name}" if job_view.run else job_view.job.name


def first_names(names: Sequence[str]) -> str:
    """Return the first few names, and how many more there are."""
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def changes_sentence(changes: Sequence[Change], lead: str = "Changed since it was green") -> str:
    named = ", ".join(f"{each.what} {each.was} → {each.now}" for each in changes[:_CHANGES_NAMED])
    more = f", and {len(changes) - _CHANGES_NAMED:,} more" if len(changes) > _CHANGES_NAMED else ""
    return f"{lead}: {named}{more}." if changes else ""


def changes_of(cause: Cause) -> tuple[Change, ...]:
    return cause.comparison.changes if cause.comparison else ()


def brief(finding: Finding) -> str:
    tests = finding.tests
    return (
        f"{what_failed(tests)} · {finding.headline}" if tests.named + tests.unnamed > 1 else finding.headline
    )


def what_failed(tests: FailedTests) -> str:
    """Return the count of what failed, such as "45 tests, 13 files"."""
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
    """Return a sentence with the runner's own figures, if they are not those of the list."""
    count = tests.runner_count
    if count is None or not tests.repeats:
        return ""
    errors = 0 if tests.unnamed else sum(test.errors for test in tests.failed.values())
    figures = " and ".join(
        plural(n, noun) for n, noun in ((count - errors, "failure"), (errors, "error")) if n
    )
    return f"The runner counted {figures}, with {plural(tests.repeats, 'repeat')}."


def tightened(headline: str, width: int) -> str:
    """Return the headline without folders and packages, if it does not fit with them."""
    for pattern in _QUALIFIERS:
        headline = pattern.sub("", headline) if len(headline) > width else headline
    return headline


def reach(job_views: Sequence[JobView], board: Board, room: float = math.inf) -> str:
    """Return which jobs these are, in a few words. A pattern is never cut, since a part may mislead."""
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
    return ": ".join(filter(None, (outcomes.get(test.outcome), values_first(test.message))))


def name_of(test: FailedTest, room: int) -> str:
    return test.name if len(test.name) <= room else short_name(test.name)


def _more_tests(finding: Finding, listed: int) -> str:
    more = len(finding.tests.tests) - listed + finding.tests.unnamed
    return f"and {more:,} more" if more > 0 else ""


def rest_of_tests(finding: Finding, listed: int) -> str:
    """Return the last item of a list that shows only the first tests."""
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

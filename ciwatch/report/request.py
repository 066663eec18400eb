"""The draft of a comment to the author. All text from GitHub goes inside code, where it mentions nobody."""

from collections.abc import Sequence
from urllib.parse import quote

from ciwatch.blame.reasons import Blame
from ciwatch.diagnose.locations import in_checkout
from ciwatch.diagnose.signature import short_name
from ciwatch.model.failed_tests import FailedTest
from ciwatch.model.text import clean, plural, shorten
from ciwatch.report.markdown import Quoter
from ciwatch.triage.board import Board
from ciwatch.triage.broken_tests import blame_of
from ciwatch.triage.causes import Cause
from ciwatch.triage.merging import Obstacle
from ciwatch.wording import failures

_CAUSES_SHOWN = 5
_TESTS_SHOWN = 5
_NAMES_SHOWN = 3
_LONGEST_QUOTE = 160
_LONGEST_COMMAND = 600
_QUOTER = Quoter(only_ascii=False)
_ASKS = {
    Obstacle.CONFLICT: "Please resolve the conflict with {base}.",
    Obstacle.BEHIND: "Please update the branch, which must be up to date with {base}.",
    Obstacle.BASE_CHANGED: "Please update the branch or push, so that the checks run against {base}.",
    Obstacle.SKIPPED_FOR_DRAFT: "Please update the branch or push, to run the jobs that the draft skipped.",
    Obstacle.CONVERSATIONS: "Please resolve the open conversations.",
}


def request_to_author(board: Board) -> str:
    """Return what the author should do, with a line on the failures that are not theirs. It may be empty."""
    subject = board.snapshot.subject
    assert subject.pull, "only a pull request has an author"
    failed = [cause for cause in board.causes if cause.is_failure]
    own = [cause for cause in failed if cause.blame is Blame.PR]
    blocks = []
    if own:
        blocks.append(f"Could you look at what this pull request breaks, as of {_code(subject.sha[:7])}?")
        blocks += [block for cause in own[:_CAUSES_SHOWN] for block in _own_failure(cause)]
    if len(own) > _CAUSES_SHOWN:
        blocks.append(f"Also from this pull request: {_names(own[_CAUSES_SHOWN:], Blame.PR)}.")
    if names := _names(failed, Blame.UNKNOWN):
        blocks.append(f"Failing, and it is not clear why: {names}.")
    if names := _names(board.queue_causes, Blame.UNKNOWN):
        blocks.append(f"Failed in the merge queue: {names}.")
    base = _code(subject.pull.base_branch)
    obstacles = board.merging.obstacles if board.merging else ()
    blocks += [_ASKS[each].format(base=base) for each in obstacles if each in _ASKS]
    excuses = {Blame.BASE: f"also on {base}", Blame.FLAKY: "flaky", Blame.INFRASTRUCTURE: "an outage"}
    excused = [f"{names} ({why})" for blame, why in excuses.items() if (names := _names(failed, blame))]
    if excused:
        blocks.append(f"Not from this pull request: {'; '.join(excused)}.")
    return "\n\n".join(blocks)


def _code(text: str) -> str:
    return _QUOTER.code(shorten(clean(text), _LONGEST_QUOTE))


def _tests_with(blame: Blame, cause: Cause) -> list[FailedTest]:
    return [test for test in cause.finding.tests.failed.values() if blame_of(test, cause) is blame]


def _own_failure(cause: Cause) -> list[str]:
    """Return the blocks for one cause: what fails and where, and the command that reproduces it."""
    finding, tests = cause.finding, _tests_with(Blame.PR, cause)
    items = _test_items(tests)
    if not tests:
        place = next((_place(each.path, each.line) for each in finding.locations), "")
        items = [f"- {_code(failures.tightened(finding.headline, _LONGEST_QUOTE))}{place}"]
    first, others = cause.job_views[0].job, len(cause.job_views) - 1
    jobs = _code(first.name) + (f" and {plural(others, 'more job')}" if others else "")
    log = f" ([log]({quote(first.url, safe=':/?&=#%')}))" if first.url else ""
    return ["\n".join([f"In {jobs}{log}:", *items]), *_reproduction(tests, finding.script)]


def _test_items(tests: Sequence[FailedTest]) -> list[str]:
    items, last_message = [], ""
    for test in tests[:_TESTS_SHOWN]:
        name, message = short_name(test.name), failures.tightened(failures.message_of(test), _LONGEST_QUOTE)
        place = _place(test.path, test.line) if test.path else ""
        said = ": the same" if message == last_message else f": {_code(message)}"
        items.append(f"- {_code(name)}{place}{said if message else ''}")
        last_message = message
    if len(tests) > _TESTS_SHOWN:
        items.append(f"- and {plural(len(tests) - _TESTS_SHOWN, 'more test')}")
    return items


def _reproduction(tests: Sequence[FailedTest], script: str) -> list[str]:
    for command in (failures.command_of(tests), failures.command_of(tests[:_TESTS_SHOWN])):
        if command and len(command) <= _LONGEST_COMMAND:
            return ["To reproduce it:\n" + _QUOTER.fenced([command], "sh")]
    # A step may also publish or deploy, so nobody is asked to run it. With a masked secret it would not run.
    if script and len(script) <= _LONGEST_COMMAND and "***" not in script:
        return ["The step ran:\n" + _QUOTER.fenced([script], "sh")]
    return []


def _place(path: str, line: int | None) -> str:
    path = in_checkout(path)
    return f" at {_code(f'{path}:{line}' if line else path)}"


def _names(causes: Sequence[Cause], blame: Blame) -> str:
    """Return the first few tests with this blame, and for other errors their jobs."""
    names = []
    for cause in causes:
        tests = [short_name(test.name) for test in _tests_with(blame, cause)]
        names += tests or ([each.job.name for each in cause.job_views] if cause.blame is blame else [])
    names = list(dict.fromkeys(names))
    more = len(names) - _NAMES_SHOWN
    return ", ".join(map(_code, names[:_NAMES_SHOWN])) + (f" and {more:,} more" if more > 0 else "")

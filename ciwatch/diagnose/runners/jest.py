"""Jest. A file's heading is followed by a bullet for each failure, and all may be repeated at the end."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import merge

from ciwatch.diagnose.runners.javascript import FILE, FRAME, VALUES
from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import (
    Batch,
    Runner,
    failure,
    numbered,
    place_in,
    relative,
    statement,
    total,
    with_values,
)
from ciwatch.diagnose.runners.selecting import exactly, grouped, part, paths
from ciwatch.diagnose.runners.triggers import SOME_FAILED
from ciwatch.model.failed_tests import FailedTest, Outcome

_FILE = re.compile(
    r" *(?P<word>FAIL|PASS) +(?P<project>\S.{0,80}? +)??(?P<file>[^\s>]{1,300}\.\w{1,8})"
    r"(?: \([\d.]+ ?m?s[^)]*\)| \(\d+ MB[^)]*\))?$"
)
_GROUP = re.compile(rf"(?:Errors thrown in|❌) (?P<file>{FILE})(?: \(.*\))?$")
_BULLET = re.compile(
    r" {1,8}● (?!Console$|(?:Validation|Deprecation) (?:Warning|Error)|process\.exit called)(\S.*)"
)
_RETRIED = re.compile(r" *LOGGING RETRY ERRORS +(.+)")
_END = re.compile(r" *Test Suites: .*\d total")
_REPORT_END = re.compile(r" {1,2}● | *(?:FAIL|PASS) |Test Suites: ")
_DIFF_LINES = 60
_REPORT_LINES = 300
_HEADING_LINES_BACK = 1000
_DIFFERS = re.compile(r"[-+] (?!Expected|Received).*")
_NOT_LOADED = "Test suite failed to run"
_SEPARATOR = " › "


def _read(output: Output) -> Iterator[Batch]:
    for rows, end, start, stop in output.invocations(_END):
        if end or any(_FILE.match(row.text) for row in rows):
            tests, repeated_bullets = _tests(output, rows, start, stop)
            batch = Batch(tests, line=stop)
            if end:
                # A repeated title is another error of one test, unless Jest's total shows two such tests.
                if repeated_bullets and _failure_count(output, end, tests) == sum(
                    map(_has_failed, tests)
                ) + len(repeated_bullets):
                    batch.tests += numbered([*tests, *repeated_bullets])[len(tests) :]
                batch.counted = _failure_count(output, end, batch.tests)
                batch.quoted = [range(batch.tests[0].log_line or 0, stop)] if batch.tests else []
            yield batch


def _has_failed(test: FailedTest) -> bool:
    return test.outcome is not Outcome.FLAKY


def _tests(
    output: Output, candidates: list[OutputLine], start: int, stop: int
) -> tuple[list[FailedTest], list[FailedTest]]:
    """Return each title once for each project that ran it, and the further bullets of those titles."""
    bullets = list(output.search("● ".encode(), start, stop))
    retries = [row for row in candidates if _RETRIED.match(row.text)]
    if not bullets and not retries:
        return [], []
    start = min(row.number for row in (*bullets[:1], *retries[:1]))
    headings = [
        output.search(key, start - _HEADING_LINES_BACK, stop)
        for key in (b"PASS", b"Errors thrown in", "❌".encode())
    ]
    tests: dict[str, FailedTest] = {}
    pending_retries: list[tuple[OutputLine, str]] = []
    repeated_bullets: list[FailedTest] = []
    seen: set[str] = set()
    file, project, is_first_listing = None, "", False
    for row in merge(candidates, bullets, *headings):
        if heading := _FILE.match(row.text) or _GROUP.match(row.text):
            path, project = relative(heading["file"]), (heading.groupdict().get("project") or "").strip()
            is_first_listing = f"{project} {path}" not in seen
            seen.add(f"{project} {path}")
            for retried, title in pending_retries:
                flaky = failure(
                    f"{path}{_SEPARATOR}{title}", retried, "", (path, None), [path, title], Outcome.FLAKY
                )
                tests.setdefault(f"{project} {path} {title}", flaky)
            file, pending_retries = (None if heading.groupdict().get("word") == "PASS" else path), []
        elif retry := _RETRIED.match(row.text):
            pending_retries.append((row, retry[1]))
        elif file and (bullet := _BULLET.match(row.text)):
            key = f"{project} {file} {bullet[1].replace(_SEPARATOR, ' ')}"
            if key not in tests or tests[key].outcome is Outcome.FLAKY:
                tests[key] = _test(output, row, file, bullet[1])
            elif is_first_listing:
                repeated_bullets.append(_test(output, row, file, bullet[1]))
    return list(tests.values()), repeated_bullets


def _test(output: Output, row: OutputLine, file: str, title: str) -> FailedTest:
    report = list(output.after(row, _REPORT_LINES, _REPORT_END))
    message = statement(report)
    if message.startswith("expect("):
        message = with_values(message.partition(" // ")[0], report[1:4], VALUES)
        # A deep comparison says what it found only in its diff.
        differing = (found[0] for row in report[1:_DIFF_LINES] if (found := _DIFFERS.match(row.text.strip())))
        message = ", ".join([message, *(" ".join(each.split()).rstrip(",") for each in differing)])
    place = place_in(report, FRAME, file) or (file, None)
    if title == _NOT_LOADED:
        return failure(file, row, message, place, [file], Outcome.NOT_LOADED)
    return failure(f"{file}{_SEPARATOR}{title}", row, message, place, [file, title.replace(_SEPARATOR, " ")])


def _failure_count(output: Output, end: OutputLine, tests: list[FailedTest]) -> int:
    """Return the number of failures, adding the files that did not load, which Jest counts only as files."""
    failed = list(filter(_has_failed, tests))
    counts = " ".join(row.text for row in output.after(end, 3) if row.text.lstrip().startswith("Tests:"))
    not_loaded = sum(test.outcome is Outcome.NOT_LOADED for test in failed)
    # A file is counted once for each project that ran it.
    projects_by_test = Counter(test.name for test in failed)
    files = {
        test.selector[0]: projects_by_test[test.name]
        for test in sorted(failed, key=lambda test: projects_by_test[test.name])
    }
    unseen_files = total(end.text, "failed") - sum(files.values())
    return max(total(counts, "failed") + not_loaded, len(failed) + unseen_files)


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    for is_whole_file, group in grouped(tests, lambda test: not _title(test)).items():
        titles = [] if is_whole_file else ["-t", exactly(map(_title, group))]
        yield from ([*command, *titles] for command in _broad_command(group))


def _title(test: FailedTest) -> str:
    return part(test, 1) if test.selector or test.outcome is Outcome.NOT_LOADED else test.name


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    files = paths(part(test, 0) for test in tests) if all(test.selector for test in tests) else []
    yield ["npx", "jest", *(["--runTestsByPath", *files] if files else [])]


RUNNER = Runner("jest", ("FAIL", "RETRY ERRORS", *SOME_FAILED), _read, _command, _broad_command)

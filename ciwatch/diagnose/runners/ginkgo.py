"""Ginkgo 1 and 2. The summary names each spec with its place, which leads to its message."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import islice, pairwise, takewhile

from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Place, Runner, failure, relative, total
from ciwatch.diagnose.runners.selecting import all_loaded, any_of, literal
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.values import replace

_END = re.compile(r"FAIL! -.*(?:\d Passed \| \d+ Failed|A BeforeSuite node failed)")
_SUMMARY = re.compile(r" *Summarizing \d+ Failures?:")
_ENTRY = re.compile(r" *\[(?:FAIL|Fail|PANICKED!|Panic!|TIMEDOUT|Timeout\.\.\.|INTERRUPTED|ABORTED)\] (.+)")
_LIST_END = re.compile(r"Ran \d+ of \d+ Specs")
_NODE = re.compile(r"\[(?:It|(?:Just)?(?:Before|After)(?:Each|All)|DeferCleanup \((?!Suite)\w+\))\] ?")
_SUITE_NODE = re.compile(r"\[(?:(?:Synchronized|Report)?(?:Before|After)Suite|DeferCleanup \(Suite\))\]")
_SUITE = re.compile(r"Running Suite: (.+?)(?: - (?:/|[A-Z]:\\).*)?$|\[\d+\] (.+?) - \d+/\d+ specs")
_PLACE = re.compile(r" *(?:In \[.{1,40}\] at: |\[[\w ()]{1,40}\] )?(\S+\.go):(\d{1,7})(?: @ .*)?$")
# With `--github-output` this stands for the failure's place, which GitHub takes out of the log.
_ANNOTATION = re.compile(r" *(?:::error .{0,400}::)?[A-Z][\w ()]{1,40} \d\d/\d\d/\d\d \d\d:\d\d:[\d.]+$")
_REPORT = re.compile(rf"(?:[•!]+|{_SUITE_NODE.pattern}) (?:\[[A-Z!]+\]|Failure|Panic)")
_REPORT_END = re.compile(r"-{20,}$|Summarizing ")
_VERDICT = re.compile(r" *\[(?:FAILED|PANICKED|TIMEDOUT|INTERRUPTED|ABORTED)\] (?!in \[)")
_BRACKETED = re.compile(r"\[[^\[\]]*\]")
_NOT_COMPILED = re.compile(r"Failed to compile (\S+):$")
_COMPILER_ERROR = re.compile(r"(\S+\.go):(\d{1,7}):\d+: (.+)")
_BAD_TREE = re.compile(r"Assertion or Panic detected during tree construction")
_REPORT_LINES = 2000
_MESSAGE_LINES = 6
# The selector of a failure outside any spec.
_WHOLE_SUITE = ("suite",)

# Headings and messages, by the place of the failure or, where the log lacks that, by the spec's title.
_Reports = dict[Place | str | None, list[tuple[OutputLine, str]]]


def _read(output: Output) -> Iterator[Batch]:
    for rows, end, start, _ in output.invocations(_END):
        if not end:
            continue
        summaries = [row for row in rows if _SUMMARY.match(row.text)]
        tests = list(_listed(output, start, summaries[-1], end)) if summaries else []
        # Ginkgo counts only specs.
        of_suite = list({test.name: test for test in tests if test.selector}.values())
        counted = total(end.text, "Failed")
        specs = _once([test for test in tests if not test.selector], counted)
        yield Batch(specs + of_suite, counted + len(of_suite) or None, end.number)
    if any(row.text == "Test Suite Failed" for row in output.candidates):
        yield from (Batch([test], 1) for test in _not_loaded(output))


def _listed(output: Output, start: int, summary: OutputLine, end: OutputLine) -> Iterator[FailedTest]:
    reports = _reports(output, start, summary.number)
    suite = None
    for row, below in pairwise([*output.after(summary, end.number - summary.number, _LIST_END), end]):
        if entry := _ENTRY.match(row.text):
            found = _PLACE.match(below.text)
            place = (found[1], int(found[2])) if found else None
            same = reports.get(place) or reports.get(_plain_title(entry[1]))
            heading, message = same.pop(0) if same else (row, "")
            if _SUITE_NODE.match(entry[1]):
                suite = _suite(output, start, summary.number) if suite is None else suite
                yield failure(f"{suite} {entry[1]}", heading, message, place, _WHOLE_SUITE)
            else:
                yield failure(_NODE.sub("", entry[1]), heading, message, place)


def _suite(output: Output, start: int, stop: int) -> str:
    """Return the title of the last suite that began in these lines. Every suite's nodes are named alike."""
    rows = merge(output.search(rb"Running Suite: ", start, stop), output.search(rb" specs", start, stop))
    titles = [found[1] or found[2] for row in rows if (found := _SUITE.match(row.text))]
    return titles[-1] if titles else ""


def _not_loaded(output: Output) -> Iterator[FailedTest]:
    """Yield the suites that did not compile, and the files that failed while their specs were declared."""
    for row, found in output.matches(_NOT_COMPILED):
        error = next(filter(None, (_COMPILER_ERROR.match(each.text) for each in output.after(row, 5))), None)
        message, place = (error[3], (error[1], int(error[2]))) if error else ("build failed", None)
        yield failure(found[1], row, message, place, _WHOLE_SUITE, Outcome.NOT_LOADED)
    for row, _ in output.search_matches(rb"during tree construction", _BAD_TREE):
        for where in islice(filter(None, (_PLACE.match(each.text) for each in output.after(row, 3))), 1):
            place = where[1], int(where[2])
            yield failure(relative(where[1]), row, row.text, place, _WHOLE_SUITE, Outcome.NOT_LOADED)


def _once(tests: list[FailedTest], counted: int) -> list[FailedTest]:
    """Return each spec once, marking as flaky those that passed in the end.

    Version 1 lists each failed try of a spec, so a flaky one is listed less often.
    """
    tries = Counter(test.name for test in tests)
    most = max(tries.values(), default=0)
    once = list({test.name: test for test in tests}.values())
    if sum(count == most for count in tries.values()) != counted:
        return once
    return [test if tries[test.name] == most else replace(test, outcome=Outcome.FLAKY) for test in once]


def _reports(output: Output, start: int, stop: int) -> _Reports:
    """Return the headings and messages of the failures in these lines."""
    reports: _Reports = {}
    rows = merge(output.search("•".encode(), start, stop), output.search(rb"Suite\)?\] \[", start, stop))
    for heading in dict.fromkeys(row for row in rows if _REPORT.match(row.text)):
        report = list(output.after(heading, _REPORT_LINES, _REPORT_END))
        is_version_2 = heading.text.startswith(("• [", "["))
        messages = list(_messages(report, is_version_2=is_version_2))
        if is_version_2 and not messages:
            # With `-vv` the failure is printed as it happens, above the heading.
            above = list(output.before(heading, _REPORT_LINES, _REPORT_END))
            messages = list(_messages(above[::-1], is_version_2=True))
        for place, message in messages:
            reports.setdefault(place or _title_of(report), []).append((heading, message))
    return reports


def _messages(report: list[OutputLine], *, is_version_2: bool) -> Iterator[tuple[Place | None, str]]:
    """Yield each message of a report. It stands between two places: the spec's own, and the failure's."""
    texts: list[str] = []
    is_past_titles = False
    for row in report:
        if found := _PLACE.match(row.text):
            if texts and (" at: " in row.text or (is_past_titles and not is_version_2)):
                yield (found[1], int(found[2])), " ".join(texts[:_MESSAGE_LINES])
            is_past_titles |= any(map(_NODE.search, texts))
            texts = []
        elif _ANNOTATION.match(row.text):
            yield None, " ".join(texts[:_MESSAGE_LINES])
            texts = []
        elif verdict := _VERDICT.match(row.text):
            texts = [row.text[verdict.end() :]]
        else:
            texts.append(row.text)


def _title_of(report: list[OutputLine]) -> str:
    """Return the title that opens a report. With `-vv`, each level of it has a line and a place."""
    pairs = pairwise((row.text, bool(_PLACE.match(row.text))) for row in report)
    opening = takewhile(lambda pair: pair[0][1] or pair[1][1], pairs)
    return _plain_title(" ".join(text for (text, is_place), _ in opening if not is_place))


def _plain_title(title: str) -> str:
    """Return a spec's title without its labels and its node, which the summary may put elsewhere."""
    return " ".join((title if _SUITE_NODE.match(title) else _BRACKETED.sub("", title)).split())


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    """Yield the command for these specs, without the labels that the summary puts after their text."""
    if not all_loaded(tests) or any(test.selector == _WHOLE_SUITE for test in tests):
        # A suite in which the focus matches no spec skips its set-up too.
        yield ["ginkgo", "-r", "--keep-going"]
        return
    texts = (literal(re.sub(r"(?:^| )\[[^\[\]]*\]$", "", test.name)) for test in tests)
    yield ["ginkgo", "-r", rf"--focus={any_of(texts)}( \[.*\])?$"]


_TRIGGERS = ("FAIL", r"\d Failures?:", "Failed to compile ", "Test Suite Failed")
RUNNER = Runner("ginkgo", _TRIGGERS, _read, _command, lambda _: [["ginkgo", "-r"]])

"""go test, as text, as JSON and through gotestsum. Of a test and its subtests only the leaves are listed."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import Batch, Runner, failure, place_in, statement
from ciwatch.diagnose.runners.selecting import all_loaded, grouped, literal, part
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.text import clean_block
from ciwatch.model.values import replace

_FAILED = re.compile(r" *--- FAIL: (\S+) \([\d.-]+(?:s| seconds)\)|.*?\S--- FAIL: (\S+) \([\d.-]+s\)$")
_PACKAGE = re.compile(r"FAIL +(\S+)(?: +[\d.]+s| +\[(build|setup) failed\])$")
_PASSED = re.compile(r"ok {2,}\S+ +(?:[\d.]+s|\(cached\))")
_RESUMED = re.compile(r"=== (?:RUN|CONT|NAME) +(\S+)$")
_GOTESTSUM_FAILED = re.compile(r"=== FAIL: (\S+) (\S*)(?: \(re-run (\d{1,4})\))? \((?:[\d.-]+s|unknown)\)$")
_DONE = re.compile(r"DONE (?:(\d{1,4}) runs, )?\d+ tests?\b")
_REPORT_END = re.compile(r" *(?:--- (?:FAIL|PASS|SKIP)|=== [A-Z])|(?:FAIL|PASS|ok|DONE)(?: |$)")
_LOGGED_LINE = re.compile(r" *([\w./:\\@-]+\.go):(\d{1,7}):(?:\d+:)? ?(.*)")
_PANIC = re.compile(r"(?:panic|fatal error): .*?(?= \[recovered|$)")
_FRAME = re.compile(r"^ +(\S+_test\.go):(\d{1,7})")
_TEST_FRAME = re.compile(r"\S+\.(Test[A-Z_\d]\w*)[.(]")
_STILL_RUNNING = re.compile(r" +(\S+) \([\dhms.]+\)$")
_GINKGO_MESSAGE = "Ginkgo's suite failed"
_GOTESTSUM_REPORT_END = re.compile(r"=== (?:FAIL|Errors)|DONE ")
_REPORT_LINES = 300
_MAX_NAMES_SEARCHED = 100


def _read(output: Output) -> Iterator[Batch]:
    summarised = _from_gotestsum(output)
    known = {name for test in summarised for name in test.selector}
    batches = [*_from_text(output), *_from_json(output)]
    if summarised:
        # Some of gotestsum's formats show go's own lines too.
        batches = [
            batch for batch in batches if batch.tests and not any(_is_among(t, known) for t in batch.tests)
        ]
        tests = _leaves([test for test in summarised if part(test, 1) or test.outcome is Outcome.NOT_LOADED])
        silent = {test.selector[0] for test in summarised} - {test.selector[0] for test in tests}
        ginkgo = sum(row.text.startswith("FAIL! -") for row in output.candidates)
        tests = [test for test in tests if not (ginkgo and test.message == _GINKGO_MESSAGE)]
        tests = [replace(test, selector=(_folder(part(test, 0)), *test.selector[1:])) for test in tests]
        batches.append(Batch(tests, sum(test.outcome is not Outcome.FLAKY for test in tests) + len(silent)))
    yield from batches


def _is_among(test: FailedTest, names: set[str]) -> bool:
    return (part(test, 1) or test.name.rpartition("/")[2]) in names or any(
        test.name.endswith(f"/{name}") for name in names if test.outcome is Outcome.NOT_LOADED
    )


def _from_text(output: Output) -> Iterator[Batch]:
    """Yield a batch for each package. Go gives no count, but names every failure or at least its package."""
    for rows, end, start, stop in output.invocations(_PACKAGE):
        failed = {found[1] or found[2]: row for row in rows if (found := _FAILED.match(row.text))}
        verdict = _PACKAGE.match(end.text) if end else None
        if end and verdict and verdict[2]:
            yield Batch([_not_built(output, end, verdict[1])], 1)
        elif failed or end:
            # What a package printed before it passed is a test's own output.
            passed = [row.number for row, _ in output.search_matches(rb"ok  ", _PASSED, start, stop)]
            lines = range(max(passed, default=start), stop)
            yield _package_batch(output, verdict[1] if verdict else "", rows, failed, lines)


def _package_batch(
    output: Output, package: str, rows: list[OutputLine], failed: dict[str, OutputLine], lines: range
) -> Batch:
    """Return the failures within `lines`. `package` is empty if go printed no verdict for it."""
    failed = {name: row for name, row in failed.items() if row.number >= lines.start}
    suites = [row.number for row in rows if row.text.startswith("FAIL! -")]
    tests = _with_reports(output, package, _without_suites(failed, suites), lines)
    if package:
        tests += _interrupted(output, package, lines, is_explained=bool(failed))
    tests = _leaves(tests)
    last = max((row.number for row in failed.values()), default=lines.stop)
    # A test binary that runs alone, as under Ginkgo, names no package.
    has_finished = package or any(row.text == "FAIL" and row.number > last for row in rows)
    return Batch(tests, max(len(tests), not suites) if has_finished else None, lines.stop)


def _without_suites(failed: dict[str, OutputLine], suites: list[int]) -> dict[str, OutputLine]:
    """Drop each test that ran a Ginkgo suite, which is the next to fail after Ginkgo's summary."""
    names = sorted(failed, key=failed.__getitem__)
    places = {bisect_left(names, suite, key=lambda name: failed[name].number) for suite in suites}
    return {name: failed[name] for index, name in enumerate(names) if index not in places}


def _with_reports(
    output: Output, package: str, failed: dict[str, OutputLine], lines: range
) -> list[FailedTest]:
    """Return the tests with their output, which is under their verdict or, with -v, their `===` lines."""
    resumed: dict[str, list[OutputLine]] = {}
    if failed:
        names = "|".join(map(re.escape, failed)) if len(failed) <= _MAX_NAMES_SEARCHED else ""
        key = f"=== (?:RUN|CONT|NAME) +(?:{names})".encode()
        for row, found in output.search_matches(key, _RESUMED, lines.start, lines.stop):
            resumed.setdefault(found[1], []).append(row)
    tests = []
    for name, row in failed.items():
        above = [*resumed.get(name, [])[-10:], row]
        report = [below for heading in above for below in output.after(heading, _REPORT_LINES, _REPORT_END)]
        tests.append(_test(package, name, row, report))
    return tests


def _test(package: str, name: str, row: OutputLine, report: list[OutputLine]) -> FailedTest:
    """Return a test with its message: a panic, else testify's first error, else the last line it logged."""
    message, place = "", None
    for index, below in enumerate(report):
        if panic := _PANIC.match(below.text):
            message, place = panic[0], place_in(report[index:], _FRAME)
            break
        if below.text.startswith("FAIL! -"):
            message = _GINKGO_MESSAGE
            break
        if below.text.lstrip().startswith("Error:  "):
            message = statement(report[index : index + 3]).removeprefix("Error:")
            break
        if logged := _LOGGED_LINE.match(below.text):
            first = below._replace(text=logged[3] or ":")
            message = statement([first, *report[index + 1 : index + 3]]).lstrip(":")
            place = logged[1], int(logged[2])
    return failure(f"{package}.{name}" if package.strip(".") else name, row, message, place, [package, name])


def _not_built(output: Output, row: OutputLine, package: str) -> FailedTest:
    key = f"# [\\w./-]*{re.escape(package)}(?:_test)?[ \\n\\\\]".encode()
    heading = next(output.search(key, stop=row.number), None)
    report = output.after(heading, 5) if heading else ()
    texts = (_event(below).get("Output", below.text) for below in report)
    error = next(filter(None, map(_LOGGED_LINE.match, texts)), None)
    message, place = (error[3], (error[1], int(error[2]))) if error else ("build failed", None)
    return failure(package, heading or row, message, place, [package], Outcome.NOT_LOADED)


def _interrupted(output: Output, package: str, lines: range, *, is_explained: bool) -> Iterator[FailedTest]:
    """Yield the tests that a panic stopped. A timeout lists them, and any other has one in its stack."""
    for row, _ in output.search_matches(rb"panic: ", _PANIC, lines.start, lines.stop):
        report = list(output.after(row, min(_REPORT_LINES, lines.stop - row.number)))
        names = []
        if report and report[0].text.strip() == "running tests:":
            running = takewhile(bool, (_STILL_RUNNING.match(below.text) for below in report[1:]))
            names = [found[1] for found in running if found]
        elif not is_explained:
            names = [found[1] for below in report if (found := _TEST_FRAME.match(below.text))][:1]
        yield from (_test(package, name, row, [row, *report]) for name in names)
        if names:
            return


def _leaves(tests: list[FailedTest]) -> list[FailedTest]:
    """Drop the parents of failed subtests. A failed test stays if its subtests were only flaky."""
    parents = set()
    for test in tests:
        name = part(test, 1)
        while name := name.rpartition("/")[0]:
            parents |= {(part(test, 0), name, test.outcome), (part(test, 0), name, Outcome.FLAKY)}
    leaves = (test for test in tests if (part(test, 0), part(test, 1), test.outcome) not in parents)
    return list({test.name: test for test in leaves}.values())


def _from_gotestsum(output: Output) -> list[FailedTest]:
    tests: list[FailedTest] = []
    for rows, end, _, _ in output.invocations(_DONE):
        done = _DONE.match(end.text) if end else None
        last_run = int(done[1] or 1) - 1 if done else 0
        latest: dict[str, FailedTest] = {}
        for row in rows:
            if found := _GOTESTSUM_FAILED.match(row.text):
                report = list(output.after(row, _REPORT_LINES, _GOTESTSUM_REPORT_END))
                if not found[2] and any(below.text.endswith(" failed]") for below in report[:3]):
                    test = _not_built(output, row, found[1])
                else:
                    test = _test(found[1], found[2], row, report)
                is_flaky = bool(found[2]) and int(found[3] or 0) < last_run
                latest[test.name] = replace(test, outcome=Outcome.FLAKY) if is_flaky else test
        tests += latest.values()
    return tests


def _event(row: OutputLine) -> dict[str, str]:
    with suppress(ValueError, RecursionError):
        if row.text.startswith("{"):
            return {key: value for key, value in json.loads(row.text).items() if isinstance(value, str)}
    return {}


def _from_json(output: Output) -> Iterator[Batch]:
    failed: dict[str, list[FailedTest]] = {}
    for row in output.candidates:
        if '"Action":"fail"' not in row.text or not (package := (event := _event(row)).get("Package")):
            continue
        tests = failed.setdefault(package, [])
        if name := event.get("Test"):
            tests.append(_test(package, name, row, _printed(output, row, package, name)))
        elif event.get("FailedBuild"):
            tests.append(_not_built(output, row, package))
    for tests in map(_leaves, failed.values()):
        yield Batch(tests, max(len(tests), 1))


def _printed(output: Output, row: OutputLine, package: str, name: str) -> list[OutputLine]:
    report = []
    for above in output.before(row, _REPORT_LINES):
        event = _event(above) if name[:20] in above.text else {}
        if (event.get("Package"), event.get("Test")) == (package, name):
            if event.get("Action") == "run":
                break
            report.append(above._replace(text=clean_block(event.get("Output", "")).rstrip()))
    return report[::-1]


def _command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    for group in grouped(tests, lambda test: part(test, 0)).values():
        titles = [part(test, 1, test.name) for test in group]
        levels = (title.split("/") for title in titles)
        choices = dict.fromkeys("/".join(f"^{literal(level)}$" for level in each) for each in levels)
        names = ["-run", "|".join(choices)] if all(titles) and all_loaded(group) else []
        yield from ([*command, *names] for command in _broad_command(group))


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    yield ["go", "test", *(dict.fromkeys(_argument(part(test, 0)) for test in tests) or ["./..."])]


def _argument(package: str) -> str:
    return package if re.match(r"[\w.]", package) and package != "command-line-arguments" else "./..."


def _folder(package: str) -> str:
    """Return gotestsum's package as a go argument. It omits the module, which usually starts with a host."""
    return package if re.match(r"\w[\w-]*\.|\.$", package) else f"./{package}"


RUNNER = Runner(
    "go",
    ("FAIL", r'"Action":"fail"', r"[\dm] failures? in ", r"\d failures?, "),
    _read,
    _command,
    _broad_command,
)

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
_SUMMED = re.compile(r"=== FAIL: (\S+) (\S*)(?: \(re-run (\d{1,4})\))? \((?:[\d.-]+s|unknown)\)$")
_DONE = re.compile(r"DONE (?:(\d{1,4}) runs, )?\d+ tests?\b")
_REPORT_END = re.compile(r" *(?:--- (?:FAIL|PASS|SKIP)|=== [A-Z])|(?:FAIL|PASS|ok|DONE)(?: |$)")
_SAID = re.compile(r" *([\w./:\\@-]+\.go):(\d{1,7}):(?:\d+:)? ?(.*)")
_PANIC = re.compile(r"(?:panic|fatal error): .*?(?= \[recovered|$)")
_FRAME = re.compile(r"^ +(\S+_test\.go):(\d{1,7})")
_TEST_FRAME = re.compile(r"\S+\.(Test[A-Z_\d]\w*)[.(]")
_STILL_RUNNING = re.compile(r" +(\S+) \([\dhms.]+\)$")
_REPORT_LINES = 300
_FEW = 100


def _read(output: Output) -> Iterator[Batch]:
    summed = _from_gotestsum(output)
    known = {name for test in summed for name in test.selector}
    batches = [*_from_text(output), *_from_json(output)]
    if summed:
        # Some of gotestsum's formats show go's own lines too.
        batches = [
            batch for batch in batches if batch.tests and not any(_is_among(t, known) for t in batch.tests)
        ]
        tests = _leaves([test for test in summed if part(test, 1) or test.outcome is Outcome.NOT_LOADED])
        silent = {test.selector[0] for test in summed} - {test.selector[0] for test in tests}
        ginkgo = sum(row.text.startswith("FAIL! -- ") for row in output.marked)
        tests = [test for test in tests if not (ginkgo and test.message == _GINKGO)]
        tests = [replace(test, selector=(_folder(part(test, 0)), *test.selector[1:])) for test in tests]
        batches.append(Batch(tests, sum(test.outcome is not Outcome.FLAKY for test in tests) + len(silent)))
    yield from batches


_GINKGO = "Ginkgo's suite failed"


def _is_among(test: FailedTest, names: set[str]) -> bool:
    return (part(test, 1) or test.name.rpartition("/")[2]) in names or any(
        test.name.endswith(f"/{name}") for name in names if test.outcome is Outcome.NOT_LOADED
    )


def _from_text(output: Output) -> Iterator[Batch]:
    """Go gives no count, but names every failure, or else at least its package."""
    start = output.start
    for rows, end in output.invocations(_PACKAGE):
        stop = end.number if end else output.stop
        lines, start = range(start, stop), stop
        failed = {found[1] or found[2]: row for row in rows if (found := _FAILED.match(row.text))}
        if not failed and not end:
            continue
        # What a package printed before it passed is a test's own output.
        passed = [row.number for row, _ in output.found(rb"ok  ", _PASSED, lines.start, stop)]
        lines = range(max(passed, default=lines.start), stop)
        failed = {name: row for name, row in failed.items() if row.number >= lines.start}
        found = _PACKAGE.match(end.text) if end else None
        package = found[1] if found else ""
        if end and found and found[2]:
            yield Batch([_not_built(output, end, package)], 1)
            continue
        suites = [row.number for row in rows if row.text.startswith("FAIL! -- ")]
        tests = _with_reports(output, package, _without_suites(failed, suites), lines)
        tests = _leaves(
            [*tests, *_interrupted(output, package, lines, is_explained=bool(failed))] if end else tests
        )
        last = max((row.number for row in failed.values()), default=stop)
        # A test binary that runs alone, as under Ginkgo, names no package.
        is_over = end or any(row.text == "FAIL" and row.number > last for row in rows)
        yield Batch(tests, max(len(tests), not suites) if is_over else None, stop)


def _without_suites(failed: dict[str, OutputLine], suites: list[int]) -> dict[str, OutputLine]:
    """The test that fails next after Ginkgo's summary is the one that ran the specs."""
    names = sorted(failed, key=failed.__getitem__)
    places = {bisect_left(names, suite, key=lambda name: failed[name].number) for suite in suites}
    return {name: failed[name] for index, name in enumerate(names) if index not in places}


def _with_reports(
    output: Output, package: str, failed: dict[str, OutputLine], lines: range
) -> list[FailedTest]:
    """With -v a test's lines come under each line that resumes it, and else under its verdict."""
    resumed: dict[str, list[OutputLine]] = {}
    if failed:
        names = "|".join(map(re.escape, failed)) if len(failed) <= _FEW else ""
        key = f"=== (?:RUN|CONT|NAME) +(?:{names})".encode()
        for row, found in output.found(key, _RESUMED, lines.start, lines.stop):
            resumed.setdefault(found[1], []).append(row)
    tests = []
    for name, row in failed.items():
        above = [*resumed.get(name, [])[-10:], row]
        report = [below for heading in above for below in output.after(heading, _REPORT_LINES, _REPORT_END)]
        tests.append(_test(package, name, row, report))
    return tests


def _test(package: str, name: str, row: OutputLine, report: list[OutputLine]) -> FailedTest:
    """Logging looks like failing, so a panic comes first, then testify's first error, then the last line."""
    message, place = "", None
    for index, below in enumerate(report):
        if panic := _PANIC.match(below.text):
            message, place = panic[0], place_in(report[index:], _FRAME)
            break
        if below.text.startswith("FAIL! -- "):
            message = _GINKGO
            break
        if below.text.lstrip().startswith("Error:  "):
            message = statement(report[index : index + 3]).removeprefix("Error:")
            break
        if said := _SAID.match(below.text):
            message = statement([below._replace(text=said[3] or ":"), *report[index + 1 : index + 3]]).lstrip(
                ":"
            )
            place = said[1], int(said[2])
    return failure(f"{package}.{name}" if package.strip(".") else name, row, message, place, [package, name])


def _not_built(output: Output, row: OutputLine, package: str) -> FailedTest:
    heading = next(
        output.search(f"# [\\w./-]*{re.escape(package)}(?:_test)?[ \\n\\\\]".encode(), stop=row.number), None
    )
    report = list(output.after(heading, 5)) if heading else []
    said = next(
        filter(None, (_SAID.match(_event(below).get("Output", below.text)) for below in report)), None
    )
    message, place = (said[3], (said[1], int(said[2]))) if said else ("build failed", None)
    return failure(package, heading or row, message, place, [package], Outcome.NOT_LOADED)


def _interrupted(output: Output, package: str, lines: range, *, is_explained: bool) -> Iterator[FailedTest]:
    """A timeout lists the tests that were running, and any other panic has one in its stack."""
    for row, _ in output.found(rb"panic: ", _PANIC, lines.start, lines.stop):
        report = list(output.after(row, min(_REPORT_LINES, lines.stop - row.number)))
        names = []
        if report and report[0].text.strip() == "running tests:":
            names = [
                found[1]
                for found in takewhile(bool, (_STILL_RUNNING.match(r.text) for r in report[1:]))
                if found
            ]
        elif not is_explained:
            names = [found[1] for below in report if (found := _TEST_FRAME.match(below.text))][:1]
        yield from (_test(package, name, row, [row, *report]) for name in names)
        if names:
            return


def _leaves(tests: list[FailedTest]) -> list[FailedTest]:
    """A test that failed stays when the subtests that failed in it were only flaky."""
    parents = set()
    for test in tests:
        name = part(test, 1)
        while name := name.rpartition("/")[0]:
            parents |= {(part(test, 0), name, test.outcome), (part(test, 0), name, Outcome.FLAKY)}
    leaves = (test for test in tests if (part(test, 0), part(test, 1), test.outcome) not in parents)
    return list({test.name: test for test in leaves}.values())


def _from_gotestsum(output: Output) -> list[FailedTest]:
    tests: list[FailedTest] = []
    for rows, end in output.invocations(_DONE):
        done = _DONE.match(end.text) if end else None
        last_run = int(done[1] or 1) - 1 if done else 0
        latest: dict[str, FailedTest] = {}
        for row in rows:
            if found := _SUMMED.match(row.text):
                report = list(output.after(row, _REPORT_LINES, _SUMMED_END))
                if not found[2] and any(below.text.endswith(" failed]") for below in report[:3]):
                    test = _not_built(output, row, found[1])
                else:
                    test = _test(found[1], found[2], row, report)
                is_flaky = bool(found[2]) and int(found[3] or 0) < last_run
                latest[test.name] = replace(test, outcome=Outcome.FLAKY) if is_flaky else test
        tests += latest.values()
    return tests


_SUMMED_END = re.compile(r"=== (?:FAIL|Errors)|DONE ")


def _event(row: OutputLine) -> dict[str, str]:
    with suppress(ValueError, RecursionError):
        if row.text.startswith("{"):
            return {key: value for key, value in json.loads(row.text).items() if isinstance(value, str)}
    return {}


def _from_json(output: Output) -> Iterator[Batch]:
    failed: dict[str, list[FailedTest]] = {}
    for row in output.marked:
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
    for own in grouped(tests, lambda test: part(test, 0)).values():
        titles = [part(test, 1, test.name) for test in own]
        levels = (title.split("/") for title in titles)
        choices = dict.fromkeys("/".join(f"^{literal(level)}$" for level in each) for each in levels)
        names = ["-run", "|".join(choices)] if all(titles) and all_loaded(own) else []
        yield from ([*command, *names] for command in _broad_command(own))


def _broad_command(tests: Sequence[FailedTest]) -> Iterator[list[str]]:
    yield ["go", "test", *(dict.fromkeys(_argument(part(test, 0)) for test in tests) or ["./..."])]


def _argument(package: str) -> str:
    return package if re.match(r"[\w.]", package) and package != "command-line-arguments" else "./..."


def _folder(package: str) -> str:
    """gotestsum leaves out the module, whose path starts with a host as a rule."""
    return package if re.match(r"\w[\w-]*\.|\.$", package) else f"./{package}"


RUNNER = Runner(
    "go",
    ("FAIL", r'"Action":"fail"', r"[\dm] failures? in ", r"\d failures?, "),
    _read,
    _command,
    _broad_command,
)

"""Finds the failed cases of a JUnit report, and separates retries from failures."""

from collections.abc import Iterable

from ciwatch.diagnose.formats import dialects
from ciwatch.diagnose.formats.case import Case
from ciwatch.diagnose.formats.collector import MAX_NAME_CHARACTERS, FailureCollector, Key, Report
from ciwatch.diagnose.formats.elements import Element
from ciwatch.model.failed_tests import Outcome
from ciwatch.model.values import replace

ROOTS = ("testsuites", "testsuite")
_FAILED = ("failure", "error")
# Surefire's extension, which Gradle, nextest and Playwright write too.
_FLAKY = ("flakyFailure", "flakyError")
_RERUN = ("rerunFailure", "rerunError")
_OUTPUT = ("system-out", "system-err")
_RESULT_TAGS = frozenset({*_FAILED, *_FLAKY, *_RERUN, *_OUTPUT, "skipped"})
_FAILED_STATUS = frozenset({"fail", "failed", "failure", "error"})
# CTest fails a test that it could not start, and reports it as skipped.
_NOT_STARTED = ("Unable to find executable", "Required Files Missing", "Fixture dependency failed")


def read(elements: Iterable[Element]) -> Report:
    """Return the report that the elements of a JUnit file make up."""
    collector = FailureCollector()
    result_elements: dict[str, Element] = {}
    dialect_markers: set[str] = set()
    retried: set[Key] = set()
    for element in elements:
        parent = element.parent
        if element.tag == "testcase":
            _add_case(collector, element, result_elements, dialect_markers, retried)
            result_elements = {}
        elif parent is None:
            continue
        elif element.tag in _RESULT_TAGS and parent.tag == "testcase":
            result_elements.setdefault(element.tag, element)
        elif element.tag == "system-out" and collector.tests:
            key, last = next(reversed(collector.tests.items()))
            if key[1] == parent.attributes.get("name"):
                collector.tests[key] = dialects.with_suite_output(last, element.text)
        elif element.tag == "stackTrace":
            parent.start, parent.end = element.start, element.end
        elif element.tag == "property":
            dialect_markers.update(dialects.property_hints(element.attributes.get("name", "")))
        elif element.tag in _FAILED and parent.tag in ROOTS:
            _add_suite_error(collector, parent, element, dialect_markers)
    dialects.drop_go_parents(collector.tests)
    return collector.report()


def _add_suite_error(
    collector: FailureCollector, suite: Element, error: Element, dialect_markers: set[str]
) -> None:
    if collector.should_list(_key(suite), Outcome.NOT_LOADED):
        case = _case(suite, error, {}, dialect_markers, Outcome.NOT_LOADED)
        collector.add(_key(suite), case.test(case.name or case.file))


def _add_case(
    collector: FailureCollector,
    element: Element,
    result_elements: dict[str, Element],
    dialect_markers: set[str],
    retried: set[Key],
) -> None:
    """Count a case, and list it if it failed. `retried` holds the failed cases whose repeats are retries."""
    collector.cases += 1
    verdict = _failure_of(element, result_elements)
    if not verdict:
        if retried and "skipped" not in result_elements and (key := _key(element)) in retried:
            collector.cases -= 1
            collector.tests[key] = replace(collector.tests[key], outcome=Outcome.FLAKY)
        return
    key, (note, outcome) = _key(element), verdict
    collector.cases -= key in retried
    if collector.should_list(key, outcome):
        case = _case(element, note, result_elements, dialect_markers, outcome)
        test = dialects.test_of(case)
        collector.add(key, test)
        if dialects.repeats_are_retries(case, test):
            retried.add(key)


def _failure_of(element: Element, result_elements: dict[str, Element]) -> tuple[Element, Outcome] | None:
    """Return the element that explains a failure, and the outcome. Return None for a pass or a skip."""
    skipped = result_elements.get("skipped")
    if skipped and skipped.attributes.get("type") == "todo":
        return None
    if result_elements:
        for tags, outcome in ((_FAILED, Outcome.FAILED), (_FLAKY, Outcome.FLAKY), (_RERUN, Outcome.FLAKY)):
            if note := next((result_elements[tag] for tag in tags if tag in result_elements), None):
                return note, outcome
    if skipped:
        return (skipped, Outcome.FAILED) if skipped.get("message").startswith(_NOT_STARTED) else None
    if element.attributes.get("status", "").lower() in _FAILED_STATUS:
        return Element("failure", {}, element), Outcome.FAILED
    return None


def _key(element: Element) -> Key:
    own, suite = element.attributes, element.parent.attributes if element.parent else {}
    parts = (
        own.get("classname"),
        suite.get("name"),
        own.get("file") or suite.get("file"),
        suite.get("hostname"),
        own.get("name"),
    )
    return tuple((part or "")[:MAX_NAME_CHARACTERS] for part in parts)


def _case(
    element: Element,
    note: Element,
    result_elements: dict[str, Element],
    dialect_markers: set[str],
    outcome: Outcome,
) -> Case:
    around = list(element.ancestors())
    files = (each.get("file") or each.get("filepath") for each in (element, *around))
    return Case(
        name=element.get("name").strip(),
        classname=element.get("classname").strip(),
        suites=tuple(suite.get("name") for suite in reversed(around)),
        attributes={key: element.get(key) for key in element.attributes},
        dialect_markers=frozenset(
            dialect_markers.union(*(dialects.suite_hints(suite.attributes) for suite in around))
        ),
        host=around[0].get("hostname") if around else "",
        file=next(filter(None, files), ""),
        message=note.get("message"),
        type=note.get("type"),
        text=note.text.strip("\n"),
        output="\n".join(result_elements[tag].text for tag in _OUTPUT if tag in result_elements),
        outcome=outcome,
    )

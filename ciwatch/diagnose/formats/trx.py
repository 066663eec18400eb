"""Finds the failed tests of a TRX report, which Visual Studio and `dotnet test` write."""

import sys
from collections.abc import Iterable

from ciwatch.diagnose.formats.case import place_in, statement
from ciwatch.diagnose.formats.collector import MAX_NAME_CHARACTERS, FailureCollector, Report
from ciwatch.diagnose.formats.elements import Element
from ciwatch.model.failed_tests import FailedTest, Outcome
from ciwatch.model.values import replace

ROOTS = ("TestRun",)
_FAILED = frozenset({"Failed", "Error", "Timeout", "Aborted"})
_ID_CHARACTERS = 40


def read(elements: Iterable[Element]) -> Report:
    """Return the report that the elements of a TRX file make up."""
    collector = FailureCollector()
    # A result has only a test's id and label. Its method is defined before it or after it.
    methods: dict[str, tuple[str, str]] = {}
    # For each open result, what its `ErrorInfo` says, and whether a result within it has failed.
    errors: dict[Element, dict[str, str]] = {}
    has_failed_inside: dict[Element, bool] = {}
    for element in elements:
        parent = element.parent
        if parent is None:
            continue
        if element.tag in ("Message", "StackTrace") and parent.tag == "ErrorInfo":
            if result := _result_around(element):
                errors.setdefault(result, {})[element.tag] = element.text
        elif element.tag == "TestMethod":
            owner = element.get("className")[:MAX_NAME_CHARACTERS].partition(",")[0]
            methods[_id(parent, "id")] = sys.intern(owner), element.get("name")[:MAX_NAME_CHARACTERS]
        elif _is_result(element):
            error, inside = errors.pop(element, {}), has_failed_inside.pop(element, None)
            has_failed = element.attributes.get("outcome") in _FAILED
            # Rows of data and ordered tests are results within a result, which only sums them up.
            collector.cases += inside is None
            if has_failed and not inside:
                key = _id(element, "testId"), _name(element)
                if collector.should_list(key, Outcome.FAILED):
                    collector.add(key, _test(element, error))
            if outer := _result_around(element):
                has_failed_inside[outer] = has_failed_inside.get(outer, False) or has_failed or bool(inside)
    tests, collector.tests = collector.tests, {}
    for (test_id, _), test in tests.items():
        owner, method = methods.get(test_id, ("", ""))
        method = (method or test.name).partition("(")[0].strip()
        full_name = method if method.startswith(f"{owner}.") or not owner else f"{owner}.{method}"
        collector.add((owner, test.name), replace(test, selector=(full_name,)))
    return collector.report()


def _is_result(element: Element) -> bool:
    return "testName" in element.attributes and "Result" in element.tag


def _result_around(element: Element) -> Element | None:
    return next(filter(_is_result, element.ancestors()), None)


def _id(element: Element, attribute: str) -> str:
    return element.attributes.get(attribute, "")[:_ID_CHARACTERS]


def _name(result: Element) -> str:
    name = result.get("testName")[:MAX_NAME_CHARACTERS]
    # Older versions give every row of data the same label.
    if (row := result.get("dataRowInfo")[:_ID_CHARACTERS]) and not name.endswith(")"):
        name += f" (Data Row {row})"
    return name


def _test(result: Element, error: dict[str, str]) -> FailedTest:
    path, line = place_in(error.get("StackTrace", "")) or (None, None)
    message = statement(error.get("Message", "")) or result.get("outcome")
    return FailedTest(_name(result), Outcome.FAILED, message, "dotnet", path, line)

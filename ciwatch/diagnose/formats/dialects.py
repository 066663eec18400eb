"""Detects which runner wrote a JUnit case, and names the test as that runner's log does.

Each dialect's function returns None for a case that is not its own.
"""

import re
from collections.abc import Iterator, Mapping

from ciwatch.diagnose.formats.case import Case, place_in, statement
from ciwatch.diagnose.formats.collector import Key
from ciwatch.diagnose.runners.runner import relative
from ciwatch.model.failed_tests import MAX_MESSAGE_CHARACTERS, FailedTest, Outcome
from ciwatch.model.text import shorten
from ciwatch.model.values import replace

_PROPERTY_HINTS = {"go.": "go", "surefire": "surefire", "sun.java.command": "jvm", "ant.": "ant"}
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_GO_NAME = re.compile(r"(?:Test|Example|Fuzz|Benchmark)\S*")
_GO_FRAMING = re.compile(r"\s*(?:=== |--- |FAIL\b|# |$)")
_GO_PLACE = re.compile(r"\S+\.go:\d+(?::\d+)?: ?")
_GO_NOT_BUILT = re.compile(r"\[(?:build|setup) failed\]|^Build error")
_JVM_CLASS = re.compile(r"(?:[\w$]+\.)*[A-Z][\w$]*")
_JVM_FRAME = re.compile(r"\.(?:java|kt|groovy|scala):\d+\)$", re.MULTILINE)
_JVM_METHOD = re.compile(r"[^\W\d]\w*|.*\(\)")
_BAZEL_EXIT = re.compile(r"exited with error code \d+|timed out")
_PANIC = re.compile(r"panicked at (?:'(.*)', )?(\S+?):(\d+):\d+:?$", re.MULTILINE)
_PLAYWRIGHT_HEADING = re.compile(r"\s*(?:\[([^\]\n]+)\] › )?(\S+?):(\d+):\d+ ")
_ERROR_PATTERNS = (re.compile(r"(?i)(?:error|exception|fatal): \S"), re.compile(r"(?i)error|fail|assert"))


def property_hints(name: str) -> Iterator[str]:
    """Yield the tools that a property of this name points to."""
    return (mark for start, mark in _PROPERTY_HINTS.items() if name.startswith(start))


def suite_hints(attributes: Mapping[str, str]) -> Iterator[str]:
    """Yield the tools that a suite's attributes point to."""
    if "surefire" in attributes.get("xsi:noNamespaceSchemaLocation", ""):
        yield "surefire"


def test_of(case: Case) -> FailedTest:
    """Return the case as a test, read by the first dialect that recognises it."""
    return next(filter(None, (dialect(case) for dialect in _DIALECTS)), None) or _unknown(case)


def repeats_are_retries(case: Case, test: FailedTest) -> bool:
    """Return whether a later case of the same name is a retry of this one.

    With most runners two tests may share a name, and to call a real failure flaky would excuse it.
    """
    if test.runner == "go":
        return True
    # Gradle repeats a case that it retries, but the rows of parameterised methods share labels too.
    return test.runner == "gradle" and bool(_JVM_METHOD.fullmatch(case.name))


def with_suite_output(test: FailedTest, output: str) -> FailedTest:
    """Take a test's message from its suite's output, where Bazel puts it for a target with no report."""
    if not _BAZEL_EXIT.fullmatch(test.message) or not (error := _best_error_line(output)):
        return test
    return replace(test, message=shorten(error, MAX_MESSAGE_CHARACTERS))


def _best_error_line(output: str) -> str:
    """Return the line of a program's output that best states what is wrong."""
    lines = [line.strip() for line in output.split("\n") if line.strip()]
    found = (line for pattern in _ERROR_PATTERNS for line in lines if pattern.search(line))
    return next(found, "")


def drop_go_parents(tests: dict[Key, FailedTest]) -> None:
    """Remove each Go test that failed only because one of its subtests did."""
    for key, test in list(tests.items()):
        name = key[-1] if test.runner == "go" else ""
        while name := name.rpartition("/")[0]:
            parent = tests.get((*key[:-1], name))
            if parent and (test.outcome is Outcome.FAILED or parent.outcome is Outcome.FLAKY):
                del tests[(*key[:-1], name)]


def _pytest(case: Case) -> FailedTest | None:
    error_lines = [line[1:].strip() for line in case.text.split("\n") if line.startswith("E  ")]
    error_lines = error_lines or re.findall(r"\sE {3}(\S.*)", case.message)
    is_collection = case.message == "collection failure"
    if case.suite != "pytest" and not is_collection and not (error_lines and ".py:" in case.text):
        return None
    dotted = ".".join(filter(None, (case.classname, case.name))) if is_collection else case.classname
    file, classes = _python_file(dotted, case)
    if is_collection:
        message = next((line for line in reversed(error_lines) if "Error" in line), "")
        return case.test(file, "pytest", (), message, case.place(file), is_loaded=False)
    if not file:
        return case.test(case.name)
    message = re.sub(
        r'^failed on (?:setup|teardown) with "|^test (?:setup|teardown) failure$', "", case.message
    )
    if message != case.message:
        message = message.removesuffix('"')
    # Before version 6 the message is the whole report, or says only that there is one.
    if error_lines and (not message or re.search(r"\s(?:E {3}| def \w+\()", message)):
        message = error_lines[0]
    place = place_in(case.text, file)
    place = place if place and place[0].endswith(file) else (file, None)
    return case.test("::".join((file, *classes, case.name)), "pytest", (), statement(message), place)


def _python_file(dotted: str, case: Case) -> tuple[str, list[str]]:
    """Split pytest's dotted name into a file and classes, guided by any path in the report."""
    for path in map(relative, (case.file, *re.findall(r"(?m)^(\S+\.py):\d+", case.text))):
        module = path.removesuffix(".py").replace("/", ".")
        if path and f"{dotted}.".startswith(f"{module}."):
            return path, list(filter(None, dotted[len(module) :].split(".")))
    parts = dotted.split(".")
    length = len(parts)
    while length > 1 and parts[length - 1][:1].isupper():
        length -= 1
    return ("/".join(parts[:length]) + ".py" if dotted else ""), parts[length:]


def _unittest(case: Case) -> FailedTest | None:
    if "Traceback (most recent call last)" not in case.text or not re.search(r"-\d{14}$", case.suite):
        return None
    if case.classname.endswith("._FailedTest"):
        return case.test(case.name, "unittest", message=case.text.strip().split("\n")[-1], is_loaded=False)
    return case.test(f"{case.classname}.{case.name}", "unittest")


def _go(case: Case) -> FailedTest | None:
    package = case.suite or case.classname
    is_unbuilt = _GO_NOT_BUILT.search(f"{case.message}\n{case.name}\n{case.text}")
    is_go = "go" in case.dialect_markers or case.message == "Failed" or "--- FAIL" in case.text
    if not (is_unbuilt or (is_go and _GO_NAME.fullmatch(case.name))):
        return None
    lines = [line.strip() for line in case.text.split("\n") if not _GO_FRAMING.match(line)]
    first = next((n for n, line in enumerate(lines) if line.startswith(("Error: ", "panic: "))), 0)
    message = statement(_GO_PLACE.sub("", "\n".join(lines[first:]), 1).removeprefix("Error: "))
    if is_unbuilt:
        return case.test(package, "go", (package,), message, is_loaded=False)
    return replace(case.test(case.name, "go", (package,)), message=message)


def _nextest(case: Case) -> FailedTest | None:
    if case.suites[:1] != ("nextest-run",) and not case.type.startswith(("test failure", "test abort")):
        return None
    text = f"{case.text}\n{case.output}"
    if panic := _PANIC.search(text):
        message = panic[1] or statement(text[panic.end() :])
        return case.test(
            case.name, "nextest", (case.classname,), message, (relative(panic[2]), int(panic[3][:9]))
        )
    return case.test(case.name, "nextest", (case.classname,))


def _playwright(case: Case) -> FailedTest | None:
    heading = _PLAYWRIGHT_HEADING.match(case.text)
    is_file = _SCRIPT.search(case.suite) and case.classname == case.suite
    if not is_file or not (heading or " › " in case.name or "[[ATTACHMENT|" in case.output + case.text):
        return None
    project = (heading[1] or "") if heading else case.host
    title = case.name.removeprefix(f"[{project}] ")
    name = " › ".join(filter(None, (project and f"[{project}]", case.suite, title)))
    # Before version 1.50 the message is the heading again.
    message = statement(case.text.partition("\n")[2]) if heading else ""
    return case.test(name, "playwright", (case.suite, title, project), message, case.place(case.suite))


def _vitest(case: Case) -> FailedTest | None:
    if case.suites[:1] != ("vitest tests",) and " ❯ " not in case.text:
        return None
    file = case.classname
    if case.name == file:
        return case.test(file, "vitest", (file,), place=case.place(file), is_loaded=False)
    return case.test(f"{file} > {case.name}", "vitest", (file, case.name), place=case.place(file))


def _jest(case: Case) -> FailedTest | None:
    if case.suites[:1] != ("jest tests",) and not re.search(r"node_modules[/\\]jest-", case.text):
        return None
    if case.classname.startswith(("Test suite failed to run", "Test execution failure")):
        message = statement(case.text.replace("● Test suite failed to run", ""))
        return case.test(case.name, "jest", (case.name,), message, case.place(case.name), is_loaded=False)
    name = _joined(case.classname, case.name, " ")
    return case.test(name, "jest", (relative(case.file), name), case.best_message().removeprefix("Error: "))


def _mocha(case: Case) -> FailedTest | None:
    if "Mocha Tests" not in case.suites and "at Context.<anonymous>" not in case.text:
        return None
    # mocha-junit-reporter puts the full title in `name`, and the test's own in `classname`.
    name = case.name if case.name.endswith(case.classname) else _joined(case.classname, case.name, " ")
    if "cypress" in case.text or "Cypress" in case.type:
        return case.test(name, "cypress", (relative(case.file),))
    return case.test(name, "mocha")


def _node(case: Case) -> FailedTest | None:
    if case.classname != "test" or "failure" not in case.attributes:
        return None
    return case.test(" > ".join(filter(None, (*case.suites, case.name))))


def _phpunit(case: Case) -> FailedTest | None:
    owner = case.attributes.get("class")
    if not owner or not (case.file.endswith(".php") or "assertions" in case.attributes):
        return None
    name = f"{owner}::{case.name}"
    text = case.text.partition("\n")[2] if case.text.startswith(name) else case.text
    return case.test(name, "phpunit", message=statement(text))


def _rspec(case: Case) -> FailedTest | None:
    if not (case.suite.startswith("rspec") or case.type.startswith("RSpec::")):
        return None
    path, line = case.place() or ("", None)
    return case.test(case.name, "rspec", (f"{path}:{line}" if line else path,))


def _ctest(case: Case) -> FailedTest | None:
    if case.attributes.get("status") not in ("fail", "notrun") or case.name != case.classname:
        return None
    error = _best_error_line(case.output) or case.output.strip().rpartition("\n")[2]
    message = error if case.message in ("", "Failed") else case.message
    return case.test(case.name, "ctest", message=message, place=place_in(error))


def _gtest(case: Case) -> FailedTest | None:
    if case.attributes.get("status") != "run" or not (
        case.suites[:1] == ("AllTests",) or "result" in case.attributes
    ):
        return None
    where, _, message = case.message.partition("\n")
    return case.test(f"{case.classname}.{case.name}", "googletest", (), statement(message), place_in(where))


def _jvm(case: Case) -> FailedTest | None:
    is_jvm = case.dialect_markers & {"surefire", "ant", "jvm"} or _JVM_FRAME.search(case.text)
    if not is_jvm or not _JVM_CLASS.fullmatch(case.classname):
        return None
    runner = ""
    if "surefire" in case.dialect_markers or "maven.surefire" in case.text:
        runner = "surefire"
    elif "ant" in case.dialect_markers:
        runner = "ant"
    elif "org.gradle." in case.text or case.message.startswith(case.type or " "):
        runner = "gradle"
    source = re.search(
        rf"\bat (?:\S*/)?{re.escape(case.classname)}[.$]\S*\((\w+\.\w+):(\d{{1,9}})\)", case.text
    )
    name = f"{case.classname}.{case.name}" if case.name not in ("", case.classname) else case.classname
    place = (source[1], int(source[2])) if source else None
    return case.test(name, runner, (case.classname, case.name), place=place)


def _unknown(case: Case) -> FailedTest:
    owner = case.classname or case.suite
    return case.test(_joined(owner, case.name, " › " if " " in owner + case.name else "."))


def _joined(owner: str, name: str, separator: str) -> str:
    return name if name.startswith(owner) else separator.join(filter(None, (owner, name)))


_DIALECTS = (
    _pytest,
    _unittest,
    _go,
    _nextest,
    _playwright,
    _vitest,
    _jest,
    _mocha,
    _node,
    _phpunit,
    _rspec,
    _ctest,
    _gtest,
    _jvm,
)

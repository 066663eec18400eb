"""Names each test of a monorepo after its package, as told by the tool that ran the package's script.

A test gets its package whether or not another has its name. Otherwise its name would depend on what else
failed, and could not be compared with another run's.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from ciwatch.diagnose.runners.output import Output, OutputLine
from ciwatch.diagnose.runners.runner import relative, with_prefix
from ciwatch.model.failed_tests import FailedTest

# The runners whose names are relative to the working directory. Without a space before its file, a name
# still begins with what `short_name` takes off.
_SEPARATORS = {
    **dict.fromkeys(("jest", "vitest", "bun", "node", "cypress", "pytest"), ":"),
    **dict.fromkeys(("mocha", "playwright", "unittest"), " › "),
}
_NAME = r"[\w@][\w@/.#-]{0,200}"
# Yarn; then turbo, nx, lerna and pnpm. The labels of Compose, concurrently and BuildKit name no package.
_LABEL = re.compile(
    rf".*\[({_NAME})\]:$|(?:#\d* )?(?:.*[|\]>])?([a-z@.][\w@/.#-]{{0,80}})(?:[: ].{{0,200}})?:$"
)
_NX_TASK = re.compile(rf"\W{{0,8}}> nx run ({_NAME}):")
_LERNA_TASK = re.compile(rf"\W{{0,8}}> ({_NAME}):[\w:-]+(?: +\[.*\])?$")
_NX_END = re.compile(r"[ >]{0,4}(?:NX|Lerna \(powered by Nx\)) +(?:Successfully ran|Ran|Running) target")
_TURBO_CACHE = re.compile(r"cache (?:miss|hit|bypass)\b")
_TURBO_TASK = re.compile(rf"({_NAME}):[\w:.-]+$")
_TURBO_END = re.compile(r" *Tasks: +\d+ successful")
_NPM_FAILED = re.compile(r"npm (?:error|ERR!) +(?:in )?workspace:? (@?[^\s@]+)")
_PNPM_FAILED = re.compile(r' *× "pnpm recursive run" failed in (.+)')
_OLD_PNPM_FAILED = re.compile(r"\s*ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL\s")
_SCRIPT = re.compile(r"> \S[^\s@]*@\S* \S|\$ \S")

# A line, and the package whose output begins there. It is empty where a package's output ends.
_Boundary = tuple[int, str]


class Packages:
    """The packages to which the lines of one program's output belong."""

    def __init__(self, output: Output) -> None:
        self._output = output

    def named(self, test: FailedTest) -> FailedTest:
        """Return the test with its package before its name, if it has one and its runner omits that."""
        separator = _SEPARATORS.get(test.runner)
        package = self.at(test.log_line) if separator and test.log_line is not None else ""
        return with_prefix(test, f"{package}{separator}") if package else test

    def at(self, line: int) -> str:
        """Return the package that printed a line, or an empty string."""
        if label := _LABEL.match(self._output.source):
            # pnpm calls the root ".".
            return (label[1] or label[2]).removesuffix(".")
        return _package_at(self._tasks, line) or _package_at(self._failed_scripts, line)

    @cached_property
    def _tasks(self) -> list[_Boundary]:
        return sorted([*_nx_tasks(self._output), *_turbo_tasks(self._output)])

    @cached_property
    def _failed_scripts(self) -> list[_Boundary]:
        """Return the bounds of the scripts whose package npm or pnpm named when they failed."""
        boundaries: list[_Boundary] = []
        start = self._output.start
        for stop, package in sorted(_script_failures(self._output)):
            scripts = [row.number for row, _ in self._output.search_matches(rb"[>$] ", _SCRIPT, start, stop)]
            boundaries += [(max(scripts, default=start), package), (stop, "")]
            start = stop
        return boundaries


def _package_at(boundaries: list[_Boundary], line: int) -> str:
    index = bisect_right(boundaries, line, key=lambda boundary: boundary[0])
    return boundaries[index - 1][1] if index else ""


def _nx_tasks(output: Output) -> Iterator[_Boundary]:
    """Yield the headings that nx and lerna put above each task's output, and their closing lines."""
    banners = [row for row, _ in output.search_matches(rb" target", _NX_END)]
    yield from ((row.number, "") for row in banners)
    is_lerna = any("Lerna" in row.text for row in banners)
    key, heading = (rb"> ", _LERNA_TASK) if is_lerna else (rb"nx run", _NX_TASK)
    yield from ((row.number, found[1]) for row, found in output.search_matches(key, heading))


def _turbo_tasks(output: Output) -> Iterator[_Boundary]:
    """Yield the headings that turbo prints on GitHub in place of prefixes, and its closing lines."""
    lookups = [row for row, _ in output.search_matches(rb"cache (?:miss|hit|bypass)", _TURBO_CACHE)]
    for row in lookups:
        heading = next(filter(None, (_TURBO_TASK.match(above.text) for above in output.before(row, 3))), None)
        yield row.number, heading[1] if heading else ""
    if lookups:
        yield from ((row.number, "") for row, _ in output.search_matches(rb" successful", _TURBO_END))


def _script_failures(output: Output) -> Iterator[_Boundary]:
    first_failure = output.candidates[0].number
    for row, found in output.search_matches(rb"workspace", _NPM_FAILED, first_failure):
        yield row.number, found[1]
    for row in output.search(rb"RECURSIVE_RUN_FIRST_FAIL", first_failure):
        if folder := _pnpm_folder(output, row):
            yield row.number, relative(folder)


def _pnpm_folder(output: Output, error: OutputLine) -> str:
    """Return the folder that pnpm names with this error. It labels no lines when it runs one package."""
    if _OLD_PNPM_FAILED.match(error.text):
        return next((row.text[:-1] for row in output.before(error, 1) if row.text.endswith(":")), "")
    below = (_PNPM_FAILED.match(row.text) for row in output.after(error, 3))
    return next((found[1] for found in below if found), "")

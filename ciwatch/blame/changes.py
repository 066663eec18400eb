"""Relates a failure to the pull request's diff: whether it is in it, and whether the diff may explain it."""

import re
from collections.abc import Collection, Iterator
from enum import StrEnum

from ciwatch.blame.evidence import JobEvidence
from ciwatch.blame.failure import Failure
from ciwatch.diagnose.locations import in_checkout, is_library
from ciwatch.model.diff import Diff
from ciwatch.model.excerpt import Location, Outage, OutageKind
from ciwatch.model.failed_tests import FailedTest

_ABSOLUTE = re.compile(r"/|\w:[/\\]")
_CHANGES_FOLDER = re.compile(r"\b(?:cd|pushd) | -C | --(?:prefix|cwd)\b")
_WORD = re.compile(r"[\w-]+")
_CI_FILE = re.compile(r"^\.github/(?:workflows|actions)/|(?:^|/)action\.ya?ml$")
# Files that say what is fetched, and from where.
_DEPENDENCY_FILE = re.compile(
    r"(?i)(?:^|/)(?:package\.json|npm-shrinkwrap\.json|pnpm-workspace\.yaml|(?:deno|composer|vcpkg|global)\.jsonc?"
    r"|\.(?:npm|yarn|conda|gem|bazel|nvm|net)rc[\w.]*|bunfig\.toml|pip\.(?:conf|ini)|\.gitmodules|\.tool-versions"
    r"|\.\w+-version|pyproject\.toml|setup\.(?:py|cfg)|tox\.ini|noxfile\.py|uv\.toml|environment[\w-]*\.ya?ml"
    r"|(?:requirements|constraints)[\w./-]*\.(?:txt|in)|\.pre-commit-config\.yaml|go\.(?:mod|sum|work)"
    r"|(?:Cargo|Project|Manifest|pixi|mise)\.toml|rust-toolchain[\w.]*|\.cargo/config[\w.]*|(?:pom|settings)\.xml"
    r"|gradle[\w-]*\.properties|libs\.versions\.toml|nuget\.config|packages\.config|mix\.exs|pubspec\.yaml"
    r"|Package\.(?:swift|resolved)|Chart\.yaml|CMakeLists\.txt|conanfile\.\w+|WORKSPACE|DESCRIPTION|stack\.yaml"
    r"|(?:Gem|Pip|Pod|Brew|Make|Just|Cart)file|[\w.-]*(?:Docker|Container)file[\w.-]*|[\w.-]*compose[\w.-]*\.ya?ml"
    r"|[^/]*(?:[.-]lock(?:b|file|\.(?:json|ya?ml|hcl))?|\.(?:gradle(?:\.kts)?|sbt|gemspec|[cfv][sb]proj|props|nix|tf|bazel|bzl"
    r"|cmake|cabal|opam)))$"
)


class InDiff(StrEnum):
    """How near a failure is to what the pull request changed, nearest first."""

    LINE = "line"
    FILE = "file"
    NONE = "none"


def changed_path(printed: str, changed: Collection[str]) -> str | None:
    """Return the changed file that a tool may have meant by this path."""
    path = in_checkout(printed)
    if path in changed:
        return path
    if is_library(path):
        return None
    if _ABSOLUTE.match(path):
        # The project was copied somewhere, as into a container.
        matches = [each for each in changed if "/" in each and path.endswith(f"/{each}")]
    else:
        # Tools print paths relative to the folder that they ran in.
        matches = [each for each in changed if each.endswith(f"/{path}")]
    return matches[0] if len(matches) == 1 else None


def changed_place(failure: Failure, evidence: JobEvidence) -> Location | None:
    """Return the first of the failure's places that is surely on a line which the pull request changed."""
    diff, base_diff = evidence.diff, evidence.base_diff
    for place, path in _places_in_changed_files(failure, diff):
        base_patch = base_diff.files.get(path)
        has_known_shift = base_patch.edits is not None if base_patch else base_diff.is_complete
        is_on_added_line = diff is not None and diff.files[path].adds_line(place.line, base_patch)
        if has_known_shift and is_on_added_line and _surely_means(place.path, path, failure):
            return Location(path, place.line)
    return None


def is_surely_in_changed_file(failure: Failure, diff: Diff | None) -> bool:
    return any(
        _surely_means(place.path, path, failure) for place, path in _places_in_changed_files(failure, diff)
    )


def _surely_means(printed: str, path: str, failure: Failure) -> bool:
    """Return whether a printed path is this file, and not one of that name in another folder."""
    script = failure.step.script if failure.step else ""
    relative = in_checkout(printed)
    if _ABSOLUTE.match(printed):
        return True
    if relative == path:
        return not _CHANGES_FOLDER.search(script)
    # The folder that the path is relative to must show in the command, or in the test's package.
    folder = path.removesuffix(f"/{relative}").rpartition("/")[2]
    test = (failure.test.name, *failure.test.selector) if failure.test else ()
    return folder in _WORD.findall(" ".join((script, printed, *failure.step_names, *test)))


def _places_in_changed_files(failure: Failure, diff: Diff | None) -> Iterator[tuple[Location, str]]:
    for place in failure.places:
        if diff and (path := changed_path(place.path, diff.files)):
            yield place, path


def is_in_changed_file(failure: Failure, diff: Diff | None) -> bool:
    return any(_places_in_changed_files(failure, diff))


def in_diff(failure: Failure, evidence: JobEvidence) -> InDiff | None:
    """Return how near the failure is to the diff, or None if its place or the diff is not known."""
    if is_in_changed_file(failure, evidence.diff):
        return InDiff.LINE if changed_place(failure, evidence) else InDiff.FILE
    return InDiff.NONE if failure.places and evidence.diff and evidence.diff.is_complete else None


def changed_test_file(failure: Failure, diff: Diff) -> str | None:
    """Return the changed file that holds the failed test or the error, by its place or by the test's name."""
    placed = next((path for _, path in _places_in_changed_files(failure, diff)), None)
    return placed or (changed_file_of_test(failure.test, diff) if failure.test else None)


def changed_file_of_test(test: FailedTest, diff: Diff) -> str | None:
    named = (path for path in diff.files if _is_named_after(test.name, path))
    return (changed_path(test.path, diff.files) if test.path else None) or next(named, None)


def _is_named_after(test_name: str, path: str) -> bool:
    """Return whether a test's name holds that of a file of tests, as it does a class's or a module's."""
    stem = path.rpartition("/")[2].partition(".")[0]
    is_test_file = re.search(r"(?i)test|spec", path) is not None
    return is_test_file and bool(stem) and stem in _WORD.findall(test_name)


def changed_ci_file(diff: Diff) -> str | None:
    return next(filter(_CI_FILE.search, diff.files), None)


def change_that_may_explain(failure: Failure, outage: Outage | None, diff: Diff) -> str | None:
    """Return a changed file that bears on the job's runner, or on what the step fetches and from where."""
    is_of_runner = outage is not None and outage.kind is OutageKind.RUNNER
    words = re.findall(r"[\w./-]+", failure.step.script if failure.step else "")
    named = {word.removeprefix("./") for word in words if "/" in word or "." in word}
    for path, file in diff.files.items():
        is_named = any(f"/{path}".endswith(f"/{each}") for each in named)
        names_the_host = outage is not None and not file.added_hosts.isdisjoint(outage.hosts)
        says_what_is_fetched = names_the_host or _DEPENDENCY_FILE.search(path)
        if is_named or _CI_FILE.search(path) or (says_what_is_fetched and not is_of_runner):
            return path
    return None

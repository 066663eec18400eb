"""Relates a failure to the pull request's diff: whether it is in it, and whether the diff may explain it."""

import re
from collections.abc import Iterator
from enum import StrEnum

from ciwatch.blame.evidence import JobEvidence
from ciwatch.blame.failure import Failure
from ciwatch.diagnose.locations import in_checkout, is_library
from ciwatch.model.diff import Diff
from ciwatch.model.excerpt import Location, Outage, OutageKind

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
    r"|[^/]*(?:[.-]lock(?:b|file|\.\w+)?|\.(?:gradle(?:\.kts)?|sbt|gemspec|[cfv][sb]proj|props|nix|tf|bazel|bzl"
    r"|cmake|cabal|opam)))$"
)


class InDiff(StrEnum):
    """How near a failure is to what the pull request changed, nearest first."""

    LINE = "line"
    FILE = "file"
    NONE = "none"


def changed_path(printed: str, diff: Diff) -> str | None:
    """Return the changed file that a tool may have meant by this path."""
    path = in_checkout(printed)
    if path in diff.files:
        return path
    if is_library(path):
        return None
    if re.match(r"/|\w:/", path):
        # The project was copied somewhere, as into a container.
        matches = [each for each in diff.files if "/" in each and path.endswith(f"/{each}")]
    else:
        # Tools print paths relative to the folder that they ran in.
        matches = [each for each in diff.files if each.endswith(f"/{path}")]
    return matches[0] if len(matches) == 1 else None


def changed_place(failure: Failure, evidence: JobEvidence) -> Location | None:
    """Return the first of the failure's places that is surely on a line which the pull request changed."""
    base_diff = evidence.base_diff
    for place, path in _places_in_changed_files(failure, evidence.diff):
        # A bare name may be that of a file in any folder.
        is_that_file = "/" in in_checkout(place.path) or "/" not in path
        on_base = base_diff.files.get(path)
        has_known_shift = on_base.edits is not None if on_base else base_diff.is_complete
        if (
            is_that_file
            and has_known_shift
            and evidence.diff
            and evidence.diff.files[path].adds_line(place.line, on_base)
        ):
            return Location(path, place.line)
    return None


def _places_in_changed_files(failure: Failure, diff: Diff | None) -> Iterator[tuple[Location, str]]:
    for place in failure.places:
        if diff and (path := changed_path(place.path, diff)):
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
    named = (path for path in diff.files if failure.test and _is_named_after(failure.test.name, path))
    return next((path for _, path in _places_in_changed_files(failure, diff)), None) or next(named, None)


def _is_named_after(test_name: str, path: str) -> bool:
    """Return whether a test's name holds that of a file of tests, as it does a class's or a module's."""
    stem = path.rpartition("/")[2].partition(".")[0]
    is_test_file = re.search(r"(?i)test|spec", path) is not None
    return is_test_file and bool(stem) and stem in re.split(r"[^\w-]+", test_name)


def changed_ci_file(diff: Diff) -> str | None:
    return next(filter(_CI_FILE.search, diff.files), None)


def change_that_may_explain(failure: Failure, outage: Outage | None, diff: Diff) -> str | None:
    """Return a changed file that bears on the job's runner, or on what the step fetches and from where."""
    if outage and outage.kind is OutageKind.RUNNER:
        return changed_ci_file(diff)
    script = failure.step.script if failure.step else ""
    scripts_run = {word.removeprefix("./") for word in re.findall(r"[\w./-]+\.\w+|\./[\w./-]+", script)}
    for path, file in diff.files.items():
        names_the_host = outage is not None and not file.added_hosts.isdisjoint(outage.hosts)
        is_run = any(f"/{path}".endswith(f"/{each}") for each in scripts_run)
        if names_the_host or is_run or _CI_FILE.search(path) or _DEPENDENCY_FILE.search(path):
            return path
    return None

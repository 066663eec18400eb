"""Lists what a failed job ran with that its last passing run did not: image, actions, tools and packages."""

import re
from collections.abc import Iterator
from enum import IntEnum, auto
from itertools import islice, pairwise, takewhile
from typing import NamedTuple

from ciwatch.logs.file import LogFile
from ciwatch.logs.line import CLIP_MARK, parse_line
from ciwatch.model.changes import RUNNER_IMAGE, Change

_HEAD_LINES = 200
_MAX_LINES = 50_000
_MAX_VERSIONS = 3
_SHORT_COMMIT = 7


class _Sort(IntEnum):
    """In the order in which changes are listed. Two registries may have a package of the same name."""

    ACTION = auto()
    TOOL = auto()
    PYTHON = auto()
    NODE = auto()
    RUBY = auto()
    RUST = auto()
    GO = auto()
    JVM = auto()
    PHP = auto()
    JULIA = auto()
    SYSTEM = auto()


class _Form(NamedTuple):
    """A line that states a version: `start`, and then `rest`, whose groups are `name` and `version`."""

    sort: _Sort
    start: str
    rest: str
    name: str = ""


_NAME = r"(?P<name>[\w@][\w@./+-]{0,200})"
_VERSION = r"v?(?P<version>\d[\w.+~:!-]{0,80}(?<![.:]))"
_DOTTED = r"(?=v?\d+\.\d)" + _VERSION
_FORMS = (
    _Form(_Sort.TOOL, r"Successfully set ?up ", rf"(?P<name>CPython|PyPy|GraalPy) \({_VERSION}\)"),
    _Form(_Sort.TOOL, r"Using (?=CPython)", rf"{_NAME} {_VERSION}"),
    _Form(_Sort.TOOL, r"Found in cache @ ", rf"\S*?[/\\](?P<name>[\w-]+)[/\\]{_DOTTED}[/\\]"),
    _Form(_Sort.TOOL, r"(?=(?:node|npm|yarn): )", rf"{_NAME}: (?=v?\d+\.\d+\.){_VERSION}$"),
    _Form(_Sort.TOOL, r"go version go", _VERSION, "go"),
    _Form(_Sort.TOOL, r"git version ", _VERSION, "git"),
    _Form(_Sort.TOOL, r"(?=rustc \d|ruby \d)", rf"{_NAME} {_VERSION} \("),
    _Form(_Sort.TOOL, r"(?=(?:stable|beta|nightly)-)", rf"\S+ \w+ - rustc {_VERSION}", "rustc"),
    _Form(_Sort.TOOL, r"(?:Resolved|Downloading) Java ", _VERSION, "Java"),
    _Form(_Sort.TOOL, r"Welcome to Gradle ", _DOTTED + "(?<!!)", "Gradle"),
    _Form(_Sort.TOOL, r"Apache Maven ", _VERSION, "Maven"),
    _Form(_Sort.TOOL, r"dotnet-install: Installed version is ", _VERSION, ".NET"),
    _Form(
        _Sort.TOOL, r"-- The ", r"(?P<name>\w+ compiler) identification is (?P<version>\w{1,20} [\d.]{1,30})"
    ),
    _Form(_Sort.PYTHON, r"Requirement already satisfied: ", rf"(?P<name>[\w.-]++).* \({_VERSION}\)$"),
    _Form(_Sort.PYTHON, r"\+ ", rf"{_NAME}=={_VERSION}$"),  # uv
    _Form(_Sort.PYTHON, r"\+ ", rf"{_NAME}  +{_VERSION}  +\S"),  # mamba
    _Form(_Sort.NODE, r"\+ ", rf"{_NAME}[ @]{_DOTTED}(?:$| \()"),  # pnpm and Bun
    _Form(_Sort.PHP, r"- Installing ", rf"(?=\S+/){_NAME} \({_VERSION}\)"),
    _Form(_Sort.PYTHON, r"(?:-|•) Installing ", rf"{_NAME} \({_VERSION}\)"),  # Poetry
    _Form(_Sort.RUBY, r"(?:Installing|Using) ", rf"{_NAME} (?=\d){_DOTTED}(?:$| \(| with native)"),
    # A crate with a path after its version is the project's own.
    _Form(_Sort.RUST, r"(?:Downloaded|Compiling|Checking) ", rf"{_NAME} (?=v){_DOTTED}$"),
    _Form(_Sort.GO, r"go: downloading ", rf"{_NAME} {_VERSION}"),
    _Form(_Sort.JVM, r"Downloaded from ", rf"\S+ \S*/(?P<name>[\w.-]+)/{_VERSION}/[\w.-]+\.jar "),
    _Form(_Sort.JULIA, r"\[[0-9a-f]{8}\] ", rf"(?:\+ )?{_NAME} (?=v){_VERSION}"),
    _Form(_Sort.SYSTEM, r"Setting up ", rf"{_NAME}(?::\w+)? \({_VERSION}\) \.\.\."),
)
_PATTERNS = [(form, re.compile(f"(?:{form.start}){form.rest}")) for form in _FORMS]
_PIP = "Successfully installed "
_PIP_ITEM = re.compile(rf"(?P<name>[\w.-]{{1,200}})-{_VERSION}")
_ACTION = re.compile(r"Download action repository '([^'@]{1,200})@([^']{1,200})' \(SHA:([0-9a-f]{7,64})\)")
_PACKAGED_ACTION = re.compile(r"Download immutable action package '([^'@]{1,200})@([^']{1,200})'")
_PACKAGED_COMMIT = re.compile(r"Source commit SHA: ([0-9a-f]{7,64})")
_WRAPPER = r" |#\d+ [\d.]+ |\[INFO\]"
# One pass over the raw bytes finds the few lines that are worth parsing.
_STARTS = "|".join(
    dict.fromkeys(
        [*(form.start for form in _FORMS), _PIP, "Download (?:immutable )?action ", "Source commit SHA"]
    )
)
_COLOUR = re.compile(rb"\x1b\[[\d;]{0,64}m")
_CANDIDATE = re.compile(rf"\n(?:\S{{19,32}}Z )?+(?:{_WRAPPER}|##\[group\])*+((?:{_STARTS}).*)".encode())
_IMAGE_NAME = ("Image: ", "Environment: ")
_IMAGE_VERSION = ("Version: ", "Image Version: ")

# For each thing, its versions. An action's is a commit, which is kept with the ref that led to it.
_Versions = dict[tuple[_Sort, str], dict[str, str]]


def changes_between(green: LogFile, red: LogFile) -> tuple[Change, ...]:
    """The image first, then actions, tools and packages. Slow, so it is run in a thread.

    What only one log mentions is no change: the failed job stopped early, or one of them had a cache.
    """
    changes = list(_image_change(_image_of(green), _image_of(red)))
    before, after = _versions_of(green), _versions_of(red)
    for key in sorted(before.keys() & after.keys()):
        was = {version: ref for version, ref in before[key].items() if version not in after[key]}
        now = {version: ref for version, ref in after[key].items() if version not in before[key]}
        if was and now:
            with_refs = set(was.values()) != set(now.values())
            changes.append(Change(key[1], _listed(was, with_refs), _listed(now, with_refs)))
    return tuple(dict.fromkeys(changes))


def _listed(versions: dict[str, str], with_refs: bool) -> str:
    shown = [f"{ref} ({version})" if ref and with_refs else version for version, ref in versions.items()]
    return ", ".join(shown[:_MAX_VERSIONS] + ["…"] * (len(shown) > _MAX_VERSIONS))


def _image_of(log: LogFile) -> tuple[str, str] | None:
    """Its name and version, which the runner prints before the first step. A self-hosted one may not."""
    texts = (line.text.strip() for line in log.lines(0, _HEAD_LINES, colours=False))
    for name, version in pairwise(takewhile(lambda text: not text.startswith("Run "), texts)):
        if name.startswith(_IMAGE_NAME) and version.startswith(_IMAGE_VERSION):
            return name.partition(": ")[2], version.partition(": ")[2]
    return None


def _image_change(was: tuple[str, str] | None, now: tuple[str, str] | None) -> Iterator[Change]:
    if was and now and was != now:
        shown = slice(1 if was[0] == now[0] else 0, None)
        yield Change(RUNNER_IMAGE, " ".join(was[shown]), " ".join(now[shown]))


def _versions_of(log: LogFile) -> _Versions:
    found: _Versions = {}
    packaged: re.Match[str] | None = None
    for text in islice(_candidates(log), _MAX_LINES):
        if action := _ACTION.match(text):
            _add_action(found, *action.groups())
        elif packaged and (commit := _PACKAGED_COMMIT.match(text)):
            _add_action(found, packaged[1], packaged[2], commit[1])
        for sort, name, version in _stated(text):
            if sort is _Sort.PYTHON:
                name = name.lower().replace("_", "-")
            found.setdefault((sort, name), {})[version] = ""
        packaged = _PACKAGED_ACTION.match(text)
    return found


def _add_action(found: _Versions, name: str, ref: str, commit: str) -> None:
    found.setdefault((_Sort.ACTION, name), {})[commit[:_SHORT_COMMIT]] = "" if commit.startswith(ref) else ref


def _stated(text: str) -> Iterator[tuple[_Sort, str, str]]:
    if text.startswith(_PIP):
        items = text.removeprefix(_PIP).removesuffix(CLIP_MARK).split()
        for item in items[:-1] if text.endswith(CLIP_MARK) else items:
            if found := _PIP_ITEM.fullmatch(item):
                yield _Sort.PYTHON, found["name"], found["version"]
        return
    for form, pattern in _PATTERNS:
        if found := pattern.match(text):
            yield form.sort, form.name or found["name"], found["version"]
            return


def _candidates(log: LogFile) -> Iterator[str]:
    for _, block in log.blocks():
        plain = _COLOUR.sub(b"", block.replace(b"^[[", b"\x1b["))
        for raw in _CANDIDATE.findall(b"\n" + plain):
            yield parse_line(raw.decode(errors="replace"), colours=False).text.rstrip()

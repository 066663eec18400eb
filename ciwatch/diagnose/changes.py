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


class _Ecosystem(IntEnum):
    """Where a versioned thing comes from, in listing order. Two registries may have a package of one name."""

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


class _VersionFormat(NamedTuple):
    """The form of a line that states a version: `start`, then `rest` with groups `name` and `version`."""

    ecosystem: _Ecosystem
    start: str
    rest: str
    name: str = ""


_NAME = r"(?P<name>[\w@][\w@./+-]{0,200})"
_VERSION = r"v?(?P<version>\d[\w.+~:!-]{0,80}(?<![.:]))"
_DOTTED = r"(?=v?\d+\.\d)" + _VERSION
_FORMATS = (
    _VersionFormat(
        _Ecosystem.TOOL, r"Successfully set ?up ", rf"(?P<name>CPython|PyPy|GraalPy) \({_VERSION}\)"
    ),
    _VersionFormat(_Ecosystem.TOOL, r"Using (?=CPython)", rf"{_NAME} {_VERSION}"),
    _VersionFormat(_Ecosystem.TOOL, r"Found in cache @ ", rf"\S*?[/\\](?P<name>[\w-]+)[/\\]{_DOTTED}[/\\]"),
    _VersionFormat(_Ecosystem.TOOL, r"(?=(?:node|npm|yarn): )", rf"{_NAME}: (?=v?\d+\.\d+\.){_VERSION}$"),
    _VersionFormat(_Ecosystem.TOOL, r"go version go", _VERSION, "go"),
    _VersionFormat(_Ecosystem.TOOL, r"git version ", _VERSION, "git"),
    _VersionFormat(_Ecosystem.TOOL, r"(?=rustc \d|ruby \d)", rf"{_NAME} {_VERSION} \("),
    _VersionFormat(_Ecosystem.TOOL, r"(?=(?:stable|beta|nightly)-)", rf"\S+ \w+ - rustc {_VERSION}", "rustc"),
    _VersionFormat(_Ecosystem.TOOL, r"(?:Resolved|Downloading) Java ", _VERSION, "Java"),
    _VersionFormat(_Ecosystem.TOOL, r"Welcome to Gradle ", _DOTTED + "(?<!!)", "Gradle"),
    _VersionFormat(_Ecosystem.TOOL, r"Apache Maven ", _VERSION, "Maven"),
    _VersionFormat(_Ecosystem.TOOL, r"dotnet-install: Installed version is ", _VERSION, ".NET"),
    _VersionFormat(
        _Ecosystem.TOOL,
        r"-- The ",
        r"(?P<name>\w+ compiler) identification is (?P<version>\w{1,20} [\d.]{1,30})",
    ),
    _VersionFormat(
        _Ecosystem.PYTHON, r"Requirement already satisfied: ", rf"(?P<name>[\w.-]++).* \({_VERSION}\)$"
    ),
    _VersionFormat(_Ecosystem.PYTHON, r"\+ ", rf"{_NAME}=={_VERSION}$"),  # uv
    _VersionFormat(_Ecosystem.PYTHON, r"\+ ", rf"{_NAME}  +{_VERSION}  +\S"),  # mamba
    _VersionFormat(_Ecosystem.NODE, r"\+ ", rf"{_NAME}[ @]{_DOTTED}(?:$| \()"),  # pnpm and Bun
    _VersionFormat(_Ecosystem.PHP, r"- Installing ", rf"(?=\S+/){_NAME} \({_VERSION}\)"),
    _VersionFormat(_Ecosystem.PYTHON, r"(?:-|•) Installing ", rf"{_NAME} \({_VERSION}\)"),  # Poetry
    _VersionFormat(
        _Ecosystem.RUBY, r"(?:Installing|Using) ", rf"{_NAME} (?=\d){_DOTTED}(?:$| \(| with native)"
    ),
    # A crate with a path after its version is the project's own.
    _VersionFormat(_Ecosystem.RUST, r"(?:Downloaded|Compiling|Checking) ", rf"{_NAME} (?=v){_DOTTED}$"),
    _VersionFormat(_Ecosystem.GO, r"go: downloading ", rf"{_NAME} {_VERSION}"),
    _VersionFormat(
        _Ecosystem.JVM, r"Downloaded from ", rf"\S+ \S*/(?P<name>[\w.-]+)/{_VERSION}/[\w.-]+\.jar "
    ),
    _VersionFormat(_Ecosystem.JULIA, r"\[[0-9a-f]{8}\] ", rf"(?:\+ )?{_NAME} (?=v){_VERSION}"),
    _VersionFormat(_Ecosystem.SYSTEM, r"Setting up ", rf"{_NAME}(?::\w+)? \({_VERSION}\) \.\.\."),
)
_PATTERNS = [(form, re.compile(f"(?:{form.start}){form.rest}")) for form in _FORMATS]
_PIP = "Successfully installed "
_PIP_ITEM = re.compile(rf"(?P<name>[\w.-]{{1,200}})-{_VERSION}")
_ACTION = re.compile(r"Download action repository '([^'@]{1,200})@([^']{1,200})' \(SHA:([0-9a-f]{7,64})\)")
_PACKAGED_ACTION = re.compile(r"Download immutable action package '([^'@]{1,200})@([^']{1,200})'")
_PACKAGED_COMMIT = re.compile(r"Source commit SHA: ([0-9a-f]{7,64})")
# Indentation, and what Docker's builder and Maven put before each line.
_LINE_PREFIX = r" |#\d+ [\d.]+ |\[INFO\]"
# One pass over the raw bytes finds the few lines that are worth parsing.
_STARTS = "|".join(
    dict.fromkeys(
        [*(form.start for form in _FORMATS), _PIP, "Download (?:immutable )?action ", "Source commit SHA"]
    )
)
_COLOUR = re.compile(rb"\x1b\[[\d;]{0,64}m")
_CANDIDATE = re.compile(rf"\n(?:\S{{19,32}}Z )?+(?:{_LINE_PREFIX}|##\[group\])*+((?:{_STARTS}).*)".encode())
_IMAGE_NAME = ("Image: ", "Environment: ")
_IMAGE_VERSION = ("Version: ", "Image Version: ")

# For each thing, its versions. An action's is a commit, which is kept with the ref that led to it.
_Versions = dict[tuple[_Ecosystem, str], dict[str, str]]


def changes_between(green: LogFile, red: LogFile) -> tuple[Change, ...]:
    """Return the versions that differ between two logs: the image, then actions, tools and packages.

    What only one log mentions is no change: the failed job stopped early, or one of them had a cache. This is
    slow, so run it in a thread.
    """
    changes = list(_image_change(_image_of(green), _image_of(red)))
    before, after = _versions_of(green), _versions_of(red)
    for key in sorted(before.keys() & after.keys()):
        was = {version: ref for version, ref in before[key].items() if version not in after[key]}
        now = {version: ref for version, ref in after[key].items() if version not in before[key]}
        if was and now:
            with_refs = set(was.values()) != set(now.values())
            changes.append(Change(key[1], _format_versions(was, with_refs), _format_versions(now, with_refs)))
    return tuple(dict.fromkeys(changes))


def _format_versions(versions: dict[str, str], with_refs: bool) -> str:
    shown = [f"{ref} ({version})" if ref and with_refs else version for version, ref in versions.items()]
    return ", ".join(shown[:_MAX_VERSIONS] + ["…"] * (len(shown) > _MAX_VERSIONS))


def _image_of(log: LogFile) -> tuple[str, str] | None:
    """Return the name and version of the runner's image. A self-hosted runner may not print them."""
    texts = (line.text.strip() for line in log.lines(0, _HEAD_LINES, colours=False))
    for name, version in pairwise(takewhile(lambda text: not text.startswith("Run "), texts)):
        if name.startswith(_IMAGE_NAME) and version.startswith(_IMAGE_VERSION):
            return name.partition(": ")[2], version.partition(": ")[2]
    return None


def _image_change(was: tuple[str, str] | None, now: tuple[str, str] | None) -> Iterator[Change]:
    if not was or not now or was == now:
        return
    if was[0] == now[0]:
        yield Change(RUNNER_IMAGE, was[1], now[1])
    else:
        yield Change(RUNNER_IMAGE, " ".join(was), " ".join(now))


def _versions_of(log: LogFile) -> _Versions:
    found: _Versions = {}
    packaged: re.Match[str] | None = None
    for text in islice(_candidates(log), _MAX_LINES):
        if action := _ACTION.match(text):
            _add_action(found, *action.groups())
        elif packaged and (commit := _PACKAGED_COMMIT.match(text)):
            _add_action(found, packaged[1], packaged[2], commit[1])
        for ecosystem, name, version in _versions_in_line(text):
            if ecosystem is _Ecosystem.PYTHON:
                name = name.lower().replace("_", "-")
            found.setdefault((ecosystem, name), {})[version] = ""
        packaged = _PACKAGED_ACTION.match(text)
    return found


def _add_action(found: _Versions, name: str, ref: str, commit: str) -> None:
    found.setdefault((_Ecosystem.ACTION, name), {})[commit[:_SHORT_COMMIT]] = (
        "" if commit.startswith(ref) else ref
    )


def _versions_in_line(text: str) -> Iterator[tuple[_Ecosystem, str, str]]:
    if text.startswith(_PIP):
        items = text.removeprefix(_PIP).removesuffix(CLIP_MARK).split()
        for item in items[:-1] if text.endswith(CLIP_MARK) else items:
            if found := _PIP_ITEM.fullmatch(item):
                yield _Ecosystem.PYTHON, found["name"], found["version"]
        return
    for form, pattern in _PATTERNS:
        if found := pattern.match(text):
            yield form.ecosystem, form.name or found["name"], found["version"]
            return


def _candidates(log: LogFile) -> Iterator[str]:
    for _, block in log.blocks():
        plain = _COLOUR.sub(b"", block.replace(b"^[[", b"\x1b["))
        for raw in _CANDIDATE.findall(b"\n" + plain):
            yield parse_line(raw.decode(errors="replace"), colours=False).text.rstrip()

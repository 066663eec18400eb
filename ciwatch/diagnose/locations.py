"""Finds the places in source files that a tool's output names."""

import re

from ciwatch.model.excerpt import Location

# Every start imports this module, so its expressions are left for `re` to compile when first used.

_MAX_LINE_LENGTH = 1000
_LONG_EXTENSIONS = "astro|cmake|feature|gradle|graphql|groovy|ipynb|proto|scala|svelte|swift|[a-z]{2,3}proj"
# The look-behind lets a path start only at the start of a word, which keeps the search linear.
_PATH = (
    r"(?<![\w./\\@+~-])(?P<path>(?:[A-Za-z]:[\\/])?[\w./\\@+~-]{0,260}"
    r"(?:\.(?:[A-Za-z][A-Za-z0-9+]{0,3}|" + _LONG_EXTENSIONS + r")|Dockerfile|Makefile))"
)
_PLACE = (
    _PATH + r"(?:"
    r":(?:line | ?\[| \()?"  # a.c:3, a.cs:line 3, A.java:[3,5], A.kt: (3, 5)
    r"|\((?=\d+(?:,\d+\)|\)) ?:)"  # a.ts(3,5)
    r"|\", line |:? (?:on |at )?line "  # "a.py", line 3; a.php on line 3; a.sh: line 3
    r")(?P<line>\d{1,7})(?!\d|\.\d)"
)
_ESLINT_FILE = _PATH
_ESLINT_ROW = r"(\d{1,7}):\d+ +(?:error|warning) "
_WORKSPACE = r"^.*?/(?:work|_work|__w|a)/([^/]+)/\1/|^/github/workspace/|^(?:\./)+"
_HOST = r"^//[^/]|\.(?:com|org|net|io|dev|local|internal)$"
_LIBRARY = (
    r"site-packages|dist-packages|node_modules|hostedtoolcache|[/\\]lib[/\\](?:python|ruby)|[/\\]gems[/\\]"
    r"|\.cargo[/\\]|(?:^|\s)/rustc/|[/\\]pkg[/\\]mod[/\\]|(?:^|[/\\])vendor[/\\]|^/usr/(?:lib|include|local|share)"
    r"|\.julia[/\\]|[/\\]stdlib[/\\]|[/\\]_temp[/\\]|[/\\]src[/\\](?:runtime|testing)[/\\]|node:internal"
    r"|\bat (?:\S{0,40}/)?(?:java|javax|jdk|sun|kotlin|scala|junit|worker\.org|System|Xunit|NUnit)\."
    r"|\bat (?:\S{0,40}/)?org\.(?:junit|gradle|testng|assertj|hamcrest|mockito|apache\.maven)\."
    r"|<frozen |\.venv"
)


def locations_in(text: str) -> tuple[Location, ...]:
    """Return each place that the text names, in order, with the project's files before library frames."""
    in_library: dict[Location, bool] = {}
    heading = None
    for line in text.splitlines():
        line = line[:_MAX_LINE_LENGTH].strip().replace("file://", "")
        # ESLint and its kin print the file once, above its rows.
        if re.fullmatch(_ESLINT_FILE, line):
            heading = line
        elif heading and (row := re.match(_ESLINT_ROW, line)):
            in_library.setdefault(Location(heading, int(row[1])), False)
        for found in re.finditer(_PLACE, line):
            path, number = found["path"], int(found["line"])
            if number and not re.search(_HOST, path):
                in_library.setdefault(Location(path, number), is_library(path) or is_library(line))
    return tuple(sorted(in_library, key=in_library.__getitem__))


def in_checkout(printed: str) -> str:
    """Return a path without the runner's workspace before it, and with forward slashes."""
    return re.sub(_WORKSPACE, "", printed.replace("\\", "/"))


def is_library(text: str) -> bool:
    """Return whether a path or a stack frame is in code that the project only uses."""
    return re.search(_LIBRARY, text) is not None

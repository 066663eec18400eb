"""The small vocabulary: which words look like matrix values, and which say what a job does."""

import re
from functools import lru_cache
from typing import NamedTuple

# Kinds of token that are no known value: an ordinary word, and one that ends in a number, like "node18".
PLAIN = "plain"
NUMBERED = "numbered"
CONNECTORS = frozenset({"on", "for", "with", "in", "using", "against", "and"})
_TASK = re.compile(
    r"build|compile|test|lint|check|format|fmt|clippy|doc|deploy|publish|upload|package|bench(?:mark)?"
    r"|setup|prepare|verify|validate|install|push|scan|analy[sz]e|typecheck|mypy|merge|sign"
)

_VERSION = r"\d+(?:\.(?:\d+|x|\*))*(?:[-.]?(?:alpha|beta|rc|dev|pre|nightly|ea)(?:\.?\d+)?|[ab]\d+|[a-z+])?"
_VALUE_PATTERNS = {
    "setting": r"[a-z][\w.-]{0,60}=(?!=)[^\s,]*",
    "shard": r"\d+(?:/| of |-of-)\d+",
    "target": r"[a-z0-9]+(?:_64)?-(?:unknown|apple|pc|linux(?=-android))"
    r"(?:-(?:linux|darwin|windows|ios|none|unknown|\w+bsd|(?:gnu|musl|msvc|android)\w*)){1,2}",
    "arch": r"x86[-_]64|x86|x64|amd64|i[3-6]86|aarch64|arm(?:64|32|v\d\w?|hf|el)?|ppc64(?:le)?|s390x"
    r"|riscv(?:64)?|wasm(?:32)?|universal2?|intel|(?:32|64)-?bit",
    "system": r"ubuntu \d\d\.\d\d|windows 20\d\d"
    r"|(?:ubuntu|windows|win|mac-?osx?|osx|mac|darwin|(?:many|musl|alma|rocky|amazon|arch)?linux|debian"
    r"|fedora|centos|rhel|alpine|opensuse|(?:free|open|net)bsd|android|ios|tvos|watchos|wasi)"
    r"(?:[-:]?(?:latest|slim|\d\d\.?\d\d|\d\d(?!\.?\d)))?(?:(?<=[\dt])-(?:arm|intel|x?large))?",
    "compiler": r"(?:gcc|g\+\+|clang(?:\+\+|-cl)?|msvc|mingw|icc)(?:-?\d+(?:\.\d+)*)?",
    "profile": r"debug|release|relwithdebinfo|minsizerel|[atm]san|ubsan",
    "browser": r"chrom(?:e|ium)|firefox|webkit|safari",
    "database": r"(?:postgres(?:ql)?|mysql|mariadb|sqlite|mssql)(?:[-:]?\d+(?:\.\d+)*)?",
    "model": r"(?!v)[a-z]\d{2,4}",
    "flag": r"true|false",
    "version": rf"(?:(?:pypy|graalpy|jruby|truffleruby)-?|py|cp|pp|v|[=<>~^]+)?{_VERSION}"
    r"|pypy|jruby|truffleruby|nightly|stable|beta|latest|lts|msrv|oldstable|head|canary",
}
_VALUE = "|".join(f"(?P<{kind}>{shape})" for kind, shape in _VALUE_PATTERNS.items())
_TOKEN = re.compile(
    rf"(?:{_VALUE})(?![^\W_])|(?P<{NUMBERED}>[a-z][a-z+]*\d+(?:\.\d+)*)(?![^\W_])|(?P<{PLAIN}>[^\W_]+[+#]*)",
    re.IGNORECASE,
)
SPACED_WORD = re.compile(r"\d+ of \d+\S*|ubuntu \d\d\.\d\d\S*|windows 20\d\d\S*|\S+", re.IGNORECASE)
_FIRST_BREAK = re.compile(r"[-_ ]")
_NUMBER = re.compile(r"(\d{1,18})")


class NameToken(NamedTuple):
    """A word or a value in a job's name, with its kind and its position."""

    kind: str
    text: str
    start: int
    end: int


def tokenise(text: str) -> list[NameToken]:
    """Return the words and values in a text. Punctuation and emoji only separate them."""
    return [NameToken(found.lastgroup or PLAIN, found[0], *found.span()) for found in _TOKEN.finditer(text)]


@lru_cache(maxsize=1024)
def has_value(word: str) -> bool:
    return any(token.kind != PLAIN for token in tokenise(word))


def first_word(text: str) -> str:
    return _FIRST_BREAK.split(text, maxsplit=1)[0]


def kind_of(text: str) -> str:
    """Return the kind of value that a text starts with. Settings are of one kind when they have one key."""
    found = _TOKEN.search(text)
    if found is None:
        return PLAIN
    return found[0].partition("=")[0] + "=" if found.lastgroup == "setting" else found.lastgroup or PLAIN


@lru_cache(maxsize=1024)
def task_of(word: str) -> str:
    """Return the task that a word names, such as "build" or "test", or an empty string."""
    stem = word.lower().removesuffix("s")
    return stem if _TASK.fullmatch(stem) else ""


def natural_key(text: str) -> tuple[list[str | int], str]:
    """Return a sort key that puts 3.9 before 3.10 and ignores case."""
    parts: list[str | int] = list(_NUMBER.split(text.casefold()))
    parts[1::2] = map(int, parts[1::2])
    return parts, text

"""Masks what changes by itself from one run to the next. This is the one definition of noise.

A value is noise only by its context, such as a number after "pid". Any other value is kept, since it may be
all that tells two failures apart.
"""

import re
from functools import cache, lru_cache
from typing import NamedTuple
from zlib import crc32

_DURATION = r"(?:\d+(?:[.,:]\d+)* ?(?:[nµum]?s|sec(?:ond)?s?|m|min(?:ute)?s?|h)\b ?)+"
_CLOCK = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_LOG_LEVEL = r"(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL)"
_THEN_TEXT = r"(?=[\]\"]?:? +[\[A-Za-z\d])"
_TIME_LABEL = r"Time|Duration|Elapsed|Total time|duration_ms"
_TOOL_ENDED = r"BUILD FAILED|^\W*(?:Done|Finished)|; finished"
_FILES_WITHOUT_FAULT = r"source files?|files? (?:checked|already|would be left|left unchanged)"
_SOURCE_FILE = (
    r"\w\.(?:pyi?|[cm]?[jt]sx?|go|rs|java|kts?|scala|groovy|[cf]s|c(?:c|pp|xx)?|h(?:h|pp)?|mm?|rb|php|swift"
    r"|dart|exs?|erl|jl|lua|hs|ml|zig|vue|svelte|s?css|ya?ml|toml|json|xml|md|rst|txt|cmake|gradle|bzl|sh)"
)
_TEST_RESULT = r"^\W*(?:--- FAIL|FAIL|FAILED|Failed|not ok|ok|[✕×✗✘✖●]|\d+\)|\(fail\))(?!\w|.* - ).*?"
_THINGS_COUNTED = r"files?|tests?|modules?|packages?|examples?|failed|passed|skipped|errors?|warnings?"
# The system picks a free port from 32768 up. A lower one was chosen by someone.
_FREE_PORT = r"(?:3(?:2[89]|[3-9]\d)\d\d|[4-6]\d{4})\b"
_LOCAL_HOST = r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]|::1)"
_RANDOM_NAME = r"(?=[\w.-]*(?:\d|[a-z][A-Z]))[\w.-]+"
_FILE_NAME = r"[^\s/\\'\":]+"


class _Noise(NamedTuple):
    """One form of noise. `context` is an expression for what comes before it, which is kept."""

    # A line must hold one of these, which rules most lines out far sooner than the expressions would.
    hints: list[str]
    context: str
    noise: str


_NOISE = (
    # When a line was printed.
    _Noise([":"], rf"^\s*\[?(?:{_LOG_LEVEL}[\]\s]+\[?|[IWEF]\d{{4}} |time=\")?", rf"{_CLOCK}{_THEN_TEXT}"),
    _Noise(["#"], r"^\s*", r"#\d+ (?:\d+\.\d+ )?"),
    _Noise(["--- ", "+++ "], r"^(?:---|\+\+\+) \S+\s+", rf"{_CLOCK}.*"),
    _Noise(["Finished at"], r"Finished at: ", r".*"),
    # How long a test or a tool took, as it says of itself.
    _Noise(["s)", "s]"], rf"{_TEST_RESULT}[(\[] *", rf"(?:< )?{_DURATION}(?=\)$|\])"),
    _Noise(["FAIL", "ok"], r"^(?:FAIL|ok)\s+\S+\s+", rf"{_DURATION}$"),
    _Noise(
        ["ime", "uration", "lapsed"], rf"(?:^\W*(?:{_TIME_LABEL})|Time elapsed):? +", rf"{_DURATION}|[\d.:]+"
    ),
    _Noise([" in "], rf"(?:\d (?:\w+ )?(?:{_THINGS_COUNTED})|{_TOOL_ENDED}) in ", _DURATION),
    # Which worker, process or thread it was, and how far the run had got.
    _Noise(["gw", "goroutine", "hread-", "pool-"], r"\bgw|\bgoroutine |\b[Tt]hread-|\bpool-", r"\d+"),
    _Noise(["node:", "pid", "PID"], r"\(node:|\b(?:pid|PID)[ =:]+", r"\d+"),
    _Noise(["==ERROR", "==WARN", "==ABORT"], r"^\s*==", r"\d+(?===)"),
    _Noise(["panicked"], r"' \(", r"\d+(?=\) panicked)"),
    _Noise(["Killed", "Segm", "Aborted"], r": +", r"\d+(?= +(?:Killed|Segmentation fault|Aborted))"),
    _Noise(["%]"], r"\[", r" *\d+%(?=\])"),
    _Noise([") "], r"^\s*", r"\d+(?=\) )"),
    _Noise(
        ["localhost", "0.0.", "::", "port"],
        rf"{_LOCAL_HOST}(?::|', (?:port=)?)|(?:listening|started) on port ",
        _FREE_PORT,
    ),
    # Where an object was in memory.
    _Noise(["0x"], r"\bat 0x", r"[0-9a-fA-F]+(?=[>;,])"),
    _Noise(["0x"], r"\b0xc000| \+0x|\b(?:pc|sp|bp|fp)[ =]0x|^\s*#\d* ?0x", r"[0-9a-f]+"),
    _Noise(["0x"], r"#<[\w:]+:0x", r"[0-9a-f]+"),
    _Noise(["Mock"], r"Mock\b[^<>]{0,200} id='", r"\d+"),
    _Noise(["@"], r"\b[A-Z][\w$]*@", r"[0-9a-f]{5,8}\b(?!\.\w)"),
    # The random part of a temporary path, and the number that a service gives to a request.
    _Noise(["pytest-", "go-build"], r"\bpytest-|\bgo-build", r"\d+"),
    _Noise(["/var/folders"], r"/var/folders/", r"[\w/]+?(?=/T/)"),
    _Noise(["_temp"], r"[/\\]_temp[/\\]", r"[0-9a-f-]{36}"),
    _Noise(
        ["/tmp", "/T/", "Temp"],
        r"(?:/tmp|/T|[/\\]Temp)[/\\]+",
        rf"\.?tmp{_FILE_NAME}|{_RANDOM_NAME}(?=[/\\])",
    ),
    _Noise(
        ["equest", "race", "orrelation"],
        r"(?i:\b(?:request|trace|correlation)[ _-]?id)\W{1,4}",
        r"[\w:-]{8,}",
    ),
    # Where in a file it is, which any edit above it changes.
    _Noise(["."], _SOURCE_FILE, r":\[?\d[\d:,]*|\(\d+,\d+\)(?= ?:)"),
    _Noise(["line "], r"(?:\",|\.\w{1,4}:?|^\S+:)(?: on| at)? ?line ", r"\d+"),
    _Noise([" │", ":", " |"], r"^\s*(?:> *)?", r"\d+(?= +[|│])|\d+:\d+(?= )"),
    # How much else went well.
    _Noise(
        ["pass", "skipped", "file"],
        r"^\s*|[,;:|=.(] *|\bin ",
        rf"\d+(?= (?:passed|passing|skipped|{_FILES_WITHOUT_FAULT}))",
    ),
    _Noise(["hecked "], r"\b[Cc]hecked ", r"\d+"),
)


@lru_cache(maxsize=16_384)
def mask_noise(text: str) -> str:
    """Return the line with "#" in place of its noise, and with single spaces."""
    for hint, pattern in _patterns():
        if hint in text:
            text = pattern.sub(r"\1#", text)
    return " ".join(text.split())


def noise_free_key(text: str) -> int:
    """Return a checksum that is equal for lines that differ only in noise."""
    return crc32(mask_noise(text).encode(errors="replace"))


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    return [(hint, re.compile(f"({each.context})(?:{each.noise})")) for each in _NOISE for hint in each.hints]

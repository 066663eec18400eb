"""Reduces a failure's text to what stays the same from one job to the next, which groups jobs into causes.

Failures with one signature are alike. They may differ in their values, so that never excuses one.
"""

import re
from functools import lru_cache

from ciwatch.diagnose.noise import mask_noise
from ciwatch.model.text import clean

# Every start imports this module, so its expressions are left for `re` to compile when first used.

_MAX_LINES = 12
_MAX_LINE_LENGTH = 400

# What else differs between the jobs of a matrix, once the noise is masked: measurements, ids, paths, versions
# and each system's own wording. Applied in order, to lower-case text with forward slashes.
_PATH = r"(?<![\w./@+~#-])(?:[a-z]:)?[\w./@+~#-]*"
_DIFFERS_BETWEEN_JOBS = [
    (r"[‘’“”`\"]", "'"),
    (r"\b\d{4}[-/]\d\d[-/]\d\d(?:[t ]\d\d:\d\d[\d:.,]*z?)?|\b\d\d:\d\d:\d\d[\d.,]*", " "),
    (r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-f]{5,}|@[0-9a-f]{5,8}\b", "#"),
    (r"\b(?=[a-f]{0,64}\d)[0-9a-f]{7,64}\b|\b\d{5,}\b|\btmp[\w.-]{6,}", "#"),
    (r"[(\[]?\b\d+(?:[.,]\d+)? ?(?:[nµum]?s|sec(?:ond)?s?|m|min(?:ute)?s?|[kmg]i?b)\b[)\]]?", " "),
    (r"\[(?:win)?err(?:no|or) -?\d+\]|\(os error \d+\)|[(\[] ?(?:gw)?#%?[)\]]", " "),
    # Shells and linkers begin with their own name and position.
    (r"^\S+: (?:line )?[\d#]+: |^.*(?=undefined reference to)|^#\)? |(?<!\S)# (?=killed|seg|abort)", ""),
    (r"\b(?:line|port)[ =:]*[\d#]+|(?<=localhost):[\d#]+", " "),
    (r"\bthread '[^']*' +panicked at", "panicked"),
    (r"\bhttps?://([\w.-]+)\S*", r"\1"),
    # A place in a source file goes whole. Of any other path the last name stays: it may be what differs.
    (_PATH + r"\.[a-z]\w{0,9}(?:#\]?|\(\d[\d,]*\)):?", " "),
    (_PATH + "/", ""),
    (r"(?<![\d.])v?\d+\.\d+\.\d[\w.+-]*(?::\d+)?|(?<=python) ?\d[\d.]*|\.exe\b", ""),
    (r"^[ :>-]*(?:\d+\) |e {2,}|(?:fatal )?error:? )+", ""),
    # pytest names the exception only when the explanation has several lines.
    (r"^assertionerror: (?=assert )", ""),
]
_EXIT = (
    r"\b(?:exit(?:ed|ing)?|return(?:ed)?)(?: with)?(?: non-?zero)?(?: exit)? ?(?:code|status|value)"
    r"|\bexited (?:with |\()\d"
)
_COMPARISON = r"\S (?:[=!]==?|[<>]=?) \S"
_TOOL_GAVE_UP = (
    r"^\W*(?:g?make|mingw32-make)(?:\[\d+\])?: \*\*\* .*error \d+|^\W*ninja: build stopped|elifecycle"
    r"|^\W*the (?:process|command) .* failed|^\W*(?:error: )?command (?:failed|exited)"
    r"|^\W*(?:error\W+)?(?:too many retries|final attempt failed|lifecycle script \S+ failed)"
)
_OWNER = r"\S+\.[a-z]{1,4}(?:::| [>›] )(?=.)|(?:[a-z][\w.~/-]*?\.(?=Test[^.]*(?:/|$)))"
_WORD = r"[^\W\d_]{2,}"
# Text made only of these says that something failed, and not what.
_GENERIC_WORDS = frozenset(
    """
    a abort aborted aborting above action add all an and are assert assertion assertionerror at be
    because been below build builds by canceled cancelled check checks ci code command compilation
    complete completed deselected detail details did due during encountered ended err error errored
    errors example examples exception execution exit exited exiting fail failed failing failure failures
    false fatal file files finished following for found from generated had has have in info information
    is issue issues job jobs log logs more ms no non not occurred of on one operation or out output
    passed passing pending please previous problem problems process result results returned run running
    runs script see skipped some something status step steps succeed successful suite suites summary
    task tasks test testing tests the there this to total true unexpected unknown unsuccessful value
    warning warnings was went were what with workflow wrong xfailed xpassed zero
    """.split()  # noqa: SIM905
)
_GATE = (
    r"\bneeds\.[\w*-]+\.result|tojson\(needs\)|\balls-green\b"
    r"|\b(?:required|needed|dependent|dependency|upstream|previous|prerequisite|preceding|some|one or more"
    r"|at least one|not all)\b[\w ,-]{0,30}\b(?:jobs?|needs)\b.{0,60}"
    r"(?:fail|cancel|not succe|unsuccessful|not pass|succeeded|passed)"
    r"|^\W*(?:error\W+)?(?:job )?[\w.-]+ (?:→ \W*|job (?:result|status)\W+|result\W+)(?:failure|cancelled)\b"
    r"|^\W*(?:error\W+)?(?:job [\w.'\"-]+|[\w.'\"-]+ jobs?) (?:has |was )?"
    r"(?:failed|cancelled|did not succeed)\W*$"
    r"|\"result\": \"(?:failure|cancelled)\""
    r"|[\"' ](?:failure|cancelled)[\"']? +[!=]?= +[\"']?(?:success|failure)\b"
)
_GATE_DETAIL = r"\b(?:success|skipped|succeeded|job statuses|outputs|allowed to)\b|^(?:fi|then|else|done)$"


def signature_of(text: str) -> str | None:
    """Return the text without paths, times and ids, or None if it would fit any failure."""
    specific = [_normalised(line) for line in _lines(text) if not _is_generic_line(line)]
    return " | ".join(filter(None, specific)) or None


def is_generic(text: str) -> bool:
    """Return whether the text states only that something failed."""
    return all(_is_generic_line(line) for line in _lines(text))


# Each new board asks it of every failed job.
@lru_cache(maxsize=2048)
def is_gate_text(text: str) -> bool:
    """Return whether the text states only that a job which this one needs has failed."""
    lines = _lines(text)
    others = [line for line in lines if not re.search(_GATE, line)]
    return len(others) < len(lines) and all(
        _is_generic_line(line) or re.search(_GATE_DETAIL, line) or line.endswith("{") for line in others
    )


def stable_form(text: str) -> str:
    """Return the text as one line without paths, times and ids, even if it is generic."""
    return " ".join(_normalised(line) for line in _lines(text))


def stable_name(test: str) -> str:
    """Return a test's name without its duration or the directories of its file."""
    name = re.sub(r" \(?[\d.]+ ?m?s\)?$", "", " ".join(test[:_MAX_LINE_LENGTH].split()))
    return re.sub(r"(?<!\S)\S*[/\\](?=[\w.-]+\.[a-z])", "", name)


def short_name(name: str) -> str:
    """Return a test's name without its file or Go package, which the excerpt shows."""
    owner = re.match(_OWNER, name)
    return name[owner.end() :] if owner else name


def _lines(text: str) -> list[str]:
    lines = (mask_noise(clean(line[:_MAX_LINE_LENGTH])) for line in text.split("\n", _MAX_LINES)[:_MAX_LINES])
    return [line.lower().replace("\\\\", "/").replace("\\", "/") for line in lines if line]


def _normalised(line: str) -> str:
    for pattern, replacement in _DIFFERS_BETWEEN_JOBS:
        line = re.sub(pattern, replacement, line)
    return " ".join(line.split()).strip(" .:")


def _is_generic_line(line: str) -> bool:
    if re.search(_TOOL_GAVE_UP, line):
        return True
    words = [word for word in re.findall(_WORD, _normalised(line)) if word not in _GENERIC_WORDS]
    # An exit status often comes with the program's name, which adds no more than the step's does.
    if re.search(_EXIT, line):
        return len(words) <= 2
    return not words and not re.search(_COMPARISON, line)

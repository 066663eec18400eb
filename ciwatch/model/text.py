"""Makes untrusted text safe to show."""

import re
import unicodedata

# String sequences end at a line break even when unterminated, so that one cannot hide a whole message.
_ESCAPE_SEQUENCE = re.compile(
    r"\x1b\[[0-?]{0,64}[ -/]{0,4}[@-~]"
    r"|\x1b[\]PX^_][^\x07\x1b\x9c\n]*(?:\x07|\x9c|\x1b\\)?"
    r"|\x1b[ -/]{0,4}[0-~]"
)
# C0 and C1 controls, bidirectional overrides, Unicode line breaks, the BOM and lone surrogates.
_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]"
)
_RUNNER_COMMAND = re.compile(r"##(?=\[)|^[^\S\n]*:(?=:)", re.MULTILINE)

_MARKUP = [
    (re.compile(r"!\[[^\]\n]{0,200}\]\([^)\n]{0,500}\)|<!--[^>]{0,500}>|\*\*|^#{1,6} ", re.MULTILINE), ""),
    (
        re.compile(r"</?(?:a|b|br|details|div|h\d|i|img|li|p|su[bp]|summary|t[dhr]|table|ul)\b[^<>]{0,500}>"),
        "",
    ),
    (re.compile(r"\[([^\]\n]{0,200})\]\([^)\n]{0,500}\)"), r"\1"),
    (re.compile(r"\n{3,}"), "\n\n"),
]


def clean_block(text: str) -> str:
    """Return the text with no control character but the line feed."""
    if text.isascii() and text.isprintable():
        return text
    text = _ESCAPE_SEQUENCE.sub("", text.replace("\r\n", "\n"))
    return _CONTROL.sub("", text).expandtabs(4)


def clean(text: str) -> str:
    """Return the text as one line with no control characters."""
    return clean_block(text.replace("\t", " ")).replace("\n", " ")


def with_visible_controls(code: str) -> str:
    """Return source code with a stand-in for each control character, since a reviewer must see all of it."""
    return _CONTROL.sub("\ufffd", code.replace("\r\n", "\n").removesuffix("\r"))


def without_markup(text: str) -> str:
    """Return the plain words of Markdown that an app wrote for a web page."""
    for pattern, kept in _MARKUP:
        text = pattern.sub(kept, text)
    return text.strip()


def plural(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 job" or "1,200 jobs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def strip_variation_selectors(text: str) -> str:
    """Drop emoji variation selectors. Terminals disagree on their width, which would shift a row."""
    return text.replace("\ufe0f", "")


def shorten(text: str, limit: int) -> str:
    """Return at most `limit` characters, with an ellipsis where some were cut."""
    return text if len(text) <= limit else text[: max(limit - 1, 0)] + "…"


_ASCII_TWINS = str.maketrans(
    dict(zip("◷✓✗●○⊘–◆◇↺◐◎▲▸▾·•…×━»─│┃▌█░↑↓←→—‘’“”", "s+X*o/-#:r%O^>v.*~x=>-|||#.^v<>-''\"\"", strict=True))
)


def to_ascii(text: str) -> str:
    """Return ASCII of the same width on a terminal, so that columns stay in line.

    This can make quotes and join backticks, so text must be quoted after it and never before.
    """
    text = text if text.isascii() else text.translate(_ASCII_TWINS)
    return text if text.isascii() else "".join(map(_ascii_stand_in, text))


def shell_to_ascii(script: str) -> str:
    """Return shell code in ASCII, with no look-alikes, since those could be quotes or operators."""
    return script.encode("ascii", "replace").decode()


def without_runner_commands(text: str) -> str:
    """Break up what an Actions runner would obey in a step's output: `##[` anywhere, and a leading `::`."""
    return _RUNNER_COMMAND.sub(r"\g<0> ", text)


def _ascii_stand_in(character: str) -> str:
    from rich.cells import cell_len

    if "\u2500" <= character <= "\u257f":
        return "+"
    if "\u2580" <= character <= "\u259f":
        return " "
    letter = unicodedata.normalize("NFD", character)[0]
    # Letters only: one accent decomposes to a backtick, which would end a Markdown code span.
    is_plain = character.isascii() or (letter.isascii() and letter.isalpha())
    return letter if is_plain else "?" * cell_len(character)

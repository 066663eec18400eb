"""Remembers which lines a log has, whatever their numbers, to show what is new since a passing log.

It is rough, so as to be quick on a million lines. Blame never rests on it.
"""

import re
from array import array
from bisect import bisect_left
from zlib import crc32

from ciwatch.logs.file import LogFile
from ciwatch.logs.line import MAX_LINE_CHARACTERS, parse_line
from ciwatch.logs.scanning import yield_or_cancel
from ciwatch.model.values import Value

# Sorting one bucket is short enough not to hold up the screen's thread.
_BUCKETS = 256
# Masking works on a whole block at once, which is several times faster than parsing each line.
# The expressions see every digit as 0, so each starts with a literal that the engine can skip to.
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_STAMP = b"\n0000-00-00T00:00:00.0000000Z "
_COLOUR = re.compile(rb"\x1b\[[0;:]{0,64}[mK]")
_SPELLED_COLOUR = re.compile(rb"\^\[\[[0;]{0,64}[mK]")
_MARKER = re.compile(
    rb"\n(?:##\[(?:group|endgroup|error|warning|notice|debug|command|section)\]|\[command\])"
)
# What only `parse_line` reads rightly: another form of stamp, or an action's marker.
_ODD_STARTS = ("0000-00-00T", "##[start-action ", "##[end-action ")
_TEMPORARY = re.compile(rb"tmp(?:[\w.-]{6,}|/[\w.-]+)")
_DATE = re.compile(
    rb"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?:0+ )?(?:Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec)\b"
)
_NUMBER = re.compile(rb"0[0a-f.,:-]*+(?: ?(?:[mnu]?s|\xc2\xb5s|m|min|h|[kKMG]?i?B(?:/s)?)\b)?")
# Applied to the text reversed, for the letters that an id starts with.
_ID_START = re.compile(rb"0[a-f][a-f-]*")
# Such a line is not clipped even if it is all tabs.
_SHORT_LINE = MAX_LINE_CHARACTERS // 4
_IGNORED = b"0 \t"
_BLANK = crc32(b"")


class LineSet(Value, eq=False):
    """The set of a log's lines, as a four-byte key for each distinct one. Any thread may read it."""

    buckets: tuple[bytes, ...]

    def is_new(self, text: str) -> bool:
        """Return whether the log lacks this `Line.text`. One that is blank or all numbers is never new."""
        key = crc32(_masked(text.encode(errors="replace").translate(_ZEROS)))
        bucket = memoryview(self.buckets[key % _BUCKETS]).cast("I")
        index = bisect_left(bucket, key)
        return key != _BLANK and not (index < len(bucket) and bucket[index] == key)


def line_set_of(green: LogFile) -> LineSet:
    """Return the set of a passing log's lines.

    This is slow, so run it in a thread; closing the log ends it.
    """
    buckets = [array("I") for _ in range(_BUCKETS)]
    for _, block in green.blocks():
        for key in set(map(crc32, _masked(_texts(block)).split(b"\n"))):
            buckets[key % _BUCKETS].append(key)
    for index, bucket in enumerate(buckets):
        buckets[index] = array("I", sorted(set(bucket)))
        yield_or_cancel()
    return LineSet(tuple(map(bytes, buckets)))


def _texts(block: bytes) -> bytes:
    """Return the text of each distinct line as `parse_line` would, but for spaces and with every digit 0."""
    block = (b"\n" + block.translate(_ZEROS)).replace(_STAMP, b"\n")
    block = _COLOUR.sub(b"", _SPELLED_COLOUR.sub(b"", _MARKER.sub(b"\n", block)))
    texts = []
    for text in set(block.decode(errors="replace").split("\n")):
        is_plain = len(text) <= _SHORT_LINE and text.replace("\t", "").isprintable()
        needs_parsing = not is_plain or "^[" in text or text.startswith(_ODD_STARTS)
        texts.append(parse_line(text, colours=False).text if needs_parsing else text)
    return "\n".join(texts).encode()


def _masked(text: bytes) -> bytes:
    text = _TEMPORARY.sub(b"tmp", text)
    if b"0:00:00 " in text:
        text = _DATE.sub(b"", text)
    return _ID_START.sub(b"", _NUMBER.sub(b"0", text)[::-1]).translate(None, _IGNORED)

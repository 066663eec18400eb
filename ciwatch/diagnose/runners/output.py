"""Reads what one program printed in one step, on demand and without the prefixes of whatever ran it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from ciwatch.diagnose.keywords import blocks_with
from ciwatch.diagnose.runners.triggers import compiled
from ciwatch.logs.file import LogFile

# No runner sees more of a line than this, which bounds the cost of every expression.
MAX_ROW_CHARACTERS = 1000
MAX_HITS = 50_000
# The key of `12) `. An expression that starts with a literal is searched for ten times as fast.
NUMBERED = rb"\)(?<=\d\))"
# BuildKit numbers its lines by stage and time, and repeats the last ones with the time alone.
_BUILDKIT = re.compile(r"(#\d+ )?(\d{1,5}\.\d{1,3})(?: |$)")
# A label separates programs whose lines are mixed. It counts only when the lines around it have it too.
_LABEL = re.compile(
    r"(?:[A-Za-z][\w.-]{0,80} {1,40}\|"  # Compose
    r"|(?:➤ YN0000: )?\[(?!gw\d|(?:info|error|warn|junit|junitlauncher|exec|java)\])"
    r"[a-z\d@][\w@:/. -]{0,60}\]:?"  # concurrently, Yarn
    r"|(?!(?:error|warning|note|help|panic|hint):)[a-z@.][\w@/.#-]{0,80}"
    r"(?<!Error)(?<!Exception)(?<!Failure)(?<!Warning)"
    r"(?:(?::[a-z][\w.-]{0,40}){1,4}| [a-z][\w:-]{0,40})?:"  # lerna, nx; turbo; pnpm
    r"|\d{1,3}>)(?: |$)"  # MSBuild
)
# A tag is put on the lines of one program, and differs from line to line.
_TAG = re.compile(
    r"(?:\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?\]?(?: |$))?"
    r"(?:\[(?:QUIET|LIFECYCLE|DEBUG|ERROR)\] \[(?:system\.(?:out|err)|TestEventLogger)\](?: |$))?"  # Gradle
    r"(?: {0,12}\[(?:INFO|ERROR|WARNING|WARN|info|error|warn|junit|junitlauncher|exec|java)\](?: |$)){0,2}"
)
_NEIGHBOURS = 12
_LABEL_TRIES = 4


class OutputLine(NamedTuple):
    """A line without its prefixes. `source` is the label that was removed, and `clock` BuildKit's time."""

    number: int
    text: str
    source: str = ""
    clock: str = ""


class Invocation(NamedTuple):
    """One run of a program: its candidate rows, its summary if it got that far, and its range of lines."""

    rows: list[OutputLine]
    end: OutputLine | None
    start: int
    stop: int


class OutputLines:
    """A log's lines, which `at(number)` parses into `OutputLine`s and caches."""

    def __init__(self, log: LogFile) -> None:
        self._log = log
        self._labels: set[str] = set()
        self._label_tries: Counter[str] = Counter()
        self.at = lru_cache(maxsize=4096)(self._read)

    def numbers_matching(
        self, patterns: Iterable[re.Pattern[bytes]], start: int, stop: int, keywords: Sequence[bytes] = ()
    ) -> Iterator[int]:
        """Yield the numbers of the lines in which a pattern is found, without parsing any line.

        It is quicker when given `keywords`, of which every match must hold one.
        """
        blocks = blocks_with(self._log, keywords, start, stop) if keywords else self._log.blocks(start, stop)
        for number, block in blocks:
            position = 0
            for hit in sorted(found.start() for pattern in patterns for found in pattern.finditer(block)):
                if hit >= position:
                    number += block.count(b"\n", position, hit)
                    position = block.find(b"\n", hit) + 1 or len(block)
                    if start <= number < stop:
                        yield number
                    number += 1

    def _read(self, number: int) -> OutputLine:
        line = self._log.line(number, colours=False)
        text, source, clock = line.text[:MAX_ROW_CHARACTERS].rstrip(), "", ""
        if (stage := _BUILDKIT.match(text)) and (stage[1] or self._is_repeated_stage(number)):
            text, source, clock = text[stage.end() :], stage[1] or "# ", stage[2]
        for _ in range(2):
            label = _LABEL.match(text)
            if not label or not self._is_label(label[0].rstrip(), number):
                break
            text, source = text[label.end() :], source + label[0].rstrip()
        tag = _TAG.match(text)
        return OutputLine(number, text[tag.end() :] if tag else text, source, clock)

    def _is_repeated_stage(self, number: int) -> bool:
        return any(_BUILDKIT.match(text) for text in self._around(number, 1))

    def _is_label(self, label: str, number: int) -> bool:
        if label not in self._labels and self._label_tries[label] < _LABEL_TRIES:
            self._label_tries[label] += 1
            others = (_BUILDKIT.sub("", text[:200], 1) for text in self._around(number, _NEIGHBOURS))
            if sum(text.startswith(label) or f" {label} " in text for text in others) >= 3:
                self._labels.add(label)
        return label in self._labels

    def _around(self, number: int, reach: int) -> Iterator[str]:
        for other in range(max(number - reach, 0), min(number + reach + 1, len(self._log))):
            if other != number:
                yield self._log.line(other, colours=False).text


class Output:
    """One program's output in one step.

    `candidates` are the rows that match some runner's trigger. The rest are read only when asked for.
    `source` is the label of its lines.
    """

    def __init__(self, rows: OutputLines, candidates: list[OutputLine], start: int, stop: int) -> None:
        self._rows = rows
        self.source = candidates[0].source
        self.candidates, self.start, self.stop = candidates, start, stop

    def matches(self, pattern: re.Pattern[str]) -> Iterator[tuple[OutputLine, re.Match[str]]]:
        """Yield each candidate row that matches `pattern`, with the match."""
        return ((row, found) for row in self.candidates if (found := pattern.match(row.text)))

    def invocations(self, end: re.Pattern[str]) -> Iterator[Invocation]:
        """Split the output into runs of the program, each closed by a summary that matches `end`."""
        rows: list[OutputLine] = []
        start = self.start
        for row in self.candidates:
            if end.match(row.text):
                yield Invocation(rows, row, start, row.number)
                rows, start = [], row.number
            else:
                rows.append(row)
        if rows:
            yield Invocation(rows, None, start, self.stop)

    def after(
        self, row: OutputLine, limit: int = 200, until: re.Pattern[str] | None = None
    ) -> Iterator[OutputLine]:
        """Yield the non-blank rows that follow `row`, up to one that matches `until`."""
        return self._own(range(row.number + 1, min(row.number + 1 + limit, self.stop)), until)

    def before(
        self, row: OutputLine, limit: int = 200, until: re.Pattern[str] | None = None
    ) -> Iterator[OutputLine]:
        """Yield the non-blank rows above `row`, the nearest first, up to one that matches `until`."""
        return self._own(range(row.number - 1, max(row.number - limit, self.start) - 1, -1), until)

    def search(self, key: bytes, start: int | None = None, stop: int | None = None) -> Iterator[OutputLine]:
        """Yield the rows that hold the expression `key`. It sees raw bytes, so it must not cross a colour."""
        start, stop = max(start or 0, self.start), self.stop if stop is None else min(stop, self.stop)
        numbers = self._rows.numbers_matching([compiled(key)], start, stop)
        return self._own(islice(numbers, MAX_HITS), None)

    def search_matches(
        self, key: bytes, pattern: re.Pattern[str], start: int | None = None, stop: int | None = None
    ) -> Iterator[tuple[OutputLine, re.Match[str]]]:
        """Yield the rows that hold `key` and also match `pattern`, with the match."""
        return ((row, found) for row in self.search(key, start, stop) if (found := pattern.match(row.text)))

    def _own(self, numbers: Iterable[int], until: re.Pattern[str] | None) -> Iterator[OutputLine]:
        for row in map(self._rows.at, numbers):
            if not row.text or (self.source and row.source != self.source):
                continue
            if until and until.match(row.text):
                return
            yield row

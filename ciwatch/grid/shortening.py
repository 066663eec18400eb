"""Shortens names to a width. What they share goes first, and whole values give way to "…"."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, lru_cache, reduce
from operator import and_
from os.path import commonprefix

from ciwatch.grid.labels import cut, start_of, width_of

_GAP = "…"
_MAX_PIECES = 32
# A value is a word, or what stands between a bracket and a comma, as in "test (Windows Server, 3/5)".
_VALUE = re.compile(r"(?<=\()[^(),]+(?=[,)])|(?<=, )[^(),]+(?=,|\)|$)|[^\s(),]*[^\s(),/·•-][^\s(),]*")
# A part is what stands between hyphens. A version stays with its word, as in "macos-14" and "x86_64".
_PART = re.compile(r"[^-_]+(?:[-_]\d[^-_]*)*")
_SMALLEST_PART = re.compile(r"(?:x86_64|[^-_/])+")
_PARTS_OF_A_COMPOUND = 3
_GAPS_IN_A_ROW = re.compile(rf"{_GAP}(?:[ ,/·•_-]+{_GAP})+")

# Where a piece of a name starts and ends.
_Span = tuple[int, int]


def _values(name: str) -> list[_Span]:
    return [found.span() for found in _VALUE.finditer(name)][:_MAX_PIECES]


def _parts_of_compounds(name: str) -> list[_Span]:
    """Return the values, with those split up that join several, as "linux-bionic-py3.8-clang9" does."""
    spans = []
    for start, end in _values(name):
        parts = [found.span() for found in _PART.finditer(name, start, end)]
        spans += parts if len(parts) >= _PARTS_OF_A_COMPOUND else [(start, end)]
    return spans[:_MAX_PIECES]


def _smallest_parts(name: str) -> list[_Span]:
    parts = (found.span() for span in _values(name) for found in _SMALLEST_PART.finditer(name, *span))
    return list(parts)[:_MAX_PIECES]


class _Pieces:
    """Names that are split into pieces, with the names that have each piece as the bits of a number."""

    def __init__(self, spans: dict[str, list[_Span]]) -> None:
        self._spans = spans
        self._bits = {name: 1 << at for at, name in enumerate(spans)}
        self._holders: defaultdict[tuple[str, int], int] = defaultdict(int)
        for name, bit in self._bits.items():
            for key in self._keys(name):
                self._holders[key] |= bit

    def _keys(self, name: str) -> list[tuple[str, int]]:
        """Return each piece with the number of its occurrence, since shard 5 of 5 has two fives."""
        seen: Counter[str] = Counter()
        keys = []
        for start, end in self._spans[name]:
            seen[name[start:end]] += 1
            keys.append((name[start:end], seen[name[start:end]]))
        return keys

    def shortened(
        self, name: str, width: int, rivals: Iterable[str] | None, *, only_shared: bool = False
    ) -> str:
        """Drop pieces until the name fits, but none that tells it from a rival. None means every name."""
        spans, holders = self._spans[name], [self._holders[key] for key in self._keys(name)]
        rival_bits = -1 if rivals is None else sum(self._bits[each] for each in set(rivals))
        kept, dropped = set(range(len(spans))), []

        def mistaken_for(pieces: Iterable[int], among: int = rival_bits) -> int:
            return reduce(and_, (holders[at] for at in pieces), among)

        def turn(at: int) -> tuple[bool, int, int]:
            # Shared pieces go from the start, then its own from the end, and last what alone tells it apart.
            is_only_difference = mistaken_for(kept - {at}, -1) != mistaken_for(kept, -1)
            sharing = holders[at].bit_count()
            return is_only_difference, -sharing, at if sharing > 1 else -at

        for at in sorted(kept, key=turn):
            if width_of(_with_gaps(name, spans, kept)) <= width:
                break
            may_go = len(kept) > 1 and not (only_shared and holders[at].bit_count() == 1)
            if may_go and mistaken_for(kept - {at}) == mistaken_for(kept):
                kept.remove(at)
                dropped.append(at)
        # A long piece that went last may have left room for a short one.
        for at in reversed(dropped):
            kept |= {at} if width_of(_with_gaps(name, spans, kept | {at})) <= width else set()
        return _with_gaps(name, spans, kept)


def _with_gaps(name: str, spans: Sequence[_Span], kept: Collection[int]) -> str:
    """Return the name with its punctuation, and with one "…" for each stretch of dropped pieces."""
    for at in reversed(range(len(spans))):
        if at not in kept:
            name = name[: spans[at][0]] + _GAP + name[spans[at][1] :]
    name = _GAPS_IN_A_ROW.sub(_GAP, name).replace(f"{_GAP} (", f"{_GAP}(")
    return _GAPS_IN_A_ROW.sub(_GAP, name.replace(f"{_GAP}({_GAP})", _GAP))


class Shortener:
    """Shortens any one of a set of names, in the light of the others."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)
        self.cut = lru_cache(maxsize=256)(self._cut)

    @cached_property
    def _values(self) -> _Pieces:
        return _Pieces({name: _values(name) for name in self._names})

    @cached_property
    def _parts_of_compounds(self) -> _Pieces:
        return _Pieces({name: _parts_of_compounds(name) for name in self._names})

    @cached_property
    def _smallest_parts(self) -> _Pieces:
        return _Pieces({name: _smallest_parts(name) for name in self._names})

    def _cut(self, name: str, width: int, rivals: tuple[str, ...] | None = None) -> str:
        """Return the name within the width, and if possible unlike all others, or else unlike its rivals.

        A value is cut only where it does not fit by itself, or `rivals` is None and nothing else will do.
        """
        return next((text for text in self._tries(name, width, rivals) if width_of(text) <= width), "")

    def _tries(self, name: str, width: int, rivals: Collection[str] | None) -> Iterable[str]:
        yield name
        for told_from in (None,) if rivals is None else (None, rivals, ()):
            yield self._values.shortened(name, width, told_from)
            yield self._parts_of_compounds.shortened(name, width, told_from)
        yield cut(self._smallest_parts.shortened(name, width, rivals, only_shared=True), width)


@lru_cache(maxsize=64)
def shortener_of(names: tuple[str, ...]) -> Shortener:
    """Return the shortener of these names, which keeps what it has worked out for the next paint."""
    return Shortener(names)


def cut_distinct(texts: Sequence[str], width: int) -> list[str]:
    """Cut the texts to the width and keep them distinct."""
    shortener = Shortener(texts)
    cuts = {text: shortener.cut(text, width) for text in texts}
    for group in _clashes(cuts):
        cuts.update(zip(group, _cut_to_difference(group, width), strict=True))
    # Numbered as one group, or two groups could end up with the same numbers.
    for number, text in enumerate([text for group in _clashes(cuts) for text in group], 1):
        tag = f"…{number}"
        cuts[text] = start_of(text, width - len(tag)) + tag[-width:]
    return [cuts[text] for text in texts]


def _clashes(cuts: dict[str, str]) -> list[list[str]]:
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for text, short in cuts.items():
        alike[short].append(text)
    return [group for group in alike.values() if len(group) > 1]


def _cut_to_difference(texts: list[str], width: int) -> list[str]:
    """Cut the shared start of the texts, so that their first difference shows."""
    shared = len(commonprefix(texts))  # noqa: RUF071 (characters are meant, not path components)
    head = start_of(texts[0], min(shared, (width - 1) // 3))
    return [text if width_of(text) <= width else cut(f"{head}…{text[shared:]}", width) for text in texts]

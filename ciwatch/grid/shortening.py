"""Shortens names to a width. What they share goes first, and whole values give way to "…"."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from functools import cached_property, lru_cache, reduce
from operator import and_
from os.path import commonprefix

from ciwatch.grid.labels import cut, start_of, width_of

_GAP = "…"
_MAX_PIECES = 32
_EVERY_NAME = -1
# A value is a word, or what stands between a bracket and a comma, as in "test (Windows Server, 3/5)".
_VALUE = re.compile(r"(?<=\()[^(),]+(?=[,)])|(?<=, )[^(),]+(?=,|\)|$)|[^\s(),]+")
# A part stands between hyphens or spaces. A version stays with its word, as in "macos-14" and "Node 20".
_PART = re.compile(r"[^-_ ]+(?:[-_ ]\d[^-_ ]*)*")
_SMALLEST_PART = re.compile(r"(?:x86_64|[^-_/])+")
_PARTS_OF_A_COMPOUND = 3
_GAPS_IN_A_ROW = re.compile(rf"{_GAP}(?:[ ,/·•_-]+{_GAP})+")

# Where a piece of a name starts and ends.
_Span = tuple[int, int]


def _values(name: str) -> list[_Span]:
    return [found.span() for found in _VALUE.finditer(name) if found[0].strip("/·•-")][:_MAX_PIECES]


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


class _Keeps(Enum):
    """What a name keeps, however long that leaves it."""

    ALL_ITS_OWN = auto()
    ITS_DIFFERENCES = auto()
    ONE_PIECE = auto()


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

    def shortened(self, name: str, width: int, rivals: Iterable[str] | None, keeps: _Keeps) -> str:
        """Drop pieces until the name fits, or only those are left that it `keeps`. None means every name."""
        spans, holders = self._spans[name], [self._holders[key] for key in self._keys(name)]
        rival_bits = _EVERY_NAME if rivals is None else sum(self._bits[each] for each in set(rivals))
        kept, dropped = set(range(len(spans))), []

        def is_needed(at: int, among: int) -> bool:
            """Return whether the name could be taken for another of these without this piece."""
            with_the_rest = reduce(and_, (holders[each] for each in kept - {at}), among)
            return with_the_rest != with_the_rest & holders[at]

        def worth(at: int) -> tuple[bool, bool, int, int]:
            # Shared pieces go from the start of the name, and then its own from the end.
            sharing = holders[at].bit_count()
            return is_needed(at, rival_bits), is_needed(at, _EVERY_NAME), -sharing, at if sharing > 1 else -at

        untried = sorted(kept, key=worth)
        while untried and len(kept) > 1 and width_of(_with_gaps(name, spans, kept)) > width:
            # What must go even if it is needed is chosen anew, since each loss makes other pieces needed.
            at = min(untried, key=worth) if keeps is _Keeps.ONE_PIECE else untried[0]
            untried.remove(at)
            is_own = keeps is _Keeps.ALL_ITS_OWN and holders[at].bit_count() == 1
            if not is_own and (keeps is _Keeps.ONE_PIECE or not is_needed(at, rival_bits)):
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
        return next((text for text in self._ever_shorter(name, width, rivals) if width_of(text) <= width), "")

    def cut_among(self, name: str, rivals: tuple[str, ...], width: int, most: int) -> str:
        """Return the name within the width, or within `most` if it would else look like a rival."""
        text = self.cut(name, width, rivals)
        is_alike = any(self.cut(other, width, rivals) == text for other in rivals if other != name)
        return self.cut(name, most, rivals) if is_alike else text

    def _ever_shorter(self, name: str, width: int, rivals: Collection[str] | None) -> Iterable[str]:
        yield name
        for told_from in (None,) if rivals is None else (None, rivals):
            yield self._values.shortened(name, width, told_from, _Keeps.ITS_DIFFERENCES)
            yield self._parts_of_compounds.shortened(name, width, told_from, _Keeps.ITS_DIFFERENCES)
        if rivals is not None:
            for keeps in (_Keeps.ITS_DIFFERENCES, _Keeps.ONE_PIECE):
                for pieces in (self._values, self._parts_of_compounds):
                    text = pieces.shortened(name, width, rivals, keeps)
                    yield text
                    # What is left may fit without the punctuation of the pieces that went.
                    inner = text.strip(f"{_GAP} (),/-_")
                    yield f"{_GAP} {inner}" if inner.count("(") == inner.count(")") else text
        yield cut(self._smallest_parts.shortened(name, width, rivals, _Keeps.ALL_ITS_OWN), width)


@lru_cache(maxsize=64)
def shortener_of(names: tuple[str, ...]) -> Shortener:
    """Return the shortener of these names, which keeps what it has worked out for the next paint."""
    return Shortener(names)


@lru_cache(maxsize=64)
def distinct_names(names: tuple[str, ...], width: int) -> dict[str, str]:
    """Return each name's short form, for a list that is painted again and again."""
    return dict(zip(names, cut_distinct(names, width), strict=True))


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

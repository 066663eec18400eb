"""Short job names for a narrow column."""

from functools import lru_cache

from ciwatch.insight.matrix import infer

_SHORT_ENOUGH = 28


@lru_cache(maxsize=64)
def short_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """A long name in a grid is cut down to its first constant word and the values that tell it apart."""
    short = list(names)
    for family in infer(names).families:
        if any(len(names[member.index]) > _SHORT_ENOUGH for member in family.members):
            for member in family.members:
                short[member.index] = " ".join(
                    filter(None, (family.title.partition(" · ")[0], *member.values))
                )
    return tuple(short)

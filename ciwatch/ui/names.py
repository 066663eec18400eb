"""Short job names for a narrow column."""

from functools import lru_cache

from ciwatch.insight.matrix import infer

_SHORT_ENOUGH = 28


@lru_cache(maxsize=64)
def short_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """A long name in a grid is cut down to what tells it apart."""
    short = list(names)
    families = infer(names).families
    for family in families:
        if any(len(names[member.index]) > _SHORT_ENOUGH for member in family.members):
            title = family.title.partition(" · ")[0] if len(families) > 1 else ""
            for member in family.members:
                short[member.index] = " ".join(filter(None, (title, *member.values)))
    return tuple(short)

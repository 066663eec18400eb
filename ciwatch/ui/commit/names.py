"""Short job names for a narrow column."""

from ciwatch.checks.groups import JobGroup

_SHORT_ENOUGH = 28


def short_names(group: JobGroup) -> tuple[str, ...]:
    """Return the names of the group's jobs, with long ones in a matrix cut down to what tells them apart."""
    names, families = group.names, group.families
    short = list(names)
    for family in families:
        if any(len(names[member.index]) > _SHORT_ENOUGH for member in family.members):
            title = family.title.partition(" · ")[0] if len(families) > 1 else ""
            for member in family.members:
                short[member.index] = " ".join(filter(None, (title, *member.values)))
    return tuple(short)

"""The matrices among the jobs of one run."""

from collections.abc import Container

from ciwatch.model.values import Value


class Axis(Value):
    """One thing that varies. Its values are in the file's order or the natural one. One may be empty."""

    name: str | None
    values: tuple[str, ...]


class Member(Value):
    """A job, by its position among the names, with its value on each axis."""

    index: int
    values: tuple[str, ...]


class Family(Value):
    """Jobs that belong in one grid. No two members have the same values; the title may be empty."""

    title: str
    axes: tuple[Axis, ...]
    members: tuple[Member, ...]

    def among(self, jobs: Container[int]) -> "Family":
        """Return the family with only these jobs, and only the values that they have."""
        members = tuple(member for member in self.members if member.index in jobs)
        if len(members) == len(self.members):
            return self
        present = [{member.values[at] for member in members} for at in range(len(self.axes))]
        axes = (
            Axis(axis.name, tuple(value for value in axis.values if value in kept))
            for axis, kept in zip(self.axes, present, strict=True)
        )
        return Family(self.title, tuple(axes), members)


class Inference(Value):
    """The families guessed among a run's jobs, and the indices of the jobs that are in none."""

    families: tuple[Family, ...]
    singles: tuple[int, ...]

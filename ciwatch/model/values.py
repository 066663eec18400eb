"""The base of frozen values. A dataclass takes 1 ms to define, and a start needs over 100."""

from typing import TYPE_CHECKING, dataclass_transform

from msgspec import Struct, field

if TYPE_CHECKING:
    # mypy checks the names and types of the changes for this one alone.
    from dataclasses import replace
else:
    from msgspec.structs import replace

__all__ = ["Value", "field", "replace"]


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Value(Struct, frozen=True):
    """One with a `cached_property` needs `dict=True`."""

"""Reads a JSON object whose every field may be absent, null or of the wrong type."""

import json
import sys
from datetime import UTC, datetime
from typing import Any

from ciwatch.model.text import clean, clean_block, shorten

_LONGEST_LINE = 1000
_LONGEST_BLOCK = 8000


class Fields:
    """A JSON object from GitHub. A field that is missing or of the wrong type reads as empty."""

    __slots__ = ("_data",)

    def __init__(self, data: Any) -> None:
        self._data: dict[str, Any] = data if isinstance(data, dict) else {}

    @classmethod
    def decode(cls, body: bytes) -> "Fields":
        return cls(json.loads(body))

    def __bool__(self) -> bool:
        return bool(self._data)

    def raw(self, name: str) -> Any:
        return self._data.get(name)

    def text(self, name: str) -> str:
        value = self._data.get(name)
        return shorten(clean(value), _LONGEST_LINE) if isinstance(value, str) else ""

    def word(self, name: str) -> str:
        """Return a text field that thousands of jobs repeat, interned to save memory."""
        return sys.intern(self.text(name))

    def block(self, name: str) -> str:
        value = self._data.get(name)
        return shorten(clean_block(value).strip(), _LONGEST_BLOCK) if isinstance(value, str) else ""

    def link(self, name: str) -> str:
        url = self.text(name)
        return url if url.lower().startswith(("https://", "http://")) else ""

    def number(self, name: str) -> int | None:
        value = self._data.get(name)
        return value if type(value) is int else None

    def identity(self, name: str = "id") -> int:
        """Return the number that identifies the object, or raise ValueError if it has none."""
        value = self.number(name)
        if value is None:
            raise ValueError(f"no {name}")
        return value

    def flag(self, name: str) -> bool:
        return self._data.get(name) is True

    def time(self, name: str) -> float | None:
        try:
            moment = datetime.fromisoformat(self._data[name])
            seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except (KeyError, TypeError, ValueError, OverflowError):
            return None
        # Some apps send year 1 for "never".
        return seconds if seconds > 0 else None

    def child(self, name: str) -> "Fields":
        return Fields(self._data.get(name))

    def children(self, name: str) -> list["Fields"]:
        value = self._data.get(name)
        return [Fields(item) for item in value if isinstance(item, dict)] if isinstance(value, list) else []

    def words(self, name: str) -> tuple[str, ...]:
        value = self._data.get(name)
        items = value if isinstance(value, list) else []
        return tuple(sys.intern(clean(item)) for item in items if isinstance(item, str))

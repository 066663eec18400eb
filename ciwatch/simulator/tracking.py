"""Notices edits to a scene, so that answers can be cached while tests go on changing it."""

from collections.abc import Callable
from typing import Any


class Edits:
    """The number of edits to all scenes. An edit to another scene costs only a cache miss."""

    count = 0


def _counting(*methods: str) -> Callable[[type], type]:
    def counted(method: Callable[..., Any]) -> Callable[..., Any]:
        def edit(*args: Any, **kwargs: Any) -> Any:
            result = method(*args, **kwargs)
            Edits.count += 1
            return result

        return edit

    def decorate(container: type) -> type:
        for name in ("__setitem__", "__delitem__", "pop", "clear", *methods):
            setattr(container, name, counted(getattr(container, name)))
        return container

    return decorate


@_counting("append", "extend", "insert", "remove", "sort", "reverse")
class _List(list[Any]):
    __slots__ = ()


@_counting("update", "setdefault", "popitem")
class _Dict(dict[Any, Any]):
    __slots__ = ()


class Tracked:
    """A base class that counts assignments, and edits to the lists and dicts in its attributes."""

    def __setattr__(self, name: str, value: Any) -> None:
        kind = type(value)
        if kind is list:
            value = _List(value)
        elif kind is dict:
            value = _Dict(value)
        object.__setattr__(self, name, value)
        Edits.count += 1

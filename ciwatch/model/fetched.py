"""The answers that the slower look-ups add to a snapshot."""

from collections.abc import Callable, Hashable, Mapping
from functools import wraps
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

from ciwatch.model.errors import CiwatchError, TransientError
from ciwatch.model.values import Value

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
R = TypeVar("R")


class Topic(Value, Generic[K, V], eq=False):
    """A kind of answer: a `V` for each `K`."""

    name: str


class Lookup(Value, Generic[V], eq=False, weakref=True):
    """Loading, ready with a value, or unavailable with an error. Each change makes a new one."""

    value: V | None = None
    error: CiwatchError | None = None
    loading: bool = False

    @property
    def reason(self) -> str:
        return str(self.error or "")

    @property
    def retrying(self) -> bool:
        """The reason may pass, and it will be asked for again."""
        return isinstance(self.error, TransientError)


Tables = Mapping[Topic[Any, Any], Mapping[Any, Lookup[Any]]]


class FetchResults:
    """It never changes."""

    def __init__(self, tables: Tables | None = None) -> None:
        self._tables = tables or {}

    def table(self, topic: Topic[K, V]) -> Mapping[K, Lookup[V]]:
        return self._tables.get(topic, {})

    def get(self, topic: Topic[K, V], key: K) -> Lookup[V] | None:
        """None if it has not been asked for."""
        return self.table(topic).get(key)

    def found(self, topic: Topic[K, V], key: K) -> V | None:
        lookup = self.get(topic, key)
        return lookup.value if lookup else None


class NotedDetails(FetchResults):
    """Notes each answer that is read, so that a result can be kept for as long as those stand."""

    def __init__(self, fetched: FetchResults) -> None:
        super().__init__(fetched._tables)
        self._read: dict[tuple[Topic[Any, Any], Hashable], Lookup[Any] | None] = {}

    def get(self, topic: Topic[K, V], key: K) -> Lookup[V] | None:
        lookup = self._read[topic, key] = super().get(topic, key)
        return lookup

    @property
    def slots(self) -> list[tuple[Topic[Any, Any], Hashable]]:
        """Each topic and key that was read, in that order, answered or not."""
        return list(self._read)

    def still_hold_in(self, fetched: FetchResults) -> bool:
        return all(fetched.get(*slot) is lookup for slot, lookup in self._read.items())


def once_per_answer(work: Callable[[V], R]) -> Callable[[Lookup[V] | None], R | None]:
    """Keeps what `work` makes of a value for as long as its look-up is kept."""
    results: WeakKeyDictionary[Lookup[V], R] = WeakKeyDictionary()

    @wraps(work)
    def recall(lookup: Lookup[V] | None) -> R | None:
        if lookup is None or lookup.value is None:
            return None
        if lookup not in results:
            results[lookup] = work(lookup.value)
        return results[lookup]

    return recall

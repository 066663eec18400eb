"""What every look-up has: a key, a way to fetch its answer, a budget and a lifetime."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from enum import Enum, auto
from pathlib import Path
from typing import Any, ClassVar, Generic

from ciwatch.fetch.log_store import LogStore
from ciwatch.github.api import Api
from ciwatch.model.fetched import FetchResults, K, Lookup, Topic, V
from ciwatch.model.values import Value, field
from ciwatch.target.git import Checkout


class Lifetime(Enum):
    """How long an answer is kept."""

    WHILE_WANTED = auto()
    COMMIT = auto()
    WATCH = auto()


class FetchContext(Value):
    """What a fetch may use."""

    api: Api
    checkout: Checkout
    logs: LogStore
    temporary_folder: Callable[[], Path]
    # By artifact id, the bytes that have come so far.
    received: dict[int, int] = field(default_factory=dict)


class Query(Value, Generic[K, V]):
    topic: ClassVar[Topic[K, V]]
    lifetime: ClassVar[Lifetime] = Lifetime.COMMIT
    # How many of its kind are fetched for one commit without being asked for.
    budget: ClassVar[int] = 50

    @property
    @abstractmethod
    def key(self) -> K: ...

    @property
    def version(self) -> Hashable:
        """It is fetched again when this changes to another value than None."""
        return None

    @abstractmethod
    async def fetch(self, context: FetchContext) -> V: ...

    async def fetch_in_stages(self, context: FetchContext, show_early: Callable[[V], None]) -> V:
        """For one that has part of its answer long before the whole."""
        return await self.fetch(context)

    def is_free(self, context: FetchContext) -> bool:
        """Return whether it is fetched whatever is left of the budget and of REST's quota."""
        return False

    def is_gone(self, value: V) -> bool:
        """Whether an answer has become useless by itself, as a temporary file can."""
        return False

    def discard(self, value: V) -> None:
        """Frees what an answer holds, once its lifetime is over."""

    def answer_in(self, fetched: FetchResults) -> Lookup[V]:
        return fetched.get(self.topic, self.key) or Lookup(loading=True)


AnyQuery = Query[Any, Any]

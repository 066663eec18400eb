"""What a fetch function is given, and how the fetcher is told of that function."""

from collections.abc import Awaitable, Callable, Hashable
from typing import Any, Protocol

from ciwatch.fetch.downloads import Downloads
from ciwatch.github.api import Api
from ciwatch.history.store import HistoryStore, HistoryStores
from ciwatch.model.fetched import Request, V
from ciwatch.model.values import Value
from ciwatch.target.git import Checkout
from ciwatch.triage.board import Board


class Fetch(Protocol):
    """A function that returns a request's value, or raises its error."""

    def __call__(self, request: Request[V], /) -> Awaitable[V]: ...


class FetchContext(Value):
    """What one fetch may use."""

    api: Api
    checkout: Checkout
    downloads: Downloads
    stores: HistoryStores
    # The board as it was when the fetch started.
    board: Board
    # Fetches another request, with this one's priority. Only for a handler that `is_composite`.
    fetch: Fetch
    # Shows a partial value while the rest is on its way.
    publish: Callable[[Any], None]

    @property
    def history(self) -> HistoryStore:
        """The store of the repository's past runs."""
        return self.stores.of(self.api)


class Handler(Value):
    """How one class of request is fetched, and for how long its result holds."""

    fetch: Callable[[FetchContext, Any], Awaitable[Any]]
    # How many are prefetched for one commit. With None there is no limit, not even a low quota.
    budget: int | None = 50
    # The request is fetched again when this returns a new value other than None.
    version: Callable[[Board, Any], Hashable] = lambda board, request: None
    # It only awaits other requests, so it does not count among the fetches in flight.
    is_composite: bool = False
    # How many pushes its value outlives.
    pushes_kept: float = 0
    # Without a token it fails at once and costs nothing, so no budget applies then.
    needs_token: bool = False

"""Requests for data beyond the polls, and their results."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

from ciwatch.model.errors import CiwatchError, TransientError
from ciwatch.model.values import Value

V = TypeVar("V")
R = TypeVar("R")


class Request(Value, Generic[V]):
    """Names a value of type `V` that can be fetched. Equal requests share one result."""


AnyRequest = Request[Any]


class FetchResult(Value, Generic[V], eq=False, weakref=True):
    """The state of one request. It is compared by identity, and each change makes a new one.

    A result that is loading or has failed may still hold an earlier or partial value.
    """

    value: V | None = None
    error: CiwatchError | None = None
    loading: bool = False

    @property
    def reason(self) -> str:
        return str(self.error or "")

    @property
    def retrying(self) -> bool:
        """Whether it has failed with a temporary error, and will be fetched again."""
        return isinstance(self.error, TransientError)


class FetchResults:
    """The result of each request that has been started. Immutable."""

    def __init__(self, results: Mapping[AnyRequest, FetchResult[Any]] | None = None) -> None:
        self._results = results or {}

    def get(self, request: Request[V]) -> FetchResult[V] | None:
        """Return the request's result, or None if it has not been started."""
        return self._results.get(request)

    def value(self, request: Request[V]) -> V | None:
        """Return the request's value, or None if there is none yet."""
        result = self._results.get(request)
        return result.value if result else None

    def are_answered(self, requests: Iterable[AnyRequest]) -> bool:
        """Return whether each of the requests has been started and has ended, with a value or an error."""
        return all(result is not None and not result.loading for result in map(self.get, requests))

    def of_type(self, kind: type[Request[V]]) -> list[FetchResult[V]]:
        """Return the results of all requests of one class."""
        return [result for request, result in self._results.items() if type(request) is kind]


def once_per_result(work: Callable[[V], R]) -> Callable[[FetchResult[V] | None], R | None]:
    """Wrap a function of a fetched value, so that it runs once for as long as that result is kept."""
    cached: WeakKeyDictionary[FetchResult[V], R] = WeakKeyDictionary()

    @wraps(work)
    def wrapper(result: FetchResult[V] | None) -> R | None:
        if result is None or result.value is None:
            return None
        if result not in cached:
            cached[result] = work(result.value)
        return cached[result]

    return wrapper

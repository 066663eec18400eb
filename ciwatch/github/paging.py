"""Reads every page of a list, and says when the pages did not add up."""

import json
import math
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from ciwatch.github.client import Client, Query
from ciwatch.github.fields import Fields
from ciwatch.github.refusals import ServerError
from ciwatch.github.session import Reply
from ciwatch.model.errors import CiwatchError, TooLargeError, TransientError
from ciwatch.model.tasks import gather
from ciwatch.model.values import Value

T = TypeVar("T")

MAX_ITEMS = 10_000
_LARGE_PAGE = 100
_SMALL_PAGE = 30
_SMALL_PAGE_SECONDS = 600.0


class Listing(Value, Generic[T]):
    """The items of a list, as far as it could be read."""

    items: tuple[T, ...]
    # Why something may be missing. The items that were read are still valid.
    error: CiwatchError | None = None
    # Each page's `state`, which only the list of commit statuses has.
    combined_states: frozenset[str] = frozenset()

    def items_or_raise(self) -> tuple[T, ...]:
        if self.error:
            raise self.error
        return self.items


class _Page(Value, Generic[T]):
    items: tuple[T, ...]
    entries: int
    total: int | None
    has_next: bool
    combined_state: str


class Pager:
    """Reads lists. It asks for pages by number, so they can go out together and no link is followed."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._small_until: dict[str, float] = {}

    async def read(
        self,
        path: str,
        parse: Callable[[Fields], T],
        *,
        items_field: str | None = None,
        query: Query | None = None,
        polled: bool = False,
        limit: int = MAX_ITEMS,
        identity_of: Callable[[T], Hashable] | None = None,
        all_or_first_page: bool = False,
    ) -> Listing[T]:
        """Read a list up to the limit. With `all_or_first_page`, stop at once if it is known to be longer."""

        async def read_page(number: int, size: int) -> _Page[T]:
            paging = {"per_page": size, **({"page": number} if number > 1 else {})}
            return await self._client.get(
                path,
                lambda reply: _parse_page(reply, items_field, parse, number, size),
                {**(query or {}), **paging},
                polled=polled,
            )

        now = self._client.session.now()
        if self._small_until.get(path, 0) > now:
            return await _read_all(read_page, min(_SMALL_PAGE, limit), limit, identity_of, all_or_first_page)
        try:
            return await _read_all(read_page, min(_LARGE_PAGE, limit), limit, identity_of, all_or_first_page)
        except ServerError as error:
            if error.status not in (502, 504) or limit <= _SMALL_PAGE:
                raise
        # GitHub can time out on every large page of a big run, and serve small ones.
        listing = await _read_all(read_page, _SMALL_PAGE, limit, identity_of, all_or_first_page)
        self._small_until[path] = now + _SMALL_PAGE_SECONDS
        return listing


async def _read_all(
    read_page: Callable[[int, int], Awaitable[_Page[T]]],
    size: int,
    limit: int,
    identity_of: Callable[[T], Hashable] | None,
    all_or_first_page: bool,
) -> Listing[T]:
    pages = [await read_page(1, size)]
    max_pages = 1 if all_or_first_page and (pages[0].total or 0) > limit else math.ceil(limit / size)
    while pages[-1].has_next and pages[-1].entries and len(pages) < max_pages:
        if len(pages) > 1 and pages[-1].items == pages[-2].items:
            # The endpoint ignores the page number, and would repeat itself for ever.
            break
        last = min(max_pages, max(len(pages) + 1, math.ceil((pages[-1].total or 0) / size)))
        pages += await gather(read_page(number, size) for number in range(len(pages) + 1, last + 1))
    return _join_pages(pages, limit, identity_of, is_truncated=len(pages) == max_pages and pages[-1].has_next)


def _join_pages(
    pages: list[_Page[T]], limit: int, identity_of: Callable[[T], Hashable] | None, *, is_truncated: bool
) -> Listing[T]:
    """Return the pages' items, each once, with an error if they do not add up to the whole list."""
    items = [item for page in pages for item in page.items]
    unreadable = sum(page.entries for page in pages) - len(items)
    if identity_of:
        items = list({identity_of(item): item for item in items}.values())
    totals = {page.total for page in pages if page.total is not None}
    error: CiwatchError | None = None
    if max(totals, default=0) > limit or (is_truncated and not totals):
        error = TooLargeError(f"There are more than {limit:,} entries, which is all that ciwatch reads.")
    elif unreadable:
        error = TransientError("GitHub sent an entry that cannot be read; check the rest in the browser.")
    elif totals and len(items) != max(totals):
        error = TransientError(
            "A list disagrees with its total, or changed while it was being read; try again."
        )
    return Listing(
        tuple(items), error, frozenset(page.combined_state for page in pages if page.combined_state)
    )


def _parse_page(
    reply: Reply, items_field: str | None, parse: Callable[[Fields], T], number: int, size: int
) -> _Page[T]:
    body = json.loads(reply.body)
    entries = Fields(body).raw(items_field) if items_field else body
    if not isinstance(entries, list):
        raise ValueError("not a list")
    items = []
    for entry in entries:
        try:
            items.append(parse(Fields(entry)))
        except ValueError:
            continue
    total = Fields(body).number("total_count")
    # A proxy may drop the header, and the only failure may be on the next page.
    has_next = 'rel="next"' in reply.headers.get("link", "") or (
        len(entries) == size and (total is None or total > number * size)
    )
    return _Page(tuple(items), len(entries), total, has_next, Fields(body).text("state"))

"""Reads what a branch requires: rulesets and classic protection together."""

from collections.abc import Awaitable, Callable
from functools import partial, reduce
from operator import or_

from ciwatch.github.api import Api
from ciwatch.model.errors import CiwatchError, ForbiddenError, NotFoundError, RefusedError
from ciwatch.model.rules import Rules
from ciwatch.model.snapshot import RULES
from ciwatch.model.tasks import gather
from ciwatch.poll.sources import Sources

# A token without access gets any of these.
_REFUSALS = (ForbiddenError, NotFoundError, RefusedError)


class RulesReader:
    """Reads a branch's rules. A token may have access to only one kind, so each is tracked separately."""

    def __init__(self, api: Api) -> None:
        self._kinds = {"rulesets": api.rulesets, "protection": api.protection}
        self._status_by_kind = Sources()
        self._found: dict[str, Rules] = {}
        self._branch: str | None = None

    def start_over(self) -> None:
        self._status_by_kind, self._found, self._branch = self._status_by_kind.for_next_commit(), {}, None

    def forget_refusals(self) -> None:
        self._status_by_kind.forget_refusals()

    def is_for_branch(self, branch: str | None) -> bool:
        return branch == self._branch

    @property
    def rules(self) -> Rules | None:
        """The rules read so far, or None if none were found and one kind is still unread."""
        rules = reduce(or_, self._found.values(), Rules())
        return rules if len(self._found) == len(self._kinds) or rules != Rules() else None

    async def read(self, branch: str, sources: Sources, *, force: bool) -> None:
        """Read the kinds that are unread, or with `force` both, and record the outcome in `sources`."""
        if branch != self._branch:
            self.start_over()
            sources.mark_unread(RULES)
        self._branch, statuses = branch, self._status_by_kind
        await gather(
            statuses.read_source(kind, partial(self._read_kind, kind, read_kind, branch), _REFUSALS)
            for kind, read_kind in self._kinds.items()
            if force or kind not in statuses.read | statuses.unreadable
        )
        error: CiwatchError | None = next(iter(statuses.failing.values()), None)
        sources.mark_unread(RULES)
        if error or statuses.read == self._kinds.keys():
            sources.record(RULES, error)
        elif statuses.read | statuses.unreadable == self._kinds.keys():
            sources.unreadable.add(RULES)

    async def _read_kind(self, kind: str, read_kind: Callable[[str], Awaitable[Rules]], branch: str) -> None:
        try:
            self._found[kind] = await read_kind(branch)
        except ForbiddenError as error:
            if "upgrade to github" not in str(error).lower():
                raise
            # On a plan without rulesets there are none to miss.
            self._found[kind] = Rules()

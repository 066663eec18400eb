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

# Servers from before rulesets answer 404.
_REFUSALS = (ForbiddenError, NotFoundError, RefusedError)


class RulesReader:
    """A token may be let read one kind and not the other, so each has its own account."""

    def __init__(self, api: Api) -> None:
        self._kinds = {"rulesets": api.rulesets, "protection": api.protection}
        self._accounts = Sources()
        self._found: dict[str, Rules] = {}
        self._branch: str | None = None

    def start_over(self) -> None:
        self._accounts, self._found, self._branch = self._accounts.for_next_commit(), {}, None

    def forget_refusals(self) -> None:
        self._accounts.forget_refusals()

    def is_about(self, branch: str | None) -> bool:
        return branch == self._branch

    @property
    def rules(self) -> Rules | None:
        """What could be read of them. That nothing is required is known only when all could be."""
        rules = reduce(or_, self._found.values(), Rules())
        return rules if len(self._found) == len(self._kinds) or rules != Rules() else None

    async def read(self, branch: str, sources: Sources, *, again: bool) -> None:
        if branch != self._branch:
            self.start_over()
            sources.unsettle(RULES)
        self._branch, accounts = branch, self._accounts
        await gather(
            accounts.ask(kind, partial(self._read_kind, kind, reading, branch), _REFUSALS)
            for kind, reading in self._kinds.items()
            if again or kind not in accounts.read | accounts.unreadable
        )
        error: CiwatchError | None = next(iter(accounts.failing.values()), None)
        sources.unsettle(RULES)
        if error or accounts.read == self._kinds.keys():
            sources.record(RULES, error)
        elif accounts.read | accounts.unreadable == self._kinds.keys():
            sources.unreadable.add(RULES)

    async def _read_kind(self, kind: str, reading: Callable[[str], Awaitable[Rules]], branch: str) -> None:
        try:
            self._found[kind] = await reading(branch)
        except ForbiddenError as error:
            if "upgrade to github" not in str(error).lower():
                raise
            # On a plan without rulesets there are none to miss.
            self._found[kind] = Rules()

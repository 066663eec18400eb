"""Reads which checks a branch requires: rulesets and classic protection together."""

from collections.abc import Awaitable

from ciwatch.github.api import Api
from ciwatch.github.paging import gather
from ciwatch.model.errors import ForbiddenError, NotFoundError, RefusedError
from ciwatch.model.subject import Requirement


async def read_rules(api: Api, branch: str) -> tuple[frozenset[Requirement] | None, bool]:
    """What could be read of them, and whether that is all."""
    parts = await gather(
        map(_readable, (api.ruleset_requirements(branch), api.protection_requirements(branch)))
    )
    requirements = frozenset(each for part in parts for each in part or ())
    whole = None not in parts
    return (requirements if whole or requirements else None), whole


async def _readable(reading: Awaitable[tuple[Requirement, ...]]) -> tuple[Requirement, ...] | None:
    try:
        return await reading
    except (ForbiddenError, NotFoundError, RefusedError) as error:
        # On a plan without rulesets there are none to miss.
        return () if "upgrade to github" in str(error).lower() else None

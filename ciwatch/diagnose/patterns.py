"""Regular expressions that are compiled when first used, since most starts and most logs need few of them."""

import re
from typing import AnyStr, Generic, cast


class _Deferred(Generic[AnyStr]):
    def __init__(self, pattern: AnyStr, flags: int) -> None:
        self.pattern: AnyStr = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> object:
        """The compiled expression's own method is kept, so that later calls cost nothing extra."""
        found = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, found)
        return found


def regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Has a compiled expression's methods, but cannot be passed to the functions of `re`."""
    return cast("re.Pattern[AnyStr]", _Deferred(pattern, flags))

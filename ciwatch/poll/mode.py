"""How much a poll may spend."""

from enum import Enum, auto


class PollMode(Enum):
    """Every mode but FULL does without confirmations and failed steps wherever it can."""

    FULL = auto()
    # A row of the inbox. Check runs stand in for the job lists.
    BACKGROUND = auto()
    # The quota is short or the commit has very many runs. Check runs stand in for the job lists.
    SAVING = auto()
    # There is no token. Job lists are read only where the commit has few runs.
    ANONYMOUS = auto()

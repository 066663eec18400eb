"""What the command line chooses about the screen."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    """The options that affect the screen."""

    theme: str | None = None
    ascii: bool = False
    notify: bool = True
    simulated: bool = False
    # Where artifacts and logs are saved.
    folder: Path = Path()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
